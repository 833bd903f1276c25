"""The accessor of PySpark's DataFrame: the Arrow accessor, on partitions that hold whole groups."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import Column as SparkColumn
from pyspark.sql import DataFrame, functions, types

from survframe.accessors import arrow as local
from survframe.accessors.carried import (
    as_part,
    carried,
    check_room,
    check_together,
    checked_together,
    layout,
    slots_among,
    witnesses,
)
from survframe.errors import ColumnError
from survframe.execution.messages import Message, Task, posted, received
from survframe.execution.pieces import MOST_PIECES, Plan
from survframe.execution.query import Query
from survframe.execution.routes import can_cut
from survframe.inputs.columns import Column, absent, is_text
from survframe.inputs.reader import COPIES
from survframe.methods import Surv
from survframe.methods.aliases import IntoColumn
from survframe.methods.binding import Found

_PLACE = "place"
_MAIL = "piece long, step string, body binary, offset long"
_BYTES_OF_A_PIECE = 16 * 2**20
_MANY_PIECES = 4
_UNKNOWN_SIZE = 2**50
_ROWS_SCATTERED_AT_ONCE = 1_000_000
_ARROW_TYPES = {
    "void": pa.null(),
    "boolean": pa.bool_(),
    "byte": pa.int8(),
    "short": pa.int16(),
    "integer": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "string": pa.string(),
    "binary": pa.binary(),
    "date": pa.date32(),
    "time": pa.time64("ns"),
    "timestamp": pa.timestamp("us", "UTC"),
    "timestamp_ntz": pa.timestamp("us"),
    "daytimeinterval": pa.duration("us"),
}
_RESULT_TYPES = {
    pa.int64(): types.LongType(),
    pa.float64(): types.DoubleType(),
    pa.large_string(): types.StringType(),
    pa.duration("us"): types.DayTimeIntervalType(),
}


class SparkSurv(Surv[DataFrame]):
    def _names(self) -> Sequence[Hashable]:
        return self._frame.columns

    def _find(self, argument: str, column: IntoColumn) -> Sequence[Found]:
        if not isinstance(column, SparkColumn):
            if not isinstance(column, str) or column not in self._frame.columns:
                raise absent(argument, column, self._names())
            column = functions.col("`" + column.replace("`", "``") + "`")
        try:
            field = self._frame.select(column).schema.fields[0]
        except AnalysisException as error:
            raise ColumnError(f"`{argument}` cannot be evaluated: {error}") from error
        return [Found(field.name, _arrow_type(argument, field), column)]

    def _execute(self, query: Query, sources: Mapping[str, Any]) -> DataFrame:
        kept = self._frame.columns if query.adds_columns else []
        places = self._layout(query, kept)
        # Each expression is selected once. Until the end, other columns are named by position.
        slots = [column.alias(carried(slot)) for slot, column in sources.items()]
        rows = self._frame.select(*(["*"] if kept else []), *slots)
        rows = rows.toDF(*map(str, range(len(kept))), *map(carried, sources))
        schema = _result_schema(query, rows)
        if can_cut(query) and (count := _count_pieces(rows)) >= _MANY_PIECES:
            result = _in_pieces(Plan(query, count), rows, schema)
        else:
            result = _gathered(query, _distribute(query, rows), schema)
        return result.select(*(functions.col(str(place)).alias(name) for place, name in places))

    def _layout(self, query: Query, kept: list[str]) -> list[tuple[int, str]]:
        """Spark's names may ignore case."""
        has_case = str(self._frame.sparkSession.conf.get("spark.sql.caseSensitive")).lower()
        fold = str if has_case == "true" else str.lower
        return layout(query, kept, fold, "Spark")

    def _to_arrow(self) -> pa.Table:
        return self._frame.toArrow()


def _arrow_type(argument: str, field: types.StructField) -> pa.DataType:
    kind = field.dataType
    if isinstance(kind, types.ArrayType):
        return pa.list_(_arrow_type(argument, types.StructField(field.name, kind.elementType)))
    if isinstance(kind, types.DecimalType):
        return pa.decimal128(kind.precision, kind.scale)
    if kind.typeName() not in _ARROW_TYPES:
        raise ColumnError(
            f"`{argument}` (column {field.name!r:.60}) is of type {kind.simpleString():.60}, which "
            "cannot be read. Cast it to numbers or text, or give its fields as separate columns."
        )
    return _ARROW_TYPES[kind.typeName()]


def _count_pieces(rows: DataFrame) -> int:
    """Go by Spark's own estimate of the size, if it has one. Spark Connect does not tell it."""
    if "_jdf" not in vars(rows):
        return 1
    query = rows._jdf.queryExecution()
    sources = query.analyzed().collectLeaves()
    if all(sources.apply(i).nodeName() == "LocalRelation" for i in range(sources.size())):
        return 1  # Rows in the driver's memory are few, and the optimiser would compute them.
    size = int(query.optimizedPlan().stats().sizeInBytes())
    return min(size // _BYTES_OF_A_PIECE + 1, MOST_PIECES) if size < _UNKNOWN_SIZE else 1


def _in_pieces(plan: Plan, rows: DataFrame, schema: types.StructType) -> DataFrame:
    # Spark runs nothing on an empty frame, so an empty table is scattered too.
    columns = (column for some in plan.query.roles.columns.values() for column in some)
    none = _posted(plan.scatter(pa.schema({x.slot: x.type for x in columns}).empty_table()))
    mail = rows.mapInArrow(partial(_scatter, plan), _MAIL)
    mail = mail.union(rows.sparkSession.createDataFrame(none, _MAIL))
    last = reduce(DataFrame.union, plan.chains(mail, _exchange))
    return last.repartition(1).mapInArrow(_conclude, schema)


def _exchange(mail: DataFrame, count: int, task: Task) -> DataFrame:
    def handle(table: pa.Table) -> pa.Table:
        return _posted(task(received(table)))

    return mail.groupBy("piece").applyInArrow(handle, _MAIL)


def _posted(messages: Iterable[Message]) -> pa.Table:
    return posted(messages, pa.binary())


def _scatter(plan: Plan, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    batches = iter(batches)
    for first in batches:
        more = islice(batches, _ROWS_SCATTERED_AT_ONCE // max(len(first), 1))
        rows = pa.Table.from_batches([first, *more])
        rows = rows.rename_columns(slots_among(rows.column_names))
        yield from _posted(plan.scatter(rows)).to_batches()


def _conclude(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    _, result = Plan.result(received(pa.Table.from_batches(batches)))
    yield from _numbered(list(result.values()))


def _gathered(query: Query, rows: DataFrame, schema: types.StructType) -> DataFrame:
    result = rows.mapInArrow(partial(_run, query), schema)
    if checked := [rows.schema[carried(column.slot)] for column in checked_together(query)]:
        # This takes the same shuffled rows whole, so Spark computes them once.
        seen = types.StructType([types.StructField(f.name, f.dataType) for f in checked])
        distinct = rows.mapInArrow(partial(_witnesses, seen.names), seen).repartition(1)
        result = result.union(distinct.mapInArrow(partial(_check, query), schema))
    if query.spreads and not query.adds_columns:
        keys = map(functions.asc_nulls_last, schema.names[: len(query.roles["by"])])
        result = result.repartition(1).sortWithinPartitions(*keys, _PLACE)
    return result


def _distribute(query: Query, rows: DataFrame) -> DataFrame:
    if query.spreads:
        return rows.repartition(*map(_one_null, query.roles["by"]))
    if query.takes_counts:
        return _with_a_row(rows.groupBy(rows.columns).agg(functions.count("*"))).repartition(1)
    if query.roles.has("time") and not query.adds_columns:
        return _with_a_row(rows.select("*", functions.lit(1))).repartition(1)
    # `coalesce` would keep the order too, but would run the whole stage before it in one task.
    numbered = rows.withColumn(_PLACE, functions.monotonically_increasing_id())
    return numbered.repartition(1).sortWithinPartitions(_PLACE).drop(_PLACE)


def _one_null(key: Column) -> SparkColumn:
    """Spell every missing key alike, so that its rows go to one partition."""
    column = functions.col(carried(key.slot))
    if is_text(key.type):
        return functions.when(column.rlike(r"(?U)[^\s\x1c-\x1f]"), column)
    if pa.types.is_floating(key.type):
        return functions.when(~functions.isnan(column), column)
    return column


def _with_a_row(counted: DataFrame) -> DataFrame:
    """Add a row that stands for nobody, as Spark runs nothing on an empty frame."""
    *values, _ = counted.columns
    nobody = counted.sparkSession.range(1).select(*(functions.lit(None) for _ in values), "id")
    return counted.toDF(*values, carried(COPIES)).union(nobody)


def _result_schema(query: Query, rows: DataFrame) -> types.StructType:
    schema = types.StructType()
    for field in rows.schema:
        if not slots_among([field.name]):
            schema.add(field.name, field.dataType, metadata=field.metadata)
    for kind in query.schema.values():
        is_taken = isinstance(kind, Column)
        dtype = rows.schema[carried(kind.slot)].dataType if is_taken else _RESULT_TYPES[kind]
        schema.add(str(len(schema)), dtype)
    return schema.add(_PLACE, types.LongType())


def _fitting(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Spark bounds the memory of Python only if `spark.executor.pyspark.memory` is set."""
    rows, memory = 0, int(os.environ.get("PYSPARK_EXECUTOR_MEMORY_MB", "0")) * 2**20
    for batch in batches:
        check_room(rows := rows + len(batch), memory)
        yield batch


def _run(query: Query, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    # A group can straddle batches, so the partition is joined first.
    if batches := list(_fitting(batches)):
        rows = pa.Table.from_batches(batches)
        slots = slots_among(rows.column_names)
        sources = {slot: rows[name] for name, slot in slots.items()}
        result = local.run(query, as_part(query, sources), rows.select([]))
        yield from _numbered(rows.drop_columns(list(slots)).columns + result.columns)


def _numbered(columns: list[pa.Array]) -> Iterator[pa.RecordBatch]:
    columns = [x.cast(pa.string()) if is_text(x.type) else x for x in columns]
    places = pa.array(np.arange(len(columns[0]), dtype=np.int64))
    yield from pa.table([*columns, places], [*map(str, range(len(columns))), _PLACE]).to_batches()


def _witnesses(names: list[str], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    if batches := list(batches):
        table = pa.Table.from_batches(batches).select(names)
        yield from table.take(reduce(np.union1d, map(witnesses, table.columns))).to_batches()


def _check(query: Query, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    if batches := list(batches):
        table = pa.Table.from_batches(batches)
        for column in checked_together(query):
            check_together(query, column, table[carried(column.slot)])
    yield from ()
