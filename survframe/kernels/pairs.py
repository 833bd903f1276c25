"""The scans of concordance beside the rank tree.

An event's `pull` is its weight times the pair factor of its time; other rows have none.
"""

import numpy as np

from survframe.kernels.arrays import Bytes, Floats, Indices, Ints, OutFloats
from survframe.kernels.compile import or_one, scan, span
from survframe.kernels.intrinsics import either
from survframe.kernels.risk_sets import EVENT


@scan
def keep_events(
    first: int,
    last: int,
    offsets: Ints,
    cut: Ints,
    status: Bytes,
    weight: Floats,
    has_factor: bool,
    pull: OutFloats,
) -> None:
    """Find the pull of the events before each segment's `cut`, in place of their factor."""
    for segment in range(first, last):
        for k in span(offsets[segment], cut[segment]):
            value = or_one(weight, k) * (pull[k] if has_factor else 1.0)
            pull[k] = value if status[k] == EVENT else 0.0
        for k in span(cut[segment], offsets[segment + 1]):
            pull[k] = 0.0


@scan
def count_tied_events(
    first: int,
    last: int,
    offsets: Ints,
    marks: Bytes,
    rank: Indices,
    weight: Floats,
    frequency: Floats,
    pull: Floats,
    by_rank: OutFloats,
    tied_time: OutFloats,
    tied_both: OutFloats,
) -> None:
    """Count the pairs of events at one time. `by_rank` is a zero for each row."""
    for segment in range(first, last):
        begin, end = offsets[segment], offsets[segment + 1]
        unequal = equal = 0.0
        start = begin
        while start < end:
            stop = start + 1
            while not marks[stop]:
                stop += 1
            if stop - start > 1 and pull[start]:
                passed = 0.0
                for k in span(start, stop):
                    same = by_rank[np.uint64(offsets[first] + rank[k])]
                    unequal += pull[k] * (passed - same)
                    equal += pull[k] * same
                    passed += or_one(weight, k)
                    by_rank[np.uint64(offsets[first] + rank[k])] = same + or_one(weight, k)
                for k in span(start, stop):
                    by_rank[np.uint64(offsets[first] + rank[k])] = 0.0
            start = stop
        if len(frequency):
            for k in range(begin, end):
                equal += pull[k] * (weight[k] / frequency[k]) * (frequency[k] - 1) / 2
        tied_time[segment], tied_both[segment] = unequal, equal


@scan
def centre_wins(
    first: int,
    last: int,
    offsets: Ints,
    marks: Bytes,
    mass: Floats,
    count_by: Floats,
    share: Floats,
    scale: Floats,
    backward: bool,
    wins: OutFloats,
) -> None:
    """Turn a sweep's wins into `count_by * scale * (wins - share * mass passed)`."""
    for segment in range(first, last):
        begin, end = offsets[segment], offsets[segment + 1]
        running = passed = 0.0
        own_scale, own_share = scale[segment], share[segment]
        for step in range(end - begin):
            k = np.uint64(end - 1 - step if backward else begin + step)
            passed = either(marks[k + np.uint64(backward)] > 0, running, passed)
            running += or_one(mass, k)
            wins[k] = or_one(count_by, k) * own_scale * (wins[k] - own_share * passed)


@scan
def sum_rank_variances(
    first: int,
    last: int,
    offsets: Ints,
    marks: Bytes,
    rank: Indices,
    weight: Floats,
    pull: Floats,
    by_rank: OutFloats,
    variance: OutFloats,
) -> None:
    """The variance of the Cox score at 0. `by_rank` is a zero for each row."""
    for segment in range(first, last):
        begin = offsets[segment]
        # `spread` is a third of n^3 less the cubes of the tied masses, kept without subtracting.
        at_risk = spread = events = total = 0.0
        for k in range(offsets[segment + 1] - 1, begin - 1, -1):
            added, same = or_one(weight, k), by_rank[np.uint64(begin + rank[k])]
            spread += added * (at_risk - same) * (at_risk + same + added)
            at_risk += added
            by_rank[np.uint64(begin + rank[k])] = same + added
            events += pull[k] * pull[k] / added
            if marks[k] and events:
                total += events * spread / at_risk
                events = 0.0
        variance[segment] = total
