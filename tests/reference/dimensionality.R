# Stored results for the dimensionality tests. Run in this folder: Rscript dimensionality.R
# Needs lavaan, psych, GPArotation, TAM, mirt and jsonlite. The data are synthetic.
set.seed(20160)
n <- 900
loadings <- cbind(c(.8, .75, .7, .6, .2, 0, 0, .1), c(0, .1, 0, .25, .6, .8, .7, .65))
phi <- matrix(c(1, .5, .5, 1), 2)
sigma <- loadings %*% phi %*% t(loadings)
diag(sigma) <- 1
underlying <- matrix(rnorm(n * 8), n) %*% chol(sigma)
cuts <- list(c(-.8, 0, .9), c(-.3, .6, 1.3), .2, c(-1, .4), c(-1.2, -.4, .3, 1.1),
             c(-.5, .5, .7), c(0, 1), c(-.9, .1, 1))
items <- as.data.frame(sapply(1:8, function(j) findInterval(underlying[, j], cuts[[j]])))
names(items) <- paste0("item", 1:8)
write.csv(items, gzfile("dimensionality.csv.gz"), row.names = FALSE)

indices <- function(fit) {
  wanted <- c(chisq = "chisq.scaled", df = "df.scaled", rmsea = "rmsea.scaled",
              rmsea_low = "rmsea.ci.lower.scaled", rmsea_high = "rmsea.ci.upper.scaled",
              cfi = "cfi.scaled", tli = "tli.scaled", srmr = "srmr")
  as.list(setNames(as.numeric(lavaan::fitMeasures(fit, wanted)), names(wanted)))
}
all_items <- paste(names(items), collapse = " + ")
one <- lavaan::cfa(paste("f =~", all_items), items, ordered = TRUE, std.lv = TRUE)
two <- lavaan::cfa(paste("efa('e') * f1 + efa('e') * f2 =~", all_items), items, ordered = TRUE,
                   rotation = "geomin")
polychorics <- unclass(lavaan::lavInspect(one, "sampstat")$cov)
parallel <- psych::fa.parallel(items, fa = "pc", cor = "poly", correct = 0, n.iter = 100,
                               plot = FALSE)

# The partial credit checks also meet missing answers: every 7th, counted down the columns.
gaps <- as.matrix(items)
gaps[seq(1, length(gaps), by = 7)] <- NA
control <- list(nodes = seq(-8, 8, length.out = 81), conv = 1e-8, convD = 1e-8)
pcm <- TAM::tam.mml(gaps, irtmodel = "PCM", control = control, verbose = FALSE)
item_fit <- TAM::msq.itemfit(pcm)$itemfit
rasch <- mirt::mirt(as.data.frame(gaps), 1, "Rasch", TOL = 1e-8, verbose = FALSE)

jsonlite::write_json(list(
  eigenvalues = eigen(polychorics)$values,
  one_factor = indices(one),
  one_factor_loadings = as.numeric(lavaan::lavInspect(one, "est")$lambda),
  one_factor_se = as.numeric(lavaan::lavInspect(one, "se")$lambda),
  two_factors = indices(two),
  geomin_loadings = unclass(lavaan::lavInspect(two, "std")$lambda),
  geomin_correlation = lavaan::lavInspect(two, "std")$psi[1, 2],
  n_components = parallel$ncomp,
  chance_eigenvalues = parallel$pc.simr,
  alpha = psych::alpha(items)$total$raw_alpha,
  infit = item_fit$Infit,
  outfit = item_fit$Outfit,
  reliability = pcm$EAP.rel,
  q3 = unclass(mirt::residuals(rasch, type = "Q3", verbose = FALSE))
), "dimensionality.json", digits = 8, auto_unbox = TRUE)
