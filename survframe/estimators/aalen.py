"""Fit Aalen's additive model to every group at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from survframe.cached import cached
from survframe.inference.reasons import Reason
from survframe.inputs.cohort import Cohort
from survframe.inputs.terms import centred, never_at_risk
from survframe.kernels.aalen import regress_events
from survframe.kernels.arrays import Floats, Ints, Mask, Matrix
from survframe.kernels.moments import units_of
from survframe.kernels.partition import Partition
from survframe.kernels.segments import Segments

_ROUNDING = 1e-5


@dataclass(frozen=True)
class AalenFit:
    """`steps` holds the coefficients' steps, intercept first, at each group's event times.

    `records` are those times' places on the risk sets; each group's first `fitted` of them count.
    A step is known only for the rows and terms whose product with its row of `drifts` is 0.
    """

    times: Segments
    records: Ints
    fitted: Ints
    steps: Matrix
    drifts: Matrix
    means: Matrix
    units: Matrix

    @classmethod
    def of(cls, cohort: Cohort, make_terms: Callable[[], Matrix]) -> Self:
        risk_sets = cohort.risk_sets
        x, means = centred(risk_sets, make_terms, never_at_risk(risk_sets))
        records, offsets = risk_sets.event_starts(), risk_sets.groups.offsets
        times, units = risk_sets.groups.among(records), units_of(offsets, x)
        steps, drifts = np.empty((len(x) + 1, len(records))), np.zeros((len(records), len(x) + 1))
        fitted = np.empty(times.count, np.int64)
        copies = risk_sets.arrange(cohort.frequency)
        rows = (risk_sets.run_starts, risk_sets.status, risk_sets.weight, copies)
        regress_events(offsets, *rows, x, units, times.offsets, steps, drifts, fitted)
        for term in range(len(x)):
            steps[0] -= steps[term + 1] * times.broadcast(means[:, term])
        return cls(times, records, fitted, steps, drifts, means, units)

    @property
    def reason(self) -> Reason:
        return self.fitted == 0, "Aalen's fit has too few rows, or an infinite term"

    @cached
    def _sums(self) -> Matrix:
        return np.stack([self.times.cumsum(steps) for steps in self.steps])

    def stopped(self, cut: Ints) -> Mask:
        return self.records.searchsorted(cut) > self.times.starts + self.fitted

    def hazard(
        self, predictor: Callable[[Matrix], Floats], groups: Partition | Segments, cut: Ints
    ) -> Floats:
        """The cumulative hazard of any rows, or NaN for those that need a step that is unknown."""
        wanted = self.records.searchsorted(cut)
        coef, drift = (self.times.before(x, wanted, 0.0) for x in (self._sums.T, self.drifts))
        coef[self.stopped(cut) | (self.fitted == 0)] = np.nan
        hazard: Floats = groups.broadcast(coef[:, 0]) + predictor(coef[:, 1:])
        if drift.any():  # Risk sets are nested, so what the last step knows, all do.
            origin = drift[:, 0] - (drift[:, 1:] * self.means).sum(axis=1)
            hazard[np.abs(groups.broadcast(origin) + predictor(drift[:, 1:])) > _ROUNDING] = np.nan
        return hazard

    @cached
    def known(self) -> Mask:
        """For each step, the coefficients that it tells of."""
        known = np.empty(self.drifts.shape, bool)
        known[:] = (self.times.places() < self.times.broadcast(self.fitted))[:, None]
        short = np.unique(np.flatnonzero(self.drifts) // len(self.steps))
        drifts, groups = self.drifts[short], self.times.among(short).ids()
        drifts[:, 0] -= (drifts[:, 1:] * self.means[groups]).sum(axis=1)
        drifts[:, 1:] *= self.units[groups]
        known[short] &= np.abs(drifts) <= _ROUNDING
        return known

    @cached
    def coef(self) -> Matrix:
        """The cumulative coefficients, each of which stays at its last known value."""
        terms = zip(self.known.T, self.steps, strict=True)
        return np.stack([self.times.cumsum(np.where(known, x, 0)) for known, x in terms])

    @cached
    def never_known(self) -> Mask:
        never: Mask = ~self.times.before(self.known, self.times.starts + (self.fitted > 0), False)
        return never
