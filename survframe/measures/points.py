"""Thin a curve to some of its points."""

import numpy as np

from survframe.inputs.options import whole
from survframe.inputs.reader import MOST_ROWS
from survframe.kernels.arrays import Ints, Mask
from survframe.kernels.segments import Segments


def check_points(points: int | None) -> None:
    if points is not None:
        whole("points", points, 2, MOST_ROWS)


def thin(curves: Segments, points: int | None, hidden: Mask) -> tuple[Segments, Ints]:
    """Choose evenly spaced points of each curve that is not hidden, with both its ends."""
    sizes = np.where(hidden, 0, curves.sizes)
    kept = Segments.of_sizes(sizes if points is None else np.minimum(sizes, points))
    places = kept.places()
    if points is not None:
        places = places * kept.broadcast(sizes - 1) // kept.broadcast(np.maximum(kept.sizes - 1, 1))
    places += kept.broadcast(curves.starts)
    return kept, places
