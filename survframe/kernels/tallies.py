"""Count the subjects on each side of a comparison."""

import numpy as np

from survframe.kernels.arrays import Bytes, Floats, Indices, Ints, OutFloats, OutInts
from survframe.kernels.compile import scan, span, summing_helper
from survframe.kernels.records import ENTRY, EVENT


@scan
def count_subjects(
    first: int,
    last: int,
    offsets: Ints,
    strata_by_group: Ints,
    strata: Ints,
    cut: Ints,
    status: Bytes,
    early: int,
    late: bool,
    order: Indices,
    frequency: Floats,
    cluster: Indices,
    most: int,
    counts: OutFloats,
) -> None:
    """Count the rows of status `early` before each cut and, if `late`, all rows from it on.

    Given `cluster`, count their clusters. Given `most`, stop there. Without it, leave out the rows
    that have yet to enter.
    """
    seen = np.zeros(most, np.int32)
    for group in range(first, last):
        count = 0
        for stratum in range(strata_by_group[group], strata_by_group[group + 1]):
            until = cut[stratum]
            records = span(strata[stratum], strata[stratum + 1] if late else until)
            if not (most or len(frequency)):
                for k in span(strata[stratum], until):
                    count += status[k] == early
                for k in span(until, strata[stratum + 1] if late else until):
                    count += 1 - 2 * (status[k] == ENTRY)
                continue
            for k in records:
                if np.int64(k) >= until and status[k] == ENTRY:
                    count -= 0 if most else int(frequency[order[k]])
                    continue
                if np.int64(k) < until and status[k] != early:
                    continue
                if most and count >= most:
                    break
                if not len(cluster):
                    count += int(frequency[order[k]]) if len(frequency) else 1
                    continue
                seen[count], place = cluster[order[k]], 0
                while seen[place] != seen[count]:
                    place += 1
                count += place == count
        counts[group] = count


@scan
def find_comparable(
    first: int,
    last: int,
    offsets: Ints,
    run_starts: Bytes,
    status: Bytes,
    partners_from: OutInts,
    events_until: OutInts,
) -> None:
    """Find the end of each stratum's first block of events, and the start of its last block."""
    for stratum in range(first, last):
        begin, end = offsets[stratum], offsets[stratum + 1]
        k = begin
        while k < end and (k == begin or status[k - 1] != EVENT or not run_starts[k]):
            k += 1
        partners_from[stratum], k = k, max(end - 1, begin)
        while not run_starts[k]:
            k -= 1
        events_until[stratum] = k


@summing_helper
def _sum_powers(
    begin: int, cut: int, end: int, status: Bytes, early: int, weight: Floats, frequency: Floats
) -> tuple[float, float]:
    total = squares = 0.0
    for k in span(begin, end):
        own = weight[k] if (status[k] == early) | (np.int64(k) >= cut) else 0.0
        total += own
        squares += own * abs(own) / frequency[k] if len(frequency) else own * abs(own)
    return total, squares


@scan
def count_effective(
    first: int,
    last: int,
    offsets: Ints,
    strata_by_group: Ints,
    strata: Ints,
    cut: Ints,
    status: Bytes,
    early: int,
    late: bool,
    weight: Floats,
    frequency: Floats,
    counts: OutFloats,
) -> None:
    """Kish's effective number of the rows that `count_subjects` counts."""
    for group in range(first, last):
        total = squares = 0.0
        for stratum in range(strata_by_group[group], strata_by_group[group + 1]):
            end = strata[stratum + 1] if late else cut[stratum]
            sums = _sum_powers(strata[stratum], cut[stratum], end, status, early, weight, frequency)
            total, squares = total + sums[0], squares + sums[1]
        counts[group] = total / squares * total
