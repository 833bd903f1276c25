"""The partial likelihood of a Cox model, and its maximum."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from survframe.cached import cached
from survframe.inputs.cohort import Cohort
from survframe.kernels import cox
from survframe.kernels.arrays import NO_FLOATS, Floats, Mask, Matrix
from survframe.kernels.moments import invert
from survframe.kernels.risk_sets import ENTRY
from survframe.statistics.ranking.pairs import pull_of

_MOST_STEPS = 100
_LONGEST_LEAP = 15.0
_ROWS_WORTH_A_GUESS = 50_000
_GUESS_FROM_ONE_IN = 20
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


class Maximum(NamedTuple):
    coef: Matrix
    covariance: Floats
    log_likelihood: Floats
    aliased: Mask
    infinite: Mask
    failed: Mask


def maximize(likelihood: Likelihood) -> Maximum:
    """Take Newton steps, halving those that overshoot, until each group stands still."""
    cohort, timeline = likelihood.cohort, likelihood.cohort.timeline
    groups, x = timeline.groups, likelihood.x
    events = groups.dot(pull_of(timeline, NO_FLOATS, timeline.strata.ends), likelihood.time_weight)
    one_event = events / np.maximum(cohort.n_events, 1)  # Tolerances follow the weights' scale.
    variance = np.stack([groups.dot(values, values) / groups.sizes for values in x], axis=1)
    width = np.stack(
        [groups.reduce(np.maximum, row, 0) - groups.reduce(np.minimum, row, 0) for row in x], axis=1
    )

    coef, active = _first_guess(likelihood, width), np.ones(groups.count, bool)
    best, gradient, information = likelihood.evaluate(coef, active)
    covariance = invert(information, np.nan_to_num(1e-13 * events[:, None] * variance))
    aliased = _variances(covariance) == 0
    floor = np.where(aliased, np.inf, 0.0)
    broken = ~(np.isfinite(information).all(axis=1) & np.isfinite(width).all(axis=1))
    step = np.einsum("gij,gj->gi", covariance, gradient)
    active = ~broken & ((step * gradient).sum(axis=1) > 1e-20 * one_event)
    stride = np.ones(groups.count)
    for _ in range(_MOST_STEPS):
        if not active.any():
            break
        # A leap far along a flat ridge would land where the slope rounds to 0.
        length, is_tame = _reach(step, width), _reach(coef, width) < 2 * _LONGEST_LEAP
        stride = np.where(is_tame, np.fmin(stride, _LONGEST_LEAP / length), stride)
        trial = coef + stride[:, None] * step
        value, gradient, information = likelihood.evaluate(trial, active)
        better = active & (value >= best - 1e-11 * (np.abs(best) + events))
        coef[better], best[better] = trial[better], value[better]
        inverse = invert(information, floor)
        # A term that loses all its information is running away, and its last step shows that.
        has_rank = ((_variances(inverse) == 0) == aliased).all(axis=1)
        moved = better & has_rank
        covariance[moved] = inverse[moved]
        step[moved] = np.einsum("gij,gj->gi", inverse[moved], gradient[moved])
        # Steps that do not shrink are crawling away from an outlier, or towards infinity.
        is_crawling = _reach(step, width) > 0.9 * length
        stride = np.where(better, np.where(is_crawling, np.maximum(3 * stride, 1), 1.0), stride / 2)
        active &= ~better | (has_rank & ((step * gradient).sum(axis=1) > 1e-15 * events))

    # Near a maximum the steps vanish. On the way to infinity they keep their size, and the error
    # outgrows the coefficient.
    moving = (np.abs(step) > 1e-3 * np.abs(coef)) & (np.abs(step) * width > 1e-3)
    lost = (np.abs(coef) * width > 10) & (
        coef**2 < 1e-8 * _variances(covariance) * one_event[:, None]
    )
    infinite = moving | lost
    # Such a term can also leave another with no rows that tell of it.
    is_flat = _variances(covariance) * one_event[:, None] * width**2 > 1e8
    infinite |= is_flat & infinite.any(axis=1, keepdims=True)
    return Maximum(coef + step * ~infinite, covariance, best, aliased, infinite, active | broken)


def _variances(covariance: Floats) -> Matrix:
    return covariance.diagonal(axis1=1, axis2=2)


def _reach(coef: Matrix, width: Matrix) -> Floats:
    """A bound on how far two rows' predictors can differ."""
    reach: Floats = (np.abs(coef) * width).sum(axis=1)
    return reach


def _first_guess(likelihood: Likelihood, width: Matrix) -> Matrix:
    """Start large groups from the fit to a sample, which saves half of the steps."""
    cohort, timeline = likelihood.cohort, likelihood.cohort.timeline
    is_large = timeline.groups.sizes >= _ROWS_WORTH_A_GUESS
    if not is_large.any():
        return np.zeros(width.shape)
    entries = np.arange(0, len(timeline), _GUESS_FROM_ONE_IN)
    entries = entries[timeline.status[entries] != ENTRY]
    sample = cohort.take(timeline.order[entries].astype(np.int64))
    entries, weights = entries[sample.timeline.order], likelihood.time_weight
    x = likelihood.x.take(entries, axis=1)
    fit = maximize(
        Likelihood(sample, x, likelihood.efron, weights[entries] if len(weights) else weights)
    )
    is_tame = ~(fit.failed | fit.infinite.any(axis=1)) & (
        _reach(fit.coef, width) < 2 * _LONGEST_LEAP
    )
    return np.where((is_large & is_tame)[:, None], fit.coef, 0.0)
