"""The partial likelihood of a Cox model, and its maximum."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from survframe.cached import cached
from survframe.inputs.cohort import Cohort
from survframe.kernels import cox
from survframe.kernels.arrays import NO_FLOATS, NO_INDICES, Floats, Indices, Mask, Matrix
from survframe.kernels.moments import find_drifts, invert, units_of
from survframe.kernels.records import ENTRY

_MOST_STEPS = 200
_LONGEST_LEAP = 5.0
# Shares of the information of one event: steps slow down at the first, and below the second a
# direction counts as having none.
_DAMPING, _LOST = 1e-12, 1e-8
_ROWS_WORTH_A_GUESS = 50_000
_GUESS_FROM_ONE_IN = 20
_NO_MATRIX: Matrix = np.empty((0, 0))


@dataclass(frozen=True)
class Likelihood:
    """The partial likelihood of centred terms `x`, which are in the records' order."""

    cohort: Cohort
    x: Matrix
    efron: bool
    time_weight: Floats

    @cached
    def _frequency(self) -> Floats:
        return self.cohort.risk_sets.arrange(self.cohort.frequency)

    @cached
    def _entered(self) -> Indices:
        risk_sets = self.cohort.risk_sets
        if not risk_sets.has_late_entry:
            return NO_INDICES
        is_entry, places = risk_sets.status == ENTRY, np.empty(len(self.cohort), np.int32)
        places[risk_sets.order[is_entry]] = np.flatnonzero(is_entry)
        return np.where(is_entry, np.int32(len(risk_sets)), places[risk_sets.order])

    def evaluate(
        self,
        coef: Matrix,
        active: Mask,
        log_hazard: Floats = NO_FLOATS,
        centres: Matrix = _NO_MATRIX,
        residuals: Matrix = _NO_MATRIX,
    ) -> tuple[Floats, Matrix, Matrix]:
        """The log likelihood, its gradient, and the lower triangle of the information."""
        risk_sets, (groups, terms) = self.cohort.risk_sets, coef.shape
        sums = np.zeros(groups), np.zeros((groups, terms)), np.zeros((groups, terms * terms))
        cox.evaluate(
            *risk_sets.layout,
            risk_sets.run_starts,
            risk_sets.status,
            risk_sets.weight,
            self._frequency,
            self.time_weight,
            self._entered,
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
        """The log cumulative hazard through each record's block, and the score residuals."""
        risk_sets = self.cohort.risk_sets
        log_hazard = np.full(len(risk_sets), -np.inf)
        centres, residuals = np.zeros((2, *(self.x.shape if with_residuals else (0, 0))))
        self.evaluate(coef, np.ones(len(coef), bool), log_hazard, centres, residuals)
        by_stratum = risk_sets.strata_by_group.spread(coef)
        cox.accumulate_hazard(
            risk_sets.strata.offsets,
            risk_sets.run_starts,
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
    drift: Matrix


def maximize(likelihood: Likelihood) -> Maximum:
    """Take Newton steps, halving those that overshoot, until each group stands still.

    Where there is no maximum, the steps go on until the rows that run away no longer weigh on the
    others. The directions that have then lost their information say which terms are infinite.
    """
    cohort, risk_sets = likelihood.cohort, likelihood.cohort.risk_sets
    groups, x = risk_sets.groups, likelihood.x
    events = groups.dot(
        risk_sets.event_weights(NO_FLOATS, risk_sets.strata.ends), likelihood.time_weight
    )
    one_event = events / np.maximum(cohort.n_events, 1)  # Tolerances follow the weights' scale.
    variance = np.stack([groups.dot(values, values) / groups.sizes for values in x], axis=1)
    width, unit = np.sqrt(variance * groups.sizes[:, None]), units_of(groups.offsets, x)

    coef, active = _first_guess(likelihood), np.ones(groups.count, bool)
    best, gradient, information = likelihood.evaluate(coef, active)
    covariance = invert(information, np.nan_to_num(1e-13 * events[:, None] * variance))
    aliased, at_first = _variances(covariance) == 0, 1 / _variances(covariance)
    floor, diagonal = np.where(aliased, np.inf, 0.0), np.s_[:, :: len(x) + 1]
    broken = ~np.isfinite(information).all(axis=1) | np.isinf(width).any(axis=1)
    # The share of all events keeps this above the rounding of a large group's sums.
    least = unit**2 * (one_event + 1e-3 * events)[:, None]
    damping = _DAMPING * np.fmin(least, at_first)
    flat = np.fmin(_LOST * least, 1e-3 * at_first)
    step = np.einsum("gij,gj->gi", covariance, gradient)
    active = ~broken & ((step * gradient).sum(axis=1) > 1e-20 * one_event)
    stride = np.ones(groups.count)
    for _ in range(_MOST_STEPS):
        if not len(own := active.nonzero()[0]):  # A few groups can take ten times the steps.
            break
        # A leap far along a flat ridge would land where the slope rounds to 0.
        here, along = coef[own], step[own]
        room = (_LONGEST_LEAP / unit[own] + np.abs(here) / 2) / np.abs(along)
        stride[own] = length = np.fmin(stride[own], room.min(axis=1))
        trial = coef.copy()
        trial[own] = here + length[:, None] * along
        value, gradient, curvature = likelihood.evaluate(trial, active)
        stride[own] /= 2
        own = own[(value >= best - 1e-11 * (np.abs(best) + events))[own]]
        here, gradient, curvature = trial[own], gradient[own], curvature[own]
        coef[own], best[own], information[own], stride[own] = here, value[own], curvature, 1.0
        curvature[diagonal] += damping[own]
        step[own] = along = np.einsum("gij,gj->gi", invert(curvature, floor[own]), gradient)
        # A long step that gains nothing is leaving an outlier behind, or on its way to infinity.
        gain, size = (along * gradient).sum(axis=1), events[own]
        is_short = (np.abs(along) <= np.fmax(0.01 / width[own], 1e-5 * np.abs(here))).all(axis=1)
        is_flat = (flat[own] * along**2).sum(axis=1) > 2 * gain
        active[own] = ~((is_short & (gain <= 1e-15 * size)) | (is_flat & (gain <= 1e-12 * size)))

    lost = np.fmin(_LOST * np.maximum(information[diagonal], least), 1e-3 * at_first)
    covariance, drift = invert(information, floor + lost), np.empty(coef.shape)
    find_drifts(information, covariance.reshape(information.shape), unit * ~aliased, drift)
    drift[broken] = 0
    drift /= (np.abs(drift) * unit).max(axis=1, keepdims=True).clip(1)
    infinite = np.abs(drift) * unit > 1e-6
    coef += step * ~infinite.any(axis=1, keepdims=True)
    return Maximum(coef, covariance, best, aliased, infinite, active | broken, drift * infinite)


def _variances(covariance: Floats) -> Matrix:
    return covariance.diagonal(axis1=1, axis2=2)


def _first_guess(likelihood: Likelihood) -> Matrix:
    """Start large groups from the fit to a sample, which saves half of the steps."""
    cohort, risk_sets = likelihood.cohort, likelihood.cohort.risk_sets
    is_large = risk_sets.groups.sizes >= _ROWS_WORTH_A_GUESS
    if not is_large.any():
        return np.zeros((len(is_large), len(likelihood.x)))
    records = np.arange(0, len(risk_sets), _GUESS_FROM_ONE_IN)
    records = records[risk_sets.status[records] != ENTRY]
    sample = cohort.take(risk_sets.order[records].astype(np.int64))
    records, weights = records[sample.risk_sets.order], likelihood.time_weight
    x = likelihood.x.take(records, axis=1)
    fit = maximize(
        Likelihood(sample, x, likelihood.efron, weights[records] if len(weights) else weights)
    )
    coef = np.where(fit.infinite, 0.0, fit.coef)
    reach = risk_sets.groups.reduce
    spans = [reach(np.maximum, row, 0) - reach(np.minimum, row, 0) for row in likelihood.x]
    is_tame = ~fit.failed & ((np.abs(coef) * np.transpose(spans)).sum(axis=1) < 6 * _LONGEST_LEAP)
    return np.where((is_large & is_tame)[:, None], coef, 0.0)
