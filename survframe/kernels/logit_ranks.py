"""The mean and variance of the logit of the scaled rank, in every risk set.

Every rank moves when a row leaves, so a direct sum is quadratic. Here a binary tree over the
scores keeps moments of where each node's mass lies. Away from the two ends the logit is smooth,
and a node's sums follow from its moments by a Taylor series, to about 1e-9. A risk set without
ties needs no tree, as its ranks are known.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from survframe.kernels.arrays import Bytes, Floats, Indices, Ints, OutFloats, OutMatrix
from survframe.kernels.compile import (
    helper,
    interrupted,
    or_one,
    scan,
    span,
    summing_helper,
)
from survframe.kernels.intrinsics import prefetch
from survframe.kernels.records import EVENT

_TERMS = 16
_LEAF = 16
_FACTORIALS = np.array([math.factorial(k) for k in range(_TERMS)], float)
_INVERSES = 1 / np.arange(1, _TERMS + 1)
_FEW_UNTIED = np.array([np.log(2 * n / np.arange(1, 2 * n, 2) - 1).var() for n in range(1, 257)])


@helper
def _untied_variance(n: float) -> float:
    """Past the table, it is Euler and Maclaurin's series, whose constants are Hurwitz's zeta's."""
    if n <= len(_FEW_UNTIED):
        return _FEW_UNTIED[int(n) - 1]  # type: ignore[no-any-return]
    first = -3.0282916275130436 - 2 * math.log(2) * math.log(n)
    second = -0.21531775730757763 - math.log(n) / 6
    return math.pi**2 / 3 + (first + (second - 0.045672685587589905 / n) / n) / n


def _add_moved(_: Any, target: Any, moments: Any, distance: Any) -> Any:
    """Add the moments of mass that is moved by a distance. Numba would not vectorise this."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector, lanes = (ir.VectorType(x, _TERMS) for x in (ir.DoubleType(), ir.IntType(32)))
        into, source = (
            builder.bitcast(context.make_array(kind)(context, builder, x).data, vector.as_pointer())
            for kind, x in zip(signature.args[:2], arguments, strict=False)
        )
        total, given = builder.load(into, align=8), builder.load(source, align=8)
        lone = builder.insert_element(vector(None), arguments[2], lanes.element(0))
        step, power = builder.shuffle_vector(lone, lone, lanes(None)), vector(1.0)
        for k in range(_TERMS):
            raised = builder.shuffle_vector(
                vector(None), given, lanes([*range(_TERMS - k, 2 * _TERMS - k)])
            )
            total = builder.fadd(total, builder.fmul(raised, power))
            power = builder.fmul(power, builder.fmul(step, vector(1 / (k + 1))))
        builder.store(total, into, align=8)

    return types.void(target, moments, types.float64), generate


add_moved: Any = intrinsic(_add_moved)


@summing_helper
def _measure_leaf(mass: Floats, moments: OutFloats, place: OutFloats, power: OutFloats) -> None:
    """Find the moments of the mid-ranks about the node's middle, each over its factorial."""
    below = -mass.sum() / 2
    for level in span(0, len(mass)):
        place[level], power[level] = below + mass[level] / 2, mass[level]
        below += mass[level]
    for term in range(_TERMS):
        total = 0.0
        for level in span(0, len(mass)):
            total += power[level]
            power[level] *= place[level]
        moments[term] = total / _FACTORIALS[term]


@helper
def _join_children(moments: OutMatrix, node: int) -> None:
    for term in range(_TERMS):
        moments[node, term] = 0.0
    add_moved(moments[node], moments[2 * node], -moments[2 * node + 1, 0] / 2)
    add_moved(moments[node], moments[2 * node + 1], moments[2 * node, 0] / 2)


@helper
def _sum_series(moments: Floats, below: float, above: float) -> tuple[float, float]:
    """The sums of the logit and its square over a node with so much mass about its middle.

    The square's derivative is twice the logit times two geometric series, so its terms recur.
    """
    left, right, term = -1 / below, 1 / above, math.log(below / above)
    total, squares = moments[0] * term, moments[0] * term**2
    left_power, right_power, left_sum, right_sum = 1.0, 1.0, 0.0, 0.0
    for k in range(_TERMS - 1):
        left_power, right_power = left_power * left, right_power * right
        left_sum, right_sum = (left_sum + term) * left, (right_sum + term) * right
        term, moment = (right_power - left_power) * _INVERSES[k], moments[k + 1] * _FACTORIALS[k]
        total += (right_power - left_power) * moment
        squares += (right_sum - left_sum) * 2 * moment
    return total, squares


@scan
def logit_moments(
    first: int,
    last: int,
    offsets: Ints,
    run_starts: Bytes,
    status: Bytes,
    rank: Indices,
    levels: Ints,
    weight: Floats,
    expected: OutFloats,
    variance: OutFloats,
) -> None:
    """Add up the two over the events of each stratum. Both start as 0."""
    place, power = np.zeros(_LEAF), np.zeros(_LEAF)
    waiting = np.zeros(64, np.int64)
    for stratum in range(first, last):
        leaves = 1
        while leaves * _LEAF < levels[stratum]:
            leaves *= 2
        mass, moments = np.zeros(leaves * _LEAF), np.zeros((2 * leaves, _TERMS))
        stale, is_stale, count = np.zeros(2 * leaves, np.int64), np.zeros(2 * leaves, np.int64), 0
        at_risk, block, tied = 0.0, 0.0, 0
        for k in range(offsets[stratum + 1] - 1, offsets[stratum] - 1, -1):
            if interrupted(k, 8192):
                return
            prefetch(mass, rank[max(k - 32, 0)])
            before, added = mass[rank[k]], or_one(weight, k)
            mass[rank[k]], at_risk = before + added, at_risk + added
            tied += int(before + added > 1) - int(before > 1)
            node = leaves + rank[k] // _LEAF
            stale[count], count, is_stale[node] = node, count + 1 - is_stale[node], 1
            block = added if run_starts[k + 1] else block + added
            if not (run_starts[k] and status[k] == EVENT):
                continue
            if not tied:
                variance[stratum] += block * _untied_variance(at_risk)
                continue

            done = 0
            while done < count:  # A queue, so that children come before their parents.
                node, done = stale[done], done + 1
                is_stale[node] = 0
                if node >= leaves:
                    start = (node - leaves) * _LEAF
                    _measure_leaf(mass[start : start + _LEAF], moments[node], place, power)
                else:
                    _join_children(moments, node)
                if node > 1 and not is_stale[node // 2]:
                    stale[count], count, is_stale[node // 2] = node // 2, count + 1, 1
            count = 0

            below, total, squares = 0.0, 0.0, 0.0
            waiting[0], depth = 1, 1
            while depth:
                node, depth = waiting[depth - 1], depth - 1
                size = moments[node, 0]
                if not size:
                    continue
                if size <= min(below, at_risk - below - size):
                    sums = _sum_series(moments[node], below + size / 2, at_risk - below - size / 2)
                    total, squares, below = total + sums[0], squares + sums[1], below + size
                elif node < leaves:
                    waiting[depth], waiting[depth + 1], depth = 2 * node + 1, 2 * node, depth + 2
                else:
                    for level in range((node - leaves) * _LEAF, (node - leaves + 1) * _LEAF):
                        size = mass[level]
                        if size:
                            logit = math.log((below + size / 2) / (at_risk - below - size / 2))
                            total, squares = total + size * logit, squares + size * logit**2
                            below += size
            expected[stratum] += block * total / at_risk
            variance[stratum] += block * (squares / at_risk - (total / at_risk) ** 2)
