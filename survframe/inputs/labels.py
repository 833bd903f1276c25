"""Read columns of labels: keys, strata, clusters, arms and categories."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survframe.errors import DataError
from survframe.inputs.columns import Column, is_numeric, is_text
from survframe.inputs.numbers import Values, any_of, read_numbers, sortable
from survframe.kernels.arrays import Array, Indices
from survframe.kernels.segments import Partition
from survframe.kernels.sorting import factorize

_KEYS = ("by", "label")


@dataclass(frozen=True)
class Encoded:
    """The distinct values of a column, and each row's index. A null is one past the last."""

    values: pa.Array
    indices: Array


def check_labels(column: Column) -> None:
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        kind = kind.storage_type
    if pa.types.is_nested(kind):
        raise column.wrong_type("plain labels", "Give its fields as separate columns.")


def encode(data: pa.ChunkedArray) -> Encoded:
    if not len(data):
        return Encoded(pa.nulls(0, pa.large_string()), np.empty(0, np.int32))
    if not pa.types.is_dictionary(data.type):
        data = pc.dictionary_encode(data)
        values = _without_views(data.chunks[-1].dictionary)
        indices = pa.chunked_array([chunk.indices for chunk in data.chunks])
    else:  # Each chunk may have a dictionary of its own.
        wide = [
            pa.DictionaryArray.from_arrays(
                chunk.indices.cast(pa.int32()), _without_views(chunk.dictionary), safe=False
            )
            for chunk in data.chunks
        ]
        joined = wide[0] if len(wide) == 1 else pa.concat_arrays(wide)
        values, indices = joined.dictionary, joined.indices
    if indices.null_count:
        indices = indices.fill_null(len(values))
    return Encoded(values, indices.to_numpy())


def _without_views(values: pa.Array) -> pa.Array:
    """pyarrow cannot sort or take views."""
    if pa.types.is_binary_view(values.type):
        return values.cast(pa.large_binary())
    return values.cast(pa.large_string()) if is_text(values.type) else values


def read_labels(column: Column, data: pa.ChunkedArray) -> Values:
    """Number the labels in their sorted order. Keys stay as they are; others are trimmed."""
    if isinstance(data.type, pa.BaseExtensionType):
        data = pa.chunked_array([chunk.storage for chunk in data.chunks], data.type.storage_type)
    kind = data.type
    is_plain = is_numeric(kind) and not pa.types.is_decimal(kind)  # A float could merge two.
    if is_plain or pa.types.is_boolean(kind) or pa.types.is_temporal(kind):
        array, missing = read_numbers(data)
        return Values(sortable(array), missing)
    encoded = encode(data)
    in_order = getattr(kind, "ordered", False) or column.argument == "label"
    codes = _number_distinct(column, encoded.values, in_order)
    array = np.append(codes, -1).take(encoded.indices)
    may_miss = data.null_count or (codes < 0).any()
    return Values(array, any_of(array < 0) if may_miss else None)


def _number_distinct(column: Column, values: pa.Array, in_order: bool) -> Array:
    """Number distinct labels, with -1 for a missing one."""
    missing = values.is_null(nan_is_null=True)
    if is_text(values.type):
        trimmed = pc.utf8_trim_whitespace(values)
        missing = pc.equal(trimmed, "").fill_null(True)
        if column.argument not in _KEYS:
            values = trimmed
        if column.argument not in (*_KEYS, "cluster") and not pa.types.is_dictionary(column.type):
            _refuse_case_twins(column, values)
    if not in_order:
        codes = pc.rank(values, tiebreaker="dense").to_numpy()
    elif is_text(values.type):
        codes = pc.index_in(values, values).to_numpy()
    else:
        codes = np.arange(len(values))
    return np.where(missing.to_numpy(zero_copy_only=False), -1, codes.astype(np.int64))


def _refuse_case_twins(column: Column, values: pa.Array) -> None:
    values = pc.unique(values)
    lowered = pc.utf8_lower(values)
    earlier = pc.index_in(lowered, lowered).to_numpy()
    for twin in np.flatnonzero(earlier != np.arange(len(values)))[:1]:
        raise DataError(
            f"{column} holds {values[earlier[twin]].as_py()!r:.60} and "
            f"{values[twin].as_py()!r:.60}, which differ only in letter case. If they mean the "
            "same, put the column in lower case; if not, make it categorical."
        )


def partition(labels: Values) -> Partition:
    """Split rows by label, in order, with the missing ones last."""
    if labels.missing is None:
        return factorize(labels.array)
    present = factorize(labels.array[~labels.missing])
    codes: Indices = np.full(len(labels.array), present.count, np.int32)
    codes[~labels.missing] = present.codes
    return Partition(codes, present.count + 1, len(codes))
