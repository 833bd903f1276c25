"""True and false positives at many thresholds of a risk."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from survframe.estimators.early_ends import flag_early_ends, survivors_of
from survframe.estimators.sample import AtHorizon, Sample
from survframe.estimators.scores import Score
from survframe.inference.estimate import Estimate, root, side_by_side
from survframe.inputs.risk_sets import RiskSets
from survframe.kernels.arrays import Bytes, Floats, Ints, Mask
from survframe.kernels.partition import Partition
from survframe.kernels.segments import Segments
from survframe.kernels.windows import count_reached, risk_in_windows

Formula = Callable[[Estimate, Estimate, Floats], Estimate]
"""A function of the true positives, the false positives and the threshold."""


def over_thresholds(at: AtHorizon, risk: Score, thresholds: Floats, formula: Formula) -> Estimate:
    """A formula at each rising threshold of each group, when those who reach it are treated."""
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
        passing = treated & ~risk_sets.before(risk_sets.first_after(at.horizon.before))
        short = (positives.value > 0) & (risk_sets.groups.sum(passing) == 0)
        incidence = at.sample.incidence(at.horizon, within=treated)
        survivors = survivors_of(
            at.sample.cohort,
            risk_sets.size * positives.value,
            incidence.value,
            lambda cohort: Sample(cohort).incidence(at.horizon, within=treated).value,
        )
        true = flag_early_ends(
            positives * incidence, at, Segments.singles(len(short)), short, survivors
        )
    return true, positives - true


def _of_independent_rows(
    at: AtHorizon, risk: Score, thresholds: Floats, formula: Formula
) -> Estimate:
    """For rows of one weight, the variance has a closed form, and all thresholds share a scan."""
    risk_sets = at.sample.risk_sets
    treated = _Treated.of(risk, thresholds)
    size = treated.rows.spread(risk_sets.size)
    share = treated.past(risk_sets.strata.starts) / size
    incidence, variance = treated.risk(risk_sets.status, at.cut)
    reaching = treated.past(risk_sets.first_after(at.horizon.before))
    short = (share > 0) & (incidence < 1) & (reaching == 0)
    survivors = survivors_of(
        at.sample.cohort,
        size * share,
        incidence,
        lambda cohort: treated.risk(cohort.risk_sets.status, at.cut)[0],
    )
    threshold = np.tile(thresholds, treated.rows.count)
    # Who is treated is independent of how they fare.
    positives = Estimate(share).with_error(root(share * (1 - share) / size))
    true = positives * Estimate(incidence).with_error(root(variance))
    value = formula(true, positives - true, threshold)
    return flag_early_ends(value, at, treated.rows, short, survivors)


class _Treated(NamedTuple):
    """Who reaches each threshold. A record's `level` counts those, on from earlier groups'."""

    risk_sets: RiskSets
    rows: Segments
    levels: Segments
    level: Partition
    lowest: Ints

    @classmethod
    def of(cls, risk: Score, thresholds: Floats) -> _Treated:
        risk_sets = risk.cohort.risk_sets
        places = np.arange(risk_sets.groups.count + 1)
        rows, levels = Segments(places * len(thresholds)), Segments(places * (len(thresholds) + 1))
        level = count_reached(risk.by_record(), risk.as_precise(thresholds))
        level += risk_sets.groups.broadcast(levels.starts).astype(np.int32)
        lowest = np.arange(rows.total) + rows.broadcast(places[1:])
        return cls(risk_sets, rows, levels, Partition(level, levels.total, len(level)), lowest)

    def past(self, cut: Ints) -> Floats:
        followed, weight = ~self.risk_sets.before(cut), self.risk_sets.weight
        mass = self.level.sum(weight * followed if len(weight) else followed)
        return self.levels.cumsum(mass, backward=True).take(self.lowest)

    def risk(self, status: Bytes, cut: Ints) -> tuple[Floats, Floats]:
        """Their risk by the cut, and its variance."""
        rows, levels, (risk, variance) = self.rows, self.levels, np.zeros((2, self.rows.total))
        records = (status, self.risk_sets.weight, self.level.codes)
        first = levels.spread(rows.starts)
        windows = (self.lowest, rows.spread(levels.ends), first, first + levels.places())
        outputs = (self.past(cut), risk, variance)
        risk_in_windows(self.risk_sets.groups.offsets, cut, *(*records, *windows, *outputs))
        return risk, variance
