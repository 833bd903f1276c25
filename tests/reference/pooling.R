# Random-effects means by metafor's REML, with Hartung and Knapp's interval.
# Run from the root of the project: Rscript tests/reference/pooling.R
pooled <- function(y, se, link = identity, back = identity, slope = 1) {
  fit <- metafor::rma(
    link(y), sei = se / slope, method = "REML", test = "knha", control = list(threshold = 1e-12)
  )
  new <- predict(fit)
  list(y = y, se = se, expected = list(
    estimate = back(new$pred), conf_low = back(new$ci.lb), conf_high = back(new$ci.ub),
    prediction_low = back(new$pi.lb), prediction_high = back(new$pi.ub),
    q = fit$QE, p_value = fit$QEp, i_squared = fit$I2 / 100, tau_squared = fit$tau2
  ))
}

auc <- c(0.62, 0.71, 0.78, 0.69, 0.85, 0.66)
ratio <- c(0.7, 1.1, 1.6, 0.95)
results <- list(
  auc = pooled(auc, c(0.03, 0.05, 0.02, 0.08, 0.04, 0.015), qlogis, plogis, auc * (1 - auc)),
  observed_expected = pooled(ratio, c(0.08, 0.1, 0.3, 0.05), log, exp, ratio),
  slope = pooled(c(0.98, 1.02, 1.05), c(0.1, 0.2, 0.15)),
  coef = pooled(c(-0.3, 0.9), c(0.1, 0.4))
)
entries <- sapply(results, jsonlite::toJSON, digits = I(13), auto_unbox = TRUE)
writeLines(
  c("{", paste0('"', names(entries), '": ', entries, collapse = ",\n"), "}"),
  "tests/reference/pooling.json"
)
