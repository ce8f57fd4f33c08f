# Writes synthetic answers from a graded response model, and mirt's fits of them.
# Run from this directory: Rscript grm.R
library(mirt)
set.seed(47)

n <- 1500
trait <- rnorm(n)
draw_item <- function(slope, category_count) {
  steps <- seq_len(category_count - 1) - category_count / 2 + rnorm(1, sd = 0.7)
  findInterval(slope * trait + rlogis(n), steps)
}
slopes <- c(1.2, 2.8, -1.5, 0.6, 1.9, 1.0, -0.9, 2.2)
mixed <- mapply(draw_item, slopes, c(2, 5, 4, 3, 7, 2, 2, 4))
mixed[runif(length(mixed)) < 0.08] <- NA
# Category 2 of this item is empty. mirt renumbers the categories above it.
mixed[, 8] <- mixed[, 8] + (mixed[, 8] >= 2)
scales <- list(
  mixed = mixed,
  binary = mapply(draw_item, c(1.0, 1.6, 1.3), 2),
  steep = mapply(draw_item, runif(24, 2.5, 4.5), 4)
)
for (name in names(scales)) colnames(scales[[name]]) <- paste0(name, seq_len(ncol(scales[[name]])))
write.csv(do.call(cbind, scales), gzfile("grm.csv.gz"), row.names = FALSE)

fit_scale <- function(items) {
  fit <- mirt(
    items, 1, itemtype = "graded", SE = TRUE, SE.type = "Oakes", quadpts = 201, TOL = 1e-8,
    verbose = FALSE, technical = list(NCYCLES = 20000, theta_lim = c(-8, 8))
  )
  stopifnot(extract.mirt(fit, "converged"))
  values <- do.call(cbind, coef(fit, printSE = TRUE)[colnames(items)])
  list(loglik = logLik(fit), estimate = unname(values["par", ]), se = unname(values["SE", ]))
}
jsonlite::write_json(
  c(list(mirt = as.character(packageVersion("mirt"))), lapply(scales, fit_scale)),
  "grm.json", digits = 8, auto_unbox = TRUE, pretty = TRUE
)
