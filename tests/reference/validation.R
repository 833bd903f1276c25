# Two Cox scores fitted on rotterdam and validated on gbsg, by survival and riskRegression.
# Run from the root of the project: Rscript tests/reference/validation.R
suppressPackageStartupMessages({
  library(survival)
  library(riskRegression)
})

shared <- function(rows, years, status, size) {
  data.frame(
    years, status, over_20 = size > 1, over_50 = size > 2, grade_3 = rows$grade == 3,
    log_nodes = log(rows$nodes), log_pgr = log1p(rows$pgr), age = rows$age, meno = rows$meno,
    hormon = rows$hormon
  )
}
positive <- subset(rotterdam, nodes > 0)
train <- with(positive, shared(
  positive, ifelse(recur == 1, rtime, dtime) / 365.25, pmax(recur, death), as.integer(size)
))
test <- with(gbsg, shared(gbsg, rfstime / 365.25, status, 1 + (size > 20) + (size > 50)))

basic <- coxph(Surv(years, status) ~ over_20 + over_50 + grade_3 + log_nodes, train)
fits <- list(basic = basic, full = update(basic, ~ . + log_pgr + age + meno + hormon))
times <- c(1, 3, 5)

record <- function(metric, score, time, estimate, se) data.frame(metric, score, time, estimate, se)

concordances <- function(metric, timewt, tau) {
  each <- lapply(fits, function(fit) {
    concordancefit(
      Surv(test$years, test$status), predict(fit, test), timewt = timewt,
      ymax = if (!is.na(tau)) tau, reverse = TRUE, influence = 1
    )
  })
  estimate <- sapply(each, `[[`, "concordance")
  gap <- each$full$dfbeta - each$basic$dfbeta
  record(
    metric, c(names(fits), "difference"), tau,
    c(estimate, diff(estimate)), sqrt(c(sapply(each, `[[`, "var"), sum(gap^2)))
  )
}

risks <- lapply(fits, function(fit) 1 - t(summary(survfit(fit, test), times = times)$surv))
scored <- Score(risks, Hist(years, status) ~ 1, test, times = times, null.model = FALSE)

at_horizons <- function(metric, name) {
  own <- scored[[name]]$score
  gap <- scored[[name]]$contrasts
  rbind(
    record(metric, as.character(own$model), own$times, own[[name]], own$se),
    record(metric, "difference", gap$times, gap[[paste0("delta.", name)]], gap$se)
  )
}

values <- rbind(
  concordances("harrell", "n", NA),
  do.call(rbind, lapply(times, concordances, metric = "uno", timewt = "n/G2")),
  at_horizons("auc", "AUC"),
  at_horizons("brier", "Brier")
)
rownames(values) <- NULL
versions <- sapply(c("survival", "riskRegression"), packageDescription, fields = "Version")
jsonlite::write_json(
  list(versions = as.list(versions), values = values), "tests/reference/validation.json",
  digits = NA, na = "null", auto_unbox = TRUE, pretty = TRUE
)
