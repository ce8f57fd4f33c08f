# Stored results for the conditional PCM and PCTree, on synthetic data.
# Run from this folder: Rscript tree.R
suppressMessages({
  library(psychotree)
  library(jsonlite)
})
set.seed(20)
n <- 1500
people <- data.frame(
  smoker = factor(sample(c("no", "yes"), n, TRUE, c(0.6, 0.4))),
  region = factor(sample(c("a", "b", "c", "d"), n, TRUE)),
  grade = ordered(sample(c("g1", "g2", "g3", "g4"), n, TRUE)),
  bmi = sample(seq(18, by = 0.01, length.out = n))
)
trait <- rnorm(n)
smokes <- people$smoker == "yes"
shift <- cbind(
  1.3 * smokes,
  1.0 * (!smokes & people$region %in% c("b", "d")),
  1.5 * (smokes & people$bmi > 26),
  0, 0
)
thresholds <- list(c(-1, 0, 1), c(-0.5, 0.5), c(0, 0.4, 1.2), 0.2, c(-0.8, 0.3))
answers <- sapply(1:5, function(j) {
  sapply(trait + shift[, j], function(t) {
    weights <- exp(cumsum(c(0, t - thresholds[[j]])))
    sample(seq_along(weights), 1, prob = weights) - 1
  })
})
colnames(answers) <- paste0("item", 1:5)
with_gaps <- answers
with_gaps[runif(length(answers)) < 0.1] <- NA
colnames(with_gaps) <- paste0("gaps", 1:5)
write.csv(cbind(answers, with_gaps, people), gzfile("tree.csv.gz"), row.names = FALSE, na = "")

# From cumulative parameters, the first fixed at 0, to thresholds centred on their mean.
describe <- function(model) {
  item <- rep(seq_along(thresholds), lengths(thresholds))
  k <- length(item)
  differences <- diag(k) - (outer(1:k, 1:k, "-") == 1 & outer(item, item, "=="))
  contrasts <- ((diag(k) - 1 / k) %*% differences)[, -1]
  list(
    loglik = c(logLik(model)),
    thresholds = c(contrasts %*% coef(model)),
    se = sqrt(diag(contrasts %*% vcov(model) %*% t(contrasts)))
  )
}
null_category <- answers
null_category[null_category[, 3] == 1, 3] <- 0

people$answers <- answers
tree <- pctree(answers ~ smoker + region + grade + bmi, people, minsize = 150, reltol = 1e-14)
nodes <- lapply(nodeids(tree), function(id) {
  info <- nodeapply(tree, id, info_node)[[1]]
  tests <- if (is.matrix(info$test)) as.list(as.data.frame(info$test))
  c(list(n = info$nobs, tests = tests), describe(info$object))
})
binary <- mantelhaen.test(table(people$grade > "g2", answers[, 4], rowSums(answers[, c(2, 4, 5)])), correct = FALSE)

write_json(
  list(
    complete = describe(pcmodel(answers, reltol = 1e-14)),
    with_gaps = describe(pcmodel(with_gaps, reltol = 1e-14)),
    null_category_loglik = c(logLik(suppressWarnings(pcmodel(null_category, reltol = 1e-14)))),
    nodes = nodes,
    leaf = unname(predict(tree, type = "node")),
    mantel_haenszel = list(odds_ratio = unname(binary$estimate), interval = c(binary$conf.int), p = binary$p.value)
  ),
  "tree.json",
  auto_unbox = TRUE, digits = I(12), null = "null"
)
