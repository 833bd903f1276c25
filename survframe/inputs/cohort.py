"""The rows under analysis, as checked arrays."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from survframe.cached import cached, memoized
from survframe.inputs.columns import Column, Table
from survframe.inputs.numbers import Values, any_of
from survframe.inputs.risk_sets import RiskSets
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.arrays import NO_FLOATS, Array, Bytes, Floats, Ints, Mask
from survframe.kernels.columns import equal
from survframe.kernels.partition import Partition
from survframe.kernels.records import EVENT
from survframe.kernels.segments import Segments
from survframe.kernels.sorting import cross, factorize, nest
from survframe.kernels.threads import SCANS_IN_A_TASK, in_parallel


@dataclass(frozen=True)
class Cohort:
    """Some rows of a table, in groups. A group may be empty.

    `rows` are their places in the table, if they are not all of it.
    """

    roles: ColumnRoles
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

    @property
    def copies(self) -> Floats:
        """`frequency`, written out even if all are 1."""
        return self.frequency if len(self.frequency) else np.ones(len(self))

    @cached
    def weight(self) -> Floats:
        """Case weight times frequency. Empty if all are 1."""
        if "case_weight" not in self.columns:
            return self.frequency
        return self["case_weight"] * self.frequency if len(self.frequency) else self["case_weight"]

    @cached
    def repeats(self) -> Floats:
        """Weights as counts for quantiles: a group's least case weight is 1. Empty if all are 1."""
        if "case_weight" not in self.columns:
            return self.frequency
        least = np.full(self.groups.count, np.inf)
        np.minimum.at(least, self.groups.of(np.arange(len(self))), self["case_weight"])
        repeats: Floats = np.minimum(
            self["case_weight"] / self.groups.broadcast(least), 1e30
        ).round(9)
        return repeats * self.frequency if len(self.frequency) else repeats

    @property
    def selection(self) -> Ints | slice:
        """An index that picks these rows from the table."""
        return slice(None) if self.rows is None else self.rows

    def places(self, rows: Array) -> Array:
        """The places in the table of some of these rows."""
        return rows if self.rows is None else self.rows[rows]

    def take(self, rows: Ints) -> Cohort:
        columns = {slot: values.take(rows) for slot, values in self.columns.items()}
        return replace(self, columns=columns, groups=self.groups.take(rows), rows=self.places(rows))

    def with_columns(self, **arrays: Array) -> Cohort:
        added = {slot: Values(array) for slot, array in arrays.items()}
        return replace(self, columns=self.columns | added)

    def complete_cases(self, *columns: Column) -> Cohort:
        """Leave out, and count, the rows that lack any of these columns."""
        missing = any_of(*(self.columns[column.slot].missing for column in columns))
        if missing is None:
            return self
        kept = self.take(np.flatnonzero(~missing))
        return replace(kept, n_missing=self.n_missing + self.count(missing))

    def with_gaps(self, columns: Iterable[Column]) -> list[Column]:
        return [column for column in columns if self.columns[column.slot].missing is not None]

    def without_empty_rows(self) -> Cohort:
        """Leave out the rows that stand for nobody."""
        return (
            self
            if not len(self.frequency) or self.frequency.all()
            else self.take(np.flatnonzero(self.frequency))
        )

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
        return self.count(equal(self["status"], EVENT))

    @property
    def counts(self) -> dict[str, Floats]:
        return {"n": self.n, "n_events": self.n_events, "n_missing": self.n_missing}

    @cached
    def _positive_weight(self) -> Cohort | None:
        weightless = "case_weight" in self.columns and not self["case_weight"].all()
        return self.take(np.flatnonzero(self["case_weight"])) if weightless else None

    @property
    def positive_weight(self) -> Cohort:
        """These rows without those of weight 0, which count in `n` and nowhere else."""
        return self if self._positive_weight is None else self._positive_weight

    def without(self, role: str) -> Cohort:
        """These rows, as if a role had not been given."""
        return _without(self, role) if self.roles.has(role) else self

    def recoded(self, recode: Callable[[Bytes], Bytes]) -> Cohort:
        """These rows with other statuses, which must keep the order of the records."""
        cohort, risk_sets = self.with_columns(status=recode(self["status"])), self.risk_sets
        vars(cohort)["risk_sets"] = replace(risk_sets, status=recode(risk_sets.status))
        return cohort

    def split(self, role: str) -> tuple[Partition, Segments]:
        """Split each group by the labels of a role, and say which parts each group has."""
        labels = [factorize(self[column]) for column in self.roles[role]]
        if not labels:
            return self.groups, Segments.singles(self.groups.count)
        return nest(self.groups, reduce(cross, labels))

    @cached
    def strata(self) -> tuple[Partition, Segments]:
        return self.split("strata")

    @cached
    def clusters(self) -> tuple[Partition, Segments]:
        return self.split("cluster")

    @cached
    def risk_sets(self) -> RiskSets:
        start = self["start"] if "start" in self.columns else None
        return RiskSets.build(self["time"], self["status"], start, self.weight, *self.strata)

    def beside[T](self, task: Callable[[], T], *, is_scan: bool = False) -> T:
        """Run a task while other threads put the rows in the order of time."""
        return in_parallel((task, lambda: self.risk_sets.order), self._work(is_scan))[0]

    def each[T](self, tasks: Iterable[Callable[[], T]], *, is_scan: bool = False) -> list[T]:
        """Share among threads some tasks that each go over these rows."""
        return in_parallel([*tasks], self._work(is_scan))

    def _work(self, is_scan: bool) -> int:
        """A task that only scans the rows needs more of them to repay a thread."""
        return len(self) // (SCANS_IN_A_TASK if is_scan else 1)

    def side_by_side[T, U](self, task: Callable[[], T], other: Callable[[], U]) -> tuple[T, U]:
        return in_parallel((task, other), len(self))


@memoized
def _without(cohort: Cohort, role: str) -> Cohort:
    return replace(cohort, roles=replace(cohort.roles, columns={**cohort.roles.columns, role: ()}))
