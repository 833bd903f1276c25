"""Steady the errors of groups by their sizes, and say when the groups are too small to pool.

A small group's error is noisy, too small on average, and tied to its estimate. The constants here
come from simulation, and `benchmarks/pooling.py` measures what they give.
"""

from typing import NamedTuple

import numpy as np

from survframe.inference.random_effects import Pools
from survframe.kernels.arrays import Floats, Mask

FEWEST_FOR_TEST = 10
_FEWEST_FOR_INTERVAL = 5


class Smoothed(NamedTuple):
    """A variance for each group, and the degrees of freedom of all those of a pool."""

    variance: Floats
    df: Floats


def expected_events(pools: Pools, n: Floats, events: Floats) -> Floats:
    """Each group's events, less the part that is chance and so would be tied to its estimate."""
    share = pools.each(pools.total(events) / pools.total(n))
    expected = n * share
    pearson = pools.total((events - expected) ** 2 / (expected * (1 - share)))
    return expected + pools.each(np.fmax(1 - pools.df / pearson, 0)) * (events - expected)


def smooth(
    pools: Pools, variance: Floats, size: Floats, slack: Floats, is_fitted: Mask
) -> Smoothed:
    """Share one variance for each unit of size. `slack` is the part by which errors are too large.

    A result does not count the clusters behind an error. But a variance from k clusters is
    too small by 1/k and has a relative variance of 2/k, so the spread of the variances stands in.
    """
    unit = size * variance
    # A level that is rare in one group gives it a huge error, which says nothing of the others.
    middle = np.exp(Pools(pools.parts, pools.usable & (unit > 0)).mean(np.log(unit)))
    apart = pools.each(is_fitted) & (unit > 20 * pools.each(middle))
    alike = Pools(pools.parts, pools.usable & ~apart)
    typical = alike.each(alike.mean(unit))
    noise = np.nan_to_num(alike.total((unit / typical - 1) ** 2) / alike.df)
    noise = noise.clip(1e-9, np.where(is_fitted, 2, 1))
    shortfall = np.where(is_fitted, 1.4 * noise, 0.2 * noise + noise**2 - pools.mean(slack))
    unit = np.where(apart, unit, typical) * pools.each(1 + shortfall)
    return Smoothed(unit / size, 1.5 * pools.count / noise)


def allows_test(pools: Pools, events: Floats) -> Mask:
    """What is left of the errors' bias moves Q by its size times the root of the groups."""
    needed = np.maximum(FEWEST_FOR_TEST, 1.1 * np.sqrt(pools.count))
    return np.asarray(1 / pools.mean(1 / events) >= needed, bool)


def allows_interval(pools: Pools, events: Floats, bias: Floats) -> Mask:
    needed = np.maximum(_FEWEST_FOR_INTERVAL, bias * pools.count)
    return np.asarray(pools.mean(events) >= needed, bool)
