"""The columns that a call names, described without their data."""

import difflib
from collections.abc import Hashable, Iterable, Mapping, Sized
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from survframe.errors import ColumnError
from survframe.inputs.options import listed

Table = Mapping[str, pa.ChunkedArray]
"""The data of a call's columns, each under its slot."""


@dataclass(frozen=True)
class Column:
    """One column: the argument that named it, its own name, and its slot in the table."""

    argument: str
    name: Hashable
    slot: str
    type: pa.DataType

    def __str__(self) -> str:
        return f"`{self.argument}` (column {self.name!r:.60})"

    @property
    def label(self) -> str:
        return str(self.name)

    @property
    def value_type(self) -> pa.DataType:
        """The type of the values, behind any dictionary."""
        return self.type.value_type if pa.types.is_dictionary(self.type) else self.type

    def wrong_type(self, wanted: str, advice: str = "") -> ColumnError:
        found = "text" if is_text(self.value_type) else f"of type {self.type}"
        if is_list(self.type) and not advice:
            advice = (
                "For predicted curves, give survframe.Curve(column, times) to a frame's method."
            )
        if pa.types.is_run_end_encoded(self.type):
            advice = "Decode it with pyarrow.compute.run_end_decode."
        return ColumnError(f"{self} is {found}, but must hold {wanted}. {advice}".strip())


def absent(argument: str, name: object, names: Iterable[Hashable]) -> ColumnError:
    """The error for a column that the frame lacks."""
    # scikit-survival predicts an array of functions.
    has_functions = isinstance(name, np.ndarray) and any(map(callable, name.flat[:1]))
    if has_functions or (getattr(name, "ndim", None) == 2 and isinstance(name, Sized)):
        return ColumnError(
            f"`{argument}` is a {type(name).__name__}, but must name a column. If each row is a "
            "predicted curve, give survframe.Curve(values, times)."
        )
    if isinstance(name, Sized) and not isinstance(name, str | tuple):
        return ColumnError(
            f"`{argument}` is a {type(name).__name__}, but must name a column. Add the values to "
            "the frame first, or give an expression such as pl.col('x') or pd.col('x')."
        )
    names = list(names)
    known = {str(other).strip().casefold(): other for other in names}
    close = difflib.get_close_matches(str(name).strip().casefold(), known, 1)
    hint = f" Did you mean {known[close[0]]!r:.60}?" if close else ""
    if len(names) == 1 and str(name) in str(names[0]):
        hint = " Was its file read with the wrong separator?"
    return ColumnError(
        f"`{argument}` is {name!r:.60}, but the frame has no such column.{hint} "
        f"Its columns are {listed(names)}."
    )


def widened(values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Leave the types that pyarrow cannot sort, take or trim: views and narrow decimals."""
    kind = values.type
    if pa.types.is_decimal(kind) and kind.bit_width < pa.decimal128(1).bit_width:
        return values.cast(pa.decimal128(kind.precision, kind.scale))
    if pa.types.is_binary_view(kind):
        return values.cast(pa.large_binary())
    return values.cast(pa.large_string()) if is_text(kind) else values


def decoded(data: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each row's own value, out of any dictionary."""
    if not pa.types.is_dictionary(data.type):
        return widened(data)
    chunks = data.chunks or [pa.nulls(0, data.type)]
    return pa.chunked_array([widened(chunk.dictionary).take(chunk.indices) for chunk in chunks])


def is_text(kind: pa.DataType) -> bool:
    types = pa.types
    return bool(types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind))


def is_list(kind: pa.DataType) -> bool:
    types = pa.types
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def is_ordered(kind: pa.DataType) -> bool:
    return bool(pa.types.is_dictionary(kind) and kind.ordered)


def is_whole(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or (pa.types.is_decimal(kind) and kind.scale == 0))


def is_numeric(kind: pa.DataType) -> bool:
    """Whether a type holds numbers. A column of nothing but nulls may."""
    types = pa.types
    return bool(
        types.is_floating(kind)
        or types.is_integer(kind)
        or types.is_decimal(kind)
        or types.is_null(kind)
    )
