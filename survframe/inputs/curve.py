"""The predicted curve that a user gives."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa

from survframe.errors import DataError, OptionError
from survframe.inputs.options import choice, quoted, several
from survframe.inputs.time import Time
from survframe.kernels.arrays import Array

CurveKind = Literal["survival", "risk", "cumulative_hazard"]
Between = Literal["linear", "step"]

_MOST_TIMES = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """A predicted curve for each row. It stands wherever a score or a risk does.

    Parameters
    ----------
    values
        An array or list column, a list of columns, or, on an eager frame, an array with a row for
        each of the frame's rows and a column for each time. The predictions of scikit-survival and
        lifelines serve as such an array.
    times
        The rising times of the values. The risk is 0 at time 0, unless they include it.
    kind
        What the values are. With `competing`, they must be the "risk" of the event.
    between
        Read the curve between its times along a straight line, or as a step from the earlier one.
    name
        Its label in a result. By default, that is the name of its first column.

    Examples
    --------
    >>> rows = survframe.datasets.lung()
    >>> rows = rows.surv.with_risk("time", "status", ["age", "sex"], times=[180, 365])
    >>> curve = survframe.Curve(["risk_180", "risk_365"], [180, 365], kind="risk")
    >>> rows.surv.concordance("time", "status", curve)["concordance"].item()
    0.6028...
    """

    values: Any
    times: Iterable[Time]
    _: KW_ONLY
    kind: CurveKind = "survival"
    between: Between = "linear"
    name: str | None = None

    def __post_init__(self) -> None:
        choice("kind", self.kind, get_args(CurveKind))
        choice("between", self.between, get_args(Between))
        if not isinstance(self.name, str | None):
            raise OptionError(f"`name` is {quoted(self.name)}. Give some text.")
        object.__setattr__(self, "times", several("times", self.times, _MOST_TIMES))
        if isinstance(self.values, list) and any(isinstance(x, Curve) for x in self.values[:1]):
            raise OptionError(
                "A curve stands where a column should. For several models, give a list of "
                "curves, and label each with Curve(name=)."
            )

    def __repr__(self) -> str:
        times = tuple(self.times)
        return (
            f"Curve({len(times):,} times from {times[0]} to {times[-1]}, kind={self.kind!r}, "
            f"between={self.between!r}, name={self.name!r})"
        )


def as_lists(
    values: Any, times: Sequence[Time], labels: Any = None
) -> pa.FixedSizeListArray | None:
    """The rows of an array of numbers. None if the values name columns instead.

    `labels` is the index of the frame, if it has one.
    """
    if not _holds_numbers(values):
        return None
    if hasattr(values, "iloc"):
        values = _oriented(values, times)
        _check_order(values.index, labels)
    try:
        matrix = _as_matrix(values, times)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"The curve's values must be numbers, one for each of `times` in each row: {error}"
        ) from None
    if matrix.shape[1:] != (size := len(times),):
        raise DataError(
            f"The curve's values have the shape {matrix.shape}, but it has {size:,} `times`. Give "
            f"a column for each time{', by transposing them' * (len(matrix) == size)}."
        )
    return pa.FixedSizeListArray.from_arrays(matrix.reshape(-1), size)


def _holds_numbers(values: Any) -> bool:
    if isinstance(values, list | tuple):
        first = values[0] if values else None
        # A tuple that holds text names a column of a MultiIndex.
        is_row = isinstance(first, tuple) and all(isinstance(x, float) for x in first)
        return is_row or isinstance(first, list | np.ndarray) or _is_steps(first)
    if isinstance(values, np.ndarray):
        return values.ndim > 1 or not all(isinstance(x, str) for x in values.flat)
    if isinstance(shape := getattr(values, "shape", None), tuple) and len(shape) > 1:
        return True
    # A pandas Index names columns, and a Dask Series is one.
    return hasattr(type(values), "to_numpy") and not hasattr(type(values), "get_loc")


def _is_steps(row: object) -> bool:
    """Whether this is one of scikit-survival's predictions."""
    return type(row).__name__ == "StepFunction"


def _as_matrix(values: Any, times: Sequence[Time]) -> Array:
    if isinstance(values, np.ma.MaskedArray):
        values = np.where(values.mask, np.nan, values.data)
    matrix = np.asarray(values)
    if matrix.ndim == 1 and matrix.dtype == object:
        grid = np.array(times)
        matrix = np.array([row(grid) if _is_steps(row) else row for row in matrix])
    if matrix.ndim == 1 and len(times) == 1:
        matrix = matrix[:, None]
    return np.ascontiguousarray(matrix, np.float32 if matrix.dtype == np.float32 else float)


def _oriented(table: Any, times: Sequence[Time]) -> Any:
    """lifelines gives a row for each time, and often has as many times as subjects."""
    index = table.index
    is_timed = type(index).__name__ != "RangeIndex" and len(index) == len(times)
    return table.T if is_timed and list(index) == list(times) else table


def _check_order(index: Any, labels: Any) -> None:
    """A stratified model of lifelines gives its subjects in the order of their strata."""
    labels = range(len(index)) if labels is None else labels
    is_in_order = index.equals(labels) or np.array_equal(index, labels)
    if not is_in_order and len(index) == len(labels) and index.isin(labels).all():
        raise DataError(
            "The curve's subjects are labelled in another order than the frame's rows. Sort them "
            "by their labels (with .loc, or sort_index), or give .to_numpy() if the order is right."
        )
