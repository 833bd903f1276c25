"""Both sweeps of a concordance in one pass, when every row and every pair counts 1.

Each row has its own place in the order of the score, and so needs only a bit to say that it has
been passed. The rank tree then counts words of 64 bits, and stays in the cache. It holds the rows
and the events as the two halves of one integer. The later rows are all less those passed, which is
exact for counts.
"""

from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from survframe.kernels.arrays import (
    Bytes,
    Floats,
    Indices,
    Ints,
    OutFloats,
    OutIndices,
    OutInts,
    OutMatrix,
    empty,
)
from survframe.kernels.compile import helper, kernel, span
from survframe.kernels.intrinsics import (
    LANES,
    add_from_lane,
    count_ones,
    leading_zeros,
    prefetch,
    trailing_zeros,
)
from survframe.kernels.rank_tree import Sweep
from survframe.kernels.segments import Segments, advanced
from survframe.kernels.sorting import Places
from survframe.kernels.threads import available, in_parallel

_ROWS = (1 << 32) - 1
_LEAVES_IN_CACHE = 1 << 15
_AHEAD, _ONE = np.uint64(16), np.uint64(1)
_MOST_TASKS = 16
_COST_OF_MARKING = 0.1
"""A task first marks the records before its own, which costs this share of sweeping them."""


def count(strata: Segments, run_starts: Bytes, places: Places, events: Floats) -> list[Sweep]:
    """What each event outranks among later rows, and each row among earlier `events`."""
    rows, words = strata.total, strata.total // 64 + 1
    tasks = min(available(rows // 2), _MOST_TASKS)
    cuts = _balanced(rows, tasks, run_starts) if tasks > 1 else np.array([0, rows])
    slabs = strata.cut(cuts[1:-1])
    records = (slabs.offsets, slabs.each(strata.starts), run_starts, places.place, events)
    ties = _runs(places.run_starts, words if places.has_ties else 0)
    later, earlier, sums = empty(rows), empty(rows), np.zeros((3, slabs.count))

    def work(first: int, last: int) -> None:
        _count(first, last, *records, *ties, words, later, earlier, sums)

    firsts = slabs.offsets.searchsorted(cuts).tolist()
    in_parallel([partial(work, *pair) for pair in pairwise(firsts)], rows)
    lower, equal, outranked = map(slabs.by_segment.sum, sums)
    return [Sweep(later, lower, equal), Sweep(earlier, outranked, equal)]


def _balanced(rows: int, tasks: int, run_starts: Bytes) -> Ints:
    reached = 1 - (1 - _COST_OF_MARKING) ** np.arange(tasks + 1)
    return advanced((reached / reached[-1] * rows).astype(np.int64), run_starts, 1)


def _runs(run_starts: Bytes, words: int) -> tuple[Ints, Indices]:
    """The starts of tied runs as bits, and those next before and after each word."""
    starts, around = np.zeros(words, np.int64), np.empty(2 * words, np.int32)
    if words:
        packed = np.packbits(run_starts, bitorder="little")
        starts.view(np.uint8)[: len(packed)] = packed
        _find_around(starts, around)
    return starts, around


@kernel
def _find_around(starts: Ints, around: OutIndices) -> None:
    before = after = 0
    for word in range(len(starts)):
        mirrored = len(starts) - 1 - word
        around[2 * word], around[2 * mirrored + 1] = before, after
        if starts[word]:
            before = 64 * word + 63 - leading_zeros(starts[word])
        if starts[mirrored]:
            after = 64 * mirrored + trailing_zeros(starts[mirrored])


@helper
def _run_of(place: int, starts: Ints, around: Indices) -> tuple[int, int]:
    """The places that tie with one."""
    word, bit = place >> 6, place & 63
    own = starts[np.uint64(word)]
    lower, upper = own << (63 - bit), own & (-2 << bit)
    begin, end = around[np.uint64(2 * word)], around[np.uint64(2 * word + 1)]
    return (
        place - leading_zeros(lower) if lower else begin,
        64 * word + trailing_zeros(upper) if upper else end,
    )


class _Passed(NamedTuple):
    """For each word, the bits of the rows and of the events; and the tree that counts them.

    A word's cell is `leaves` on from its number, and a cell's parent is an eighth of it.
    """

    bits: OutInts
    tree: OutInts
    leaves: int


@helper
def _below(passed: _Passed, place: int) -> int:
    word, lower = np.uint64(place >> 6), (1 << (place & 63)) - 1
    total = count_ones(passed.bits[word + word] & lower)
    total += count_ones(passed.bits[word + word + _ONE] & lower) << 32
    cell = passed.leaves + (place >> 6)
    while cell >= LANES:
        total += passed.tree[np.uint64(cell)]
        cell >>= 3
    return total


@helper
def _mark(passed: _Passed, place: int, is_event: int) -> None:
    word = np.uint64(place >> 6)
    passed.bits[word + word] |= 1 << (place & 63)
    passed.bits[word + word + _ONE] |= is_event << (place & 63)


@helper
def _add(passed: _Passed, word: int, added: int) -> None:
    cell = passed.leaves + word
    while cell >= LANES:
        add_from_lane(passed.tree, cell & -LANES, (cell & LANES - 1) + 1, added)
        cell >>= 3


@helper
def _around(passed: _Passed, place: int, ties: Any) -> tuple[int, int, int, int]:
    """Of those passed, the counts below a place and level with it; then the same of the rest."""
    begin, end = (place, place + 1) if ties is None else _run_of(place, *ties)
    below = _below(passed, begin)
    if ties is None or end - begin == 1:
        return below, 0, begin - (below & _ROWS), 0
    level = _below(passed, end) - below
    return below, level, begin - (below & _ROWS), end - begin - (level & _ROWS)


@kernel
def _count(
    first: int,
    last: int,
    offsets: Ints,
    origins: Ints,
    run_starts: Bytes,
    place: Indices,
    events: Floats,
    starts: Ints,
    around: Indices,
    words: int,
    later: OutFloats,
    earlier: OutFloats,
    sums: OutMatrix,
) -> None:
    leaves = LANES
    while leaves < words:
        leaves *= LANES
    memory = np.zeros(leaves + words + 2 * LANES, np.int64)
    tree = memory[-np.int64(memory.ctypes.data) // 8 % LANES :]  # One node, one cache line.
    passed = _Passed(np.zeros(2 * words, np.int64), tree, leaves)
    for k in span(0, offsets[first]):
        _mark(passed, np.int64(place[k]), np.int64(events[k]))
    for word in range(words if offsets[first] else 0):
        rows, cases = passed.bits[2 * word], passed.bits[2 * word + 1]
        _add(passed, word, count_ones(rows) + (count_ones(cases) << 32))
    for slab in range(first, last):
        own = (offsets[slab], offsets[slab + 1], _below(passed, origins[slab]) >> 32)
        records = (run_starts, place, events, later, earlier)
        # Each call is compiled apart, and one with no ties is twice as fast.
        if len(starts):
            totals = _pass_over(passed, (starts, around), *own, *records)
        else:
            totals = _pass_over(passed, None, *own, *records)
        sums[0, slab], sums[1, slab], sums[2, slab] = totals


@helper
def _pass_over(
    passed: _Passed,
    ties: Any,
    start: int,
    stop: int,
    of_other_strata: int,
    run_starts: Bytes,
    place: Indices,
    events: Floats,
    later: OutFloats,
    earlier: OutFloats,
) -> tuple[int, int, int]:
    all_lower = all_equal = all_outranked = 0
    for k in span(start, stop):
        if passed.leaves > _LEAVES_IN_CACHE:
            soon = place[min(k + _AHEAD, np.uint64(stop - 1))] >> 6
            prefetch(passed.bits, 2 * soon)
            prefetch(passed.tree, passed.leaves + soon)
            if ties is not None:
                prefetch(ties[0], soon)
                prefetch(ties[1], 2 * soon)
        below, level, lower, equal = _around(passed, np.int64(place[k]), ties)
        outranked, is_event = (below >> 32) - of_other_strata, np.int64(events[k])
        earlier[k] = outranked + 0.5 * (level >> 32)
        all_outranked += outranked
        if not run_starts[k + _ONE]:
            continue
        end = np.int64(k) + 1
        if end - start == 1:
            _mark(passed, np.int64(place[k]), is_event)
            _add(passed, np.int64(place[k]) >> 6, 1 + (is_event << 32))
            equal = max(equal - 1, 0)  # Not itself.
            later[k] = lower + 0.5 * equal
            all_lower, all_equal = all_lower + is_event * lower, all_equal + is_event * equal
        else:  # Records of one block are not each other's partners, so look again.
            for each in span(start, end):
                _mark(passed, np.int64(place[each]), is_event)
                _add(passed, np.int64(place[each]) >> 6, 1 + (is_event << 32))
            for each in span(start, end):
                lower = equal = 0
                if is_event:
                    lower, equal = _around(passed, np.int64(place[each]), ties)[2:]
                later[each] = lower + 0.5 * equal
                all_lower, all_equal = all_lower + lower, all_equal + equal
        start = end
    return all_lower, all_equal, all_outranked
