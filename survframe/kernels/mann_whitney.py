"""The weighted Mann-Whitney pass behind every AUC at a horizon, and its influence function.

An entry before its group's `cut` has its `case` mass, and before `control_cut` its `control` mass.
From `control_cut` on it is a control of mass `late * late_scale`. So one set of arrays serves
every horizon.
"""

import numpy as np

from survframe.kernels.arrays import Bytes, Floats, Index, Indices, Ints, OutFloats
from survframe.kernels.compile import coming, helper, or_one, scan, span
from survframe.kernels.intrinsics import either, prefetch
from survframe.kernels.risk_sets import CENSORED, NEW_TIME

_ONE = np.uint64(1)


@helper
def _masses(
    k: int,
    entry: Index,
    case: Floats,
    control: Floats,
    late: Floats,
    late_scale: float,
    cut: int,
    control_cut: int,
) -> tuple[float, float]:
    as_control = or_one(late, k) * late_scale * (entry >= control_cut)
    if len(control):
        as_control += control[k] * (entry < control_cut)
    return case[k] * (entry < cut), as_control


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
    cases: OutFloats,
    controls: OutFloats,
) -> None:
    for group in range(first, last):
        scale, until, control_until = late_scale[group], cut[group], control_cut[group]
        for k in span(offsets[group], offsets[group + 1]):
            cases[k], controls[k] = _masses(
                k, np.int64(k), case, control, late, scale, until, control_until
            )


@scan
def count_wins(
    first: int,
    last: int,
    offsets: Ints,
    marks: Bytes,
    entries: Indices,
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
    """Pass over masses in the order of the score, whose ties `marks` shows.

    If there is room, each of `entries` gets its placement: the mass of the other side that is
    below it, and half of what is level with it.
    """
    for group in range(first, last):
        scale, until, control_until = late_scale[group], cut[group], control_cut[group]
        won = cases_below = controls_below = tied_cases = tied_controls = 0.0
        unplaced = np.uint64(offsets[group])
        for k in span(offsets[group], offsets[group + 1]):
            a, b = _masses(k, entries[k], case, control, late, scale, until, control_until)
            tied_cases, tied_controls = tied_cases + a, tied_controls + b
            if not marks[k + _ONE]:
                continue
            beaten, beating = controls_below + tied_controls / 2, cases_below + tied_cases / 2
            won += tied_cases * beaten
            cases_below, controls_below = cases_below + tied_cases, controls_below + tied_controls
            tied_cases = tied_controls = 0.0
            while len(placements) and unplaced <= k:
                prefetch(placements, coming(entries, unplaced))
                is_case = (entries[unplaced] < until) & (case[unplaced] > 0)
                placements[np.uint32(entries[unplaced])] = either(is_case, beaten, beating)
                unplaced += _ONE
        wins[group], cases[group], controls[group] = won, cases_below, controls_below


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
    placements: OutFloats,
) -> None:
    """Turn placements, in the order of time, into each entry's influence with G held fixed."""
    for group in range(first, last):
        scale, until, control_until = late_scale[group], cut[group], control_cut[group]
        per_pair = 1 / (cases[group] * controls[group])
        of_case, of_control = auc[group] * controls[group], (1 - auc[group]) * cases[group]
        for k in span(offsets[group], offsets[group + 1]):
            a, b = _masses(k, np.int64(k), case, control, late, scale, until, control_until)
            placements[k] = (
                a * (placements[k] - of_case) + b * (of_control - placements[k])
            ) * per_pair


@scan
def add_censoring_term(
    first: int,
    last: int,
    offsets: Ints,
    cut: Ints,
    marks: Bytes,
    status: Bytes,
    weight: Floats,
    at_risk: Floats,
    totals: Floats,
    terms: OutFloats,
) -> None:
    """Add to the terms of a weighted sum, which come to `totals`, the influence of estimating G."""
    for group in range(first, last):
        later, expected, censored = totals[group], 0.0, 0.0
        start = np.uint64(offsets[group])
        for k in span(offsets[group], cut[group]):
            later -= terms[k]
            censored += or_one(weight, k) * (status[k] == CENSORED)
            if marks[k + _ONE] != NEW_TIME:
                continue
            inverse = 1 / at_risk[start]
            share = later * inverse
            expected += share * censored * inverse
            censored = 0.0
            while start <= k:
                own = share * (status[start] == CENSORED)
                terms[start] += or_one(weight, start) * (own - expected)
                start += _ONE
        for k in span(int(start), offsets[group + 1]):
            terms[k] -= or_one(weight, k) * expected
