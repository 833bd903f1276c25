"""Turn the pieces of a result into Arrow columns."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.kernels.arrays import Array, blank
from survframe.kernels.segments import Segments
from survframe.statistics.base import COUNT, TEXT, Fields, Piece, Text

Result = dict[Hashable, pa.Array]
"""Result columns. Where the schema has a `Column`, the array holds the rows to take from it."""


def assemble(schema: Fields, everyone: Cohort, pieces: Sequence[Piece]) -> Result:
    """Join the pieces and order their rows by group."""
    keys = {key.name: _rows_of_key(everyone, key) for key in everyone.design.keys}
    parts, groups = zip(*(_convert(schema, p, keys, everyone) for p in pieces), strict=True)
    result: Result = parts[0]
    if len(parts) > 1:
        result = {name: pa.concat_arrays([part[name] for part in parts]) for name in result}
    if not keys or (len(parts) == 1 and not everyone.design.has("frequency")):
        return result
    group = np.concatenate(groups)
    order = group.argsort(kind="stable")
    # A group whose frequencies are all 0 would not exist among the repeated rows.
    exists = everyone.count(np.ones(len(everyone), bool)) > 0
    chosen = pa.array(order[exists[group[order]]])
    return {name: array.take(chosen) for name, array in result.items()}


def _convert(schema: Fields, piece: Piece, keys: Fields, everyone: Cohort) -> tuple[Result, Array]:
    """Turn a piece into Arrow, and give the group of each row."""
    columns = {**piece.columns, **keys}
    if piece.rows is None:
        count = everyone.groups.count
        result = {name: to_arrow(columns[name], kind, count) for name, kind in schema.items()}
        return result, np.arange(count)

    # A group with no points gets one row of nulls, to carry its note.
    sizes, spacing = np.maximum(piece.rows.sizes, 1), None
    if not piece.rows.sizes.all():
        filled = (piece.rows.sizes > 0).repeat(sizes)
        spacing = pa.array(filled.cumsum() - 1, mask=~filled)
    result, count = {}, int(sizes.sum())
    for name, kind in schema.items():
        array = None
        if name not in keys and piece.points.get(name) is not None:
            array = to_arrow(piece.points[name], kind, piece.rows.total)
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
    return rows if missing is None else np.where(missing[rows], -1, rows)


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
        return pa.repeat(pa.scalar(value, kind), length)
    if not isinstance(value, np.ndarray):
        one, value = value, blank(length, np.asarray(value).dtype)
        value.fill(one)
    is_float = pa.types.is_floating(kind)
    data = value
    if value.dtype != (dtype := np.float64 if is_float else np.int64) or not value.flags.contiguous:
        data = blank(length, dtype)
        np.copyto(data, value, casting="unsafe")
    known = value >= 0 if is_rows else value == value if value.dtype.kind == "f" else None
    validity = None if known is None or known.all() else np.packbits(known, bitorder="little")
    buffers = [None if validity is None else pa.py_buffer(validity), pa.py_buffer(data)]
    return pa.Array.from_buffers(kind, length, buffers)
