"""Why a result is undefined or incomplete."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from survframe.inputs.cohort import Cohort
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import Array, Floats, Mask

Reason = tuple[Mask, str]
"""Which results a reason holds for, and its words."""

GAP = "nobody was at risk for a while before later rows entered: take a later origin"
COLLAPSE = "all at risk had the event before later rows entered: take a later origin"


class Text(NamedTuple):
    """A column of few distinct texts: the index of each row's. An index of -1 is null."""

    indices: Array
    texts: Sequence[str]


def holding(reasons: Iterable[Reason]) -> tuple[Reason, ...]:
    """The reasons that hold for some result, each once."""
    merged: dict[str, Mask] = {}
    for holds, text in reasons:
        if np.count_nonzero(holds):
            merged[text] = merged[text] | holds if text in merged else holds
    return tuple(zip(merged.values(), merged, strict=True)) if merged else ()


def note(*reasons: Reason) -> Text | None:
    """Give each result the first reason that holds for it."""
    if not (reasons := holding(reasons)):
        return None
    indices = np.full(len(reasons[0][0]), -1, np.int8)
    for index in reversed(range(len(reasons))):
        indices[reasons[index][0]] = index
    return Text(indices, [text for _, text in reasons])


def null_where(reasons: Iterable[Reason], values: Floats) -> Floats:
    for holds, _ in holding(reasons):
        values = np.where(holds, np.nan, values)
    return values


def any_reason(reasons: Iterable[Reason]) -> Mask:
    return np.logical_or.reduce([holds for holds, _ in reasons])  # type: ignore[no-any-return]


def no_rows(cohort: Cohort) -> Reason:
    return cohort.positive_weight.n == 0, "no usable rows"


def no_events(cohort: Cohort) -> list[Reason]:
    return [no_rows(cohort), (cohort.positive_weight.n_events == 0, "no events")]


def not_followed(cohort: Cohort, horizon: Horizon) -> Reason:
    return ~cohort.risk_sets.knows(horizon), "nobody was followed this long"
