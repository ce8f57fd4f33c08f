# Times one job for peers.py: Rscript peers.R JOB DATA.csv RESULT.json
# Exits with 3 if this R lacks the job's package. Every peer runs with its default settings.
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[2], stringsAsFactors = TRUE)
items <- data[startsWith(names(data), "item")]
covariates <- data[!startsWith(names(data), "item")]
predictors <- paste(names(covariates), collapse = " + ")

# Each job is its package, the call that is timed, and the figures that promdif must match.
jobs <- list(
  psychotools = list("psychotools", function() pcmodel(as.matrix(items)), logLik),
  tam = list("TAM", function() tam.mml(items, verbose = FALSE),
             function(fit) c(fit$xsi$xsi, sqrt(fit$variance))),
  mirt_pcm = list("mirt", function() mirt(items, 1, "Rasch", verbose = FALSE), function(fit) {
    estimates <- coef(fit, IRTpars = TRUE, simplify = TRUE)
    c(t(estimates$items[, -1]), sqrt(estimates$cov))
  }),
  psychotree = list("psychotree", function() {
    covariates$answers <- as.matrix(items)
    pctree(as.formula(paste("answers ~", predictors)), data = covariates, minsize = 250)
  }, function(fit) c(logLik(fit), sort(table(predict(fit, type = "node"))))),
  mirt_mixture = list("mirt", function() {
    set.seed(1)
    fit_with <- function(...) {
      multipleGroup(items, 1, itemtype = "Rasch", dentype = "mixture-3", verbose = FALSE, ...)
    }
    start <- fit_with(pars = "values")
    fit_with(constrain = list(start$parnum[start$name == "COV_11"]))
  }, function(fit) extract.mirt(fit, "logLik")),
  lavaan_polychoric = list("lavaan", function() lavCor(items, ordered = names(items)), c),
  psych = list("psych", function() {
    fa.parallel(items, cor = "poly", fa = "pc", n.iter = 20, plot = FALSE, correct = 0)
  }, function(fit) c(fit$ncomp, fit$pc.values)),
  lavaan_mimic = list("lavaan", function() {
    model <- paste("f =~", paste(names(items), collapse = " + "), "\nf ~", predictors)
    sem(model, data, ordered = names(items), std.lv = TRUE)
  }, function(fit) log(fitMeasures(fit, "chisq.scaled"))),
  mirt_mimic = list("mirt", function() {
    mirt(items, 1, "graded", covdata = covariates, formula = as.formula(paste("~", predictors)),
         verbose = FALSE)
  }, function(fit) extract.mirt(fit, "logLik"))
)

job <- jobs[[arguments[1]]]
if (!suppressWarnings(require(job[[1]], character.only = TRUE))) quit(status = 3)
options(mc.cores = 1)
seconds <- c()
while (length(seconds) < 5 && sum(seconds) < 5) {
  seconds <- c(seconds, sum(system.time(fit <- job[[2]]())[1:2]))
}
jsonlite::write_json(
  list(peer = paste(job[[1]], packageVersion(job[[1]])), seconds = median(seconds),
       answer = I(as.numeric(job[[3]](fit)))),
  arguments[3], digits = NA, auto_unbox = TRUE
)
