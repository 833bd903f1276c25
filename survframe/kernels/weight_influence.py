"""The influence of each record on a weighted sum, and of estimating its weights.

The `terms` of the sum come to `totals`, and become the influences. Those before a cut carry the
weight of their own time, and the rest that of the cut. A row also gets `per_row` times its own
weight, and the result is times its stratum's scale.
"""

import numpy as np

from survframe.kernels.arrays import Bytes, Floats, Ints, OutFloats
from survframe.kernels.compile import helper, or_one, scan, span
from survframe.kernels.records import CENSORED, NEW_TIME, weight_at_risk

_ONE = np.uint64(1)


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
    totals: Floats,
    per_row: Floats,
    scales: Floats,
    terms: OutFloats,
) -> None:
    """For the weights 1 / G, taking log G to move as the hazard of censoring does."""
    for stratum in range(first, last):
        later, expected, censored = totals[stratum], -per_row[stratum], 0.0
        start, end, scale = np.uint64(offsets[stratum]), offsets[stratum + 1], scales[stratum]
        for k in span(offsets[stratum], cut[stratum]):
            later -= terms[k]
            censored += or_one(weight, k) * (status[k] == CENSORED)
            if run_starts[k + _ONE] != NEW_TIME:
                continue
            inverse = 1 / weight_at_risk(at_risk, start, end)
            share = later * inverse
            expected += share * censored * inverse
            censored = 0.0
            _add_hazard(span(start, k + _ONE), status, weight, share, expected, scale, terms)
            start = k + _ONE
        _add_hazard(span(start, end), status, weight, 0.0, expected, scale, terms)


@helper
def _add_hazard(
    records: range,
    status: Bytes,
    weight: Floats,
    share: float,
    expected: float,
    scale: float,
    terms: OutFloats,
) -> None:
    for k in records:
        terms[k] = scale * (
            terms[k] + or_one(weight, k) * (share * (status[k] == CENSORED) - expected)
        )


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
    totals: Floats,
    per_row: Floats,
    scales: Floats,
    terms: OutFloats,
    survival_power: int,
    at_risk_power: int,
) -> None:
    """For the weights S(t-)^p / n(t)^q, exactly."""
    for stratum in range(first, last):
        later, own, slope, row = totals[stratum], 0.0, 0.0, per_row[stratum]
        start, end, scale = np.uint64(offsets[stratum]), offsets[stratum + 1], scales[stratum]
        for k in span(offsets[stratum], cut[stratum]):
            own += terms[k]
            if not run_starts[k + _ONE]:
                continue
            later -= own
            present = weight_at_risk(at_risk, start, end)
            remaining = weight_at_risk(at_risk, k + _ONE, end)
            through_survival = survival_power * later * (status[k] < CENSORED) * (remaining > 0)
            slope -= (at_risk_power * own + through_survival) / (present + (present == 0))
            _add_slope(span(start, k + _ONE), weight, slope, row, scale, terms)
            start = k + _ONE
            slope, own = slope + through_survival / (remaining + (remaining == 0)), 0.0
        present = weight_at_risk(at_risk, start, end)
        slope -= at_risk_power * later / present if present > 0 else 0.0
        _add_slope(span(cut[stratum], end), weight, slope, row, scale, terms)


@helper
def _add_slope(
    records: range, weight: Floats, slope: float, row: float, scale: float, terms: OutFloats
) -> None:
    for k in records:
        own = or_one(weight, k)
        terms[k] = scale * (terms[k] + own * slope + max(own, 0.0) * row)
