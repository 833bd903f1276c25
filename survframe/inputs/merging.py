"""Merge identical rows into one with a frequency, where that leaves few."""

from collections.abc import Mapping

import numpy as np

from survframe.inputs.numbers import Values
from survframe.kernels.arrays import Array, Ints
from survframe.kernels.counting import FEWEST_ROWS, ROWS_IN_A_CELL, tally
from survframe.kernels.segments import Partition

_SAMPLED = 1024


def merged(columns: Mapping[str, Values], rows: int) -> tuple[dict[str, Values], Ints] | None:
    """The distinct rows, and a place at which each stands. None if they are too many."""
    if rows < FEWEST_ROWS:
        return None
    keys = [values.array for slot, values in columns.items() if slot != "frequency"]
    keys += [values.missing for values in columns.values() if values.missing is not None]
    most = rows // ROWS_IN_A_CELL
    # A sample has no more values than the whole, and costs next to nothing.
    if (
        _cells([key[:: rows // _SAMPLED].copy() for key in keys], most) is None
        or (cells := _cells(keys, most)) is None
    ):
        return None
    counts = (
        cells.sum(columns["frequency"].array) if "frequency" in columns else cells.segments.sizes
    )
    filled = np.flatnonzero(cells.segments.sizes)
    examples = cells.examples[filled]
    few = {slot: values.take(examples) for slot, values in columns.items()}
    few["frequency"] = few.get("frequency", Values(counts))._replace(array=counts[filled] * 1.0)
    return few, examples


def _cells(keys: list[Array], most: int) -> Partition | None:
    """Cross the values of some columns, unless that gives more than `most` cells."""
    count, cells = 1, np.zeros(1, np.int32)
    for key in sorted(keys, key=lambda key: -key.itemsize):
        if key.itemsize == 1:  # Statuses and flags differ in their last two bits.
            codes = key.view(np.int8) & 3
            size = int(codes.max()) + 1
        elif found := tally(key, most // count):
            codes, size = found.codes, len(found.values)
        else:
            return None
        if (count := count * size) > most:
            return None
        if len(cells) == 1:
            cells = codes.astype(np.int32, copy=False)
        else:
            cells *= size
            cells += codes
    return Partition(cells, count, len(cells))
