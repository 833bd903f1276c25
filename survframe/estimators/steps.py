"""The event times of each group, and where they fall in each of its strata."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from survframe.cached import cached
from survframe.inputs.distinct import DistinctScores
from survframe.inputs.risk_sets import RiskSets
from survframe.kernels.arrays import Array, Floats, Ints, empty
from survframe.kernels.partition import Partition
from survframe.kernels.records import CENSORED, hold_steps
from survframe.kernels.segments import Segments, pick


@dataclass(frozen=True)
class Steps:
    """Each group's event times, and the cuts at which they divide its strata's records.

    A stratum's state at a cut holds from the time numbered `first` up to that numbered `until`.
    Without strata, there is one cut for each time.
    """

    times: Segments
    time: Array
    cuts: Ints
    strata: Segments
    first: Ints | None = None
    until: Ints | None = None

    @classmethod
    def of(cls, risk_sets: RiskSets, since: Ints, until: Ints) -> Self:
        """The steps of the events from one cut up to another."""
        events = risk_sets.event_starts()
        own = risk_sets.strata.among(events)
        events = events[(events >= own.broadcast(since)) & (events < own.broadcast(until))]
        times, time = risk_sets.groups.among(events), risk_sets.time[events]
        if risk_sets.strata.count == times.count and (risk_sets.strata_by_group.sizes == 1).all():
            return cls(times, time, risk_sets.passing_each(events), times)
        distinct, blocks = DistinctScores.of(time, Partition.of_segments(times)), risk_sets.blocks
        times, time, by_group = distinct.parts, distinct.values, risk_sets.strata_by_group
        groups, leaves = by_group.nest(blocks.strata), risk_sets.time[blocks.records.starts]
        step = distinct.search(time, leaves, groups.ids())
        is_tied = pick(time, step - 1, step > groups.spread(times.starts), -1) == leaves
        step -= is_tied & (step > groups.spread(times.starts)) & (blocks.status != CENSORED)
        following = blocks.strata.shift(step, -1, backward=True)
        following = np.where(following < 0, groups.spread(times.ends), following)
        last = np.flatnonzero(following > step)
        cuts, strata = blocks.records.ends[last], blocks.strata.among(last)
        return cls(times, time, cuts, strata, step[last], following[last])

    @cached
    def last(self) -> Ints:
        """The record before each cut."""
        last: Ints = np.subtract(self.cuts, 1, out=empty(len(self.cuts), np.int64))
        return last

    def pool(self, values: Array) -> Floats:
        """Add up the strata's values at each time."""
        if self.first is None:
            return values
        changes = values - self.strata.shift(values, 0)
        return self.times.cumsum(np.bincount(self.first, changes, self.times.total))

    def gather(self, values: Floats) -> Floats:
        """Add up a value of the times over those for which each cut holds."""
        if self.first is None or self.until is None:
            return values
        later = self.times.cumsum(values, backward=True)
        ends = np.isin(self.until, self.times.ends)
        return np.subtract(later[self.first], pick(later, self.until, ~ends, 0.0))

    def running(self, values: Floats, risk_sets: RiskSets) -> Floats:
        """For each record, the sum of a value of the cuts over those before it in its stratum."""
        return self.held(self.strata.cumsum(values), risk_sets)

    def remaining(self, values: Floats, risk_sets: RiskSets) -> Floats:
        """Like `running`, over the cuts after each record."""
        return self.held(self.strata.cumsum(values, backward=True), risk_sets, of_next=True)

    def held(self, values: Floats, risk_sets: RiskSets, *, of_next: bool = False) -> Floats:
        """For each record, the value of the cut before it in its stratum, or of the next, or 0."""
        held = empty(len(risk_sets))
        hold_steps(risk_sets.strata.offsets, self.strata.offsets, self.cuts, values, of_next, held)
        return held
