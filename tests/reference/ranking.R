# Writes tests/reference/ranking.json. Run it from the repository's root.
suppressMessages({library(survival); library(pec); library(jsonlite)})

read <- function(name) read.csv(sprintf("survframe/datasets/%s.csv", name))
set.seed(7)
n <- 70
score <- round(rnorm(n), 1)
death <- rexp(n, exp(0.7 * score))
loss <- rexp(n, 0.6 * exp(0.5 * score))
time <- ceiling(10 * pmin(death, loss))
seeded <- data.frame(
  time, status = as.integer(death < loss), score, other = round(score / 2 + rnorm(n), 1),
  untied = as.integer(rank(pmin(death, loss))), group = sample(c("a", "b", "c"), n, TRUE),
  stratum = sample(0:1, n, TRUE), cluster = sample(20, n, TRUE),
  weight = sample(c(0.5, 1, 2, 3.25), n, TRUE), start = floor(time * runif(n) * rbinom(n, 1, 0.4))
)
frames <- list(seeded = seeded, lung = read("lung"), veteran = read("veteran"))
frames$veteran$celltype <- factor(frames$veteran$celltype, levels(veteran$celltype))

`%or%` <- function(a, b) if (is.null(a)) b else a
case <- function(data, last, options, expected) {
  list(data = data, columns = c(list("time", "status"), last), options = options, expected = expected)
}
model <- function(terms, o) {
  outcome <- if (is.null(o$start)) "Surv(time, status)" else "Surv(start, time, status)"
  strata <- if (!is.null(o$strata)) sprintf("strata(%s)", o$strata)
  as.formula(paste(outcome, "~", paste(c(terms, strata), collapse = "+")))
}
pick <- function(d, name) if (is.character(name)) d[[name]]

concordance_of <- function(terms, o) {
  do.call(concordance, list(
    model(terms, o), data = seeded, weights = pick(seeded, o$case_weight),
    cluster = pick(seeded, o$cluster), timewt = o$weight %or% "n", ymax = o$tau,
    reverse = is.null(o$higher)
  ) |> Filter(f = Negate(is.null)))
}
concordance_case <- function(...) {
  o <- list(...)
  fit <- concordance_of("score", o)
  counts <- unname(colSums(matrix(fit$count, ncol = 5)))
  case("seeded", "score", o, list(
    concordance = fit$concordance, se = sqrt(c(if (is.null(o$variance)) fit$var else fit$cvar)),
    concordant = counts[1], discordant = counts[2], tied_score = counts[3], tied_time = counts[4],
    tied_both = counts[5]
  ))
}
comparison_case <- function(...) {
  o <- list(...)
  fit <- concordance_of(c("score", "other"), o)
  case("seeded", c("score", "other"), o, list(
    difference = -diff(unname(fit$concordance)), se = sqrt(c(c(1, -1) %*% fit$var %*% c(1, -1)))
  ))
}
influence_case <- function(...) {
  o <- list(...)
  fit <- concordancefit(
    Surv(seeded$time, seeded$status), seeded$score, weights = seeded$weight, timewt = o$weight,
    ymax = o$tau, reverse = TRUE, influence = 1
  )
  case("seeded", "score", o, list(influence = c(fit$dfbeta)))
}

curve_of <- function(data, o) {
  survfit(model(o$by %or% "1", o), frames[[data]], conf.int = o$conf_level %or% 0.95)
}
curve_case <- function(data, ...) {
  o <- list(...)
  fit <- curve_of(data, o)
  s <- if (is.null(o$times)) summary(fit, censored = TRUE) else summary(fit, times = o$times)
  expected <- list(
    time = s$time, n_risk = s$n.risk, n_events = s$n.event, n_censored = s$n.censor,
    survival = s$surv, se = s$std.err, conf_low = s$lower, conf_high = s$upper
  )
  # Between exits R reports the next exit's risk set, which holds rows that have yet to enter.
  if (!is.null(o$start) && !is.null(o$times)) expected$n_risk <- NULL
  case(data, NULL, o, expected)
}
median_case <- function(data, ...) {
  o <- list(...)
  q <- lapply(quantile(curve_of(data, o), 0.5), as.vector)
  case(data, NULL, o, list(median = q$quantile, conf_low = q$lower, conf_high = q$upper))
}

test_case <- function(data, between, power, ...) {
  o <- list(..., detail = TRUE)
  fit <- survdiff(model(between, o), frames[[data]], rho = power)
  arms <- length(fit$n)
  case(data, between, o, list(
    statistic = rep(fit$chisq, arms), p_value = rep(fit$pvalue, arms),
    observed = rowSums(as.matrix(fit$obs)), expected = rowSums(as.matrix(fit$exp))
  ))
}
obrien_case <- function(data, score) {
  d <- frames[[data]]
  d$x <- d[[score]]
  long <- survobrien(Surv(time, status) ~ x, data = d)
  fit <- coxph(Surv(time, status) ~ x + strata(.strata.), long, ties = "breslow")
  case(data, score, list(), list(statistic = fit$score))
}

# A weight of time becomes a case weight once each row is cut at every distinct time.
cut_and_weigh <- function(d, o) {
  if (is.null(o$start)) d$start <- 0
  pieces <- lapply(split(d, pick(d, o$strata) %or% 0), function(part) {
    km <- survfit(Surv(start, time, status) ~ 1, part, weights = w)
    s <- sum(part$w) * head(c(1, km$surv), -1)
    size <- switch(o$weight, n = km$n.risk, S = s, "S/G" = s^2 / km$n.risk)
    long <- survSplit(Surv(start, time, status) ~ ., part, cut = km$time)
    long$w <- long$w * size[match(long$time, km$time)]
    long[long$w > 0, ]
  })
  do.call(rbind, pieces)
}
tight <- coxph.control(eps = 1e-12, toler.chol = 1e-13, iter.max = 50)
cox_case <- function(data, terms, ...) {
  o <- list(...)
  d <- frames[[data]]
  d$w <- pick(d, o$case_weight) %or% 1
  d$unit <- pick(d, o$cluster) %or% seq_len(nrow(d))
  shape <- o
  if (!is.null(o$weight)) {
    d <- cut_and_weigh(d, o)
    shape$start <- "start"
  }
  fit <- coxph(
    model(terms, shape), d, weights = w, cluster = unit, ties = o$ties %or% "efron", control = tight
  )
  if (!any(c("cluster", "case_weight", "weight") %in% names(o))) fit$var <- fit$naive.var
  s <- summary(fit, conf.int = o$conf_level %or% 0.95)
  expected <- list(
    coef = coef(fit), se = sqrt(diag(fit$var)), hazard_ratio = s$conf.int[, 1],
    conf_low = s$conf.int[, 3], conf_high = s$conf.int[, 4], p_value = s$coefficients[, "Pr(>|z|)"]
  )
  if (is.null(o$weight)) expected$log_likelihood <- rep(fit$loglik[2], length(coef(fit)))
  case(data, list(terms), o, lapply(expected, unname))
}
risk_case <- function(ties) {
  terms <- c("score", "group")
  fit <- coxph(Surv(time, status) ~ score + group, seeded, ties = ties, control = tight)
  risk <- 1 - c(summary(survfit(fit, newdata = seeded), times = 6)$surv)
  case("seeded", list(terms), list(ties = ties, times = 6), list(risk = risk))
}

# pec reads the partner's G at the event's time and not before it, so its times must not tie.
conditional_case <- function(tau) {
  fit <- cindex(
    list(x = matrix(-seeded$score)), Surv(untied, status) ~ score, seeded, eval.times = tau,
    cens.model = "cox", verbose = FALSE
  )
  options <- list(weight = "S/G", censoring = "cox", tau = tau)
  result <- case("seeded", "score", options, list(concordance = fit$AppCindex$x))
  result$columns[[1]] <- "untied"
  result
}

both_ties <- function(...) {
  lapply(c("efron", "breslow"), function(ties) cox_case("seeded", c("score", "other"), ties = ties, ...))
}
cases <- list(
  seeded = as.list(seeded),
  concordance = list(
    concordance_case(),
    concordance_case(variance = "score"),
    concordance_case(variance = "score", strata = "stratum", start = "start"),
    concordance_case(weight = "S", higher = "survival", tau = 8),
    concordance_case(weight = "S/G", strata = "stratum", case_weight = "weight"),
    concordance_case(weight = "n/G2", tau = 8, cluster = "cluster", case_weight = "weight"),
    concordance_case(weight = "I", strata = "stratum", cluster = "cluster"),
    concordance_case(weight = "S", start = "start", cluster = "cluster", strata = "stratum"),
    concordance_case(weight = "I", start = "start", cluster = FALSE, case_weight = "weight", tau = 8)
  ),
  compare_concordance = list(
    comparison_case(),
    comparison_case(weight = "S/G", tau = 8, case_weight = "weight"),
    comparison_case(weight = "S", start = "start", cluster = "cluster")
  ),
  with_influence = list(influence_case(weight = "S/G", tau = 8, case_weight = "weight")),
  kaplan_meier = list(
    curve_case("seeded"),
    curve_case("seeded", start = "start", conf_level = 0.8),
    curve_case("seeded", start = "start", times = c(2, 4.5, 9)),
    curve_case("lung", by = "sex", times = c(11, 180, 365.25, 730))
  ),
  median_survival = list(
    median_case("lung", by = "sex", conf_level = 0.9),
    median_case("lung", by = "ph_karno"),
    median_case("veteran", by = "celltype"),
    median_case("veteran", by = "trt"),
    median_case("seeded", by = "group", start = "start")
  ),
  rank_test = list(
    test_case("lung", "ph_ecog", 0),
    test_case("veteran", "celltype", 1, weight = "peto", strata = "trt"),
    test_case("seeded", "group", 0.5, weight = "fleming-harrington", rho = 0.5, strata = "stratum")
  ),
  obrien_test = list(obrien_case("veteran", "karno"), obrien_case("seeded", "score")),
  cox = c(
    list(
      cox_case("lung", c("age", "ph_ecog", "wt_loss"), strata = "sex", conf_level = 0.9),
      cox_case("veteran", c("celltype", "karno"))
    ),
    both_ties(start = "start", strata = "stratum"),
    both_ties(case_weight = "weight"),
    both_ties(cluster = "cluster"),
    both_ties(start = "start", strata = "stratum", cluster = "cluster", case_weight = "weight"),
    both_ties(weight = "n"),
    both_ties(weight = "S/G", strata = "stratum", case_weight = "weight"),
    both_ties(weight = "S", start = "start", cluster = "cluster")
  ),
  with_risk = list(risk_case("efron"), risk_case("breslow")),
  conditional = list(conditional_case(40), conditional_case(65))
)
# The library gives rows without a key a group of their own.
cases$median_survival[[2]]$expected <- lapply(cases$median_survival[[2]]$expected, c, NA)
cases$median_survival[[2]]$expected$median[7] <- frames$lung$time[is.na(frames$lung$ph_karno)]

json <- function(x) toJSON(x, auto_unbox = TRUE, digits = I(12), na = "null")
lines <- vapply(names(cases), function(name) {
  if (name == "seeded") return(sprintf('"seeded": %s', json(cases$seeded)))
  sprintf('"%s": [\n%s\n]', name, paste(vapply(cases[[name]], json, ""), collapse = ",\n"))
}, "")
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "tests/reference/ranking.json")
