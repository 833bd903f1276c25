"""The curve 1 - exp(-exp(spline of x)) that has the least Brier score, for all groups at once.

The spline's terms are 1, x less the middle knot, and the curved term of a restricted cubic spline.
A record whose x is infinite has no say, and keeps its risk of 0 or 1.
"""

import math
from typing import NamedTuple

import numpy as np

from survframe.kernels.arrays import (
    Bytes,
    Floats,
    Ints,
    Mask,
    Matrix,
    OutBytes,
    OutFloats,
    OutMatrix,
    empty,
)
from survframe.kernels.compile import helper, kernel, scan, span, summing_helper
from survframe.kernels.segments import Segments

RUNNING, FINITE, AT_LIMIT, FAILED = range(4)
"""A fit `AT_LIMIT` has infinite coefficients: some of its risks tend to 0 or 1, and others stay."""

_MOST_PASSES, _PIECE, _BLOCK = 200, 1 << 14, 256
# The places of a group's sums. A symmetric matrix is its lower triangle, row by row.
_LOSS, _GRADIENT, _INFORMATION, _HESSIAN, _SUMS = 0, 1, 4, 10, 16
_SERIES = tuple(1 / math.factorial(k) for k in range(1, 13))
_LOG_2 = math.log(2)


class Fit(NamedTuple):
    """A row for each group. A term that is not `free` repeats earlier ones, or was not wanted."""

    coef: Matrix
    hessian: Floats
    free: Mask
    state: Bytes


def fit(
    groups: Segments, x: Floats, is_case: Mask, mass: Floats, knots: Matrix, start: Matrix, top: int
) -> Fit:
    """Fit the `top` first terms by Newton's method with halving. `hessian` is of half the loss."""
    by_group, pieces = _pieces(groups)
    coef, state = start.copy(), np.zeros(groups.count, np.int8)
    step, free = np.zeros_like(coef), np.zeros(coef.size, np.int8)
    parts, (best, first) = np.empty((pieces.count, _SUMS)), np.zeros((2, groups.count, _SUMS))
    data = by_group.spread(np.arange(groups.count)), x, is_case.view(np.int8), mass, knots
    for passes in range(_MOST_PASSES):
        _add_up(pieces.offsets, *data, coef, state, parts)
        _advance(by_group.offsets, parts, top, passes == 0, first, best, free, step, coef, state)
        if state.all():
            break
    state[state == RUNNING] = FAILED
    hessian = best[:, _HESSIAN + np.array([[0, 1, 3], [1, 2, 4], [3, 4, 5]])]
    return Fit(coef, hessian, free.view(bool).reshape(-1, 3), state)


def spline(groups: Segments, x: Floats, knots: Matrix, coef: Matrix) -> Floats:
    """Each group's spline at its x, and 0 where that is infinite."""
    (by_group, pieces), values = _pieces(groups), empty(len(x))
    owner = by_group.spread(np.arange(groups.count))
    _spline(pieces.offsets, owner, x, knots, np.ascontiguousarray(coef), values)
    return values


def risks(x: Floats, log_hazard: Floats) -> Floats:
    values = empty(len(x))
    _risks(x, log_hazard, values)
    return values


def residuals(log_hazard: Floats, is_case: Mask) -> Floats:
    """The outcome less the risk, times the risk's derivative in the log hazard."""
    values = empty(len(is_case))
    _residuals(log_hazard, is_case.view(np.int8), values)
    return values


def _pieces(groups: Segments) -> tuple[Segments, Segments]:
    """Cut groups into pieces for the threads to share, alike however many threads there are."""
    if groups.total <= _PIECE:
        return Segments.singles(groups.count), groups
    by_group = Segments.of_sizes(groups.sizes // _PIECE + 1)
    starts = by_group.spread(groups.starts) + by_group.places() * _PIECE
    return by_group, Segments(np.append(starts, groups.total))


@helper
def _exp(x: float) -> tuple[float, float]:
    """exp(x) and exp(x) - 1, in arithmetic that the compiler can vectorise, unlike `math.exp`."""
    x = min(max(x, -100.0), 100.0)  # Products of less would be subnormal, which is slow.
    k = np.floor(x * (1 / _LOG_2) + 0.5)
    r, c = x - k * _LOG_2, _SERIES
    square = r * r
    fourth = square * square
    low = c[0] + c[1] * r + (c[2] + c[3] * r) * square
    middle = c[4] + c[5] * r + (c[6] + c[7] * r) * square
    high = c[8] + c[9] * r + (c[10] + c[11] * r) * square
    power = np.int64((np.int64(np.int32(k)) + 1023) << 52).view(np.float64)
    rest = power * r * (low + (middle + high * fourth) * fourth)
    return power + rest, power - 1 + rest


@helper
def _shape(knots: Matrix, group: int) -> tuple[float, float, float, float, float]:
    """The knots, and the factors of the outer cubes. Without three distinct knots, those are 0."""
    first, middle, last = knots[group, 0], knots[group, 1], knots[group, 2]
    if not first < middle < last:
        return middle, middle, middle, 0.0, 0.0
    return first, middle, last, 1 / (last - first) ** 2, (middle - first) / (last - middle)


@helper
def _terms(x: float, shape: tuple[float, float, float, float, float]) -> tuple[float, float]:
    first, middle, last, scale, ratio = shape
    x = x if abs(x) < np.inf else middle
    a, b, c = max(x - first, 0.0), max(x - middle, 0.0), max(x - last, 0.0)
    return x - middle, scale * (a * a * a - (1 + ratio) * b * b * b + ratio * c * c * c)


@scan
def _spline(
    first: int,
    last: int,
    offsets: Ints,
    owner: Ints,
    x: Floats,
    knots: Matrix,
    coef: Matrix,
    values: OutFloats,
) -> None:
    for piece in range(first, last):
        group = owner[piece]
        shape, a, b, c = _shape(knots, group), coef[group, 0], coef[group, 1], coef[group, 2]
        for k in span(offsets[piece], offsets[piece + 1]):
            u, v = _terms(x[k], shape)
            values[k] = a + b * u + c * v if abs(x[k]) < np.inf else 0.0


@kernel
def _risks(x: Floats, log_hazard: Floats, values: OutFloats) -> None:
    for k in span(0, len(x)):
        risk = -_exp(-_exp(log_hazard[k])[0])[1]
        values[k] = risk if abs(x[k]) < np.inf else 1.0 * (x[k] > 0)


@kernel
def _residuals(log_hazard: Floats, is_case: Bytes, values: OutFloats) -> None:
    for k in span(0, len(is_case)):
        hazard = _exp(log_hazard[k])[0]
        survival, less_risk = _exp(-hazard)
        values[k] = (is_case[k] + less_risk) * hazard * survival


@scan
def _add_up(
    first: int,
    last: int,
    offsets: Ints,
    owner: Ints,
    x: Floats,
    is_case: Bytes,
    mass: Floats,
    knots: Matrix,
    coef: Matrix,
    state: Bytes,
    sums: OutMatrix,
) -> None:
    # Short loops over a block that stays in the cache run faster than one long loop.
    u, v, hazard = np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK)
    loss, pull = np.empty(_BLOCK), np.empty(_BLOCK)
    information, hessian = np.empty(_BLOCK), np.empty(_BLOCK)
    for piece in range(first, last):
        group = owner[piece]
        if state[group] != RUNNING:
            continue
        shape, a, b, c = _shape(knots, group), coef[group, 0], coef[group, 1], coef[group, 2]
        for j in range(_SUMS):
            sums[piece, j] = 0.0
        for begin in range(offsets[piece], offsets[piece + 1], _BLOCK):
            size, at = min(_BLOCK, offsets[piece + 1] - begin), np.uint64(begin)
            for k in span(0, size):
                u[k], v[k] = _terms(x[at + k], shape)
            for k in span(0, size):
                hazard[k] = _exp(a + b * u[k] + c * v[k])[0]
            for k in span(0, size):
                survival, less_risk = _exp(-hazard[k])
                weight = mass[at + k] * (abs(x[at + k]) < np.inf)
                slope, gap = hazard[k] * survival, is_case[at + k] + less_risk
                loss[k], pull[k] = weight * gap * gap, weight * gap * slope
                information[k] = weight * slope * slope
                hessian[k] = information[k] - pull[k] * (1 - hazard[k])
            _add_gradient(size, loss, pull, u, v, sums[piece])
            _add_products(size, information, u, v, sums[piece, _INFORMATION:])
            _add_products(size, hessian, u, v, sums[piece, _HESSIAN:])


@summing_helper
def _add_gradient(
    size: int, loss: Floats, w: Floats, u: Floats, v: Floats, sums: OutFloats
) -> None:
    a = b = c = d = 0.0
    for k in span(0, size):
        a, b, c, d = a + loss[k], b + w[k], c + w[k] * u[k], d + w[k] * v[k]
    for j, total in enumerate((a, b, c, d)):
        sums[j] += total


@summing_helper
def _add_products(size: int, w: Floats, u: Floats, v: Floats, sums: OutFloats) -> None:
    a = b = c = d = e = f = 0.0
    for k in span(0, size):
        wu, wv = w[k] * u[k], w[k] * v[k]
        a, b, c, d, e, f = a + w[k], b + wu, c + wu * u[k], d + wv, e + wv * u[k], f + wv * v[k]
    for j, total in enumerate((a, b, c, d, e, f)):
        sums[j] += total


@helper
def _solve(m: Floats, g: Floats, free: Bytes, step: OutFloats) -> int:
    """Solve for the free terms that have curvature of their own, and give a bit for each."""
    first = 1 / m[0] if free[0] and m[0] > 0 else 0.0
    p, q = m[1] * first, m[3] * first
    pivot, shared = m[2] - p * m[1], m[4] - p * m[3]
    second = 1 / pivot if free[1] and pivot > 1e-12 * abs(m[2]) else 0.0
    r = shared * second
    pivot = m[5] - q * m[3] - r * shared
    third = 1 / pivot if free[2] and pivot > 1e-12 * abs(m[5]) else 0.0
    rest = g[1] - p * g[0]
    step[2] = (g[2] - q * g[0] - r * rest) * third
    step[1] = rest * second - r * step[2]
    step[0] = g[0] * first - p * step[1] - q * step[2]
    return int(first > 0) + 2 * int(second > 0) + 4 * int(third > 0)


@helper
def _reach(m: Floats, step: Floats) -> float:
    """How far a step moves the log hazard: the root mean square, by the weights of a matrix."""
    a, b, c = step[0], step[1], step[2]
    crossed = m[1] * a * b + m[3] * a * c + m[4] * b * c
    return math.sqrt(abs((m[0] * a * a + m[2] * b * b + m[5] * c * c + 2 * crossed) / m[0]))


@kernel
def _advance(
    offsets: Ints,
    parts: Matrix,
    top: int,
    is_first: bool,
    first: OutMatrix,
    best: OutMatrix,
    free: OutBytes,
    steps: OutMatrix,
    coef: OutMatrix,
    state: OutBytes,
) -> None:
    """Judge each group's last step, and take the next."""
    sums = np.empty(_SUMS)
    gradient, information = sums[_GRADIENT:], sums[_INFORMATION:]
    for group in range(len(state)):
        if state[group] != RUNNING:
            continue
        step, terms = steps[group], free[3 * group :]
        for j in range(_SUMS):
            sums[j] = 0.0
            for piece in range(offsets[group], offsets[group + 1]):
                sums[j] += parts[piece, j]
        if is_first:
            for j in range(3):
                terms[j] = j < top
            found = _solve(information, gradient, terms, step)
            for j in range(3):
                terms[j] = found >> j & 1
        elif not sums[_LOSS] <= best[group, _LOSS] * (1 + 1e-12):
            for j in range(3):
                step[j] /= 2
                coef[group, j] -= step[j]
            continue
        for j in range(_SUMS):
            best[group, j] = sums[j]
            first[group, j] = sums[j] if is_first else first[group, j]
        wanted = terms[0] + 2 * terms[1] + 4 * terms[2]
        is_convex = _solve(sums[_HESSIAN:], gradient, terms, step) == wanted
        has_rank = is_convex or _solve(information, gradient, terms, step) == wanted
        # The first weights cover every record; later ones only those with risks inside (0, 1).
        overall, inside = _reach(first[group, _INFORMATION:], step), _reach(information, step)
        if not information[0] > 1e-7 * first[group, _INFORMATION]:
            state[group] = FAILED
        elif is_convex and overall < 1e-7:
            state[group] = FINITE
        elif not has_rank or inside < 1e-5 * overall:
            state[group] = AT_LIMIT
        for j in range(3):
            step[j] /= max(inside, 1.0)
            coef[group, j] += step[j]
