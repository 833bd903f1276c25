"""Harrell's bootstrap: how far a Cox model flatters itself on the rows that it was fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from survframe.errors import OptionError
from survframe.estimators.predictions import predict_by_cox
from survframe.estimators.sample import AtHorizon
from survframe.estimators.scores import Predictions
from survframe.inference.reasons import Reason, note
from survframe.inference.resampling import MOST_REPLICATES, Moments, bootstrap, repeated
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.numbers import Values, any_of
from survframe.inputs.options import choice, whole
from survframe.inputs.predictions import Layout, Model, Prediction
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.terms import Terms
from survframe.kernels.arrays import Floats
from survframe.measures.base import FLOAT, SUMMARY_END, TEXT, Fields, ResultRows, Statistic, floats
from survframe.measures.batches import in_batches
from survframe.measures.calibration_summary import CalibrationSummary
from survframe.measures.cox import TIES
from survframe.measures.report import Report

_SHARED = "predictor"


class _OfThePredictor(CalibrationSummary):
    """The predictor serves for x, as risks can round to 1, where all share one baseline hazard."""

    def log_hazard(self, at: AtHorizon, prediction: Predictions) -> Floats:
        cohort = prediction.cohort
        return cohort[_SHARED] if _SHARED in cohort.columns else super().log_hazard(at, prediction)


class _FittedReport(Report):
    calibrator = _OfThePredictor


@dataclass(frozen=True, kw_only=True)
class Validation(Statistic):
    ties: str
    n_boot: int
    seed: int

    def fields(self, roles: ColumnRoles) -> Fields:
        choice("ties", self.ties, TIES)
        whole("n_boot", self.n_boot, 1, MOST_REPLICATES)
        whole("seed", self.seed, 0)
        if roles.coding.has_competing and not self.times:
            raise OptionError(
                "With `competing`, only the risks by a horizon rank rows. Give `times`."
            )
        labels = {"metric": TEXT, "time": roles.scale.type_at(self.times)}
        return labels | floats("apparent", "optimism", "estimate") | SUMMARY_END

    def compute(self, cohort: Cohort) -> Sequence[ResultRows]:
        return in_batches(cohort.complete_cases(*cohort.roles["covariates"]), self._validate)

    def _validate(self, everyone: Cohort, terms: Terms) -> list[ResultRows]:
        cohort = terms.cohort
        predicted, unfitted = self._predict(terms, cohort)
        apparent = self._judge(cohort, predicted)
        place = np.zeros(len(cohort.table[cohort.roles.one("time").slot]), np.int64)
        place[cohort.selection] = np.arange(len(cohort))

        def flattery(drawn: Cohort) -> list[Floats]:
            """The metrics of each draw's fit on that draw, less those on the original rows."""
            original = repeated(cohort, drawn.groups.count // cohort.groups.count)
            predicted, rows = self._predict(Terms.of(drawn), original)[0], np.arange(len(drawn))
            replicate = drawn.groups.of(rows) // cohort.groups.count
            own = replicate * np.int64(len(cohort)) + place[drawn.places(rows)]
            on_draw = self._judge(drawn, [x[own] for x in predicted])
            both = zip(on_draw, self._judge(original, predicted), strict=True)
            return [a.columns["estimate"] - b.columns["estimate"] for a, b in both]

        optimism = [Moments(cohort.groups.count) for _ in apparent]
        columns = cohort.roles["covariates"]
        draws = bootstrap(cohort, columns, flattery, self.n_boot, self.seed) if len(cohort) else ()
        for batch in draws:
            for moments, values in zip(optimism, batch, strict=True):
                moments.add(values)
        return [
            self._row(everyone, judged, moments.mean, unfitted)
            for judged, moments in zip(apparent, optimism, strict=True)
        ]

    def _row(
        self, cohort: Cohort, judged: ResultRows, optimism: Floats, unfitted: list[Reason]
    ) -> ResultRows:
        apparent = judged.columns["estimate"]
        undefined = np.isnan(apparent)
        reasons = [
            *((holds & undefined, text) for holds, text in unfitted),
            *judged.columns["reasons"],
            (np.isnan(optimism), "most bootstrap replicates had no estimate"),
        ]
        optimism = np.where(undefined, np.nan, optimism)
        values = {"apparent": apparent, "optimism": optimism, "estimate": apparent - optimism}
        return ResultRows({**judged.columns, **cohort.counts, **values, "note": note(*reasons)})

    def _predict(self, terms: Terms, targets: Cohort) -> tuple[list[Floats], list[Reason]]:
        """The predictor and then the risks, and why some groups have none."""
        predicted = list(predict_by_cox(terms, targets, self.times, self.ties, with_score=True))
        return [values for values, _ in predicted], [x for _, own in predicted for x in own]

    def _judge(self, cohort: Cohort, predicted: list[Floats]) -> list[ResultRows]:
        """The rows of a report on a fit's predictions."""
        roles, competes = cohort.roles, cohort.roles.coding.has_competing
        slots = ["score" if competes or roles.has("strata") else _SHARED]
        slots += [f"risk_{i}" for i in range(len(self.times))]
        score, *risks = (Column("covariates", slot, slot, FLOAT) for slot in slots)
        added = {
            slot: Values(x, any_of(np.isnan(x))) for slot, x in zip(slots, predicted, strict=True)
        }
        layout = Layout(range(len(risks)), is_mapping=True)
        curve = Prediction(tuple(risks), self.times, layout) if risks else None
        model = Model(
            curve if curve and competes else Prediction((score,), (), Layout(range(1))), curve
        )
        report = _FittedReport(times=self.times, recalibration="horizon" if competes else "cox")
        return report.of_model(replace(cohort, columns=cohort.columns | added), (model,), set())
