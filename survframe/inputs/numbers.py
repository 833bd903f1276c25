"""Read columns of numbers: scores, risks and weights."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survframe.errors import DataError
from survframe.inputs.columns import Column, is_numeric, is_whole
from survframe.kernels.arrays import Array, Mask


class Values(NamedTuple):
    """An array, and which of its rows are missing, if any. What those hold means nothing."""

    array: Array
    missing: Mask | None = None

    def take(self, rows: Array) -> "Values":
        missing = None if self.missing is None else self.missing[rows]
        return Values(self.array[rows], any_of(missing))


def any_of(*masks: Mask | None) -> Mask | None:
    """Join masks of rows. None stands for no row."""
    joined = None
    for mask in masks:
        if mask is not None and mask.any():
            joined = mask if joined is None else joined | mask
    return joined


def check_numbers(column: Column) -> None:
    if not (is_numeric(column.value_type) or pa.types.is_boolean(column.value_type)):
        raise column.wrong_type("numbers")


def check_scores(column: Column) -> None:
    if not pa.types.is_duration(column.value_type):
        check_numbers(column)


def to_numpy(data: pa.ChunkedArray) -> Values:
    """Read numbers in their own dtype, without a copy where Arrow allows."""
    if pa.types.is_dictionary(data.type):
        data = data.cast(data.type.value_type)
    if pa.types.is_null(data.type):
        data = data.cast(pa.float64())
    elif pa.types.is_decimal(data.type) and is_whole(data.type) and _fits_int64(data):
        data = data.cast(pa.int64())
    elif pa.types.is_decimal(data.type):
        # Arrow's direct cast can miss the nearest float, which would break ties with horizons.
        data = data.cast(pa.large_string()).cast(pa.float64())
    elif pa.types.is_float16(data.type):
        data = data.cast(pa.float32())
    elif pa.types.is_temporal(data.type):
        data = data.cast(pa.int64() if data.type.bit_width == 64 else pa.int32())
    missing = None
    if data.null_count:
        missing = data.is_null().to_numpy()
        data = data.fill_null(pa.scalar(0).cast(data.type))
    array = (
        data.chunk(0).to_numpy(zero_copy_only=False) if data.num_chunks == 1 else data.to_numpy()
    )
    if array.dtype.kind == "f" and np.isnan(array.min(initial=0)):
        not_numbers = np.isnan(array)
        array, missing = np.where(not_numbers, 0, array), any_of(missing, not_numbers)
    return Values(array, missing)


def _fits_int64(data: pa.ChunkedArray) -> bool:
    return all(abs(end or 0) < 2**63 for end in pc.min_max(data).as_py().values())


def read_numbers(data: pa.ChunkedArray) -> Values:
    """Read numbers as float64, uint64 or int64: whichever keeps them exact."""
    array, missing = to_numpy(data)
    if array.dtype != np.uint64 or array.max(initial=0) < 2**63:
        array = array.astype(np.float64 if array.dtype.kind == "f" else np.int64, copy=False)
    return Values(array, missing)


def sortable(array: Array) -> Array:
    """Move uint64 numbers into the range of int64, in the same order."""
    return (array ^ np.uint64(2**63)).view(np.int64) if array.dtype == np.uint64 else array


def flip(scores: Array) -> Array:
    """Reverse the order of scores, exactly. Flipping twice gives them back."""
    return -scores if scores.dtype.kind == "f" else ~scores


def read_floats(column: Column, data: pa.ChunkedArray, low: float, high: float, why: str) -> Values:
    """Read finite floats within a range."""
    array, missing = to_numpy(data)
    array = array.astype(np.float64, copy=False)
    for value in (array.min(initial=0), array.max(initial=0)):
        if not (low <= value <= high and np.isfinite(value)):
            raise DataError(f"{column} holds {float(value)!r}. {why}")
    return Values(array, missing)


def read_risks(column: Column, data: pa.ChunkedArray) -> Values:
    why = (
        "A risk is a probability of the event, from 0 to 1. Divide percentages by 100; "
        "for a model, use with_risk(times=)."
    )
    return read_floats(column, data, 0, 1, why)


def read_case_weights(column: Column, data: pa.ChunkedArray) -> Values:
    return read_floats(column, data, 0, np.inf, "A weight must be finite and not negative.")


def read_frequencies(column: Column, data: pa.ChunkedArray) -> Values:
    values = read_floats(column, data, 0, np.inf, "A count must be finite and not negative.")
    if values.array.sum() > 2**53:
        raise DataError(f"{column} adds up to more than 2^53, past which counts are not exact.")
    fractional = values.array[values.array != np.floor(values.array)]
    if len(fractional):
        raise DataError(
            f"{column} holds {float(fractional[0])!r}, but counts must be whole numbers. "
            "For sampling weights, use `case_weight`."
        )
    # A row without a count is one missing row.
    return (
        values if values.missing is None else values._replace(array=values.array + values.missing)
    )
