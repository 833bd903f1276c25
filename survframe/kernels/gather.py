"""Take values by index, faster than numpy once they no longer fit in the cache."""

import numpy as np

from survframe.kernels.arrays import Array, Indices, Ints, OutIndices, OutInts
from survframe.kernels.compile import helper, scan
from survframe.kernels.intrinsics import prefetch
from survframe.kernels.threads import even_offsets

_AHEAD = 64


def gather(values: Array, rows: Indices, into: Array | None = None) -> Array:
    """`values[rows]`, for values of four or eight bytes."""
    taken = np.empty(len(rows), values.dtype) if into is None else into
    shares = even_offsets(len(rows))
    if values.itemsize == 4:
        _gather_narrow(shares, values.view(np.int32), rows, taken.view(np.int32))
    else:
        _gather_wide(shares, values.view(np.int64), rows, taken.view(np.int64))
    return taken


def invert(order: Indices) -> Indices:
    """The place of each row in an order."""
    places = np.empty_like(order)
    _invert(even_offsets(len(order)), order, places)
    return places


@scan
def _invert(first: int, last: int, offsets: Ints, order: Indices, places: OutIndices) -> None:
    for k in range(offsets[first], offsets[last]):
        prefetch(places, order[min(k + _AHEAD, offsets[last] - 1)])
        places[order[k]] = k


@helper
def _gather(begin: int, end: int, values: Array, rows: Indices, taken: Array) -> None:
    for k in range(begin, end):
        prefetch(values, rows[min(k + _AHEAD, end - 1)])
        taken[k] = values[rows[k]]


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
