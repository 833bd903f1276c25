"""The scans of concordance beside the rank tree.

An event's `event_weight` is its weight times the pair factor of its time; other rows have none.
"""

import numpy as np

from survframe.kernels.arrays import Bytes, Floats, Indices, Ints, OutFloats, OutInts
from survframe.kernels.compile import helper, or_one, scan, span
from survframe.kernels.counting import scatter
from survframe.kernels.intrinsics import either, leading_zeros

_SPARSE = 1 << 16  # A hash table this large has little to gain from more empty slots.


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
    levels: int,
    weight: Floats,
    frequency: Floats,
    event_weight: Floats,
    tied_time: OutFloats,
    tied_both: OutFloats,
) -> None:
    """Count the pairs of events at one time. With no `rank`, no two scores are equal."""
    longest = ready = 0
    for segment in range(first, last):
        longest = max(longest, offsets[segment + 1] - offsets[segment])
    room = levels if levels <= _SPARSE else 1 << _table_bits(min(longest, levels))
    keys, masses = np.empty(room, np.int64), np.empty(room)
    for segment in range(first, last):
        begin, end = offsets[segment], offsets[segment + 1]
        unequal = equal = 0.0
        start = begin
        while start < end:
            stop = start + 1
            while not run_starts[np.uint64(stop)]:
                stop += 1
            if stop - start > 1 and event_weight[start]:
                if levels <= _SPARSE:
                    for k in span(start, stop if levels else start):
                        masses[np.uint32(rank[k])] = 0.0
                    pairs = _pairs_in_block(
                        start, stop, rank, weight, event_weight, masses, None, 0
                    )
                else:
                    width = _table_bits(min(stop - start, levels))
                    while ready < 1 << width:
                        keys[ready], ready = -1, ready + 1
                    pairs = _pairs_in_block(
                        start, stop, rank, weight, event_weight, masses, keys, width
                    )
                unequal, equal = unequal + pairs[0], equal + pairs[1]
            start = stop
        if len(frequency):
            for k in range(begin, end):
                equal += event_weight[k] * (weight[k] / frequency[k]) * (frequency[k] - 1) / 2
        tied_time[segment], tied_both[segment] = unequal, equal


@helper
def _table_bits(keys: int) -> int:
    return 64 - leading_zeros(min(4 * keys, _SPARSE + keys + keys // 4))


@helper
def _slot(block: int, rank: int, keys: OutInts, width: int, masses: OutFloats) -> np.uint64:
    """A rank's place in a hash table. What other blocks left there counts as empty."""
    key, slot = block << 32 | rank, scatter(rank, width)
    while (keys[slot] >> 32 == block) & (keys[slot] != key):
        slot = (slot + np.uint64(1)) & np.uint64((1 << width) - 1)
    keys[slot], masses[slot] = key, either(keys[slot] == key, masses[slot], 0.0)
    return slot


@helper
def _pairs_in_block(
    start: int,
    stop: int,
    rank: Indices,
    weight: Floats,
    event_weight: Floats,
    masses: OutFloats,
    keys: OutInts | None,
    width: int,
) -> tuple[float, float]:
    """Those of unequal and of equal scores. With no `keys`, `masses` has room for every rank."""
    unequal = equal = passed = same = 0.0
    for k in span(start, stop):
        if len(rank):
            slot = (
                np.uint64(rank[k]) if keys is None else _slot(start, rank[k], keys, width, masses)
            )
            same = masses[slot]
            masses[slot] = same + or_one(weight, k)
        unequal += event_weight[k] * (passed - same)
        equal += event_weight[k] * same
        passed += or_one(weight, k)
    return unequal, equal


@scan
def centre_wins(
    first: int,
    last: int,
    offsets: Ints,
    run_starts: Bytes,
    backward: bool,
    mass: Floats,
    count_by: Floats,
    behind: Floats,
    share: Floats,
    scale: Floats,
    wins: Floats,
    onto: Floats,
    centred: OutFloats,
) -> None:
    """Add `count_by * scale * (wins - share * mass passed)` `onto` something, or nothing."""
    for segment in range(first, last):
        begin, end = offsets[segment], offsets[segment + 1]
        running = passed = behind[segment]
        own_scale, own_share = scale[segment], share[segment]
        for step in range(end - begin):
            k = np.uint64(end - 1 - step if backward else begin + step)
            passed = either(run_starts[k + np.uint64(backward)] > 0, running, passed)
            running += or_one(mass, k)
            own = or_one(count_by, k) * own_scale * (wins[k] - own_share * passed)
            centred[k] = own + onto[k] if len(onto) else own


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
