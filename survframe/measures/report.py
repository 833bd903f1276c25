"""The usual validation table, in long form: a list of measures."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from survframe.errors import OptionError
from survframe.estimators.sample import AtHorizon, Sample
from survframe.estimators.scores import Predictions
from survframe.inference.intervals import describe
from survframe.inference.metrics import METRICS
from survframe.inference.reasons import note
from survframe.inputs.options import refuse
from survframe.inputs.predictions import Model
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.time import BINARY, NO_HORIZON
from survframe.measures.auc import Auc
from survframe.measures.base import FLOAT, HORIZON_END, TEXT, Fields, ResultRows
from survframe.measures.brier import Brier
from survframe.measures.calibration_summary import CalibrationSummary
from survframe.measures.concordance import Concordance
from survframe.measures.judging import Target
from survframe.measures.measure import AtHorizons, Judged, Measure

ROWS = ("harrell", "uno", "auc", "brier", "ipa", "observed_expected", "slope", "ici")


class _ConcordanceUpTo(AtHorizons):
    """Uno's C up to the horizon or, without one, Harrell's."""

    has_pairs = True

    def judge(self, at: AtHorizon, prediction: Predictions) -> Judged:
        name, tau = ("harrell", None) if at.horizon is NO_HORIZON else ("uno", at.horizon)
        measure = Concordance(weight=(name,), tau=tau, bare=True)
        return {name: measure.judge(at.sample, prediction)["concordance"]}


@dataclass(frozen=True, kw_only=True)
class Report(Measure[Sample]):
    main = "estimate"
    takes_binary = True
    takes_curves = True
    has_controls = True
    ending = HORIZON_END
    calibrator: ClassVar[type[CalibrationSummary]] = CalibrationSummary

    recalibration: str = "horizon"

    @property
    def calibration(self) -> CalibrationSummary:
        return self.calibrator(recalibration=self.recalibration, with_percentiles=False)

    def check(self, roles: ColumnRoles) -> None:
        self.calibration.check(roles)
        has_risks = [[model.risks is not None for model in models] for models in roles.models]
        if any(len(set(pair)) > 1 for pair in has_risks) or (
            roles.has("reference_risk") and not roles.has("reference")
        ):
            raise OptionError(
                "Comparing risks takes `risk`, `reference` and `reference_risk`. "
                "A curve is its own risk."
            )
        if not any(map(any, has_risks)):
            refuse("without `risk`", recalibration=self.recalibration != "horizon")

    def labels(self, roles: ColumnRoles) -> Fields:
        time = roles.scale.type_at(self.times) if roles.has("time") else FLOAT
        return super().labels(roles) | {"metric": TEXT, "time": time}

    def with_errors(self, roles: ColumnRoles) -> set[str]:
        return set(ROWS)

    def targets(self, models: tuple[Model, ...]) -> list[Target]:
        scores = tuple(Model(model.score) for model in models)
        risks = tuple(Model(model.risks, model.risks) for model in models if model.risks)
        measures: list[tuple[Measure[Any], tuple[Model, ...]]] = [
            (_ConcordanceUpTo(), scores),
            (Auc(), scores),
            (Brier(), risks),
            (self.calibration, risks),
        ]
        # With a binary outcome, Uno's C is Harrell's.
        measures = measures[BINARY in self.times :]
        at_horizons = [Target(x, t, judged) for x, judged in measures if judged for t in self.times]
        return [Target(_ConcordanceUpTo(), NO_HORIZON, scores), *at_horizons]

    def rows_of(self, models: tuple[Model, ...], results: list[ResultRows]) -> list[ResultRows]:
        names = Measure.label(self, Target(self, NO_HORIZON, models))
        return [
            ResultRows(self._row(result.columns, metric) | names)
            for metric in ROWS
            for result in results
            if metric in result.columns
        ]

    def _row(self, judged: Mapping[str, Any], metric: str) -> dict[str, Any]:
        columns, lacking = describe(judged[metric], METRICS[metric], self.conf_level, "estimate")
        labels = {"metric": metric, "time": None if metric == "harrell" else judged["time"]}
        if metric == "harrell":
            labels["n_controls"] = judged["n"] - judged["n_cases"]
        reason = note(*judged[metric].reasons, *lacking)
        return {
            **judged,
            **dict.fromkeys(("se", "conf_low", "conf_high", "p_value")),
            **columns,
            **labels,
            "note": reason,
            "reasons": judged[metric].reasons,
        }
