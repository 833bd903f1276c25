"""True and false positives at many thresholds of a risk."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from survframe.estimators.early_ends import flag_early_ends, with_any_event
from survframe.estimators.neighbours import Windows
from survframe.estimators.sample import AtHorizon, Sample
from survframe.estimators.scores import Score
from survframe.inference.estimate import Estimate, root, side_by_side
from survframe.kernels.arrays import Floats, Mask
from survframe.kernels.segments import Segments

Formula = Callable[[Estimate, Estimate, Floats], Estimate]
"""A function of the true positives, the false positives and the threshold."""


def over_thresholds(at: AtHorizon, risk: Score, thresholds: Floats, formula: Formula) -> Estimate:
    """A formula at each threshold of each group, when those who reach it are treated."""
    roles = at.sample.cohort.roles
    if roles.has("start") or roles.has("cluster") or roles.has("case_weight"):
        values = risk.by_record()
        cuts = zip(risk.as_precise(thresholds), thresholds, strict=True)
        return side_by_side(
            [
                formula(*_positives(at, values >= cut), threshold).settled()
                for cut, threshold in cuts
            ]
        )
    return _of_independent_rows(at, risk, thresholds, formula)


def _positives(at: AtHorizon, treated: Mask) -> tuple[Estimate, Estimate]:
    positives = at.baseline_mean(treated)
    risk_sets = at.sample.risk_sets
    if risk_sets.has_late_entry:
        true = at.mean(treated & at.is_case)
    else:

        def survivors() -> Floats:
            ended = Sample(with_any_event(at.sample.cohort)).incidence(at.horizon, within=treated)
            return risk_sets.size * positives.value * (1 - ended.value)

        passing = treated & ~risk_sets.before(risk_sets.first_after(at.horizon.before))
        short = (positives.value > 0) & (risk_sets.groups.sum(passing) == 0)
        true = positives * at.sample.incidence(at.horizon, within=treated)
        true = flag_early_ends(true, at, Segments.singles(len(short)), short, survivors)
    return true, positives - true


def _of_independent_rows(
    at: AtHorizon, risk: Score, thresholds: Floats, formula: Formula
) -> Estimate:
    """For rows of one weight, the variance has a closed form, and all thresholds share a scan."""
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

    def survivors() -> Floats:
        everything = with_any_event(cohort)
        ended = (
            incidence
            if everything is cohort
            else replace(treated, risk_sets=everything.risk_sets).risk(at.cut)[0]
        )
        return size * share * (1 - ended)

    # Who is treated is independent of how they fare.
    positives = Estimate(share).with_error(root(share * (1 - share) / size))
    true = positives * Estimate(incidence).with_error(root(variance))
    return flag_early_ends(formula(true, positives - true, threshold), at, rows, short, survivors)
