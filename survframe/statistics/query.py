"""A statistic bound to columns: Arrow in, Arrow out."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from survframe.errors import ColumnError
from survframe.inputs.columns import Table
from survframe.inputs.design import Design
from survframe.inputs.reader import read
from survframe.statistics.assembly import Result, assemble, to_arrow
from survframe.statistics.base import FLOAT, Addition, Fields, Statistic, check_name_is_free


@dataclass(frozen=True)
class Query:
    """Everything about a call but its data. It pickles, and knows its result's schema."""

    statistic: Statistic | Addition
    design: Design
    schema: Fields

    @classmethod
    def of(cls, statistic: Statistic | Addition, design: Design) -> Self:
        fields = statistic.fields(design)
        keys: Fields = {}
        for key in design.keys if isinstance(statistic, Statistic) else ():
            if key.name in keys:
                raise ColumnError(f"{key} has the name of another key. Give it an alias.")
            check_name_is_free(key, fields)
            keys[key.name] = key
        return cls(statistic, design, keys | fields)

    @property
    def adds_columns(self) -> bool:
        return isinstance(self.statistic, Addition)

    @property
    def spreads(self) -> bool:
        """Whether the rows are raw data in groups, which separate workers can take."""
        return self.design.has("by") and (self.design.has("time") or self.design.has("status"))

    @property
    def takes_counts(self) -> bool:
        return isinstance(self.statistic, Statistic) and self.statistic.takes_counts

    def check_statuses(self, statuses: pa.ChunkedArray) -> None:
        """Check the status values of all workers together, as each sees only some."""
        self.design.coding.read(self.design.one("status"), statuses)

    def empty_result(self) -> Result:
        return {name: to_arrow(None, kind, 0) for name, kind in self.schema.items()}

    def run(self, table: Table) -> Result:
        with np.errstate(all="ignore"):  # What is undefined becomes NaN, and then null.
            everyone, cohort = read(self.design, table)
            if isinstance(self.statistic, Addition):
                added = zip(self.schema, self.statistic.add(everyone, cohort), strict=True)
                return {name: to_arrow(values, FLOAT, len(values)) for name, values in added}
            return assemble(self.schema, everyone, self.statistic.compute(cohort))
