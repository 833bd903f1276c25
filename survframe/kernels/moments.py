"""The running mean and scatter of a risk set, and the inverse of such a matrix.

A square matrix is kept flat, row after row.
"""

import math

import numpy as np

from survframe.kernels.arrays import Floats, Ints, Matrix, OutFloats, OutMatrix
from survframe.kernels.compile import helper, interrupted, kernel

_COLLINEAR = 1e-10
_GAPS_FOR_A_UNIT = 64


@helper
def add_row(
    x: Matrix,
    row: int,
    weight: float,
    total: float,
    mean: OutFloats,
    scatter: OutFloats,
    gap: OutFloats,
) -> float:
    """Add `x[:, row]` by Welford's update, which a constant leaves at exactly 0."""
    grown = total + weight
    share = weight / grown if grown else 0.0
    for i in range(len(mean)):
        gap[i] = x[i, np.uint64(row)] - mean[i]
        mean[i] += share * gap[i]
    add_outer(scatter, gap, share * total)
    return grown


@helper
def add_outer(matrix: OutFloats, vector: Floats, factor: float) -> None:
    """Add a multiple of a vector's outer product to the lower triangle."""
    size = np.uint64(len(vector))
    for i in range(size):
        scaled = factor * vector[i]
        for j in range(np.uint64(i + 1)):
            matrix[np.uint64(i) * size + np.uint64(j)] += scaled * vector[np.uint64(j)]


@helper
def multiply(values: OutFloats, factor: float) -> None:
    for i in range(len(values)):
        values[i] = values[i] * factor if factor else 0.0


@helper
def invert_one(lower: Floats, floor: Floats, inverse: OutFloats) -> int:
    """Invert a covariance, given its lower triangle, and return its rank.

    A term that earlier ones explain, or whose variance is not above its floor, gets zeros.
    """
    size, rank = len(floor), 0
    for i in range(size):
        for j in range(i + 1):
            inverse[i * size + j] = inverse[j * size + i] = lower[i * size + j]
    for k in range(size):
        pivot = inverse[k * size + k]
        if not pivot > max(_COLLINEAR * lower[k * size + k], floor[k]):
            for i in range(size):
                inverse[i * size + k] = inverse[k * size + i] = 0.0
            continue
        rank += 1
        inverse[k * size + k] = 1.0
        for j in range(size):
            inverse[k * size + j] /= pivot
        for i in range(size):
            if i != k:
                factor, inverse[i * size + k] = inverse[i * size + k], 0.0
                for j in range(size):
                    inverse[i * size + j] -= factor * inverse[k * size + j]
    return rank


@helper
def find_drift(lower: Floats, inverse: Floats, unit: Floats, drift: OutFloats) -> None:
    """Mix the directions in which a covariance is 0, by weights too irregular to cancel.

    So a contrast can be estimated just if its product with `drift` is 0.
    """
    size = len(unit)
    multiply(drift, 0.0)
    for k in range(size):
        if inverse[k * size + k] or not unit[k]:
            continue
        weight = (2 + math.sin(k * k + 1.0)) / unit[k]
        drift[k] = weight
        for j in range(size):
            shared = weight * lower[max(j, k) * size + min(j, k)]
            for i in range(size if shared else 0):
                drift[i] -= inverse[j * size + i] * shared


@kernel
def find_drifts(lower: Matrix, inverse: Matrix, unit: Matrix, drift: OutMatrix) -> None:
    for index in range(len(lower)):
        find_drift(lower[index], inverse[index], unit[index], drift[index])


@kernel
def _measure_units(offsets: Ints, x: Matrix, units: OutMatrix) -> None:
    for group in range(len(units)):
        for term in range(len(x)):
            product, count = 0.0, 0
            for k in range(offsets[group + 1] - 1, offsets[group], -1):
                gap = abs(x[term, k] - x[term, k - 1])
                if gap > _COLLINEAR * abs(x[term, k]):
                    product, count = product + math.log(gap), count + 1
                    if count == _GAPS_FOR_A_UNIT:
                        break
            units[group, term] = math.exp(product / max(count, 1))


def units_of(offsets: Ints, x: Matrix) -> Matrix:
    """Each term's usual gap between rows: 1 for an indicator, and hardly moved by an outlier."""
    units = np.empty((len(offsets) - 1, len(x)))
    _measure_units(offsets, x, units)
    return units


@kernel
def _invert_all(lower: Matrix, floor: Matrix, inverse: OutMatrix) -> None:
    for index in range(len(lower)):
        if interrupted(index, floor.shape[1] ** 3):
            return
        invert_one(lower[index], floor[index], inverse[index])


def invert(lower: Floats, floor: Matrix) -> Floats:
    """`invert_one` for a stack of matrices."""
    count, size = floor.shape
    inverse = np.empty((count, size * size))
    _invert_all(lower.reshape(inverse.shape), floor, inverse)
    return inverse.reshape(count, size, size)
