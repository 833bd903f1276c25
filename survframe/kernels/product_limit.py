"""The product-limit estimator, with its counts and errors.

A curve has a row for each of the times that start at `records`, which `offsets` divides.
"""

import math

import numpy as np

from survframe.kernels.arrays import Bytes, Floats, Indices, Ints, OutFloats, OutInts, OutMatrix
from survframe.kernels.compile import coming, helper, or_one, scan, span
from survframe.kernels.intrinsics import prefetch
from survframe.kernels.records import CENSORED, COMPETING, EVENT

# A variance that has cancelled to this share of its peak is only rounding.
_NOISE = 1e-11


@scan
def tabulate(
    first: int,
    last: int,
    offsets: Ints,
    records: Ints,
    strata: Ints,
    status: Bytes,
    count: Floats,
    n_risk: OutInts,
    n_events: OutInts,
    n_competing: OutInts,
    n_censored: OutInts,
    survival: OutFloats,
    se: OutFloats,
) -> None:
    """Count the rows and, if given room, find survival with Greenwood's error from the counts."""
    for stratum in range(first, last):
        end, at_risk = strata[stratum + 1], 0.0
        for time in range(offsets[stratum + 1] - 1, offsets[stratum] - 1, -1):
            events = censored = 0.0
            for k in span(records[time], end):
                at_risk += or_one(count, k)
                events += or_one(count, k) * (status[k] == EVENT)
                censored += or_one(count, k) * (status[k] == CENSORED)
            n_risk[time], n_events[time], n_censored[time] = at_risk, events, censored
            if len(n_competing):
                n_competing[time] = _weight_of(COMPETING, records[time], end, status, count)
            end = records[time]
        product, greenwood = 1.0, 0.0
        for time in span(offsets[stratum], offsets[stratum + 1] if len(survival) else 0):
            n, spared = float(n_risk[time]), float(n_risk[time] - n_events[time])
            product *= spared / n
            greenwood += n_events[time] / (n * spared)
            survival[time], se[time] = product, product * math.sqrt(greenwood)


@helper
def _weight_of(kind: int, begin: int, end: int, status: Bytes, weight: Floats) -> float:
    total = 0.0
    for k in span(begin, end):
        total += or_one(weight, k) * (status[k] == kind)
    return total


@scan
def aalen_johansen(
    first: int,
    last: int,
    offsets: Ints,
    records: Ints,
    strata: Ints,
    status: Bytes,
    weight: Floats,
    at_risk: Floats,
    copies: Floats,
    unit: Indices,
    units: OutMatrix,
    of_incidence: bool,
    estimate: OutFloats,
    se: OutFloats,
) -> None:
    """Survival S or incidence F, and its jackknife error, in one pass.

    Each independent unit has an influence x on F, an influence b on -log S, and a weight at risk
    r. A time moves these by one linear map for all units, and so moves their sums of products
    (`xx` to `rr`) at once. Only a unit that gains or loses a record then needs a correction.
    `units` holds what gives x and b from the running sums `drift_x` and `drift_b`, and r. Without
    `unit`, each record is `copies` units that are at risk from the start.
    """
    for stratum in range(first, last):
        begin, end, time = strata[stratum], strata[stratum + 1], offsets[stratum] - 1
        survival, incidence, competed = 1.0, 0.0, False
        xx = xb = bb = xr = br = rr = rr_rest = peak = 0.0
        drift_x = drift_b = jump_x = jump_b = 0.0
        for k in span(begin, end):
            own = or_one(weight, k) / or_one(copies, k)
            before = units[unit[k], 2] if len(unit) else 0.0
            if len(unit):  # An entry cancels the exit of a row that is not yet at risk.
                prefetch(units[coming(unit, k)], 0)
                units[unit[k], 2] = before + own
            rr, rr_rest = _resquare(rr, rr_rest, or_one(copies, k), before, before + own)
        while begin < end:
            stop = records[time + 1] if time + 1 < offsets[stratum + 1] else end
            if time >= offsets[stratum] and status[begin] <= EVENT:
                events = _weight_of(EVENT, begin, stop, status, weight)
                others = _weight_of(COMPETING, begin, stop, status, weight)
                after = begin
                while after < stop and status[after] <= EVENT:
                    after += 1
                n, spared = at_risk[begin], at_risk[after] if after < end else 0.0
                jump_x, jump_b = survival / n, 1 / spared if spared else 0.0
                rise, competed = jump_x * events, competed or others > 0
                step_x, step_b = rise / n, (events + others) / n * jump_b
                survival = jump_x * spared
                incidence = min(incidence + rise, 1.0) if spared or competed else 1.0
                drift_x, drift_b = drift_x + step_x + incidence * step_b, drift_b + step_b
                # The map is x -= rise b + step_x r, and then b -= step_b r.
                squares = rr + rr_rest
                xx -= rise * xb + step_x * xr
                xb, xr = xb - rise * bb - step_x * br, xr - rise * br - step_x * squares
                xx -= rise * xb + step_x * xr
                bb -= step_b * br
                xb, br = xb - step_b * xr, br - step_b * squares
                bb -= step_b * br
                peak = max(peak, xx if of_incidence else bb)
            for k in span(begin, stop):
                many = or_one(copies, k)
                own = or_one(weight, k) / many
                base_x, base_b, r = 0.0, 0.0, own
                if len(unit):
                    prefetch(units[coming(unit, k)], 0)
                    base_x, base_b, r = units[unit[k], 0], units[unit[k], 1], units[unit[k], 2]
                b = base_b - r * drift_b
                x = base_x - r * drift_x - incidence * b
                dx, db = own * jump_x * (status[k] == EVENT), own * jump_b * (status[k] <= EVENT)
                left = r - own
                xx += many * dx * (2 * x + dx)
                xb += many * (dx * (b + db) + x * db)
                bb += many * db * (2 * b + db)
                xr += many * (dx * left - x * own)
                br += many * (db * left - b * own)
                rr, rr_rest = _resquare(rr, rr_rest, many, r, left)
                if len(unit):
                    units[unit[k], 0] = base_x + dx + incidence * db - own * drift_x
                    units[unit[k], 1], units[unit[k], 2] = base_b + db - own * drift_b, left
            if time >= offsets[stratum]:
                variance = xx if of_incidence else bb
                error = math.sqrt(variance) if variance > _NOISE * peak else 0.0
                estimate[time] = incidence if of_incidence else survival
                se[time] = error if of_incidence else survival * error if survival else np.nan
            begin, time = stop, time + 1


@helper
def _resquare(
    total: float, rest: float, many: float, old: float, new: float
) -> tuple[float, float]:
    """Swap a square in a sum. `rest` keeps the rounding, as the sum falls from huge to tiny."""
    for term in (many * new * new, -many * old * old):
        rounded = total + term
        taken = rounded - total
        total, rest = rounded, rest + ((total - (rounded - taken)) + (term - taken))
    return total, rest
