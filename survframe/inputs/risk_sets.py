"""Rows in the order of time, and the risk sets that they form.

A row at risk on (start, time] is two records: itself, and a copy of opposite weight that leaves
at `start`. Any sum over "all who leave at t or later" is then a sum over the risk set, so delayed
entry needs no scans of its own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from survframe.cached import cached
from survframe.inputs.time import Horizon
from survframe.inputs.time_order import Permutation, Times, by_time, with_entries
from survframe.kernels import records as scans
from survframe.kernels.arrays import NO_FLOATS, Array, Bytes, Floats, Indices, Ints, Mask, empty
from survframe.kernels.gather import gather
from survframe.kernels.pairs import keep_status
from survframe.kernels.partition import Partition
from survframe.kernels.records import CENSORED, COMPETING, EVENT
from survframe.kernels.segments import Segments, Slabs, pick, slab_starts


@dataclass(frozen=True)
class Blocks:
    """The runs of records that share a time and a status."""

    records: Segments
    strata: Segments
    status: Bytes
    mass: Floats
    at_risk: Floats
    remaining: Floats

    @cached
    def is_event(self) -> Mask:
        return np.equal(self.status, EVENT)


@dataclass(frozen=True)
class RiskSets:
    """Records sorted by group, stratum, time and status.

    `strata` divides them, and `strata_by_group` divides the strata.
    """

    permutation: Permutation
    status: Bytes
    run_starts: Bytes
    find_times: Callable[[], Times]
    weight: Floats
    strata: Segments
    strata_by_group: Segments
    has_late_entry: bool

    @classmethod
    def build(
        cls,
        time: Array,
        status: Bytes,
        start: Array | None,
        weight: Floats,
        strata: Partition,
        strata_by_group: Segments,
    ) -> Self:
        if start is None:
            records = by_time(time, status, strata)
            weight = gather(weight, records.permutation.order) if len(weight) else NO_FLOATS
        else:
            strata = Partition(np.tile(strata.codes, 2), strata.count, 2 * len(time))
            records, weight = with_entries(time, status, start, weight, strata)
        return cls(*records, weight, strata.segments, strata_by_group, start is not None)

    def __len__(self) -> int:
        return len(self.status)

    @property
    def order(self) -> Indices:
        """Each record's row."""
        return self.permutation.order

    @cached
    def _times(self) -> Times:
        return self.find_times()

    @cached
    def time(self) -> Array:
        return self._times.by_record()

    @property
    def has_ties(self) -> bool:
        """Whether any block has several records."""
        return bool(np.count_nonzero(self.run_starts) <= len(self))

    @cached
    def slabs(self) -> Slabs:
        """The strata, cut between times."""
        return self.strata.cut(slab_starts(len(self), self.run_starts, scans.NEW_TIME))

    @cached
    def groups(self) -> Segments:
        return self.strata_by_group.nest(self.strata)

    @property
    def layout(self) -> tuple[Ints, Ints, Ints]:
        """What a kernel needs to go through the strata of each group."""
        return self.groups.offsets, self.strata_by_group.offsets, self.strata.offsets

    @property
    def weights(self) -> Floats:
        """`weight`, written out even if all are 1."""
        return self.weight if len(self.weight) else np.ones(len(self))

    @cached
    def size(self) -> Floats:
        """The weight of each stratum's rows."""
        if not len(self.weight):
            return self.strata.sizes.astype(np.float64)
        return self.strata.sum(np.maximum(self.weight, 0) if self.has_late_entry else self.weight)

    @cached
    def group_size(self) -> Floats:
        return self.strata_by_group.sum(self.size)

    @cached
    def share_of_row(self) -> Floats:
        """For each stratum, the share of its group that a weight of 1 is."""
        return self.strata_by_group.spread(1 / np.where(self.group_size, self.group_size, 1))

    def arrange(self, values: Array) -> Array:
        """Put the values of rows in the order of the records. An absent array stays absent."""
        return gather(values, self.order) if len(values) else values

    def by_row(self, values: Floats) -> Floats:
        """Add up the values of records by row."""
        rows = len(self) // 2 if self.has_late_entry else len(self)
        return Partition(self.order, rows, len(self)).sum(values)

    def search(self, times: Array, strata: Indices) -> Ints:
        """For each time, the first record of its stratum that is later."""
        return self._times.search(self.strata, times, strata)

    def until(self, tau: Horizon | None) -> Ints:
        """The first record of each stratum that is past a limit of time, if there is one."""
        return self.strata.ends if tau is None else self.first_after(tau.through)

    def first_after(self, time: float) -> Ints:
        """The first record of each stratum that is later than a time."""
        if time == np.inf:
            return self.strata.ends.copy()
        return self.search(np.array([time]).repeat(self.strata.count), self._numbers)

    @cached
    def _numbers(self) -> Indices:
        return np.arange(self.strata.count, dtype=np.int32)

    def passing(self, horizon: Horizon) -> Ints:
        """The first record of each stratum that is known to pass a horizon.

        An event comes before a censoring at the same time, so a row censored there passes it.
        """
        cut = self.first_after(horizon.through)
        scans.spare_censored(
            self.strata.offsets, self.status, self.first_after(horizon.before), cut
        )
        return cut

    def before(self, cut: Ints) -> Mask:
        """Which records come before their stratum's cut."""
        sizes = np.empty(2 * len(cut), np.int64)
        sizes[::2], sizes[1::2] = cut - self.strata.starts, self.strata.ends - cut
        is_before = np.zeros(len(sizes), bool)
        is_before[::2] = True
        return is_before.repeat(sizes)

    def at_risk(self) -> Floats:
        """The weight of each record and all after it."""
        at_risk = empty(len(self))
        scans.count_at_risk(self.strata.offsets, self.status, self.weight, at_risk)
        return at_risk

    def weighted_at_risk(self) -> Floats:
        """`at_risk` for a kernel, which needs none if it can count places."""
        return self.at_risk() if len(self.weight) else NO_FLOATS

    def factor(self, survival_power: int, at_risk_power: int) -> Floats:
        """(N S(t-))^p / n(t)^q at each record. N S / n is 1 / G(t-)."""
        if not (survival_power or at_risk_power):
            return NO_FLOATS
        at_risk = self.weighted_at_risk()
        factor = at_risk if len(at_risk) else empty(len(self))
        scans.time_factors(
            self.strata.offsets,
            self.run_starts,
            self.status,
            self.size,
            survival_power,
            at_risk_power,
            at_risk,
            factor,
        )
        return factor

    def weights_of(self, status: int, factor: Floats, cut: Ints) -> Floats:
        """Weight times `factor` for the records of a status before the cut, and 0 for others."""
        weights, slabs = empty(len(self)), self.slabs
        keep_status(
            slabs.offsets, slabs.within(cut), self.status, status, self.weight, factor, weights
        )
        return weights

    def event_weights(self, factor: Floats, cut: Ints) -> Floats:
        return self.weights_of(EVENT, factor, cut)

    def survival_before(self) -> Floats:
        """S(t-) at each record."""
        survival: Floats = self.factor(1, 0) / self.strata.broadcast(self.size)
        return survival

    def event_starts(self) -> Ints:
        """The first record of each block of events."""
        return np.flatnonzero((self.run_starts[:-1] != scans.SAME_BLOCK) & (self.status == EVENT))

    @cached
    def collapse(self) -> Ints:
        """In each stratum, the first event that leaves nobody at risk while more are to enter."""
        return self._first_emptying(COMPETING, EVENT)

    @cached
    def gap(self) -> Ints:
        """Like `collapse`, for an exit of any kind."""
        return self._first_emptying(COMPETING, EVENT, CENSORED)

    def _first_emptying(self, *statuses: int) -> Ints:
        if not self.has_late_entry:
            return self.strata.ends
        blocks = self.blocks
        empties = np.flatnonzero(blocks.remaining == 0)
        empties = empties[
            np.isin(blocks.status[empties], statuses) & ~np.isin(empties + 1, blocks.strata.ends)
        ]
        found = np.append(blocks.records.starts[empties], len(self))
        first: Ints = np.minimum(found[found.searchsorted(self.strata.starts)], self.strata.ends)
        return first

    def knows(self, horizon: Horizon) -> Mask:
        """Whether a curve reaches a horizon: someone is followed that long, or it is 0."""
        strata = self.strata
        ends_at_zero = strata.before(self.status, strata.ends, CENSORED) < CENSORED
        known: Mask = (self.first_after(horizon.before) < strata.ends) | ends_at_zero
        return known

    @cached
    def blocks(self) -> Blocks:
        records = Segments(np.flatnonzero(self.run_starts != scans.SAME_BLOCK))
        strata = self.strata.among(records.starts)
        mass = records.sum(self.weight) if len(self.weight) else records.sizes.astype(np.float64)
        at_risk = self.at_risk().take(records.starts)
        remaining = strata.shift(at_risk, 0.0, backward=True)
        return Blocks(records, strata, self.status.take(records.starts), mass, at_risk, remaining)

    def record_at(self, values: Array, cut: Ints, fill: float) -> Array:
        """Read a value of the records at each cut, or `fill` past the stratum's end."""
        return pick(values, cut, cut < self.strata.ends, fill)
