"""The predicted curve that a user gives."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa

from survframe.errors import DataError, OptionError
from survframe.inputs.options import choice, quoted, several
from survframe.inputs.time import Time

CurveKind = Literal["survival", "risk", "cumulative_hazard"]
Between = Literal["linear", "step"]


@dataclass(frozen=True, eq=False)
class Curve:
    """A predicted curve for each row. It stands wherever a score or a risk does.

    Parameters
    ----------
    values
        An array or list column, a list of columns, or, on an eager frame, an array with a row for
        each of the frame's rows and a column for each time.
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

    values: Any = field(repr=False)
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
        object.__setattr__(self, "times", several("times", self.times))


def as_lists(values: Any, size: int) -> pa.FixedSizeListArray | None:
    """The rows of an array of numbers. None if the values name columns instead."""
    if isinstance(values, list | tuple):
        is_matrix = len(values) > 0 and isinstance(values[0], list | np.ndarray)
    else:
        shape = getattr(values, "shape", None)
        is_matrix = isinstance(shape, tuple) and len(shape) > 1
    if not is_matrix:
        return None
    try:
        matrix = np.asarray(values)
        matrix = np.ascontiguousarray(matrix, np.float32 if matrix.dtype == np.float32 else float)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"The curve's values must be numbers, as many in each row: {error}"
        ) from None
    if matrix.shape[1:] != (size,):
        raise DataError(
            f"The curve's values have the shape {matrix.shape}, but it has {size:,} `times`. Give "
            f"a column for each time{', by transposing them' * (len(matrix) == size)}."
        )
    return pa.FixedSizeListArray.from_arrays(matrix.reshape(-1), size)
