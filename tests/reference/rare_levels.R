# Cox fits of small data sets with many rare levels.
# Rscript tests/reference/rare_levels.R 24 > tests/reference/rare_levels.json
library(survival)

one <- function(seed) {
  set.seed(seed)
  n <- sample(25:60, 1)
  k <- sample(5:12, 1)
  d <- data.frame(
    x = round(rnorm(n), 1),
    site = sample(letters[1:k], n, TRUE, rexp(k)),
    arm = sample(c("p", "q", "r"), n, TRUE, c(6, 3, 1)),
    stratum = if (seed %% 4 == 1) sample(2, n, TRUE) else 1,
    weight = if (seed %% 5 == 2) sample(c(0.5, 1, 3), n, TRUE) else 1,
    status = rbinom(n, 1, runif(1, 0.3, 0.8))
  )
  d$time <- ceiling(30 * rexp(n, exp(0.5 * d$x + rnorm(k)[match(d$site, letters)])))
  d$start <- if (seed %% 3 == 0) floor(d$time * runif(n) * rbinom(n, 1, 0.5)) else 0
  ties <- if (seed %% 2) "efron" else "breslow"

  # Rows in no risk set tell nothing, and their levels cannot be a reference.
  met <- sapply(1:n, function(i) {
    with(d, any(status == 1 & stratum == stratum[i] & time > start[i] & time <= time[i]))
  })
  fit <- suppressWarnings(coxph(
    Surv(start, time, status) ~ x + site + arm + strata(stratum), d[met, ],
    weights = weight, ties = ties, robust = FALSE,
    control = coxph.control(eps = 1e-8, toler.chol = 1e-14, iter.max = 200)
  ))
  se <- sqrt(diag(fit$var))
  stopifnot(all(se > 0 | is.na(coef(fit)))) # Else R lost its precision on the way out.
  finite <- !is.na(coef(fit)) & se < 30
  list(
    data = as.list(d), ties = jsonlite::unbox(ties),
    term = sub("^(site|arm)", "\\1_", names(coef(fit)))[finite],
    coef = unname(coef(fit)[finite]), se = se[finite]
  )
}

cases <- lapply(seq_len(as.integer(commandArgs(TRUE))), function(seed) try(one(seed), TRUE))
lines <- sapply(Filter(is.list, cases), jsonlite::toJSON, digits = 7)
cat("[\n", paste(lines, collapse = ",\n"), "\n]\n", sep = "")
