"""Confidence intervals and p-values."""

import functools
from statistics import NormalDist

import numpy as np
from scipy import special

from survframe.inference.estimate import Estimate
from survframe.inference.metrics import Metric
from survframe.inference.reasons import Reason
from survframe.kernels.arrays import Floats, empty

ENOUGH = 20
"""With fewer cases or controls than this, an error is too noisy to be taken as known."""


@functools.cache
def quantile(conf_level: float) -> float:
    return -NormalDist().inv_cdf((1 - float(conf_level)) / 2)


def describe(
    estimate: Estimate, metric: Metric, conf_level: float, name: str, prefix: str = ""
) -> tuple[dict[str, Floats], list[Reason]]:
    """The columns of an estimate that has its error, and why it may lack an interval."""
    value = estimate.value
    columns = {name: value}
    reasons: list[Reason] = []
    if estimate.compared is not None:
        own, reference = estimate.compared
        columns = {name: own, f"reference_{name}": reference, f"{prefix}difference": value}
        metric = metric.difference
    if estimate.parts is None:
        return columns, reasons
    se = estimate.parts[0].values + 0 * value  # NaN with the value.
    spread = np.where(se, se, np.nan)
    margin, k, test = quantile(conf_level) * spread, estimate.subjects, {}
    if metric.null is not None:
        gap = np.abs(value - metric.null) / -spread
        test["p_value"] = 2 * special.ndtr(gap)
    enough = np.inf if metric.over_time else ENOUGH
    if metric.widened and k is not None and np.count_nonzero(few := k < enough):
        text = "an interval needs two independent subjects on each side of the comparison"
        reasons.append((k < 2, text))
        # From k subjects, take Student's t on k - 1, and the variance times k / (k - 1).
        k = np.where(k < 2, np.nan, k)[few]
        t = -special.stdtrit(k - 1, (1 - float(conf_level)) / 2)
        margin[few] = t * np.sqrt(k / (k - 1)) * spread[few]
        for p_value in test.values():
            p_value[few] = 2 * special.stdtr(k - 1, gap[few] * np.sqrt((k - 1) / k))
    low, high = _limits(value, margin, metric)
    if metric.is_proportion and estimate.subjects is not None:
        # Clopper and Pearson's limit, when all the subjects are alike.
        at_an_end = (value * (1 - value) == 0) & (se >= 0) & (estimate.subjects >= 2)
        limit = ((1 - float(conf_level)) / 2) ** (1 / estimate.subjects)
        low = np.where(at_an_end, value * limit, low)
        high = np.where(at_an_end, 1 - (1 - value) * limit, high)
    interval = {"se": se, "conf_low": low, "conf_high": high} | test
    if np.count_nonzero(lacks := np.isnan(low)):
        causes = no_interval(value, se) if metric.scale == "logit" else [no_spread(se)]
        reasons += [(holds & lacks, text) for holds, text in causes]
    return columns | {prefix + name: interval[name] for name in interval}, reasons


def _limits(value: Floats, margin: Floats, metric: Metric) -> tuple[Floats, Floats]:
    if metric.scale == "logit":
        centre = special.logit(value)
        margin = margin / (value * (1 - value)) + 0 * centre  # NaN at 0 and 1.
        return special.expit(centre - margin), special.expit(centre + margin)
    if metric.scale == "log":
        factor = np.exp(margin / value)
        return value / factor, value * factor
    return np.maximum(value - margin, -metric.reach), np.minimum(value + margin, metric.reach)


def of_curve(estimate: Floats, se: Floats, conf_level: float) -> dict[str, Floats]:
    """R's default for a curve: symmetric on the log scale, and cut at 1. It spares memory."""
    factor = np.divide(se, estimate, out=empty(len(se)))
    factor *= quantile(conf_level)
    np.exp(factor, out=factor)
    factor[se == 0] = np.nan
    low = np.divide(estimate, factor, out=empty(len(se)))
    factor *= estimate
    return {"se": se, "conf_low": low, "conf_high": np.minimum(factor, 1.0, out=factor)}


def no_interval(estimate: Floats, se: Floats) -> list[Reason]:
    """Why a probability may lack an interval."""
    at_an_end = (se > 0) & (estimate * (1 - estimate) == 0)
    return [outside(estimate), no_spread(se), (at_an_end, "an estimate of 0 or 1 has no interval")]


def no_spread(se: Floats) -> Reason:
    return se == 0, "the standard error is 0, so there is no interval"


def outside(estimate: Floats) -> Reason:
    return (estimate < 0) | (estimate > 1), "the estimate is outside [0, 1], so it has no interval"
