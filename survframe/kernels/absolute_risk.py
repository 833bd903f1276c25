"""The risk of an event before a competing one, under two proportional hazards.

Both hazards rise evenly through a step. So over a run of steps in which a row's hazards rise by x
and y, its risk is x times the integral of exp(-x u - y v) du, where u and v are the shares of the
two rises so far. The path of (u, v) is the same for all rows, and if x + y is small, a short series
in its moments gives the integral. Each row takes the longest such runs from a binary tree.
"""

import math

import numpy as np

from survframe.kernels.arrays import Floats, Indices, Ints, Matrix, OutFloats, OutMatrix
from survframe.kernels.compile import helper, interrupted, scan

# With so many powers about the middle of a run, the series is right to 12 digits.
_POWERS, _MOST_HAZARD = 12, 1.0
_LEAF = 16
_NEGLIGIBLE = 1e-16
# Two rules of Gauss, end to end: two points do for a step that is a small share of its run.
_POINTS, _WEIGHTS = np.hstack([np.polynomial.legendre.leggauss(count) for count in (2, 6)]) / 2
_SMALL_SHARE = 0.004
_RECIPROCALS = 1 / np.arange(1, _POWERS + 1)


@helper
def _log_sum(steps: Floats, begin: int, end: int) -> float:
    total = -np.inf
    for k in range(begin, end):
        total = np.logaddexp(total, steps[k])
    return total


@helper
def _find_moments(
    own: Floats,
    other: Floats,
    begin: int,
    end: int,
    rise: Floats,
    powers: OutFloats,
    moments: OutMatrix,
) -> None:
    """Integrate (1/2 - u)^i (1/2 - v)^j / (i! j!) over a run."""
    for i in range(_POWERS):
        for j in range(_POWERS):
            moments[i, j] = 0.0
    u = v = 0.0
    for k in range(begin, end):
        du = math.exp(own[k] - rise[0]) if own[k] > -np.inf else 0.0
        dv = math.exp(other[k] - rise[1]) if other[k] > -np.inf else 0.0
        low, high = (0, 2) if du + dv < _SMALL_SHARE else (2, len(_POINTS))
        for point in range(low, high if du else low):
            part, power = 0.5 + _POINTS[point], 1.0
            for j in range(_POWERS):
                powers[j] = power
                power *= (0.5 - v - part * dv) * _RECIPROCALS[j]
            power = _WEIGHTS[point] * du
            for i in range(_POWERS):
                for j in range(_POWERS):
                    moments[i, j] += power * powers[j]
                power *= (0.5 - u - part * du) * _RECIPROCALS[i]
        u, v = u + du, v + dv


@helper
def _by_series(x: float, y: float, moments: Matrix) -> float:
    total = 0.0
    for i in range(_POWERS - 1, -1, -1):
        inner = 0.0
        for j in range(_POWERS - 1 - i, -1, -1):
            inner = inner * y + moments[i, j]
        total = total * x + inner
    return x * total * math.exp(-(x + y) / 2)


@helper
def _by_steps(a: float, b: float, own: Floats, other: Floats, begin: int, end: int) -> float:
    risk = passed = 0.0
    for k in range(begin, end):
        step = math.exp(a + own[k]) + math.exp(b + other[k])
        if own[k] > -np.inf:
            odds = math.exp(b + other[k] - a - own[k])
            risk -= math.exp(-passed) * math.expm1(-step) / (1 + odds)
        passed += step
    return risk


@scan
def advance(
    first: int,
    last: int,
    offsets: Ints,
    rows: Indices,
    predictor: Floats,
    other_predictor: Floats,
    own: Floats,
    other: Floats,
    begins: Ints,
    ends: Ints,
    risks: OutFloats,
    survivals: OutFloats,
) -> None:
    """Carry the risk and survival of each stratum's `rows` over its steps from begin to end.

    `own` and `other` are the logs of the steps of the two baseline hazards.
    """
    room, powers, visits = (
        4 * ((ends - begins)[first:last].max() // _LEAF + 1),
        np.empty(_POWERS),
        0,
    )
    runs, rises = np.empty((room, 2), np.int64), np.empty((room, 2))
    moments, is_found = np.empty((room, _POWERS, _POWERS)), np.empty(room, np.bool_)
    for stratum in range(first, last):
        size, leaves = ends[stratum] - begins[stratum], 1
        if not size or offsets[stratum] == offsets[stratum + 1]:
            continue
        while leaves * _LEAF < size:
            leaves *= 2
        for node in range(2 * leaves - 1, 0, -1):
            is_found[node] = False
            if node >= leaves:
                begin = begins[stratum] + (node - leaves) * size // leaves
                end = begins[stratum] + (node - leaves + 1) * size // leaves
                rises[node, 0] = _log_sum(own, begin, end)
                rises[node, 1] = _log_sum(other, begin, end)
            else:
                begin, end = runs[2 * node, 0], runs[2 * node + 1, 1]
                for cause in range(2):
                    rises[node, cause] = np.logaddexp(
                        rises[2 * node, cause], rises[2 * node + 1, cause]
                    )
            runs[node, 0], runs[node, 1] = begin, end

        for place in range(offsets[stratum], offsets[stratum + 1]):
            row = rows[place]
            a, b, free = predictor[row], other_predictor[row], survivals[row]
            x, y = math.exp(a + rises[1, 0]), math.exp(b + rises[1, 1])
            survivals[row] *= math.exp(-x - y)
            node, most = 1, min(x, 1.0)
            while x + y >= 0 and free * most > _NEGLIGIBLE * risks[row]:
                visits += 1
                if interrupted(visits, 256):
                    return
                begin, end = runs[node, 0], runs[node, 1]
                if x + y > _MOST_HAZARD and node < leaves:
                    node *= 2
                else:
                    if x + y > _MOST_HAZARD:
                        risks[row] += free * _by_steps(a, b, own, other, begin, end)
                    else:
                        if not is_found[node]:
                            _find_moments(
                                own, other, begin, end, rises[node], powers, moments[node]
                            )
                            is_found[node] = True
                        risks[row] += free * _by_series(x, y, moments[node])
                    if end == ends[stratum]:
                        break
                    free *= math.exp(-x - y)
                    while node & 1:
                        node >>= 1
                    node += 1
                x, y = math.exp(a + rises[node, 0]), math.exp(b + rises[node, 1])
