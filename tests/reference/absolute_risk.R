# Predicted risks for the first patients of mgus2, in each study design.
# Rscript tests/reference/absolute_risk.R > tests/reference/absolute_risk.json
library(survival)

d <- transform(
  mgus2, cause = factor(ifelse(pstat == 1, 1, 2 * death)), weight = 1 + id %% 3 / 2,
  entry = floor(ptime * (id %% 4) / 5), site = id %% 2
)
new <- d[1:6, ]
times <- c(60, 240)

absolute <- function(formula, weight = rep(1, nrow(d))) {
  d$w <- weight
  fit <- coxph(formula, d, id = id, weights = w, ties = "breslow", model = TRUE)
  t(sapply(1:6, function(i) {
    curve <- summary(survfit(fit, new[i, c("age", "sex")]), times = times)
    risks <- curve$pstate[, 1, 2]
    if (is.null(curve$strata)) risks else risks[as.integer(curve$strata) == new$site[i] + 1]
  }))
}

fit <- coxph(Surv(entry, ptime, pstat) ~ age + sex + strata(site), d, weights = weight)
score <- predict(fit, reference = "zero")
cat(jsonlite::toJSON(digits = 10, list(
  competing = absolute(Surv(ptime, cause) ~ age + sex),
  all = absolute(Surv(entry, ptime, cause) ~ age + sex + strata(site), d$weight),
  one_cause = t(sapply(1:6, function(i) 1 - summary(survfit(fit, new[i, ]), times = times)$surv)),
  score = cbind(unname(score - weighted.mean(score, d$weight))[1:6])
)), "\n", sep = "")
