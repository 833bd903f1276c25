"""Fit a model, and add its predictions to the frame."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from survframe.errors import DataError, OptionError
from survframe.estimators.aalen import AalenFit
from survframe.estimators.cox_fit import SAME_TIER, CoxFit
from survframe.inference.reasons import Reason, no_events, not_followed, note
from survframe.inputs.cohort import Cohort
from survframe.inputs.options import choice, refuse
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.terms import Terms
from survframe.kernels.arrays import Floats, Ints, Mask
from survframe.kernels.records import EVENT
from survframe.kernels.segments import pick
from survframe.measures.base import Fields, RowStatistic, floats
from survframe.measures.batches import batches, only
from survframe.measures.cox import TIES

MOST_PREDICTIONS = 1_000_000_000
_Predicted = Iterator[tuple[Floats, list[Reason]]]


@dataclass(frozen=True, kw_only=True)
class WithRisk(RowStatistic):
    model: str
    ties: str

    def fields(self, roles: ColumnRoles) -> Fields:
        choice("model", self.model, ("cox", "aalen"))
        choice("ties", self.ties, TIES)
        if self.model == "aalen":
            refuse(
                "with model='aalen', where tied events share one step", ties=self.ties != "efron"
            )
            if not self.times:
                raise OptionError("model='aalen' has no one linear predictor. Give `times`.")
        if not self.times:
            return floats(self.name or "score")
        name = self.name or "risk"
        if len(self.times) == 1:
            return floats(name)
        return floats(*(f"{name}_{_label(horizon.given)}" for horizon in self.times))

    def add(self, everyone: Cohort, cohort: Cohort) -> Sequence[Floats]:
        roles, horizons = cohort.roles, self.times
        if len(horizons) * len(everyone) > MOST_PREDICTIONS:
            raise DataError(
                f"{len(horizons):,} horizons for {len(everyone):,} rows are over the limit of "
                f"{MOST_PREDICTIONS:,} predictions. Give fewer `times`."
            )
        cohort = cohort.complete_cases(*roles["covariates"], *roles["train"])
        if roles.has("train"):
            cohort = cohort.take(np.flatnonzero(cohort["train"]))
        targets, causes = everyone.complete_cases(*roles["covariates"]), dict[str, None]()
        columns = np.full((len(horizons) or 1, len(everyone)), np.nan)
        predict = self._by_cox if self.model == "cox" else _by_aalen
        for chosen, rows, terms in batches(cohort):
            own = only(targets, chosen)
            cuts = [rows.risk_sets.first_after(horizon.through) for horizon in horizons]
            for index, (values, reasons) in enumerate(predict(terms, own, cuts)):
                ended = [not_followed(rows, horizons[index])] if horizons else []
                reasons = [*no_events(rows), *ended, *reasons]
                failed = np.any([holds for holds, _ in reasons], axis=0)
                if failed.any():
                    values += own.groups.broadcast(np.where(failed, np.nan, 0))
                columns[index, own.selection] = values
                empty = (own.groups.sum(~np.isnan(values)) == 0) & (everyone.n[chosen] > 0)
                causes |= _causes(empty, reasons)
        if causes:
            where = "some groups" if roles.has("by") else "any row"
            message = f"with_risk has no predictions for {where}: {'; '.join(causes)}."
            warnings.warn(message, stacklevel=2)
        return list(columns)

    def _by_cox(self, terms: Terms, targets: Cohort, cuts: list[Ints]) -> _Predicted:
        fit, groups = CoxFit.of(terms.cohort, terms.matrix, self.ties), targets.groups
        predict, reasons = terms.predictor(targets), [fit.reason("the Cox fit")]

        def centred(coef: Floats) -> Floats:
            return predict(coef) - groups.broadcast((coef * fit.means).sum(axis=1))

        predictor, tier = centred(fit.coef), centred(fit.drift) if fit.drift.any() else None
        for cut in cuts:
            yield fit.risk(predictor, tier, groups, cut), reasons
        if cuts:
            return
        risk_sets = terms.cohort.risk_sets
        counted = risk_sets.weights
        if tier is not None:  # Only the rows of one tier have finite scores.
            chosen, main = _commonest_tier(fit)
            counted = counted * chosen
            predictor[np.abs(tier - groups.broadcast(main)) >= SAME_TIER] = np.nan
        origin = (fit.dot(counted) * fit.coef).sum(axis=1) / risk_sets.groups.sum(counted)
        yield predictor - groups.broadcast(origin), reasons


def _commonest_tier(fit: CoxFit) -> tuple[Mask, Floats]:
    """Each group's tier with the most events, or the earliest such: its records and its drift."""
    risk_sets = fit.likelihood.cohort.risk_sets
    groups, is_event = risk_sets.groups, risk_sets.status == EVENT
    events = np.bincount(fit.tiers, risk_sets.weights * is_event)[fit.tiers] * is_event
    chosen = np.flatnonzero(events == groups.broadcast(groups.reduce(np.maximum, events, 0)))
    first = pick(chosen, groups.among(chosen).starts, groups.sizes > 0, 0)
    return fit.tiers == groups.broadcast(fit.tiers[first]), fit.predictor(fit.drift)[first]


def _by_aalen(terms: Terms, targets: Cohort, cuts: list[Ints]) -> _Predicted:
    fit, predict = AalenFit.of(terms.cohort, terms.matrix), terms.predictor(targets)
    for cut in cuts:
        hazard = fit.hazard(predict, targets.groups, cut)
        stopped = fit.stopped(cut), "Aalen's fit stopped before the horizon, with too few rows left"
        yield -np.expm1(-np.maximum(hazard, 0)), [fit.reason, stopped]


def _causes(empty: Mask, reasons: list[Reason]) -> dict[str, None]:
    """The first reason of each group that has no predictions."""
    last = empty, "every row lacks a covariate, or needs a term that the fit cannot estimate"
    first = note(*((holds & empty, text) for holds, text in (*reasons, last)))
    return dict.fromkeys(first.texts[i] for i in np.unique(first.indices[empty])) if first else {}


def _label(time: object) -> str:
    """Write a horizon for a column's name: 365, 0.5, or 365d for a duration."""
    if isinstance(time, timedelta | np.timedelta64):
        days = time / (timedelta(days=1) if isinstance(time, timedelta) else np.timedelta64(1, "D"))
        return f"{_label(days)}d"
    return str(time).removesuffix(".0")
