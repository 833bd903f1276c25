"""The accessor of pyarrow's Table."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survframe.errors import ColumnError
from survframe.execution.query import Query
from survframe.inputs.columns import Column, Table, absent, is_text
from survframe.methods import Surv
from survframe.methods.aliases import IntoColumn
from survframe.methods.binding import Found, check_rows

_MOST_BYTES = 2**31 - 2


class ArrowSurv(Surv[pa.Table]):
    def _names(self) -> Sequence[Hashable]:
        return list(self._frame.column_names)

    def _find(self, argument: str, column: IntoColumn) -> Sequence[Found]:
        if isinstance(column, pc.Expression):
            from pyarrow import dataset  # noqa: PLC0415 - slow to import, and seldom needed

            try:
                data = dataset.dataset(self._frame).to_table(columns={"value": column})[0]
            except pa.ArrowException as error:
                raise ColumnError(f"`{argument}` cannot be evaluated: {error}") from error
            return [Found(str(column), data.type, data)]
        if not isinstance(column, str) or column not in self._names():
            raise absent(argument, column, self._names())
        if self._names().count(column) > 1:
            raise repeated(argument, column)
        return [Found(column, self._frame[column].type, self._frame[column])]

    def _adopt(self, argument: str, lists: pa.Array) -> pa.ChunkedArray:
        check_rows(argument, lists, len(self._frame))
        return pa.chunked_array([lists])

    def _execute(self, query: Query, sources: Mapping[str, Any]) -> pa.Table:
        return run(query, sources, self._frame)

    def _to_arrow(self) -> pa.Table:
        return self._frame


def repeated(argument: str, name: Hashable) -> ColumnError:
    return ColumnError(
        f"`{argument}` is {name!r:.60}, and several columns have that name. "
        "Rename or drop the others."
    )


def run(query: Query, sources: Table, table: pa.Table) -> pa.Table:
    result = query.run(sources)
    if query.adds_columns:
        for name, values in result.items():
            for place in (places := table.schema.get_all_field_indices(name)):
                table = table.set_column(place, name, values)
            table = table if places else table.append_column(name, values)
        return table
    for name, kind in query.schema.items():
        if isinstance(kind, Column):
            result[name] = take(sources[kind.slot], result[name])
    return pa.table(result)


def take(data: pa.ChunkedArray, rows: pa.Array) -> pa.ChunkedArray:
    kind = data.type
    if pa.types.is_dictionary(kind):
        return pa.chunked_array(map(_without_null_level, data.chunks), kind).take(rows)
    try:
        return data.take(rows)
    except pa.ArrowInvalid, pa.ArrowCapacityError, pa.ArrowNotImplementedError:
        # pyarrow cannot take from views, nor join more than 2 GB of text or bytes.
        return _take_by_chunk(data, rows)


def _without_null_level(chunk: pa.DictionaryArray) -> pa.DictionaryArray:
    """pyarrow cannot join dictionaries that hold a null."""
    if not chunk.dictionary.null_count:
        return chunk
    levels = chunk.dictionary.drop_null()
    codes = pc.index_in(chunk.dictionary, levels).take(chunk.indices).cast(chunk.type.index_type)
    return pa.DictionaryArray.from_arrays(codes, levels, ordered=chunk.type.ordered)


def _take_by_chunk(data: pa.ChunkedArray, rows: pa.Array) -> pa.ChunkedArray:
    wide = pa.large_string() if is_text(data.type) else pa.large_binary()
    wanted = np.sort(pc.unique(rows).drop_null())
    parts, start = [pa.nulls(0, wide)], 0
    for chunk in data.chunks:
        first, last = wanted.searchsorted([start, start + len(chunk)])
        if first < last:
            parts.append(chunk.cast(wide).take(wanted[first:last] - start))
        start += len(chunk)
    values, places = pa.concat_arrays(parts), pc.index_in(rows, pa.array(wanted))
    step = _MOST_BYTES // (pc.max(pc.binary_length(values)).as_py() or 1)
    taken = (values.take(places[start : start + step]) for start in range(0, len(rows), step))
    return pa.chunked_array([part.cast(data.type) for part in taken], data.type)
