"""Covariates as the terms of a model: numbers as they are, categories as indicators."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from survframe.errors import DataError
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import is_category
from survframe.kernels.arrays import Array, Floats, Indices, Mask, Matrix
from survframe.kernels.gather import gather
from survframe.kernels.segments import Partition, Segments
from survframe.kernels.sorting import factorize

MOST_TERMS = 1_000
MOST_CELLS = 1_000_000_000
_COPIES_OF_A_COVARIANCE = 5


@dataclass(frozen=True)
class _Category:
    """A categorical covariate's levels, and which of them each group has."""

    column: Column
    levels: Array
    present: Mask


@dataclass(frozen=True)
class Terms:
    """The terms of all groups. `shown` says which each group has, as if it were fitted alone.

    The first term of a category is 0 throughout. It is shown, as a constant, where a group has
    only one level.
    """

    names: list[str]
    shown: Mask
    covariates: list[Column | _Category]
    levels: list[str]
    references: Array

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        groups, columns = cohort.groups, cohort.design["covariates"]
        categories = {
            column: factorize(cohort[column]) for column in columns if is_category(column)
        }
        _refuse_large(cohort, categories)
        names, shown, levels, references = [], [], [], []
        covariates: list[Column | _Category] = []
        for column in columns:
            names.append(column.label)
            if column not in categories:
                covariates.append(column)
                shown.append(np.ones((groups.count, 1), bool))
                references.append(np.full((groups.count, 1), -1))
                continue
            examples = categories[column].examples
            present = np.zeros((groups.count, max(len(examples), 1)), bool)
            present[groups.of(np.arange(len(cohort))), categories[column].codes] = True
            covariates.append(_Category(column, cohort[column][examples], present))
            contrasts = present & (present.cumsum(axis=1) > 1)
            contrasts[:, 0] = ~contrasts.any(axis=1)
            shown.append(contrasts)
            data = cohort.table[column.slot]
            labels = [str(data[int(row)].as_py()).strip() for row in cohort.places(examples)]
            names += [f"{column.label}_{label}" for label in labels[1:]]
            first = np.where(present.any(axis=1), present.argmax(axis=1) + len(levels), -1)
            references.append(np.broadcast_to(first[:, None], present.shape))
            levels += labels
        return cls(names, np.hstack(shown), covariates, levels, np.hstack(references))

    def matrix(self, cohort: Cohort, rows: Indices) -> Matrix:
        """A row for each term and a column for each of `rows`; NaN for a level not in the fit."""
        x = np.empty((len(self.names), len(rows)))
        term = 0
        for covariate in self.covariates:
            if isinstance(covariate, Column):
                gather(cohort[covariate], rows, x[term])
                term += 1
                continue
            values, group = cohort[covariate.column][rows], cohort.groups.of(rows)
            known = np.zeros(len(rows), bool)
            for index, level in enumerate(covariate.levels):
                has_level = (values == level) & covariate.present[group, index]
                x[term + index] = has_level & self.shown[group, term + index]
                known |= has_level
            x[term] = np.where(known, 0.0, np.nan)
            term += covariate.present.shape[1]
        return x

    def listing(self) -> tuple[Segments, Array]:
        """The shown terms: how many each group has, and their indices."""
        return Segments.of_sizes(self.shown.sum(axis=1)), np.nonzero(self.shown)[1]


def centre(cohort: Cohort, x: Matrix) -> Matrix:
    """Take each group's weighted means from terms in the timeline's order, and return them."""
    timeline = cohort.timeline
    groups, size = timeline.groups, timeline.nesting.sum(timeline.size)
    weight = np.maximum(timeline.weight, 0)
    means = np.empty((groups.count, len(x)))
    for term, values in enumerate(x):
        means[:, term] = groups.dot(values, weight) / size
        values -= groups.broadcast(means[:, term])
    return means


def combine(x: Matrix, coef: Matrix, groups: Partition | Segments) -> Floats:
    """The linear predictor of each column of `x`, under the coefficients of its group."""
    predictor = np.zeros(x.shape[1])
    for term, values in enumerate(x):
        predictor += values * groups.broadcast(coef[:, term])
    return predictor


def _refuse_large(cohort: Cohort, categories: dict[Column, Partition]) -> None:
    columns = cohort.design["covariates"]
    terms = len(columns) + sum(levels.count - 1 for levels in categories.values())
    cells = terms * max(len(cohort), cohort.groups.count * terms * _COPIES_OF_A_COVARIANCE)
    if terms > MOST_TERMS or cells > MOST_CELLS:
        widest = max(categories, key=lambda column: categories[column].count, default=None)
        hint = f" {widest} has {categories[widest].count:,} levels." if widest else ""
        raise DataError(
            f"`covariates` make {terms:,} terms, which need {cells:,} numbers; the limits are "
            f"{MOST_TERMS:,} and {MOST_CELLS:,}.{hint} Cast numbers that were read as text, "
            "merge rare levels, or use `strata`."
        )
