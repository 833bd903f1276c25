"""Order, rank and number float64 or int64 values within parts."""

from dataclasses import dataclass

import numpy as np

from survframe.cached import cached
from survframe.kernels.arrays import (
    NO_INDICES,
    Array,
    Bytes,
    Indices,
    Ints,
    OutIndices,
    OutInts,
    empty,
)
from survframe.kernels.compile import coming, kernel, scan, span
from survframe.kernels.counting import FEWEST_ROWS, ROWS_IN_A_CELL, tally
from survframe.kernels.gather import gather, invert
from survframe.kernels.intrinsics import prefetch
from survframe.kernels.partition import Partition
from survframe.kernels.radix import Deal, bits, key_of
from survframe.kernels.segments import Segments


@dataclass(frozen=True)
class Ranks:
    """Each row's place among the distinct values of its part, and how many those are."""

    rank: Indices
    levels: Ints


@dataclass(frozen=True)
class Places:
    """Each row's `place` in an ordering, and the runs and parts of that."""

    place: Indices
    run_starts: Bytes
    segments: Segments

    @cached
    def has_ties(self) -> bool:
        return bool(np.count_nonzero(self.run_starts) < len(self.run_starts))

    @cached
    def ranks(self) -> Ranks:
        if self.segments.count == 1 and not self.has_ties:
            return Ranks(self.place, self.segments.sizes)
        in_order = _ranks(self.segments, self.run_starts, NO_INDICES)
        return Ranks(gather(in_order.rank, self.place), in_order.levels)


@dataclass(frozen=True)
class Ordering:
    """Rows sorted by part, then by value.

    `run_starts` is 1 where a run of equal values starts, and once more past the end.
    """

    order: Indices
    values: Array
    run_starts: Bytes
    segments: Segments

    def ranks(self) -> Ranks:
        return _ranks(self.segments, self.run_starts, self.order)

    def search(self, targets: Array, within: Indices) -> Ints:
        return search(self.values, self.segments, targets, within)

    def places(self) -> Places:
        return Places(invert(self.order), self.run_starts, self.segments)


def _ranks(segments: Segments, run_starts: Bytes, order: Indices) -> Ranks:
    slabs, rank = segments.slabs, empty(segments.total, np.int32)
    levels = np.zeros(slabs.count, np.int64)
    if not slabs.are_whole:
        _count_runs(slabs.offsets, run_starts, levels)
        levels = slabs.carried(levels).astype(np.int64)
    _rank(slabs.offsets, run_starts, order, rank, levels)
    return Ranks(rank, levels[slabs.by_segment.ends - 1])


def sort(values: Array, parts: Partition) -> Ordering:
    """Sort values that hold no NaN. Equal ones keep their order."""
    return Ordering(*Deal.of(values, parts).sort(), parts.segments)


def search(rising: Array, segments: Segments, targets: Array, within: Indices) -> Ints:
    """The first position of segment `within[i]` whose value is above `targets[i]`."""
    found = np.empty(len(targets), np.int64)
    keys = np.ascontiguousarray(targets, rising.dtype).view(np.int64)
    _search(segments.offsets, *bits(rising), keys, within, found)
    return found


def ranks_of(values: Array, parts: Partition) -> Ranks:
    return ranks_if_few(values, parts) or sort(values, parts).ranks()


def ranks_if_few(values: Array, parts: Partition) -> Ranks | None:
    """Rank a long column by a tally, if it has few enough values."""
    rows = len(values)
    if (
        rows < FEWEST_ROWS
        or not parts.is_whole
        or not (few := tally(values, rows // ROWS_IN_A_CELL))
    ):
        return None
    ranks = sort(few.values, Partition.whole(len(few.values))).ranks()
    return Ranks(gather(ranks.rank[few.places], few.codes, few.codes), ranks.levels)


def factorize(values: Array) -> Partition:
    """Number the distinct values in rising order."""
    rows = len(values)
    if not rows:
        return Partition(np.empty(0, np.int32), 0, 0)
    if values.dtype.kind == "i":
        lowest = int(values.min())
        if (width := int(values.max()) - lowest + 1) <= 2 * rows:
            codes = empty(rows, np.int32)
            count = _number_by_table(values, lowest, np.zeros(width, np.int32), codes)
            return Partition(codes, count, rows)
    ranks = ranks_of(values, Partition.whole(rows))
    return Partition(ranks.rank, int(ranks.levels[0]), rows)


def cross(outer: Partition, inner: Partition) -> Partition:
    """Number the pairs of parts that occur, by `outer` and then by `inner`."""
    keys = np.zeros(outer.rows, np.int64)
    if not outer.is_whole:
        np.multiply(outer.codes, inner.count, out=keys, dtype=np.int64)
    if not inner.is_whole:
        keys += inner.codes
    return factorize(keys)


def refine(parts: Partition, *keys: Array) -> Partition:
    """Split parts by the values of each key in turn."""
    for key in keys:
        parts = cross(parts, factorize(key if key.itemsize == 8 else key.astype(np.int64)))
    return parts


def split_by(parts: Partition, key: Array) -> Partition:
    """Like `refine`, for parts that are not empty. It is quicker where they are small."""
    if (key == parts.broadcast(key[parts.examples])).all():
        return parts
    ordering = sort(key if key.itemsize == 8 else key.astype(np.int64), parts)
    ranks = _ranks(Partition.whole(parts.rows).segments, ordering.run_starts, ordering.order)
    return Partition(ranks.rank, int(ranks.levels[0]), parts.rows)


def nest(outer: Partition, inner: Partition) -> tuple[Partition, Segments]:
    """Cross two partitions, and say which of the new parts each outer part holds.

    No part of `inner` may be empty.
    """
    if outer.is_whole:
        return inner, Segments(np.array([0, inner.count], np.int64))
    parts = cross(outer, inner)
    return parts, outer.take(parts.examples).segments


@scan
def _count_runs(first: int, last: int, offsets: Ints, run_starts: Bytes, runs: OutInts) -> None:
    for segment in range(first, last):
        count = 0
        for k in span(offsets[segment], offsets[segment + 1]):
            count += run_starts[k]
        runs[segment] = count


@scan
def _rank(
    first: int,
    last: int,
    offsets: Ints,
    run_starts: Bytes,
    order: Indices,
    rank: OutIndices,
    levels: OutInts,
) -> None:
    """`levels` are those before each segment, and become those up to its end."""
    for segment in range(first, last):
        count = levels[segment]
        for k in span(offsets[segment], offsets[segment + 1]):
            count += run_starts[k]
            if len(order):
                prefetch(rank, coming(order, k))
            rank[np.uint64(order[k]) if len(order) else k] = count - 1
        levels[segment] = count


@kernel
def _search(
    offsets: Ints, raw: Ints, is_float: bool, targets: Ints, within: Indices, found: OutInts
) -> None:
    for i in range(len(targets)):
        low, high = offsets[within[i]], offsets[within[i] + 1]
        while low < high:
            middle = (low + high) // 2
            if key_of(raw[middle], is_float) > key_of(targets[i], is_float):
                high = middle
            else:
                low = middle + 1
        found[i] = low


@kernel
def _number_by_table(values: Ints, lowest: int, table: OutIndices, codes: OutIndices) -> int:
    for row in range(len(values)):
        prefetch(table, coming(values, row) - lowest)
        table[values[row] - lowest] = 1
    count = 0
    for cell in range(len(table)):
        table[cell], count = count, count + table[cell]
    for row in range(len(values)):
        prefetch(table, coming(values, row) - lowest)
        codes[row] = table[values[row] - lowest]
    return count
