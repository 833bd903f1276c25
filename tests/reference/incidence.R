# Curves by survfit, and Gray's test by cmprsk.
# Run from the root of the project: Rscript tests/reference/incidence.R
library(survival)
set.seed(11)
n <- 120
d <- data.frame(
  time = ceiling(rexp(n, 1 / 6)), status = sample(0:2, n, TRUE, c(0.3, 0.45, 0.25)),
  arm = sample(3, n, TRUE), stratum = sample(2, n, TRUE), cluster = sample(15, n, TRUE),
  weight = round(runif(n, 0.3, 3), 1)
)
d$start <- floor(d$time * runif(n)) * rbinom(n, 1, 0.5)
d$exact <- d$time + sample(n) / 128
d$any <- as.integer(d$status > 0)
times <- c(1, 3, 6, 12)
causes <- list(event = 1, competing = 2)

case <- function(method, columns, options, expected) {
  list(method = method, columns = columns, options = options, expected = expected)
}

curves <- function(options) {
  from <- if (is.null(options$start)) 0 * d$time else d$start
  w <- if (is.null(options$case_weight)) rep(1, n) else d$weight
  unit <- if (is.null(options$cluster)) seq_len(n) else d$cluster
  fit <- function(status) {
    if (!is.factor(status) && all(names(options) == "start")) return(survfit(Surv(from, d$time, status) ~ 1))
    survfit(Surv(from, d$time, status) ~ 1, weights = w, id = seq_len(n), cluster = unit, robust = TRUE)
  }
  f <- summary(fit(factor(d$status)), times)
  s <- summary(all_causes <- fit(d$any), times)
  half <- lapply(quantile(all_causes, 0.5), unname)
  list(
    case("cumulative_incidence", c("time", "status"), c(options, causes, list(times = times)), list(
      incidence = f$pstate[, 2], se = f$std.err[, 2], conf_low = f$lower[, 2], conf_high = f$upper[, 2]
    )),
    case("kaplan_meier", c("time", "any"), c(options, list(times = times)), list(
      survival = s$surv, se = s$std.err, conf_low = s$lower, conf_high = s$upper
    )),
    case("median_survival", c("time", "any"), options, list(
      median = half$quantile, conf_low = half$lower, conf_high = half$upper
    ))
  )
}

gray <- function(time, rho, stratified) {
  strata <- if (stratified) d$stratum else rep(1, n)
  test <- cmprsk::cuminc(d[[time]], d$status, d$arm, strata, rho = rho)$Tests[1, ]
  options <- c(causes, weight = "fleming-harrington", rho = rho, if (stratified) list(strata = "stratum"))
  expected <- list(statistic = test[["stat"]], df = test[["df"]], p_value = test[["pv"]])
  case("rank_test", c(time, "status", "arm"), options, expected)
}

designs <- list(case_weight = "weight", cluster = "cluster", start = "start")
cases <- c(
  do.call(c, lapply(list(0, 1, 2, 3, 1:2, 1:3), function(chosen) curves(designs[chosen]))),
  list(gray("time", 0, FALSE), gray("exact", 0, FALSE), gray("time", 1, TRUE), gray("exact", 0.5, TRUE))
)
json <- function(x) jsonlite::toJSON(x, digits = I(13), auto_unbox = TRUE)
writeLines(
  c(paste0('{"data": ', json(as.list(d)), ', "cases": ['), paste(sapply(cases, json), collapse = ",\n"), "]}"),
  "tests/reference/incidence.json"
)
