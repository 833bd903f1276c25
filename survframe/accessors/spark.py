"""The accessor of PySpark's DataFrame: the Arrow accessor, on partitions that hold whole groups."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import Column as SparkColumn
from pyspark.sql import DataFrame, functions, types
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type

from survframe.accessors import arrow as local
from survframe.accessors.carried import carried, slots_among
from survframe.errors import ColumnError
from survframe.inputs.columns import Column, absent, is_text
from survframe.inputs.reader import COPIES
from survframe.methods import Surv
from survframe.methods.base import Found, IntoColumn
from survframe.statistics.query import Query

_PLACE = "_survframe_place"


class SparkSurv(Surv[DataFrame]):
    def _names(self) -> Sequence[Hashable]:
        return self._frame.columns

    def _find(self, argument: str, column: IntoColumn) -> Sequence[Found]:
        if not isinstance(column, SparkColumn):
            if not isinstance(column, str) or column not in self._frame.columns:
                raise absent(argument, column, self._names())
            column = _named(column)
        try:
            field = self._frame.select(column).schema.fields[0]
        except AnalysisException as error:
            raise ColumnError(f"`{argument}` cannot be evaluated: {error}") from error
        return [Found(field.name, to_arrow_type(field.dataType), column)]

    def _execute(self, query: Query, sources: Mapping[str, Any]) -> DataFrame:
        design, frame = query.design, self._frame
        slots = {**sources, **{key.slot: _one_null(sources[key.slot], key) for key in design["by"]}}
        kept = [_named(name) for name in frame.columns] if query.adds_columns else []
        rows = frame.select(*kept, *(slots[slot].alias(carried(slot)) for slot in slots))
        schema = _result_schema(query, rows)

        if query.spreads:
            rows = rows.repartition(*(carried(key.slot) for key in design["by"]))
        elif query.takes_counts:
            rows = _with_a_row(rows.groupBy(rows.columns).agg(functions.count("*"))).repartition(1)
        elif query.adds_columns or not design.has("time"):
            rows = rows.coalesce(1)
        else:
            rows = _with_a_row(rows.select("*", functions.lit(1))).repartition(1)
        result = rows.mapInArrow(partial(_run, query), schema)

        if query.spreads and design.coding.named:
            statuses = frame.select(sources["status"]).distinct().repartition(1)
            result = result.union(statuses.mapInArrow(partial(_check_statuses, query), schema))
        if query.spreads and not query.adds_columns:
            keys = [_named(key.label).asc_nulls_last() for key in design["by"]]
            result = result.repartition(1).sortWithinPartitions(*keys, _PLACE)
        return result.drop(_PLACE)

    def _to_arrow(self) -> pa.Table:
        return self._frame.toArrow()


def _named(name: str) -> SparkColumn:
    return functions.col("`" + name.replace("`", "``") + "`")


def _one_null(column: SparkColumn, key: Column) -> SparkColumn:
    """Spell every missing key alike, so that its rows go to one partition."""
    if is_text(key.type):
        return functions.when(column.rlike(r"(?U)\S"), column)
    return (
        functions.when(~functions.isnan(column), column)
        if pa.types.is_floating(key.type)
        else column
    )


def _with_a_row(counted: DataFrame) -> DataFrame:
    """Add a row that stands for nobody, as Spark runs nothing on an empty frame."""
    *values, _ = counted.columns
    nobody = counted.sparkSession.range(1).select(*(functions.lit(None) for _ in values), "id")
    return counted.toDF(*values, carried(COPIES)).union(nobody)


def _result_schema(query: Query, rows: DataFrame) -> types.StructType:
    fields: dict[Hashable, types.DataType] = {
        field.name: field.dataType for field in rows.schema if not slots_among([field.name])
    }
    for name, kind in query.schema.items():
        is_taken = isinstance(kind, Column)
        fields[name] = (
            rows.schema[carried(kind.slot)].dataType if is_taken else from_arrow_type(kind)
        )
    fields[_PLACE] = types.LongType()
    return types.StructType([types.StructField(str(name), fields[name]) for name in fields])


def _run(query: Query, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    # A group can straddle batches, so the partition is joined first.
    if batches := list(batches):
        rows = pa.Table.from_batches(batches)
        slots = slots_among(rows.column_names)
        sources = {slot: rows[name] for name, slot in slots.items()}
        result = local.run(query, sources, rows.drop_columns(list(slots)))
        columns = [x.cast(pa.string()) if is_text(x.type) else x for x in result.columns]
        places = pa.array(np.arange(result.num_rows, dtype=np.int64))
        yield from pa.table([*columns, places], [*result.column_names, _PLACE]).to_batches()


def _check_statuses(query: Query, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    if batches := list(batches):
        query.check_statuses(pa.Table.from_batches(batches)[0])
    yield from ()
