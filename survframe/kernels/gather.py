"""Take values by index, faster than numpy once they no longer fit in the cache."""

import numpy as np

from survframe.kernels.arrays import (
    Array,
    Bytes,
    Floats,
    Indices,
    Ints,
    NarrowFloats,
    OutBytes,
    OutIndices,
    OutInts,
    OutMatrix,
    empty,
)
from survframe.kernels.compile import coming, helper, scan, span
from survframe.kernels.intrinsics import prefetch
from survframe.kernels.threads import even_offsets


def gather(values: Array, rows: Indices, into: Array | None = None) -> Array:
    """`values[rows]`, for values of one, four or eight bytes."""
    taken = empty(len(rows), values.dtype) if into is None else into
    shares = even_offsets(len(rows))
    if values.itemsize == 1:
        _gather_bytes(shares, values.view(np.int8), rows, taken.view(np.int8))
    elif values.itemsize == 4:
        _gather_narrow(shares, values.view(np.int32), rows, taken.view(np.int32))
    else:
        _gather_wide(shares, values.view(np.int64), rows, taken.view(np.int64))
    return taken


def invert(order: Indices) -> Indices:
    """The place of each row in an order."""
    places = empty(len(order), np.int32)
    _invert(even_offsets(len(order)), order, places)
    return places


@scan
def _invert(first: int, last: int, offsets: Ints, order: Indices, places: OutIndices) -> None:
    for k in span(offsets[first], offsets[last]):
        prefetch(places, coming(order, k))
        places[np.uint32(order[k])] = k


@helper
def _gather(begin: int, end: int, values: Array, rows: Indices, taken: Array) -> None:
    for k in span(begin, end):
        prefetch(values, coming(rows, k))
        taken[k] = values[np.uint32(rows[k])]


@scan
def _gather_bytes(
    first: int, last: int, offsets: Ints, values: Bytes, rows: Indices, taken: OutBytes
) -> None:
    _gather(offsets[first], offsets[last], values, rows, taken)


@scan
def _gather_narrow(
    first: int, last: int, offsets: Ints, values: Indices, rows: Indices, taken: OutIndices
) -> None:
    _gather(offsets[first], offsets[last], values, rows, taken)


@scan
def _gather_wide(
    first: int, last: int, offsets: Ints, values: Ints, rows: Indices, taken: OutInts
) -> None:
    _gather(offsets[first], offsets[last], values, rows, taken)


def gather_columns(
    matrix: Array, wanted: Ints, rows: Ints, positions: Ints, complement: bool, into: OutMatrix
) -> None:
    """`into[:, positions] = matrix[rows][:, wanted].T`, or its complement to 1, from any floats."""
    copy, values = _columns_narrow if matrix.itemsize == 4 else _columns_wide, matrix.reshape(-1)
    copy(
        even_offsets(len(rows)), values, matrix.shape[1], wanted, rows, positions, complement, into
    )


@helper
def _columns(
    records: range,
    values: Array,
    width: int,
    wanted: Ints,
    rows: Ints,
    positions: Ints,
    complement: bool,
    into: Array,
) -> None:
    origin, sign = (1.0, -1.0) if complement else (0.0, 1.0)
    for k in records:
        soon, own = rows[min(k + np.uint64(32), np.uint64(len(rows) - 1))] * width, rows[k] * width
        prefetch(values, soon + wanted[0])
        prefetch(values, soon + wanted[len(wanted) // 2])
        prefetch(values, soon + wanted[len(wanted) - 1])
        place = np.uint64(positions[k])
        for column in span(0, len(wanted)):
            into[column, place] = origin + sign * values[np.uint64(own + wanted[column])]


@scan
def _columns_narrow(
    first: int,
    last: int,
    offsets: Ints,
    values: NarrowFloats,
    width: int,
    wanted: Ints,
    rows: Ints,
    positions: Ints,
    complement: bool,
    into: OutMatrix,
) -> None:
    records = span(offsets[first], offsets[last])
    _columns(records, values, width, wanted, rows, positions, complement, into)


@scan
def _columns_wide(
    first: int,
    last: int,
    offsets: Ints,
    values: Floats,
    width: int,
    wanted: Ints,
    rows: Ints,
    positions: Ints,
    complement: bool,
    into: OutMatrix,
) -> None:
    records = span(offsets[first], offsets[last])
    _columns(records, values, width, wanted, rows, positions, complement, into)
