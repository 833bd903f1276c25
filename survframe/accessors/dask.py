"""The accessor of Dask's DataFrame: the pandas accessor, on partitions that hold whole groups.

Dask's meta is a guess, and partitions can differ in dtype. So the meta serves only to check a call
and describe its result. The workers use the dtypes that the partitions turn out to have.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.dataframe.utils import has_known_categories
from distributed import get_worker

from survframe.accessors import pandas as local
from survframe.accessors.carried import (
    as_part,
    carried,
    check_room,
    check_together,
    checked_together,
    slots_among,
    witnesses,
)
from survframe.errors import ColumnError
from survframe.execution.copies import distinct_rows
from survframe.execution.messages import Message, Task, posted, received
from survframe.execution.pieces import MOST_PIECES, Plan
from survframe.execution.query import Query
from survframe.execution.routes import can_cut
from survframe.inputs.columns import Column, is_numeric
from survframe.inputs.labels import partition, read_labels
from survframe.inputs.numbers import to_numpy
from survframe.inputs.reader import COPIES
from survframe.methods import Surv
from survframe.methods.aliases import IntoColumn
from survframe.methods.binding import Found

_PARTITIONS_MERGED_AT_ONCE = 8
_MANY_PARTITIONS = 8
_SPARE_PIECES = 32
"""For partitions that are larger than a piece should be."""
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_HASH = carried("hash")


class DaskSurv(Surv[Any]):
    def _names(self) -> Sequence[Hashable]:
        return list(self._frame.columns)

    def _find(self, argument: str, column: IntoColumn) -> Sequence[Found]:
        frame = self._frame
        if isinstance(column, dd.Series):
            name, series = column.name or argument, column
        elif local.is_expression(column):
            raise ColumnError(
                f"`{argument}` is a pandas expression, which would see one partition at a time. "
                "Give a Dask Series, such as -df['score']."
            )
        else:
            name = local.evaluate(frame._meta, argument, column)[0]
            series = frame[column] if column in frame.columns else frame.index.to_series()
        if series.dtype == object:
            return [Found(name, pa.null(), series)]
        if isinstance(series.dtype, pd.CategoricalDtype) and not has_known_categories(series):
            return [Found(name, pa.dictionary(pa.int8(), pa.null()), series)]
        return [Found(name, local.export(series._meta, argument, name).data.type, series)]

    def _execute(self, query: Query, sources: Mapping[str, Any]) -> Any:
        slots = {carried(slot): series for slot, series in sources.items()}
        # Every step below takes these partitions whole, so Dask computes them once.
        given = self._frame.assign(**slots)
        given = given if query.adds_columns else given[list(slots)]
        meta = _build(query, given._meta, _export(query, given._meta), query.empty_result())
        may_be_large = not _is_in_memory(given)
        dtypes = _gather(given, _dtypes, pd.DataFrame(columns=list(slots), dtype=object))
        parts = given.npartitions
        is_large = may_be_large and parts >= _MANY_PARTITIONS
        if is_large and can_cut(query) and all(_travels(x, given) for x in _labels(query)):
            plan = Plan(query, min(2 * parts, parts + _SPARE_PIECES, MOST_PIECES))
            return _in_pieces(plan, given, dtypes if _labels(query) else None, meta)

        rows = given.map_partitions(_unpack, meta=_unpack(given._meta))
        distinct = [
            _gather(rows, _witnesses, rows._meta[carried(column.slot)], column)
            for column in checked_together(query)
        ]
        merge = _merge_checked if may_be_large else _merge
        if query.spreads:
            hashed = rows._meta.assign(**{_HASH: np.uint64(0)})
            rows = rows.map_partitions(_with_hash, query, meta=hashed).shuffle(_HASH)
        elif query.takes_counts:
            rows = _count_identical(rows, query, merge)
        else:
            rows = merge(rows, 1)
        result = rows.map_partitions(_run, dtypes, query, meta=meta, clear_divisions=True)
        if not query.adds_columns:
            result = result.repartition(npartitions=1)
        return result.map_partitions(_finish, dtypes, query, *distinct, meta=meta)

    def _to_arrow(self) -> pa.Table:
        return local.PandasSurv(self._frame.compute())._to_arrow()


def _is_in_memory(frame: Any) -> bool:
    """Whether the rows came from one process, and so fit in one."""
    sources = (type(step).__name__ for step in frame.expr.walk() if not step.dependencies())
    return set(sources) == {"FromPandas"}


def _labels(query: Query) -> tuple[Column, ...]:
    """The columns whose order, and whose values, a result can show."""
    return query.roles["by"] + query.roles["between"]


def _travels(label: Column, given: Any) -> bool:
    """Whether a label can go from piece to piece, as its plain value or as a category's code."""
    kind = label.type
    is_plain = kind == label.value_type and not isinstance(kind, pa.BaseExtensionType)
    is_coded = isinstance(given._meta[carried(label.slot)].dtype, pd.CategoricalDtype)
    return is_coded or (is_plain and kind != pa.null())


def _in_pieces(plan: Plan, given: Any, dtypes: Any, meta: pd.DataFrame) -> Any:
    mail = given.map_partitions(_scatter, dtypes, plan, meta=_posted([]), clear_divisions=True)
    last = dd.concat(list(plan.chains(mail, _exchange))).repartition(npartitions=1)
    return last.map_partitions(_conclude, dtypes, meta=meta, clear_divisions=True)


def _exchange(mail: Any, count: int, task: Task) -> Any:
    if count == 1:
        mail = mail.repartition(npartitions=1)
    else:
        # A shuffle by hash would put several pieces in one partition.
        mail = mail.assign(part=mail["piece"] % count)
        mail = mail.set_index("part", divisions=list(range(count + 1)))
    return mail.map_partitions(_handle, task, meta=_posted([]), clear_divisions=True)


def _posted(messages: Iterable[Message]) -> pd.DataFrame:
    """Bodies stay in Arrow's buffers. As objects they would fragment a worker's heap."""
    binary = pa.large_binary()
    mail: pd.DataFrame = posted(messages, binary).to_pandas(
        types_mapper={binary: pd.ArrowDtype(binary)}.get
    )
    return mail


def _received(mail: pd.DataFrame) -> Iterator[Message]:
    return received(pa.table({name: pa.array(mail[name]) for name in Message._fields}))


def _scatter(rows: pd.DataFrame, dtypes: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    names = [carried(label.slot) for label in _labels(plan.query)]
    rows = _unpack(rows).astype({name: _common(dtypes[name]) for name in names})
    table = dict(local.table_of(_export(plan.query, rows)))
    for label in _labels(plan.query):
        if isinstance(rows[carried(label.slot)].dtype, pd.CategoricalDtype):
            codes, missing = read_labels(*_as_found(label, rows[carried(label.slot)]))
            table[label.slot] = pa.array(codes, pa.int64(), mask=missing)
    return _posted(plan.scatter(pa.table(table)))


def _handle(mail: pd.DataFrame, task: Task) -> pd.DataFrame:
    return _posted(task(_received(mail)))


def _conclude(mail: pd.DataFrame, dtypes: pd.DataFrame) -> pd.DataFrame:
    (query, result), sources = Plan.result(_received(mail)), {}
    for name, label in query.schema.items():
        if isinstance(label, Column):
            values, dtype = result[name], _common(dtypes[carried(label.slot)])
            if isinstance(dtype, pd.CategoricalDtype):
                series = pd.Series(pd.Categorical.from_codes(values.fill_null(-1), dtype=dtype))
            else:
                series = values.to_pandas(integer_object_nulls=True).astype(dtype)
            sources[label.slot] = local.export(series, label.argument, name)
            result[name] = pa.array(np.arange(len(series)))
    return local.build(query, result, sources, mail)


def _gather(rows: Any, summarise: Any, meta: Any, *arguments: Any) -> Any:
    """Summarise each partition, in one partition that Dask hands to every task that needs it."""
    summaries = rows.map_partitions(summarise, *arguments, meta=meta, clear_divisions=True)
    return summaries.repartition(npartitions=1)


def _dtypes(rows: pd.DataFrame) -> pd.DataFrame:
    """The dtypes of the call's columns, in a row whose index is the partition's length."""
    dtypes = {name: [rows[name].dtype] for name in slots_among(rows.columns)}
    return pd.DataFrame(dtypes, index=[len(rows)], dtype=object)


def _witnesses(rows: pd.DataFrame, column: Column) -> pd.Series[Any]:
    series = rows[carried(column.slot)]
    return series.iloc[witnesses(_as_found(column, _hashable(series))[1])]


def _hashable(series: pd.Series[Any]) -> pd.Series[Any]:
    return series.astype(np.float32) if series.dtype == np.float16 else series


def _unpack(rows: pd.DataFrame) -> pd.DataFrame:
    """Let categories travel as plain values, as those of two partitions may not join."""
    plain: dict[str, Any] = {}
    for name in slots_among(rows.columns):
        if isinstance(rows[name].dtype, pd.CategoricalDtype):
            levels: Any = rows[name].cat.categories
            codes = rows[name].cat.codes.to_numpy()
            plain[name] = pd.array(levels).take(codes, allow_fill=True) if len(levels) else None
    return rows.assign(**plain)


def _common(dtypes: pd.Series[Any]) -> Any:
    """The dtype that a column would have in one pandas frame."""
    dtypes = dtypes[dtypes.index > 0] if dtypes.index.max() else dtypes
    if not all(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes):
        return pd.concat([pd.Series(dtype=dtype) for dtype in set(dtypes)]).dtype
    each = [dtype.categories for dtype in dtypes if len(dtype.categories)]
    levels = max(each, key=len, default=pd.Index([]))
    ordered = all(dtype.ordered for dtype in dtypes)
    if not all(levels[levels.isin(some)].equals(some) for some in each):
        levels = pd.Categorical(levels.append(each)).categories
        ordered = ordered and all(some.is_monotonic_increasing for some in each)
    return pd.CategoricalDtype(levels, ordered)


def _with_hash(rows: pd.DataFrame, query: Query) -> pd.DataFrame:
    hashes = {key.slot: _hash(key, rows[carried(key.slot)]) for key in query.roles["by"]}
    joined = pd.util.hash_pandas_object(pd.DataFrame(hashes), index=False)
    return rows.assign(**{_HASH: joined.to_numpy()})


def _hash(key: Column, series: pd.Series[Any]) -> Any:
    """Hash equal keys alike whatever their dtype, and missing ones whatever their spelling."""
    key, data = _as_found(key, series)
    kind = key.value_type
    if is_numeric(kind) or pa.types.is_boolean(kind):
        series = pd.Series(to_numpy(data).array.astype(np.float64) + 0.0)
    elif pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        series = pd.Series(to_numpy(data).array // _TICKS_A_SECOND[kind.unit])
    hashes = pd.util.hash_pandas_object(series, index=False).to_numpy()
    missing = read_labels(key, data).missing
    return hashes if missing is None else hashes * ~missing


def _as_found(column: Column, series: pd.Series[Any]) -> tuple[Column, pa.ChunkedArray]:
    data = local.export(series, column.argument, column.name).data
    return replace(column, type=data.type), data


def _merge(rows: Any, count: int) -> Any:
    return rows.repartition(npartitions=count)


def _merge_checked(rows: Any, count: int) -> Any:
    """Merge partitions, once it is known that a worker can hold them."""
    sizes = _gather(rows, lambda part: pd.Series([len(part)]), pd.Series(dtype=np.int64))
    return _merge(rows.map_partitions(_fitting, sizes, count, meta=rows._meta), count)


def _fitting(rows: pd.DataFrame, sizes: pd.Series[int], count: int) -> pd.DataFrame:
    check_room(sizes.sum() // count, _memory())
    return rows


def _memory() -> int | None:
    try:
        return get_worker().memory_manager.memory_limit
    except ValueError:  # Dask's local schedulers have no workers, and no limit.
        return None


def _count_identical(rows: Any, query: Query, merge: Callable[[Any, int], Any]) -> Any:
    rows = rows.assign(**{carried(COPIES): 1})
    while rows.npartitions > 1:
        fewer = math.ceil(rows.npartitions / _PARTITIONS_MERGED_AT_ONCE)
        counted = rows.map_partitions(_add_copies, query, meta=rows._meta, clear_divisions=True)
        rows = merge(counted, fewer)
    return rows


def _add_copies(rows: pd.DataFrame, query: Query) -> pd.DataFrame:
    places, copies = distinct_rows(_table(rows, _export(query, rows)))
    return rows.take(places).assign(**{carried(COPIES): copies}).reset_index(drop=True)


def _table(rows: pd.DataFrame, sources: Mapping[str, local.Source]) -> dict[str, Any]:
    table = dict(local.table_of(sources))
    if carried(COPIES) in rows:
        table[COPIES] = pa.chunked_array([rows[carried(COPIES)].to_numpy()])
    return table


def _export(query: Query, rows: pd.DataFrame) -> dict[str, local.Source]:
    columns = [column for columns in query.roles.columns.values() for column in columns]
    return {c.slot: local.export(rows[carried(c.slot)], c.argument, c.name) for c in columns}


def _build(query: Query, rows: pd.DataFrame, sources: Any, result: Any) -> pd.DataFrame:
    return local.build(query, result, sources, rows.drop(columns=list(slots_among(rows.columns))))


def _run(rows: pd.DataFrame, dtypes: pd.DataFrame, query: Query) -> pd.DataFrame:
    check_room(len(rows), _memory())
    rows = rows.astype({name: _common(dtypes[name]) for name in dtypes})
    sources = _export(query, rows)
    table = _table(rows, sources)
    query = query.retyped(table)
    return _build(query, rows, sources, query.run(as_part(query, table)))


def _finish(result: pd.DataFrame, dtypes: pd.DataFrame, query: Query, *distinct: Any) -> Any:
    for column, values in zip(checked_together(query), distinct, strict=True):
        values = values.astype(_common(dtypes[carried(column.slot)]))
        check_together(query, *_as_found(column, values))
    if query.adds_columns or not query.spreads:
        return result
    keys = (read_labels(*_as_found(key, result[key.name])) for key in query.roles["by"][::-1])
    order = np.lexsort([partition(key).codes for key in keys])
    return result.take(order).reset_index(drop=True)
