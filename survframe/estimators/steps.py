"""The event times of each group, and where they fall in each of its strata."""

from dataclasses import dataclass

import numpy as np

from survframe.cached import cached
from survframe.inputs.distinct import DistinctScores
from survframe.inputs.risk_sets import RiskSets
from survframe.kernels.arrays import Array, Bytes, Floats, Ints, as_floats, empty, zeros
from survframe.kernels.partition import Partition
from survframe.kernels.ranges import sum_covering, sum_within
from survframe.kernels.records import CENSORED
from survframe.kernels.segments import Segments, pick
from survframe.kernels.steps import mark_steps, sum_after_records, sum_before_cuts


@dataclass(frozen=True)
class Steps:
    """The cuts at which each group's event `times` divide its records, from `since` on.

    A cut follows the record that `closes` a step, and `by_stratum` divides the cuts. Without
    strata, there is one for each time.
    """

    risk_sets: RiskSets
    since: Ints
    closes: Bytes
    by_stratum: Segments
    times: Segments

    @staticmethod
    def of(risk_sets: RiskSets, since: Ints, until: Ints) -> Steps:
        """The steps of the events from one cut up to another."""
        closes, counts = zeros(len(risk_sets), np.int8), np.empty(len(since), np.int64)
        records = (risk_sets.run_starts, risk_sets.status)
        mark_steps(risk_sets.strata.offsets, since, until, *records, closes, counts)
        strata, by_group = Segments.of_sizes(counts), risk_sets.strata_by_group
        steps = Steps(risk_sets, since, closes, strata, by_group.nest(strata))
        is_plain = strata.count == by_group.count and (by_group.sizes == 1).all()
        return steps if is_plain else _SharedSteps.sharing(steps)

    @property
    def layout(self) -> tuple[Ints, Ints, Bytes]:
        """What a kernel needs to go through the records and the steps together."""
        return self.risk_sets.strata.offsets, self.by_stratum.offsets, self.closes

    @cached
    def last(self) -> Ints:
        """The record before each cut."""
        return np.flatnonzero(self.closes.view(bool))

    @property
    def time(self) -> Array:
        return self.risk_sets.time.take(self.last)

    def so_far(self, values: Array) -> Floats:
        """At each cut, the sum of a value of its stratum's records before it."""
        sums = empty(self.by_stratum.total)
        sum_before_cuts(*self.layout, as_floats(values), sums)
        return sums

    def remaining(self, values: Floats) -> Floats:
        """For each record, the sum of a value of its stratum's cuts after it."""
        sums = empty(len(self.closes))
        sum_after_records(*self.layout, values, sums)
        return sums

    def pool(self, values: Array) -> Array:
        """At each time, the sum of a value of the cuts that hold then."""
        return values

    def gather(self, values: Floats) -> Floats:
        """At each cut, the sum of a value of the times at which it holds."""
        return values

    def pool_new(self, values: Floats) -> Floats:
        """Like `pool`, of the cuts that begin to hold then."""
        return values

    def at_first(self, values: Floats) -> Floats:
        """At each cut, the value of the first time at which it holds."""
        return values


@dataclass(frozen=True)
class _SharedSteps(Steps):
    """A stratum's cut holds from its group's time numbered `first` up to that numbered `stop`."""

    shared_time: Array
    first: Ints
    stop: Ints

    @classmethod
    def sharing(cls, own: Steps) -> Steps:
        """Cut each stratum wherever it has changed by one of its group's times."""
        risk_sets, blocks = own.risk_sets, own.risk_sets.blocks
        distinct = DistinctScores.of(own.time, Partition.of_segments(own.times))
        times, time, by_group = distinct.parts, distinct.values, risk_sets.strata_by_group
        groups, leaves = by_group.nest(blocks.strata), risk_sets.time[blocks.records.starts]
        step = distinct.search(time, leaves, groups.ids())
        is_tied = pick(time, step - 1, step > groups.spread(times.starts), -1) == leaves
        step -= is_tied & (step > groups.spread(times.starts)) & (blocks.status != CENSORED)
        following = blocks.strata.shift(step, -1, backward=True)
        following = np.where(following < 0, groups.spread(times.ends), following)
        last, closes = np.flatnonzero(following > step), zeros(len(risk_sets), np.int8)
        closes[blocks.records.ends[last] - 1] = 1
        strata = blocks.strata.among(last)
        return cls(risk_sets, own.since, closes, strata, times, time, step[last], following[last])

    @property
    def time(self) -> Array:
        return self.shared_time

    def pool(self, values: Array) -> Floats:
        return sum_covering(self.first, self.stop, as_floats(values), self.times.total)

    def gather(self, values: Floats) -> Floats:
        return sum_within(self.first, self.stop, values)

    def pool_new(self, values: Floats) -> Floats:
        return as_floats(np.bincount(self.first, values, self.times.total))

    def at_first(self, values: Floats) -> Floats:
        return values[self.first]
