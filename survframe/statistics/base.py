"""What a statistic is, and the pieces of result that it gives."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from survframe.errors import ColumnError
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import Array, Floats, Mask
from survframe.kernels.segments import Segments

FLOAT, COUNT, TEXT = pa.float64(), pa.int64(), pa.large_string()

Fields = dict[Hashable, Any]
"""Result columns and their Arrow types. One that repeats an input's values has that `Column`."""


def floats(*names: str) -> Fields:
    return dict.fromkeys(names, FLOAT)


INTERVAL = floats("se", "conf_low", "conf_high")
CURVE_END: Fields = {"n_missing": COUNT, "note": TEXT}
SUMMARY_END: Fields = {"n": COUNT, "n_events": COUNT, **CURVE_END}
HORIZON_END: Fields = {"n_cases": COUNT, "n_controls": COUNT, **SUMMARY_END}
COLLAPSE = "all at risk had the event before later rows entered: take a later origin"


def check_name_is_free(key: Column, fields: Fields) -> None:
    if key.name in fields:
        raise ColumnError(f"{key} has the name of a column of the result. Rename it.")


class Text(NamedTuple):
    """A column of few distinct texts: the index of each row's. An index of -1 is null."""

    indices: Array
    texts: Sequence[str]


Reason = tuple[Mask, str]
"""Which results are undefined or incomplete, and why."""


def note(*reasons: Reason) -> Text | None:
    """Give each result the first reason that holds for it."""
    reasons = tuple(reason for reason in reasons if reason[0].any())
    if not reasons:
        return None
    indices = np.full(len(reasons[0][0]), -1, np.int8)
    for index in reversed(range(len(reasons))):
        indices[reasons[index][0]] = index
    return Text(indices, [text for _, text in reasons])


def unless(reasons: Sequence[Reason], values: Floats) -> Floats:
    """Make values null where a reason holds."""
    for holds, _ in reasons:
        if holds.any():
            values = np.where(holds, np.nan, values)
    return values


def no_rows(cohort: Cohort) -> Reason:
    return cohort.weighted.n == 0, "no usable rows"


def not_followed(cohort: Cohort, horizon: Horizon) -> Reason:
    return ~cohort.timeline.knows(horizon), "nobody was followed this long"


def no_events(cohort: Cohort) -> list[Reason]:
    return [no_rows(cohort), (cohort.weighted.n_events == 0, "no events")]


@dataclass(frozen=True)
class Piece:
    """The rows of a result for all groups and one score, weight, method and horizon.

    `columns` hold one value, or one for each group; NaN is null. A curve has several rows a
    group: `rows` divides them, and `points` hold a value for each.
    """

    columns: Mapping[Any, Any]
    rows: Segments | None = None
    points: Mapping[Any, Any] = field(default_factory=dict)


class Statistic(ABC):
    """A method with its options."""

    @abstractmethod
    def fields(self, design: Design) -> Fields:
        """Check the options against the columns, and give the result's columns after the keys."""

    @abstractmethod
    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        """Give the result, in the order of each group's rows."""

    @property
    def takes_counts(self) -> bool:
        """Whether identical rows can be merged into one with a frequency."""
        return True


class Addition(ABC):
    """A method that adds columns of floats to its input."""

    name: str | None

    @abstractmethod
    def fields(self, design: Design) -> Fields:
        """Check the options against the columns, and give the new columns."""

    @abstractmethod
    def add(self, everyone: Cohort, cohort: Cohort) -> Sequence[Floats]:
        """Give a value for each row of `everyone`. `cohort` is those that have an outcome."""
