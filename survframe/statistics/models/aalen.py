"""Aalen's additive model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from survframe.inputs.cohort import Cohort
from survframe.inputs.design import Design
from survframe.inputs.terms import Terms, centre
from survframe.inputs.time import Horizon
from survframe.kernels.aalen import regress_events
from survframe.kernels.arrays import Ints, Mask, Matrix
from survframe.kernels.segments import Segments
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
)


@dataclass(frozen=True)
class AalenFit:
    """`coef` holds the cumulative coefficients, intercept first, at each group's event times.

    `entries` are those times' places on the timeline; each group's first `fitted` of them count.
    """

    times: Segments
    entries: Ints
    fitted: Ints
    coef: Matrix

    @classmethod
    def of(cls, cohort: Cohort, x: Matrix, ranks: Ints) -> Self:
        """Fit terms in the timeline's order, of which each group should have `ranks`."""
        timeline, means = cohort.timeline, centre(cohort, x)
        entries = timeline.event_starts()
        times = timeline.groups.among(entries)
        coef, fitted = np.empty((len(x) + 1, len(entries))), np.empty(times.count, np.int64)
        rows = (
            timeline.marks,
            timeline.status,
            timeline.weight,
            timeline.arrange(cohort.frequency),
        )
        regress_events(timeline.groups.offsets, *rows, x, ranks, times.offsets, coef, fitted)
        for term in range(len(x)):
            coef[0] -= coef[term + 1] * times.broadcast(means[:, term])
        for steps in coef:
            steps[:] = times.cumsum(steps)
        return cls(times, entries, fitted, coef)

    @classmethod
    def of_terms(cls, cohort: Cohort, terms: Terms) -> Self:
        return cls.of(cohort, terms.matrix(cohort, cohort.timeline.order), terms.shown.sum(axis=1))

    @property
    def reason(self) -> Reason:
        return (
            self.fitted == 0,
            "Aalen's fit has too few rows, or a constant, collinear or infinite term",
        )

    def at(self, cut: Ints) -> tuple[Matrix, Mask]:
        """Each group's coefficients at a cut, and whether the fit had stopped before it."""
        wanted, last = self.entries.searchsorted(cut), self.times.starts + self.fitted
        coef = self.times.before(self.coef.T, np.minimum(wanted, last), 0.0)
        coef[self.fitted == 0] = np.nan
        return coef, wanted > last


@dataclass(frozen=True)
class Aalen(Statistic):
    times: object

    def fields(self, design: Design) -> Fields:
        time = design.scale.type_at(self.times)
        return {"time": time, "term": TEXT, "coef": FLOAT, **CURVE_END}

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        cohort = cohort.having(*cohort.design["covariates"])
        terms = Terms.of(cohort)
        fit = AalenFit.of_terms(cohort, terms)
        shown = np.insert(terms.shown, 0, True, axis=1)
        names = ["intercept", *terms.names]
        if self.times is None:
            return [_at_every_event(cohort, fit, shown, names)]
        horizons = cohort.design.scale.horizons("times", self.times)
        return [_at_horizon(cohort, fit, shown, names, horizon) for horizon in horizons]


def _at_every_event(cohort: Cohort, fit: AalenFit, shown: Mask, names: list[str]) -> Piece:
    kept = fit.times.places() < fit.times.broadcast(fit.fitted)
    step, term = np.nonzero(fit.times.spread(shown) & kept[:, None])
    points = {
        "time": cohort.timeline.time[fit.entries[step]],
        "term": Text(term, names),
        "coef": fit.coef[term, step],
    }
    columns = {"n_missing": cohort.n_missing, "note": note(*no_events(cohort), fit.reason)}
    return Piece(columns, fit.times.among(step), points)


def _at_horizon(
    cohort: Cohort, fit: AalenFit, shown: Mask, names: list[str], horizon: Horizon
) -> Piece:
    coef, stopped = fit.at(cohort.timeline.cut(horizon.through))
    ended = not_followed(cohort, horizon)
    coef[ended[0]] = np.nan
    held = stopped, "the fit stopped earlier, and its last coefficients are kept"
    columns = {
        "time": horizon.value,
        "n_missing": cohort.n_missing,
        "note": note(*no_events(cohort), fit.reason, ended, held),
    }
    points = {"term": Text(np.nonzero(shown)[1], names), "coef": coef[shown]}
    return Piece(columns, Segments.of_sizes(shown.sum(axis=1)), points)
