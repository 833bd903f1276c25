"""The base of the statistics that judge predicted risks at a horizon."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from survframe.errors import OptionError
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import Floats
from survframe.kernels.threads import side_by_side
from survframe.statistics import intervals
from survframe.statistics.base import TEXT, Fields, Piece, Statistic
from survframe.statistics.horizons import RiskLayout, time_field


@dataclass(frozen=True)
class OfPredictions(Statistic):
    times: object
    risks: RiskLayout
    references: RiskLayout = RiskLayout()
    conf_level: float = 0.95

    def labels(self, design: Design) -> Fields:
        intervals.check_level(self.conf_level)
        if not self.risks.resolve(design, "risk", self.times):
            raise OptionError("`risk` is None. Name the column of predicted risks.")
        references = self._references(design)
        if len(references) > 1:
            raise OptionError("`reference` is one model: a column, or {horizon: column}.")
        names = ("score", "reference")[: 1 + len(references)]
        return {**dict.fromkeys(names, TEXT), **time_field(design, self.times)}

    def _references(self, design: Design) -> list[dict[Horizon, Column]]:
        return self.references.resolve(design, "reference_risk", self.times)

    @abstractmethod
    def judge(self, cohort: Cohort, horizon: Horizon, columns: Sequence[Column]) -> Piece:
        """Judge a risk column, and its reference if it has one, on rows that have them."""

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        references = self._references(cohort.design)
        tasks = [
            partial(
                self.labelled, cohort, horizon, [risk, *(other[horizon] for other in references)]
            )
            for model in self.risks.resolve(cohort.design, "risk", self.times)
            for horizon, risk in model.items()
        ]
        return side_by_side(tasks, len(cohort))

    def labelled(self, cohort: Cohort, horizon: Horizon, columns: Sequence[Column]) -> Piece:
        cohort = cohort.having(*columns)
        piece = self.judge(cohort, horizon, columns)
        names = dict(zip(("score", "reference"), (x.label for x in columns), strict=False))
        labels = {**names, "time": horizon.value, **cohort.counts}
        return Piece({**labels, **piece.columns}, piece.rows, piece.points)


def with_interval(name: str) -> tuple[str, ...]:
    """The columns of one estimate among several."""
    return name, f"{name}_se", f"{name}_conf_low", f"{name}_conf_high"


def named(name: str, estimate: object, interval: Mapping[str, object]) -> dict[str, object]:
    return dict(zip(with_interval(name), (estimate, *interval.values()), strict=True))


def as_precise_as(column: Column, risks: Floats) -> Floats:
    """Round thresholds as a float32 column was rounded, so that 0.7 in it is not below 0.7."""
    return risks.astype(np.float32).astype(np.float64) if column.type == pa.float32() else risks
