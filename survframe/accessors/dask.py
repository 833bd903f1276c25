"""The accessor of Dask's DataFrame: the pandas accessor, on partitions that hold whole groups."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from dask.dataframe.utils import has_known_categories

from survframe.accessors import pandas as local
from survframe.accessors.carried import carried, slots_among
from survframe.errors import ColumnError
from survframe.inputs.columns import Column, is_text
from survframe.inputs.reader import COPIES
from survframe.methods import Surv
from survframe.methods.base import Found, IntoColumn
from survframe.statistics.query import Query

_PARTITIONS_MERGED_AT_ONCE = 8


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
        example = _plain(series)._meta_nonempty
        return [Found(name, local.export(example, f"`{argument}`").data.type, series)]

    def _execute(self, query: Query, sources: Mapping[str, Any]) -> Any:
        design = query.design
        slots = {carried(slot): _plain(series) for slot, series in sources.items()}
        for key in design["by"]:
            slots[carried(key.slot)] = _one_null(slots[carried(key.slot)], key)
        rows = self._frame.assign(**slots)
        rows = rows if query.adds_columns else rows[list(slots)]

        if query.spreads:
            rows = rows.shuffle([carried(key.slot) for key in design["by"]])
        elif query.takes_counts:
            rows = _count_identical(rows)
        else:
            rows = rows.repartition(npartitions=1)
        meta = _run(rows._meta, query, has_rows=False)
        result = rows.map_partitions(_run, query, meta=meta, clear_divisions=True)

        statuses = None
        if query.spreads and design.coding.named:
            statuses = slots[carried("status")].drop_duplicates().repartition(npartitions=1)
        if not query.adds_columns:
            result = result.repartition(npartitions=1)
        result = result.map_partitions(_finish, statuses, query, meta=meta)
        loose = [
            name
            for name, kind in query.schema.items()
            if isinstance(kind, Column) and _has_loose_categories(sources[kind.slot])
        ]
        return result.astype(dict.fromkeys(loose, "category")) if loose else result

    def _to_arrow(self) -> pa.Table:
        return local.PandasSurv(self._frame.compute())._to_arrow()


def _has_loose_categories(series: Any) -> bool:
    return isinstance(series.dtype, pd.CategoricalDtype) and not has_known_categories(series)


def _plain(series: Any) -> Any:
    """Unpack categories that each partition orders in its own way."""
    if not _has_loose_categories(series):
        return series
    kind = series.dtype.categories.dtype
    return series.astype("Float64" if pd.api.types.is_numeric_dtype(kind) else "string[pyarrow]")


def _one_null(series: Any, key: Column) -> Any:
    """Spell every missing key alike, so that its rows go to one partition."""
    if is_text(key.value_type):
        return series.mask(series.str.strip().eq("").fillna(False))
    return series + 0.0 if pa.types.is_floating(key.type) else series


def _count_identical(rows: Any) -> Any:
    rows = rows.assign(**{carried(COPIES): 1})
    while rows.npartitions > 1:
        fewer = math.ceil(rows.npartitions / _PARTITIONS_MERGED_AT_ONCE)
        counted = rows.map_partitions(_add_copies, meta=rows._meta, clear_divisions=True)
        rows = counted.repartition(npartitions=fewer)
    return rows


def _add_copies(rows: pd.DataFrame) -> pd.DataFrame:
    values = list(rows.columns[:-1])
    counted = rows.groupby(values, dropna=False, observed=True, sort=False, as_index=False).sum()
    return counted.astype(rows.dtypes.to_dict())


def _run(rows: pd.DataFrame, query: Query, *, has_rows: bool = True) -> pd.DataFrame:
    slots = slots_among(rows.columns)
    sources = {slot: local.export(rows[name], name) for name, slot in slots.items()}
    result = query.run(local.table_of(sources)) if has_rows else query.empty_result()
    return local.build(query, result, sources, rows.drop(columns=list(slots)))


def _finish(result: pd.DataFrame, statuses: Any, query: Query) -> pd.DataFrame:
    if statuses is not None:
        query.check_statuses(local.export(statuses, "`status`").data)
    if query.adds_columns or not query.spreads:
        return result
    keys: list[Any] = [key.name for key in query.design["by"]]
    return result.sort_values(keys, kind="stable", ignore_index=True)
