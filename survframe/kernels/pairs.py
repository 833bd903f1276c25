"""The scans of concordance beside the rank tree.

An event's `pull` is its weight times the pair factor of its time; other rows have none.
"""

from survframe.kernels.arrays import Bytes, Floats, Indices, Ints, OutFloats
from survframe.kernels.compile import or_one, scan
from survframe.kernels.risk_sets import EVENT


@scan
def keep_events(
    first: int,
    last: int,
    offsets: Ints,
    cut: Ints,
    status: Bytes,
    weight: Floats,
    factor: Floats,
    pull: OutFloats,
) -> None:
    """Find the pull of the events before each segment's `cut`."""
    for segment in range(first, last):
        for k in range(offsets[segment], offsets[segment + 1]):
            value = or_one(weight, k) * or_one(factor, k)
            pull[k] = value if (status[k] == EVENT) & (k < cut[segment]) else 0.0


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
                for k in range(start, stop):
                    same = by_rank[begin + rank[k]]
                    unequal += pull[k] * (passed - same)
                    equal += pull[k] * same
                    passed += or_one(weight, k)
                    by_rank[begin + rank[k]] = same + or_one(weight, k)
                for k in range(start, stop):
                    by_rank[begin + rank[k]] = 0.0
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
        for step in range(end - begin):
            k = end - 1 - step if backward else begin + step
            passed = running if marks[k + backward] else passed
            running += or_one(mass, k)
            wins[k] = or_one(count_by, k) * scale[segment] * (wins[k] - share[segment] * passed)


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
            added, same = or_one(weight, k), by_rank[begin + rank[k]]
            spread += added * (at_risk - same) * (at_risk + same + added)
            at_risk += added
            by_rank[begin + rank[k]] = same + added
            events += pull[k] * pull[k] / added
            if marks[k] and events:
                total += events * spread / at_risk
                events = 0.0
        variance[segment] = total
