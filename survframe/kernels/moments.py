"""The running mean and scatter of a risk set, and the inverse of such a matrix.

A square matrix is kept flat, row after row.
"""

import numpy as np

from survframe.kernels.arrays import Floats, Matrix, OutFloats, OutMatrix
from survframe.kernels.compile import helper, kernel

_COLLINEAR = 1e-10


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


@kernel
def _invert_all(lower: Matrix, floor: Matrix, inverse: OutMatrix) -> None:
    for index in range(len(lower)):
        invert_one(lower[index], floor[index], inverse[index])


def invert(lower: Floats, floor: Matrix) -> Floats:
    """`invert_one` for a stack of matrices."""
    count, size = floor.shape
    inverse = np.empty((count, size * size))
    _invert_all(lower.reshape(inverse.shape), floor, inverse)
    return inverse.reshape(count, size, size)
