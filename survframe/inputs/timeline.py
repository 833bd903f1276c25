"""Rows in the order of time, and the risk sets that they form.

A row at risk on (start, time] is two entries: itself, and a copy of opposite weight that leaves
at `start`. Any sum over "all who leave at t or later" is then a sum over the risk set, so delayed
entry needs no scans of its own.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from survframe.cached import cached
from survframe.errors import DataError
from survframe.inputs.time import Horizon
from survframe.kernels import risk_sets
from survframe.kernels.arrays import NO_FLOATS, Array, Bytes, Floats, Indices, Ints, Mask, blank
from survframe.kernels.gather import gather, invert
from survframe.kernels.product_limit import risk_at
from survframe.kernels.risk_sets import CENSORED, ENTRY, EVENT
from survframe.kernels.segments import Partition, Segments, pick
from survframe.kernels.sorting import Ordering, sort


@dataclass(frozen=True)
class Blocks:
    """The runs of entries that share a time and a status."""

    entries: Segments
    strata: Segments
    status: Bytes
    mass: Floats
    at_risk: Floats
    remaining: Floats

    @cached
    def is_event(self) -> Mask:
        return np.equal(self.status, EVENT)


class Observed(NamedTuple):
    """At one time: the survival of all causes, and the risk of the event with its variance."""

    survival: Floats
    risk: Floats
    variance: Floats


@dataclass(frozen=True)
class Timeline:
    """Entries sorted by group, stratum, time and status.

    `order` holds their rows, `strata` divides them, and `nesting` divides the strata by group.
    """

    order: Indices
    time: Array
    status: Bytes
    marks: Bytes
    weight: Floats
    strata: Segments
    nesting: Segments
    has_entries: bool

    @classmethod
    def build(
        cls,
        time: Array,
        status: Bytes,
        start: Array | None,
        weight: Floats,
        strata: Partition,
        nesting: Segments,
    ) -> Self:
        rows = len(time)
        if start is not None:
            weight = weight if len(weight) else np.ones(rows)
            time, weight = np.concatenate([time, start]), np.concatenate([weight, -weight])
            status = np.concatenate([status, np.full(rows, ENTRY, np.int8)])
            strata = Partition(np.tile(strata.codes, 2), strata.count, 2 * rows)
        ordering = sort(time, strata)
        order, offsets = ordering.order, ordering.segments.offsets
        if time.dtype.kind == "f":
            risk_sets.merge_near_times(offsets, ordering.values)
        status, marks = gather(status, order), ordering.marks()
        risk_sets.mark_blocks(offsets, order, status, marks, blank(len(order), np.int32))
        marks[-1] = risk_sets.NEW_TIME
        weight = gather(weight, order) if len(weight) else NO_FLOATS
        if start is not None:
            _refuse_empty_intervals(order, rows)
            order -= np.int32(rows) * (status == ENTRY)
        segments = ordering.segments
        return cls(
            order, ordering.values, status, marks, weight, segments, nesting, start is not None
        )

    def __len__(self) -> int:
        return len(self.order)

    @cached
    def groups(self) -> Segments:
        return self.strata.merge(self.nesting)

    def by_group(self) -> Partition:
        return Partition(self.groups.ids(), self.groups.count, len(self))

    @property
    def weights(self) -> Floats:
        """`weight`, written out even if all are 1."""
        return self.weight if len(self.weight) else np.ones(len(self))

    @cached
    def size(self) -> Floats:
        """The weight of each stratum's rows."""
        if not len(self.weight):
            return self.strata.sizes.astype(np.float64)
        return self.strata.sum(np.maximum(self.weight, 0) if self.has_entries else self.weight)

    def arrange(self, values: Array) -> Array:
        """Put the values of rows in the order of the entries. An absent array stays absent."""
        return gather(values, self.order) if len(values) else values

    def by_row(self, values: Floats) -> Floats:
        """Add up the values of entries by row."""
        rows = len(self) // 2 if self.has_entries else len(self)
        return Partition(self.order, rows, len(self)).sum(values)

    def search(self, times: Array, strata: Indices) -> Ints:
        """For each time, the first entry of its stratum that is later."""
        return Ordering(self.order, self.time, self.strata).search(times, strata)

    def cut(self, time: float) -> Ints:
        """The first entry of each stratum that is later than a time."""
        count = self.strata.count
        return self.search(np.full(count, time), np.arange(count, dtype=np.int32))

    def passing(self, horizon: Horizon) -> Ints:
        """The first entry of each stratum that is known to pass a horizon.

        An event comes before a censoring at the same time, so a row censored there passes it.
        """
        cut = self.cut(horizon.through)
        risk_sets.spare_censored(self.strata.offsets, self.status, self.cut(horizon.before), cut)
        return cut

    def censored_at(self, horizon: Horizon) -> Mask:
        at_horizon = self.before(self.cut(horizon.through)) & ~self.before(self.passing(horizon))
        return at_horizon & np.equal(self.status, CENSORED)

    def before(self, cut: Ints) -> Mask:
        """Which entries come before their stratum's cut."""
        sizes = np.stack([cut - self.strata.starts, self.strata.ends - cut], axis=1)
        return np.tile([True, False], len(cut)).repeat(sizes.ravel())

    def at_risk(self) -> Floats:
        """The weight of each entry and all after it."""
        at_risk = blank(len(self))
        risk_sets.count_at_risk(self.strata.offsets, self.status, self.weight, at_risk)
        return at_risk

    def factor(self, survival_power: int, at_risk_power: int) -> Floats:
        """(N S(t-))^p / n(t)^q at each entry. N S / n is 1 / G(t-)."""
        if not (survival_power or at_risk_power):
            return NO_FLOATS
        factor = self.at_risk()
        risk_sets.time_factors(
            self.strata.offsets,
            self.marks,
            self.status,
            self.size,
            survival_power,
            at_risk_power,
            factor,
        )
        return factor

    def survival_before(self) -> Floats:
        """S(t-) at each entry."""
        survival: Floats = self.factor(1, 0) / self.strata.broadcast(self.size)
        return survival

    def event_starts(self) -> Ints:
        """The first entry of each block of events."""
        return np.flatnonzero((self.marks[:-1] != risk_sets.SAME_BLOCK) & (self.status == EVENT))

    def block_ends(self, entries: Ints) -> Ints:
        """For some entries, the first entry of the next block."""
        opens = self.marks != risk_sets.SAME_BLOCK
        ends: Ints = np.flatnonzero(opens).take(opens.cumsum(dtype=np.int32).take(entries))
        return ends

    @cached
    def collapse(self) -> Ints:
        """In each stratum, the first event that leaves nobody at risk while more are to enter."""
        if not self.has_entries:
            return self.strata.ends
        blocks = self.blocks
        dies = (blocks.status < CENSORED) & (blocks.remaining == 0)
        dies &= blocks.entries.ends < blocks.strata.spread(self.strata.ends)
        found = np.append(blocks.entries.starts[dies], len(self))
        first: Ints = np.minimum(found[found.searchsorted(self.strata.starts)], self.strata.ends)
        return first

    def knows(self, horizon: Horizon) -> Mask:
        """Whether a curve reaches a horizon: someone is followed that long, or it is 0."""
        followed: Mask = self.cut(horizon.before) < self.strata.ends
        return (
            followed
            if followed.all()
            else followed | (self.observed(self.strata.ends).survival == 0)
        )

    @cached
    def blocks(self) -> Blocks:
        entries = Segments(np.flatnonzero(self.marks != risk_sets.SAME_BLOCK))
        strata = self.strata.among(entries.starts)
        mass = entries.sum(self.weight) if len(self.weight) else entries.sizes.astype(np.float64)
        at_risk = self.at_risk().take(entries.starts)
        remaining = strata.shift(at_risk, 0.0, backward=True)
        return Blocks(entries, strata, self.status.take(entries.starts), mass, at_risk, remaining)

    def observed(self, cut: Ints) -> Observed:
        observed = Observed(*np.empty((3, self.strata.count)))
        risk_at(self.strata.offsets, cut, self.status, self.at_risk(), *observed)
        return observed

    def entry_at(self, values: Array, cut: Ints, fill: float) -> Array:
        """Read a value of the entries at each cut, or `fill` past the stratum's end."""
        return pick(values, cut, cut < self.strata.ends, fill)


def _refuse_empty_intervals(order: Indices, rows: int) -> None:
    place = invert(order)
    if count := np.count_nonzero(place[rows:] > place[:rows]):
        raise DataError(
            f"`start` equals `time`, to within rounding, in {count:,} rows. "
            "Such a row is never at risk: mend or drop it."
        )
