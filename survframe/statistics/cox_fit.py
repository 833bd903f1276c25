"""Fit a Cox model to every group at once."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from survframe.cached import cached
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.terms import centre, combine
from survframe.kernels import cox
from survframe.kernels.arrays import NO_FLOATS, Floats, Ints, Mask, Matrix
from survframe.kernels.moments import invert
from survframe.kernels.risk_sets import EVENT
from survframe.statistics.base import Reason

_MOST_STEPS = 100
_NO_MATRIX: Matrix = np.empty((0, 0))


@dataclass(frozen=True)
class Likelihood:
    """The partial likelihood of centred terms `x`, which are in the timeline's order."""

    cohort: Cohort
    x: Matrix
    efron: bool
    time_weight: Floats

    @cached
    def _frequency(self) -> Floats:
        return self.cohort.timeline.arrange(self.cohort.frequency)

    def evaluate(
        self,
        coef: Matrix,
        active: Mask,
        log_hazard: Floats = NO_FLOATS,
        centres: Matrix = _NO_MATRIX,
        residuals: Matrix = _NO_MATRIX,
    ) -> tuple[Floats, Matrix, Matrix]:
        """The log likelihood, its gradient, and the lower triangle of the information."""
        timeline, (groups, terms) = self.cohort.timeline, coef.shape
        sums = np.zeros(groups), np.zeros((groups, terms)), np.zeros((groups, terms * terms))
        cox.evaluate(
            timeline.groups.offsets,
            timeline.nesting.offsets,
            timeline.strata.offsets,
            timeline.marks,
            timeline.status,
            timeline.weight,
            self._frequency,
            self.time_weight,
            self.x,
            self.efron,
            coef,
            active.view(np.int8),
            *sums,
            log_hazard,
            centres,
            residuals,
        )
        return sums

    def hazard(self, coef: Matrix, *, with_residuals: bool) -> tuple[Floats, Matrix]:
        """The log cumulative hazard through each entry's block, and the score residuals."""
        timeline = self.cohort.timeline
        log_hazard = np.full(len(timeline), -np.inf)
        centres, residuals = np.zeros((2, *(self.x.shape if with_residuals else (0, 0))))
        self.evaluate(coef, np.ones(len(coef), bool), log_hazard, centres, residuals)
        by_stratum = timeline.nesting.spread(coef)
        cox.accumulate_hazard(
            timeline.strata.offsets,
            timeline.marks,
            self.x,
            by_stratum,
            centres,
            log_hazard,
            residuals,
        )
        return log_hazard, residuals


@dataclass(frozen=True)
class CoxFit:
    """A row for each group. A term that is `aliased` has a coefficient of 0."""

    likelihood: Likelihood
    means: Matrix
    coef: Matrix
    covariance: Floats
    log_likelihood: Floats
    aliased: Mask
    infinite: Mask
    failed: Mask

    @classmethod
    def of(
        cls, cohort: Cohort, x: Matrix, ties: str = "efron", time_weight: Floats = NO_FLOATS
    ) -> Self:
        """Fit terms in the timeline's order, which are centred in place."""
        means = centre(cohort, x)
        likelihood = Likelihood(cohort, x, ties == "efron", time_weight)
        return cls(likelihood, means, *_maximize(likelihood))

    @classmethod
    def of_score(cls, cohort: Cohort, score: Column) -> Self:
        return cls.of(cohort, cohort.timeline.arrange(cohort[score]).astype(np.float64)[None])

    @property
    def unusable(self) -> Mask:
        """The groups for which the fit gives no predictions."""
        return self.failed | self.infinite.any(axis=1)

    def reason(self, model: str = "the Cox fit") -> Reason:
        return self.unusable, f"{model} did not converge to finite coefficients"

    def predictor(self) -> Floats:
        """The linear predictor of each entry."""
        return combine(self.likelihood.x, self.coef, self.likelihood.cohort.timeline.groups)

    @cached
    def log_hazard(self) -> Floats:
        return self.likelihood.hazard(self.coef, with_residuals=False)[0]

    def log_hazard_at(self, cut: Ints) -> Floats:
        return self.likelihood.cohort.timeline.strata.before(self.log_hazard, cut, -np.inf)


def risk_from(log_hazard: Floats) -> Floats:
    return -np.expm1(-np.exp(log_hazard))


def _maximize(likelihood: Likelihood) -> tuple[Matrix, Floats, Floats, Mask, Mask, Mask]:
    """Take Newton steps, halving those that overshoot, until each group stands still."""
    cohort, timeline = likelihood.cohort, likelihood.cohort.timeline
    groups, terms = timeline.groups, len(likelihood.x)
    counted = (timeline.status == EVENT) * timeline.weights
    events = groups.dot(counted, likelihood.time_weight)
    one_event = events / np.maximum(cohort.n_events, 1)  # Tolerances follow the weights' scale.
    squares = np.stack([groups.dot(values, values) for values in likelihood.x], axis=1)
    spread = np.sqrt(squares / groups.sizes[:, None])

    coef, active = np.zeros((groups.count, terms)), np.ones(groups.count, bool)
    best, gradient, information = likelihood.evaluate(coef, active)
    covariance = invert(information, np.nan_to_num(1e-13 * events[:, None] * spread**2))
    aliased = covariance.diagonal(axis1=1, axis2=2) == 0
    floor = np.where(aliased, np.inf, 0.0)
    broken = ~(np.isfinite(information).all(axis=1) & np.isfinite(squares).all(axis=1))
    step = np.einsum("gij,gj->gi", covariance, gradient)
    active = ~broken & ((step * gradient).sum(axis=1) > 1e-20 * one_event)
    stride = np.ones(groups.count)
    for _ in range(_MOST_STEPS):
        if not active.any():
            break
        trial = coef + stride[:, None] * step
        value, gradient, information = likelihood.evaluate(trial, active)
        better = active & (value >= best - 1e-11 * (np.abs(best) + events))
        stride = np.where(better, 1.0, stride / 2)
        coef[better], best[better] = trial[better], value[better]
        inverse = invert(information, floor)
        # A term that loses all its information is running away, and its last step shows that.
        has_rank = ((inverse.diagonal(axis1=1, axis2=2) == 0) == aliased).all(axis=1)
        moved = better & has_rank
        covariance[moved] = inverse[moved]
        step[moved] = np.einsum("gij,gj->gi", inverse[moved], gradient[moved])
        active &= ~better | (has_rank & ((step * gradient).sum(axis=1) > 1e-13 * one_event))

    # Near a maximum the steps vanish. On the way to infinity they keep their size.
    infinite = (np.abs(step) > 1e-3 * np.abs(coef)) & (np.abs(step) * spread > 1e-4)
    return coef + step * ~infinite, covariance, best, aliased, infinite, active | broken
