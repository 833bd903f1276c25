"""Calibration in a few numbers."""

from dataclasses import dataclass

import numpy as np

from survframe.estimators.quantiles import at_places
from survframe.estimators.recalibration import AtTheHorizon, ByCox, Recalibration, log_hazard_of
from survframe.estimators.sample import AtHorizon
from survframe.estimators.scores import Predictions
from survframe.inference.estimate import Estimate
from survframe.inference.reasons import not_followed, null_where
from survframe.inputs.options import choice, refuse
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.arrays import NO_FLOATS, Floats, Matrix
from survframe.kernels.partition import Partition
from survframe.measures.base import Fields, floats, with_interval
from survframe.measures.measure import AtHorizons, Judged

_FITS: dict[str, type[Recalibration]] = {"horizon": AtTheHorizon, "cox": ByCox}


@dataclass(frozen=True, kw_only=True)
class Recalibrated(AtHorizons):
    """A measure of the smooth fit of the outcome on the predicted risk."""

    recalibration: str = "horizon"

    def check(self, roles: ColumnRoles) -> None:
        choice("recalibration", self.recalibration, _FITS)
        if self.recalibration == "cox":
            why = "with recalibration='cox', which {}. Leave `recalibration` at 'horizon'"
            refuse(
                why.format("models one hazard and not a risk"), competing=roles.coding.has_competing
            )
            refuse(why.format("takes no weights for censoring"), censoring=self.censoring != "km")
            refuse(why.format("needs times"), **{"time=None": not roles.has("time")})

    def log_hazard(self, at: AtHorizon, prediction: Predictions) -> Floats:
        """The x of the fit, for each row."""
        return log_hazard_of(prediction.score_at(at.horizon).values.astype(float, copy=False))

    def fit(self, at: AtHorizon, prediction: Predictions) -> Recalibration:
        return _FITS[self.recalibration].of(at, self.log_hazard(at, prediction))


@dataclass(frozen=True, kw_only=True)
class CalibrationSummary(Recalibrated):
    """Only `with_percentiles` does it give `e50` and `e90`, which a report leaves out."""

    with_percentiles: bool = True

    def outputs(self) -> Fields:
        gaps = floats("ici", "e50", "e90")
        return with_interval("observed_expected") | with_interval("slope") | gaps

    def judge(self, at: AtHorizon, prediction: Predictions) -> Judged:
        risk, fit = prediction.risk_at(at.horizon), self.fit(at, prediction)
        gaps = fit.fitted()
        np.abs(np.subtract(gaps, risk, out=gaps), out=gaps)
        judged = {
            "observed_expected": _ratio(at, risk),
            "slope": fit.slope,
            "ici": Estimate(at.baseline_mean(gaps).value).null_where(*fit.reasons),
        }
        if not self.with_percentiles:
            return judged
        e50, e90 = (null_where(fit.reasons, values) for values in _percentiles(at, gaps))
        return {**judged, "e50": e50, "e90": e90}


def _ratio(at: AtHorizon, risk: Floats) -> Estimate:
    """Alone its error is the exact jackknife. In a comparison it moves as the other means do."""
    expected = at.baseline_mean(risk)
    ratio = at.risk / expected
    paired = (at.cases / expected).but(value=ratio.value, reasons=ratio.reasons, alone=ratio.error)
    ended = not_followed(at.sample.cohort, at.horizon)
    return paired.null_where(*at.no_cases, ended, (expected.value == 0, "every risk is 0"))


def _percentiles(at: AtHorizon, gaps: Floats) -> Matrix:
    cohort, groups, counts = at.sample.cohort, at.sample.risk_sets.groups, NO_FLOATS
    n = cohort.groups.sum(cohort.repeats).round(6) if len(cohort.repeats) else cohort.n
    if len(cohort.repeats) or cohort.roles.has("start"):
        counts = groups.combine([(n / groups.sum(at.baseline_weights), at.baseline_weights)])
    places = np.outer([0.5, 0.9], n - 1)
    return at_places(np.nan_to_num(gaps), Partition.of_segments(groups), counts, places)
