"""Turn the rows of a result into Arrow columns."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from survframe.inference.reasons import Text
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.kernels.arrays import Array, empty
from survframe.kernels.segments import Segments
from survframe.measures.base import COUNT, FLOAT, TEXT, Fields, ResultRows

Result = dict[Hashable, pa.Array]
"""Result columns. Where the schema has a `Column`, the array holds the rows to take from it."""

_FEW_ROWS = 200
_FLOATS, _INTEGERS = np.dtype(np.float64), np.dtype(np.int64)


def assemble(schema: Fields, everyone: Cohort, results: Sequence[ResultRows]) -> Result:
    """Join the sets of rows, and order them by group."""
    keys = {key.name: _rows_of_key(everyone, key) for key in everyone.roles.keys}
    parts, groups = zip(*(_convert(schema, p, keys, everyone) for p in results), strict=True)
    result: Result = parts[0]
    if len(parts) > 1:
        result = {name: pa.concat_arrays([part[name] for part in parts]) for name in result}
    if not keys or (len(parts) == 1 and not everyone.roles.has("frequency")):
        return result
    group = np.concatenate(groups)
    order = group.argsort(kind="stable")
    # A group whose frequencies are all 0 would not exist among the repeated rows.
    exists = everyone.count(np.ones(len(everyone), bool)) > 0
    chosen = pa.array(order[exists[group[order]]])
    return {name: array.take(chosen) for name, array in result.items()}


def _convert(
    schema: Fields, result_rows: ResultRows, keys: Fields, everyone: Cohort
) -> tuple[Result, Array]:
    """Turn a set of rows into Arrow, and give the group of each row."""
    columns = {**result_rows.columns, **keys}
    if result_rows.rows is None:
        count = everyone.groups.count
        result = {name: to_arrow(columns[name], kind, count) for name, kind in schema.items()}
        return result, np.arange(count)

    # A group with no points gets one row of nulls, to carry its note.
    sizes, spacing = np.maximum(result_rows.rows.sizes, 1), None
    if not result_rows.rows.sizes.all():
        filled = (result_rows.rows.sizes > 0).repeat(sizes)
        spacing = pa.array(filled.cumsum() - 1, mask=~filled)
    result, count = {}, int(sizes.sum())
    for name, kind in schema.items():
        array = None
        if name not in keys and result_rows.points.get(name) is not None:
            array = to_arrow(result_rows.points[name], kind, result_rows.rows.total)
            if spacing is not None:
                array = array.take(spacing)
                array = array.fill_null(0) if kind == COUNT and name != "time" else array
        if array is None or columns.get(name) is not None:
            repeated = to_arrow(_repeat(columns.get(name), sizes), kind, count)
            array = repeated if array is None else repeated.fill_null(array)
        result[name] = array
    return result, Segments.of_sizes(sizes).ids() if keys else sizes


def _rows_of_key(everyone: Cohort, key: Column) -> Array:
    rows, missing = everyone.groups.examples, everyone.columns[key.slot].missing
    places = everyone.places(rows)
    return places if missing is None else np.where(missing[rows], -1, places)


def _repeat(value: Any, sizes: Array) -> Any:
    if isinstance(value, Text):
        return Text(value.indices.repeat(sizes), value.texts)
    if isinstance(value, np.ndarray):
        return (
            value.item()
            if len(value) == 1 and value[0] >= 0
            else Segments.of_sizes(sizes).spread(value)
        )
    return value


def _texts(column: Text) -> pa.Array:
    known = column.indices >= 0
    if len(known) < _FEW_ROWS:
        return pa.array([*map([*column.texts, None].__getitem__, column.indices.tolist())], TEXT)
    if known.all():
        return pa.array(column.texts, TEXT).take(column.indices)
    # Notes are rare, and taking only them is several times as fast as taking nulls.
    rows = np.flatnonzero(known)
    texts = pa.array(column.texts, TEXT).take(column.indices[rows])
    _, ends, characters = texts.buffers()
    offsets = np.frombuffer(ends, np.int64, len(rows) + 1)
    offsets = Segments(np.concatenate([[0], rows + 1, [len(known) + 1]])).spread(offsets)
    buffers = [
        pa.py_buffer(np.packbits(known, bitorder="little")),
        pa.py_buffer(offsets),
        characters,
    ]
    return pa.Array.from_buffers(TEXT, len(known), buffers)


def to_arrow(value: Any, kind: Any, length: int) -> pa.Array:
    """Make a column of one value or of many, with NaN as null, and without a copy."""
    is_rows = isinstance(kind, Column)
    kind = COUNT if is_rows else kind
    if value is None:
        return pa.nulls(length, kind)
    if isinstance(value, Text):
        return _texts(value)
    if isinstance(value, str):
        return pa.repeat(_scalar(value), length)
    if not isinstance(value, np.ndarray):
        if value == 0:  # As `n_missing` mostly is. Zeros take no memory until they are written.
            return pa.Array.from_buffers(kind, length, [None, pa.py_buffer(np.zeros(length))])
        one, value = value, empty(length, np.asarray(value).dtype)
        value.fill(one)
    data, dtype = value, _FLOATS if kind.id == FLOAT.id else _INTEGERS
    if value.dtype != dtype or not value.flags.contiguous:
        data = empty(length, dtype)
        np.copyto(data, value, casting="unsafe")
    if length == 1 and value.item() >= 0:  # As in most columns of a summary.
        return pa.Array.from_buffers(kind, 1, [None, pa.py_buffer(data)])
    known = value >= 0 if is_rows else value == value
    validity = (
        None
        if np.count_nonzero(known) == length
        else pa.py_buffer(np.packbits(known, bitorder="little"))
    )
    return pa.Array.from_buffers(kind, length, [validity, pa.py_buffer(data)])


@functools.lru_cache(maxsize=256)
def _scalar(text: str) -> pa.Scalar:
    return pa.scalar(text, TEXT)
