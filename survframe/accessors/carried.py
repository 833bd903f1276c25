"""On Dask, Spark and DuckDB, a call's columns travel with the frame's own under a prefix."""

from collections.abc import Callable, Hashable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survframe.errors import ColumnError, DataError
from survframe.execution.query import Query
from survframe.inputs.columns import Column, Table, decoded, is_text
from survframe.inputs.labels import ROWS_OF_A_LEVEL, read_labels
from survframe.inputs.reader import MOST_ROWS
from survframe.inputs.roles import TERMS
from survframe.kernels.arrays import Array
from survframe.kernels.segments import Segments
from survframe.measures.base import RowStatistic

_PREFIX = "_survframe_"
_ENOUGH_ROWS = 100
_LEAST_BYTES_A_ROW = 100


def carried(slot: str) -> str:
    return _PREFIX + slot


def slots_among(names: Iterable[Hashable]) -> dict[str, str]:
    """The slot of each name that carries one."""
    texts = (name for name in names if isinstance(name, str))
    return {name: name.removeprefix(_PREFIX) for name in texts if name.startswith(_PREFIX)}


def layout(
    query: Query, kept: list[str], fold: Callable[[str], str], engine: str
) -> list[tuple[int, str]]:
    """The position and name of each column of the result, where names that fold alike are one."""
    may_replace = isinstance(query.statistic, RowStatistic) and query.statistic.name is not None
    taken = {} if may_replace else {fold(name): name for name in kept}
    new = {}
    for place, name in enumerate(map(str, query.schema), len(kept)):
        if (twin := taken.setdefault(fold(name), name)) != name:
            raise ColumnError(
                f"The result would have columns {twin!r:.60} and {name!r:.60}, which {engine} "
                f"cannot tell apart. Rename {twin!r:.60}."
            )
        new[fold(name)] = (place, name)
    places = [new.get(fold(name), (place, name)) for place, name in enumerate(kept)]
    return places + [column for column in new.values() if column not in places]


def checked_together(query: Query) -> list[Column]:
    """The columns whose rules look at all distinct values, of which a worker sees only some."""
    roles = query.roles
    labels = roles["strata"] + roles["between"] + roles["covariates"] + roles["censoring"]
    texts = [column for column in labels if is_text(column.type) or pa.types.is_null(column.type)]
    return [*(roles["status"] if roles.coding.named else ()), *texts] if query.spreads else []


def witnesses(values: pa.ChunkedArray) -> Array:
    """Rows that show those rules every value, whether it is rare, and if the frame is small."""
    distinct = pc.index_in(values := decoded(values), values.unique()).to_numpy()
    places = Segments.of_sizes(np.bincount(distinct)).places()
    firsts = distinct.argsort(kind="stable")[places < ROWS_OF_A_LEVEL]
    return np.union1d(firsts, np.arange(min(len(values), _ENOUGH_ROWS)))


def as_part(query: Query, table: Table) -> Table:
    """Declare text covariates to be levels, as one worker's rows might pass for a quantity."""
    slots = [key.slot for key in checked_together(query) if key.argument in TERMS]
    return {**table, **{s: table[s].dictionary_encode() for s in slots if is_text(table[s].type)}}


def check_together(query: Query, column: Column, values: pa.ChunkedArray) -> None:
    if column.argument == "status":
        query.roles.coding.read(column, values)
    else:
        read_labels(column, values, MOST_ROWS if query.roles.has("frequency") else 1)


def check_room(rows: int, memory: int | None) -> None:
    """Refuse to gather more rows than a worker with so many bytes could work on."""
    if memory and rows * _LEAST_BYTES_A_ROW > memory:
        raise DataError(
            f"This call needs {rows:,} rows or more in one worker, which has {memory / 1e9:.3g} "
            "GB. Give the workers more memory, round the times and scores so that rows repeat, or "
            "split the rows with `by`. `concordance`, `auc`, `brier`, `calibration`, `rank_test` "
            "and `kaplan_meier` at `times` spread files of 8 or more parts over the workers."
        )
