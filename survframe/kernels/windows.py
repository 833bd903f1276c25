"""The Aalen-Johansen risk at a horizon within many windows of the score at once."""

import numpy as np

from survframe.kernels.arrays import Bytes, Floats, Index, Indices, Ints, OutFloats, OutIndices
from survframe.kernels.compile import helper, interrupted, kernel, or_one, scan, span
from survframe.kernels.records import CENSORED, EVENT


def count_reached(values: Floats, rising: Floats) -> Indices:
    """How many thresholds each value reaches: several times as fast as `searchsorted`."""
    counts = np.zeros(len(values), np.int32)
    _bisect(values, rising, counts)
    return counts


@kernel
def _bisect(values: Floats, rising: Floats, counts: OutIndices) -> None:
    left = len(rising)
    while left:
        half = (left + 1) // 2
        for k in span(0, len(values)):
            counts[k] += half * (rising[np.uint64(counts[k] + half - 1)] <= values[k])
        left -= half


@helper
def _join(
    window: Index,
    own: int,
    added: float,
    is_event: float,
    low: Ints,
    high: Ints,
    at_risk: OutFloats,
    risk: OutFloats,
) -> tuple[float, float]:
    """Put a record that ends before all others, and give its hazard and the change of the risk."""
    inside = added if (low[window] <= own) & (own < high[window]) else 0.0
    present, before = at_risk[window] + inside, risk[window]
    hazard = inside / (present + 1e-300)
    step = hazard * (is_event - before)
    at_risk[window], risk[window] = present, before + step
    return hazard, step


@scan
def risk_in_windows(
    first: int,
    last: int,
    offsets: Ints,
    cut: Ints,
    status: Bytes,
    weight: Floats,
    level: Indices,
    low: Ints,
    high: Ints,
    first_window: Ints,
    last_window: Ints,
    at_risk: OutFloats,
    risk: OutFloats,
    variance: OutFloats,
) -> None:
    """Go back from the cut, putting each entry into every window that holds its level.

    A window holds the levels from `low` up to `high`, and `at_risk` starts as its weight past the
    cut. A level's windows all lie from its `first_window` up to its `last_window`. If there is
    room, it gets Greenwood's variance too. Tied events join one by one, as their terms telescope.
    """
    for group in range(first, last):
        for k in range(cut[group] - 1, offsets[group] - 1, -1):
            if interrupted(k, 2048):
                return
            own, added, is_event = level[k], or_one(weight, k), 1.0 * (status[k] == EVENT)
            windows = span(first_window[own], last_window[own])
            # Each case has a loop of its own, so that it is vectorised.
            if status[k] >= CENSORED:
                for window in windows:
                    at_risk[window] += added if (low[window] <= own) & (own < high[window]) else 0.0
            elif not len(variance):
                for window in windows:
                    _join(window, own, added, is_event, low, high, at_risk, risk)
            else:
                for window in windows:
                    hazard, step = _join(window, own, added, is_event, low, high, at_risk, risk)
                    variance[window] = (1 - hazard) * (
                        (1 - hazard) * variance[window] + step * step * (1 / added)
                    )
