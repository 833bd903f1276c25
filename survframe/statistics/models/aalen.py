"""Aalen's additive model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from survframe.cached import cached
from survframe.inputs.cohort import Cohort
from survframe.inputs.design import Design
from survframe.inputs.terms import Terms, centre, never_at_risk
from survframe.inputs.time import Horizon
from survframe.kernels.aalen import regress_events
from survframe.kernels.arrays import Floats, Ints, Mask, Matrix
from survframe.kernels.moments import units_of
from survframe.kernels.segments import Partition, Segments
from survframe.statistics.base import (
    CURVE_END,
    FLOAT,
    TEXT,
    Fields,
    Piece,
    Reason,
    Statistic,
    Text,
    no_events,
    not_followed,
    note,
    unless,
)
from survframe.statistics.models.batches import in_batches

_ROUNDING = 1e-5
_NEVER_KNOWN = "the term is constant, or collinear with others"


@dataclass(frozen=True)
class AalenFit:
    """`steps` holds the coefficients' steps, intercept first, at each group's event times.

    `entries` are those times' places on the timeline; each group's first `fitted` of them count.
    A step is known only for the rows and terms whose product with its row of `drifts` is 0.
    """

    times: Segments
    entries: Ints
    fitted: Ints
    steps: Matrix
    drifts: Matrix
    means: Matrix
    units: Matrix

    @classmethod
    def of(cls, cohort: Cohort, x: Matrix) -> Self:
        """Fit terms in the timeline's order, which are centred in place."""
        timeline = cohort.timeline
        means = centre(timeline, x, never_at_risk(timeline))
        entries, offsets = timeline.event_starts(), timeline.groups.offsets
        times, units = timeline.groups.among(entries), units_of(offsets, x)
        steps, drifts = np.empty((len(x) + 1, len(entries))), np.zeros((len(entries), len(x) + 1))
        fitted = np.empty(times.count, np.int64)
        rows = (
            timeline.marks,
            timeline.status,
            timeline.weight,
            timeline.arrange(cohort.frequency),
        )
        regress_events(offsets, *rows, x, units, times.offsets, steps, drifts, fitted)
        for term in range(len(x)):
            steps[0] -= steps[term + 1] * times.broadcast(means[:, term])
        return cls(times, entries, fitted, steps, drifts, means, units)

    @property
    def reason(self) -> Reason:
        return self.fitted == 0, "Aalen's fit has too few rows, or an infinite term"

    @cached
    def _sums(self) -> Matrix:
        return np.stack([self.times.cumsum(steps) for steps in self.steps])

    def stopped(self, cut: Ints) -> Mask:
        return self.entries.searchsorted(cut) > self.times.starts + self.fitted

    def hazard(
        self, predictor: Callable[[Matrix], Floats], groups: Partition | Segments, cut: Ints
    ) -> Floats:
        """The cumulative hazard of any rows, or NaN for those that need a step that is unknown."""
        wanted = self.entries.searchsorted(cut)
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


@dataclass(frozen=True)
class Aalen(Statistic):
    times: object

    def fields(self, design: Design) -> Fields:
        time = design.scale.type_at(self.times)
        return {"time": time, "term": TEXT, "coef": FLOAT, **CURVE_END}

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        return in_batches(cohort.having(*cohort.design["covariates"]), self._tables)

    def _tables(self, cohort: Cohort, terms: Terms) -> list[Piece]:
        fit, (indices, _, texts) = AalenFit.of(cohort, terms.matrix()), terms.labels()
        names = Text(np.insert(indices, 0, len(texts), axis=1), [*texts, "intercept"])
        if self.times is None:
            return [_at_every_event(cohort, fit, names)]
        horizons = cohort.design.scale.horizons("times", self.times)
        return [_at_horizon(cohort, fit, names, horizon) for horizon in horizons]


def _at_every_event(cohort: Cohort, fit: AalenFit, names: Text) -> Piece:
    # A term that is never known keeps one row, for its note.
    listed, is_fitted = fit.known.copy(), fit.fitted > 0
    listed[fit.times.starts[is_fitted]] = True
    step, term = np.nonzero(listed & fit.times.spread(names.indices >= 0))
    rows, unknown = fit.times.among(step), ~fit.known[step, term]
    points = {
        "time": cohort.timeline.time[fit.entries[step]],
        "term": Text(names.indices[rows.ids(), term], names.texts),
        "coef": np.where(unknown, np.nan, fit.coef[term, step]),
        "note": note((unknown, _NEVER_KNOWN)),
    }
    columns = {"n_missing": cohort.n_missing, "note": note(*no_events(cohort), fit.reason)}
    return Piece(columns, rows, points)


def _at_horizon(cohort: Cohort, fit: AalenFit, names: Text, horizon: Horizon) -> Piece:
    wanted = fit.entries.searchsorted(cohort.timeline.cut(horizon.through))
    shown = names.indices >= 0
    rows, failures = Segments.of_sizes(shown.sum(axis=1)), [*no_events(cohort), fit.reason]
    reasons = [(rows.spread(x), text) for x, text in (*failures, not_followed(cohort, horizon))]
    reasons.append((fit.never_known[shown], _NEVER_KNOWN))
    held = ~fit.times.before(fit.known, wanted, True)[shown]
    points = {
        "term": Text(names.indices[shown], names.texts),
        "coef": unless(reasons, fit.times.before(fit.coef.T, wanted, 0.0)[shown]),
        "note": note(*reasons, (held, "its fit stopped earlier, and its last value is kept")),
    }
    return Piece({"time": horizon.value, "n_missing": cohort.n_missing}, rows, points)
