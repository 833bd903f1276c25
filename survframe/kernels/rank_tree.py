"""For each row, the mass of the earlier or later rows that have a lower score.

The tree has eight branches a node, and a node holds the running sums of its branches. A query
reads one number a level and an update is one vector add a level, so neither has a branch that
depends on the data.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from survframe.kernels.arrays import (
    NO_FLOATS,
    Array,
    Bytes,
    Floats,
    Indices,
    Ints,
    Matrix,
    OutFloats,
    OutMatrix,
    empty,
)
from survframe.kernels.compile import helper, kernel, or_one, scan, span
from survframe.kernels.intrinsics import LANES, add_from_lane, prefetch
from survframe.kernels.segments import Segments, Slabs, slab_starts
from survframe.kernels.sorting import Ranks
from survframe.kernels.threads import in_parallel, over_segments

_DIGIT_BITS = 3
_MOST_LEVELS = 12
_LEVELS_IN_CACHE = 5
_FEW_LEAVES = 2048
_AHEAD = 24
_NOTHING_BEHIND = np.empty((0, 0))


class Sweep(NamedTuple):
    """`wins` is the mass passed that is lower than a row, and half of that which is equal.

    `lower` and `equal` total the two parts over each segment, each row by its `count_by`.
    """

    wins: Floats
    lower: Floats
    equal: Floats


class Pass(NamedTuple):
    """A direction, the mass of the records that are passed, and what each record counts."""

    backward: bool
    mass: Floats
    count_by: Floats = NO_FLOATS


def sweep(segments: Segments, run_starts: Bytes, ranks: Ranks, *passes: Pass) -> list[Sweep]:
    """Pass over the blocks that `run_starts` marks. Records of one block do not see each other."""
    # With few ranks, a table of their masses in each slab lets a sweep start at any of those.
    rows, leaves = segments.total, int(ranks.levels.max(initial=0))
    is_cut = leaves <= _FEW_LEAVES and segments.count * leaves <= rows // 8
    slabs = segments.cut(slab_starts(rows * is_cut, run_starts))
    tasks = [partial(_one_pass, slabs, run_starts, ranks, one) for one in passes]
    return in_parallel([*tasks], rows)


def _one_pass(slabs: Slabs, run_starts: Bytes, ranks: Ranks, one: Pass) -> Sweep:
    wins, lower, equal = empty(slabs.total), np.empty(slabs.count), np.empty(slabs.count)
    levels, behind = slabs.each(ranks.levels), _NOTHING_BEHIND
    if not slabs.are_whole:
        behind = np.zeros((slabs.count, levels.max()))
        _sum_by_rank(slabs.offsets, ranks.rank, one.mass, behind)
        _carry(slabs.by_segment.offsets, one.backward, behind)

    def work(first: int, last: int) -> None:
        tree = _room_for_tree(int(levels[first:last].max(initial=0)))
        records = (slabs.offsets, run_starts, ranks.rank, levels)
        _sweep(first, last, *records, *one, behind, tree, wins, lower, equal)

    over_segments(slabs.offsets, work)
    return Sweep(wins, slabs.by_segment.sum(lower), slabs.by_segment.sum(equal))


def _room_for_tree(leaves: int) -> Array:
    memory = empty(leaves + leaves // (LANES - 1) + LANES * (_MOST_LEVELS + 2))
    return memory[-memory.ctypes.data // 8 % LANES :]  # One node, one cache line.


@scan
def _sum_by_rank(
    first: int, last: int, offsets: Ints, rank: Indices, mass: Floats, sums: OutMatrix
) -> None:
    for slab in range(first, last):
        for k in span(offsets[slab], offsets[slab + 1]):
            sums[slab, np.uint32(rank[k])] += or_one(mass, k)


@kernel
def _carry(offsets: Ints, backward: bool, sums: OutMatrix) -> None:
    """Replace each slab's sums by those of the slabs before it in a pass over its segment."""
    for segment in range(len(offsets) - 1):
        begin, end, running = offsets[segment], offsets[segment + 1], np.zeros(sums.shape[1])
        for step in range(end - begin):
            own = sums[end - 1 - step if backward else begin + step]
            for rank in range(len(own)):
                own[rank], running[rank] = running[rank], running[rank] + own[rank]


@helper
def _plant(tree: OutFloats, base: Array, width: int) -> int:
    """Clear a tree of so many leaves, and give its depth. `base` gets where each level starts."""
    depth = 0
    while depth == 0 or width > 1:
        width = (width + LANES - 1) >> _DIGIT_BITS
        base[depth + 1] = base[depth] + width * LANES
        depth += 1
    for cell in range(base[depth]):
        tree[cell] = 0.0
    return depth


@helper
def _read(tree: Floats, base: Array, depth: int, place: Any) -> tuple[float, float]:
    """The mass below a leaf, and in it. A leaf's sums include their own branch; others do not."""
    has_lower = place & (LANES - 1) > 0
    below = tree[np.uint64(place - has_lower)] * has_lower
    tied = tree[place] - below
    for level in range(1, _MOST_LEVELS):  # A fixed bound lets the compiler unroll it.
        if level == depth:
            break
        below += tree[np.uint64(base[level] + (place >> (_DIGIT_BITS * level)))]
    return below, tied


@helper
def _add(tree: OutFloats, base: Array, depth: int, place: Any, added: float) -> None:
    for level in range(_MOST_LEVELS):
        if level == depth:
            break
        branch = place >> (_DIGIT_BITS * level)
        lane = branch & (LANES - 1)
        add_from_lane(tree, base[level] + branch - lane, lane + (level > 0), added)


@helper
def _add_all(tree: OutFloats, base: Array, depth: int, waiting: OutFloats) -> None:
    """Add the masses that wait at the leaves, laid out as the tree is, and clear them."""
    for level in range(depth):
        for node in range((base[level + 1] - base[level]) >> _DIGIT_BITS):
            total = 0.0
            for cell in span(base[level] + node * LANES, base[level] + (node + 1) * LANES):
                tree[cell] += total if level else total + waiting[cell]
                total, waiting[cell] = total + waiting[cell], 0.0
            if level + 1 < depth:
                waiting[base[level + 1] + node] = total


@kernel
def _sweep(
    first: int,
    last: int,
    offsets: Ints,
    run_starts: Bytes,
    rank: Indices,
    levels: Ints,
    backward: bool,
    mass: Floats,
    count_by: Floats,
    behind: Matrix,
    tree: OutFloats,
    wins: OutFloats,
    lower: OutFloats,
    equal: OutFloats,
) -> None:
    base, step = np.zeros(_MOST_LEVELS, np.uint32), -1 if backward else 1
    waiting = np.zeros(2 * _FEW_LEAVES if offsets[-1] > _FEW_LEAVES else 0)
    for segment in range(first, last):
        begin, end = offsets[segment], offsets[segment + 1]
        depth, all_lower, all_equal = _plant(tree, base, levels[segment]), 0.0, 0.0
        for leaf in range(levels[segment] if len(behind) else 0):
            _add(tree, base, depth, np.uint32(leaf), behind[segment, leaf])
        # A block this long is quicker to add by going through all the leaves.
        is_small = len(waiting) and levels[segment] <= _FEW_LEAVES
        long = LANES + levels[segment] // 4 if is_small else end
        massless = end  # The records past a limit of time often have nothing to add.
        while len(mass) and massless > begin and not mass[np.uint64(massless - 1)]:
            massless -= 1
        ahead = unstored = end - 1 if backward else begin
        for _ in range(end - begin):
            k = np.uint64(ahead)
            if depth > _LEVELS_IN_CACHE:
                soon = rank[np.uint64(min(max(ahead + step * _AHEAD, begin), end - 1))]
                for level in range(3):
                    prefetch(tree, base[level] + (soon >> (_DIGIT_BITS * level)))
            below, tied = _read(tree, base, depth, np.uint32(rank[k]))
            wins[k] = below + 0.5 * tied
            all_lower += or_one(count_by, k) * below
            all_equal += or_one(count_by, k) * tied

            ahead += step
            if not run_starts[np.uint64(ahead + backward)]:
                continue
            if (ahead - unstored) * step > long:
                for each in span(min(unstored, ahead + 1), max(ahead, unstored + 1)):
                    waiting[np.uint32(rank[each])] += or_one(mass, each)
                _add_all(tree, base, depth, waiting)
                unstored = ahead
            while unstored != ahead:
                k = np.uint64(unstored)
                if unstored < massless:
                    _add(tree, base, depth, np.uint32(rank[k]), or_one(mass, k))
                unstored += step
        lower[segment], equal[segment] = all_lower, all_equal
