"""The rows under analysis, as checked arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa

from survframe.cached import cached
from survframe.inputs.columns import Column, Table
from survframe.inputs.design import Design
from survframe.inputs.labels import read_scores
from survframe.inputs.levels import Levels
from survframe.inputs.numbers import Values, any_of, flip, sortable
from survframe.inputs.timeline import Timeline
from survframe.kernels.arrays import NO_FLOATS, NO_INDICES, Array, Floats, Ints, Mask
from survframe.kernels.gather import gather, invert
from survframe.kernels.risk_sets import ENTRY, EVENT
from survframe.kernels.segments import Partition, Segments
from survframe.kernels.sorting import Ranks, cross, factorize, nest, sort
from survframe.kernels.tallies import count_effective, count_subjects
from survframe.kernels.threads import both, side_by_side


@dataclass(frozen=True)
class Cohort:
    """Some rows of a table, in groups. A group may be empty.

    `rows` are their places in the table, if they are not all of it.
    """

    design: Design
    table: Table
    columns: dict[str, Values]
    groups: Partition
    n_missing: Floats
    rows: Ints | None = None

    def __len__(self) -> int:
        return self.groups.rows

    def __getitem__(self, column: Column | str) -> Array:
        return self.columns[column if isinstance(column, str) else column.slot].array

    @property
    def frequency(self) -> Floats:
        return self["frequency"] if "frequency" in self.columns else NO_FLOATS

    @cached
    def weight(self) -> Floats:
        """Case weight times frequency. Empty if all are 1."""
        if "case_weight" not in self.columns:
            return self.frequency
        return self["case_weight"] * self.frequency if len(self.frequency) else self["case_weight"]

    @property
    def selection(self) -> Ints | slice:
        """An index that picks these rows from the table."""
        return slice(None) if self.rows is None else self.rows

    def places(self, rows: Array) -> Array:
        """The places in the table of some of these rows."""
        return rows if self.rows is None else self.rows[rows]

    def take(self, rows: Ints) -> "Cohort":
        columns = {slot: values.take(rows) for slot, values in self.columns.items()}
        return replace(self, columns=columns, groups=self.groups.take(rows), rows=self.places(rows))

    def with_columns(self, **arrays: Array) -> "Cohort":
        added = {slot: Values(array) for slot, array in arrays.items()}
        return replace(self, columns=self.columns | added)

    def having(self, *columns: Column) -> "Cohort":
        """Leave out, and count, the rows that lack any of these columns."""
        missing = any_of(*(self.columns[column.slot].missing for column in columns))
        if missing is None:
            return self
        kept = self.take(np.flatnonzero(~missing))
        return replace(kept, n_missing=self.n_missing + self.count(missing))

    def without_empty_rows(self) -> "Cohort":
        """Leave out the rows that stand for nobody."""
        return self if self.frequency.all() else self.take(np.flatnonzero(self.frequency))

    def count(self, chosen: Mask) -> Floats:
        """How many chosen rows each group has, once they are repeated."""
        return self.groups.sum(chosen * self.frequency if len(self.frequency) else chosen)

    @cached
    def n(self) -> Floats:
        if len(self.frequency):
            return self.groups.sum(self.frequency)
        return self.groups.segments.sizes.astype(np.float64)

    @cached
    def n_events(self) -> Floats:
        return self.count(self["status"] == EVENT)

    @property
    def counts(self) -> dict[str, Floats]:
        return {"n": self.n, "n_events": self.n_events, "n_missing": self.n_missing}

    def count_rows(self, cut: Ints, early: int | None, *, late: bool) -> Floats:
        """How many rows have the status `early` before the cut or, if `late`, come after it."""
        return self._count(
            count_subjects, cut, early, late, self.timeline.order, self.frequency, NO_INDICES, 0
        )

    def count_subjects(self, cut: Ints, early: int | None, *, late: bool, most: int) -> Floats:
        """How many independent subjects of equal weight those rows are worth, up to `most`."""
        timeline, cluster = self.timeline, NO_INDICES
        if self.design.has("cluster"):
            cluster = self.clusters[0].codes
            cluster = cluster if len(cluster) else np.zeros(len(self), np.int32)
        side = (cut, early, late)
        count = self._count(count_subjects, *side, timeline.order, self.frequency, cluster, most)
        if not self.design.has("case_weight"):
            return count
        worth = self._count(
            count_effective, *side, timeline.weight, timeline.arrange(self.frequency)
        )
        return np.minimum(count, np.fmax(worth.round(6), 2))

    def _count(
        self, kernel: Any, cut: Ints, early: int | None, late: bool, *more: object
    ) -> Floats:
        timeline, counts = self.timeline, np.empty(self.groups.count)
        layout = (timeline.groups.offsets, timeline.nesting.offsets, timeline.strata.offsets, cut)
        kernel(*layout, timeline.status, ENTRY + 1 if early is None else early, late, *more, counts)
        return counts

    @cached
    def _weighted(self) -> "Cohort | None":
        weightless = "case_weight" in self.columns and not self["case_weight"].all()
        return self.take(np.flatnonzero(self["case_weight"])) if weightless else None

    @property
    def weighted(self) -> "Cohort":
        """These rows without those of weight 0, which count in `n` and nowhere else."""
        return self if self._weighted is None else self._weighted

    def split(self, role: str) -> tuple[Partition, Segments]:
        """Split each group by the labels of a role, and say which parts each group has."""
        labels = [factorize(self[column]) for column in self.design[role]]
        if not labels:
            return self.groups, Segments(np.arange(self.groups.count + 1))
        return nest(self.groups, reduce(cross, labels))

    @cached
    def strata(self) -> tuple[Partition, Segments]:
        return self.split("strata")

    @cached
    def clusters(self) -> tuple[Partition, Segments]:
        return self.split("cluster")

    @cached
    def timeline(self) -> Timeline:
        start = self["start"] if "start" in self.columns else None
        return Timeline.build(self["time"], self["status"], start, self.weight, *self.strata)

    def ranks(self, column: Column) -> Ranks:
        """Rank a column within strata, in the order of the timeline."""
        return self.ranks_of([column])[0]

    def ranks_of(self, columns: Sequence[Column]) -> list[Ranks]:
        strata = self.strata[0]
        tasks: list[Callable[[], Any]] = [lambda: self.timeline]
        tasks += [partial(_rank, self[column], strata) for column in columns]
        timeline, *ranked = side_by_side(tasks, len(self))
        return [Ranks(timeline.arrange(ranks.rank), ranks.levels) for ranks in ranked]

    def levels(self, column: Column, meanwhile: Callable[[], object] | None = None) -> Levels:
        """Sort the timeline's entries by a column, within groups.

        `meanwhile` is work that needs only the timeline, for a thread that would be idle.
        """
        if "start" in self.columns:
            return Levels.of(self.timeline.arrange(self[column]), self.timeline.by_group())
        timeline, levels = both(
            lambda: self.timeline, lambda: Levels.of(self[column], self.groups), len(self)
        )

        def entries() -> Array:
            return gather(invert(timeline.order), levels.order)

        order = both(entries, meanwhile, len(self))[0] if meanwhile else entries()
        return Levels(replace(levels.ordering, order=order), levels.marks)

    def reported(self, column: Column, scores: Array) -> Floats:
        """Scores as the user gave them, whichever way is `higher`. A grade is its place."""
        scores = flip(scores) if self.design.higher == "survival" else scores
        if (
            pa.types.is_uint64(column.value_type)
            and read_scores(column, self.table[column.slot]).array.dtype == np.uint64
        ):
            scores = sortable(scores.view(np.uint64)).view(np.uint64)
        return scores + 0.0


def _rank(values: Array, strata: Partition) -> Ranks:
    return sort(values, strata).ranks()
