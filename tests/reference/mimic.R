# Synthetic data, and what lavaan, mirt and MASS make of them. From this folder: Rscript mimic.R
suppressMessages({library(lavaan); library(mirt); library(MASS); library(jsonlite)})
set.seed(2007)
n <- 1500
x <- data.frame(female = rbinom(n, 1, 0.5), age = round(rnorm(n, 60, 10)), site = sample(3, n, TRUE))
trait <- 0.4 * x$female - 0.02 * (x$age - 60) + 0.3 * (x$site == 3) + rnorm(n)
loadings <- c(1.5, 2, 1.2, 1.8, 1, 1.6)
cuts <- list(c(-1, 0.5, 2), c(-0.5, 1, 2.5), 0.5, c(-1, 1), c(-1.5, -0.5, 0.5, 1.5), c(0, 1.5, 3))
direct <- cbind(0, 0, 0.9 * x$female, 0, 0.04 * (x$age - 60) + 0.6 * (x$site == 2), 0)
items <- paste0("item", 1:6)
y <- as.data.frame(sapply(1:6, function(j) {
  findInterval(loadings[j] * trait + direct[, j] + rlogis(n), cuts[[j]])
}))
names(y) <- items
gaps <- y
gaps[matrix(runif(n * 6) < 0.1, n)] <- NA
write.csv(cbind(y, setNames(gaps, paste0("gaps", 1:6)), x), gzfile("mimic.csv.gz"),
          row.names = FALSE, na = "")
x <- transform(x, site2 = as.numeric(site == 2), site3 = as.numeric(site == 3))

factor_model <- paste("f =~", paste(items, collapse = " + "))
wlsmv <- function(answers, ...) {
  model <- paste(factor_model, "f ~ female + age + site2 + site3", ..., sep = "\n")
  sem(model, cbind(answers, x), ordered = items, std.lv = TRUE, missing = "pairwise")
}
summarise <- function(fit, chisq = "chisq.scaled") {
  free <- subset(parameterEstimates(fit), op %in% c("=~", "~"))
  list(chisq = fitMeasures(fit, chisq)[[1]], df = fitMeasures(fit, "df")[[1]],
       parameters = free[c("lhs", "op", "rhs", "est", "se")])
}
mimic <- function(answers) {
  fits <- list(wlsmv(answers), wlsmv(answers, "item3 ~ female"),
               wlsmv(answers, "item3 ~ female", "item5 ~ site2 + site3"))
  difftest <- sapply(1:2, function(k) {
    lavTestLRT(fits[[k]], fits[[k + 1]], method = "satorra.2000")[2, "Chisq diff"]
  })
  list(fits = lapply(fits, summarise), difftest = difftest)
}

one_factor <- function(estimator) {
  cfa(factor_model, y, ordered = items, std.lv = TRUE, estimator = estimator)
}
stage <- list(moments = unclass(lavInspect(one_factor("WLSMV"), "wls.obs")),
              gamma = unclass(lavInspect(one_factor("WLSMV"), "gamma")),
              wlsmv = summarise(one_factor("WLSMV")), wls = summarise(one_factor("WLS"), "chisq"),
              pairwise = unclass(lavCor(gaps, ordered = items, missing = "pairwise")))

regression <- mirt(gaps, 1, "graded", covdata = transform(x, age = (age - 60) / 10),
                   formula = ~ female + age + site2 + site3, TOL = 1e-7, quadpts = 101,
                   verbose = FALSE, technical = list(NCYCLES = 5000))
latent_regression <- list(loglik = extract.mirt(regression, "logLik"),
                          loadings = coef(regression, simplify = TRUE)$items[, "a1"],
                          trait = coef(regression)$lr.betas[-1])

# A direct effect on a binary item is a second intercept in a two-group model.
two_groups <- mirt.model("F = 1-6\nCONSTRAINB = (3, a1)")
groups <- multipleGroup(gaps, two_groups, factor(x$female), itemtype = "graded",
                        invariance = c(items[-3], "free_means"), SE = TRUE, SE.type = "sandwich",
                        TOL = 1e-8, quadpts = 101, verbose = FALSE,
                        technical = list(NCYCLES = 5000))
values <- mod2values(groups)
intercepts <- subset(values, item == "item3" & name == "d1")
variance <- vcov(groups)
place <- match(paste0("d1.", intercepts$parnum), rownames(variance))
errors <- sqrt(diag(variance))
direct_effect <- list(
  loglik = extract.mirt(groups, "logLik"), estimate = diff(intercepts$value),
  se = sqrt(c(-1, 1) %*% variance[place, place] %*% c(-1, 1))[1],
  trait = subset(values, name == "MEAN_1")$value[2], trait_se = errors[[grep("MEAN", names(errors))]],
  loadings = subset(values, name == "a1")$value[1:6], loading_se = errors[grep("^a1", names(errors))])

total <- log1p(rowSums(y))
cole <- lapply(items, function(item) {
  data <- cbind(x, answer = factor(y[[item]]), total = total)
  data$age <- (data$age - 60) / 10
  model <- answer ~ female + age + site2 + site3 + total
  fit <- if (nlevels(data$answer) == 2) glm(model, binomial, data, epsilon = 1e-12) else
    polr(model, data, Hess = TRUE, control = list(reltol = 1e-14, maxit = 1000))
  table <- coef(summary(fit))[c("female", "age", "site2", "site3"), ]
  list(estimate = table[, 1], se = table[, 2], loglik = as.numeric(logLik(fit)))
})

versions <- sapply(c("lavaan", "mirt", "MASS"), function(name) format(packageVersion(name)))
write_json(list(versions = as.list(versions), stage = stage, complete = mimic(y), gaps = mimic(gaps),
                latent_regression = latent_regression, direct_effect = direct_effect, cole = cole),
           "mimic.json", digits = I(9), auto_unbox = TRUE)
