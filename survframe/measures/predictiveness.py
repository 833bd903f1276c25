"""The predictiveness curve, and the summaries of how far its risks spread."""

from dataclasses import dataclass

import numpy as np

from survframe.estimators.conditional_risk import check_risk_model, conditional_risk
from survframe.estimators.sample import AtHorizon
from survframe.estimators.scores import Predictions
from survframe.inference.reasons import any_reason, note, null_where
from survframe.inputs.roles import ColumnRoles
from survframe.measures.base import CURVE_END, HORIZON_END, Fields, ResultRows, floats
from survframe.measures.measure import AtHorizons, Judged
from survframe.measures.points import check_points, thin


@dataclass(frozen=True, kw_only=True)
class Predictiveness(AtHorizons):
    ending = CURVE_END

    risk_model: str | None
    span: float | None
    points: int | None = None

    def check(self, roles: ColumnRoles) -> None:
        check_risk_model(roles, self.risk_model, self.span)
        check_points(self.points)

    def outputs(self) -> Fields:
        return floats("quantile", "threshold", "risk")

    def judge(self, at: AtHorizon, prediction: Predictions) -> Judged:
        score = prediction.score_at(at.horizon)
        self.refuse_large(np.minimum(score.distinct.parts.sizes, self.points or np.inf).sum())
        risk, failures = conditional_risk(at, prediction, self.risk_model, self.span)
        reasons = at.one_sided + failures
        rows, chosen = thin(score.distinct.parts, self.points, any_reason(reasons))
        points = {
            "threshold": score.as_given(score.distinct.values[chosen]),
            "quantile": score.quantiles[chosen],
            "risk": risk[chosen],
        }
        return ResultRows({"note": note(*reasons)}, rows, points)


class ExplainedVariation(Predictiveness):
    ending = HORIZON_END

    def outputs(self) -> Fields:
        return floats("mean_risk", "explained_variation", "total_gain", "standardized_total_gain")

    def judge(self, at: AtHorizon, prediction: Predictions) -> Judged:
        if prediction.model.risk is None:
            score = prediction.score_at(at.horizon)
            risk, failures = conditional_risk(at, prediction, self.risk_model, self.span)
            parts, mass = score.distinct.parts, score.mass
        else:  # Predictions can differ between rows of one score.
            risk, failures = prediction.risk_at(at.horizon), []
            parts, mass = at.sample.risk_sets.groups, at.sample.risk_sets.weight
        reasons, size = at.one_sided + failures, at.sample.risk_sets.size
        mean = null_where(reasons, parts.dot(risk, mass) / size)
        gaps = np.subtract(risk, parts.broadcast(mean))
        gain = parts.dot(np.abs(gaps, out=gaps), mass) / size
        variance = parts.dot(np.square(gaps, out=gaps), mass) / size
        most = mean * (1 - mean)
        return {
            "mean_risk": mean,
            "explained_variation": variance / most,
            "total_gain": gain,
            "standardized_total_gain": gain / (2 * most),
            "note": note(*reasons, (~(most > 0), "every risk is 0, or every risk is 1")),
        }
