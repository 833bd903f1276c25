"""Join the rows into which a subject's follow-up was split."""

from collections.abc import Iterator

import numpy as np

from survframe.inputs.cohort import Cohort
from survframe.inputs.lists import Lists
from survframe.inputs.predictions import Model
from survframe.inputs.time import NO_HORIZON
from survframe.kernels.arrays import Array, empty
from survframe.kernels.partition import Partition
from survframe.kernels.records import join_episodes
from survframe.kernels.sorting import sort, split_by


def joined(cohort: Cohort, models: tuple[Model, ...]) -> Cohort:
    """Join a censored row to one of its cluster that starts then and is otherwise the same.

    Both would be controls at a horizon that falls on the split.
    """
    roles, rows = cohort.roles, len(cohort)
    if not (roles.has("start") and roles.has("cluster")):
        return cohort
    alike, traits = cohort.clusters[0], _traits(cohort, models)
    while alike.count < rows and (trait := next(traits, None)) is not None:
        alike = split_by(alike, trait)
    if alike.count >= rows:
        return cohort
    twice = Partition(np.tile(alike.codes, 2), alike.count, 2 * rows)
    moments = sort(np.append(cohort["start"], cohort["time"]), twice)
    # Rows that are alike can swap their starts, which may part the copies of a row.
    frequency = cohort.frequency
    room = rows + len(frequency)
    starts, ends, counts = empty(room, np.int64), empty(room, np.int64), empty(room)
    records = (moments.order, moments.run_starts, cohort["status"], frequency)
    if not (left := join_episodes(*records, starts, ends, counts)):
        return cohort
    whole = cohort.take(ends[:left]).with_columns(start=cohort["start"][starts[:left]])
    return whole.with_columns(frequency=counts[:left]) if len(frequency) else whole


def _traits(cohort: Cohort, models: tuple[Model, ...]) -> Iterator[Array]:
    """The columns in which rows of a cluster must agree. Those of other models have no say."""
    roles = cohort.roles
    ignored = set().union(*map(_slots, roles.models)) - _slots(models)
    ignored |= {column.slot for column in roles["cluster"] + roles.keys}
    for slot in sorted(cohort.columns.keys() - ignored - {"start", "time", "status", "frequency"}):
        array, missing = cohort.columns[slot]
        for trait in array.every_column() if isinstance(array, Lists) else [array]:
            yield trait if missing is None else np.where(missing, 0, trait)


def _slots(models: tuple[Model, ...]) -> set[str]:
    return {column.slot for model in models for column in model.columns_at(NO_HORIZON)}
