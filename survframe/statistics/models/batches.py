"""Fit groups together only if they have about as many terms, so that none pays for another's."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from survframe.inputs.cohort import Cohort
from survframe.inputs.terms import Terms
from survframe.kernels.arrays import Mask
from survframe.kernels.segments import Partition, Segments
from survframe.statistics.base import Piece, Text

_FEW_TERMS = 8


def batches(cohort: Cohort) -> Iterator[tuple[Mask, Cohort, Terms]]:
    """Each batch's groups, its rows and its terms."""
    terms = Terms.of(cohort.weighted)
    sizes = np.ceil(np.log2(np.maximum(terms.counts, _FEW_TERMS)))
    for size in np.unique(sizes) if len(sizes) else [0]:
        rows = only(cohort, sizes == size)
        yield sizes == size, rows, terms if rows is cohort else Terms.of(rows.weighted)


def only(cohort: Cohort, chosen: Mask) -> Cohort:
    """Some of the groups, numbered anew."""
    if chosen.all():
        return cohort
    rows = cohort.take(np.flatnonzero(cohort.groups.broadcast(chosen)))
    codes = (chosen.cumsum(dtype=np.int32) - 1)[rows.groups.codes]
    groups = Partition(codes, int(chosen.sum()), len(rows))
    return replace(rows, groups=groups, n_missing=cohort.n_missing[chosen])


def in_batches(
    cohort: Cohort, compute: Callable[[Cohort, Terms], Sequence[Piece]]
) -> Sequence[Piece]:
    """Compute the pieces of each batch, and join them in the order of the groups."""
    done = [(np.flatnonzero(own), compute(rows, terms)) for own, rows, terms in batches(cohort)]
    if len(done) == 1:
        return done[0][1]
    groups = [chosen for chosen, _ in done]
    return [_join(groups, pieces) for pieces in zip(*(pieces for _, pieces in done), strict=True)]


def _join(groups: list[Any], pieces: Sequence[Piece]) -> Piece:
    columns = _merge(groups, [piece.columns for piece in pieces])
    sizes = [piece.rows.sizes for piece in pieces if piece.rows is not None]
    if not sizes:
        return Piece(columns)
    points = _merge(list(map(np.repeat, groups, sizes)), [piece.points for piece in pieces])
    rows = Segments.of_sizes(np.concatenate(sizes)[np.concatenate(groups).argsort()])
    return Piece(columns, rows, points)


def _merge(groups: list[Any], tables: list[Any]) -> dict[Any, Any]:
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
