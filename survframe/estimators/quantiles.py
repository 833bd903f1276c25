"""Each group's values at a few places in their order."""

import numpy as np

from survframe.inputs.distinct import DistinctScores
from survframe.kernels.arrays import Floats, Matrix
from survframe.kernels.segments import Partition


def at_places(values: Floats, groups: Partition, counts: Floats, places: Matrix) -> Matrix:
    """Interpolate at places, from 0, among values that are repeated by any `counts`.

    `places` has a row for each place, and a column for each group.
    """
    whole = np.floor(places)
    either_side = np.concatenate([whole, np.ceil(places)])
    if groups.is_whole and not len(counts) and len(values):
        found = _select(values, either_side[:, 0])[:, None]
    else:
        levels = DistinctScores.of(values, groups)
        mass = levels.mass(counts)
        # Counts that were scaled can miss a whole number by rounding.
        inside = np.minimum(either_side + 1e-6, levels.parts.sum(mass) - 0.5)
        found = np.stack([levels.order_statistic(mass, place) for place in inside])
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
