"""Make a polars frame of a dict of arrays."""

from collections.abc import Mapping, Sized
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from survframe.accessors.pandas import export
from survframe.errors import ColumnError
from survframe.inputs.columns import decoded


def frame_of(arrays: Mapping[Any, Any]) -> pl.DataFrame:
    columns = {name: _series(name, values) for name, values in arrays.items()}
    lengths = {len(series): name for name, series in columns.items()}
    if len(lengths) > 1:
        found = " and ".join(f"{name!r:.60} has {rows:,}" for rows, name in [*lengths.items()][:2])
        raise ColumnError(f"The arrays must have the same number of rows, but {found}.")
    return pl.DataFrame(columns)


def _series(name: object, values: Any) -> pl.Series:
    if not isinstance(name, str):
        raise ColumnError(f"The dict has the key {name!r:.60}. Name each array by text.")
    if isinstance(values, pl.Series | pa.Array | pa.ChunkedArray):
        return pl.Series(values)
    is_one = isinstance(values, str | bytes | Mapping | set) or not isinstance(values, Sized)
    if is_one or getattr(values, "ndim", 1) not in (1, 2):
        raise ColumnError(f"{name!r:.60} must be an array of one or two dimensions, or a list.")
    if getattr(values, "ndim", 1) == 2:
        values = (
            np.ma.filled(values.astype(float), np.nan) if np.ma.isMA(values) else np.asarray(values)
        )
        flat = _series(name, values.ravel())
        return flat.reshape(values.shape)
    if not isinstance(
        values, list | tuple | pd.Series | pd.Index | pd.api.extensions.ExtensionArray
    ):
        values = np.asanyarray(values)
    series = pd.Series(values, copy=False)
    data = export(series, "frame", name).data
    if pa.types.is_dictionary(data.type):  # polars has categories only of text.
        levels = pl.Series(data.chunk(0).dictionary).cast(pl.String)
        kind = pl.Enum(levels) if getattr(series.dtype, "ordered", True) else pl.Categorical()
        return pl.Series(decoded(data)).cast(pl.String).cast(kind)
    return pl.Series(data)
