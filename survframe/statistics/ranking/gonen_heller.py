"""The concordance that a Cox model implies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from survframe.inputs.cohort import Cohort
from survframe.inputs.design import Design
from survframe.inputs.levels import Levels
from survframe.inputs.terms import Terms
from survframe.kernels.logistic_gaps import logistic_sums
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
from survframe.statistics.models.cox_fit import CoxFit


@dataclass(frozen=True)
class GonenHeller(Statistic):
    conf_level: float

    def fields(self, design: Design) -> Fields:
        intervals.check_level(self.conf_level)
        return floats("concordance") | INTERVAL | SUMMARY_END

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        cohort = cohort.having(*cohort.design["covariates"])
        timeline, n = cohort.timeline, cohort.n
        fit = CoxFit.of(cohort, Terms.of(cohort).matrix(cohort, timeline.order))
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
        gradient = np.stack([timeline.groups.dot(x, slope) for x in fit.likelihood.x], axis=1)
        fitting = np.einsum("gi,gij,gj->g", gradient, fit.covariance, gradient)
        se = intervals.root(np.maximum(sampling, 0) + fitting) / pairs

        reasons = [*no_events(cohort), (n < 2, "no pairs"), fit.reason()]
        estimate = unless(reasons, estimate)
        columns = {
            "concordance": estimate,
            **intervals.on_logit_scale(estimate, se, self.conf_level),
            **cohort.counts,
            "note": note(*reasons, *intervals.no_interval(estimate, se)),
        }
        return [Piece(columns)]
