"""The scans of concordance beside the rank tree.

An event's `event_weight` is its weight times the pair factor of its time; other rows have none.
"""

from functools import partial

import numpy as np

from survframe.kernels.arrays import Bytes, Floats, Indices, Ints, OutFloats
from survframe.kernels.compile import or_one, scan, span
from survframe.kernels.intrinsics import either
from survframe.kernels.rank_tree import Pass
from survframe.kernels.threads import in_parallel


@scan
def keep_status(
    first: int,
    last: int,
    offsets: Ints,
    cut: Ints,
    status: Bytes,
    kept: int,
    weight: Floats,
    factor: Floats,
    event_weight: OutFloats,
) -> None:
    for segment in range(first, last):
        for k in span(offsets[segment], cut[segment]):
            value = or_one(weight, k) * or_one(factor, k)
            event_weight[k] = value if status[k] == kept else 0.0
        for k in span(cut[segment], offsets[segment + 1]):
            event_weight[k] = 0.0


@scan
def count_tied_events(
    first: int,
    last: int,
    offsets: Ints,
    run_starts: Bytes,
    rank: Indices,
    weight: Floats,
    frequency: Floats,
    event_weight: Floats,
    by_rank: OutFloats,
    tied_time: OutFloats,
    tied_both: OutFloats,
) -> None:
    """Count the pairs of events at one time. `by_rank` is all zeros. A rank of -1 is unique."""
    for segment in range(first, last):
        begin, end = offsets[segment], offsets[segment + 1]
        unequal = equal = 0.0
        start = begin
        while start < end:
            stop = start + 1
            while not run_starts[stop]:
                stop += 1
            if stop - start > 1 and event_weight[start]:
                passed = 0.0
                for k in span(start, stop):
                    same = 0.0
                    if rank[k] >= 0:
                        same = by_rank[np.uint64(offsets[first] + rank[k])]
                        by_rank[np.uint64(offsets[first] + rank[k])] = same + or_one(weight, k)
                    unequal += event_weight[k] * (passed - same)
                    equal += event_weight[k] * same
                    passed += or_one(weight, k)
                for k in span(start, stop):
                    if rank[k] >= 0:
                        by_rank[np.uint64(offsets[first] + rank[k])] = 0.0
            start = stop
        if len(frequency):
            for k in range(begin, end):
                equal += event_weight[k] * (weight[k] / frequency[k]) * (frequency[k] - 1) / 2
        tied_time[segment], tied_both[segment] = unequal, equal


def centre_both(
    rows: tuple[Ints, Bytes],
    passes: tuple[Pass, Pass],
    share: Floats,
    scale: Floats,
    wins: tuple[OutFloats, OutFloats],
) -> None:
    """Centre the wins of the two passes: of each record as an event, and as a partner."""
    events, partners = passes
    as_event = partial(centre_wins, *rows, *events[1:], share, scale, events.backward, wins[0])
    as_partner = partial(
        centre_wins, *rows, *partners[1:], 1 - share, -scale, partners.backward, wins[1]
    )
    in_parallel((as_event, as_partner), len(wins[0]))


@scan
def centre_wins(
    first: int,
    last: int,
    offsets: Ints,
    run_starts: Bytes,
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
            passed = either(run_starts[k + np.uint64(backward)] > 0, running, passed)
            running += or_one(mass, k)
            wins[k] = or_one(count_by, k) * own_scale * (wins[k] - own_share * passed)


@scan
def sum_rank_variances(
    first: int,
    last: int,
    offsets: Ints,
    run_starts: Bytes,
    rank: Indices,
    weight: Floats,
    event_weight: Floats,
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
            events += event_weight[k] * event_weight[k] / added
            if run_starts[k] and events:
                total += events * spread / at_risk
                events = 0.0
        variance[segment] = total
