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
from survframe.kernels.compile import kernel, span
from survframe.kernels.records import NEW_BLOCK, NEW_TIME, STATUSES

FEWEST_ROWS = 50_000
ROWS_IN_A_CELL = 4
"""A table of counts pays if its cells hold so many rows on average."""

_MOST_VALUES = 1 << 15  # Ninety years of days.
_SLOT_BITS = 17
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_PROBED = 4096


class Tally(NamedTuple):
    """The distinct values of a column in order of appearance, and each row's place among them."""

    values: Array
    codes: Indices


def tally(values: Array, most: int) -> Tally | None:
    """Tally float64 or int64 values by their bits. None if there are more than `most`."""
    distinct, codes = np.empty(min(most, _MOST_VALUES), np.int64), empty(len(values), np.int32)
    count = _tally(
        values.view(np.int64), np.zeros(1 << _SLOT_BITS, np.uint16).view(np.int8), distinct, codes
    )
    return None if count < 0 else Tally(distinct[:count].view(values.dtype), codes)


def seems_tied(values: Array) -> bool:
    """Whether a long column has few enough values for a tally, to judge by a sample."""
    if len(values) < FEWEST_ROWS:
        return False
    sample = values[:: len(values) // _PROBED][:_PROBED].copy()
    return tally(sample, _PROBED - _PROBED // 16) is not None


@kernel
def _tally(raw: Ints, memory: OutBytes, distinct: OutInts, codes: OutIndices) -> int:
    slots, count, last = memory.view(np.uint16), 0, np.uint64((1 << _SLOT_BITS) - 1)
    for row in span(0, len(raw)):
        bits = np.uint64(raw[row])
        slot = (bits ^ (bits >> np.uint64(32))) * _GOLDEN >> np.uint64(64 - _SLOT_BITS)
        while slots[slot] and distinct[np.uint32(slots[slot] - 1)] != raw[row]:
            slot = (slot + np.uint64(1)) & last
        if not slots[slot]:
            # So few repeats among the first rows mean far too many values in all.
            if count == len(distinct) or (count == _PROBED and row < _PROBED + _PROBED // 64):
                return -1
            distinct[count], slots[slot] = raw[row], count + 1
            count += 1
        codes[row] = slots[slot] - 1
    return count


@kernel
def place_by_time(
    codes: OutIndices,
    level: Indices,
    times: Ints,
    parts: Indices,
    status: Bytes,
    ends: OutInts,
    order: OutIndices,
    time: OutInts,
    placed: OutBytes,
    run_starts: OutBytes,
) -> None:
    """Sort rows by part, by the `level` of their time's code, and by status. It uses up `codes`.

    `ends` are zeros, one for each such cell, and `run_starts` are zeros too.
    """
    slot, kinds = np.empty(len(STATUSES), np.int32), len(STATUSES)
    for place in range(kinds):
        slot[STATUSES[place] + 1] = place
    for row in span(0, len(codes)):
        own = level[np.uint32(codes[row])] + (parts[row] * len(times) if len(parts) else 0)
        codes[row] = own * kinds + slot[np.uint8(status[row] + 1)]
        ends[np.uint32(codes[row])] += 1
    begin, latest = 0, -1
    for cell in range(len(ends)):
        end, ends[cell] = begin + ends[cell], begin
        if end > begin:
            run_starts[begin] = NEW_BLOCK if cell // kinds == latest else NEW_TIME
            time[begin:end], placed[begin:end] = (
                times[cell // kinds % len(times)],
                STATUSES[cell % kinds],
            )
            begin, latest = end, cell // kinds
    for row in span(0, len(codes)):
        order[np.uint64(ends[np.uint32(codes[row])])] = row
        ends[np.uint32(codes[row])] += 1
