"""Leave out the points that would not show."""

import numpy as np

from survframe.kernels.arrays import Floats, Ints

_COLUMNS = 1500
_GRID = 250


def _cells(values: Floats, count: int) -> Ints:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    scaled = (values - low) * (count / (high - low) if high > low else 0.0)
    return np.asarray(np.nan_to_num(scaled, nan=-1), np.int64) + 1


def of_line(x: Floats, y: Floats) -> Ints:
    """The first, last, lowest and highest point in each narrow column of the picture."""
    if len(x) <= 4 * _COLUMNS:
        return np.arange(len(x))
    cells = np.where(np.isnan(y), 0, _cells(x, _COLUMNS))
    starts = np.flatnonzero(np.diff(cells, prepend=-1))
    sizes = np.diff(starts, append=len(x))
    kept = [starts, starts + sizes - 1]
    for extreme in (np.fmin, np.fmax):
        hits = np.flatnonzero(y == np.repeat(extreme.reduceat(y, starts), sizes))
        kept.append(np.append(hits, len(x) - 1)[np.searchsorted(hits, starts)])
    return np.unique(np.concatenate(kept))


def of_cloud(x: Floats, y: Floats) -> Ints:
    """One point from each cell of a fine grid, so that outliers stay."""
    if len(x) <= 4 * _COLUMNS:
        return np.arange(len(x))
    chosen = np.full((_GRID + 2, _GRID + 2), -1)
    chosen[_cells(x, _GRID), _cells(y, _GRID)] = np.arange(len(x))
    return np.sort(chosen[chosen >= 0])
