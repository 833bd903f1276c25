"""A model's scores and risks on some rows, and their order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from survframe.cached import cached
from survframe.estimators.curves import Curves
from survframe.estimators.subjects import Side
from survframe.inference.reasons import Reason
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column, is_list
from survframe.inputs.distinct import DistinctScores
from survframe.inputs.labels import read_scores
from survframe.inputs.numbers import flip, sortable
from survframe.inputs.predictions import Model, Prediction
from survframe.inputs.time import NO_HORIZON, Horizon
from survframe.kernels.arrays import Array, Floats, Ints
from survframe.kernels.gather import gather
from survframe.kernels.partition import Partition
from survframe.kernels.radix import Deal
from survframe.kernels.records import EVENT
from survframe.kernels.sorting import Ordering, Places, Ranks, ranks_if_few, ranks_of, sort


@dataclass(frozen=True, eq=False)
class Score:
    """A value for each row, higher for an earlier event. Horizons share its sorts and fits.

    Where rounding may have tied some values, `unrounded` has their true order.
    """

    cohort: Cohort
    column: Column
    values: Array
    unrounded: Floats | None = None

    @property
    def _keys(self) -> Array:
        return self.values if self.unrounded is None else self.unrounded

    def by_record(self) -> Floats:
        return self.cohort.risk_sets.arrange(self.values).astype(np.float64, copy=False)

    @cached
    def ranks(self) -> Ranks:
        """Each record's rank within its stratum."""
        return self._arranged(self.cohort.beside(lambda: ranks_of(self._keys, self._strata)))

    def places_or_ranks(self) -> Places | Ranks:
        """Each record's place in the order of the score, unless its ranks need no sort."""
        keys, strata = self._keys, self._strata
        found = self.cohort.beside(
            lambda: ranks_if_few(keys, strata) or sort(keys, strata).places()
        )
        if isinstance(found, Ranks):
            return self._arranged(found)
        return replace(found, place=self.cohort.risk_sets.arrange(found.place))

    @property
    def _strata(self) -> Partition:
        return self.cohort.strata[0]

    def _arranged(self, ranks: Ranks) -> Ranks:
        return Ranks(self.cohort.risk_sets.arrange(ranks.rank), ranks.levels)

    @cached
    def distinct(self) -> DistinctScores:
        return self.sort(lambda: None)

    def sort(self, meanwhile: Callable[[], object]) -> DistinctScores:
        """Sort the records within strata. `meanwhile` is work for a thread that would be idle."""
        distinct = self._sort(meanwhile)
        if self.unrounded is None:
            return distinct
        values = gather(self.by_record(), distinct.order)
        return replace(distinct, ordering=replace(distinct.ordering, values=values))

    def _sort(self, meanwhile: Callable[[], object]) -> DistinctScores:
        cohort = self.cohort
        if cohort.roles.has("start"):
            strata = Partition.of_segments(cohort.risk_sets.strata)
            return DistinctScores.of(cohort.risk_sets.arrange(self._keys), strata)
        deal, places = cohort.side_by_side(
            lambda: Deal.of(self._keys, self._strata), lambda: cohort.risk_sets.permutation.places()
        )
        records, _ = cohort.side_by_side(lambda: deal.sort(places), meanwhile)
        return DistinctScores(Ordering(*records, self._strata.segments))

    @cached
    def mass(self) -> Floats:
        """The weight of each distinct score."""
        return self.distinct.mass(self.cohort.risk_sets.weight)

    @property
    def quantiles(self) -> Floats:
        return self.distinct.quantiles(self.mass)

    def as_given(self, scores: Array) -> Floats:
        """Scores as the user gave them, whichever way is `higher`. A grade is its place."""
        column, cohort = self.column, self.cohort
        scores = flip(scores) if cohort.roles.higher == "survival" else scores
        if (
            pa.types.is_uint64(column.value_type)
            and read_scores(column, cohort.table[column.slot]).array.dtype == np.uint64
        ):
            scores = sortable(scores.view(np.uint64)).view(np.uint64)
        return scores + 0.0

    def as_precise(self, thresholds: Floats) -> Floats:
        """Round thresholds as a float32 column was rounded, so that 0.7 in it is not below 0.7."""
        kind = self.column.type
        is_narrow = (kind.value_type if is_list(kind) else kind) == pa.float32()
        return thresholds.astype(np.float32).astype(np.float64) if is_narrow else thresholds


@dataclass(frozen=True)
class Predictions:
    """A model on the rows of a cohort."""

    cohort: Cohort
    model: Model

    @cached
    def score(self) -> Score:
        """The one score of a model that has no curve."""
        return self._read(self.model.score, NO_HORIZON)

    @cached
    def curves(self) -> Curves:
        return Curves(self.cohort, self.model.score)

    def score_at(self, horizon: Horizon) -> Score:
        return self._read(self.model.score, horizon) if self.model.score.grid else self.score

    def risk_at(self, horizon: Horizon) -> Floats:
        """Each record's predicted risk."""
        assert self.model.risk is not None
        return self._read(self.model.risk, horizon).by_record()

    def rankings(self, cut: Ints) -> Iterator[tuple[Score, Ints, Ints]]:
        """Each score that ranks some events before a cut, and the records from and up to which."""
        if not self.model.score.grid:
            yield self.score, self.cohort.risk_sets.strata.starts, cut
            return
        cuts = np.minimum(self.curves.cuts, cut)
        for place, time in enumerate(self.model.score.grid):
            if not place or (cuts[place] < cuts[place + 1]).any():
                yield self.score_at(time), cuts[place], cuts[place + 1]

    def off_grid(self, cut: Ints) -> list[Reason]:
        """Signs that a curve that ranks the events before a cut is in another unit of time."""
        cohort, risk_sets, grid = self.cohort, self.cohort.risk_sets, self.model.score.grid
        if len(grid) < 2:
            return []
        within = Side(cohort, np.minimum(risk_sets.until(grid[-1]), cut), EVENT, False).rows()
        are_late = 10 * within < Side(cohort, cut, EVENT, False).rows()
        followed = risk_sets.strata.ends - risk_sets.first_after(grid[-1].through / 10)
        is_short = risk_sets.strata_by_group.sum(followed) == 0
        return [
            (are_late, "nearly all events are after the curve's last time: check its unit"),
            (is_short, "follow-up ends in the first tenth of the curve's times: check their unit"),
        ]

    def _read(self, prediction: Prediction, horizon: Horizon) -> Score:
        column = prediction.columns_at(horizon)[0]
        if not prediction.grid:
            return Score(self.cohort, column, self.cohort[column])
        curves, (place, is_on_grid) = Curves(self.cohort, prediction), prediction.place(horizon)
        if not is_on_grid or prediction.layout.kind == "risk":
            return Score(self.cohort, column, next(curves.risks([horizon])))
        (values,) = curves.values([place])
        return Score(self.cohort, column, curves.risk(values), curves.ranking(values))
