"""The concordance that a Cox model implies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from survframe.inputs.cohort import Cohort
from survframe.inputs.design import Design
from survframe.inputs.levels import Levels
from survframe.inputs.terms import Terms
from survframe.kernels.arrays import Floats
from survframe.kernels.logistic_gaps import logistic_sums
from survframe.kernels.risk_sets import EVENT
from survframe.kernels.threads import both
from survframe.statistics import intervals
from survframe.statistics.base import (
    INTERVAL,
    SUMMARY_END,
    Fields,
    Piece,
    Statistic,
    floats,
    no_events,
    note,
    unless,
)
from survframe.statistics.models.batches import in_batches
from survframe.statistics.models.cox_fit import CoxFit


@dataclass(frozen=True)
class GonenHeller(Statistic):
    conf_level: float

    def fields(self, design: Design) -> Fields:
        intervals.check_level(self.conf_level)
        return floats("concordance") | INTERVAL | SUMMARY_END

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        return in_batches(cohort.having(*cohort.design["covariates"]), self._estimate)

    def _estimate(self, cohort: Cohort, terms: Terms) -> list[Piece]:
        timeline, n = cohort.timeline, cohort.n
        fit = CoxFit.of(cohort, terms.matrix())
        levels = Levels.of(np.nan_to_num(fit.predictor()), timeline.by_group())
        parts, mass = levels.parts, levels.mass(timeline.weight)
        sums = partial(logistic_sums, parts, levels.values, mass)
        lower, higher = both(partial(sums, backward=False), partial(sums, backward=True), len(mass))

        # A row's sums over its partners, of whom those with its own predictor count a half.
        wins = lower[0] + higher[0] + (mass - 1) / 2
        squares = lower[1] + higher[1] + (mass - 1) / 4
        pairs = n * (n - 1) / 2
        estimate = parts.dot(mass, wins) / (2 * pairs)
        excess = wins - parts.broadcast(estimate * (n - 1))
        sampling = parts.dot(mass, excess**2) - (parts.dot(mass, squares) - 2 * pairs * estimate**2)

        slope = levels.to_rows((lower[0] - lower[1]) - (higher[0] - higher[1])) * timeline.weights
        gradient = fit.dot(slope)
        fitting = np.einsum("gi,gij,gj->g", gradient, fit.covariance, gradient)
        se = intervals.root(np.maximum(sampling, 0) + fitting) / pairs

        # Such a pair could count anything from a half to 1.
        is_open = _unordered_pairs(fit) / (2 * pairs) > se / 4
        reasons = [
            *no_events(cohort),
            (n < 2, "no pairs"),
            fit.reason("the Cox fit"),
            (is_open, "it depends on how infinite coefficients compare: merge rare levels"),
        ]
        estimate = unless(reasons, estimate)
        columns = {
            "concordance": estimate,
            **intervals.on_logit_scale(estimate, se, self.conf_level),
            **cohort.counts,
            "note": note(*reasons, *intervals.no_interval(estimate, se)),
        }
        return [Piece(columns)]


def _unordered_pairs(fit: CoxFit) -> Floats:
    """The pairs from two tiers of which neither had an event while the other was at risk."""
    timeline = fit.likelihood.cohort.timeline
    groups, weights = timeline.groups, timeline.weights
    if not fit.drift.any():
        return np.zeros(groups.count)
    tiers, events = fit.tiers, np.flatnonzero(timeline.status == EVENT)
    mass, last = np.bincount(tiers, weights), np.zeros(tiers.max() + 1, np.int64)
    np.maximum.at(last, tiers, np.arange(len(tiers)))
    active, first = np.unique(tiers[events], return_index=True)
    starting = np.bincount(events[first], mass[active], len(tiers))
    quiet = weights * ~np.isin(tiers, active)
    others = groups.broadcast(groups.sum(quiet)) - mass[tiers]
    return groups.dot(quiet, others / 2 + groups.cumsum(starting, backward=True)[last[tiers]])
