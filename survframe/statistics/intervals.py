"""Standard errors, confidence intervals and p-values."""

from statistics import NormalDist

import numpy as np
from scipy import special

from survframe.inputs.cohort import Cohort
from survframe.inputs.options import number
from survframe.kernels.arrays import Floats, blank
from survframe.statistics.base import Reason

# Our estimates lie within about 1 of 0, so an error below this is rounding.
_ROUNDING = 1e-14

ENOUGH = 20
"""With fewer cases or controls than this, an error is too noisy to be taken as known."""


def check_level(conf_level: float) -> None:
    number("conf_level", conf_level, 0, 1)


def quantile(conf_level: float) -> float:
    return -NormalDist().inv_cdf((1 - float(conf_level)) / 2)


def root(variance: Floats) -> Floats:
    se = np.sqrt(variance)
    return np.where(se < _ROUNDING, 0.0, se)


def variance_of(cohort: Cohort, influence: Floats) -> Floats:
    """Sum the squared influence of each group's subjects, given that of the timeline's entries."""
    timeline = cohort.timeline
    if cohort.design.has("cluster"):
        clusters, nesting = cohort.clusters
        totals = clusters.take(timeline.order).sum(influence)
        return nesting.dot(totals, totals)
    if timeline.has_entries:
        squares = timeline.by_row(influence) ** 2
        return cohort.groups.sum(squares / cohort.frequency if len(cohort.frequency) else squares)
    if len(cohort.frequency):
        return timeline.groups.dot(influence, influence / timeline.arrange(cohort.frequency))
    return timeline.groups.dot(influence, influence)


def subjects(cohort: Cohort) -> Floats:
    """How many independent units each group has."""
    return cohort.clusters[1].sizes.astype(float) if cohort.design.has("cluster") else cohort.n


def _margin(se: Floats, conf_level: float, few: Floats | None) -> Floats:
    """From k cases or controls, take Student's t on k - 1 and the variance times k / (k - 1)."""
    margin: Floats = quantile(conf_level) * np.where(se > 0, se, np.nan)
    if few is not None and (small := few < ENOUGH).any():
        k = few[small]
        widened = -special.stdtrit(k - 1, (1 - float(conf_level)) / 2) * np.sqrt(k / (k - 1))
        margin[small] *= np.where(k > 1, widened, np.nan) / quantile(conf_level)
    return margin


def plain(
    estimate: Floats, se: Floats, conf_level: float, few: Floats | None = None
) -> dict[str, Floats]:
    margin = _margin(se, conf_level, few)
    se = np.where(np.isnan(estimate), np.nan, se)
    return {"se": se, "conf_low": estimate - margin, "conf_high": estimate + margin}


def on_logit_scale(
    estimate: Floats, se: Floats, conf_level: float, few: Floats | None = None
) -> dict[str, Floats]:
    inside = np.where((estimate > 0) & (estimate < 1), estimate, np.nan)
    centre, margin = special.logit(inside), _margin(se, conf_level, few) / (inside * (1 - inside))
    return {
        "se": np.where(np.isnan(estimate), np.nan, se),
        "conf_low": special.expit(centre - margin),
        "conf_high": special.expit(centre + margin),
    }


def on_log_scale(estimate: Floats, se: Floats, conf_level: float) -> dict[str, Floats]:
    # A curve has a row for each time, so this works in place.
    factor = np.divide(se, estimate, out=blank(len(se)))
    factor *= quantile(conf_level)
    np.exp(factor, out=factor)
    factor[se == 0] = np.nan
    low = np.divide(estimate, factor, out=blank(len(se)))
    return {"se": se, "conf_low": low, "conf_high": np.multiply(estimate, factor, out=factor)}


def p_value(difference: Floats, se: Floats, few: Floats | None = None) -> Floats:
    z = np.where(se > 0, -np.abs(difference) / se, np.nan)
    tail: Floats = special.ndtr(z)
    if few is not None and (small := few < ENOUGH).any():
        k = np.where(few > 1, few, np.nan)[small]
        tail[small] = special.stdtr(k - 1, z[small] * np.sqrt((k - 1) / k))
    return 2 * tail


def contrast(difference: Floats, se: Floats, conf_level: float, few: Floats) -> dict[str, Floats]:
    """The columns of a difference of two shares, which lies from -1 to 1."""
    interval = plain(difference, se, conf_level, few)
    interval |= {end: interval[end].clip(-1, 1) for end in ("conf_low", "conf_high")}
    return {"difference": difference, **interval, "p_value": p_value(difference, se, few)}


def too_few(few: Floats) -> Reason:
    return few < 2, "an interval needs two independent subjects on each side of the comparison"


def no_interval(estimate: Floats, se: Floats) -> list[Reason]:
    """Why a probability may lack an interval."""
    return [
        outside(estimate),
        no_spread(se),
        ((se > 0) & (estimate * (1 - estimate) == 0), "an estimate of 0 or 1 has no interval"),
    ]


def no_spread(se: Floats) -> Reason:
    return se == 0, "the standard error is 0, so there is no interval"


def outside(estimate: Floats) -> Reason:
    return (estimate < 0) | (estimate > 1), "the estimate is outside [0, 1], so it has no interval"
