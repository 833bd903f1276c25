# Curves that cross, and the correction for optimism, on veteran by survival, riskRegression and rms.
# Run from the root of the project: Rscript tests/reference/predicted_curves.R
suppressPackageStartupMessages({
  library(survival)
  library(riskRegression)
  library(rms)
})
d <- transform(veteran, id = seq_along(time))
grid <- c(10, 30, 60, 100, 200, 400)
risks <- 1 - exp(-outer(exp((60 - d$karno) / 30), rep(1, 6)) * t(outer(grid / 120, d$age / 60, `^`)))

# Each piece of a row has the risk at the end of its interval. The last interval has no end.
pieces <- survSplit(Surv(time, status) ~ id + trt, d, cut = head(grid, -1), episode = "place")
pieces$risk <- risks[cbind(pieces$id, pieces$place)]
antolini <- function(formula) {
  fit <- concordance(formula, pieces, cluster = id, reverse = TRUE)
  counts <- colSums(rbind(fit$count))
  list(
    concordance = fit$concordance, se = sqrt(fit$var), concordant = counts[["concordant"]],
    discordant = counts[["discordant"]], tied_score = counts[["tied.x"]]
  )
}

# Score holds each Brier score until its next time, so it gets every time at which one changes.
times <- sort(unique(c(0, grid, d$time[d$time < 400])))
steps <- cbind(0, risks)[, findInterval(times, grid) + 1]
scored <- Score(
  list(curve = steps), Hist(time, status) ~ 1, d,
  times = times, metrics = "brier", summary = "ibs", se.fit = FALSE
)$Brier$score
ibs <- function(name) tail(scored$IBS[scored$model == name], 1)

# rms draws with one call of sample() for each replicate, so a seed repeats its draws.
fit <- cph(Surv(time, status) ~ karno + age + diagtime + trt, d, x = TRUE, y = TRUE, eps = 1e-8)
set.seed(1)
draws <- t(replicate(5, paste(tabulate(sample(nrow(d), replace = TRUE), nrow(d)), collapse = "")))
set.seed(1)
checked <- validate(fit, B = 5, eps = 1e-8)
corrected <- function(column, middle) c(middle + checked["Dxy", column] / 2, checked["Slope", column])

packages <- c("survival", "riskRegression", "rms")
jsonlite::write_json(
  list(
    versions = as.list(sapply(packages, packageDescription, fields = "Version")),
    antolini = antolini(Surv(tstart, time, status) ~ risk),
    antolini_in_strata = antolini(Surv(tstart, time, status) ~ risk + strata(trt)),
    integrated_brier = list(integrated_brier = ibs("curve"), null_brier = ibs("Null model")),
    draws = c(draws),
    validate = list(
      apparent = corrected("index.orig", 0.5), optimism = corrected("optimism", 0),
      estimate = corrected("index.corrected", 0.5)
    )
  ),
  "tests/reference/predicted_curves.json",
  digits = NA, auto_unbox = TRUE, pretty = TRUE
)
