"""The accessors of polars' DataFrame and LazyFrame."""

import functools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, cast

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from survframe.accessors.carried import carried
from survframe.accessors.counted import CountedRows
from survframe.cached import cached
from survframe.errors import ColumnError
from survframe.execution.query import Query
from survframe.inputs.columns import Column, absent
from survframe.methods import Surv
from survframe.methods.aliases import IntoColumn
from survframe.methods.binding import Found, check_rows

_WIDE = (pl.Int128, pl.UInt128)  # Arrow has no such types.


class PolarsSurv[PolarsFrameT: (pl.DataFrame, pl.LazyFrame)](Surv[PolarsFrameT]):
    def _names(self) -> Sequence[Hashable]:
        frame = self._frame
        return frame.columns if isinstance(frame, pl.DataFrame) else frame.collect_schema().names()

    def _find(self, argument: str, column: IntoColumn) -> Sequence[Found]:
        return _Finder(self._frame).find(argument, column)

    def _adopt(self, argument: str, lists: pa.Array) -> Any:
        if isinstance(self._frame, pl.LazyFrame):
            return super()._adopt(argument, lists)
        check_rows(argument, lists, len(self._frame))
        return pl.Series(lists)

    def _execute(self, query: Query, sources: Mapping[str, Any]) -> PolarsFrameT:
        frame = self._frame
        if isinstance(frame, pl.LazyFrame):
            return _plan(frame, query, sources)
        if all(isinstance(source, pl.Series) for source in sources.values()):
            result = run(query, sources)
        else:
            try:
                slots = _select(frame.lazy(), sources).collect()
            except pl.exceptions.PolarsError as error:
                raise ColumnError(f"An expression cannot be evaluated: {error}") from error
            result = run_frame(query, slots)
        if not query.adds_columns:
            return result
        is_new = set(frame.columns).isdisjoint(result.columns)
        return frame.hstack(result) if is_new else frame.with_columns(result.get_columns())

    def _to_arrow(self) -> pa.Table:
        wide = pl.selectors.by_dtype(*_WIDE)
        return (
            self._frame.lazy().with_columns(wide.cast(pl.Int64, strict=False)).collect().to_arrow()
        )


class _Finder:
    def __init__(self, frame: pl.DataFrame | pl.LazyFrame) -> None:
        self.frame = frame

    @cached
    def schema(self) -> pl.Schema:
        return self.frame.collect_schema()

    def find(self, argument: str, column: IntoColumn) -> list[Found]:
        if not isinstance(column, pl.Expr):
            return [self._by_name(argument, column)]
        try:
            schema = self.frame.lazy().select(column).collect_schema()
        except pl.exceptions.PolarsError as error:
            raise ColumnError(f"`{argument}` cannot be evaluated: {error}") from error
        if column.meta.is_column_selection():
            return [self._by_name(argument, name) for name in schema]
        if schema.names() == ["literal"] and (roots := column.meta.root_names()):
            schema = pl.Schema({roots[0]: schema["literal"]})  # As in 1 - pl.col("x").
        sources = [pl.struct(column).struct[index] for index in range(len(schema))]
        return [
            Found(name, arrow_type(argument, dtype), column if len(schema) == 1 else source)
            for (name, dtype), source in zip(schema.items(), sources, strict=True)
        ]

    def _by_name(self, argument: str, name: object) -> Found:
        if isinstance(self.frame, pl.DataFrame) and isinstance(name, str):
            series = self.frame.get_column(name, default=None)
            if series is not None:
                return Found(name, arrow_type(argument, series.dtype), series)
        if not isinstance(name, str) or name not in self.schema:
            raise absent(argument, name, self.schema)
        # By position, as polars reads some names as patterns.
        source = pl.nth(self.schema.names().index(name))
        return Found(name, arrow_type(argument, self.schema[name]), source)


def arrow_type(argument: str, dtype: pl.DataType) -> pa.DataType:
    if dtype == pl.Object:
        raise ColumnError(f"`{argument}` holds Python objects. Cast them to numbers or text.")
    return _arrow_type(dtype)


@functools.lru_cache(maxsize=256)
def _arrow_type(dtype: pl.DataType) -> pa.DataType:
    return _export(pl.Series(dtype=dtype)).type


def _export(series: pl.Series) -> pa.ChunkedArray:
    if isinstance(series.dtype, _WIDE):
        narrow = series.cast(pl.Int64, strict=False)
        if narrow.null_count() > series.null_count():
            raise ColumnError("A 128-bit column holds integers past 2^63. Cast it to Float64.")
        series = narrow
    return pa.chunked_array(series)


def run(query: Query, columns: Mapping[str, pl.Series]) -> pl.DataFrame:
    result = query.run({slot: _export(series) for slot, series in columns.items()})
    frame = pl.DataFrame(pa.StructArray.from_arrays(list(result.values()), list(result)))
    taken = [
        columns[kind.slot].alias("key").gather(pl.Series(result[name])).alias(str(name))
        for name, kind in query.schema.items()
        if isinstance(kind, Column)
    ]
    for series in taken:
        frame.replace_column(frame.get_column_index(series.name), series)
    return frame


def run_frame(query: Query, slots: pl.DataFrame) -> pl.DataFrame:
    return run(query, slots.to_dict())


def _no_rows(*_: object) -> Iterator[pl.DataFrame]:
    yield from ()


def _run_counted(query: Query, slots: pl.LazyFrame, empty: pl.DataFrame) -> pl.DataFrame:
    rows = CountedRows(empty)
    slots.sink_batches(rows.add)  # `collect_batches` can deadlock inside another query.
    return run_frame(query, rows.finish())


def _run_struct(query: Query, slots: pl.Series) -> pl.Series:
    result = run_frame(query, slots.struct.unnest())
    result.columns = [str(place) for place in range(result.width)]
    return result.to_struct()


def _named(sources: Mapping[str, Any]) -> list[pl.Expr]:
    return [
        (source if isinstance(source, pl.Expr) else pl.lit(source)).alias(slot)
        for slot, source in sources.items()
    ]


def _select(frame: pl.LazyFrame, sources: Mapping[str, Any]) -> pl.LazyFrame:
    return frame.select(_named(sources))


def _plan(frame: pl.LazyFrame, query: Query, sources: Mapping[str, Any]) -> pl.LazyFrame:
    slots = _select(frame, sources)
    inputs = slots.collect_schema()
    schema = {
        str(name): inputs[kind.slot]
        if isinstance(kind, Column)
        else cast("pl.Series", pl.from_arrow(pa.nulls(0, kind))).dtype
        for name, kind in query.schema.items()
    }
    if query.adds_columns:
        # The fields go by position, as polars reads some names as patterns.
        fields = pl.Struct({str(place): dtype for place, dtype in enumerate(schema.values())})
        add, both = functools.partial(_run_struct, query), carried("added")
        added = pl.struct(_named(sources)).map_batches(add, return_dtype=fields).alias(both)
        named = (pl.col(both).struct[place].alias(name) for place, name in enumerate(schema))
        return frame.with_columns(added).with_columns(named).drop(both)
    run_all = functools.partial(run_frame, query)
    if query.takes_counts:
        # polars has no step that folds batches, so this one reads them itself. Its input is an
        # empty source, which shows in the plan what is read.
        run_all = functools.partial(_run_counted, query, slots)
        slots = register_io_source(_no_rows, schema=inputs, explain_detail=slots.explain())
    # With any pushdown, a later filter or head would reach the input and change the answer.
    return slots.map_batches(
        run_all,
        schema=schema,
        predicate_pushdown=False,
        projection_pushdown=False,
        slice_pushdown=False,
        streamable=False,
    )
