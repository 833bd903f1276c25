"""The risk of an event by a horizon, given the score."""

from dataclasses import dataclass

import numpy as np

from survframe.cached import cached
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.inputs.levels import Levels
from survframe.inputs.options import choice, number, refuse
from survframe.kernels.arrays import Floats, Ints
from survframe.statistics.base import Reason
from survframe.statistics.discrimination.neighbours import Smoother
from survframe.statistics.models.aalen import AalenFit
from survframe.statistics.models.cox_fit import CoxFit


def check_risk_model(
    design: Design, model: str | None, span: float | None, *, needs_neighbours: bool = False
) -> None:
    if model is not None:
        choice("risk_model", model, ("nne", "cox", "aalen"), " For a column, use `risk`.")
    if design.has("risk"):
        refuse("with `risk`, which takes the place of a model", risk_model=model)
    if not design.has("time"):
        refuse("with time=None unless it is 'nne'", risk_model=model not in (None, "nne"))
    if not needs_neighbours and (design.has("risk") or model not in (None, "nne")):
        refuse("here: only nearest neighbours have a span", span=span)
    if span is not None:
        number("span", span, 0, 1, ends=True)


@dataclass(frozen=True)
class Scored:
    """A cohort sorted by one score, and the models that have that score as their covariate."""

    cohort: Cohort
    score: Column
    span: float | None = None
    as_published: bool = False

    @cached
    def levels(self) -> Levels:
        return self.cohort.levels(self.score)

    @cached
    def mass(self) -> Floats:
        return self.levels.mass(self.cohort.timeline.weight)

    @cached
    def quantiles(self) -> Floats:
        return self.levels.quantiles(self.mass)

    def mean(self, values: Floats) -> Floats:
        """Each group's mean of a value of the levels."""
        return self.levels.parts.dot(self.mass, values) / self.cohort.timeline.size

    @cached
    def _neighbours(self) -> Smoother:
        levels, cohort = self.levels, self.cohort
        return Smoother.nearest(
            cohort.timeline, levels, cohort.n, self.span, by_score=self.as_published
        )

    @cached
    def upper_tails(self) -> Smoother:
        levels = self.levels
        return Smoother.upper_tails(self.cohort.timeline, levels, self.cohort.n)

    @cached
    def _cox(self) -> CoxFit:
        return CoxFit.of_score(self.cohort, self.score)

    @cached
    def _aalen(self) -> AalenFit:
        x = self.cohort.timeline.arrange(self.cohort[self.score]).astype(np.float64)[None]
        return AalenFit.of(self.cohort, x)

    def risk(self, model: Column | str | None, cut: Ints) -> tuple[Floats, list[Reason]]:
        """The risk at each level, from a model or from a column of predictions."""
        levels, timeline = self.levels, self.cohort.timeline
        spread = levels.parts.broadcast
        if isinstance(model, Column):
            weighted = timeline.arrange(self.cohort[model]) * timeline.weights
            return levels.mass(weighted) / self.mass, []
        if model == "cox":
            fit = self._cox
            centred = levels.values - spread(fit.means[:, 0])
            tier = spread(fit.drift[:, 0]) * centred if fit.drift.any() else None
            risk = fit.risk(spread(fit.coef[:, 0]) * centred, tier, levels.parts, cut)
            is_open = levels.parts.sum(np.isnan(risk)) > 0
            return risk, [fit.reason("the Cox fit"), (is_open, "the Cox fit has no one limit")]
        if model == "aalen":
            additive = self._aalen
            hazard = additive.hazard(lambda x: spread(x[:, 0]) * levels.values, levels.parts, cut)
            is_open = levels.parts.sum(np.isnan(hazard)) > 0
            ended = is_open, "Aalen's fit ends earlier: too few rows, or one score, are left"
            hazard = hazard if self.as_published else np.maximum(hazard, 0)
            return -np.expm1(-hazard), [additive.reason, ended]
        return self._neighbours.risk(cut), []
