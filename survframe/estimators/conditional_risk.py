"""The risk of an event by a horizon, given the score."""

import numpy as np

from survframe.cached import memoized
from survframe.estimators.aalen import AalenFit
from survframe.estimators.cox_fit import cox_of
from survframe.estimators.neighbours import Smoother
from survframe.estimators.sample import AtHorizon
from survframe.estimators.scores import Predictions, Score
from survframe.inference.reasons import Reason
from survframe.inputs.options import choice, number, refuse
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.arrays import Floats


def check_risk_model(
    roles: ColumnRoles, model: str | None, span: float | None, *, needs_neighbours: bool = False
) -> None:
    if model is not None:
        choice("risk_model", model, ("nne", "cox", "aalen"), " For a column, use `risk`.")
    if roles.has("risk"):
        refuse("with `risk`, which takes the place of a model", risk_model=model)
    if not roles.has("time"):
        refuse("with time=None unless it is 'nne'", risk_model=model not in (None, "nne"))
    if not needs_neighbours and (roles.has("risk") or model not in (None, "nne")):
        refuse("here: only nearest neighbours have a span", span=span)
    if span is not None:
        number("span", span, 0, 1, ends=True)


def conditional_risk(
    at: AtHorizon,
    prediction: Predictions,
    model: str | None,
    span: float | None,
    as_published: bool = False,
) -> tuple[Floats, list[Reason]]:
    """The risk at each distinct score: the user's own if there is one, or else a model's."""
    score = prediction.score_at(at.horizon)
    distinct, cut = score.distinct, at.cut
    parts, spread = distinct.parts, distinct.parts.broadcast
    if prediction.model.risk is not None and model != "nne":
        weighted = prediction.risk_at(at.horizon) * at.sample.risk_sets.weights
        return distinct.mass(weighted) / score.mass, []
    if model == "cox":
        fit = cox_of(score)
        centred = distinct.values - spread(fit.means[:, 0])
        tier = spread(fit.drift[:, 0]) * centred if fit.drift.any() else None
        risk = fit.risk(spread(fit.coef[:, 0]) * centred, tier, parts, cut)
        is_open = parts.sum(np.isnan(risk)) > 0, "the Cox fit has no one limit"
        return risk, [fit.reason("the Cox fit"), is_open]
    if model == "aalen":
        aalen = _aalen(score)
        hazard = aalen.hazard(lambda x: spread(x[:, 0]) * distinct.values, parts, cut)
        risk = -np.expm1(-(hazard if as_published else np.maximum(hazard, 0)))
        ended = "Aalen's fit ends earlier: too few rows, or one score, are left"
        return risk, [aalen.reason, (parts.sum(np.isnan(risk)) > 0, ended)]
    return _neighbours(score, span, as_published).risk(cut), []


@memoized
def _aalen(score: Score) -> AalenFit:
    return AalenFit.of(score.cohort, lambda: score.by_record()[None])


@memoized
def _neighbours(score: Score, span: float | None, by_score: bool) -> Smoother:
    distinct, cohort = score.distinct, score.cohort
    return Smoother.nearest(cohort.risk_sets, distinct, cohort.n, span, by_score=by_score)


@memoized
def upper_tails(score: Score) -> Smoother:
    distinct, cohort = score.distinct, score.cohort
    return Smoother.upper_tails(cohort.risk_sets, distinct, cohort.n)
