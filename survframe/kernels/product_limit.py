"""The Kaplan-Meier curve, with its counts."""

import math

from survframe.kernels.arrays import Bytes, Floats, Ints, OutFloats, OutInts
from survframe.kernels.compile import or_one, scan, span
from survframe.kernels.records import CENSORED, EVENT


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
    n_censored: OutInts,
    survival: OutFloats,
    se: OutFloats,
) -> None:
    """Fill a row for each of the times that start at `records`, which `offsets` divides."""
    for stratum in range(first, last):
        end, at_risk = strata[stratum + 1], 0.0
        for time in range(offsets[stratum + 1] - 1, offsets[stratum] - 1, -1):
            events = censored = 0.0
            for k in span(records[time], end):
                at_risk += or_one(count, k)
                events += or_one(count, k) * (status[k] == EVENT)
                censored += or_one(count, k) * (status[k] == CENSORED)
            n_risk[time], n_events[time], n_censored[time] = at_risk, events, censored
            end = records[time]
        product, greenwood = 1.0, 0.0
        for time in span(offsets[stratum], offsets[stratum + 1]):
            n, spared = float(n_risk[time]), float(n_risk[time] - n_events[time])
            product *= spared / n
            greenwood += n_events[time] / (n * spared)
            survival[time], se[time] = product, product * math.sqrt(greenwood)
