"""A stable radix sort of float64 or int64 values within parts.

One pass deals the rows into buckets that fit in the cache, by their part and the top bits of their
value. Each bucket is then sorted by two more digits, which leaves only a few rows out of order.
Threads share both steps.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from survframe.kernels.arrays import (
    NO_INDICES,
    Array,
    Bytes,
    Indices,
    Ints,
    OutBytes,
    OutIndices,
    OutInts,
    empty,
)
from survframe.kernels.compile import coming, helper, kernel, scan, span
from survframe.kernels.intrinsics import prefetch
from survframe.kernels.partition import Partition, start_cursors
from survframe.kernels.threads import even_offsets

LARGEST = 2**63 - 1

_BUCKET, _LARGEST_BUCKET = 1 << 13, 1 << 17
_MOST_CELLS = 1 << 18
_MOST_DIGIT_BITS = 12
_SAMPLED, _STRIDE = 512, 97
_SHORT_RUN = 24
_ONE = np.uint64(1)


def bits(values: Array) -> tuple[Ints, bool]:
    """View either dtype as integers, so that one compiled kernel serves both."""
    return values.view(np.int64), values.dtype.kind == "f"


class Deal(NamedTuple):
    """Where the buckets lie, and how to `fill` them with keys and rows, given any labels."""

    values: Array
    buckets: Ints
    fill: Callable[[Indices, OutInts, OutIndices], None]

    @classmethod
    def of(cls, values: Array, parts: Partition) -> Self:
        rows, count, (raw, is_float) = len(values), max(parts.count, 1), bits(values)
        if rows <= 4 * _BUCKET * count:  # Each part is one bucket.
            places = NO_INDICES if count == 1 else parts.places()
            fill = partial(_fill_places, even_offsets(rows), raw, is_float, places)
            return cls(values, parts.segments.offsets, fill)
        cell_bits = max(min(rows // 16, _MOST_CELLS) // count, 4).bit_length() - 1
        cells = (raw, is_float, parts.codes, cell_bits, *_fit_cells(raw, is_float, cell_bits))
        count = _join_cells(*cells, bucket := np.zeros(count << cell_bits, np.int32))
        shares = even_offsets(rows, most=rows // (8 * count))
        cursors = np.zeros((len(shares) - 1) * count, np.int32)
        _count(shares, *cells, bucket, cursors)
        start_cursors(cursors, buckets := np.empty(count + 1, np.int64))
        return cls(values, buckets, partial(_distribute, shares, *cells, bucket, cursors))

    def sort(self, labels: Indices = NO_INDICES) -> tuple[Indices, Array, Bytes]:
        """The order, the sorted values, and 1 where a run starts and once more past the end.

        The order holds the rows' `labels`, if they have any. Sorting uses up the deal.
        """
        rows, buckets = len(self.values), self.buckets
        order, keys = empty(rows, np.int32), empty(rows, np.int64)
        self.fill(labels, keys, order)
        run_starts, left = empty(rows + 1, np.int8), np.zeros(len(buckets) - 1, np.int8)
        _finish(buckets, self.values.dtype.kind == "f", keys, order, run_starts, left)
        ordered, run_starts[rows] = keys.view(self.values.dtype), 1
        for bucket in left.nonzero()[0]:
            # Too large a bucket spans a narrow range, so dealing it again reaches lower bits.
            own = slice(*buckets[bucket : bucket + 2])
            again = Deal.of(ordered[own], Partition.whole(own.stop - own.start)).sort(order[own])
            order[own], ordered[own], run_starts[own] = again[0], again[1], again[2][:-1]
        return order, ordered, run_starts


@helper
def key_of(raw: int, is_float: bool) -> int:
    """An integer that orders as the value does, with -0.0 equal to 0.0."""
    sign = raw >> 63 if is_float else 0
    return (raw ^ (sign & LARGEST)) - sign


@helper
def _top_bits(key: int, lowest: int, shift: int) -> int:
    return np.int64(np.uint64(key - lowest) >> np.uint64(shift))  # type: ignore[return-value]


@helper
def _shift_within(lowest: int, highest: int, width: int) -> int:
    """The least shift that brings a range of keys within so many bits, at least 1."""
    shift = 0
    while _top_bits(highest, lowest, shift) >> width:
        shift += 1
    return shift


@helper
def _label(labels: Indices, row: int) -> np.int32:
    return labels[row] if len(labels) else np.int32(row)


@scan
def _fill_places(
    first: int,
    last: int,
    offsets: Ints,
    raw: Ints,
    is_float: bool,
    places: Indices,
    labels: Indices,
    keys: OutInts,
    order: OutIndices,
) -> None:
    """Put each row in its place or, without `places`, in its own."""
    for row in span(offsets[first], offsets[last]):
        place = row
        if len(places):
            prefetch(keys, coming(places, row))
            prefetch(order, coming(places, row))
            place = np.uint64(places[row])  # type: ignore[assignment]
        keys[place], order[place] = key_of(raw[row], is_float), _label(labels, row)


@kernel
def _fit_cells(raw: Ints, is_float: bool, cell_bits: int) -> tuple[int, int, int]:
    """The range of keys that the cells divide, from a sample, and its shift."""
    low, high = LARGEST, -LARGEST
    for row in range(0, len(raw), len(raw) // _SAMPLED):
        low, high = min(low, key_of(raw[row], is_float)), max(high, key_of(raw[row], is_float))
    # The margin parts a value that fills the sample from all others.
    low, high = max(low, -LARGEST) - 1, min(high, LARGEST - 1) + 1
    return low, high, _shift_within(low, high, cell_bits)


@helper
def _cell(key: int, codes: Indices, row: int, width: int, low: int, high: int, shift: int) -> int:
    part = np.int64(codes[row]) << width if len(codes) else 0
    return part + _top_bits(min(max(key, low), high), low, shift)  # type: ignore[return-value]


@kernel
def _join_cells(
    raw: Ints,
    is_float: bool,
    codes: Indices,
    cell_bits: int,
    low: int,
    high: int,
    shift: int,
    bucket: OutIndices,
) -> int:
    """Join the cells of each part into buckets, by their sizes in a sample, and count those."""
    for row in range(0, len(raw), _STRIDE):
        bucket[_cell(key_of(raw[row], is_float), codes, row, cell_bits, low, high, shift)] += 1
    buckets = held = 0
    for cell in range(len(bucket)):
        size = bucket[cell] * _STRIDE
        if held + size > _BUCKET or not cell & ((1 << cell_bits) - 1):
            buckets, held = buckets + 1, 0
        bucket[cell], held = buckets - 1, held + size
    return buckets


@scan
def _count(
    first: int,
    last: int,
    offsets: Ints,
    raw: Ints,
    is_float: bool,
    codes: Indices,
    cell_bits: int,
    low: int,
    high: int,
    shift: int,
    bucket: Indices,
    counts: OutIndices,
) -> None:
    for share in range(first, last):
        own = counts[len(counts) // (len(offsets) - 1) * share :]
        for row in span(offsets[share], offsets[share + 1]):
            cell = _cell(key_of(raw[row], is_float), codes, row, cell_bits, low, high, shift)
            own[np.uint32(bucket[np.uint64(cell)])] += 1


@scan
def _distribute(
    first: int,
    last: int,
    offsets: Ints,
    raw: Ints,
    is_float: bool,
    codes: Indices,
    cell_bits: int,
    low: int,
    high: int,
    shift: int,
    bucket: Indices,
    cursors: OutIndices,
    labels: Indices,
    keys: OutInts,
    order: OutIndices,
) -> None:
    for share in range(first, last):
        cursor = cursors[len(cursors) // (len(offsets) - 1) * share :]
        for row in span(offsets[share], offsets[share + 1]):
            key = key_of(raw[row], is_float)
            own = np.uint32(bucket[np.uint64(_cell(key, codes, row, cell_bits, low, high, shift))])
            place = np.uint32(cursor[own])
            prefetch(keys, place + 16)
            prefetch(order, place + 32)
            keys[place], order[place], cursor[own] = key, _label(labels, row), place + 1


@scan
def _finish(
    first: int,
    last: int,
    offsets: Ints,
    is_float: bool,
    keys: OutInts,
    order: OutIndices,
    run_starts: OutBytes,
    left: OutBytes,
) -> None:
    """Sort each bucket, unless it is `left` as too large, and turn its keys back into values."""
    room = 0
    for bucket in range(first, last):
        room = max(room, min(offsets[bucket + 1] - offsets[bucket], _LARGEST_BUCKET))
    spare_keys, spare_order = np.empty(room, np.int64), np.empty(room, np.int32)
    counts = np.empty(2 << _MOST_DIGIT_BITS, np.uint32)
    waiting = np.empty(2 * (room // _SHORT_RUN + 1), np.int64)
    for bucket in range(first, last):
        begin, end = offsets[bucket], offsets[bucket + 1]
        if end - begin <= _SHORT_RUN:
            _sort_by_insertion(keys, order, begin, end)
            continue
        own, rows = keys[begin:end], order[begin:end]
        left[bucket] = not _sort(own, rows, spare_keys, spare_order, counts, waiting)
    begin, end = offsets[first], offsets[last]
    for k in span(min(begin + 1, end), end):
        run_starts[k] = keys[k] != keys[k - _ONE]
    for bucket in range(first, last):
        run_starts[offsets[bucket]] = 1
    for k in span(begin, end if is_float else begin):
        keys[k] = -keys[k] | ~LARGEST if keys[k] < 0 else keys[k]


@helper
def _gap_at_zero(keys: Ints) -> int:
    """How many keys on each side of 0 are unused. Between floats of both signs, nearly all are."""
    gap = np.uint64(LARGEST)
    for k in span(0, len(keys)):
        sign = keys[k] >> 63
        gap = min(gap, np.uint64((keys[k] ^ sign) - sign - 1))
    return np.int64(gap)  # type: ignore[return-value]


@helper
def _move_from_zero(keys: OutInts, distance: int) -> None:
    for k in span(0, len(keys) if distance else 0):
        keys[k] += distance * (keys[k] >> 63 | (keys[k] != 0))


@helper
def _sort(
    keys: OutInts,
    order: OutIndices,
    spare_keys: OutInts,
    spare_order: OutIndices,
    counts: Array,
    waiting: OutInts,
) -> bool:
    """Sort a bucket if there is room, and say whether it is in order."""
    waiting[0], waiting[1], height = 0, len(keys), 2
    while height:
        height -= 2
        start, stop = waiting[height], waiting[height + 1]
        run, rows = keys[start:stop], order[start:stop]
        low = high = run[0]
        for k in span(0, len(run)):
            low, high = min(low, run[k]), max(high, run[k])
        if low == high:
            continue
        if len(run) > len(spare_keys):
            return False
        gap = _gap_at_zero(run) if low <= 0 <= high else 0
        _move_from_zero(run, -gap)
        low, high = low + gap * (low < 0), high - gap * (high > 0)
        shift = _sort_by_digits(run, rows, low, high, spare_keys, spare_order, counts)
        height = _mend(run, rows, low, shift, start, waiting, height)
        _move_from_zero(run, gap)
    return True


@helper
def _sort_by_digits(
    keys: OutInts,
    order: OutIndices,
    low: int,
    high: int,
    spare_keys: OutInts,
    spare_order: OutIndices,
    counts: Array,
) -> int:
    """Sort by two digits that have far more values than there are rows. Give the bits left over."""
    width = 1
    while 1 << 2 * width < 64 * len(keys) and width < _MOST_DIGIT_BITS:
        width += 1
    shift, size = _shift_within(low, high, 2 * width), 1 << width
    lower, upper = counts[:size], counts[size : 2 * size]
    for digit in span(0, 2 * size):
        counts[digit] = 0
    for k in span(0, len(keys)):
        top = _top_bits(keys[k], low, shift)
        lower[np.uint64(top & size - 1)] += 1
        upper[np.uint64(top >> width)] += 1
    below_lower = below_upper = 0
    for digit in span(0, size):
        below_lower, lower[digit] = below_lower + lower[digit], below_lower
        below_upper, upper[digit] = below_upper + upper[digit], below_upper
    _move(keys, order, len(keys), low, shift, size, lower, spare_keys, spare_order)
    _move(spare_keys, spare_order, len(keys), low, shift + width, size, upper, keys, order)
    return shift


@helper
def _move(
    keys: Ints,
    order: Indices,
    rows: int,
    low: int,
    shift: int,
    size: int,
    cursors: Array,
    moved_keys: OutInts,
    moved_order: OutIndices,
) -> None:
    for k in span(0, rows):
        key = keys[k]
        digit = np.uint64(_top_bits(key, low, shift) & size - 1)
        place = cursors[digit]
        moved_keys[place], moved_order[place], cursors[digit] = key, order[k], place + 1


@helper
def _mend(
    keys: OutInts, order: OutIndices, low: int, shift: int, at: int, waiting: OutInts, height: int
) -> int:
    """Sort the short runs whose digits are equal, and add the long ones to those `waiting`."""
    k = 1 if shift else len(keys)
    while k < len(keys):
        if keys[np.uint64(k)] >= keys[np.uint64(k - 1)]:
            k += 1
            continue
        start, top = k, _top_bits(keys[k], low, shift)
        while start and _top_bits(keys[start - 1], low, shift) == top:
            start -= 1
        while k < len(keys) and _top_bits(keys[k], low, shift) == top:
            k += 1
        if k - start > _SHORT_RUN:
            waiting[height], waiting[height + 1] = at + start, at + k
            height += 2
        else:
            _sort_by_insertion(keys, order, start, k)
    return height


@helper
def _sort_by_insertion(keys: OutInts, order: OutIndices, begin: int, end: int) -> None:
    for unsorted in range(begin + 1, end):
        key, row, place = keys[unsorted], order[unsorted], unsorted
        while place > begin and keys[place - 1] > key:
            keys[place], order[place] = keys[place - 1], order[place - 1]
            place -= 1
        keys[place], order[place] = key, row
