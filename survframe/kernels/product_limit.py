"""Product-limit estimates: a whole curve, and the risk at one time."""

import math

from survframe.kernels.arrays import Bytes, Floats, Ints, OutFloats, OutInts
from survframe.kernels.compile import or_one, scan, span
from survframe.kernels.intrinsics import either
from survframe.kernels.risk_sets import CENSORED, EVENT


@scan
def tabulate(
    first: int,
    last: int,
    offsets: Ints,
    entries: Ints,
    strata: Ints,
    status: Bytes,
    count: Floats,
    n_risk: OutInts,
    n_events: OutInts,
    n_censored: OutInts,
    survival: OutFloats,
    se: OutFloats,
) -> None:
    """Fill a row for each of the times that start at `entries`, which `offsets` divides."""
    for stratum in range(first, last):
        end, at_risk = strata[stratum + 1], 0.0
        for time in range(offsets[stratum + 1] - 1, offsets[stratum] - 1, -1):
            events = censored = 0.0
            for k in span(entries[time], end):
                at_risk += or_one(count, k)
                events += or_one(count, k) * (status[k] == EVENT)
                censored += or_one(count, k) * (status[k] == CENSORED)
            n_risk[time], n_events[time], n_censored[time] = at_risk, events, censored
            end = entries[time]
        product, greenwood = 1.0, 0.0
        for time in span(offsets[stratum], offsets[stratum + 1]):
            n, spared = float(n_risk[time]), float(n_risk[time] - n_events[time])
            product *= spared / n
            greenwood += n_events[time] / (n * spared)
            survival[time], se[time] = product, product * math.sqrt(greenwood)


@scan
def risk_at(
    first: int,
    last: int,
    offsets: Ints,
    cut: Ints,
    status: Bytes,
    at_risk: Floats,
    survivals: OutFloats,
    risks: OutFloats,
    variances: OutFloats,
) -> None:
    """At each cut: the survival of all causes, and the Aalen-Johansen risk with its variance.

    Tied events can leave one by one, as their terms telescope. With one cause the risk is
    1 - Kaplan-Meier and the variance Greenwood's.
    """
    for stratum in range(first, last):
        end = offsets[stratum + 1]
        survival = risk = variance = 0.0
        for _ in range(2):  # The variance needs the final risk.
            final, survival, risk, variance = risk, 1.0, 0.0, 0.0
            for k in span(offsets[stratum], cut[stratum]):
                left = at_risk[k + 1] if k + 1 < end else 0.0
                ends, is_event = status[k] < CENSORED, status[k] == EVENT
                kept = either(ends, left / at_risk[k], 1.0)
                risk += survival * (1 - kept) * is_event
                survival *= kept
                if left > 0:
                    variance += (risk + survival * is_event - final) ** 2 * (1 - kept) / left
        survivals[stratum], risks[stratum], variances[stratum] = survival, risk, variance
