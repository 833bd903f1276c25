"""The accessor of pandas' DataFrame."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from survframe.accessors.arrow import repeated, take
from survframe.errors import ColumnError
from survframe.execution.assembly import Result
from survframe.execution.query import Query
from survframe.inputs.columns import Column, Table, absent
from survframe.inputs.roles import SCORES
from survframe.methods import Surv
from survframe.methods.aliases import IntoColumn, IntoColumns
from survframe.methods.binding import Found, check_rows


class Source(NamedTuple):
    """A column as pandas holds it, and as Arrow does."""

    series: pd.Series[Any]
    data: pa.ChunkedArray


class PandasSurv(Surv[pd.DataFrame]):
    def _names(self) -> Sequence[Hashable]:
        frame = self._frame
        levels = [name for name in frame.index.names if name is not None and name not in frame]
        return [*levels, *frame.columns.get_level_values(0)]

    def _is_list(self, columns: IntoColumns) -> bool:
        if isinstance(columns, tuple):
            return not (isinstance(self._frame.columns, pd.MultiIndex) and columns in self._frame)
        return isinstance(columns, pd.Index) or super()._is_list(columns)

    def _find(self, argument: str, column: IntoColumn) -> Sequence[Found]:
        name, series = evaluate(self._frame, argument, column)
        source = export(series, argument, name)
        return [Found(name, source.data.type, source)]

    def _row_labels(self) -> Any:
        return self._frame.index

    def _adopt(self, argument: str, lists: pa.Array) -> Source:
        check_rows(argument, lists, len(self._frame))
        return export(pd.Series(pd.arrays.ArrowExtensionArray(lists)), argument, "curve")

    def _execute(self, query: Query, sources: Mapping[str, Any]) -> pd.DataFrame:
        return build(query, query.run(table_of(sources)), sources, self._frame)

    def _to_arrow(self) -> pa.Table:
        return pa.table(
            {str(name): self._find("result", name)[0].source.data for name in self._names()}
        )


def is_expression(column: IntoColumn) -> bool:
    """Whether this is a `pd.col` expression, or a function of the frame."""
    return callable(column) or type(column).__name__ == "Expression"


def evaluate(frame: pd.DataFrame, argument: str, column: Any) -> tuple[Hashable, pd.Series[Any]]:
    """Find a column by name, index level or expression, and say what to call it."""
    if is_expression(column):
        try:
            series = frame.assign(_survframe=column)["_survframe"]
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ColumnError(f"`{argument}` cannot be evaluated: {error}") from error
        # As in polars, an expression goes by the name of its first column.
        first = re.search(r"""col\((['"])(.*?)\1\)""", repr(column))
        return first[2] if first else argument, series
    if type(column).__name__ == "Expr":
        raise ColumnError(f"`{argument}` is an expression of polars. On pandas, use pd.col.")
    if isinstance(column, pd.Grouper):
        raise ColumnError(
            f"`{argument}` is a pd.Grouper, but must name a column. Add the periods as one, as in "
            "df.assign(month=df['date'].dt.to_period('M')), and name that."
        )
    if isinstance(column, Hashable) and column is not None:
        if column in frame.columns:
            found = frame[column]
            if isinstance(found, pd.DataFrame):
                raise repeated(argument, column)
            return column, found
        if column in frame.index.names:
            level = frame.index.get_level_values(frame.index.names.index(column))
            return column, level.to_series(index=frame.index)
    raise absent(argument, column, frame.columns)


def export(series: pd.Series[Any], argument: str, name: Hashable) -> Source:
    dtype = series.dtype
    try:
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            data = pa.array(series.to_numpy())  # NaN can stay: the core takes it for missing.
        elif isinstance(dtype, pd.SparseDtype):
            data = pa.array(series.to_numpy(), from_pandas=True)
        elif isinstance(dtype, pd.CategoricalDtype):
            # pandas sorts any categorical by its categories, but only an ordered one ranks rows.
            data = _categories(series, ordered=bool(dtype.ordered) or argument not in SCORES)
        elif isinstance(dtype, pd.IntervalDtype):
            data = _categories(series.astype("category"), ordered=True)
        else:
            data = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise ColumnError(
            f"`{argument}` (column {name!r:.60}) mixes types, or has one that cannot be read. "
            f"Cast it to numbers (pd.to_numeric) or to text. Arrow said: {error}"
        ) from error
    return Source(series, data if isinstance(data, pa.ChunkedArray) else pa.chunked_array([data]))


def _categories(series: pd.Series[Any], *, ordered: bool) -> pa.DictionaryArray:
    levels, codes = series.cat.categories, series.cat.codes.to_numpy()
    if isinstance(levels, pd.IntervalIndex | pd.PeriodIndex):
        levels = levels.astype(str)
    values = pa.array(levels.to_numpy())
    return pa.DictionaryArray.from_arrays(codes, values, mask=codes < 0, ordered=ordered)


def table_of(sources: Mapping[str, Source]) -> Table:
    return {slot: source.data for slot, source in sources.items()}


def build(
    query: Query, result: Result, sources: Mapping[str, Source], frame: pd.DataFrame
) -> pd.DataFrame:
    columns = {
        name: _import(name, result[name], kind, sources) for name, kind in query.schema.items()
    }
    if query.adds_columns:
        frame = frame.assign()  # The cheapest safe copy in each version of pandas.
        for name, values in columns.items():
            frame[str(name)] = values
        return frame
    return pd.DataFrame(columns, copy=False)


def _import(name: Hashable, array: pa.Array, kind: Any, sources: Mapping[str, Source]) -> Any:
    if isinstance(kind, Column):
        series, data = sources[kind.slot]
        if isinstance(series.dtype, pd.ArrowDtype):
            return pd.arrays.ArrowExtensionArray(take(data, array))
        taken = series.array.take(array.fill_null(-1).to_numpy(), allow_fill=True)
        return pd.Series(taken, dtype=series.dtype)
    if pa.types.is_large_string(kind):
        return array.to_pandas().array
    if pa.types.is_integer(kind) and name == "time":  # Unlike a count, a time can be null.
        return pd.Int64Dtype().__from_arrow__(array)  # type: ignore[attr-defined]
    return array.to_numpy(zero_copy_only=False, writable=True)
