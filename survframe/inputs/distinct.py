"""Rows in the order of a score, gathered by its distinct values."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from survframe.cached import cached
from survframe.kernels.arrays import Array, Bytes, Floats, Indices, Ints, empty
from survframe.kernels.gather import gather, invert
from survframe.kernels.partition import Partition
from survframe.kernels.segments import Segments, Slabs, slab_starts
from survframe.kernels.sorting import Ordering, search, sort


@dataclass(frozen=True)
class DistinctScores:
    """The rows of each part, sorted."""

    ordering: Ordering

    @classmethod
    def of(cls, values: Array, parts: Partition) -> Self:
        return cls(sort(values, parts))

    @property
    def run_starts(self) -> Bytes:
        """1 where a level starts."""
        return self.ordering.run_starts

    @property
    def order(self) -> Indices:
        return self.ordering.order

    @cached
    def rows(self) -> Segments:
        """The sorted rows, by level."""
        return Segments(np.flatnonzero(self.run_starts.view(bool)))

    @cached
    def slabs(self) -> Slabs:
        """The sorted rows of each part, cut between levels."""
        return self.ordering.segments.cut(slab_starts(len(self.order), self.run_starts))

    @cached
    def parts(self) -> Segments:
        """The levels, by part."""
        return self.ordering.segments.among(self.rows.starts)

    @cached
    def values(self) -> Array:
        values, starts = self.ordering.values, self.rows.starts
        return values.take(starts, mode="clip", out=empty(len(starts), values.dtype))

    @cached
    def of_row(self) -> Indices:
        """Each row's level, counted through all parts."""
        return gather(self.rows.ids(), invert(self.order))

    def mass(self, weight: Floats) -> Floats:
        """Add up the rows' weights by level. No weights are weights of 1."""
        if not len(weight):
            return self.rows.sizes.astype(np.float64)
        return self.rows.sum(gather(weight, self.order))

    def midranks(self, mass: Floats) -> Floats:
        """The mass below each level, and half of its own."""
        twice = self.parts.cumsum(mass)
        twice += twice
        twice -= mass
        return np.divide(twice, 2, out=twice)

    def quantiles(self, mass: Floats) -> Floats:
        ranks = self.midranks(mass)
        return np.divide(ranks, self.parts.broadcast(self.parts.sum(mass)), out=ranks)

    def to_rows(self, values: Floats) -> Floats:
        """Give each row the value of its level."""
        return gather(values, self.of_row)

    def search(self, rising: Array, targets: Array, parts: Indices) -> Ints:
        """The first level of `parts[i]` at which a rising value is above `targets[i]`."""
        return search(rising, self.parts, targets, parts)
