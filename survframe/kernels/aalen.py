"""The steps of Aalen's additive model."""

import math

import numpy as np

from survframe.kernels.arrays import Bytes, Floats, Ints, Matrix, OutInts, OutMatrix
from survframe.kernels.compile import interrupted, or_one, scan
from survframe.kernels.moments import add_row, find_drift, invert_one, multiply
from survframe.kernels.records import EVENT

_ROWS_FOR_A_TERM = 3


@scan
def regress_events(
    first: int,
    last: int,
    offsets: Ints,
    run_starts: Bytes,
    status: Bytes,
    weight: Floats,
    frequency: Floats,
    x: Matrix,
    units: Matrix,
    step_offsets: Ints,
    steps: OutMatrix,
    drifts: OutMatrix,
    fitted: OutInts,
) -> None:
    """Regress each time's events on its risk set: a column of `steps`, intercept first.

    Where a risk set lacks full rank, the step is one of many, and its row of `drifts` gets a
    direction in which they differ. `fitted` counts the steps before the first that is too small.
    """
    terms = len(x)
    mean, gap, events_x, floor = np.zeros(terms), np.zeros(terms), np.zeros(terms), np.zeros(terms)
    scatter, inverse = np.zeros(terms * terms), np.zeros(terms * terms)
    for group in range(first, last):
        multiply(mean, 0.0)
        multiply(scatter, 0.0)
        total = events = rows = 0.0
        step = stop = step_offsets[group + 1]
        for k in range(offsets[group + 1] - 1, offsets[group] - 1, -1):
            if interrupted(k, 32 + len(x) ** 3):
                return
            total = add_row(x, k, or_one(weight, k), total, mean, scatter, gap)
            rows += or_one(frequency, k)
            if status[k] != EVENT:
                continue
            events += or_one(weight, k)
            for i in range(terms):
                events_x[i] += or_one(weight, k) * x[i, k]
            if not run_starts[k]:
                continue
            step -= 1
            rank = invert_one(scatter, floor, inverse)
            if rows < _ROWS_FOR_A_TERM * rank or not math.isfinite(mean.sum()):
                stop = step
            if rank < terms:
                find_drift(scatter, inverse, units[group], drifts[step, 1:])
                for i in range(terms):
                    drifts[step, 0] -= drifts[step, i + 1] * mean[i]
            steps[0, step] = events / total
            for i in range(terms):
                slope = 0.0
                for j in range(terms):
                    slope += inverse[i * terms + j] * (events_x[j] - events * mean[j])
                steps[i + 1, step] = slope
                steps[0, step] -= slope * mean[i]
            events = 0.0
            multiply(events_x, 0.0)
        fitted[group] = stop - step_offsets[group]
