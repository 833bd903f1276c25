"""Kaplan-Meier within windows of the score."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from survframe.cached import cached
from survframe.inputs.distinct import DistinctScores
from survframe.inputs.risk_sets import RiskSets
from survframe.kernels.arrays import Array, Floats, Indices, Ints
from survframe.kernels.partition import Partition
from survframe.kernels.segments import pick
from survframe.kernels.windows import risk_in_windows

EXACT_LEVELS = 10_000
_WINDOWS_IN_A_SPAN = 32
_FEWEST_WINDOWS = 512


@dataclass(frozen=True)
class Windows:
    """Each holds the levels from `low` up to `high`, all of its `group`."""

    risk_sets: RiskSets
    levels: DistinctScores
    group: Indices
    low: Ints
    high: Ints

    @cached
    def _reach(self) -> tuple[Ints, Ints]:
        """For each level, a range of windows outside which none holds it."""
        count = self.levels.rows.count
        ended, begun = np.maximum.accumulate(self.high), np.minimum.accumulate(self.low[::-1])
        first, last = (np.bincount(x, minlength=count).cumsum() for x in (ended, begun))
        return first, last

    def total(self, mass: Floats) -> Floats:
        """Add up the masses of levels by window."""
        parts, holds = self.levels.parts, self.high > self.low
        running = parts.cumsum(mass)
        first = parts.starts[self.group]
        return np.subtract(
            pick(running, self.high - 1, holds, 0.0),
            pick(running, self.low - 1, holds & (self.low > first), 0.0),
        )

    def past(self, cut: Ints) -> Floats:
        """The weight of each window that is followed past the cut."""
        followed = ~self.risk_sets.before(cut)
        weight = self.risk_sets.weight * followed if len(self.risk_sets.weight) else followed
        return self.total(
            Partition(self.levels.of_row, self.levels.rows.count, len(weight)).sum(weight)
        )

    def risk(self, cut: Ints) -> Floats:
        """A window whose follow-up ends before the cut keeps its last value."""
        risk_sets, count = self.risk_sets, len(self.low)
        risk, variance = np.zeros(count), np.zeros(0)
        rows = (risk_sets.status, risk_sets.weight, self.levels.of_row)
        windows = (self.low, self.high, *self._reach, self.past(cut))
        risk_in_windows(risk_sets.groups.offsets, cut, *(*rows, *windows, risk, variance))
        return risk


@dataclass(frozen=True)
class Smoother:
    """A window for every level, or, where those are many, for some with straight lines between."""

    windows: Windows
    anchors: Ints
    place: Floats

    @classmethod
    def nearest(
        cls,
        risk_sets: RiskSets,
        levels: DistinctScores,
        n: Floats,
        span: float | None,
        *,
        by_score: bool,
    ) -> Self:
        """Neighbours within a share `span` of the ranks, or as far as that reaches `by_score`."""
        parts, mass = levels.parts, _in_rows(risk_sets, levels, n)
        half = np.floor(n * (0.25 * n**-0.2 if span is None else float(span)) + 0.5)
        ranks = levels.midranks(mass)
        anchors = _anchors(
            levels, ranks, np.minimum(half / _WINDOWS_IN_A_SPAN, n / _FEWEST_WINDOWS)
        )
        group = parts.ids()[anchors]
        reach = half[group] + 1e-6  # Ranks from case weights carry rounding.
        if by_score:
            above = levels.search(ranks + mass / 2, (ranks - mass / 2)[anchors] + reach, group)
            high = np.minimum(above + 1, parts.ends[group])
            low = _as_far_below(levels, anchors, high - 1, group)
        else:
            low, high = (levels.search(ranks, ranks[anchors] + x, group) for x in (-reach, reach))
        return cls(Windows(risk_sets, levels, group, low, high), anchors, mass.cumsum() - mass / 2)

    @classmethod
    def upper_tails(cls, risk_sets: RiskSets, levels: DistinctScores, n: Floats) -> Self:
        """Each level and all above it."""
        mass = _in_rows(risk_sets, levels, n)
        anchors = _anchors(levels, levels.midranks(mass), n / _FEWEST_WINDOWS)
        group = levels.parts.ids()[anchors]
        high = levels.parts.ends[group]
        return cls(Windows(risk_sets, levels, group, anchors, high), anchors, mass.cumsum() - mass)

    def risk(self, cut: Ints) -> Floats:
        risk = self.windows.risk(cut)
        if len(self.anchors) == len(self.place):
            return risk
        between = np.interp(self.place, self.place[self.anchors], risk)
        between[self.anchors] = risk
        return between


def _in_rows(risk_sets: RiskSets, levels: DistinctScores, n: Floats) -> Floats:
    """The masses of the levels, scaled to add up to the number of rows."""
    mass: Floats = levels.mass(risk_sets.weight) * levels.parts.broadcast(n / risk_sets.size)
    return mass


def _anchors(levels: DistinctScores, ranks: Floats, spacing: Floats) -> Ints:
    parts = levels.parts
    cell = np.floor(ranks / parts.broadcast(np.maximum(spacing, 1e-3)) + 1e-6)
    chosen = (cell != parts.shift(cell, -1.0)) | parts.broadcast(parts.sizes <= EXACT_LEVELS)
    chosen[parts.ends[parts.sizes > 0] - 1] = True
    return np.flatnonzero(chosen)


def _as_far_below(levels: DistinctScores, anchors: Ints, top: Ints, group: Array) -> Ints:
    """The lowest level that is no farther from each anchor, in score units, than `top` is."""
    values = np.nan_to_num(levels.values.astype(np.float64))
    centre, first = values[anchors], levels.parts.starts[group]
    radius = values[top] - centre
    # Rounding can move the bound by a level, so the distances themselves have the last word.
    low = np.minimum(levels.search(values, centre - radius, group), anchors)
    low += centre - values[low] > radius
    for _ in range(2):
        low -= (low > first) & (centre - values[low - 1] <= radius)
    return low
