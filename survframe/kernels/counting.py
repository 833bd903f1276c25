"""Columns of few distinct values, such as whole days, which counting orders faster than a sort."""

from typing import NamedTuple

import numpy as np

from survframe.kernels.arrays import (
    Array,
    Bytes,
    Indices,
    Ints,
    OutBytes,
    OutIndices,
    OutInts,
    empty,
)
from survframe.kernels.compile import helper, scan, span
from survframe.kernels.records import ENTRY, STATUSES
from survframe.kernels.threads import even_offsets

FEWEST_ROWS = 50_000
ROWS_IN_A_CELL = 4
"""A table of counts pays if its cells hold so many rows on average."""

_MOST_VALUES = 1 << 15  # Ninety years of days.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_PROBED = 4096
_TILE = 1024
# Each status's place in the order of records. A missing one takes that of entries.
_KINDS = np.full(256, STATUSES.index(ENTRY), np.int32)
_KINDS[list(STATUSES)] = range(len(STATUSES))


class Tally(NamedTuple):
    """The distinct values of a column. A row's place among them is `places[codes[row]]`."""

    values: Array
    places: Indices
    codes: Indices

    def cells(self, outer: Indices, levels: Indices, status: Bytes) -> Indices:
        """Number the rows by any outer code, their level, and any status. It uses up `codes`."""
        kinds = np.int32(len(STATUSES) if len(status) else 1)
        middle = (len(levels) * int(kinds), levels[self.places] * kinds)
        _cross(even_offsets(len(self.codes)), outer, *middle, status, _KINDS, self.codes)
        return self.codes


def tally(values: Array, most: int) -> Tally | None:
    """Tally float64 or int64 values. None if there are more than `most`."""
    most, shares = min(most, _MOST_VALUES), even_offsets(len(values))
    codes = empty(len(values), np.int32)
    found = _of_whole_numbers(values, shares, codes) or _by_hashing(values, most, shares, codes)
    return found if found and len(found.values) <= most else None


def _of_whole_numbers(values: Array, shares: Ints, codes: OutIndices) -> Tally | None:
    """Small whole numbers are their own codes."""
    seen = np.zeros(_MOST_VALUES + 1, np.int8)
    _see(shares, values.view(np.int64), values.dtype.kind == "f", seen, codes)
    if seen[-1]:
        return None
    distinct = seen.view(bool).nonzero()[0]
    places = np.zeros(distinct[-1] + 1, np.int32)
    places[distinct] = np.arange(len(distinct))
    return Tally(distinct.astype(values.dtype), places, codes)


def _by_hashing(values: Array, most: int, shares: Ints, codes: OutIndices) -> Tally | None:
    # So few repeats among the first rows mean far too many values in all, or a very long cycle.
    probe = np.sort(values[:_PROBED])
    if np.count_nonzero(probe[1:] == probe[:-1]) < _PROBED // 64:
        return None
    found, counts = np.empty((len(shares) - 1, most), np.int64), np.empty(len(shares) - 1, np.int64)
    _tally(shares, values.view(np.int64), most, found.ravel(), counts, codes)
    if counts.min() < 0:
        return None
    # Each share has its own codes, so they are joined by their values.
    used = np.concatenate([np.arange(count) + share * most for share, count in enumerate(counts)])
    places = np.zeros(used[-1] + 1, np.int32)
    distinct, places[used] = np.unique(found.ravel()[used], return_inverse=True)
    return Tally(distinct.view(values.dtype), places, codes)


@scan
def _see(
    first: int,
    last: int,
    offsets: Ints,
    raw: Ints,
    is_float: bool,
    seen: OutBytes,
    codes: OutIndices,
) -> None:
    """Mark the numbers that occur, or else the last place. Threads all write the same mark."""
    floats, other = raw.view(np.float64), len(seen) - 1
    for begin in range(offsets[first], offsets[last], _TILE):
        rows = span(begin, min(begin + _TILE, offsets[last]))
        for row in rows:
            if is_float:
                whole = np.int32(min(max(floats[row], 0.0), other))
                codes[row] = whole if whole == floats[row] else other
            else:
                codes[row] = min(np.uint64(raw[row]), np.uint64(other))
        for row in rows:
            if not seen[np.uint32(codes[row])]:
                seen[np.uint32(codes[row])] = 1
        if seen[other]:
            return


@scan
def _tally(
    first: int,
    last: int,
    offsets: Ints,
    raw: Ints,
    most: int,
    found: OutInts,
    counts: OutInts,
    codes: OutIndices,
) -> None:
    for share in range(first, last):
        begin, end, origin = offsets[share], offsets[share + 1], share * most
        width = 4
        while 1 << width < 4 * min(most, end - begin):
            width += 1
        slots = np.zeros(1 << width, np.uint16)
        counts[share] = _number(
            raw[begin:end], width, slots, found[origin:][:most], origin, codes[begin:end]
        )


@helper
def _number(
    raw: Ints, width: int, slots: Array, distinct: OutInts, origin: int, codes: OutIndices
) -> int:
    count, last = 0, np.uint64(len(slots) - 1)
    for row in span(0, len(raw)):
        slot = scatter(raw[row], width)
        while slots[slot] and distinct[np.uint32(slots[slot] - 1)] != raw[row]:
            slot = (slot + np.uint64(1)) & last
        if not slots[slot]:
            if count == len(distinct):
                return -1
            distinct[count], slots[slot] = raw[row], count + 1
            count += 1
        codes[row] = origin + slots[slot] - 1
    return count


@helper
def scatter(value: int, width: int) -> np.uint64:
    """A hash of so many bits."""
    bits = np.uint64(value)
    return (bits ^ (bits >> np.uint64(32))) * _GOLDEN >> np.uint64(64 - width)


@scan
def _cross(
    first: int,
    last: int,
    offsets: Ints,
    outer: Indices,
    stride: int,
    middle: Indices,
    status: Bytes,
    kinds: Indices,
    codes: OutIndices,
) -> None:
    for row in span(offsets[first], offsets[last]):
        cell = middle[np.uint32(codes[row])] + (kinds[np.uint8(status[row])] if len(status) else 0)
        codes[row] = cell + (outer[row] * stride if len(outer) else 0)
