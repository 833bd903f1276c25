"""Both sweeps of a concordance in one pass, when every row and every pair counts 1.

Each row has its own place in the order of the score, and so needs only a bit to say that it is at
risk, and one to say that it has had the event. The rank tree then counts words of 64 bits, and
stays in the cache. It holds both counts as the halves of one integer. Counts are exact, so they do
not depend on where the threads cut the records.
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
from survframe.kernels.compile import coming, helper, kernel, span
from survframe.kernels.intrinsics import (
    LANES,
    add_from_lane,
    count_ones,
    leading_zeros,
    prefetch,
    trailing_zeros,
)
from survframe.kernels.rank_tree import Sweep
from survframe.kernels.records import ENTRY
from survframe.kernels.segments import Segments, advanced
from survframe.kernels.sorting import Places
from survframe.kernels.threads import available, in_parallel

_AT_RISK = (1 << 32) - 1
_LEVELS_IN_CACHE = 5
_TOP = LANES**2
_ONE = np.uint64(1)
_MOST_TASKS = 16
_COST_OF_FLIPPING = 0.15
"""A task first flips the bits of earlier records, which costs this share of sweeping them."""


def count(
    strata: Segments, run_starts: Bytes, status: Bytes, places: Places, events: Floats
) -> list[Sweep]:
    """What each event outranks among the rows at risk, and each row among earlier `events`."""
    rows, words = strata.total, places.segments.total // 64 + 1
    tasks = min(available(rows), _MOST_TASKS)
    cuts = _balanced(rows, tasks, run_starts) if tasks > 1 else np.array([0, rows])
    slabs, are_in = strata.cut(cuts[1:-1]), rows == places.segments.total
    origins = slabs.each(places.segments.starts)
    records = (slabs.offsets, origins, run_starts, status, places.place, events, are_in)
    ties = _runs(places.run_starts, words if places.has_ties else 0)
    later, earlier, sums = empty(rows), empty(rows), np.zeros((3, slabs.count))

    def work(first: int, last: int) -> None:
        _count(first, last, *records, *ties, words, later, earlier, sums)

    firsts = slabs.offsets.searchsorted(cuts).tolist()
    in_parallel([partial(work, *pair) for pair in pairwise(firsts)], rows)
    lower, equal, outranked = map(slabs.by_segment.sum, sums)
    return [Sweep(later, lower, equal), Sweep(earlier, outranked, equal)]


def _balanced(rows: int, tasks: int, run_starts: Bytes) -> Ints:
    reached = 1 - (1 - _COST_OF_FLIPPING) ** np.arange(tasks + 1)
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


class _Counts(NamedTuple):
    """For each word, the bits of those at risk and of past events; and the tree that counts them.

    A word's cell is `leaves` on from its number, and a cell's parent is an eighth of it.
    """

    bits: OutInts
    tree: OutInts
    leaves: int
    waiting: OutInts


@helper
def _below(counts: _Counts, place: int) -> int:
    word, lower = np.uint64(place >> 6), (1 << (place & 63)) - 1
    total = count_ones(counts.bits[word + word] & lower)
    total += count_ones(counts.bits[word + word + _ONE] & lower) << 32
    cell = counts.leaves + (place >> 6)
    for _ in range(_LEVELS_IN_CACHE):  # Unrolled. The cells above the root hold 0.
        total += counts.tree[np.uint64(cell)]
        cell >>= 3
    while cell >= LANES:
        total += counts.tree[np.uint64(cell)]
        cell >>= 3
    return total


@helper
def _below_and_level(counts: _Counts, place: int, ties: Any) -> tuple[int, int]:
    if ties is None:
        return _below(counts, place), 0
    begin, end = _run_of(place, *ties)
    below = _below(counts, begin)
    return below, _below(counts, end) - below if end - begin > 1 else 0


@helper
def _flip(counts: _Counts, place: int, is_event: int) -> None:
    word = np.uint64(place >> 6)
    counts.bits[word + word] ^= 1 << (place & 63)
    counts.bits[word + word + _ONE] |= is_event << (place & 63)


@helper
def _add(counts: _Counts, cell: int, added: int, top: int) -> int:
    """Add to the nodes from a cell up to the level that starts at `top`, and give the next cell."""
    while cell >= top:
        add_from_lane(counts.tree, cell & -LANES, (cell & LANES - 1) + 1, added)
        cell >>= 3
    return cell


@helper
def _pass_block(counts: _Counts, places: Indices, is_event: int, added: int) -> None:
    """Each add to a node waits for the last, so a long block first sums those of the top nodes."""
    top = _TOP * LANES if len(places) > _TOP and counts.leaves > _TOP else LANES
    for k in span(0, len(places)):
        _flip(counts, places[k], is_event)
        cell = _add(counts, counts.leaves + (places[k] >> 6), added, top)
        counts.waiting[np.uint64(cell)] += added
    for cell in range(_TOP, 2 * _TOP if top > LANES else 0):
        if counts.waiting[cell]:
            _add(counts, cell, counts.waiting[cell], LANES)
            counts.waiting[cell] = 0


@kernel
def _count(
    first: int,
    last: int,
    offsets: Ints,
    origins: Ints,
    run_starts: Bytes,
    status: Bytes,
    place: Indices,
    events: Floats,
    are_in: bool,
    starts: Ints,
    around: Indices,
    words: int,
    later: OutFloats,
    earlier: OutFloats,
    sums: OutMatrix,
) -> None:
    """All rows `are_in` from the start, or else each has a record of its entry."""
    leaves = LANES
    while leaves < words:
        leaves *= LANES
    memory = np.zeros(leaves + words + 2 * LANES, np.int64)
    tree = memory[-np.int64(memory.ctypes.data) // 8 % LANES :]  # One node, one cache line.
    counts = _Counts(np.zeros(2 * words, np.int64), tree, leaves, np.zeros(2 * _TOP, np.int64))
    for word in range(words * are_in):
        counts.bits[2 * word] = -1
    for k in span(0, offsets[first]):
        _flip(counts, place[k], int(events[k]))
    for word in range(words):
        at_risk, ended = counts.bits[2 * word], counts.bits[2 * word + 1]
        _add(counts, leaves + word, count_ones(at_risk) + (count_ones(ended) << 32), LANES)
    for slab in range(first, last):
        begin, end, others = offsets[slab], offsets[slab + 1], _below(counts, origins[slab]) >> 32
        records = (run_starts, status, place, events, later, earlier)
        # Each call is compiled apart, and one with no ties is much the faster.
        if len(starts):
            totals = _pass_over(counts, (starts, around), begin, end, others, *records)
        else:
            totals = _pass_over(counts, None, begin, end, others, *records)
        sums[0, slab], sums[1, slab], sums[2, slab] = totals


@helper
def _pass_over(
    counts: _Counts,
    ties: Any,
    begin: int,
    stop: int,
    of_other_strata: int,
    run_starts: Bytes,
    status: Bytes,
    place: Indices,
    events: Floats,
    later: OutFloats,
    earlier: OutFloats,
) -> tuple[int, int, int]:
    all_lower = all_equal = all_outranked = 0
    start = np.uint64(begin)
    for k in span(begin, stop):
        if counts.leaves > LANES**_LEVELS_IN_CACHE:
            soon = coming(place, k) >> 6
            prefetch(counts.bits, 2 * soon)
            prefetch(counts.tree, counts.leaves + soon)
            if ties is not None:
                prefetch(ties[0], soon)
                prefetch(ties[1], 2 * soon)
        below, level = _below_and_level(counts, place[k], ties)
        outranked, sign = (below >> 32) - of_other_strata, 1 - 2 * (status[k] == ENTRY)
        earlier[k] = outranked + 0.5 * (level >> 32)
        all_outranked += sign * outranked
        if not run_starts[k + _ONE]:
            continue
        end, is_event = k + _ONE, int(events[k])
        if end - start == 1:
            _flip(counts, place[k], is_event)
            _add(counts, counts.leaves + (place[k] >> 6), (is_event << 32) - sign, LANES)
            lower, equal = is_event * (below & _AT_RISK), is_event * max((level & _AT_RISK) - 1, 0)
            later[k] = lower + 0.5 * equal
            all_lower, all_equal = all_lower + lower, all_equal + equal
        else:  # Records of one block are not each other's partners, so look again.
            _pass_block(counts, place[start:end], is_event, (is_event << 32) - sign)
            for each in range(start, end):
                below, level = _below_and_level(counts, place[each], ties) if is_event else (0, 0)
                lower, equal = below & _AT_RISK, level & _AT_RISK
                later[each] = lower + 0.5 * equal
                all_lower, all_equal = all_lower + lower, all_equal + equal
        start = end
    return all_lower, all_equal, all_outranked
