"""Read the columns of a call into a cohort."""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from survframe.errors import DataError
from survframe.inputs import numbers
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column, Table
from survframe.inputs.labels import partition, read_labels, read_scores
from survframe.inputs.lists import read_curve
from survframe.inputs.merging import merged
from survframe.inputs.numbers import Values, any_of
from survframe.inputs.roles import LABELS, RISKS, SCORES, TERMS, ColumnRoles, is_category
from survframe.inputs.status import read_flags
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import Mask
from survframe.kernels.partition import Partition
from survframe.kernels.records import EVENT
from survframe.kernels.sorting import cross
from survframe.kernels.threads import in_parallel

MOST_ROWS = 1_000_000_000
COPIES = "copies"
"""A slot in which an engine that has merged identical rows says how many each stands for."""

# A row that lacks one of these is of no use to any score.
_SHARED = (
    "time",
    "status",
    "start",
    "strata",
    "cluster",
    "case_weight",
    "frequency",
    "between",
    "censoring",
)


def read(
    roles: ColumnRoles, table: Table, horizons: Sequence[Horizon], *, merges: bool = False
) -> tuple[Cohort, Cohort]:
    """Read all rows, and those of them that have an outcome and a full design.

    It `merges` identical rows if they are many.
    """
    rows = len(next(iter(table.values())))
    if rows > MOST_ROWS:
        raise DataError(
            f"The frame has {rows:,} rows; one call takes at most {MOST_ROWS:,}. "
            "Count identical rows and pass the counts as `frequency`."
        )
    readers = {
        column.slot: partial(_read_column, roles, role, column, table, horizons)
        for role, columns in roles.columns.items()
        for column in columns
    }
    # Reading is quick, so it takes more rows than usual to repay a thread.
    columns = dict(zip(readers, in_parallel(list(readers.values()), rows // 5), strict=True))
    _complete_outcome(roles, columns, rows)
    if COPIES in table:
        frequency, unknown = columns.get("frequency", Values(np.ones(rows)))
        columns["frequency"] = Values(frequency * table[COPIES].to_numpy(), unknown)
    columns, places = (merges and merged(columns, rows)) or (columns, None)
    keys = [partition(columns[key.slot]) for key in roles.keys]
    groups = reduce(cross, keys) if keys else Partition.whole(len(columns["status"].array))
    everyone = Cohort(roles, table, columns, groups, np.zeros(groups.count), places)
    shared = [column for role in _SHARED for column in roles[role]]
    return everyone, everyone.complete_cases(*shared).without_empty_rows()


def _read_column(
    roles: ColumnRoles, role: str, column: Column, table: Table, horizons: Sequence[Horizon]
) -> Values:
    data = table[column.slot]
    if role in ("time", "start"):
        signed = roles.has("start") or not roles.has("status")
        return roles.scale.read(column, data, horizons, signed=signed)
    if role == "status":
        return roles.coding.read(column, data)
    if column.slot in roles.curves:
        curve = roles.curves[column.slot][1]
        return read_curve(column, data, curve.layout.kind, len(curve.grid) // len(curve.columns))
    if role in SCORES:
        array, missing = read_scores(column, data)
        array = numbers.sortable(array)
        return Values(numbers.flip(array) if roles.higher == "survival" else array, missing)
    if role in LABELS or (role in TERMS and is_category(column)):
        # Counted rows can be few however many they stand for.
        copies = table[COPIES].to_numpy() if COPIES in table else 1
        return read_labels(column, data, MOST_ROWS if roles.has("frequency") else copies)
    if role in RISKS:
        return numbers.read_risks(column, data)
    if role == "case_weight":
        return numbers.read_case_weights(column, data)
    if role == "frequency":
        return numbers.read_frequencies(column, data)
    if role == "train":
        return read_flags(column, data)
    return numbers.read_floats(column, data, -np.inf, np.inf, "Mend or drop such rows.")


def _complete_outcome(roles: ColumnRoles, columns: dict[str, Values], rows: int) -> None:
    """Check that time, status and start agree, and fill in whichever was left out."""
    if not roles.has("status"):
        columns["status"] = Values(np.full(rows, EVENT, np.int8))
    elif not roles.has("time"):
        # A binary outcome is follow-up on which events come at time 0 and the rest leave at 1.
        columns["time"] = Values((columns["status"].array != EVENT).astype(np.float64))
    else:
        _refuse_half_outcomes(roles, columns["time"].missing, columns["status"].missing, rows)
    if roles.has("start"):
        time, start = columns["time"], columns["start"]
        late = start.array >= time.array
        if (missing := any_of(time.missing, start.missing)) is not None:
            late &= ~missing
        if late.any():
            row, show = late.argmax(), roles.scale.show
            raise DataError(
                f"{roles.one('start')} is not before {roles.one('time')} in {late.sum():,} "
                f"rows, such as ({show(start.array[row])}, {show(time.array[row])}]. "
                "Such a row is never at risk: mend or drop it."
            )


def _refuse_half_outcomes(
    roles: ColumnRoles, no_time: Mask | None, no_status: Mask | None, rows: int
) -> None:
    if no_time is None and no_status is None:
        return
    no_time, no_status = (np.zeros(rows, bool) if m is None else m for m in (no_time, no_status))
    time, status = roles.one("time"), roles.one("status")
    for lacking, present, count, filling in (
        (status, time, (no_status & ~no_time).sum(), "the value for censored"),
        (time, status, (no_time & ~no_status).sum(), "the time followed so far"),
    ):
        if count:
            raise DataError(
                f"{lacking} is missing in {count:,} rows that have {present}. If a blank means "
                f"'still under follow-up', fill it with {filling} (fill_null in polars, fillna "
                "in pandas). If not, drop those rows (drop_nulls, dropna)."
            )
