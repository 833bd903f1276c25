"""Merge identical rows into one with a frequency, where that leaves few."""

from collections.abc import Mapping

import numpy as np

from survframe.inputs.numbers import Values
from survframe.kernels.arrays import NO_BYTES, NO_INDICES, Array, Bytes, Ints
from survframe.kernels.counting import FEWEST_ROWS, ROWS_IN_A_CELL, tally
from survframe.kernels.partition import Partition
from survframe.kernels.records import STATUSES

_SAMPLED, _LONGEST_STEP = 512, 997


def merged(columns: Mapping[str, Values], rows: int) -> tuple[dict[str, Values], Ints] | None:
    """The distinct rows, and a place at which each stands. None if they are too many."""
    if rows < FEWEST_ROWS:
        return None
    keys = [x.array for slot, x in columns.items() if slot not in ("status", "frequency")]
    keys += [x.missing for x in columns.values() if x.missing is not None]
    status, most = columns["status"].array, rows // ROWS_IN_A_CELL
    # A sample has no more values than the whole, and costs next to nothing.
    step, crossed = min(rows // _SAMPLED, _LONGEST_STEP), 1
    for key in keys:
        sample = np.sort(key[::step])
        crossed *= 1 + int(np.count_nonzero(sample[1:] != sample[:-1]))
        if crossed > most // 2:
            return None
    if (cells := _cells(status, keys, 2 * most)) is None:  # Half of the statuses seldom occur.
        return None
    sizes = cells.segments.sizes
    counts = cells.sum(columns["frequency"].array) if "frequency" in columns else sizes
    filled = sizes.nonzero()[0]
    examples = cells.examples[filled]
    few = {slot: values.take(examples) for slot, values in columns.items()}
    few["frequency"] = few.get("frequency", Values(counts))._replace(array=counts[filled] * 1.0)
    return few, examples


def _cells(status: Bytes, keys: list[Array], most: int) -> Partition | None:
    """Cross the status with some columns, unless that gives more than `most` cells."""
    cells, count = NO_INDICES, len(STATUSES)
    for key in keys:
        if not (found := tally(key if key.itemsize == 8 else key.astype(np.int64), most // count)):
            return None
        cells = found.cells(cells, np.arange(len(found.values), dtype=np.int32), status)
        count, status = count * len(found.values), NO_BYTES
    return Partition(cells, count, len(cells))
