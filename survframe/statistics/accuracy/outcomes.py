"""Means over cases and controls, weighted for censoring, with their influence."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from survframe.cached import cached
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import Floats, Ints
from survframe.statistics.discrimination.masses import Ipcw
from survframe.statistics.horizons import Sides


class Mean(NamedTuple):
    value: Floats
    influence: Floats


@dataclass(frozen=True)
class Outcomes:
    """Each entry's mass as a case and as a control at a horizon."""

    weights: Ipcw
    cut: Ints
    case: Floats
    control: Floats

    @classmethod
    def at(cls, cohort: Cohort, horizon: Horizon) -> Self:
        weights, timeline = Ipcw(cohort.weighted), cohort.weighted.timeline
        cut = timeline.passing(horizon)
        return cls(weights, cut, *weights.masses(cut, cut).write(timeline.groups))

    @cached
    def sides(self) -> Sides:
        return Sides.at(self.weights.cohort, self.cut, self.cut)

    def read(self, column: Column) -> Floats:
        return self.weights.cohort.timeline.arrange(self.weights.cohort[column])

    def loss(self, column: Column) -> Floats:
        risk = self.read(column)
        loss: Floats = self.case * (1 - risk) ** 2 + self.control * risk**2
        return loss

    def mean(self, terms: Floats) -> Mean:
        """The mean over everyone of terms that carry their masses."""
        timeline = self.weights.cohort.timeline
        groups, weight = timeline.groups, timeline.weight
        terms = terms / groups.broadcast(timeline.size)
        mean = groups.sum(terms)
        influence = self.weights.influence(terms, mean, self.cut)
        influence -= groups.broadcast(mean / timeline.size) * (weight if len(weight) else 1.0)
        return Mean(mean, influence)

    def mean_among(self, mass: Floats, values: Floats) -> Mean:
        """The mean of values among the cases or the controls."""
        groups = self.weights.cohort.timeline.groups
        total = groups.sum(mass)
        mean = groups.dot(mass, values) / total
        terms = mass * (values - groups.broadcast(mean)) / groups.broadcast(total)
        return Mean(mean, self.weights.influence(terms, np.zeros(groups.count), self.cut))
