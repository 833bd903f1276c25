"""Read scikit-learn's `y` as the columns of a cohort."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from survframe.errors import ColumnError, DataError
from survframe.inputs.columns import absent
from survframe.inputs.options import listed, refuse

CODING = ("event", "censored", "competing")


def is_signed(y: Any) -> bool:
    return not _names(y)


def read_outcomes(
    y: Any, options: Mapping[str, Any], others: Collection[str], classes: Any = ()
) -> tuple[dict[str, Any], str, str]:
    """The columns that are used, and the names of the time and the status among them."""
    if is_signed(y):
        coding = ("time", "status", *CODING)
        y = _from_signed(y, classes)
        refuse("when `y` is signed times", **{name: options.get(name) for name in coding})
    names = _names(y)
    time = "duration" if "duration" in names and "time" not in names else "time"
    status = "event" if "event" in names and "status" not in names else "status"
    if isinstance(y, np.ndarray) and len(names) == 2 and y[names[0]].dtype == bool:
        status, time = names  # scikit-survival's order.
    time, status = options.get("time", time), options.get("status", status)
    for argument, name in (("time", time), ("status", status)):
        if name not in names:
            raise absent(argument, name, names)
    used = [name for name in names if name in (time, status, *others)]
    return {name: to_arrow(y[name]) for name in used}, time, status


def to_arrow(column: Any) -> Any:
    if isinstance(column, pl.Series):
        return column.to_arrow()
    return pa.array(column, from_pandas=True)


def _names(y: Any) -> list[str]:
    if isinstance(y, np.ndarray):
        return list(y.dtype.names or ())
    if isinstance(y, Mapping):
        return list(y)
    return list(y.column_names if isinstance(y, pa.Table) else getattr(y, "columns", ()))


def _from_signed(y: Any, classes: Any) -> dict[str, Any]:
    signed = np.asarray(y)
    advice = (
        "Give a frame with the time and the status, scikit-survival's structured array, or times "
        "that are negative where censored."
    )
    if signed.ndim != 1 or signed.dtype.kind not in "iuf":
        raise ColumnError(f"`y` holds {signed.dtype} in the shape {signed.shape}. {advice}")
    if np.isin(signed, [-1, 0, 1]).all() or np.isin(signed, classes).all():
        raise DataError(
            f"`y` holds only {listed(np.unique(signed).tolist())}: classes, not times. {advice}"
        )
    return {"time": np.abs(signed), "status": signed > 0}
