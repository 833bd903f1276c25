"""The influence of each record on a weighted sum, and of estimating its weights.

The terms of the sum are `mass * values`, which come to `totals`. Those before a cut carry the
weight of their own time, and the rest that of the cut. A row also gets `per_row` times its own
weight, and the result is times its stratum's scale.
"""

import numpy as np

from survframe.kernels.arrays import Bytes, Floats, Index, Ints, OutFloats
from survframe.kernels.compile import helper, or_one, scan, span
from survframe.kernels.records import CENSORED, NEW_TIME

_ONE = np.uint64(1)


@helper
def _at_risk(at_risk: Floats, k: Index, end: int) -> float:
    """Without weights, the weight at risk is a count of places."""
    return (at_risk[k] if np.int64(k) < end else 0.0) if len(at_risk) else 1.0 * (end - np.int64(k))


@scan
def through_censoring_hazard(
    first: int,
    last: int,
    offsets: Ints,
    cut: Ints,
    run_starts: Bytes,
    status: Bytes,
    weight: Floats,
    at_risk: Floats,
    mass: Floats,
    values: Floats,
    totals: Floats,
    per_row: Floats,
    scales: Floats,
    influence: OutFloats,
) -> None:
    """For the weights 1 / G, taking log G to move as the hazard of censoring does."""
    for stratum in range(first, last):
        later, expected, censored = totals[stratum], -per_row[stratum], 0.0
        start, end, scale = np.uint64(offsets[stratum]), offsets[stratum + 1], scales[stratum]
        for k in span(offsets[stratum], cut[stratum]):
            later -= mass[k] * or_one(values, k)
            censored += or_one(weight, k) * (status[k] == CENSORED)
            if run_starts[k + _ONE] != NEW_TIME:
                continue
            inverse = 1 / _at_risk(at_risk, start, end)
            share = later * inverse
            expected += share * censored * inverse
            censored = 0.0
            while start <= k:
                own = or_one(weight, start) * (share * (status[start] == CENSORED) - expected)
                influence[start] = scale * (mass[start] * or_one(values, start) + own)
                start += _ONE
        for k in span(int(start), end):
            influence[k] = scale * (mass[k] * or_one(values, k) - or_one(weight, k) * expected)


@helper
def _with_term(
    k: Index, weight: Floats, mass: Floats, values: Floats, slope: float, row: float
) -> float:
    own = or_one(weight, k)
    return mass[k] * or_one(values, k) + own * slope + max(own, 0.0) * row  # type: ignore[no-any-return]


@scan
def through_risk_sets(
    first: int,
    last: int,
    offsets: Ints,
    cut: Ints,
    run_starts: Bytes,
    status: Bytes,
    weight: Floats,
    at_risk: Floats,
    mass: Floats,
    values: Floats,
    totals: Floats,
    per_row: Floats,
    scales: Floats,
    influence: OutFloats,
    survival_power: int,
    at_risk_power: int,
) -> None:
    """For the weights S(t-)^p / n(t)^q, exactly."""
    for stratum in range(first, last):
        later, own, slope, row = totals[stratum], 0.0, 0.0, per_row[stratum]
        start, end, scale = np.uint64(offsets[stratum]), offsets[stratum + 1], scales[stratum]
        for k in span(offsets[stratum], cut[stratum]):
            own += mass[k] * or_one(values, k)
            if not run_starts[k + _ONE]:
                continue
            later -= own
            present, remaining = _at_risk(at_risk, start, end), _at_risk(at_risk, k + _ONE, end)
            through_survival = survival_power * later * (status[k] < CENSORED) * (remaining > 0)
            slope -= (at_risk_power * own + through_survival) / (present + (present == 0))
            while start <= k:
                influence[start] = scale * _with_term(start, weight, mass, values, slope, row)
                start += _ONE
            slope, own = slope + through_survival / (remaining + (remaining == 0)), 0.0
        present = _at_risk(at_risk, start, end)
        slope -= at_risk_power * later / present if present > 0 else 0.0
        for k in span(cut[stratum], end):
            influence[k] = scale * _with_term(k, weight, mass, values, slope, row)
