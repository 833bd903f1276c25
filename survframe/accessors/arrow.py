"""The accessor of pyarrow's Table."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from survframe.errors import ColumnError
from survframe.inputs.columns import Column, Table, absent
from survframe.methods import Surv
from survframe.methods.base import Found, IntoColumn
from survframe.statistics.query import Query


class ArrowSurv(Surv[pa.Table]):
    def _names(self) -> Sequence[Hashable]:
        return list(self._frame.column_names)

    def _find(self, argument: str, column: IntoColumn) -> Sequence[Found]:
        if isinstance(column, pc.Expression):
            from pyarrow import dataset  # noqa: PLC0415 - slow to import, and seldom needed

            try:
                data = dataset.dataset(self._frame).to_table(columns={"value": column})[0]
            except pa.ArrowException as error:
                raise ColumnError(f"`{argument}` cannot be evaluated: {error}") from error
            return [Found(str(column), data.type, data)]
        if not isinstance(column, str) or self._frame.column_names.count(column) != 1:
            raise absent(argument, column, self._names())
        return [Found(column, self._frame[column].type, self._frame[column])]

    def _execute(self, query: Query, sources: Mapping[str, Any]) -> pa.Table:
        return run(query, sources, self._frame)

    def _to_arrow(self) -> pa.Table:
        return self._frame


def run(query: Query, sources: Table, table: pa.Table) -> pa.Table:
    result = query.run(sources)
    if query.adds_columns:
        return pa.table({**dict(zip(table.column_names, table.columns, strict=True)), **result})
    for name, kind in query.schema.items():
        if isinstance(kind, Column):
            result[name] = take(sources[kind.slot], result[name])
    return pa.table(result)


def take(data: pa.ChunkedArray, rows: pa.Array) -> pa.ChunkedArray:
    if pa.types.is_string_view(data.type):  # pyarrow cannot take from views.
        return data.cast(pa.large_string()).take(rows).cast(data.type)
    return data.take(rows)
