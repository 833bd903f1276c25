"""The mean and variance of the logit of the scaled rank, in every risk set.

Every rank moves when a row leaves, so a direct sum is quadratic. Here a binary tree over the
scores keeps moments of where each node's mass lies. Away from the two ends the logit is smooth,
and a node's sums follow from its moments by a Taylor series, to about 1e-10.
"""

import math

import numpy as np

from survframe.kernels.arrays import Bytes, Floats, Indices, Ints, OutFloats, OutMatrix
from survframe.kernels.compile import helper, interrupted, or_one, scan
from survframe.kernels.records import EVENT

_TERMS = 16
_LEAF = 32


@helper
def _measure_leaf(mass: Floats, start: int, moments: OutMatrix, node: int) -> None:
    """Find the moments of the mid-ranks, on a scale from -1 to 1 across the node."""
    total = 0.0
    for level in range(start, start + _LEAF):
        total += mass[level]
    for term in range(_TERMS):
        moments[node, term] = 0.0
    below = 0.0
    for level in range(start, start + _LEAF):
        power = mass[level]
        if power:
            place = (2 * below + power) / total - 1
            below += power
            for term in range(_TERMS):
                moments[node, term] += power
                power *= place


@helper
def _join_children(moments: OutMatrix, node: int, spare: OutFloats) -> None:
    total = moments[2 * node, 0] + moments[2 * node + 1, 0]
    for term in range(_TERMS):
        moments[node, term] = 0.0
    for child in range(2 * node, 2 * node + 2):
        if moments[child, 0]:
            scale, power = moments[child, 0] / total, 1.0
            centre = 1 - scale if child & 1 else scale - 1
            for term in range(_TERMS):
                spare[term] = moments[child, term] * power
                power *= scale
            for term in range(_TERMS):
                moments[node, term] += spare[0]
                for j in range(_TERMS - 1):
                    spare[j] = centre * spare[j] + spare[j + 1]


@helper
def _sum_series(
    moments: OutMatrix, node: int, below: float, above: float, series: OutFloats
) -> tuple[float, float]:
    """The sums of the logit and its square over a node with so much mass on either side."""
    half = moments[node, 0] / 2
    left, right = -half / (below + half), half / (above + half)
    series[0] = math.log((below + half) / (above + half))
    from_left = from_right = 1.0
    for term in range(1, _TERMS):
        from_left, from_right = from_left * left, from_right * right
        series[term] = (from_right - from_left) / term
    total = squares = 0.0
    for i in range(_TERMS):
        total += series[i] * moments[node, i]
        product = 0.0
        for j in range(_TERMS - i):
            product += series[j] * moments[node, i + j]
        squares += series[i] * product
    return total, squares


@scan
def logit_moments(
    first: int,
    last: int,
    offsets: Ints,
    run_starts: Bytes,
    status: Bytes,
    rank: Indices,
    levels: Ints,
    weight: Floats,
    means: OutFloats,
    variances: OutFloats,
) -> None:
    """Write the two at the first record of each block of events."""
    spare = np.zeros(_TERMS)
    waiting = np.zeros(64, np.int64)
    for stratum in range(first, last):
        leaves = 1
        while leaves * _LEAF < levels[stratum]:
            leaves *= 2
        mass, moments = np.zeros(leaves * _LEAF), np.zeros((2 * leaves, _TERMS))
        stale, is_stale, count = np.zeros(2 * leaves, np.int64), np.zeros(2 * leaves, np.int64), 0
        for k in range(offsets[stratum + 1] - 1, offsets[stratum] - 1, -1):
            if interrupted(k, 8192):
                return
            mass[rank[k]] += or_one(weight, k)
            node = leaves + rank[k] // _LEAF
            stale[count], count, is_stale[node] = node, count + 1 - is_stale[node], 1
            if not (run_starts[k] and status[k] == EVENT):
                continue

            done = 0
            while done < count:  # A queue, so that children come before their parents.
                node, done = stale[done], done + 1
                is_stale[node] = 0
                if node >= leaves:
                    _measure_leaf(mass, (node - leaves) * _LEAF, moments, node)
                else:
                    _join_children(moments, node, spare)
                if node > 1 and not is_stale[node // 2]:
                    stale[count], count, is_stale[node // 2] = node // 2, count + 1, 1
            count = 0

            at_risk, below, total, squares = moments[1, 0], 0.0, 0.0, 0.0
            waiting[0], depth = 1, 1
            while depth:
                node, depth = waiting[depth - 1], depth - 1
                size = moments[node, 0]
                if not size:
                    continue
                if size <= min(below, at_risk - below - size):
                    sums = _sum_series(moments, node, below, at_risk - below - size, spare)
                    total, squares, below = total + sums[0], squares + sums[1], below + size
                elif node < leaves:
                    waiting[depth], waiting[depth + 1], depth = 2 * node + 1, 2 * node, depth + 2
                else:
                    for level in range((node - leaves) * _LEAF, (node - leaves + 1) * _LEAF):
                        size = mass[level]
                        if size:
                            logit = math.log((below + size / 2) / (at_risk - below - size / 2))
                            total, squares = total + size * logit, squares + size * logit**2
                            below += size
            means[k] = total / at_risk
            variances[k] = squares / at_risk - means[k] ** 2
