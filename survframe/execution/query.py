"""A statistic bound to columns: Arrow in, Arrow out."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from survframe.errors import ColumnError
from survframe.execution.assembly import Result, assemble, to_arrow
from survframe.inputs.columns import Table, is_list
from survframe.inputs.reader import read
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.threads import with_crew
from survframe.measures.base import (
    MOST_ESTIMATES,
    Fields,
    RowStatistic,
    Statistic,
    check_name_is_free,
)


@dataclass(frozen=True)
class Query:
    """Everything about a call but its data. It pickles, and knows its result's schema."""

    statistic: Statistic | RowStatistic
    roles: ColumnRoles
    schema: Fields

    @classmethod
    def of(cls, statistic: Statistic | RowStatistic, roles: ColumnRoles) -> Self:
        fields = statistic.fields(roles)
        keys: Fields = {}
        for key in roles.keys if isinstance(statistic, Statistic) else ():
            if key.name in keys:
                raise ColumnError(f"{key} has the name of another key. Give it an alias.")
            check_name_is_free(key, fields)
            keys[key.name] = key
        return cls(statistic, roles, keys | fields)

    @property
    def adds_columns(self) -> bool:
        return isinstance(self.statistic, RowStatistic)

    @property
    def spreads(self) -> bool:
        """Whether the rows are raw data in groups, which separate workers can take."""
        return self.roles.has("by") and (self.roles.has("time") or self.roles.has("status"))

    @property
    def takes_counts(self) -> bool:
        """Whether identical rows may merge. Whole curves seldom repeat, and lists are no keys."""
        curves = [curve for _, curve in self.roles.curves.values()]
        is_plain = all(x.layout.is_mapping and not is_list(x.columns[0].type) for x in curves)
        return isinstance(self.statistic, Statistic) and self.statistic.takes_counts and is_plain

    def retyped(self, table: Table) -> Query:
        """The same call on columns that turn out to have other types."""
        columns = {
            role: tuple(replace(column, type=table[column.slot].type) for column in columns)
            for role, columns in self.roles.columns.items()
        }
        roles, statistic = replace(self.roles, columns=columns), self.statistic
        return Query.of(
            statistic.of(roles, statistic.as_given()) if roles.has("time") else statistic, roles
        )

    def empty_result(self) -> Result:
        return {name: to_arrow(None, kind, 0) for name, kind in self.schema.items()}

    def run(self, table: Table) -> Result:
        return with_crew(lambda: self._run(table))

    def _run(self, table: Table) -> Result:
        with np.errstate(all="ignore"):  # What is undefined becomes NaN, and then null.
            everyone, cohort = read(
                self.roles, table, self.statistic.horizons, merges=self.takes_counts
            )
            if isinstance(self.statistic, RowStatistic):
                added = zip(self.schema.items(), self.statistic.add(everyone, cohort), strict=True)
                return {name: to_arrow(values, kind, len(values)) for (name, kind), values in added}
            self.statistic.refuse_large(everyone.groups.count, MOST_ESTIMATES)
            return assemble(self.schema, everyone, self.statistic.compute(cohort))
