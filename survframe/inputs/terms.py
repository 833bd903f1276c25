"""Covariates as the terms of a model: numbers as they are, categories as indicators."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from survframe.cached import cached
from survframe.errors import DataError
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.labels import one_form
from survframe.inputs.risk_sets import RiskSets
from survframe.inputs.roles import is_category
from survframe.kernels.arrays import Array, Floats, Indices, Ints, Mask, Matrix
from survframe.kernels.gather import gather
from survframe.kernels.partition import Partition
from survframe.kernels.records import ENTRY, EVENT, SAME_BLOCK
from survframe.kernels.segments import Segments, pick
from survframe.kernels.sorting import factorize, nest

MOST_TERMS = 1_000
MOST_CELLS = 1_000_000_000
_COPIES_OF_A_COVARIANCE = 5
# Contrasts with a level that has less than this share of the risk sets are lost in rounding.
_LEAST_SHARE = 1e-9


@dataclass(frozen=True)
class _Category:
    """A categorical covariate, as the cells that it has: the pairs of a group and a level.

    A cell is `known` if it has a row in a risk set, and `firm` if it can be a reference.
    """

    column: Column
    cells: Partition
    by_group: Segments
    values: Array
    known: Mask
    firm: Mask

    @classmethod
    def of(cls, cohort: Cohort, column: Column) -> Self:
        idle = np.unique(cohort.risk_sets.order[never_at_risk(cohort.risk_sets)])
        cells, by_group = nest(cohort.groups, factorize(cohort[column]))
        known = cells.segments.sizes > np.bincount(cells.of(idle), minlength=cells.count)
        firm = known
        if (cells.segments.sizes < _LEAST_SHARE * len(cohort) ** 2).any():
            met = cells.sum(_events_met(cohort.risk_sets))
            firm = met > _LEAST_SHARE * by_group.spread(by_group.sum(met))
        return cls(column, cells, by_group, cohort[column][cells.examples], known, firm)

    @cached
    def references(self) -> Ints:
        places = np.where(self.firm, self.by_group.places(), self.cells.count)
        first: Ints = self.by_group.reduce(np.minimum, places, 0)
        return self.by_group.starts + np.where(first < self.cells.count, first, 0)

    @cached
    def contrasts(self) -> tuple[Ints, Indices, Ints]:
        """The other cells: each one, its group, and its place among the group's."""
        groups = self.by_group.ids()
        cells = np.flatnonzero(np.arange(self.cells.count) != self.references[groups])
        return cells, groups[cells], self.by_group.among(cells).places()

    def find(self, cohort: Cohort) -> Ints:
        """The known cell of each row of any cohort with these groups, or -1."""
        levels, values = np.unique(self.values), cohort[self.column]
        keys = self.by_group.ids() * np.int64(len(levels)) + levels.searchsorted(self.values)
        first = cohort.groups.broadcast(np.arange(cohort.groups.count) * len(levels))
        if not len(levels):
            return np.full(len(values), -1)
        cells = np.minimum(keys.searchsorted(first + levels.searchsorted(values)), len(keys) - 1)
        is_own = keys[cells] // len(levels) * len(levels) == first
        return np.where(is_own & (self.values[cells] == values) & self.known[cells], cells, -1)


@dataclass(frozen=True)
class Terms:
    """Each group's own terms, as if it were fitted alone, and then terms of 0 up to the most.

    `starts` has each covariate's first term in each group, and last the number of terms. A category
    of which a group has only one level is one constant term.
    """

    cohort: Cohort
    covariates: list[Column | _Category]
    starts: Ints

    @classmethod
    def of(cls, cohort: Cohort, role: str = "covariates") -> Self:
        columns = cohort.roles[role]
        covariates = [_Category.of(cohort, x) if is_category(x) else x for x in columns]
        widths = np.ones((len(columns) + 1, cohort.groups.count), np.int64)
        for width, covariate in zip(widths[1:], covariates, strict=True):
            if isinstance(covariate, _Category):
                np.maximum(covariate.by_group.sizes - 1, 1, out=width)
        return cls(cohort, covariates, widths.cumsum(axis=0) - 1)

    @property
    def counts(self) -> Ints:
        counts: Ints = self.starts[-1]
        return counts

    @cached
    def shown(self) -> Mask:
        """Which terms each group has."""
        most = int(self.counts.max(initial=1))
        cells = most * max(len(self.cohort), len(self.counts) * most * _COPIES_OF_A_COVARIANCE)
        if most > MOST_TERMS or cells > MOST_CELLS:
            widths = np.diff(self.starts, axis=0).max(axis=1)
            widest = self.covariates[widths.argmax()]
            widest = widest if isinstance(widest, Column) else widest.column
            hint = f" {widest} has {widths.max() + 1:,} levels." if widths.max() > 1 else ""
            raise DataError(
                f"`{widest.argument}` make {most:,} terms in a group, and the fit needs {cells:,} "
                f"numbers; the limits are {MOST_TERMS:,} and {MOST_CELLS:,}.{hint} Cast numbers "
                "that were read as text, merge rare levels, or use `strata`."
            )
        return np.arange(most) < self.counts[:, None]

    def matrix(self) -> Matrix:
        """A row for each term and a column for each record of the risk sets."""
        risk_sets = self.cohort.risk_sets
        x, records = np.zeros((self.shown.shape[1], len(risk_sets))), risk_sets.order
        for covariate, start in zip(self.covariates, self.starts, strict=False):
            if isinstance(covariate, _Category):
                cells, groups, places = covariate.contrasts
                term = np.full(covariate.cells.count, -1)
                term[cells] = start[groups] + places
                term = term[covariate.cells.of(records)]
                ones = np.flatnonzero(term >= 0)
                x[term[ones], ones] = 1
            elif len(start) and (start == start[0]).all():
                gather(self.cohort[covariate], records, x[start[0]])
            else:
                term = risk_sets.groups.spread(start)
                x[term, np.arange(len(records))] = gather(self.cohort[covariate], records)
        return x

    def predictor(self, cohort: Cohort) -> Callable[[Matrix], Floats]:
        """From coefficients to the linear predictor of any rows; NaN for an unknown level."""
        found = [x.find(cohort) if isinstance(x, _Category) else cohort[x] for x in self.covariates]

        def predict(coef: Matrix) -> Floats:
            total = np.zeros(len(cohort))
            for covariate, start, values in zip(self.covariates, self.starts, found, strict=False):
                if isinstance(covariate, _Category):
                    cells, groups, places = covariate.contrasts
                    effects = np.append(np.zeros(covariate.cells.count), np.nan)
                    effects[cells] = coef[groups, start[groups] + places]
                    total += effects[values]
                else:
                    total += values * cohort.groups.broadcast(coef[np.arange(len(coef)), start])
            return total

        return predict

    def labels(self) -> tuple[Ints, Ints, list[str]]:
        """The name and the reference level (or -1) of each group's terms, as indices of texts."""
        names, references = np.full((2, *self.shown.shape), -1)
        texts, every = list[str](), np.arange(len(names))
        for covariate, start in zip(self.covariates, self.starts, strict=False):
            column = covariate if isinstance(covariate, Column) else covariate.column
            names[every, start] = len(texts)
            texts.append(column.label)
            if isinstance(covariate, _Category):
                _, first, level = np.unique(covariate.values, True, True)
                rows = self.cohort.places(covariate.cells.examples[first])
                data = self.cohort.table[column.slot]
                labels = [one_form(str(data[int(row)].as_py())) for row in rows]
                cells, groups, places = covariate.contrasts
                own = groups, start[groups] + places
                references[every, start] = pick(
                    level + len(texts), covariate.references, covariate.by_group.sizes > 0, -1
                )
                references[own] = references[groups, start[groups]]
                names[own] = level[cells] + len(texts) + len(labels)
                texts += labels + [f"{column.label}_{label}" for label in labels]
        return names, references, texts


def _events_met(risk_sets: RiskSets) -> Floats:
    """For each row, at how many event times it is at risk."""
    opens = (risk_sets.status == EVENT) & (risk_sets.run_starts[:-1] != SAME_BLOCK)
    passed = risk_sets.strata.cumsum(opens)
    return risk_sets.by_row(np.where(risk_sets.status == ENTRY, -passed, passed))


def never_at_risk(risk_sets: RiskSets) -> Ints:
    """The records of the rows that are in no event's risk set."""
    strata, is_event = risk_sets.strata, risk_sets.status == EVENT
    if risk_sets.has_late_entry:
        return np.flatnonzero(risk_sets.arrange(_events_met(risk_sets)) == 0)
    events = np.flatnonzero(np.append(is_event, True))
    first = np.minimum(events[events.searchsorted(strata.starts)], strata.ends)
    early = Segments.of_sizes(first - strata.starts)
    records: Ints = early.places() + early.spread(strata.starts)
    return records


def centred(
    risk_sets: RiskSets, make_terms: Callable[[], Matrix], idle: Ints
) -> tuple[Matrix, Matrix]:
    """Terms less each group's weighted means, and those means, which leave out `idle` records."""
    x = np.require(make_terms(), requirements="W")
    groups, weight = risk_sets.groups, np.maximum(risk_sets.weight, 0)
    weight[idle if len(weight) else []] = 0
    size = groups.sum(weight) if len(weight) else groups.sizes - groups.among(idle).sizes
    means = np.empty((groups.count, len(x)))
    for term, values in enumerate(x):
        aside, values[idle] = values[idle], 0
        means[:, term] = np.where(size > 0, groups.dot(values, weight) / size, 0)
        values[idle] = aside
        values -= groups.broadcast(means[:, term])
    return x, means


def combine(x: Matrix, coef: Matrix, groups: Partition | Segments) -> Floats:
    """The linear predictor of each column of `x`, under the coefficients of its group."""
    predictor = np.zeros(x.shape[1])
    for term, values in enumerate(x):
        predictor += values * groups.broadcast(coef[:, term])
    return predictor
