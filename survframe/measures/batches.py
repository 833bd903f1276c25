"""Fit groups together only if they have about as many terms, so that none pays for another's."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from survframe.inference.reasons import Text
from survframe.inputs.cohort import Cohort
from survframe.inputs.terms import Terms
from survframe.kernels.arrays import Mask
from survframe.kernels.partition import Partition
from survframe.kernels.segments import Segments
from survframe.measures.base import ResultRows

_FEW_TERMS = 8


def batches(cohort: Cohort) -> Iterator[tuple[Mask, Cohort, Terms]]:
    """Each batch's groups, its rows and its terms."""
    terms = Terms.of(cohort.positive_weight)
    sizes = np.ceil(np.log2(np.maximum(terms.counts, _FEW_TERMS)))
    for size in np.unique(sizes) if len(sizes) else [0]:
        rows = only(cohort, sizes == size)
        yield sizes == size, rows, terms if rows is cohort else Terms.of(rows.positive_weight)


def only(cohort: Cohort, chosen: Mask) -> Cohort:
    """Some of the groups, numbered anew."""
    if chosen.all():
        return cohort
    rows = cohort.take(np.flatnonzero(cohort.groups.broadcast(chosen)))
    codes = (chosen.cumsum(dtype=np.int32) - 1)[rows.groups.codes]
    groups = Partition(codes, int(chosen.sum()), len(rows))
    return replace(rows, groups=groups, n_missing=cohort.n_missing[chosen])


def in_batches(
    cohort: Cohort, compute: Callable[[Cohort, Terms], Sequence[ResultRows]]
) -> Sequence[ResultRows]:
    """Compute the results of each batch, and join them in the order of the groups."""
    done = [(np.flatnonzero(own), compute(rows, terms)) for own, rows, terms in batches(cohort)]
    if len(done) == 1:
        return done[0][1]
    groups, results = zip(*done, strict=True)
    return [_join(groups, alike) for alike in zip(*results, strict=True)]


def _join(groups: Sequence[Any], results: Sequence[ResultRows]) -> ResultRows:
    columns = _merge(groups, [one.columns for one in results])
    sizes = [one.rows.sizes for one in results if one.rows is not None]
    if not sizes:
        return ResultRows(columns)
    points = _merge([*map(np.repeat, groups, sizes, strict=True)], [one.points for one in results])
    rows = Segments.of_sizes(np.concatenate(sizes)[np.concatenate(groups).argsort()])
    return ResultRows(columns, rows, points)


def _merge(groups: Sequence[Any], tables: list[Any]) -> dict[Any, Any]:
    order, merged = np.concatenate(groups).argsort(kind="stable"), dict(tables[0])
    for name in merged:
        parts = [table[name] for table in tables]
        if isinstance(parts[0], np.ndarray):
            merged[name] = np.concatenate(parts)[order]
        elif any(isinstance(part, Text) for part in parts):
            indices, texts = [], list[str]()
            for part, rows in zip(parts, groups, strict=True):
                own, words = part or Text(np.full(len(rows), -1), [])
                indices.append(np.where(own < 0, -1, own.astype(np.int64) + len(texts)))
                texts += words
            merged[name] = Text(np.concatenate(indices)[order], texts)
    return merged
