"""Runs of neighbouring rows, and sums within them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from survframe.cached import cached
from survframe.kernels.arrays import (
    NO_BYTES,
    NO_FLOATS,
    NO_INTS,
    Array,
    Bytes,
    Floats,
    Indices,
    Ints,
    Mask,
    OutFloats,
    OutInts,
    as_floats,
    empty,
)
from survframe.kernels.compile import kernel, or_one, scan, span, summing_helper

_ROWS_WORTH_A_KERNEL = 10_000
_LONG_SUM = 2_000_000  # A shorter one does not repay a thread.
SLAB_ROWS = 1 << 17


@dataclass(frozen=True)
class Segments:
    """Segment `s` holds the positions from `offsets[s]` up to `offsets[s + 1]`, maybe none."""

    offsets: Ints

    @classmethod
    def of_sizes(cls, sizes: Array) -> Self:
        offsets = np.zeros(len(sizes) + 1, np.int64)
        sizes.cumsum(out=offsets[1:])
        return cls(offsets)

    @staticmethod
    def singles(count: int) -> Segments:
        return _ONE_SINGLE if count == 1 else _Singles(np.arange(count + 1))

    @property
    def count(self) -> int:
        return len(self.offsets) - 1

    @property
    def total(self) -> int:
        return int(self.offsets[-1])

    @property
    def starts(self) -> Ints:
        return self.offsets[:-1]

    @property
    def ends(self) -> Ints:
        return self.offsets[1:]

    @cached
    def sizes(self) -> Ints:
        return self.ends - self.starts

    def sum(self, values: Array) -> Floats:
        return self.dot(values, values[:0])

    def dot(self, left: Array, right: Array, kept: Floats | None = None) -> Floats:
        """Each segment's sum of products. Given room, the products are `kept` too."""
        is_long = len(left) > _LONG_SUM and len(left) > self.count * SLAB_ROWS // 8
        slabs = self.slabs if is_long else self
        sums = empty(slabs.count)
        kept = NO_FLOATS if kept is None else kept
        _dot(slabs.offsets, as_floats(left), as_floats(right), kept, sums)
        return sums if slabs is self else self.slabs.by_segment.sum(sums)

    def combine(self, terms: Iterable[tuple[Floats | float, Array]]) -> Floats:
        """Add up arrays, each times a factor for each segment."""
        total, zeros = empty(self.total), np.zeros(self.count)
        for number, (factor, values) in enumerate(terms):
            _add_scaled(self.offsets, zeros + factor, as_floats(values), not number, total)
        return total

    def cumsum(self, values: Array, *, backward: bool = False) -> Floats:
        sums = empty(len(values))
        _accumulate(self.offsets, as_floats(values), backward, False, sums)
        return sums

    def cumprod(self, values: Floats) -> Floats:
        products = empty(len(values))
        _accumulate(self.offsets, values, False, True, products)
        return products

    def reduce(self, function: np.ufunc, values: Array, empty: float) -> Array:
        """Reduce each segment by a ufunc such as `np.maximum`."""
        filled = self.sizes > 0
        result = np.full(self.count, empty, values.dtype)
        result[filled] = function.reduceat(values, self.starts[filled])
        return result

    def shift(self, values: Array, fill: float, *, backward: bool = False) -> Array:
        """Give each position the value before it in its segment (after it, if `backward`)."""
        shifted = empty(len(values), values.dtype)
        if backward:
            shifted[:-1] = values[1:]
        else:
            shifted[1:] = values[:-1]
        shifted[(self.ends - 1 if backward else self.starts)[self.sizes > 0]] = fill
        return shifted

    def before(self, values: Array, cut: Ints, fill: Any) -> Array:
        """Read each segment's value just before its `cut`, or `fill` if that is at its start."""
        return pick(values, cut - 1, cut > self.starts, fill)

    def spread(self, values: Array) -> Array:
        """Repeat each segment's value over its positions."""
        if values.ndim > 1 or values.itemsize != 8 or self.total < _ROWS_WORTH_A_KERNEL:
            return values.repeat(self.sizes, axis=0)
        spread = empty(self.total, values.dtype)
        _spread(self.offsets, np.ascontiguousarray(values).view(np.int64), spread.view(np.int64))
        return spread

    def broadcast(self, values: Array) -> Array:
        """Like `spread`, for use in arithmetic, where a lone segment needs no copy."""
        return values if self.count == 1 else self.spread(values)

    def ids(self) -> Indices:
        return self.spread(np.arange(self.count, dtype=np.int32))

    def places(self) -> Ints:
        """Each position's place in its segment, from 0."""
        places = np.arange(self.total)
        places -= self.broadcast(self.starts)
        return places

    def among(self, positions: Ints) -> Segments:
        """The same segments, over a rising selection of the positions."""
        return Segments(positions.searchsorted(self.offsets))

    def nest(self, inner: Segments) -> Segments:
        """Join the inner segments that these put together."""
        return Segments(inner.offsets[self.offsets])

    @cached
    def slabs(self) -> Slabs:
        return self.cut(slab_starts(self.total))

    def cut(self, positions: Ints) -> Slabs:
        """Split the segments at some rising positions."""
        if not len(positions):
            return Slabs(self.offsets, Segments.singles(self.count))
        by_segment = np.arange(self.count + 1) + positions.searchsorted(self.offsets)
        offsets = np.insert(self.offsets, self.offsets.searchsorted(positions), positions)
        return Slabs(offsets, Segments(by_segment))


@dataclass(frozen=True)
class Slabs(Segments):
    """Segments cut short, so that threads can share a long one. No cut depends on the threads."""

    by_segment: Segments

    @property
    def are_whole(self) -> bool:
        return self.count == self.by_segment.count

    def each(self, values: Array) -> Array:
        """Give each slab the value of its segment."""
        return self.by_segment.spread(values)

    def within(self, cut: Ints) -> Ints:
        """Each segment's cut, brought inside each of its slabs."""
        return cut if self.are_whole else self.each(cut).clip(self.starts, self.ends)

    def carried(self, sums: Array, *, backward: bool = False) -> Floats:
        """Add up the sums of the slabs that come before each, in a pass over its segment."""
        by_segment = self.by_segment
        return by_segment.shift(by_segment.cumsum(sums, backward=backward), 0.0, backward=backward)

    def passed(self, mass: Floats, *, backward: bool = False) -> Floats:
        """The mass that a pass has behind it as it reaches each slab. No mass is a mass of 1."""
        if self.are_whole:
            return np.zeros(self.count)
        return self.carried(self.sum(mass) if len(mass) else self.sizes, backward=backward)


def slab_starts(rows: int, run_starts: Bytes = NO_BYTES, mark: int = 1) -> Ints:
    """Where to cut so many rows. Given `run_starts`, only where those reach a `mark`."""
    if rows < 2 * SLAB_ROWS:
        return NO_INTS
    positions = np.arange(SLAB_ROWS, rows - SLAB_ROWS // 2, SLAB_ROWS)
    positions = advanced(positions, run_starts, mark) if len(run_starts) else positions
    return positions[positions < rows]


def advanced(positions: Ints, run_starts: Bytes, mark: int) -> Ints:
    """Move rising positions on to where `run_starts` reach a mark, and keep each once."""
    _advance(moved := positions.copy(), run_starts, mark)
    return np.unique(moved)


class _Singles(Segments):
    """One position a segment, as groups without strata have."""

    def sum(self, values: Array) -> Floats:
        return as_floats(values)

    def spread(self, values: Array) -> Array:
        return values

    def nest(self, inner: Segments) -> Segments:
        return inner


_ONE_SINGLE = _Singles(np.arange(2))


def pick(values: Array, positions: Ints, valid: Mask, fill: Any) -> Array:
    """Take values at the positions that are valid, and `fill` elsewhere."""
    if not len(values):
        return np.full((len(positions), *values.shape[1:]), fill, values.dtype)
    room = empty(len(positions), values.dtype) if values.ndim == 1 else None
    picked = values.take(positions, axis=0, out=room, mode="clip")
    picked[~valid] = fill
    return picked


@scan
def _dot(
    first: int,
    last: int,
    offsets: Ints,
    left: Floats,
    right: Floats,
    kept: OutFloats,
    sums: OutFloats,
) -> None:
    for segment in span(first, last):
        begin, end = offsets[segment], offsets[segment + 1]
        if len(kept):
            for k in span(begin, end):
                kept[k] = left[k] * or_one(right, k)
            sums[segment] = _sum_products(begin, end, kept, right[:0])
        elif end - begin == 1:
            sums[segment] = left[begin] * or_one(right, begin)
        else:
            sums[segment] = _sum_products(begin, end, left, right)


@summing_helper
def _sum_products(begin: int, end: int, left: Floats, right: Floats) -> float:
    total = 0.0
    for k in span(begin, end):
        total += left[k] * or_one(right, k)
    return total


@scan
def _add_scaled(
    first: int,
    last: int,
    offsets: Ints,
    factors: Floats,
    values: Floats,
    fresh: bool,
    total: OutFloats,
) -> None:
    for segment in span(first, last):
        factor = factors[segment]
        for k in span(offsets[segment], offsets[segment + 1]):
            total[k] = (factor * values[k] if factor else 0.0) + (0.0 if fresh else total[k])


@scan
def _spread(first: int, last: int, offsets: Ints, values: Ints, spread: OutInts) -> None:
    for segment in span(first, last):
        for k in span(offsets[segment], offsets[segment + 1]):
            spread[k] = values[segment]


@scan
def _accumulate(
    first: int,
    last: int,
    offsets: Ints,
    values: Floats,
    backward: bool,
    multiply: bool,
    running: OutFloats,
) -> None:
    for segment in range(first, last):
        begin, end = offsets[segment], offsets[segment + 1]
        total = 1.0 if multiply else 0.0
        for step in range(end - begin):
            k = np.uint64(end - 1 - step if backward else begin + step)
            total = total * values[k] if multiply else total + values[k]
            running[k] = total


@kernel
def _advance(positions: OutInts, run_starts: Bytes, mark: int) -> None:
    reached = 0
    for each in range(len(positions)):
        reached = max(reached, positions[each])
        while run_starts[np.uint64(reached)] < mark:
            reached += 1
        positions[each] = reached
