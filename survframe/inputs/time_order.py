"""Put rows in the order of time, by sorting or, on whole days, by counting."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from survframe.cached import cached
from survframe.errors import DataError
from survframe.kernels import records as scans
from survframe.kernels.arrays import Array, Bytes, Floats, Indices, Ints, empty
from survframe.kernels.counting import FEWEST_ROWS, ROWS_IN_A_CELL, tally
from survframe.kernels.gather import gather, invert
from survframe.kernels.partition import Partition
from survframe.kernels.records import ENTRY
from survframe.kernels.segments import Segments, slab_starts
from survframe.kernels.sorting import search, sort

_LONG = 4_000_000  # From here, the memory of sorted times matters more than gathering them again.


class Times(NamedTuple):
    """The time of each record, or of each of some `runs` of them."""

    values: Array
    runs: Segments | None = None

    def by_record(self) -> Array:
        return self.values if self.runs is None else self.runs.spread(self.values)

    def search(self, strata: Segments, times: Array, within: Indices) -> Ints:
        if self.runs is None:
            return search(self.values, strata, times, within)
        return self.runs.offsets[search(self.values, strata.among(self.runs.starts), times, within)]


class Permutation:
    """An order of rows, or the cells that give one. From cells, only the way asked for is found."""

    def __init__(self, source: Indices | Partition) -> None:
        self._source = source

    @cached
    def order(self) -> Indices:
        if isinstance(source := self._source, Partition):
            self._source = source = source.order()  # This frees the cells.
        return source

    def places(self) -> Indices:
        return source.places() if isinstance(source := self._source, Partition) else invert(source)


class Records(NamedTuple):
    """Rows by stratum, time and status, and where their blocks start.

    The times are found only when asked for, as much needs no more than their order.
    """

    permutation: Permutation
    status: Bytes
    run_starts: Bytes
    find_times: Callable[[], Times]


def by_time(time: Array, status: Bytes, strata: Partition) -> Records:
    return _counted(time, status, strata) or _sorted(time, status, strata)


def with_entries(
    time: Array, status: Bytes, start: Array, weight: Floats, strata: Partition
) -> tuple[Records, Floats]:
    """The records of exits and entries, and their weights. `strata` has each row twice."""
    time = _joined(time, start)
    records = by_time(time, _joined(status, ENTRY), strata)
    _refuse_empty_intervals(time, records)
    rows, signed = empty(len(time), np.int32), empty(len(time))
    scans.sign_entries(
        strata.segments.slabs.offsets, records.permutation.order, weight, rows, signed
    )
    return records._replace(permutation=Permutation(rows)), signed


def _sorted(time: Array, status: Bytes, strata: Partition) -> Records:
    ordering, is_float = sort(time, strata), time.dtype.kind == "f"
    order, run_starts = ordering.order, ordering.run_starts
    cuts = slab_starts(len(time), run_starts)
    if is_float and len(cuts):
        before, after = ordering.values[cuts - 1], ordering.values[cuts]
        cuts = cuts[after - before > 2 * scans.TIME_TOLERANCE * abs(after)]
    offsets = ordering.segments.cut(cuts).offsets
    if is_float:
        scans.merge_near_times(offsets, ordering.values, run_starts)
    status, run_starts[-1] = gather(status, order), scans.NEW_TIME
    scans.mark_blocks(offsets, order, status, run_starts, empty(len(order), np.int32))

    kept = ordering.values if len(time) < _LONG else None

    def find_times() -> Times:
        arranged = gather(time, order) if kept is None else kept
        if is_float:
            scans.take_earliest(offsets, run_starts, arranged)
        return Times(arranged)

    return Records(Permutation(order), status, run_starts, find_times)


def _counted(time: Array, status: Bytes, strata: Partition) -> Records | None:
    """The same by counting, if the times are few and no two are within rounding."""
    rows, kinds = len(time), len(scans.STATUSES)
    if rows < FEWEST_ROWS or not (
        few := tally(time, rows // (strata.count * kinds * ROWS_IN_A_CELL))
    ):
        return None
    size = len(few.values)
    in_order, _, apart, *_ = _sorted(few.values, np.zeros(size, np.int8), Partition.whole(size))
    if not apart.all():
        return None
    codes = few.cells(strata.codes, in_order.places(), status)
    cells = Partition(codes, strata.count * size * kinds, rows)
    filled = np.flatnonzero(cells.segments.sizes)
    blocks = Segments(np.append(cells.segments.starts[filled], rows))
    status, run_starts = empty(rows, np.int8), empty(rows + 1, np.int8)
    scans.fill_cells(blocks.offsets, filled, status, run_starts)
    run_starts[-1], times = scans.NEW_TIME, few.values[in_order.order][filled // kinds % size]
    return Records(Permutation(cells), status, run_starts, lambda: Times(times, blocks))


def _joined(exits: Array, entries: Array | int) -> Array:
    both = empty(2 * len(exits), exits.dtype)
    both[: len(exits)], both[len(exits) :] = exits, entries
    return both


def _refuse_empty_intervals(given: Array, records: Records) -> None:
    if given.dtype.kind != "f":
        return
    rows, reach = len(given) // 2, max(given.max(initial=0), -given.min(initial=0))
    shortest = np.subtract(given[:rows], given[rows:], out=empty(rows)).min(initial=reach)
    if shortest > scans.TIME_TOLERANCE * reach:  # As is usual, no row is near enough to merge.
        return
    times = gather(records.find_times().by_record(), records.permutation.places())
    if count := np.count_nonzero(times[rows:] >= times[:rows]):
        raise DataError(
            f"`start` equals `time`, to within rounding, in {count:,} rows. "
            "Such a row is never at risk: mend or drop it."
        )
