"""The accessors: the only code that knows a frame library."""

import sys
from collections.abc import Mapping
from typing import Any, Protocol, overload

import pandas as pd
import polars as pl
import pyarrow as pa

from survframe.accessors.arrays import frame_of
from survframe.accessors.arrow import ArrowSurv
from survframe.accessors.expression import ExprSurv
from survframe.accessors.on_import import when_imported
from survframe.accessors.pandas import PandasSurv
from survframe.accessors.polars import PolarsSurv
from survframe.errors import SurvframeError
from survframe.methods import Surv


class _HasColumns(Protocol):
    @property
    def columns(self) -> Any: ...


class _Stream(Protocol):
    def __arrow_c_stream__(self) -> object: ...


@overload
def surv(frame: pl.Expr) -> ExprSurv: ...
@overload
def surv[FrameT: _HasColumns](frame: FrameT) -> Surv[FrameT]: ...
@overload
def surv(frame: Mapping[str, Any]) -> Surv[pl.DataFrame]: ...
@overload
def surv(frame: _Stream) -> Surv[pa.Table]: ...
def surv(frame: Any) -> Any:
    """Give the accessor `frame.surv`, with types that checkers can see.

    It also takes what has no accessor of its own. A pyarrow Table, a PySpark DataFrame and a
    DuckDB relation give results of their kind. A dict of arrays gives polars frames. Anything else
    that has `__arrow_c_stream__` is read now, once, and gives pyarrow Tables.

    Examples
    --------
    >>> table = survframe.datasets.lung().to_arrow()
    >>> survframe.surv(table).concordance("time", "status", "age")["concordance"][0].as_py()
    0.5502...
    >>> arrays = {"t": [1, 2, 3, 4], "e": [1, 1, 0, 0], "x": [0.9, 0.3, 0.5, 0.1]}
    >>> survframe.surv(arrays).concordance("t", "e", "x")["concordance"].item()
    0.8
    """
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return PolarsSurv[Any](frame)
    if isinstance(frame, pl.Expr):
        return ExprSurv(frame)
    if isinstance(frame, pd.DataFrame):
        return PandasSurv(frame)
    if isinstance(frame, pa.Table):
        return ArrowSurv(frame)
    if isinstance(frame, Mapping):
        return PolarsSurv(frame_of(frame))
    # Dask, Spark and DuckDB are optional, and slow to import.
    module, name = type(frame).__module__, type(frame).__name__
    if module.startswith("dask.") and name == "DataFrame":
        from survframe.accessors.dask import DaskSurv  # noqa: PLC0415

        return DaskSurv(frame)
    if module.startswith("pyspark.sql") and name == "DataFrame":
        from survframe.accessors.spark import SparkSurv  # noqa: PLC0415

        return SparkSurv(frame)
    if name == "DuckDBPyRelation":
        from survframe.accessors.duckdb import DuckDBSurv  # noqa: PLC0415

        return DuckDBSurv(frame)
    if hasattr(frame, "__arrow_c_stream__"):
        try:
            stream = pa.RecordBatchReader.from_stream(frame)
        except pa.ArrowInvalid:  # It is one column.
            pass
        else:
            return ArrowSurv(stream.read_all())
    raise SurvframeError(
        f"`frame` is a {name}. Give a frame of polars, pandas, pyarrow, Dask or "
        "PySpark SQL, a DuckDB relation, an Arrow stream of rows, or a dict of arrays."
    )


def register() -> None:
    # The libraries' own registration caches the accessor on its frame, a cycle that outlives `del`.
    frames: tuple[Any, ...] = (pl.DataFrame, pl.LazyFrame, pl.Expr, pd.DataFrame)
    for frame, accessor in zip(frames, (PolarsSurv, PolarsSurv, ExprSurv, PandasSurv), strict=True):
        frame.surv = property(accessor)
    when_imported("dask.dataframe", _register_with_dask)


def _register_with_dask() -> None:
    sys.modules["dask.dataframe"].DataFrame.surv = property(surv)
