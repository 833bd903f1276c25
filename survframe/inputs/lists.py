"""Read the values of predicted curves, from plain columns or from a column of lists."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survframe.errors import DataError
from survframe.inputs.columns import Column, is_list, is_text
from survframe.inputs.numbers import ROUNDING, Values, any_of, parsed, to_numpy
from survframe.kernels.arrays import Array, Floats, empty
from survframe.kernels.columns import greatest
from survframe.kernels.gather import gather_columns

_CELLS_AT_ONCE = 4_000_000
_COLUMNS_AT_ONCE = 18  # They share a few cache lines of each row. Many more thrash the cache.
_MEANINGS = {
    "survival": "a chance of survival is from 0 to 1",
    "risk": "a risk is from 0 to 1",
    "cumulative_hazard": "a cumulative hazard is not negative",
}


@dataclass(frozen=True)
class Lists:
    """Some `rows` of matrices that lie one below another. Taking rows copies no value."""

    chunks: Sequence[Array]
    rows: Array

    def __getitem__(self, rows: Array) -> Self:
        return replace(self, rows=self.rows.take(rows))

    def columns(self, places: Sequence[int], *, complement: bool = False) -> Iterator[Floats]:
        if not len(places):
            return
        pieces = list(self._by_chunk())
        width = min(max(_CELLS_AT_ONCE // max(len(self.rows), 1), 4), _COLUMNS_AT_ONCE, len(places))
        for wanted in np.array_split(np.array(places, np.int64), math.ceil(len(places) / width)):
            slab = empty(len(wanted) * len(self.rows)).reshape(len(wanted), len(self.rows))
            for chunk, rows, positions in pieces:
                gather_columns(chunk, wanted, rows, positions, complement, slab)
            yield from slab

    def every_column(self) -> Iterator[Floats]:
        return self.columns(range(self.chunks[0].shape[1]))

    def _by_chunk(self) -> Iterator[tuple[Array, Array, Array]]:
        """Each chunk, the rows wanted of it, and their positions among all that are wanted."""
        if len(self.chunks) == 1:
            yield self.chunks[0], self.rows, np.arange(len(self.rows))
            return
        ends = np.cumsum([len(chunk) for chunk in self.chunks])
        which = ends.searchsorted(self.rows, "right").astype(np.min_scalar_type(len(ends)))
        sizes = np.bincount(which, minlength=len(ends))
        each = np.split(which.argsort(kind="stable"), sizes.cumsum()[:-1])
        for chunk, end, positions in zip(self.chunks, ends, each, strict=True):
            if len(positions):
                yield chunk, self.rows[positions] - (end - len(chunk)), positions


def read_curve(column: Column, data: pa.ChunkedArray, kind: str, size: int) -> Values:
    """Read one time of a curve or, from lists, all `size` of them."""
    if not is_list(data.type) and size == 1:
        array, missing = to_numpy(parsed(column, data))
        matrix = array.astype(np.float64, copy=False)[:, None]
        return Values(_in_range(column, matrix, kind, range(len(array)))[0][:, 0], missing)
    if not is_list(data.type) and data.null_count < len(data):
        raise column.wrong_type(f"a list of {size:,} values in each row")
    is_absent = data.is_null().to_numpy()
    present, first = np.flatnonzero(~is_absent), 0
    chunks: list[Array] = []
    for chunk in (chunk for chunk in data.chunks if chunk.null_count < len(chunk)):
        rows = present[first : first + len(chunk) - chunk.null_count]
        matrix, has_gaps = _in_range(column, _matrix(column, chunk, size, rows), kind, rows)
        chunks.append(matrix)
        if has_gaps:
            is_absent[rows] = np.isnan(matrix).any(axis=1)
        first += len(rows)
    places = np.zeros(len(data), np.int64)
    places[present] = np.arange(len(present))
    lists: Any = Lists(chunks or [np.zeros((1, size))], places)
    return Values(lists, any_of(is_absent))


def _matrix(column: Column, chunk: pa.Array, size: int, rows: Array) -> Array:
    lengths = pc.list_value_length(chunk).drop_null().to_numpy()
    if len(wrong := np.flatnonzero(lengths != size)):
        raise DataError(
            f"{column} has {lengths[wrong[0]]:,} values in row {rows[wrong[0]]:,} (counting from "
            f"0), but the curve has {size:,} `times`. Give every row one value for each time."
        )
    values = chunk.flatten()
    if values.type not in (pa.float32(), pa.float64()):
        values = pa.chunked_array([values])
        values = (
            parsed(replace(column, type=values.type), values) if is_text(values.type) else values
        )
        values = values.cast(pa.float64())
    matrix: Array = values.to_numpy(zero_copy_only=False).reshape(-1, size)
    return matrix


def _in_range(
    column: Column, values: Array, kind: str, rows: Sequence[int] | Array
) -> tuple[Array, bool]:
    """Undo rounding past the ends, refuse impossible values, and say whether any is missing."""
    highest = np.inf if kind == "cumulative_hazard" else 1
    # As unsigned bits, NaN and negative values are above any limit, so one pass clears most data.
    bits = f"u{values.itemsize}"
    if greatest(values.reshape(-1).view(bits)) <= values.dtype.type(highest).view(bits):
        return values, False
    low, high = values.min(initial=0), values.max(initial=0)
    if has_gaps := math.isnan(low):
        low, high = (end.reduce(values, None, initial=0) for end in (np.fmin, np.fmax))
    if low >= 0 and high <= highest:
        return values, has_gaps
    if (wrong := (values < -ROUNDING) | (values > highest + ROUNDING)).any():
        row, place = divmod(int(wrong.argmax()), values.shape[1])
        raise DataError(
            f"{column} holds {float(values[row, place])!r} in row {rows[row]:,} (counting from 0), "
            f"but {_MEANINGS[kind]}. Mend the values, or say what they are with Curve(kind=)."
        )
    return values.clip(0, highest), has_gaps
