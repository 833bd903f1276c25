"""The concordance that a Cox model implies."""

from collections.abc import Sequence

import numpy as np

from survframe.estimators.cox_fit import CoxFit
from survframe.estimators.subjects import subjects_in_pairs
from survframe.inference import intervals
from survframe.inference.estimate import Estimate, root
from survframe.inference.metrics import METRICS
from survframe.inference.reasons import no_events, note
from survframe.inputs.cohort import Cohort
from survframe.inputs.distinct import DistinctScores
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.terms import Terms
from survframe.kernels.arrays import Floats
from survframe.kernels.logistic_gaps import logistic_sums
from survframe.kernels.partition import Partition
from survframe.kernels.records import EVENT
from survframe.measures.base import SUMMARY_END, Fields, ResultRows, Statistic, with_interval
from survframe.measures.batches import in_batches


class GonenHeller(Statistic):
    def fields(self, roles: ColumnRoles) -> Fields:
        return with_interval("concordance", main=True) | SUMMARY_END

    def compute(self, cohort: Cohort) -> Sequence[ResultRows]:
        return in_batches(cohort.complete_cases(*cohort.roles["covariates"]), self._estimate)

    def _estimate(self, cohort: Cohort, terms: Terms) -> list[ResultRows]:
        risk_sets, n = cohort.risk_sets, cohort.n
        fit = CoxFit.of(cohort, terms.matrix)
        levels = DistinctScores.of(
            np.nan_to_num(fit.predictor()), Partition.of_segments(risk_sets.groups)
        )
        parts, mass = levels.parts, levels.mass(risk_sets.weight)
        lower, higher = logistic_sums(parts, levels.values, mass)

        # A row's sums over its partners, of whom those with its own predictor count a half.
        wins = lower[0] + higher[0] + (mass - 1) / 2
        squares = lower[1] + higher[1] + (mass - 1) / 4
        pairs = n * (n - 1) / 2
        estimate = parts.dot(mass, wins) / (2 * pairs)
        excess = wins - parts.broadcast(estimate * (n - 1))
        sampling = parts.dot(mass, excess**2) - (parts.dot(mass, squares) - 2 * pairs * estimate**2)

        slope = levels.to_rows((lower[0] - lower[1]) - (higher[0] - higher[1])) * risk_sets.weights
        gradient = fit.dot(slope)
        fitting = np.einsum("gi,gij,gj->g", gradient, fit.covariance, gradient)
        se = root(np.maximum(sampling, 0) + fitting) / pairs

        # Such a pair could count anything from a half to 1.
        is_open = _unordered_pairs(fit) / (2 * pairs) > se / 4
        is_doubtful = _doubtful_pairs(fit) / pairs > 2 * se
        reasons = [
            *no_events(cohort),
            (n < 2, "no pairs"),
            fit.reason("the Cox fit"),
            (is_open, "it depends on how infinite coefficients compare: merge rare levels"),
            (is_doubtful, "a level without events was followed too little"),
        ]
        subjects = subjects_in_pairs(cohort, risk_sets.strata.ends)
        found = Estimate(estimate, subjects=subjects).with_error(se).null_where(*reasons)
        columns, lacking = intervals.describe(
            found, METRICS["concordance"], self.conf_level, "concordance"
        )
        return [ResultRows({**columns, **cohort.counts, "note": note(*reasons, *lacking)})]


def _doubtful_pairs(fit: CoxFit) -> Floats:
    """How much less the pairs of tiers without events could count.

    No events where E were expected allow a hazard ratio of 3 / E, and 3 / (E + 3) of a pair.
    """
    risk_sets = fit.likelihood.cohort.risk_sets
    groups, weights = risk_sets.groups, risk_sets.weights
    if not (fit.drift.any() or fit.constant.any()):
        return np.zeros(groups.count)
    tiers = 2 * fit.tiers + fit.departs(fit.predictor)
    events = weights * (risk_sets.status == EVENT)
    expected = np.bincount(tiers, weights * groups.cumsum(events / risk_sets.at_risk()))
    doubt = np.minimum(3 / (expected + 3), 0.5) * (np.bincount(tiers, events) == 0)
    return groups.dot(weights, doubt[tiers]) * groups.sum(weights * (doubt[tiers] == 0))


def _unordered_pairs(fit: CoxFit) -> Floats:
    """The pairs from two tiers of which neither had an event while the other was at risk."""
    risk_sets = fit.likelihood.cohort.risk_sets
    groups, weights = risk_sets.groups, risk_sets.weights
    if not fit.drift.any():
        return np.zeros(groups.count)
    tiers, events = fit.tiers, np.flatnonzero(risk_sets.status == EVENT)
    mass, last = np.bincount(tiers, weights), np.zeros(tiers.max() + 1, np.int64)
    np.maximum.at(last, tiers, np.arange(len(tiers)))
    active, first = np.unique(tiers[events], return_index=True)
    starting = np.bincount(events[first], mass[active], len(tiers))
    quiet = weights * ~np.isin(tiers, active)
    others = groups.broadcast(groups.sum(quiet)) - mass[tiers]
    return groups.dot(quiet, others / 2 + groups.cumsum(starting, backward=True)[last[tiers]])
