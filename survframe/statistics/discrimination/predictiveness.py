"""The predictiveness curve, and the summaries of how far its risks spread."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.kernels.arrays import Floats
from survframe.statistics.base import (
    CURVE_END,
    HORIZON_END,
    TEXT,
    Fields,
    Piece,
    Reason,
    Statistic,
    floats,
    note,
    unless,
)
from survframe.statistics.discrimination.auc_estimators import risks_of_scores
from survframe.statistics.discrimination.conditional_risk import Scored, check_risk_model
from survframe.statistics.horizons import (
    RiskLayout,
    Sides,
    any_reason,
    check_points,
    horizons_of,
    thin,
    time_field,
    undefined_at,
)


@dataclass(frozen=True)
class _OfConditionalRisk(Statistic):
    times: object
    risk_model: str | None
    risks: RiskLayout
    span: float | None

    def labels(self, design: Design) -> Fields:
        check_risk_model(design, self.risk_model, self.span)
        risks_of_scores(design, self.risks, self.times)
        return {"score": TEXT, **time_field(design, self.times)}

    @abstractmethod
    def describe(
        self, scored: Scored, risk: Floats, own: Column | None, reasons: list[Reason]
    ) -> Piece:
        """Make a result of the risk at each level."""

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        design, pieces = cohort.design, []
        for score, risks in zip(
            design["score"], risks_of_scores(design, self.risks, self.times), strict=True
        ):
            shared = Scored(cohort.having(score), score, self.span)
            for horizon in horizons_of(design, self.times):
                own = risks.get(horizon)
                rows = shared.cohort if own is None else shared.cohort.having(own)
                scored = shared if rows is shared.cohort else Scored(rows, score, self.span)
                scored.levels  # noqa: B018 - sorts the score beside the time
                cut = rows.timeline.passing(horizon)
                risk, failures = scored.risk(own or self.risk_model, cut)
                piece = self.describe(scored, risk, own, undefined_at(rows, cut) + failures)
                labels = {"score": score.label, "time": horizon.value, **rows.counts}
                labels |= Sides.at(rows, cut, cut).counts
                pieces.append(Piece({**labels, **piece.columns}, piece.rows, piece.points))
        return pieces


@dataclass(frozen=True)
class Predictiveness(_OfConditionalRisk):
    points: int | None

    def fields(self, design: Design) -> Fields:
        check_points(self.points)
        return self.labels(design) | floats("quantile", "threshold", "risk") | CURVE_END

    def describe(
        self, scored: Scored, risk: Floats, own: Column | None, reasons: list[Reason]
    ) -> Piece:
        rows, chosen = thin(scored.levels.parts, self.points, any_reason(reasons))
        points = {
            "quantile": scored.quantiles[chosen],
            "threshold": scored.cohort.reported(scored.score, scored.levels.values[chosen]),
            "risk": risk[chosen],
        }
        return Piece({"note": note(*reasons)}, rows, points)


@dataclass(frozen=True)
class ExplainedVariation(_OfConditionalRisk):
    def fields(self, design: Design) -> Fields:
        measures = floats(
            "mean_risk", "explained_variation", "total_gain", "standardized_total_gain"
        )
        return self.labels(design) | measures | HORIZON_END

    def describe(
        self, scored: Scored, risk: Floats, own: Column | None, reasons: list[Reason]
    ) -> Piece:
        timeline = scored.cohort.timeline
        parts, mass = scored.levels.parts, scored.mass
        if own is not None:  # Predictions can differ between rows of one score.
            parts, mass, risk = (
                timeline.groups,
                timeline.weight,
                timeline.arrange(scored.cohort[own]),
            )
        mean = unless(reasons, parts.dot(risk, mass) / timeline.size)
        gaps = np.abs(risk - parts.broadcast(mean))
        variance, gain = (parts.dot(x, mass) / timeline.size for x in (gaps**2, gaps))
        most = mean * (1 - mean)
        return Piece(
            {
                "mean_risk": mean,
                "explained_variation": variance / most,
                "total_gain": gain,
                "standardized_total_gain": gain / (2 * most),
                "note": note(*reasons, (~(most > 0), "every risk is 0, or every risk is 1")),
            }
        )
