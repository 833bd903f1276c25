"""The sums of a weighted log-rank test, in time proportional to rows times arms."""

import numpy as np

from survframe.kernels.arrays import Bytes, Floats, Indices, Ints, OutMatrix
from survframe.kernels.compile import or_one, scan
from survframe.kernels.risk_sets import EVENT


@scan
def compare_arms(
    first: int,
    last: int,
    offsets: Ints,
    nesting: Ints,
    strata: Ints,
    cut: Ints,
    marks: Bytes,
    status: Bytes,
    arm: Indices,
    weight: Floats,
    time_weight: Floats,
    observed: OutMatrix,
    expected: OutMatrix,
    overlap: OutMatrix,
    magnitude: OutMatrix,
) -> None:
    """Let each entry collect, as it leaves, what has built up while it was at risk.

    `overlap` plus its transpose is minus the covariance of two arms. `magnitude` is the size of
    an arm's terms before entries cancel exits, which bounds its rounding.
    """
    arms = observed.shape[1]
    in_arm = np.zeros(arms)
    for group in range(first, last):
        for stratum in range(nesting[group], nesting[group + 1]):
            at_risk = hazard = spread = counted = 0.0
            for k in range(strata[stratum], strata[stratum + 1]):
                in_arm[arm[k]] += or_one(weight, k)
                at_risk += or_one(weight, k)
            for k in range(strata[stratum], strata[stratum + 1]):
                if marks[k]:
                    events, end = or_one(weight, k), k + 1
                    while not marks[end]:
                        events += or_one(weight, end)
                        end += 1
                    counted = or_one(time_weight, k) if status[k] == EVENT else 0.0
                    counted = counted if k < cut[stratum] else 0.0
                    each = counted / max(at_risk, 1.0)
                    hazard += each * events
                    spread += each * each * events * (at_risk - events) / max(at_risk - 1, 1.0)
                own, leaving = arm[k], or_one(weight, k)
                in_arm[own] -= leaving
                at_risk -= leaving
                observed[group, own] += leaving * counted
                expected[group, own] += leaving * hazard
                magnitude[group, own] += abs(leaving * spread * (at_risk - in_arm[own]))
                for other in range(arms):
                    overlap[group, own * arms + other] += leaving * spread * in_arm[other]
