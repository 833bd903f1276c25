# Write recalibration.json. Run from the root of the project: Rscript tests/reference/recalibration.R
library(survival)

cohort <- as.data.frame(jsonlite::fromJSON("tests/reference/horizon.json")$cohort)
cohort$status <- as.integer(cohort$cause > 0)
cohort$x <- log(-log(1 - cohort$risk))
horizon <- 10
grid <- seq(min(cohort$risk), max(cohort$risk), length.out = 5)
knots <- quantile(cohort$x, c(0.1, 0.5, 0.9))
basis <- function(x) Hmisc::rcspline.eval(x, knots, inclx = TRUE)
new <- data.frame(x = log(-log(1 - grid)))

# Least squares with a complementary log-log link is a Gaussian GLM.
at_horizon <- function(code) {
  mass <- rttright(Surv(untied, status) ~ 1, cohort, times = horizon, renorm = FALSE)
  rows <- transform(cohort, y = as.numeric(cause %in% code & untied <= horizon), mass = c(mass))
  fit <- function(formula, start) {
    glm(formula, gaussian(make.link("cloglog")), rows, mass,
      start = start, control = list(epsilon = 1e-16, maxit = 500)
    )
  }
  spline <- fit(y ~ basis(x), c(0, 1, 0))
  gaps <- abs(predict(spline, rows, type = "response") - rows$risk)
  list(
    summary = list(
      slope = coef(fit(y ~ x, c(0, 1)))[[2]], ici = mean(gaps),
      e50 = median(gaps), e90 = unname(quantile(gaps, 0.9))
    ),
    curve = list(predicted = grid, observed = unname(predict(spline, new, type = "response")))
  )
}

cut <- transform(cohort, status = status * (untied <= horizon), row = seq_along(x))
royston_d <- function(score) {
  fit <- coxph(Surv(time, status) ~ score, data.frame(cohort[c("time", "status")], score))
  found <- royston(fit)
  list(royston_d = found[["D"]], se = found[["se(D)"]], r_squared = found[["R.D"]])
}

results <- list(
  any = at_horizon(1:2),
  competing = at_horizon(1),
  cox_curve = 1 - c(summary(survfit(coxph(Surv(untied, status) ~ basis(x), cut), new), horizon)$surv),
  cox_robust_se = sqrt(c(vcov(coxph(Surv(untied, status) ~ x, cut, cluster = row %% 40)))),
  royston_d = royston_d(cohort$score)
)
entries <- sapply(results, jsonlite::toJSON, digits = I(13), auto_unbox = TRUE)
writeLines(
  c("{", paste0('"', names(entries), '": ', entries, collapse = ",\n"), "}"),
  "tests/reference/recalibration.json"
)
