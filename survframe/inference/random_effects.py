"""The arithmetic of a random-effects model, for many pools of groups at once."""

from dataclasses import dataclass

import numpy as np

from survframe.cached import cached
from survframe.kernels.arrays import Array, Floats, Mask
from survframe.kernels.partition import Partition

_HALVINGS = 50


@dataclass(frozen=True)
class Pools:
    """The pool of each group, and whether the group takes part in it."""

    parts: Partition
    usable: Mask

    @cached
    def count(self) -> Floats:
        return self.parts.sum(self.usable)

    @cached
    def df(self) -> Floats:
        return np.where(self.count > 1, self.count - 1, np.nan)

    def total(self, values: Floats) -> Floats:
        return self.parts.sum(np.where(self.usable, values, 0.0))

    def mean(self, values: Floats) -> Floats:
        return self.total(values) / self.count

    def each(self, values: Array) -> Array:
        """Give each group the value of its pool."""
        return self.parts.broadcast(values)


class Fit:
    """The mean of each pool, weighted by the inverse of the variances."""

    def __init__(self, pools: Pools, value: Floats, variance: Floats) -> None:
        self.pools, self.value, self.variance = pools, value, variance
        self.weight = 1 / variance
        self.precision = pools.total(self.weight)
        self.mean = pools.total(self.weight * value) / self.precision
        self.squares = self.weight * (value - pools.each(self.mean)) ** 2

    def given(self, between: Floats) -> Fit:
        """The same fit, with a variance between the groups."""
        added = self.pools.each(np.nan_to_num(between))
        return Fit(self.pools, self.value, self.variance + added)

    @cached
    def q(self) -> Floats:
        return np.where(self.pools.count > 1, self.pools.total(self.squares), np.nan)

    @cached
    def growth(self) -> Floats:
        """How fast the expected Q grows with the variance between groups."""
        return self.precision - self.pools.total(self.weight**2) / self.precision

    def moment(self, q: Floats) -> Floats:
        """The variance between groups at which this Q is expected, as in DerSimonian-Laird."""
        return np.maximum(q - self.pools.df, 0) / self.growth

    def sandwich(self) -> tuple[Floats, Floats]:
        """A variance of the mean that holds if the weights are wrong (HC2), and its df."""
        total, share = self.pools.total, self.weight / self.pools.each(self.precision)
        odds = share / (1 - share)
        # Satterthwaite's approximation: one less than the groups, if they weigh the same.
        inverse = total(share**2) + total(odds * share) ** 2 - total((odds * share) ** 2)
        return total(self.squares * odds) / self.precision, np.fmax(1 / inverse, 1)

    def reml(self) -> Floats:
        """The likelihood may have two peaks, so a grid finds the higher before bisection."""
        pools = self.pools
        top = 2 * pools.total((self.value - pools.each(pools.mean(self.value))) ** 2)
        grid = np.append(0.0, 2.0 ** np.arange(-_HALVINGS, 1))
        best = np.argmin([self.given(top * step).deviance() for step in grid], axis=0)
        low, high = (top * grid.take(best + side, mode="clip") for side in (-1, 1))
        for _ in range(_HALVINGS):
            fit = self.given(middle := (low + high) / 2)
            rises = pools.total(fit.weight * fit.squares) > fit.growth
            low, high = np.where(rises, middle, low), np.where(rises, high, middle)
        return np.where(pools.count > 1, low, np.nan)

    def deviance(self) -> Floats:
        return self.pools.total(np.log(self.variance) + self.squares) + np.log(self.precision)
