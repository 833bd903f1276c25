"""Fit a model, and add its predictions to the frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from survframe.errors import OptionError
from survframe.inputs.cohort import Cohort
from survframe.inputs.design import Design
from survframe.inputs.options import choice, refuse
from survframe.inputs.terms import Terms, combine
from survframe.kernels.arrays import Floats, Ints, Matrix
from survframe.kernels.segments import Partition
from survframe.kernels.threads import both
from survframe.statistics.base import Addition, Fields, floats
from survframe.statistics.models.aalen import AalenFit
from survframe.statistics.models.cox import TIES
from survframe.statistics.models.cox_fit import CoxFit, risk_from


@dataclass(frozen=True)
class Prediction(Addition):
    model: str
    ties: str
    times: object
    name: str | None

    def fields(self, design: Design) -> Fields:
        choice("model", self.model, ("cox", "aalen"))
        choice("ties", self.ties, TIES)
        if self.model == "aalen":
            refuse(
                "with model='aalen', where tied events share one step", ties=self.ties != "efron"
            )
            if self.times is None:
                raise OptionError("model='aalen' has no one linear predictor. Give `times`.")
        if self.times is None:
            return floats(self.name or "score")
        name, horizons = self.name or "risk", design.scale.as_given("times", self.times)
        if len(horizons) == 1:
            return floats(name)
        return floats(*(f"{name}_{_label(given)}" for given in horizons.values()))

    def add(self, everyone: Cohort, cohort: Cohort) -> Sequence[Floats]:
        design = cohort.design
        cohort = cohort.having(*design["covariates"], *design["train"])
        if design.has("train"):
            cohort = cohort.take(np.flatnonzero(cohort["train"]))
        terms, targets = Terms.of(cohort), everyone.having(*design["covariates"])
        rows = np.arange(len(targets), dtype=np.int32)
        x, _ = both(lambda: terms.matrix(targets, rows), lambda: cohort.timeline, len(rows))
        horizons = [] if self.times is None else list(design.scale.as_given("times", self.times))
        cuts = [cohort.timeline.cut(horizon.through) for horizon in horizons]
        predict = self._by_cox if self.model == "cox" else _by_aalen
        predictions = predict(cohort, terms, x, targets.groups, cuts)
        for horizon, risk in zip(horizons, predictions, strict=False):
            risk += targets.groups.broadcast(np.where(cohort.timeline.knows(horizon), 0, np.nan))
        columns = np.full((len(predictions), len(everyone)), np.nan)
        columns[:, targets.selection] = predictions
        return list(columns)

    def _by_cox(
        self, cohort: Cohort, terms: Terms, x: Matrix, groups: Partition, cuts: list[Ints]
    ) -> list[Floats]:
        fit = CoxFit.of(cohort, terms.matrix(cohort, cohort.timeline.order), self.ties)
        origin = (fit.coef * fit.means).sum(axis=1)
        origin[fit.unusable | (cohort.n_events == 0)] = np.nan
        predictor = combine(x, fit.coef, groups) - groups.broadcast(origin)
        risks = [risk_from(predictor + groups.broadcast(fit.log_hazard_at(cut))) for cut in cuts]
        return risks or [predictor]


def _by_aalen(
    cohort: Cohort, terms: Terms, x: Matrix, groups: Partition, cuts: list[Ints]
) -> list[Floats]:
    fit = AalenFit.of_terms(cohort, terms)
    risks = []
    for cut in cuts:
        coef = fit.at(cut)[0]
        hazard = groups.broadcast(coef[:, 0]) + combine(x, coef[:, 1:], groups)
        risks.append(-np.expm1(-np.maximum(hazard, 0)))
    return risks


def _label(time: object) -> str:
    """Write a horizon for a column's name: 365, 0.5, or 365d for a duration."""
    if isinstance(time, timedelta | np.timedelta64):
        days = time / (timedelta(days=1) if isinstance(time, timedelta) else np.timedelta64(1, "D"))
        return f"{_label(days)}d"
    return str(time).removesuffix(".0")
