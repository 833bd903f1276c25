"""For each row, the mass of the earlier or later rows that have a lower score.

The tree has eight branches a node, and a node holds the running sums of its branches. A query
reads one number a level and an update is one vector add a level, so neither has a branch that
depends on the data.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from survframe.kernels.arrays import NO_FLOATS, Bytes, Floats, Indices, Ints, OutFloats, empty
from survframe.kernels.compile import kernel, or_one
from survframe.kernels.intrinsics import LANES, add_from_lane, prefetch
from survframe.kernels.segments import Segments
from survframe.kernels.sorting import Ranks
from survframe.kernels.threads import in_parallel, over_segments

_DIGIT_BITS = 3
_MOST_LEVELS = 12
_LEVELS_IN_CACHE = 5
_AHEAD = 24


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
    tasks = [partial(_one_pass, segments, run_starts, ranks, *one) for one in passes]
    return in_parallel([*tasks], segments.total)


def _one_pass(
    segments: Segments,
    run_starts: Bytes,
    ranks: Ranks,
    backward: bool,
    mass: Floats,
    count_by: Floats,
) -> Sweep:
    result = Sweep(empty(segments.total), np.empty(segments.count), np.empty(segments.count))

    def work(first: int, last: int) -> None:
        leaves = int(ranks.levels[first:last].max(initial=0))
        memory = empty(leaves + leaves // (LANES - 1) + LANES * (_MOST_LEVELS + 2))
        tree = memory[-memory.ctypes.data // 8 % LANES :]  # One node, one cache line.
        rows = (segments.offsets, run_starts, ranks.rank, ranks.levels, mass, count_by)
        _sweep(first, last, *rows, backward, tree, *result)

    over_segments(segments.offsets, work)
    return result


@kernel
def _sweep(
    first: int,
    last: int,
    offsets: Ints,
    run_starts: Bytes,
    rank: Indices,
    levels: Ints,
    mass: Floats,
    count_by: Floats,
    backward: bool,
    tree: OutFloats,
    wins: OutFloats,
    lower: OutFloats,
    equal: OutFloats,
) -> None:
    base = np.zeros(_MOST_LEVELS, np.uint32)
    step = -1 if backward else 1
    for segment in range(first, last):
        begin, end = offsets[segment], offsets[segment + 1]
        depth, width = 0, levels[segment]
        while depth == 0 or width > 1:
            width = (width + LANES - 1) >> _DIGIT_BITS
            base[depth + 1] = base[depth] + width * LANES
            depth += 1
        for cell in range(base[depth]):
            tree[cell] = 0.0

        all_lower = all_equal = 0.0
        ahead = unstored = end - 1 if backward else begin
        for _ in range(end - begin):
            k = np.uint64(ahead)
            if depth > _LEVELS_IN_CACHE:
                soon = rank[np.uint64(min(max(ahead + step * _AHEAD, begin), end - 1))]
                for level in range(3):
                    prefetch(tree, base[level] + (soon >> (_DIGIT_BITS * level)))

            # A leaf's sums include their own branch; those of the nodes above do not.
            place = np.uint32(rank[k])
            has_lower = place & (LANES - 1) > 0
            below = tree[np.uint64(place - has_lower)] * has_lower
            tied = tree[place] - below
            for level in range(1, _MOST_LEVELS):  # A fixed bound lets the compiler unroll it.
                if level == depth:
                    break
                below += tree[np.uint64(base[level] + (place >> (_DIGIT_BITS * level)))]
            wins[k] = below + 0.5 * tied
            all_lower += or_one(count_by, k) * below
            all_equal += or_one(count_by, k) * tied

            ahead += step
            while run_starts[np.uint64(ahead + backward)] and unstored != ahead:
                k = np.uint64(unstored)
                place, added = np.uint32(rank[k]), or_one(mass, k)
                for level in range(_MOST_LEVELS):
                    if level == depth:
                        break
                    branch = place >> (_DIGIT_BITS * level)
                    lane = branch & (LANES - 1)
                    add_from_lane(tree, base[level] + branch - lane, lane + (level > 0), added)
                unstored += step
        lower[segment], equal[segment] = all_lower, all_equal
