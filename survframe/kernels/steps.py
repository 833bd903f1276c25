"""Scans between records and the steps of a curve over the event times.

A step's cut follows the record that `closes` it, and `steps` divides the steps among the strata.
The loops go by record, not by step: the few records of a step would make a branch hard to predict.
"""

import numpy as np

from survframe.kernels.arrays import Bytes, Floats, Ints, OutBytes, OutFloats, OutInts
from survframe.kernels.compile import or_one, scan, span
from survframe.kernels.intrinsics import either
from survframe.kernels.records import CENSORED, EVENT, NEW_TIME, weight_at_risk

_ONE = np.uint64(1)


@scan
def mark_steps(
    first: int,
    last: int,
    offsets: Ints,
    since: Ints,
    until: Ints,
    run_starts: Bytes,
    status: Bytes,
    closes: OutBytes,
    counts: OutInts,
) -> None:
    """For each time with events, mark the last record that is not known to pass it."""
    for stratum in range(first, last):
        count = is_open = 0
        for k in span(since[stratum], until[stratum]):
            following = status[min(k + _ONE, np.uint64(len(status) - 1))]
            is_last = (run_starts[k + _ONE] == NEW_TIME) | (following == CENSORED)
            is_open |= status[k] == EVENT
            closes[k] = is_open & is_last
            count, is_open = count + (is_open & is_last), is_open & (not is_last)
        counts[stratum] = count


@scan
def sum_before_cuts(
    first: int,
    last: int,
    offsets: Ints,
    steps: Ints,
    closes: Bytes,
    values: Floats,
    sums: OutFloats,
) -> None:
    for stratum in range(first, last):
        k, step, end, total = np.uint64(offsets[stratum]), steps[stratum], steps[stratum + 1], 0.0
        while step < end:
            total += values[k]
            sums[np.uint64(step)] = total
            k, step = k + _ONE, step + closes[k]


@scan
def sum_after_records(
    first: int,
    last: int,
    offsets: Ints,
    steps: Ints,
    closes: Bytes,
    values: Floats,
    sums: OutFloats,
) -> None:
    for stratum in range(first, last):
        step, begin, total = steps[stratum + 1], steps[stratum], 0.0
        for k in range(offsets[stratum + 1] - 1, offsets[stratum] - 1, -1):
            if step > begin:
                closed = closes[np.uint64(k)]
                total, step = total + closed * values[np.uint64(step - 1)], step - closed
            sums[np.uint64(k)] = total


@scan
def count_cases(
    first: int,
    last: int,
    offsets: Ints,
    steps: Ints,
    closes: Bytes,
    since: Ints,
    cases: Floats,
    so_far: OutFloats,
    new: OutFloats,
) -> None:
    """At each cut: the cases so far, and those since the cut before, or else `since`."""
    for stratum in range(first, last):
        k, step, total, own = offsets[stratum], steps[stratum], 0.0, 0.0
        begin, end = since[stratum], steps[stratum + 1]
        while step < end:
            mass, closed = cases[np.uint64(k)], closes[np.uint64(k)]
            total, own = total + mass, own + mass * (k >= begin)
            so_far[np.uint64(step)], new[np.uint64(step)] = total, own
            k, step, own = k + 1, step + closed, own * (1 - closed)


@scan
def differentiate_cases(
    first: int,
    last: int,
    offsets: Ints,
    steps: Ints,
    closes: Bytes,
    since: Ints,
    cases: Floats,
    auc: Floats,
    loss: Floats,
    controls: Floats,
    own: OutFloats,
) -> None:
    """Add the cases' terms of the sum over the cuts of `auc * new - loss * so_far * controls`."""
    for stratum in range(first, last):
        step, begin, lost = steps[stratum + 1], steps[stratum], 0.0
        for k in range(offsets[stratum + 1] - 1, offsets[stratum] - 1, -1):
            if step > begin:
                at, closed = np.uint64(step - 1), closes[np.uint64(k)]
                lost, step = lost + closed * loss[at] * controls[at], step - closed
            if step < steps[stratum + 1]:
                earned = auc[np.uint64(step)] * (k >= since[stratum])
                own[np.uint64(k)] += cases[np.uint64(k)] * (earned - lost)


@scan
def count_passing(
    first: int,
    last: int,
    offsets: Ints,
    steps: Ints,
    closes: Bytes,
    run_starts: Bytes,
    weight: Floats,
    at_risk: Floats,
    size: Floats,
    inverse: Floats,
    cases: Floats,
    beaten: Floats,
    lower: Floats,
    changes: OutFloats,
    scale: OutFloats,
    controls: OutFloats,
    won: OutFloats,
) -> None:
    """At each cut: 1 / G, the mass of those who pass it, and that of the cases' wins over them.

    A case has `beaten` some of the weight that is later, and a record outranks the `lower` of the
    earlier cases, with ties as halves. A pair counts from its case's record up to its partner's.
    `inverse` is each record's 1 / G, and `changes` is room for what each adds to the wins.
    """
    for stratum in range(first, last):
        step, end, earlier, running, total = steps[stratum], offsets[stratum + 1], 0.0, 0.0, 0.0
        for k in span(offsets[stratum], end):
            earlier = either(run_starts[k] > 0, running, earlier)
            running += cases[k]
            changes[k] = cases[k] * beaten[k] - or_one(weight, k) * (earlier - lower[k])
            total += changes[k]
            if step < steps[stratum + 1]:
                at, left = np.uint64(step), weight_at_risk(at_risk, k + _ONE, end)
                own = inverse[k + _ONE] if left > 0 else 0.0
                scale[at], controls[at], won[at] = own, own * left, own * total
                step += closes[k]

        # The changes add up to 0. Where few are left, summing from the end keeps more digits.
        total, half = 0.0, size[stratum] / 2
        for record in range(end - 1, offsets[stratum] - 1, -1):
            at = np.uint64(step - 1)
            if step == steps[stratum] or controls[at] > scale[at] * half:
                break
            won[at], step = scale[at] * total, step - closes[np.uint64(record)]
            total -= changes[np.uint64(record)]


@scan
def differentiate_passing(
    first: int,
    last: int,
    offsets: Ints,
    steps: Ints,
    closes: Bytes,
    weight: Floats,
    cases: Floats,
    beaten: Floats,
    lower: Floats,
    ahead: Floats,
    gain: Floats,
    loss: Floats,
    scale: Floats,
    controls: Floats,
    won: Floats,
    own: OutFloats,
    passing: OutFloats,
) -> None:
    """The terms of the sum of `gain * won - loss * so_far * controls`, with `so_far` fixed.

    A pair in order gains `ahead` at its case's record, less `ahead` at its partner's. Here each
    record gets the part at its own record.
    """
    for stratum in range(first, last):
        step, so_far, if_lowest, of_scale = steps[stratum], 0.0, 0.0, 0.0
        for k in span(offsets[stratum], offsets[stratum + 1]):
            # The scale at a cut is the weight of time of the record there.
            own[k] = cases[k] * ahead[k] * beaten[k] + of_scale
            passing[k] = or_one(weight, k) * (if_lowest + ahead[k] * lower[k]) - of_scale
            so_far, of_scale = so_far + cases[k], 0.0
            if step < steps[stratum + 1]:
                at, closed = np.uint64(step), closes[k]
                if_lowest += closed * scale[at] * so_far * (gain[at] - loss[at])
                of_scale = closed * (gain[at] * won[at] - loss[at] * so_far * controls[at])
                step += closed
