"""The sums of weighted log-rank tests and of Gray's test, in one pass over the records."""

import numpy as np

from survframe.kernels.arrays import Bytes, Floats, Indices, Ints, OutFloats, OutMatrix
from survframe.kernels.compile import helper, interrupted, or_one, scan, span
from survframe.kernels.intrinsics import either
from survframe.kernels.records import COMPETING, EVENT, NEW_TIME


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


@scan
def compare_incidences(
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
    rho: float,
    observed: OutMatrix,
    expected: OutMatrix,
    overlap: OutMatrix,
) -> None:
    """Gray's test, with the outputs of `compare_arms`. An event time costs the arms squared.

    An exit in arm r sways the scores at all later event times. `carried[r]` is the covariance of
    the scores so far with that sway, and `sway[r]` its variance, so nothing looks ahead.
    """
    arms = observed.shape[1]
    state, carried = np.zeros((10, arms)), np.zeros(arms * arms)
    n, survival, free, sway = state[0], state[1], state[2], state[3]
    events, others, leaving = state[4], state[5], state[6]
    size, share, total = state[7], state[8], state[9]
    for group in span(first, last):
        shared = overlap[group]
        for stratum in range(strata_by_group[group], strata_by_group[group + 1]):
            for r in span(0, arms):
                n[r], survival[r], free[r], sway[r] = 0.0, 1.0, 1.0, 0.0
            for k in span(strata[stratum], strata[stratum + 1]):
                n[np.uint32(arm[k])] += or_one(weight, k)
            pooled_free, tied = 1.0, 0.0
            for k in span(strata[stratum], cut[stratum]):
                if interrupted(k, arms * arms):
                    return
                own, count = np.uint32(arm[k]), or_one(weight, k)
                leaving[own] += count
                events[own] += count * (status[k] == EVENT)
                others[own] += count * (status[k] == COMPETING)
                tied += count * (status[k] == EVENT)
                if run_starts[k + np.uint64(1)] != NEW_TIME:
                    continue
                everyone = exposed = factor = hazard = step = 0.0
                present = 0
                if tied:
                    for r in span(0, arms):
                        size[r] = n[r] / survival[r] if n[r] else 0.0
                        everyone, exposed = everyone + size[r], exposed + size[r] * free[r]
                        present += n[r] > 0
                    if pooled_free == 1:
                        carried[:] = 0.0
                    factor, step = max(pooled_free, 0.0) ** rho if rho else 1.0, tied / everyone
                    hazard = step / pooled_free if abs(pooled_free) > 1e-12 else np.nan
                    pooled_free -= step
                    for r in span(0, arms):
                        observed[group, r] += factor * events[r]
                        expected[group, r] += factor * tied * (size[r] * free[r] / exposed)
                        share[r], total[r] = size[r] / everyone, 0.0
                for r in span(0, arms):
                    if n[r] and (tied or others[r]):
                        each = survival[r] / n[r]
                        after = each * (n[r] - events[r] - others[r])
                        q = pooled_free / after if after else 0.0
                        if present > 1:
                            noise = step * each * _untied(tied, everyone * survival[r])
                            scale = factor * size[r]
                            squared = scale * scale * (sway[r] * hazard * hazard + noise) / 2
                            passed_on = scale * (sway[r] * hazard + noise * (1 - q))
                            _add_arm(
                                r, share, scale * hazard, squared, passed_on, carried, shared, total
                            )
                            sway[r] += noise * (1 - q) ** 2
                        sway[r] += (q * each) ** 2 * others[r] * _untied(others[r], n[r])
                        survival[r], free[r] = after, free[r] - each * events[r]
                    n[r] -= leaving[r]
                    events[r] = others[r] = leaving[r] = 0.0
                for r in span(0, arms if present > 1 else 0):
                    for j in span(0, arms):
                        shared[r * np.uint64(arms) + j] += share[r] * total[j]
                tied = 0.0


@helper
def _untied(tied: float, among: float) -> float:
    """The factor by which ties shrink a variance."""
    return 1 - (tied - 1) / (among - 1) if tied > 1 else 1.0


@helper
def _add_arm(
    r: int,
    share: Floats,
    crossed: float,
    squared: float,
    passed_on: float,
    carried: OutFloats,
    overlap: OutFloats,
    total: OutFloats,
) -> None:
    """Add arm r's terms along its contrast, which is its indicator less the arms' shares."""
    for j in span(0, len(share)):
        cell, contrast = np.uint64(r) * np.uint64(len(share)) + j, (j == r) - share[j]
        term = crossed * carried[cell] + squared * contrast
        overlap[cell] -= term
        total[j] += term
        carried[cell] += passed_on * contrast
