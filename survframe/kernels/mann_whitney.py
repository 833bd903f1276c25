"""The weighted Mann-Whitney pass behind every AUC at a horizon, and its influence function.

A record before its group's `cut` has its `case` mass, and before `control_cut` its `control` mass.
From `control_cut` on it is a control of mass `late * late_scale`. So one set of arrays serves
every horizon.
"""

from typing import Any

import numpy as np

from survframe.kernels.arrays import Bytes, Floats, Index, Indices, Ints, OutFloats
from survframe.kernels.compile import coming, helper, or_one, scan, span, summing_helper
from survframe.kernels.intrinsics import either, prefetch

_ONE = np.uint64(1)


@helper
def _masses(
    k: int,
    record: Index,
    case: Floats,
    control: Floats,
    late: Floats,
    late_scale: float,
    cut: int,
    control_cut: int,
) -> tuple[float, float]:
    as_control = or_one(late, k) * late_scale * (record >= control_cut)
    if len(control):
        as_control += control[k] * (record < control_cut)
    return case[k] * (record < cut), as_control


@scan
def write_masses(
    first: int,
    last: int,
    offsets: Ints,
    case: Floats,
    control: Floats,
    late: Floats,
    late_scale: Floats,
    cut: Ints,
    control_cut: Ints,
    masses: OutFloats,
) -> None:
    for group in range(first, last):
        scale, until, control_until = late_scale[group], cut[group], control_cut[group]
        for k in span(offsets[group], offsets[group + 1]):
            a, b = _masses(k, np.int64(k), case, control, late, scale, until, control_until)
            masses[k] = a + b


@scan
def sum_masses(
    first: int,
    last: int,
    offsets: Ints,
    records: Indices,
    case: Floats,
    control: Floats,
    late: Floats,
    late_scale: Floats,
    cut: Ints,
    control_cut: Ints,
    cases: OutFloats,
    controls: OutFloats,
) -> None:
    for group in range(first, last):
        own = (case, control, late, late_scale[group], cut[group], control_cut[group])
        cases[group], controls[group] = _sum_masses(
            offsets[group], offsets[group + 1], records, own
        )


@summing_helper
def _sum_masses(begin: int, end: int, records: Indices, masses: Any) -> tuple[float, float]:
    cases = controls = 0.0
    for k in span(begin, end):
        a, b = _masses(k, records[k], *masses)
        cases, controls = cases + a, controls + b
    return cases, controls


@scan
def count_wins(
    first: int,
    last: int,
    offsets: Ints,
    run_starts: Bytes,
    records: Indices,
    case: Floats,
    control: Floats,
    late: Floats,
    late_scale: Floats,
    cut: Ints,
    control_cut: Ints,
    wins: OutFloats,
    cases: OutFloats,
    controls: OutFloats,
    placements: OutFloats,
) -> None:
    """Pass over masses in the order of the score, whose ties `run_starts` shows.

    If there is room, each of `records` gets its placement: the mass of the other side that is
    below it, and half of what is level with it. `cases` and `controls` are the masses below each
    segment, and become those up to its end.
    """
    for group in range(first, last):
        scale, until, control_until = late_scale[group], cut[group], control_cut[group]
        cases_below, controls_below = cases[group], controls[group]
        won = own_cases = own_controls = tied_cases = tied_controls = 0.0
        unplaced = np.uint64(offsets[group])
        for k in span(offsets[group], offsets[group + 1]):
            a, b = _masses(k, records[k], case, control, late, scale, until, control_until)
            tied_cases, tied_controls = tied_cases + a, tied_controls + b
            if not run_starts[k + _ONE]:
                continue
            beaten = controls_below + (own_controls + tied_controls / 2)
            beating = cases_below + (own_cases + tied_cases / 2)
            won += tied_cases * beaten
            own_cases, own_controls = own_cases + tied_cases, own_controls + tied_controls
            tied_cases = tied_controls = 0.0
            if not len(placements):
                continue
            prefetch(placements, coming(records, k))
            placements[np.uint32(records[k])] = either(a > 0, beaten, beating)
            while unplaced < k:
                prefetch(placements, coming(records, unplaced))
                is_case = (records[unplaced] < until) & (case[unplaced] > 0)
                placements[np.uint32(records[unplaced])] = either(is_case, beaten, beating)
                unplaced += _ONE
            unplaced = k + _ONE
        wins[group] = won
        cases[group], controls[group] = cases_below + own_cases, controls_below + own_controls


@scan
def centre_placements(
    first: int,
    last: int,
    offsets: Ints,
    case: Floats,
    control: Floats,
    late: Floats,
    late_scale: Floats,
    cut: Ints,
    control_cut: Ints,
    auc: Floats,
    cases: Floats,
    controls: Floats,
    shares: Floats,
    placements: OutFloats,
) -> None:
    """Turn placements, in the order of time, into influences with G held fixed.

    `shares` is the share of one pair in the area.
    """
    for group in range(first, last):
        scale, until, control_until = late_scale[group], cut[group], control_cut[group]
        per_pair = shares[group]
        of_case, of_control = auc[group] * controls[group], (1 - auc[group]) * cases[group]
        for k in span(offsets[group], offsets[group + 1]):
            a, b = _masses(k, np.int64(k), case, control, late, scale, until, control_until)
            placements[k] = (
                a * (placements[k] - of_case) + b * (of_control - placements[k])
            ) * per_pair
