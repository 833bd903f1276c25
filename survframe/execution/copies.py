"""Merge the identical rows of an engine's partition, before it is sent anywhere."""

import numpy as np
import pyarrow as pa

from survframe.inputs.columns import Table, decoded
from survframe.inputs.reader import COPIES
from survframe.kernels.arrays import Ints

_PROBED = 20_000
_PLACE = "place"


def distinct_rows(table: Table) -> tuple[Ints, Ints]:
    """The place of one row of each kind, and how many rows it stands for."""
    keys = {slot: _as_key(data) for slot, data in table.items() if slot != COPIES}
    places = np.arange(len(next(iter(table.values()))))
    rows = pa.table(keys | {_PLACE: places, COPIES: table.get(COPIES, np.ones_like(places))})
    kinds = rows.group_by(list(keys), use_threads=False)
    found = kinds.aggregate([(_PLACE, "min"), (COPIES, "sum")])
    return found[f"{_PLACE}_min"].to_numpy(), found[f"{COPIES}_sum"].to_numpy()


def counted(table: pa.Table) -> pa.Table:
    """Merge identical rows, if the first rows show that there are some."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    first, _ = distinct_rows({slot: data[:_PROBED] for slot, data in columns.items()})
    if len(first) >= 0.95 * min(len(table), _PROBED):
        return table
    places, copies = distinct_rows(columns)
    return table.take(places).append_column(COPIES, pa.array(copies))


def _as_key(data: pa.ChunkedArray) -> pa.Array:
    """A copy, as pyarrow warns of the unaligned buffers that come from another worker."""
    if isinstance(data.type, pa.BaseExtensionType):
        data = pa.chunked_array([chunk.storage for chunk in data.chunks], data.type.storage_type)
    data = decoded(data)
    return pa.concat_arrays([pa.nulls(0, data.type), *data.chunks])
