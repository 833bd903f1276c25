"""Join the rows into which a subject's follow-up was split."""

import numpy as np

from survframe.inputs.cohort import Cohort
from survframe.inputs.lists import Lists
from survframe.kernels.arrays import Indices, Ints, Mask
from survframe.kernels.records import CENSORED
from survframe.kernels.segments import Partition
from survframe.kernels.sorting import factorize, refine


def joined(cohort: Cohort) -> Cohort:
    """Join a censored row to one of its cluster that starts then and is otherwise the same.

    Both would be controls at a horizon that falls on the split.
    """
    roles, rows = cohort.roles, len(cohort)
    if not (roles.has("start") and roles.has("cluster")) or cohort.clusters[0].count == rows:
        return cohort
    alike = cohort.clusters[0]
    for slot in sorted(cohort.columns.keys() - {"start", "time", "status"}):
        array, missing = cohort.columns[slot]
        for key in array.every_column() if isinstance(array, Lists) else [array]:
            alike = refine(alike, key if missing is None else np.where(missing, 0, key))
    parts = alike.of(np.arange(rows))
    times = factorize(np.append(cohort["start"], cohort["time"]))
    moments = refine(Partition(np.tile(parts, 2), alike.count, 2 * rows), times.codes)
    begin, end = moments.of(np.arange(2 * rows)).reshape(2, rows)
    is_open = cohort["status"] == CENSORED
    entries, exits = (np.bincount(x, minlength=moments.count) for x in (begin, end[is_open]))
    if not (joins := np.minimum(entries, exits)).any():
        return cohort
    # Rows that are alike can swap their starts, so those that are left pair up in order.
    starts, ends = _left(begin, np.ones(rows, bool), joins), _left(end, is_open, joins)
    return cohort.take(ends).with_columns(start=cohort["start"][starts])


def _left(moments: Indices, may_join: Mask, joins: Ints) -> Ints:
    """The rows in the order of their moments, less so many at each that join another."""
    order = np.lexsort((~may_join, moments))
    moments = moments[order]
    left: Ints = order[np.arange(len(order)) - moments.searchsorted(moments) >= joins[moments]]
    return left
