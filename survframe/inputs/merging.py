"""Merge identical rows into one with a frequency, where that leaves few."""

from collections.abc import Mapping

import numpy as np

from survframe.inputs.numbers import Values
from survframe.kernels.arrays import NO_BYTES, NO_INDICES, Array, Ints
from survframe.kernels.counting import FEWEST_ROWS, ROWS_IN_A_CELL, tally
from survframe.kernels.segments import Partition

_SAMPLED, _LONGEST_STEP = 512, 997
_MOST_KINDS = 127


def merged(columns: Mapping[str, Values], rows: int) -> tuple[dict[str, Values], Ints] | None:
    """The distinct rows, and a place at which each stands. None if they are too many."""
    if rows < FEWEST_ROWS:
        return None
    keys = [values.array for slot, values in columns.items() if slot != "frequency"]
    keys += [values.missing for values in columns.values() if values.missing is not None]
    most = rows // ROWS_IN_A_CELL
    # A sample has no more values than the whole, and costs next to nothing.
    if (
        _cells([key[:: min(rows // _SAMPLED, _LONGEST_STEP)].copy() for key in keys], most) is None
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
    flags, kinds = np.zeros(len(keys[0]), np.int8), 1
    for key in (key for key in keys if key.itemsize == 1):
        codes = key.view(np.int8) & 3  # Statuses and flags differ in their last two bits.
        if kinds * (size := int(codes.max()) + 1) > _MOST_KINDS:
            return None
        flags, kinds = codes if kinds == 1 else flags * np.int8(size) + codes, kinds * size
    cells, count = NO_INDICES, 1
    for key in (key for key in keys if key.itemsize > 1):
        if not (found := tally(key, most // (count * kinds))):
            return None
        size = len(found.values)
        cells = found.cells(cells, np.arange(size, dtype=np.int32), size, flags, kinds)
        count, flags, kinds = count * size * kinds, NO_BYTES, 1
    return Partition(cells, count, len(cells))
