# Writes synthetic answers from a two-class mixture PCM, and mirt's fit of them.
# Run from this folder: Rscript mixture.R
library(mirt)
set.seed(31)

n <- 1500
shifted <- runif(n) < 0.35
trait <- rnorm(n)
answer <- function(location, shift) {
  steps <- outer(location + shift * shifted, c(-0.6, 0.6), "+")
  weights <- exp(cbind(0, trait - steps[, 1], 2 * trait - rowSums(steps)))
  apply(weights, 1, function(w) sample(0:2, 1, prob = w))
}
items <- as.data.frame(mapply(answer, seq(-0.5, 0.5, length.out = 6), rep(c(1.3, -1.3), 3)))
items[matrix(runif(n * 6) < 0.03, n)] <- NA
write.csv(items, gzfile("mixture.csv.gz"), row.names = FALSE)

fit_with <- function(...) {
  multipleGroup(items, 1, itemtype = "Rasch", dentype = "mixture-2", verbose = FALSE, ...)
}
start <- fit_with(pars = "values")
variances <- start$parnum[start$name == "COV_11"]
fit <- fit_with(constrain = list(variances), TOL = 1e-8, technical = list(NCYCLES = 20000))

# mirt's d1 is minus the first threshold, and d2 minus the sum of both.
classes <- lapply(coef(fit), function(class) {
  d <- function(name) sapply(class[1:6], function(item) item["par", name])
  list(first = -d("d1"), second = d("d1") - d("d2"), sd = sqrt(class$GroupPars["par", "COV_11"]),
       weight = exp(class$GroupPars["par", "PI"]))
})

# mirt's own errors for this mixture are about 4% below those from the curvature of the likelihood,
# so they come from a numerical Hessian at its estimates, of a likelihood checked against its own.
nodes <- seq(-6, 6, by = 0.2)
loglik <- function(p) {
  trait <- p[25] * nodes
  by_class <- sapply(0:1, function(class) {
    joint <- matrix(1, n, length(nodes))
    for (j in 1:6) {
      steps <- p[12 * class + j + c(0, 6)]
      weights <- exp(rbind(0, trait - steps[1], 2 * trait - sum(steps)))
      seen <- !is.na(items[[j]])
      joint[seen, ] <- joint[seen, ] * prop.table(weights, 2)[items[seen, j] + 1, ]
    }
    joint %*% (0.2 * dnorm(nodes))
  })
  sum(log(by_class %*% plogis(c(-p[26], p[26]))))
}
estimates <- c(unlist(lapply(classes, function(class) c(class$first, class$second))),
               classes[[1]]$sd, log(classes[[2]]$weight / classes[[1]]$weight))
stopifnot(abs(loglik(estimates) - logLik(fit)) < 0.001)
errors <- unname(sqrt(diag(solve(-optimHess(estimates, loglik)))))
for (class in 1:2) classes[[class]]$first_se <- errors[12 * (class - 1) + 1:6]

jsonlite::write_json(
  list(mirt = as.character(packageVersion("mirt")), loglik = logLik(fit), classes = unname(classes)),
  "mixture.json", digits = 8, auto_unbox = TRUE, pretty = TRUE
)
