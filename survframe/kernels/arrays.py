"""The array types of kernels. A kernel only reads an array unless its type starts with `Out`."""

from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from numba import types
from numpy.typing import DTypeLike, NDArray


def _read(dtype: Any, dimensions: int = 1) -> Any:
    return types.Array(dtype, dimensions, "C", readonly=True)


Floats = Annotated[NDArray[np.float64], _read(types.float64)]
NarrowFloats = Annotated[NDArray[np.float32], _read(types.float32)]
Matrix = Annotated[NDArray[np.float64], _read(types.float64, 2)]
Ints = Annotated[NDArray[np.int64], _read(types.int64)]
Indices = Annotated[NDArray[np.int32], _read(types.int32)]
Bytes = Annotated[NDArray[np.int8], _read(types.int8)]

OutFloats = Annotated[NDArray[np.float64], types.float64[::1]]
OutMatrix = Annotated[NDArray[np.float64], types.float64[:, ::1]]
OutInts = Annotated[NDArray[np.int64], types.int64[::1]]
OutIndices = Annotated[NDArray[np.int32], types.int32[::1]]
OutBytes = Annotated[NDArray[np.int8], types.int8[::1]]

Index = int | np.integer[Any]
Mask = NDArray[np.bool_]
Array = NDArray[Any]

# An empty array stands for an absent one, so that a kernel is compiled only once.
NO_FLOATS: Floats = np.empty(0)
NO_INTS: Ints = np.empty(0, np.int64)
NO_INDICES: Indices = np.empty(0, np.int32)
NO_BYTES: Bytes = np.empty(0, np.int8)

_SHORTEST_POOLED, _LONGEST_POOLED = 50_000, 4_000_000


def empty(length: int, dtype: DTypeLike = np.float64) -> Array:
    """Like `np.empty`, but middling arrays come from Arrow's pool.

    The system takes those back after each call, and faulting them in again costs a quarter of
    the call.
    """
    if _SHORTEST_POOLED <= length < _LONGEST_POOLED:
        return np.frombuffer(pa.allocate_buffer(int(length) * np.dtype(dtype).itemsize), dtype)
    return np.empty(length, dtype)


def zeros(length: int, dtype: DTypeLike = np.float64) -> Array:
    values = empty(length, dtype)
    values.fill(0)
    return values


def as_floats(values: Array) -> Floats:
    if values.dtype == np.float64:
        return np.ascontiguousarray(values)
    np.copyto(floats := empty(len(values)), values, casting="unsafe")
    return floats


def product(values: Floats, factor: Floats) -> Floats:
    """Multiply by a factor, unless it is absent."""
    return np.multiply(values, factor, out=empty(len(values))) if len(factor) else values
