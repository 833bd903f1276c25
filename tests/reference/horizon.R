# Write horizon.json. Run from the root of the project: Rscript tests/reference/horizon.R
suppressMessages({
  library(survival)
  library(riskRegression)
})

set.seed(11)
n <- 120
score <- round(rnorm(n), 1)
other <- round(0.5 * score + rnorm(n), 1)
ends <- cbind(rexp(n, 0.04 * exp(0.5 * score)), rexp(n, 0.07 * exp(0.8 * score)), rexp(n, 0.03))
cohort <- data.frame(
  time = ceiling(apply(ends, 1, min)), cause = apply(ends, 1, which.min) - 1, score, other,
  risk = round(plogis(score), 3), old = round(plogis(0.6 * other - 0.3), 3)
)
cohort$status <- as.integer(cohort$cause > 0)
cohort$untied <- cohort$time - sample(n) / 1000
veteran <- read.csv("survframe/datasets/veteran.csv")
lung <- read.csv("survframe/datasets/lung.csv")
gbsg <- read.csv("survframe/datasets/gbsg.csv")
times <- c(4, 10)

# Score drops a row that is censored at the horizon, so such rows are moved just past it. Its Cox
# model of censoring keeps tied events at risk, so for that model every censoring is moved.
scored <- function(formula, metric, models, ..., every = FALSE) {
  each <- lapply(times, function(t) {
    moved <- transform(cohort, time = time + 0.5 * ((every | time == t) & status == 0))
    Score(as.list(cohort[models]), formula, moved, metrics = metric, times = t, ...)
  })
  name <- c(auc = "AUC", brier = "Brier")[[metric]]
  stacked <- function(part) do.call(rbind, lapply(each, function(fit) fit[[name]][[part]]))
  setNames(list(list(score = stacked("score"), contrasts = stacked("contrasts"))), name)
}
accuracy <- function(formula, ...) {
  auc <- scored(formula, "auc", c("score", "other"), null.model = FALSE, ...)$AUC
  brier <- scored(formula, "brier", c("risk", "old"), summary = "ipa", ...)$Brier
  own <- brier$score[model == "risk"]
  gap <- brier$contrasts[reference == "risk"]
  list(
    auc = with(auc$score[model == "score"], list(auc = AUC, se = se)),
    compare_auc = with(auc$contrasts, list(difference = -delta.AUC, se = se, p_value = p)),
    brier = list(
      brier = own$Brier, se = own$se, ipa = own$IPA,
      null_brier = brier$score[model == "Null model"]$Brier
    ),
    compare_brier = list(difference = -gap$delta.Brier, se = gap$se, p_value = gap$p)
  )
}
given_score <- function(formula) {
  fit <- scored(formula, "auc", "score", null.model = FALSE, cens.model = "cox", se.fit = FALSE,
                every = TRUE)
  fit$AUC$score$AUC
}

plug_in <- function(method) {
  sapply(c(30, 100), function(t) {
    with(veteran, survivalROC::survivalROC(time, status, -karno, predict.time = t,
                                           method = method, span = 0.1)$AUC)
  })
}

additive <- aareg(Surv(time, status) ~ age + sex, lung)
cumulative <- function(t) unname(colSums(additive$coefficient[additive$times <= t, ]))

km <- function(rows, t) summary(survfit(Surv(time, status) ~ 1, rows), times = t, extend = TRUE)
bins <- split(cohort, cut(cohort$risk, quantile(cohort$risk, 0:4 / 4), include.lowest = TRUE))
points <- function(observe) {
  found <- unname(sapply(bins, function(rows) c(nrow(rows), mean(rows$risk), observe(rows))))
  list(size = found[1, ], predicted = found[2, ], observed = found[3, ], se = found[4, ])
}

calibration_summary <- function(rows, t) {
  overall <- km(rows, t)
  rows <- transform(rows, x = log(-log(1 - risk)), status = status * (time <= t), time = pmin(time, t))
  line <- coxph(Surv(time, status) ~ x, rows)
  rows$bend <- Hmisc::rcspline.eval(rows$x, nk = 3)[, 1]
  spline <- coxph(Surv(time, status) ~ x + bend, rows)
  smooth <- 1 - c(summary(survfit(spline, rows), times = t)$surv)
  list(
    observed_expected = (1 - overall$surv) / mean(rows$risk),
    observed_expected_se = overall$std.err / mean(rows$risk),
    slope = unname(coef(line)), slope_se = sqrt(c(vcov(line))),
    ici = mean(abs(smooth - rows$risk))
  )
}

net_benefit <- function(p, rows) {
  risk <- 1 - km(rows, 10)$surv
  nrow(rows) / n * (risk - (1 - risk) * p / (1 - p))
}
thresholds <- c(0.2, 0.5, 0.7)

pooled <- function(y, se, back = identity) {
  fit <- metafor::rma(y, sei = se, method = "DL")
  list(
    estimate = back(c(fit$beta)), conf_low = back(fit$ci.lb), conf_high = back(fit$ci.ub),
    q = fit$QE, p_value = fit$QEp, i_squared = fit$I2 / 100, tau_squared = fit$tau2
  )
}
harrell <- sapply(split(veteran, veteran$celltype), function(rows) {
  fit <- concordance(Surv(time, status) ~ diagtime, rows, reverse = TRUE)
  c(fit$concordance, sqrt(fit$var))
})
slopes <- sapply(split(gbsg, gbsg$grade), function(rows) {
  fit <- coxph(Surv(rfstime, status) ~ nodes, rows)
  c(coef(fit), sqrt(vcov(fit)))
})

results <- list(
  cohort = as.list(cohort),
  one_cause = accuracy(Hist(time, status) ~ 1),
  competing = accuracy(Hist(time, cause) ~ 1, cause = 1),
  cox_censoring = list(
    time = given_score(Hist(time, status) ~ score),
    untied = given_score(Hist(untied, status) ~ score)
  ),
  survival_roc = list(hlp = plug_in("NNE"), hlp_km = plug_in("KM")),
  aalen = c(sapply(c(90, 365, 700), cumulative)),
  kaplan_meier_bins = points(function(rows) with(km(rows, 4), c(1 - surv, std.err))),
  aalen_johansen_bins = points(function(rows) {
    fit <- summary(survfit(Surv(time, factor(cause, 0:2)) ~ 1, rows), times = 4)
    c(fit$pstate[2], fit$std.err[2])
  }),
  calibration_summary = lapply(
    list("120" = cohort, "70" = cohort[1:70, ], "30" = cohort[1:30, ]), calibration_summary, 10
  ),
  net_benefit = list(
    net_benefit = sapply(thresholds, function(p) net_benefit(p, cohort[cohort$risk >= p, ])),
    treat_all = sapply(thresholds, net_benefit, cohort)
  ),
  pooled_concordance = pooled(
    qlogis(harrell[1, ]), harrell[2, ] / (harrell[1, ] * (1 - harrell[1, ])), plogis
  ),
  pooled_coef = pooled(slopes[1, ], slopes[2, ])
)
entries <- sapply(results, jsonlite::toJSON, digits = I(13), auto_unbox = TRUE)
writeLines(
  c("{", paste0('"', names(entries), '": ', entries, collapse = ",\n"), "}"),
  "tests/reference/horizon.json"
)
