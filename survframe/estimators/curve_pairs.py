"""Antolini's pairs: each is ranked by the two curves at the time of its event.

A cell is the records of a stratum that one time of the grid ranks. Pairs within a cell are those
of an ordinary score. Partners beyond it are placed among its scores by a search.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from survframe.cached import cached
from survframe.estimators.curves import Curves
from survframe.estimators.pairs import Pairing
from survframe.inputs.distinct import DistinctScores
from survframe.kernels.arrays import Floats, Ints, Matrix, empty
from survframe.kernels.curves import place_partners
from survframe.kernels.partition import Partition
from survframe.kernels.rank_tree import Sweep, sweep
from survframe.kernels.segments import Segments
from survframe.kernels.sorting import Ranks


@dataclass(frozen=True, eq=False)
class CurvePairs:
    curves: Curves

    @cached
    def cells(self) -> Segments:
        return Segments.of_sizes(np.diff(self.curves.cuts, axis=0).T.ravel())

    @cached
    def _distinct(self) -> DistinctScores:
        """The records of each cell, by their curves at its time."""
        curves, risk_sets = self.curves, self.curves.cohort.risk_sets
        own = empty(len(risk_sets))
        for place, since in enumerate(curves.cuts[:-1]):
            ranked = Segments.of_sizes(curves.cuts[place + 1] - since)
            records = ranked.places() + ranked.broadcast(since)
            (own[records],) = curves.values([place], risk_sets.order[records])
        return DistinctScores.of(curves.ranking(own), Partition.of_segments(self.cells))

    @cached
    def ranks(self) -> Ranks:
        return self._distinct.ordering.ranks()

    def wins(self, pairing: Pairing) -> tuple[Sweep, Sweep]:
        cohort, cells, distinct = self.curves.cohort, self.cells, self._distinct
        risk_sets, levels, size = cohort.risk_sets, distinct.parts, len(self.curves.cuts) - 1
        event, partner = sweep(cells, risk_sets.run_starts, self.ranks, *pairing.passes)
        mass = distinct.mass(pairing.events)
        below = levels.shift(levels.cumsum(mass), 0.0)
        places = np.flatnonzero(cells.sum(pairing.events).reshape(-1, size).any(axis=0))
        split = len(places) // 3  # The early times have the most partners.
        outranked = np.zeros((2, levels.total))
        beyond = partial(self._beyond, pairing, mass, below, outranked)
        even, odd = cohort.side_by_side(
            lambda: beyond(places[:split]), lambda: beyond(places[split:])
        )
        lower, equal = levels.cumsum(outranked[0]), outranked[1]
        np.add(event.wins, distinct.to_rows(lower + equal / 2), out=event.wins)

        def by_stratum(values: Floats) -> Floats:
            return Segments.of_sizes(np.full(risk_sets.strata.count, size)).sum(values)

        tied = by_stratum(event.equal + levels.dot(mass, equal))
        return (
            Sweep(event.wins, by_stratum(event.lower + levels.dot(mass, lower)), tied),
            Sweep(
                partner.wins + even[0] + odd[0], by_stratum(partner.lower) + even[1] + odd[1], tied
            ),
        )

    def _beyond(
        self, pairing: Pairing, mass: Floats, below: Floats, outranked: Matrix, places: Ints
    ) -> tuple[Floats, Floats]:
        """The wins of the partners that lie beyond some cells, and each stratum's total."""
        curves, risk_sets, distinct = self.curves, self.curves.cohort.risk_sets, self._distinct
        strata, levels, size = risk_sets.strata, distinct.parts, len(curves.cuts) - 1
        wins, lower = np.zeros(len(risk_sets)), np.zeros(strata.count)
        for place, values in zip(
            places, curves.values(places.tolist(), risk_sets.order), strict=True
        ):
            since, until = curves.cuts[place : place + 2]
            partners: tuple[Ints, Ints] = (
                (until, strata.ends) if pairing.later else (strata.starts, since)
            )
            cell = (levels.starts[place::size].copy(), levels.ends[place::size].copy())
            events, own = (distinct.values, mass, below), (curves.ranking(values), pairing.partners)
            place_partners(strata.offsets, *partners, *cell, *events, *own, wins, lower, outranked)
        return wins, lower
