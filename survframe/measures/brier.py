"""The Brier score, and its mean over time."""

from dataclasses import dataclass

from survframe.errors import OptionError
from survframe.estimators.losses import mean_loss, mean_null_loss, stretches_until, trapezoids
from survframe.estimators.sample import AtHorizon, Sample
from survframe.estimators.scores import Predictions
from survframe.inference.reasons import no_rows, null_where
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.time import Horizon
from survframe.measures.base import HORIZON_END, Fields, floats, with_interval
from survframe.measures.measure import AtHorizons, Judged, Measure


@dataclass(frozen=True, kw_only=True)
class Brier(AtHorizons):
    main = "brier"
    is_scan = True

    with_skill: bool = True
    """A comparison has no columns for the null model, so it can spare that work."""

    def outputs(self) -> Fields:
        return with_interval("brier", main=True) | floats("null_brier") | with_interval("ipa")

    def judge(self, at: AtHorizon, prediction: Predictions) -> Judged:
        brier = at.mean((at.is_case - prediction.risk_at(at.horizon)) ** 2)
        if not self.with_skill:
            return {"brier": brier.noting(*at.one_sided)}
        null = at.null_loss
        ipa = (1 - brier / null).null_where(*at.one_sided)
        return {"brier": brier, "null_brier": null.value, "ipa": ipa}


@dataclass(frozen=True, kw_only=True)
class IntegratedBrier(Measure[AtHorizon]):
    main = "integrated_brier"
    has_controls = True
    ending = HORIZON_END
    takes_curves = True

    tau: Horizon | None = None

    def check(self, roles: ColumnRoles) -> None:
        for risk in (model.score for models in roles.models for model in models):
            risk.require_curve("a mean over time")
            risk.check_horizons("tau", [self.tau] if self.tau else [])
        if len(self.times) < 2 if self.tau is None else self.times or self.tau.value <= 0:
            raise OptionError(
                "Give either `tau`, above 0, for the mean over all time up to it, or two or more "
                "`times`, for the mean by trapezoids between them."
            )

    def outputs(self) -> Fields:
        return with_interval("integrated_brier", main=True) | floats("null_brier", "ipa")

    def setting(self, sample: Sample, horizon: Horizon) -> AtHorizon:
        return sample.at(self.tau or self.times[-1])

    def judge(self, at: AtHorizon, prediction: Predictions) -> Judged:
        sample, curves = at.sample, prediction.curves
        spans = stretches_until(self.tau, sample, curves) if self.tau else trapezoids(self.times)
        unseen = ~sample.at(spans[0].opens).followed, "nobody is at risk yet at the first time"
        unknown = [no_rows(sample.cohort), *at.unknown, unseen]
        brier = mean_loss(sample, curves, spans).null_where(*unknown)
        brier = brier.but(subjects=at.subjects_over(self.times))
        null = null_where(unknown, mean_null_loss(sample, spans))
        no_skill = [*at.no_cases, (null == 0, "no events before the last time")]
        ipa = null_where(no_skill, 1 - brier.value / null)
        return {"integrated_brier": brier.noting(*no_skill), "null_brier": null, "ipa": ipa}
