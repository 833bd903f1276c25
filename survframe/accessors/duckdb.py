"""The accessor of DuckDB's relation. DuckDB selects the columns, and polars holds them."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple
from uuid import uuid4

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa

from survframe.accessors import polars as local
from survframe.accessors.arrow import repeated
from survframe.accessors.carried import carried, layout
from survframe.accessors.counted import CountedRows
from survframe.errors import ColumnError, DataError
from survframe.execution.query import Query
from survframe.inputs.columns import Column, absent
from survframe.methods import Surv
from survframe.methods.aliases import IntoColumn
from survframe.methods.binding import Found

_BATCH_ROWS = 250_000
_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])


class _Source(NamedTuple):
    expression: Any
    type: Any


class DuckDBSurv(Surv[Any]):
    def _names(self) -> Sequence[Hashable]:
        return list(self._frame.columns)

    def _find(self, argument: str, column: IntoColumn) -> Sequence[Found]:
        expression = column
        if not isinstance(column, duckdb.Expression):
            if not isinstance(column, str) or column not in self._names():
                raise absent(argument, column, self._names())
            if self._names().count(column) > 1:
                raise repeated(argument, column)
            expression = duckdb.SQLExpression(f"#{self._names().index(column) + 1}")
        try:
            selected = self._frame.select(expression)
        except duckdb.Error as error:
            raise ColumnError(f"`{argument}` cannot be evaluated: {error}") from error
        if len(selected.columns) > 1:
            raise ColumnError(f"`{argument}` selects several columns. Give a list of them.")
        name = column if isinstance(column, str) else selected.columns[0]
        source = _Source(expression, selected.types[0])
        # Asked of the relation itself, this could use up a source that can be read only once.
        nothing = self._query(f"SELECT NULL::{source.type} LIMIT 0").to_arrow_table()[0]
        dtype = _series(nothing, source, argument).dtype
        return [Found(name, local.arrow_type(argument, dtype), source)]

    def _execute(self, query: Query, sources: Mapping[str, _Source]) -> Any:
        relation = self._frame
        kept = relation.columns if query.adds_columns else []
        places = layout(query, kept, str.lower, "DuckDB")
        slots = [source.expression.alias(carried(slot)) for slot, source in sources.items()]
        own = [
            duckdb.SQLExpression(f"#{place + 1}").alias(f"_{place}") for place in range(len(kept))
        ]
        selected = relation.select(*own, *slots)
        columns = [column for columns in query.roles.columns.values() for column in columns]

        def read(rows: pa.Table) -> pl.DataFrame:
            return pl.DataFrame(
                {c.slot: _series(rows[carried(c.slot)], sources[c.slot], str(c)) for c in columns}
            )

        if query.takes_counts:
            batches = selected.to_arrow_reader(_BATCH_ROWS)
            table = batches.schema.empty_table()
            counted = CountedRows(read(table))
            for batch in batches:
                counted.add(read(pa.table(batch)))
            rows = counted.finish()
        else:
            rows = read(table := selected.to_arrow_table())
        added = local.run_frame(query, rows).to_arrow().columns
        types = relation.types[: len(kept)] + [
            sources[kind.slot].type if isinstance(kind, Column) else None
            for kind in query.schema.values()
        ]
        # Arrow has no ENUM, UUID or HUGEINT, so the caller's types are put back.
        items = (
            f"_{place}{'' if types[place] is None else f'::{types[place]}'} AS {_quoted(name)}"
            for place, name in places
        )
        arrays = table.columns[: len(kept)] + added
        result = pa.table(arrays, [f"_{place}" for place in range(len(arrays))])
        return self._query(f"SELECT {', '.join(items)} FROM _survframe_result", result)

    def _query(self, sql: str, _survframe_result: pa.Table | None = None) -> Any:
        """Query the relation's own connection, where DuckDB finds the table by its name here."""
        view = carried(uuid4().hex)
        found = self._frame.query(view, sql).set_alias(view)
        self._frame.query(view, f"DROP VIEW IF EXISTS {view}")
        return found

    def _to_arrow(self) -> pa.Table:
        table, relation = self._frame.to_arrow_table(), self._frame
        described = zip(relation.columns, table.columns, relation.types, strict=True)
        frame = pl.DataFrame({n: _series(x, _Source(n, kind), repr(n)) for n, x, kind in described})
        return local.PolarsSurv(frame)._to_arrow()


def _series(data: pa.ChunkedArray, source: _Source, described: str) -> pl.Series:
    if source.type.id == "interval":
        return pl.Series(_durations(data, described))
    if source.type.id == "enum":
        return pl.Series(data).cast(pl.Enum(dict(source.type.children)["values"]))
    return pl.Series(data)


def _durations(data: pa.ChunkedArray, described: str) -> pa.Array:
    intervals = data.combine_chunks()
    parts = np.frombuffer(intervals.buffers()[1] or b"", _INTERVAL, len(intervals))
    missing = intervals.is_null().to_numpy(zero_copy_only=False)
    if parts["months"][~missing].any():
        raise DataError(
            f"{described} has an INTERVAL of months or years, which have no fixed length. "
            "Subtract the two dates or timestamps instead of taking their age()."
        )
    ticks = parts["days"] * np.int64(86_400_000_000) + parts["nanoseconds"] // 1000
    return pa.array(ticks, pa.duration("us"), mask=missing)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
