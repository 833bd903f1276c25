"""Kaplan-Meier at a horizon within many windows of the score at once."""

from survframe.kernels.arrays import Bytes, Floats, Indices, Ints, OutFloats
from survframe.kernels.compile import interrupted, or_one, scan, span
from survframe.kernels.risk_sets import EVENT


@scan
def survive_in_windows(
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
    survival: OutFloats,
) -> None:
    """Go back from the cut, putting each entry into every window that holds its level.

    A window holds the levels from `low` up to `high`, and `at_risk` starts as its weight past the
    cut. A level's windows all lie from its `first_window` up to its `last_window`.
    """
    for group in range(first, last):
        for k in range(cut[group] - 1, offsets[group] - 1, -1):
            if interrupted(k, 2048):
                return
            own, added, is_event = level[k], or_one(weight, k), status[k] == EVENT
            for window in span(first_window[own], last_window[own]):
                inside, before = (low[window] <= own) & (own < high[window]), at_risk[window]
                at_risk[window] = before + (added if inside else 0.0)
                survival[window] *= before / (before + added) if inside & is_event else 1.0
