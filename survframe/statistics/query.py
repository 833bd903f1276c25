"""A statistic bound to columns: Arrow in, Arrow out."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from survframe.errors import ColumnError
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column, Table
from survframe.inputs.design import Design
from survframe.inputs.reader import read
from survframe.kernels.arrays import Array
from survframe.kernels.segments import Segments
from survframe.statistics.base import COUNT, FLOAT, TEXT, Addition, Fields, Piece, Statistic, Text

Result = dict[Hashable, pa.Array]
"""Result columns. Where the schema has a `Column`, the array holds the rows to take from it."""


@dataclass(frozen=True)
class Query:
    """Everything about a call but its data. It pickles, and knows its result's schema."""

    statistic: Statistic | Addition
    design: Design
    schema: Fields

    @classmethod
    def of(cls, statistic: Statistic | Addition, design: Design) -> Self:
        fields = statistic.fields(design)
        keys: Fields = {}
        for key in design.keys if isinstance(statistic, Statistic) else ():
            if key.name in fields or key.name in keys:
                raise ColumnError(f"{key} has the name of a column of the result. Rename it.")
            keys[key.name] = key
        return cls(statistic, design, keys | fields)

    @property
    def adds_columns(self) -> bool:
        return isinstance(self.statistic, Addition)

    @property
    def spreads(self) -> bool:
        """Whether the rows are raw data in groups, which separate workers can take."""
        return self.design.has("by") and (self.design.has("time") or self.design.has("status"))

    @property
    def takes_counts(self) -> bool:
        return isinstance(self.statistic, Statistic) and self.statistic.takes_counts

    def check_statuses(self, statuses: pa.ChunkedArray) -> None:
        """Check the status values of all workers together, as each sees only some."""
        self.design.coding.read(self.design.one("status"), statuses)

    def empty_result(self) -> Result:
        return {name: _array(None, kind, 0) for name, kind in self.schema.items()}

    def run(self, table: Table) -> Result:
        with np.errstate(all="ignore"):  # What is undefined becomes NaN, and then null.
            everyone, cohort = read(self.design, table)
            if isinstance(self.statistic, Addition):
                added = zip(self.schema, self.statistic.add(everyone, cohort), strict=True)
                return {name: _array(values, FLOAT, len(values)) for name, values in added}
            return self._assemble(everyone, self.statistic.compute(cohort))

    def _assemble(self, everyone: Cohort, pieces: Sequence[Piece]) -> Result:
        """Join the pieces and order their rows by group."""
        keys = {key.name: _rows_of_key(everyone, key) for key in self.design.keys}
        parts, groups = zip(*(self._convert(p, keys, everyone) for p in pieces), strict=True)
        result: Result = parts[0]
        if len(parts) > 1:
            result = {name: pa.concat_arrays([part[name] for part in parts]) for name in result}
        if not keys or (len(parts) == 1 and not self.design.has("frequency")):
            return result
        group = np.concatenate(groups)
        order = group.argsort(kind="stable")
        # A group whose frequencies are all 0 would not exist among the repeated rows.
        exists = everyone.count(np.ones(len(everyone), bool)) > 0
        chosen = pa.array(order[exists[group[order]]])
        return {name: array.take(chosen) for name, array in result.items()}

    def _convert(self, piece: Piece, keys: Fields, everyone: Cohort) -> tuple[Result, Array]:
        """Turn a piece into Arrow, and give the group of each row."""
        columns = {**keys, **piece.columns}
        if piece.rows is None:
            count = everyone.groups.count
            result = {
                name: _array(columns[name], kind, count) for name, kind in self.schema.items()
            }
            return result, np.arange(count)

        # A group with no points gets one row of nulls, to carry its note.
        sizes, spacing = np.maximum(piece.rows.sizes, 1), None
        if not piece.rows.sizes.all():
            filled = (piece.rows.sizes > 0).repeat(sizes)
            spacing = pa.array(filled.cumsum() - 1, mask=~filled)
        result, count = {}, int(sizes.sum())
        for name, kind in self.schema.items():
            array = None
            if piece.points.get(name) is not None:
                array = _array(piece.points[name], kind, piece.rows.total)
                if spacing is not None:
                    array = array.take(spacing)
                    array = array.fill_null(0) if kind == COUNT and name != "time" else array
            if array is None or columns.get(name) is not None:
                repeated = _array(_repeat(columns.get(name), sizes), kind, count)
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


def _array(value: Any, kind: Any, length: int) -> pa.Array:
    is_rows = isinstance(kind, Column)
    kind = COUNT if is_rows else kind
    if value is None:
        return pa.nulls(length, kind)
    if isinstance(value, Text):
        return _texts(value)
    if isinstance(value, str):
        return pa.repeat(pa.scalar(value, kind), length)
    if not isinstance(value, np.ndarray):
        value = np.zeros(length, np.int64) if value == 0 else np.full(length, value)
    is_float = pa.types.is_floating(kind)
    data = np.ascontiguousarray(value, np.float64 if is_float else np.int64)
    known = value >= 0 if is_rows else value == value if value.dtype.kind == "f" else None
    validity = None if known is None or known.all() else np.packbits(known, bitorder="little")
    buffers = [None if validity is None else pa.py_buffer(validity), pa.py_buffer(data)]
    return pa.Array.from_buffers(kind, length, buffers)
