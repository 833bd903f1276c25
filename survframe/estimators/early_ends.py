"""A part of the rows whose follow-up ends before a horizon, although that of the others goes on."""

from collections.abc import Callable

import numpy as np

from survframe.estimators.censoring import marginal_censoring
from survframe.estimators.sample import AtHorizon
from survframe.inference.estimate import Estimate
from survframe.inputs.cohort import Cohort
from survframe.kernels.arrays import Floats, Mask
from survframe.kernels.records import EVENT
from survframe.kernels.segments import Segments

_SURELY_SOME = 10  # Where so many are expected to be followed, the chance of none is exp(-10).


def with_any_event(cohort: Cohort) -> Cohort:
    if not cohort.roles.coding.has_competing:
        return cohort
    return cohort.recoded(lambda status: np.maximum(status, EVENT))


def survivors_of(
    cohort: Cohort, size: Floats, risk: Floats, risk_of: Callable[[Cohort], Floats]
) -> Callable[[], Floats]:
    """The weight that parts' own curves leave free of any event. `risk` is `risk_of(cohort)`."""
    has_competing = cohort.roles.coding.has_competing
    return lambda: size * (1 - (risk_of(with_any_event(cohort)) if has_competing else risk))


def flag_early_ends(
    estimate: Estimate, at: AtHorizon, parts: Segments, ended: Mask, survivors: Callable[[], Floats]
) -> Estimate:
    """Parts that `ended` by chance keep their last risk. If it was no chance, they are null."""
    if not ended.any():
        return estimate
    risk_sets, left = at.sample.risk_sets, survivors()
    followed = 1 / risk_sets.record_at(marginal_censoring(at.sample.cohort).weights, at.cut, np.inf)
    if at.sample.cohort.roles.has("case_weight"):
        followed /= risk_sets.groups.reduce(
            np.maximum, risk_sets.arrange(at.sample.cohort["case_weight"]), 1
        )
    is_no_chance = (
        ended & (left * parts.spread(followed) >= _SURELY_SOME) & (not risk_sets.has_late_entry)
    )
    why = "these rows were censored before the horizon, unlike the others, so their risk is unknown"
    kept = "the follow-up of these rows ends before the horizon, and their last risk is kept"
    return estimate.null_where((is_no_chance, why)).noting((ended & (left > 1e-9), kept))
