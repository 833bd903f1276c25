"""Literal definitions for predicted curves, whose `risks` have a column for each time."""

from itertools import pairwise

import numpy as np
from scipy import stats

from tests.slow.designs import Study


def ranking(risks, grid, t):
    return risks[:, next((m for m, time in enumerate(grid) if time >= t), -1)]


def risk_by(risks, grid, between, t):
    if between == "step":
        return np.c_[0 * risks[:, 0], risks][:, sum(time <= t for time in grid)]
    return np.array([np.interp(t, [0, *grid], [0, *row]) for row in risks])


def antolini(slow: Study, w, risks, grid, weight, tau, fixed):
    return slow.wolbers(w, weight, tau, fixed, lambda t: ranking(risks, grid, t))


def integrated_brier(slow: Study, w, risks, grid, between, tau=None, times=None):
    def brier(t):
        risk = risk_by(risks, grid, between, t)
        return slow.mean(w, t, (1 - risk) ** 2, risk**2)

    if tau is None:
        spans = pairwise(zip(times, map(brier, times), strict=True))
        return sum((t - s) * (a + b) / 2 for (s, a), (t, b) in spans) / (times[-1] - times[0])
    # The score is quadratic between these edges, so Gauss's rule of two points is exact.
    edges = sorted({0, tau, *(t for t in [*grid, *slow.time, *slow.start] if 0 < t < tau)})
    nodes = 0.5 + np.array([-0.5, 0.5]) / 3**0.5
    return (
        sum((b - a) / 2 * brier(t) for a, b in pairwise(edges) for t in a + (b - a) * nodes) / tau
    )


def d_calibration(frame, risks, grid, between, bins):
    observed, expected, variance = np.zeros((3, bins))
    for (time, status), row in zip(frame.select("time", "status").rows(), risks, strict=True):
        for opens, closes, a, b in zip([0, *grid], grid, [0, *row], row, strict=False):
            if time <= opens:
                break
            place, chance, hidden = (
                max(int(np.ceil((a + b) / 2 * bins)) - 1, 0),
                (b - a) / (1 - a),
                0,
            )
            if time < closes and not status:
                reached = risk_by(row[None], grid, between, time)[0]
                hidden = (b - reached) / (1 - reached)
            observed[place] += status and time <= closes
            expected[place] += chance - hidden
            variance[place] += chance * (1 - chance) - hidden * (1 - hidden)
    joined = [[]]
    for place in reversed(range(bins)):
        joined[-1].append(place)
        if variance[joined[-1]].sum() >= 5:
            joined.append([])
    joined[-2:] = [joined[-2] + joined[-1]]
    statistic = sum((observed - expected)[x].sum() ** 2 / variance[x].sum() for x in joined)
    p_value = stats.chi2.sf(statistic, len(joined))
    return {
        "observed": observed,
        "expected": expected,
        "statistic": [statistic] * bins,
        "p_value": [p_value] * bins,
    }
