"""The part that each row belongs to, and sums by part."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from survframe.cached import cached
from survframe.kernels.arrays import (
    NO_INDICES,
    Array,
    Floats,
    Indices,
    Ints,
    OutFloats,
    OutIndices,
    OutInts,
    empty,
)
from survframe.kernels.compile import coming, kernel, scan, span
from survframe.kernels.gather import gather
from survframe.kernels.intrinsics import prefetch
from survframe.kernels.segments import Segments
from survframe.kernels.threads import even_offsets


@dataclass(frozen=True)
class Partition:
    """The part, from 0 to `count`, of each row. A lone part needs no `codes`."""

    codes: Indices
    count: int
    rows: int

    @classmethod
    def whole(cls, rows: int) -> Self:
        return cls(NO_INDICES, 1, rows)

    @classmethod
    def of_segments(cls, segments: Segments) -> Self:
        return cls(segments.ids(), segments.count, segments.total)

    @property
    def is_whole(self) -> bool:
        return self.count == 1

    @cached
    def _census(self) -> tuple[Ints, Indices, Indices]:
        """Shares of the rows, and how many of each part each share has, and its last."""
        shares = even_offsets(self.rows, most=self.rows // (8 * self.count + 1))
        sizes, examples = np.zeros((2, len(shares) - 1, self.count), np.int32)
        _count(shares, self.codes, self.count, sizes.ravel(), examples.ravel())
        return shares, sizes, examples

    @cached
    def segments(self) -> Segments:
        """Where the parts lie once the rows are sorted by part."""
        if self.is_whole:
            return Segments(np.array([0, self.rows], np.int64))
        return Segments.of_sizes(self._census[1].sum(axis=0))

    @cached
    def examples(self) -> Ints:
        """One row of each part that has any."""
        if self.is_whole:
            return np.zeros(1, np.int64)
        examples: Ints = self._census[2].max(axis=0).astype(np.int64)
        return examples

    def order(self) -> Indices:
        """The rows by part, and in their own order within each."""
        return self._placed(inverse=False)

    def places(self) -> Indices:
        """Each row's place in that order."""
        return self._placed(inverse=True)

    def _placed(self, *, inverse: bool) -> Indices:
        if self.is_whole:
            return np.arange(self.rows, dtype=np.int32)
        (shares, sizes, _), placed = self._census, empty(self.rows, np.int32)
        start_cursors(cursors := sizes.flatten(), empty(self.count + 1, np.int64))
        _place(shares, self.codes, self.count, inverse, cursors, placed)
        return placed

    def of(self, rows: Array) -> Indices:
        """The parts of some rows."""
        if self.is_whole:
            return np.zeros(len(rows), np.int32)
        return gather(self.codes, rows.astype(np.int32, copy=False))

    def take(self, rows: Array) -> Partition:
        return Partition(NO_INDICES if self.is_whole else self.of(rows), self.count, len(rows))

    def sum(self, values: Array) -> Floats:
        if self.is_whole:
            total = np.count_nonzero(values) if values.dtype == bool else values.sum()
            return np.array([total], np.float64)
        sums = np.zeros(self.count)
        _add_by_code(self.codes, np.ascontiguousarray(values, np.float64), sums)
        return sums

    def broadcast(self, values: Array) -> Array:
        """Give each row the value of its part, for use in arithmetic."""
        return values if self.is_whole else values.take(self.codes, axis=0)


@scan
def _count(
    first: int,
    last: int,
    offsets: Ints,
    codes: Indices,
    count: int,
    sizes: OutIndices,
    examples: OutIndices,
) -> None:
    for share in range(first, last):
        own_sizes, own_examples = sizes[share * count :], examples[share * count :]
        for row in span(offsets[share], offsets[share + 1]):
            part = np.uint32(codes[row])
            own_sizes[part], own_examples[part] = own_sizes[part] + 1, row


@kernel
def start_cursors(counts: OutIndices, offsets: OutInts) -> None:
    """Turn each share's count of each part into where it starts, and find the parts' offsets."""
    parts, place = len(offsets) - 1, 0
    for part in range(parts):
        offsets[part] = place
        for own in range(part, len(counts), parts):
            place, counts[own] = place + counts[own], place
    offsets[parts] = place


@scan
def _place(
    first: int,
    last: int,
    offsets: Ints,
    codes: Indices,
    count: int,
    inverse: bool,
    cursors: OutIndices,
    placed: OutIndices,
) -> None:
    for share in range(first, last):
        cursor = cursors[share * count :]
        for row in span(offsets[share], offsets[share + 1]):
            part = np.uint32(codes[row])
            place = np.uint32(cursor[part])
            cursor[part] = place + 1
            if inverse:
                placed[row] = place
            else:
                prefetch(placed, place + 16)
                placed[place] = row


@kernel
def _add_by_code(codes: Indices, values: Floats, sums: OutFloats) -> None:
    for row in range(len(codes)):
        prefetch(sums, coming(codes, row))
        sums[np.uint32(codes[row])] += values[row]
