# Synthetic data and the results of mirt and TAM, for the marginal PCM, its DIF models and its
# two-occasion model. Run from this folder: Rscript marginal_pcm.R
suppressMessages({library(mirt); library(TAM); library(jsonlite)})
set.seed(20)
n <- 900
thresholds <- list(c(-1.2, 0, 1), c(-0.6, 0.3, 0.9), c(0.4, -0.2), 0.2, c(-0.8, 0.5, 1.4))
n_steps <- lengths(thresholds)

draw <- function(trait, added) {
  answers <- sapply(seq_along(thresholds), function(j) {
    logits <- outer(trait, thresholds[[j]], "-") + added(j)
    weights <- exp(cbind(0, logits %*% upper.tri(diag(n_steps[j]), diag = TRUE)))
    apply(weights, 1, function(w) sample(seq_along(w), 1, prob = w) - 1)
  })
  answers[runif(length(answers)) < 0.06] <- NA
  answers
}
group <- rbinom(n, 1, 0.45)
age <- round(rnorm(n, 60, 10), 2)
trait <- 1.3 * rnorm(n) + 0.5 * group + 0.02 * (age - 60)
by_group <- function(j) if (j == 2) outer(group, c(0.9, 0.3, -0.3)) else 0
before <- draw(trait, by_group)
later <- 0.6 * trait + rnorm(n) + 0.6
after <- draw(later, function(j) by_group(j) + (j == 1) * outer(rep(1, n), c(1.2, 0, -0.9))[, 1:n_steps[j]])
colnames(before) <- paste0("before", 1:5)
colnames(after) <- paste0("after", 1:5)
write.csv(data.frame(before, after, group, age), gzfile("marginal_pcm.csv.gz"), row.names = FALSE, na = "")

tight <- list(NCYCLES = 5000, theta_lim = c(-8, 8))
# A combination of mirt's free parameters, with its standard error. A name in vcov() is a
# parameter's, followed by the numbers of all that are held equal to it.
combine <- function(fit, numbers, weights) {
  values <- mod2values(fit)
  owners <- lapply(strsplit(rownames(vcov(fit)), ".", fixed = TRUE), function(parts) parts[-1])
  gradient <- sapply(owners, function(own) sum(weights[as.character(numbers) %in% own]))
  c(estimate = sum(weights * values$value[match(numbers, values$parnum)]),
    se = sqrt(drop(gradient %*% vcov(fit) %*% gradient)))
}
number <- function(fit, item, name, level = "all") {
  values <- mod2values(fit)
  values$parnum[values$item == item & values$name %in% name & values$group == level]
}
# mirt's intercepts are cumulative, and a binary item has only `d`.
intercepts <- function(fit, item, step, level = "all") {
  c(number(fit, item, c("d", paste0("d", step)), level), number(fit, item, paste0("d", step - 1), level))
}
difference <- function(fit, ours, theirs) combine(fit, c(ours, theirs), c(1, -1, -1, 1))

plain <- mirt(before, 1, "Rasch", SE = TRUE, TOL = 1e-8, quadpts = 81, technical = tight, verbose = FALSE)
steps <- do.call(rbind, lapply(1:5, function(j) t(sapply(1:n_steps[j], function(step) {
  numbers <- intercepts(plain, colnames(before)[j], step)
  combine(plain, numbers, c(-1, 1)[seq_along(numbers)])
}))))

# DIF on every step of item 2, with one variance for both groups.
two_groups <- function(...) multipleGroup(before, 1, factor(group), itemtype = "Rasch",
  invariance = c("free_means", colnames(before)[-2]), ...)
values <- two_groups(pars = "values")
variances <- values$parnum[values$name == "COV_11"]
values$est[values$name == "COV_11"] <- TRUE
values$est[values$name == "a1"] <- FALSE
by_step <- two_groups(pars = values, constrain = list(variances), SE = TRUE, TOL = 1e-8, quadpts = 81,
  technical = tight, verbose = FALSE)

# Homogeneous DIF on item 2, which is split by group, and a regression of the trait.
split <- cbind(before, focal = ifelse(group == 1, before[, 2], NA))
split[group == 1, 2] <- NA
design <- array(0, c(6, 4, sum(n_steps) + 1))
for (j in 1:6) {
  item <- c(1:5, 2)[j]
  for (category in 1:3) {
    if (category > n_steps[item]) design[j, category + 1, ] <- NA
    else {
      design[j, category + 1, sum(n_steps[seq_len(item - 1)]) + 1:category] <- -1
      if (j == 6) design[j, category + 1, sum(n_steps) + 1] <- category
    }
  }
}
homogeneous <- tam.mml(split, A = design, Y = cbind(group, age - 60), verbose = FALSE, control = list(
  nodes = seq(-8, 8, length.out = 81), conv = 1e-8, convD = 1e-9, convM = 1e-8, maxiter = 5000))

# Two occasions, with every step of item 1 free to shift.
both <- cbind(before, after)
model <- mirt.model("F1 = 1-5\nF2 = 6-10\nCOV = F1*F2\nMEAN = F2")
values <- mirt(both, model, "Rasch", pars = "values")
free <- function(item) values$parnum[values$item == item & values$est]
equal <- unlist(lapply(2:5, function(j) Map(c, free(colnames(before)[j]), free(colnames(after)[j]))), FALSE)
shifted <- mirt(both, model, "Rasch", constrain = equal, SE = TRUE, TOL = 1e-7, quadpts = 31,
  technical = tight, verbose = FALSE)
moments <- coef(shifted, simplify = TRUE)

rows <- function(f) as.data.frame(t(sapply(1:3, f)))
write_json(list(
  versions = list(mirt = format(packageVersion("mirt")), TAM = format(packageVersion("TAM"))),
  plain = list(loglik = logLik(plain)[1], sd = sqrt(coef(plain, simplify = TRUE)$cov[1]),
    thresholds = as.data.frame(steps)),
  by_step = list(loglik = logLik(by_step)[1],
    group = as.list(combine(by_step, number(by_step, "GROUP", "MEAN_1", "1"), 1)),
    dif = rows(function(step) difference(by_step,
      intercepts(by_step, "before2", step, "1"), intercepts(by_step, "before2", step, "0")))),
  homogeneous = list(loglik = -homogeneous$deviance / 2, dif = tail(homogeneous$xsi$xsi, 1),
    effects = homogeneous$beta[-1], sd = sqrt(homogeneous$variance[1])),
  shifted = list(loglik = logLik(shifted)[1], sds = unname(sqrt(diag(moments$cov))),
    correlation = moments$cov[2, 1] / sqrt(prod(diag(moments$cov))),
    time = as.list(combine(shifted, number(shifted, "GROUP", "MEAN_2"), 1)),
    shift = rows(function(step) difference(shifted,
      intercepts(shifted, "after1", step), intercepts(shifted, "before1", step))))
), "marginal_pcm.json", auto_unbox = TRUE, digits = 8, pretty = TRUE)
