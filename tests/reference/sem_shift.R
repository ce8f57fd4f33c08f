# Stored results for the SEM response-shift tests. Run in this folder: Rscript sem_shift.R
# Needs lavaan and jsonlite. The data are synthetic: item1's intercept and item2's loading shift.
library(lavaan)
set.seed(2016)
n <- 1500
loadings <- c(.8, .7, .75, .65, .7)
trait <- rnorm(n)
later <- .4 + 1.1 * (.6 * trait + .8 * rnorm(n))
residual <- function() matrix(rnorm(n * 5), n) %*% diag(sqrt(1 - loadings^2))
own <- residual()
before <- trait %o% loadings + own
after <- later %o% (loadings - c(0, .35, 0, 0, 0)) + .3 * own + sqrt(.91) * residual()
after[, 1] <- after[, 1] + .45
cuts <- list(c(-.4, .8), c(-.8, .4), c(0, 1), c(-.5, .5), .3)
code <- function(y) sapply(1:5, function(j) findInterval(y[, j], cuts[[j]]))
data <- data.frame(code(before), code(after))
names(data) <- c(paste0("a", 1:5), paste0("b", 1:5))
# One more item, with five categories, whose second threshold rises.
data$a6 <- findInterval(.7 * trait + .7 * rnorm(n), c(-1, -.3, .4, 1.2))
data$b6 <- findInterval(.7 * later + .7 * rnorm(n), c(-1, -.05, .4, 1.2))
write.csv(data, gzfile("sem_shift.csv.gz"), row.names = FALSE)

# In the theta parameterisation, equal residual variances are both fixed at 1.
syntax <- function(intercepts = c(), slopes = c(), variances = c(), measurement = FALSE) {
  each <- function(text, j = 1:5) sapply(j, function(k) gsub("#", k, text))
  c(each("fa =~ NA*a# + l#*a#"), each("fb =~ NA*b# + l#*b#", setdiff(1:5, slopes)),
    unlist(each("fb =~ NA*b# + m#*b#", slopes)), each("a# ~~ b#"),
    each("a# | s#*t1"), each("b# | s#*t1"), each("a# | u#*t2", 1:4), each("b# | u#*t2", 1:4),
    unlist(each("b# ~ NA*1 + i#*1", intercepts)), unlist(each("b# ~~ NA*b#", variances)),
    "fa ~~ 1*fa", if (measurement) "fb ~~ 1*fb" else c("fb ~~ NA*fb", "fb ~ NA*1 + kappa*1"))
}
fit <- function(model, estimator, columns = names(data)[1:10]) {
  cfa(paste(model, collapse = "\n"), data[columns], ordered = TRUE, estimator = estimator,
      parameterization = "theta")
}
estimate <- function(model, label) {
  table <- parameterEstimates(model)
  as.numeric(table[table$label == label, c("est", "se")][1, ])
}
stage_two <- function(estimator) {
  # Shifts are reported in baseline SDs of the underlying variable.
  sizes <- c("intercept := i1 / sqrt(1 + l1^2)", "loading := (m2 - l2) / sqrt(1 + l2^2)")
  models <- list(fit(syntax(1:5, 1:5, 1:4, measurement = TRUE), estimator),
                 fit(syntax(), estimator), fit(c(syntax(1, 2), sizes), estimator))
  wanted <- c("chisq", "df", "rmsea", "rmsea.ci.lower", "rmsea.ci.upper")
  if (estimator == "WLSMV") wanted <- paste0(wanted, ".scaled")
  list(fit = t(sapply(models, function(model) as.numeric(fitMeasures(model, wanted)))),
       difference = lavTestLRT(models[[1]], models[[2]])[2, "Chisq diff"],
       unadjusted = estimate(models[[2]], "kappa"), adjusted = estimate(models[[3]], "kappa"),
       intercept = estimate(models[[3]], "intercept"), loading = estimate(models[[3]], "loading"))
}

one_item <- function(second) {
  model <- c("a6 | p*t1 + q*t2 + r*t3 + s*t4", sprintf("b6 | p*t1 + %s*t2 + r*t3 + s*t4", second),
             "b6 ~ NA*1 + change*1", "b6 ~~ NA*b6", "a6 ~~ b6", sprintf("fall := q - %s", second))
  suppressWarnings(fit(model, "WLS", c("a6", "b6")))
}
shared <- one_item("q")
freed <- one_item("moved")
pairs <- lavTables(lavCor(data, ordered = TRUE, output = "fit"), dimension = 2, type = "table",
                   statistic = "G2")

jsonlite::write_json(list(
  wls = stage_two("WLS"), wlsmv = stage_two("WLSMV"),
  thresholds = list(shared = as.numeric(fitMeasures(shared, c("chisq", "df"))),
                    freed = as.numeric(fitMeasures(freed, c("chisq", "df"))),
                    change = estimate(freed, "change"), fall = estimate(freed, "fall")),
  normality = lapply(pairs[c("lhs", "rhs", "df", "G2")], as.vector)
), "sem_shift.json", digits = 8, auto_unbox = TRUE)
