"""Scans that turn rows sorted by time into risk sets.

Rows of one time are put in the order of their status codes, and those that share both form a
block. `marks` says where a block starts.
"""

import numpy as np

from survframe.kernels.arrays import (
    Bytes,
    Floats,
    Ints,
    OutBytes,
    OutFloats,
    OutIndices,
    OutInts,
)
from survframe.kernels.compile import helper, or_one, scan

COMPETING, EVENT, CENSORED, ENTRY = -1, 0, 1, 2
SAME_BLOCK, NEW_BLOCK, NEW_TIME = 0, 1, 2
TIME_TOLERANCE = 1e-10


@scan
def merge_near_times(first: int, last: int, offsets: Ints, time: OutFloats) -> None:
    """Give a chain of nearly equal times its first value. Two whole numbers are never one time."""
    for segment in range(first, last):
        previous = whole = -np.inf
        for k in range(offsets[segment], offsets[segment + 1]):
            value = time[k]
            gap, size = value - previous, max(abs(value), abs(previous))
            is_whole = value == np.floor(value)
            if gap > TIME_TOLERANCE * size or k == offsets[segment]:
                whole = value if is_whole else -np.inf
            elif is_whole and -np.inf < whole < value:
                whole = value
            else:
                time[k] = time[k - 1]
                whole = value if is_whole else whole
            previous = value


@scan
def mark_blocks(
    first: int,
    last: int,
    offsets: Ints,
    order: OutIndices,
    status: OutBytes,
    marks: OutBytes,
    spare: OutIndices,
) -> None:
    """Sort the rows of each time by status, given `marks` that are 1 where a time starts."""
    cursor = np.empty(4, np.int64)
    start = offsets[first]
    while start < offsets[last]:
        end = start + 1
        while not marks[end]:
            end += 1
        if end - start > 1:
            _sort_by_status(start, end, order, status, marks, spare, cursor)
        marks[start] = NEW_TIME
        start = end


@helper
def _sort_by_status(
    start: int,
    end: int,
    order: OutIndices,
    status: OutBytes,
    marks: OutBytes,
    spare: OutIndices,
    cursor: OutInts,
) -> None:
    competing = ended = stayed = 0
    for k in range(start, end):
        spare[k] = order[k]
        competing += status[k] < EVENT
        ended += status[k] < CENSORED
        stayed += status[k] < ENTRY
    cursor[0], cursor[1] = start, start + competing
    cursor[2], cursor[3] = start + ended, start + stayed
    for k in range(start, end):
        slot = status[k] - COMPETING
        order[cursor[slot]] = spare[k]
        cursor[slot] += 1
    for slot in range(4):
        if start < cursor[slot]:
            marks[start] = NEW_BLOCK
            for k in range(start, cursor[slot]):
                status[k] = slot + COMPETING
            start = cursor[slot]


@scan
def count_at_risk(
    first: int, last: int, offsets: Ints, status: Bytes, weight: Floats, at_risk: OutFloats
) -> None:
    """The weight of each row and all after it."""
    for segment in range(first, last):
        total, present = 0.0, 0
        for k in range(offsets[segment + 1] - 1, offsets[segment] - 1, -1):
            total += or_one(weight, k)
            present += -1 if status[k] == ENTRY else 1
            if not present:
                total = 0.0  # Entries cancel exits, but not to the last bit.
            at_risk[k] = total


@scan
def time_factors(
    first: int,
    last: int,
    offsets: Ints,
    marks: Bytes,
    status: Bytes,
    size: Floats,
    survival_power: int,
    at_risk_power: int,
    at_risk: OutFloats,
) -> None:
    """Replace the weight at risk n by (N S(t-))^p / n^q, for powers from 0 to 2."""
    for segment in range(first, last):
        end = offsets[segment + 1]
        survivors = above = below = size[segment]
        for k in range(offsets[segment], end):
            now = at_risk[k]
            above, below = (survivors, now) if marks[k] else (above, below)
            kept = (at_risk[k + 1] if k + 1 < end else 0.0) / now
            survivors *= kept if status[k] < CENSORED else 1.0
            ratio = (above if survival_power else 1.0) / (below if at_risk_power else 1.0)
            at_risk[k] = ratio * ratio if survival_power == 2 else ratio
