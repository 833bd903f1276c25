"""Read columns of numbers: scores, risks and weights."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survframe.errors import ColumnError, DataError
from survframe.inputs.columns import Column, decoded, is_numeric, is_text, is_whole
from survframe.inputs.options import listed
from survframe.kernels.arrays import Array, Mask
from survframe.kernels.columns import greatest, least

_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$"
_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\w{1,3}[-/.](\d\d){1,2})([T ]|$)"
_EXACT_IN_FLOATS = 2**53
ROUNDING = 1e-6
"""How far a few steps in float32 can take a probability past 0 or 1."""

_PLAIN = {pa.from_numpy_dtype(np.dtype(code)).id for code in "?bhiqBHIQfd"}


class Values(NamedTuple):
    """An array, and which of its rows are missing, if any. What those hold means nothing."""

    array: Array
    missing: Mask | None = None

    def take(self, rows: Array) -> Values:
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
    kind = column.value_type
    if not (is_numeric(kind) or is_text(kind) or pa.types.is_boolean(kind)):
        raise column.wrong_type("numbers")


def check_scores(column: Column) -> None:
    if not pa.types.is_duration(column.value_type):
        check_numbers(column)


def parsed(column: Column, data: pa.ChunkedArray) -> pa.ChunkedArray:
    """Read text as floats, or as integers if floats would tie some. Other types stay."""
    if not is_text(column.value_type):
        return data
    text = pc.utf8_trim_whitespace(decoded(data))
    text = pc.if_else(pc.equal(text, ""), None, text)
    try:
        floats = text.cast(pa.float64())
    except pa.ArrowInvalid:
        raise _not_numbers(column, pc.unique(text).drop_null()) from None
    large = pc.unique(text.filter(pc.greater_equal(pc.abs(floats), float(_EXACT_IN_FLOATS))))
    large = large.filter(pc.ascii_is_decimal(pc.ascii_trim(large, "+-0.")))
    if len(pc.unique(large.cast(pa.float64()))) == len(large):
        return floats
    try:
        return text.cast(pa.int64())
    except pa.ArrowInvalid:
        raise too_many_digits(column) from None


def too_many_digits(column: Column) -> DataError:
    return DataError(
        f"{column} holds numbers as text, with more digits than a float can tell apart. "
        "Cast it to integers, or to floats if they may tie."
    )


def _not_numbers(column: Column, distinct: pa.Array) -> ColumnError | DataError:
    odd = distinct.filter(pc.invert(pc.match_substring_regex(distinct, _NUMBER)))
    found = f"{column} must hold numbers, but holds {listed(odd[:5].to_pylist())}"
    found += f" and {len(odd[5:]):,} more." if len(odd[5:]) else "."
    are_dates = 2 * len(odd.filter(pc.match_substring_regex(odd, _DATE))) > len(distinct)
    if are_dates and column.argument in ("time", "start"):
        return DataError(
            f"{found} These are dates, and it needs the time since follow-up began. Parse them "
            "(str.to_date in polars, pd.to_datetime in pandas), and subtract the date of entry."
        )
    if len(odd) == len(distinct) and column.argument in ("score", "reference"):
        error = ColumnError if pa.types.is_dictionary(column.type) else DataError
        return error(
            f"{found} If these are grades, give their order from low to high: cast to "
            "pl.Enum([...]), or use pd.Categorical(values, [...], ordered=True). If they are "
            "numbers, read the file with its decimal mark and without units."
        )
    return DataError(
        f"{found} Tell the file's reader its marker of missing values (null_values in polars, "
        "na_values in pandas) and its decimal mark (decimal_comma, decimal), or mend these values."
    )


def to_numpy(data: pa.ChunkedArray) -> Values:
    """Read numbers in their own dtype, without a copy where Arrow allows."""
    return without_nan(with_nan(data))


def with_nan(data: pa.ChunkedArray) -> Values:
    data, missing = data if data.type.id in _PLAIN else _as_plain(data), None
    if data.null_count:
        missing = data.is_null().to_numpy()
        data = data.fill_null(pa.scalar(0).cast(data.type))
    only = data.chunk(0) if data.num_chunks == 1 else data
    return Values(only.to_numpy(zero_copy_only=False), missing)


def without_nan(values: Values) -> Values:
    array, missing = values
    if array.dtype.kind != "f" or not math.isnan(least(array)):
        return values
    not_numbers = np.isnan(array)
    return Values(np.where(not_numbers, 0, array), any_of(missing, not_numbers))


def _as_plain(data: pa.ChunkedArray) -> pa.ChunkedArray:
    data = decoded(data)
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
    return data


def _fits_int64(data: pa.ChunkedArray) -> bool:
    return all(abs(end or 0) < 2**63 for end in pc.min_max(data).as_py().values())


def read_numbers(data: pa.ChunkedArray) -> Values:
    return widened(to_numpy(data))


def widened(values: Values) -> Values:
    """Numbers as float64, uint64 or int64: whichever keeps them exact."""
    array, missing = values
    if array.dtype != np.uint64 or array.max(initial=0) < 2**63:
        array = array.astype(np.float64 if array.dtype.kind == "f" else np.int64, copy=False)
    return Values(array, missing)


def sortable(array: Array) -> Array:
    """Move uint64 numbers into the range of int64, in the same order."""
    return (array ^ np.uint64(2**63)).view(np.int64) if array.dtype == np.uint64 else array


def flip(scores: Array) -> Array:
    """Reverse the order of scores, exactly. Flipping twice gives them back."""
    return -scores if scores.dtype.kind == "f" else ~scores


def read_floats(
    column: Column, data: pa.ChunkedArray, low: float, high: float, why: str, slack: float = 0
) -> Values:
    """Read finite floats within a range. Those within `slack` of it move to its end."""
    array, missing = to_numpy(parsed(column, data))
    array = array.astype(np.float64, copy=False)
    for value in (least(array), greatest(array)):
        if not (low - slack <= value <= high + slack and math.isfinite(value)):
            raise DataError(f"{column} holds {float(value)!r}. {why}")
        array = array if low <= value <= high else array.clip(low, high)
    return Values(array, missing)


def read_risks(column: Column, data: pa.ChunkedArray) -> Values:
    why = (
        "A risk is a probability of the event, from 0 to 1. Divide percentages by 100; "
        "for a model, use with_risk(times=)."
    )
    return read_floats(column, data, 0, 1, why, ROUNDING)


def read_case_weights(column: Column, data: pa.ChunkedArray) -> Values:
    return read_floats(column, data, 0, np.inf, "A weight must be finite and not negative.")


def read_frequencies(column: Column, data: pa.ChunkedArray) -> Values:
    values = read_floats(column, data, 0, np.inf, "A count must be finite and not negative.")
    if values.array.sum() > _EXACT_IN_FLOATS:
        raise DataError(f"{column} adds up to more than 2^53, past which counts are not exact.")
    fractional = values.array[values.array != np.floor(values.array)]
    if len(fractional):
        raise DataError(
            f"{column} holds {float(fractional[0])!r}, but counts must be whole numbers. "
            "Sampling weights are not counts: only a method with `case_weight` takes them."
        )
    # A row without a count is one missing row.
    return (
        values if values.missing is None else values._replace(array=values.array + values.missing)
    )
