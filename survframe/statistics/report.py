"""The usual validation table, in long form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.inputs.time import Horizon
from survframe.statistics import intervals
from survframe.statistics.accuracy.brier import Brier
from survframe.statistics.accuracy.calibration_summary import CalibrationSummary
from survframe.statistics.base import (
    FLOAT,
    HORIZON_END,
    INTERVAL,
    TEXT,
    Fields,
    Piece,
    Statistic,
    Text,
)
from survframe.statistics.discrimination.auc import Auc
from survframe.statistics.discrimination.auc_estimators import risks_of_scores
from survframe.statistics.horizons import RiskLayout, Sides
from survframe.statistics.ranking.concordance import Concordance


@dataclass(frozen=True)
class Report(Statistic):
    times: object
    risks: RiskLayout
    conf_level: float

    def fields(self, design: Design) -> Fields:
        intervals.check_level(self.conf_level)
        risks_of_scores(design, self.risks, self.times)
        labels: Fields = {"score": TEXT, "metric": TEXT, "time": design.scale.type_at(self.times)}
        return labels | {"estimate": FLOAT} | INTERVAL | HORIZON_END

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        design = cohort.design
        models = zip(design["score"], risks_of_scores(design, self.risks, self.times), strict=True)
        return [
            Piece({**columns, "score": score.label})
            for score, risks in models
            for columns in (
                *self._of_score(cohort.having(score), score),
                *self._of_risks(cohort, risks),
            )
        ]

    def _of_score(self, cohort: Cohort, score: Column) -> Iterator[dict[str, Any]]:
        level, scale = self.conf_level, cohort.design.scale
        (harrell,) = Concordance(conf_level=level).of_score(cohort, score)
        ever = {"n_cases": cohort.n_events, "n_controls": cohort.n - cohort.n_events}
        yield _row("harrell", harrell, "concordance") | ever | {"time": None}
        if self.times is None:
            return
        for horizon, tau in scale.as_given("times", self.times).items():
            (uno,) = Concordance(("uno",), tau, conf_level=level).of_score(cohort, score)
            sides = Sides.at(cohort, *[cohort.timeline.passing(horizon)] * 2).counts
            own = {"time": horizon.value, "note": uno.columns["note"]}
            yield _row("uno", uno, "concordance") | sides | own
        for auc in Auc(self.times, conf_level=level).of_score(cohort, score, {}):
            yield _row("auc", auc, "auc")

    def _of_risks(self, cohort: Cohort, risks: dict[Horizon, Column]) -> Iterator[dict[str, Any]]:
        options = (self.times, self.risks, RiskLayout(), self.conf_level)
        briers, summaries = (
            [statistic.labelled(cohort, horizon, [risk]) for horizon, risk in risks.items()]
            for statistic in (Brier(*options, ipa_error=True), CalibrationSummary(*options))
        )
        yield from (_row("brier", piece, "brier") for piece in briers)
        yield from (_row("ipa", piece, "ipa", "ipa_") for piece in briers)
        for metric in ("observed_expected", "slope", "ici"):
            yield from (_row(metric, piece, metric, f"{metric}_") for piece in summaries)


def _row(metric: str, piece: Piece, estimate: str, prefix: str = "") -> dict[str, Any]:
    """Take one estimate from a result, with its note only where something of it is null."""
    columns = dict(piece.columns)
    columns |= {name: columns.get(f"{prefix}{name}") for name in INTERVAL}
    if (note := columns["note"]) is not None:
        last = columns[estimate] if columns["se"] is None else columns["conf_low"]
        columns["note"] = Text(np.where(np.isnan(last), note.indices, -1), note.texts)
    return columns | {"metric": metric, "estimate": columns[estimate]}
