"""Scans that turn rows sorted by time into risk sets.

The records of one time come in the order: competing events, events, entries, censorings. So those
from the censorings on are exactly the rows known to pass that time. Records that share a time and a
status form a block, and `run_starts` says where a block starts.
"""

import numpy as np

from survframe.kernels.arrays import (
    Bytes,
    Floats,
    Index,
    Indices,
    Ints,
    OutBytes,
    OutFloats,
    OutIndices,
    OutInts,
)
from survframe.kernels.compile import helper, kernel, or_one, scan, span
from survframe.kernels.intrinsics import either

COMPETING, EVENT, CENSORED, ENTRY = -1, 0, 1, 2
STATUSES = (COMPETING, EVENT, ENTRY, CENSORED)
SAME_BLOCK, NEW_BLOCK, NEW_TIME = 0, 1, 2
TIME_TOLERANCE = 1e-10

# Once entries have cancelled a sum to this share of its size, too few of its digits are left.
SWAMPED = 1e-10


@scan
def merge_near_times(
    first: int, last: int, offsets: Ints, time: Floats, run_starts: OutBytes
) -> None:
    """Join a time's run to the first one within its tolerance. Two whole numbers stay apart."""
    for segment in range(first, last):
        k, end = offsets[segment] + 1, offsets[segment + 1]
        while k < end:
            previous, value = time[np.uint64(k - 1)], time[np.uint64(k)]
            # One test, not two, as ties come at random and near ties are rare.
            if not min(value - previous, _slack(previous, value)) > 0:
                k += 1
                continue
            whole = previous if previous == np.floor(previous) else np.inf
            while k < end and _slack(previous, time[k]) > 0:
                if time[k] == np.floor(time[k]):
                    if time[k] > whole:
                        break
                    whole = time[k]
                run_starts[k] = SAME_BLOCK
                k += 1
            k += 1


@helper
def _slack(earlier: float, later: float) -> float:
    """How much farther apart two times could be, and still be one."""
    return TIME_TOLERANCE * max(abs(earlier), abs(later)) - (later - earlier)


@scan
def take_earliest(first: int, last: int, offsets: Ints, run_starts: Bytes, time: OutFloats) -> None:
    """Give all the records of a time the least of their values, which differ only by rounding."""
    k, end = offsets[first], offsets[last]
    while k < end:
        if (run_starts[np.uint64(k)] == NEW_TIME) | (
            time[np.uint64(k)] == time[np.uint64(max(k - 1, 0))]
        ):
            k += 1
            continue
        start, least = k, time[k]
        while run_starts[start] != NEW_TIME:
            start -= 1
            least = min(least, time[start])
        while run_starts[k] != NEW_TIME:
            least, k = min(least, time[k]), k + 1
        for each in range(start, k):
            time[each] = least


@scan
def fill_cells(
    first: int, last: int, offsets: Ints, cells: Ints, status: OutBytes, run_starts: OutBytes
) -> None:
    """Write out the blocks of records that are sorted by `cells`, of a time and then a status."""
    kinds = len(STATUSES)
    for block in range(first, last):
        own = STATUSES[cells[block] % kinds]
        for k in span(offsets[block], offsets[block + 1]):
            status[k], run_starts[k] = own, SAME_BLOCK
        is_same_time = block > 0 and cells[block - 1] // kinds == cells[block] // kinds
        run_starts[offsets[block]] = NEW_BLOCK if is_same_time else NEW_TIME


@scan
def mark_blocks(
    first: int,
    last: int,
    offsets: Ints,
    order: OutIndices,
    status: OutBytes,
    run_starts: OutBytes,
    spare: OutIndices,
) -> None:
    """Sort the rows of each time by status, given `run_starts` that are 1 where a time starts."""
    cursor = np.empty(4, np.int64)
    start = offsets[first]
    while start < offsets[last]:
        end = start + 1
        while not run_starts[np.uint64(end)]:
            end += 1
        if end - start > 1:
            _sort_by_status(start, end, order, status, run_starts, spare, cursor)
        run_starts[start] = NEW_TIME
        start = end


@helper
def _sort_by_status(
    start: int,
    end: int,
    order: OutIndices,
    status: OutBytes,
    run_starts: OutBytes,
    spare: OutIndices,
    cursor: OutInts,
) -> None:
    competing = ended = entered = 0
    for k in span(start, end):
        spare[k] = order[k]
        competing += status[k] < EVENT
        ended += status[k] < CENSORED
        entered += status[k] == ENTRY
    cursor[0], cursor[1] = start, start + competing
    cursor[2], cursor[3] = start + ended + entered, start + ended
    for k in span(start, end):
        kind = np.uint64(status[k] - COMPETING)
        order[np.uint64(cursor[kind])] = spare[k]
        cursor[kind] += 1
    for slot in (0, 1, 3, 2):
        if start < cursor[slot]:
            run_starts[start] = NEW_BLOCK
            for k in span(start, cursor[slot]):
                status[k] = slot + COMPETING
            start = cursor[slot]


@scan
def sign_entries(
    first: int,
    last: int,
    offsets: Ints,
    order: Indices,
    weight: Floats,
    rows: OutIndices,
    signed: OutFloats,
) -> None:
    """Find the row and the weight of each record, where `order` numbers entries after exits."""
    exits = len(order) // 2
    for k in span(offsets[first], offsets[last]):
        is_entry = order[k] >= exits
        rows[k] = order[k] - exits * is_entry
        signed[k] = or_one(weight, np.uint32(rows[k])) * (1 - 2 * is_entry)


@kernel
def join_episodes(
    order: Indices,
    run_starts: Bytes,
    status: Bytes,
    frequency: Floats,
    starts: OutInts,
    ends: OutInts,
    counts: OutFloats,
) -> int:
    """Cancel censorings against the entries of their run, and give other exits the oldest entry.

    `order` numbers exits after entries, so a run has its entries first. The result is how many
    pairs were written, or 0 if nothing cancelled.
    """
    rows, any_joined = len(status), False
    waiting, left = np.empty(rows, np.int32), np.empty(rows)
    oldest = newest = of_run = pairs = 0
    for k in range(len(order)):
        of_run, row = newest if run_starts[k] else of_run, order[k] - rows
        if row < 0:
            waiting[newest], left[newest] = order[k], or_one(frequency, order[k])
            newest += 1
            continue
        count = or_one(frequency, row)
        while count and newest > max(of_run, oldest) and status[row] == CENSORED:
            both, any_joined = min(count, left[newest - 1]), True
            count, left[newest - 1] = count - both, left[newest - 1] - both
            newest -= not left[newest - 1]
        while count and oldest < newest:
            both = min(count, left[oldest])
            starts[pairs], ends[pairs], counts[pairs] = waiting[oldest], row, both
            count, left[oldest], pairs = count - both, left[oldest] - both, pairs + 1
            oldest += not left[oldest]
    return pairs * any_joined


@scan
def count_at_risk(
    first: int, last: int, offsets: Ints, status: Bytes, weight: Floats, at_risk: OutFloats
) -> None:
    """The weight of each row and all after it."""
    for segment in range(first, last):
        if not len(weight):
            end = offsets[segment + 1]
            for entry in span(offsets[segment], end):
                at_risk[entry] = end - np.int64(entry)
            continue
        total, present = 0.0, 0
        for k in range(offsets[segment + 1] - 1, offsets[segment] - 1, -1):
            total += weight[k]
            present += -1 if status[k] == ENTRY else 1
            if not present:
                total = 0.0  # Entries cancel exits, but not to the last bit.
            at_risk[k] = total


@helper
def weight_at_risk(at_risk: Floats, k: Index, end: int) -> float:
    """Without weights, the weight at risk is a count of places."""
    return (at_risk[k] if np.int64(k) < end else 0.0) if len(at_risk) else 1.0 * (end - np.int64(k))


@scan
def time_factors(
    first: int,
    last: int,
    offsets: Ints,
    run_starts: Bytes,
    status: Bytes,
    size: Floats,
    survival_power: int,
    at_risk_power: int,
    at_risk: Floats,
    factors: OutFloats,
) -> None:
    """(N S(t-))^p / n^q, for powers from 0 to 2. `factors` may be `at_risk` itself."""
    for segment in range(first, last):
        survivors, before, factor, drops = size[segment], 0.0, 0.0, False
        end = offsets[segment + 1]
        for k in span(offsets[segment], end):
            now = weight_at_risk(at_risk, k, end)
            if run_starts[k]:
                survivors *= either(drops & (before != 0), now / before, 1.0)
                before, drops = now, status[k] < CENSORED
                ratio = (survivors if survival_power else 1.0) / (now if at_risk_power else 1.0)
                factor = ratio * ratio if survival_power == 2 else ratio
            factors[k] = factor if now else 0.0  # Else nobody with any weight is at risk.


@scan
def spare_censored(
    first: int, last: int, offsets: Ints, status: Bytes, earliest: Ints, cut: OutInts
) -> None:
    """Move each cut back over the censorings before it, but not past `earliest`."""
    for segment in range(first, last):
        k = cut[segment]
        while k > earliest[segment] and status[k - 1] == CENSORED:
            k -= 1
        cut[segment] = k
