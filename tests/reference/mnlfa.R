# Writes synthetic answers of two groups, mirt's fit with three anchors, and survey's difference.
# With three categories, a shift and a spacing free both intercepts, so the two models coincide.
# Run from this directory: Rscript mnlfa.R
library(mirt)
library(survey)
set.seed(53)

n <- 3000
cluster <- sample(24, n, replace = TRUE)
group <- rbinom(n, 1, plogis(rnorm(24, sd = 0.5))[cluster])
trait <- 0.5 * group + 1.2^group * rnorm(n, rnorm(24, sd = 0.25)[cluster])
draw_item <- function(slope, location, shift, slope_factor, spacing_factor) {
  logits <- slope * slope_factor^group * trait - location + shift * group + rlogis(n)
  findInterval(logits / spacing_factor^group, c(-0.9, 0.9))
}
items <- mapply(
  draw_item,
  slope = c(1.4, 1.9, 1.1, 1.6, 1.3, 2.0),
  location = c(0.5, -0.3, 0, 0.4, -0.6, 0.2),
  shift = c(0, 0, 0, 1.2, 0.5, 0),
  slope_factor = c(1, 1, 1, 1, 0.6, 1),
  spacing_factor = c(1, 1, 1, 1, 1, 1.5)
)
colnames(items) <- paste0("q", 1:6)
weight <- round(exp(rnorm(n, 0.2 * trait, 0.4)), 3)
data <- data.frame(items, group, weight, cluster, stratum = cluster %% 6)
write.csv(data, gzfile("mnlfa.csv.gz"), row.names = FALSE)

fit <- multipleGroup(
  items, 1, factor(group), itemtype = "graded", SE = TRUE, SE.type = "Oakes", TOL = 1e-7,
  invariance = c("q1", "q2", "q3", "free_means", "free_var"), verbose = FALSE,
  technical = list(NCYCLES = 20000)
)
stopifnot(extract.mirt(fit, "converged"))
# For each group: every item's slope and intercepts, then the trait's mean and variance.
values <- do.call(cbind, lapply(coef(fit, printSE = TRUE), function(own) {
  do.call(cbind, lapply(own, function(block) rbind(block, NA)[1:2, ]))
}))

# The groups' difference in an item's mean logit at the mean trait, and in its slope for each SD.
trait_mean <- mean(group) * values[1, 39]
trait_sd <- sqrt(
  1 + mean(group) * (values[1, 40] - 1) + mean(group) * (1 - mean(group)) * values[1, 39]^2
)
covariance <- vcov(fit)
estimate_contrasts <- function(coefficients) {
  contrasts <- sapply(4:6, function(item) {
    numbers <- c(3 * item - 2:0, 20 + 3 * item - 2:0)
    indexes <- match(numbers, sub(".*\\.", "", colnames(covariance)))
    signed <- c(-coefficients, coefficients)
    own <- values[1, numbers]
    # The shift is taken at a fixed logit, so the reference's intercepts count by the spacing ratio.
    ratio <- (own[5] - own[6]) / (own[2] - own[3])
    gradient <- signed * c(1, ratio, ratio, 1, 1, 1)
    c(sum(signed * own), sqrt(gradient %*% covariance[indexes, indexes] %*% gradient))
  })
  list(estimate = contrasts[1, ], se = contrasts[2, ])
}

data$total <- rowSums(items)
estimate_difference <- function(...) {
  design <- svydesign(..., data = data)
  means <- svyby(~total, ~group, design, svymean, covmat = TRUE)
  difference <- svycontrast(means, c(-1, 1))
  list(estimate = unname(coef(difference)), se = c(SE(difference)), df = degf(design))
}
jsonlite::write_json(
  list(
    mirt = as.character(packageVersion("mirt")),
    survey = as.character(packageVersion("survey")),
    loglik = logLik(fit), estimate = unname(values[1, ]), se = unname(values[2, ]),
    effects = list(
      uniform = estimate_contrasts(c(trait_mean, 0.5, 0.5)),
      `non-uniform` = estimate_contrasts(c(trait_sd, 0, 0))
    ),
    differences = list(
      weights = estimate_difference(~1, weights = ~weight),
      clusters = estimate_difference(~cluster, weights = rep(1, n)),
      `weights clusters strata` = estimate_difference(~cluster, strata = ~stratum, weights = ~weight)
    )
  ),
  "mnlfa.json", digits = 8, auto_unbox = TRUE, pretty = TRUE, na = "null"
)
