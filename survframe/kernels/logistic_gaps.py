"""Sums over all pairs of the logistic function of their gap, without visiting the pairs.

With u = exp(-gap), the function 1 / (1 + u) and its square are polynomials on [0, 1] to within
1e-14, and each power of u is a running sum over the sorted values.
"""

import functools
import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from survframe.kernels.arrays import Floats, Ints, Matrix, OutMatrix
from survframe.kernels.compile import scan
from survframe.kernels.moments import multiply
from survframe.kernels.segments import Segments
from survframe.kernels.threads import in_parallel

_DEGREE = 20


@functools.cache
def _coefficients() -> Matrix:
    curves = (lambda u: 1 / (1 + u), lambda u: 1 / (1 + u) ** 2)
    fits = [Chebyshev.interpolate(curve, _DEGREE, domain=[0, 1]) for curve in curves]
    return np.array([fit.convert(kind=Polynomial).coef for fit in fits], np.float64)


def logistic_sums(segments: Segments, values: Floats, mass: Floats) -> tuple[Matrix, Matrix]:
    """For each of the rising values, the sums of L and of L^2 over the lower and higher ones."""
    lower, higher = np.empty((2, 2, len(values)))
    run = functools.partial(_sum_powers, segments.offsets, values, mass, _coefficients())
    in_parallel((lambda: run(False, lower), lambda: run(True, higher)), len(values))
    return lower, higher


@scan
def _sum_powers(
    first: int,
    last: int,
    offsets: Ints,
    values: Floats,
    mass: Floats,
    coefficients: Matrix,
    backward: bool,
    sums: OutMatrix,
) -> None:
    running = np.zeros(_DEGREE + 1)
    for segment in range(first, last):
        begin, end = offsets[segment], offsets[segment + 1]
        multiply(running, 0.0)
        previous = end - 1 if backward else begin
        for step in range(end - begin):
            k = end - 1 - step if backward else begin + step
            decay, power = math.exp(-abs(values[k] - values[previous])), 1.0
            plain = squared = 0.0
            for degree in range(_DEGREE + 1):
                passed = running[degree] * power
                plain += coefficients[0, degree] * passed
                squared += coefficients[1, degree] * passed
                running[degree] = passed + mass[k]
                power *= decay
            sums[0, k], sums[1, k], previous = plain, squared, k
