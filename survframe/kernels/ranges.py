"""Sums over ranges of places, through a binary tree.

Differences of running sums would be simpler, but a large range that has ended would leave its
rounding in the small ones after it. Here nothing is subtracted.
"""

import numpy as np

from survframe.kernels.arrays import Floats, Ints, OutFloats, empty, zeros
from survframe.kernels.compile import kernel
from survframe.kernels.intrinsics import either

_ONE = np.uint64(1)


def sum_covering(starts: Ints, ends: Ints, values: Floats, places: int) -> Floats:
    """For each place, the sum of the values of the ranges that hold it."""
    tree = zeros(2 * places)
    _add_ranges(starts, ends, values, tree)
    return tree[places:]


def sum_within(starts: Ints, ends: Ints, values: Floats) -> Floats:
    """For each range, the sum of the values of its places."""
    tree, sums = empty(2 * len(values)), empty(len(starts))
    tree[len(values) :] = values
    _read_ranges(starts, ends, tree, sums)
    return sums


@kernel
def _add_ranges(starts: Ints, ends: Ints, values: Floats, tree: OutFloats) -> None:
    places = np.uint64(len(tree) // 2)
    for each in range(len(values)):
        low, high = places + np.uint64(starts[each]), places + np.uint64(ends[each])
        while low < high:
            tree[low] += either(low & _ONE > 0, values[each], 0.0)
            tree[high - _ONE] += either(high & _ONE > 0, values[each], 0.0)
            low, high = (low + _ONE) >> _ONE, high >> _ONE
    for node in range(2, len(tree)):
        tree[node] += tree[node >> 1]


@kernel
def _read_ranges(starts: Ints, ends: Ints, tree: OutFloats, sums: OutFloats) -> None:
    places = np.uint64(len(tree) // 2)
    for node in range(len(tree) // 2 - 1, 0, -1):
        tree[node] = tree[2 * node] + tree[2 * node + 1]
    for each in range(len(sums)):
        low, high, total = places + np.uint64(starts[each]), places + np.uint64(ends[each]), 0.0
        while low < high:
            total += either(low & _ONE > 0, tree[low], 0.0)
            total += either(high & _ONE > 0, tree[high - _ONE], 0.0)
            low, high = (low + _ONE) >> _ONE, high >> _ONE
        sums[each] = total
