"""Each group's values at a few places in their order."""

from dataclasses import replace

import numpy as np

from survframe.kernels.arrays import Floats, Indices, Ints, Matrix
from survframe.kernels.gather import gather
from survframe.kernels.partition import Partition
from survframe.kernels.segments import pick
from survframe.kernels.sorting import Ordering, sort


def positions_of(ordering: Ordering, counts: Floats, places: Floats, group: Indices) -> Ints:
    """Where in an ordering some whole places of groups lie, if rows are repeated by `counts`."""
    groups = ordering.segments
    if len(counts):
        running = replace(ordering, values=groups.cumsum(gather(counts, ordering.order)))
        # Counts that were scaled can miss a whole number by rounding.
        found = running.search(places + 1e-6, group)
    else:
        found = groups.starts[group] + places.astype(np.int64)
    positions: Ints = np.minimum(found, groups.ends[group] - 1)
    return positions


def at_places(values: Floats, groups: Partition, counts: Floats, places: Matrix) -> Matrix:
    """Interpolate at places, from 0, among values that are repeated by any `counts`.

    `places` has a row for each place, and a column for each group.
    """
    whole = np.floor(places)
    either_side = np.concatenate([whole, np.ceil(places)])
    if groups.is_whole and not len(counts) and len(values):
        found = _select(values, either_side[:, 0])[:, None]
    else:
        ordering, group = sort(values, groups), np.indices(either_side.shape, np.int32)[1].ravel()
        positions = positions_of(ordering, counts, either_side.ravel(), group)
        has_rows = groups.segments.sizes[group] > 0
        found = pick(ordering.values, positions, has_rows, np.nan).reshape(either_side.shape)
    low, high = found[: len(places)], found[len(places) :]
    between: Matrix = low + (places - whole) * (high - low)
    return between


def _select(values: Floats, places: Floats) -> Floats:
    """Order statistics without a sort. Each is sought only among the values after the last."""
    wanted, repeats = np.unique(places.clip(0, len(values) - 1).astype(int), return_inverse=True)
    values, done = values.copy(), 0
    for place in wanted:
        if place > done:
            values[done:].partition(place - done)
        else:
            least = done + values[done:].argmin()
            values[[place, least]] = values[[least, place]]
        done = place + 1
    return values.take(wanted[repeats])
