"""The sums of a weighted log-rank test, in time proportional to rows times arms."""

import numpy as np

from survframe.kernels.arrays import Bytes, Floats, Indices, Ints, OutMatrix
from survframe.kernels.compile import interrupted, or_one, scan, span
from survframe.kernels.intrinsics import either
from survframe.kernels.records import EVENT


@scan
def compare_arms(
    first: int,
    last: int,
    offsets: Ints,
    strata_by_group: Ints,
    strata: Ints,
    cut: Ints,
    run_starts: Bytes,
    status: Bytes,
    arm: Indices,
    weight: Floats,
    time_weight: Floats,
    observed: OutMatrix,
    expected: OutMatrix,
    overlap: OutMatrix,
    magnitude: OutMatrix,
) -> None:
    """Let each record collect, as it leaves, what has built up while it was at risk.

    `overlap` plus its transpose is minus the covariance of two arms. `magnitude` is the size of
    an arm's terms before entries cancel exits, which bounds its rounding.
    """
    arms = observed.shape[1]
    in_arm = np.zeros(arms)
    for group in span(first, last):
        for stratum in range(strata_by_group[group], strata_by_group[group + 1]):
            at_risk = hazard = spread = counted = 0.0
            for k in span(strata[stratum], strata[stratum + 1]):
                in_arm[np.uint32(arm[k])] += or_one(weight, k)
                at_risk += or_one(weight, k)
            for k in span(strata[stratum], strata[stratum + 1]):
                if interrupted(k, arms):
                    return
                if run_starts[k]:
                    events, end = or_one(weight, k), np.int64(k) + 1
                    while not run_starts[np.uint64(end)]:
                        events += or_one(weight, end)
                        end += 1
                    counts = (status[k] == EVENT) & (np.int64(k) < cut[stratum])
                    counted = either(counts, or_one(time_weight, k), 0.0)
                    each = counted / max(at_risk, 1.0)
                    hazard += each * events
                    spread += each * each * events * (at_risk - events) / max(at_risk - 1, 1.0)
                own, leaving = np.uint32(arm[k]), or_one(weight, k)
                in_arm[own] -= leaving
                at_risk -= leaving
                observed[group, own] += leaving * counted
                expected[group, own] += leaving * hazard
                magnitude[group, own] += abs(leaving * spread * (at_risk - in_arm[own]))
                for other in range(arms):
                    overlap[group, np.uint64(own * arms + other)] += (
                        leaving * spread * in_arm[other]
                    )
