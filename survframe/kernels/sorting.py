"""Order float64 or int64 values within parts.

numpy sorts plain integers several times as fast as it finds an order. So each row becomes one
word: its part, the top bits of its value, and its number. A scan then mends the runs of rows
whose top bits were equal.
"""

from dataclasses import dataclass

import numpy as np

from survframe.kernels.arrays import Array, Indices, Ints, OutBytes, OutIndices, OutInts, empty
from survframe.kernels.compile import coming, helper, kernel, scan, span
from survframe.kernels.counting import FEWEST_ROWS, ROWS_IN_A_CELL, tally
from survframe.kernels.gather import gather
from survframe.kernels.intrinsics import prefetch
from survframe.kernels.segments import Partition, Segments
from survframe.kernels.threads import available, even_offsets, in_parallel

_LARGEST = 2**63 - 1
_SHORT_RUN = 32


@dataclass(frozen=True)
class Ranks:
    """Each row's place among the distinct values of its part, and how many those are."""

    rank: Indices
    levels: Ints


@dataclass(frozen=True)
class Ordering:
    """Rows sorted by part, then by value."""

    order: Indices
    values: Array
    segments: Segments

    def run_starts(self) -> OutBytes:
        """1 where a run of equal values starts, and once more past the end."""
        run_starts = np.ones(len(self.order) + 1, np.int8)
        np.not_equal(self.values[1:], self.values[:-1], out=run_starts[1:-1].view(bool))
        run_starts[self.segments.starts] = 1
        return run_starts

    def ranks(self) -> Ranks:
        rank, levels = empty(len(self.order), np.int32), np.empty(self.segments.count, np.int64)
        _rank(self.segments.offsets, *bits(self.values), self.order, rank, levels)
        return Ranks(rank, levels)

    def search(self, targets: Array, within: Indices) -> Ints:
        """The first position of segment `within[i]` whose value is above `targets[i]`."""
        found = np.empty(len(targets), np.int64)
        keys = np.ascontiguousarray(targets, self.values.dtype).view(np.int64)
        _search(self.segments.offsets, *bits(self.values), keys, within, found)
        return found


def bits(values: Array) -> tuple[Ints, bool]:
    """View either dtype as integers, so that one compiled kernel serves both."""
    return values.view(np.int64), values.dtype.kind == "f"


def sort(values: Array, parts: Partition) -> Ordering:
    """Sort values that hold no NaN."""
    rows, segments = len(values), parts.segments
    raw, is_float = bits(values)
    row_bits = (rows - 1).bit_length()
    key_bits = 63 - row_bits - (parts.count - 1).bit_length()
    lowest, shift = np.empty(parts.count, np.int64), np.empty(parts.count, np.int64)
    _fit_keys(raw, is_float, parts.codes, key_bits, lowest, shift)

    shares = even_offsets(rows)
    words, order = empty(rows, np.int64), empty(rows, np.int32)
    _pack(shares, raw, is_float, parts.codes, lowest, shift, key_bits, row_bits, words)
    _sort_words(words)
    _unpack(shares, raw, row_bits, words, order)

    starts, ends = np.zeros((2, rows // _SHORT_RUN + 1), np.int64)
    _mend(segments.offsets, is_float, lowest, shift, words, order, starts, ends)
    ordered = words.view(values.dtype)
    if ends.any():
        # Each long run spans a narrow range, so sorting it as a part reaches its lower bits.
        runs = Segments.of_sizes((ends - starts)[ends > 0])
        positions = runs.places() + runs.broadcast(starts[ends > 0])
        again = sort(ordered[positions], Partition(runs.ids(), runs.count, runs.total))
        ordered[positions] = again.values
        order[positions] = order[positions].take(again.order)
    return Ordering(order, ordered, segments)


def ranks_of(values: Array, parts: Partition) -> Ranks:
    rows = len(values)
    if parts.is_whole and rows >= FEWEST_ROWS and (few := tally(values, rows // ROWS_IN_A_CELL)):
        ranks = sort(few.values, Partition.whole(len(few.values))).ranks()
        return Ranks(gather(ranks.rank, few.codes, few.codes), ranks.levels)
    return sort(values, parts).ranks()


def _sort_words(words: Array) -> None:
    if available(len(words) // 10) == 1:
        words.sort()
        return
    half = len(words) // 2
    words.partition(half)
    in_parallel((lambda: _sort_words(words[:half]), lambda: _sort_words(words[half:])), len(words))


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


def nest(outer: Partition, inner: Partition) -> tuple[Partition, Segments]:
    """Cross two partitions, and say which of the new parts each outer part holds.

    No part of `inner` may be empty.
    """
    if outer.is_whole:
        return inner, Segments(np.array([0, inner.count], np.int64))
    parts = cross(outer, inner)
    return parts, outer.take(parts.examples).segments


@helper
def _key(raw: int, is_float: bool) -> int:
    """An integer that orders as the value does, with -0.0 equal to 0.0."""
    sign = raw >> 63 if is_float else 0
    return (raw ^ (sign & _LARGEST)) - sign


@helper
def _top_bits(key: int, lowest: int, shift: int) -> int:
    return np.int64(np.uint64(key - lowest) >> np.uint64(shift))  # type: ignore[return-value]


@kernel
def _fit_keys(
    raw: Ints, is_float: bool, codes: Indices, key_bits: int, lowest: OutInts, shift: OutInts
) -> None:
    """Find for each part the offset and shift that bring its keys within `key_bits`."""
    highest = shift
    low, high = _LARGEST, -_LARGEST - 1
    if len(lowest) == 1:
        for row in range(len(raw)):
            key = _key(raw[row], is_float)
            low, high = min(low, key), max(high, key)
        lowest[0], highest[0] = low, high
    else:
        for part in range(len(lowest)):
            lowest[part], highest[part] = low, high
        for row in range(len(raw)):
            key, own = _key(raw[row], is_float), np.uint32(codes[row])
            lowest[own], highest[own] = min(lowest[own], key), max(highest[own], key)
    for part in range(len(lowest)):
        excess, shift[part] = _top_bits(highest[part], lowest[part], key_bits), 0
        while excess:
            excess >>= 1
            shift[part] += 1


@scan
def _pack(
    first: int,
    last: int,
    offsets: Ints,
    raw: Ints,
    is_float: bool,
    codes: Indices,
    lowest: Ints,
    shift: Ints,
    key_bits: int,
    row_bits: int,
    words: OutInts,
) -> None:
    part, low, drop = np.uint32(0), lowest[0] if len(raw) else 0, shift[0] if len(raw) else 0
    for row in span(offsets[first], offsets[last]):
        if len(lowest) > 1:
            part = np.uint32(codes[row])
            low, drop = lowest[part], shift[part]
        top = _top_bits(_key(raw[row], is_float), low, drop)
        words[row] = (np.int64(part) << key_bits | top) << row_bits | np.int64(row)


@scan
def _unpack(
    first: int,
    last: int,
    offsets: Ints,
    raw: Ints,
    row_bits: int,
    words: OutInts,
    order: OutIndices,
) -> None:
    """Move each word's row to `order`, and put that row's whole value in its place."""
    mask = (1 << row_bits) - 1
    for k in span(offsets[first], offsets[last]):
        prefetch(raw, coming(words, k) & mask)
        row = np.uint32(words[k] & mask)
        order[k], words[k] = row, raw[row]


@scan
def _mend(
    first: int,
    last: int,
    offsets: Ints,
    is_float: bool,
    lowest: Ints,
    shift: Ints,
    raw: OutInts,
    order: OutIndices,
    starts: OutInts,
    ends: OutInts,
) -> None:
    """Sort the short runs that are out of order by insertion, and list the long ones."""
    for segment in range(first, last):
        begin, end = offsets[segment], offsets[segment + 1]
        low, drop = lowest[segment], shift[segment]
        k = begin + 1 if drop else end
        while k < end:
            key = _key(raw[np.uint64(k)], is_float)
            if key >= _key(raw[np.uint64(k - 1)], is_float):
                k += 1
                continue
            start, top = k, _top_bits(key, low, drop)
            while start > begin and _top_bits(_key(raw[start - 1], is_float), low, drop) == top:
                start -= 1
            while k < end and _top_bits(_key(raw[k], is_float), low, drop) == top:
                k += 1
            if k - start > _SHORT_RUN:
                starts[start // _SHORT_RUN], ends[start // _SHORT_RUN] = start, k
                continue
            for unsorted in range(start + 1, k):
                value, row, place = raw[unsorted], order[unsorted], unsorted
                while place > start and _key(raw[place - 1], is_float) > _key(value, is_float):
                    raw[place], order[place] = raw[place - 1], order[place - 1]
                    place -= 1
                raw[place], order[place] = value, row


@scan
def _rank(
    first: int,
    last: int,
    offsets: Ints,
    raw: Ints,
    is_float: bool,
    order: Indices,
    rank: OutIndices,
    levels: OutInts,
) -> None:
    for segment in range(first, last):
        begin, end = offsets[segment], offsets[segment + 1]
        level, previous = 0, _key(raw[begin], is_float) if end > begin else 0
        for k in span(begin, end):
            prefetch(rank, coming(order, k))
            key = _key(raw[k], is_float)
            level, previous = level + (key != previous), key
            rank[np.uint32(order[k])] = level
        levels[segment] = level + (end > begin)


@kernel
def _search(
    offsets: Ints, raw: Ints, is_float: bool, targets: Ints, within: Indices, found: OutInts
) -> None:
    for i in range(len(targets)):
        low, high = offsets[within[i]], offsets[within[i] + 1]
        while low < high:
            middle = (low + high) // 2
            if _key(raw[middle], is_float) > _key(targets[i], is_float):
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
