"""True and false positives at many thresholds of a risk."""

from collections.abc import Callable

import numpy as np

from survframe.estimators.neighbours import Windows
from survframe.estimators.sample import AtHorizon
from survframe.estimators.scores import Score
from survframe.inference.estimate import Estimate, root
from survframe.kernels.arrays import Floats
from survframe.kernels.segments import Segments

Formula = Callable[[Estimate, Estimate, Floats], Estimate]
"""A function of the true positives, the false positives and the threshold."""


def over_thresholds(at: AtHorizon, risk: Score, thresholds: Floats, formula: Formula) -> Estimate:
    """A formula at each threshold of each group, when those who reach it are treated."""
    distinct, cohort, risk_sets = risk.distinct, at.sample.cohort, at.sample.risk_sets
    rows = Segments.of_sizes(np.full(cohort.groups.count, len(thresholds)))
    threshold, group = np.tile(thresholds, rows.count), rows.ids()
    lowest = distinct.search(distinct.values, np.nextafter(risk.as_precise(threshold), -1), group)
    treated = Windows(risk_sets, distinct, group, lowest, distinct.parts.ends[group])
    size = rows.spread(risk_sets.size)
    share = treated.total(risk.mass) / size
    incidence, variance = treated.risk(at.cut, with_variance=True)
    short = (
        (share > 0)
        & (incidence < 1)
        & (treated.past(risk_sets.first_after(at.horizon.before)) == 0)
    )

    # Who is treated is independent of how they fare.
    positives = Estimate(share).with_error(root(share * (1 - share) / size))
    true = positives * Estimate(incidence).with_error(root(variance))
    ends_early = short, "follow-up of the treated ends early, and their last risk is kept"
    return formula(true, positives - true, threshold).noting(ends_early)
