"""The cumulative/dynamic AUC at horizons, by each of its estimators."""

from dataclasses import dataclass

import numpy as np

from survframe.errors import OptionError
from survframe.estimators.areas import area_of_masses, ipcw_area
from survframe.estimators.conditional_risk import check_risk_model, conditional_risk, upper_tails
from survframe.estimators.recursion import recursive_curve
from survframe.estimators.sample import AtHorizon, Sample
from survframe.estimators.scores import Predictions
from survframe.inference.estimate import Estimate, snap_rounding
from survframe.inference.reasons import Reason
from survframe.inputs.options import choice, flag, refuse
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import Floats
from survframe.measures.measure import AtHorizons, Judged

METHODS = ("ipcw", "vl1", "vl2", "cd1", "cd2", "hlp", "hlp_km")
ONE_SIDED = "the risks or weights leave no cases or no controls"
UNPAIRED = "no stratum has both a case and someone followed past the horizon"
_FROM_RISK = {"vl1", "vl2", "cd2"}


@dataclass(frozen=True, kw_only=True)
class Auc(AtHorizons):
    main = "auc"
    variants = "method"
    has_pairs = True

    method: tuple[str, ...] = ("ipcw",)
    risk_model: str | None = None
    span: float | None = None
    as_published: bool = False
    controls: str = "non_cases"
    controls_after: Horizon | None = None

    def check(self, roles: ColumnRoles) -> None:
        for method in self.method:
            choice("method", method, METHODS)
        check_controls(self.controls, roles)
        flag("as_published", self.as_published)
        self._check_risk(roles)
        if not any(self._has_two_forms(roles, method) for method in self.method):
            refuse("here: the estimator has only one form", as_published=self.as_published)
        if set(self.method) != {"ipcw"}:
            refuse(
                "with any method but 'ipcw'",
                competing=roles.coding.has_competing,
                start=roles.has("start"),
                strata=roles.has("strata"),
                controls_after=self.controls_after,
                censoring=self.censoring != "km",
            )
        check_controls_after(self.controls_after, self.times)

    def _has_two_forms(self, roles: ColumnRoles, method: str) -> bool:
        if method == "cd2":
            return not roles.has("risk")
        return method not in ("ipcw", "hlp_km")

    def _check_risk(self, roles: ColumnRoles) -> None:
        uses_neighbours = "hlp" in self.method
        if not _FROM_RISK.intersection(self.method):
            model = None if uses_neighbours and self.risk_model == "nne" else self.risk_model
            refuse(
                "unless a method is 'vl1', 'vl2' or 'cd2'", risk=roles.has("risk"), risk_model=model
            )
            if not uses_neighbours:
                refuse("unless a method uses nearest neighbours", span=self.span)
        check_risk_model(roles, self.risk_model, self.span, needs_neighbours=uses_neighbours)

    @property
    def is_analytic(self) -> bool:
        return self.method == ("ipcw",) and super().is_analytic

    def setting(self, sample: Sample, horizon: Horizon) -> AtHorizon:
        return sample.at(horizon, self.controls_after, event_free=self.controls == "event_free")

    def judge(self, at: AtHorizon, prediction: Predictions) -> Judged:
        return {"auc": self.area(at, prediction)}

    def area(self, at: AtHorizon, prediction: Predictions) -> Estimate:
        (method,), score = self.method, prediction.score_at(at.horizon)
        failures: list[Reason] = []
        if method == "ipcw":
            area = ipcw_area(at, score)
        elif method == "cd1":
            curve = recursive_curve(score, self.as_published)
            area = Estimate(at.sample.risk_sets.groups.before(curve, at.cut, np.nan))
        else:
            case, control, failures = self.masses(at, prediction)
            if method in ("vl1", "vl2"):
                area = Estimate(self._from_predictiveness(at, prediction, case))
            else:
                area = Estimate(area_of_masses(score.distinct.parts, case, control))
        why = UNPAIRED if at.sample.cohort.roles.has("strata") else ONE_SIDED
        undefined = [*at.one_sided, *failures, (~np.isfinite(area.value), why)]
        return area.but(subjects=at.subjects).null_where(*undefined)

    def masses(self, at: AtHorizon, prediction: Predictions) -> tuple[Floats, Floats, list[Reason]]:
        """The case and the control mass of each distinct score, for a method that has a curve."""
        (method,), score = self.method, prediction.score_at(at.horizon)
        distinct, failures = score.distinct, list[Reason]()
        if method == "ipcw":
            return distinct.mass(at.mass * at.is_case), distinct.mass(at.mass * ~at.is_case), []
        if method == "hlp_km":
            above = upper_tails(score).risk(at.cut)
            above *= distinct.parts.cumsum(score.mass, backward=True)
            case = np.subtract(above, distinct.parts.shift(above, 0.0, backward=True), out=above)
        else:
            model = "nne" if method == "hlp" else self.risk_model
            case, failures = conditional_risk(at, prediction, model, self.span, self.as_published)
            case *= score.mass
        return case, score.mass - case, failures

    def _from_predictiveness(self, at: AtHorizon, prediction: Predictions, case: Floats) -> Floats:
        """Viallon and Latouche's equation 4."""
        score, sample = prediction.score_at(at.horizon), at.sample
        parts, size = score.distinct.parts, sample.risk_sets.size
        mean, moment = parts.sum(case) / size, parts.dot(case, score.quantiles) / size
        if self.as_published:
            moment += mean / (2 * sample.cohort.n)
        risk = mean if self.method == ("vl2",) else sample.incidence(at.horizon).value
        return snap_rounding((moment - risk**2 / 2) / (risk * (1 - risk)))


def check_controls(controls: str, roles: ColumnRoles) -> None:
    choice("controls", controls, ("non_cases", "event_free"))
    if not roles.coding.has_competing:
        refuse("without `competing`", controls=controls != "non_cases")


def check_controls_after(after: Horizon | None, horizons: tuple[Horizon, ...]) -> None:
    if after and any(horizon.before >= after.through and horizon != after for horizon in horizons):
        raise OptionError(
            f"`controls_after` is {after.given!r}, which is before a horizon, so a case could also "
            "be a control. Use a later time."
        )
