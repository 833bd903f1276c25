"""The options of the cumulative/dynamic AUC, and its estimators at one horizon."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from survframe.cached import cached
from survframe.errors import OptionError
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.inputs.options import choice, flag, refuse
from survframe.inputs.time import Horizon, Time
from survframe.kernels.arrays import Floats, Ints
from survframe.kernels.sorting import Ranks
from survframe.statistics import intervals
from survframe.statistics.base import Reason, unless
from survframe.statistics.bootstrap import Bootstrap
from survframe.statistics.discrimination.auc_curves import recursive_curve
from survframe.statistics.discrimination.conditional_risk import Scored, check_risk_model
from survframe.statistics.discrimination.masses import Area, Ipcw, IpcwArea, exact_ends
from survframe.statistics.horizons import RiskLayout, Sides, undefined_at

METHODS = ("ipcw", "vl1", "vl2", "cd1", "cd2", "hlp", "hlp_km")
_FROM_RISK = {"vl1", "vl2", "cd2"}


@dataclass(frozen=True)
class AucOptions:
    times: object
    methods: tuple[str, ...] = ("ipcw",)
    risk_model: str | None = None
    risks: RiskLayout = RiskLayout()
    span: float | None = None
    as_published: bool = False
    controls: str = "non_cases"
    controls_after: Time | None = None
    censoring: str = "km"
    bootstrap: Bootstrap = Bootstrap()
    conf_level: float = 0.95

    def check(self, design: Design, horizons: tuple[Horizon, ...]) -> None:
        for method in self.methods:
            choice("method", method, METHODS)
        choice("controls", self.controls, ("non_cases", "event_free"))
        choice("censoring", self.censoring, ("km", "cox"))
        flag("as_published", self.as_published)
        intervals.check_level(self.conf_level)
        self._check_risk(design)
        if not any(self._has_two_forms(design, method) for method in self.methods):
            refuse("here: the estimator has only one form", as_published=self.as_published)
        if set(self.methods) != {"ipcw"}:
            refuse(
                "with any method but 'ipcw'",
                competing=design.coding.has_competing,
                controls_after=self.controls_after,
                censoring=self.censoring != "km",
            )
        if not design.coding.has_competing:
            refuse("without `competing`", controls=self.controls != "non_cases")
        if not design.has("time"):
            refuse(
                "with time=None",
                controls_after=self.controls_after,
                censoring=self.censoring != "km",
            )
        check_controls_after(design, self.controls_after, horizons)

    def _has_two_forms(self, design: Design, method: str) -> bool:
        if method == "cd2":
            return not design.has("risk") and self.risk_model != "cox"
        return method not in ("ipcw", "hlp_km")

    def _check_risk(self, design: Design) -> None:
        uses_neighbours = "hlp" in self.methods
        if not _FROM_RISK.intersection(self.methods):
            refuse(
                "unless a method is 'vl1', 'vl2' or 'cd2'",
                risk=design.has("risk"),
                risk_model=None
                if uses_neighbours and self.risk_model == "nne"
                else self.risk_model,
            )
            if not uses_neighbours:
                refuse("unless a method uses nearest neighbours", span=self.span)
        check_risk_model(design, self.risk_model, self.span, needs_neighbours=uses_neighbours)
        self.own_risks(design)

    def own_risks(self, design: Design) -> list[dict[Horizon, Column]]:
        return risks_of_scores(design, self.risks, self.times)

    def is_analytic(self, method: str) -> bool:
        return method == "ipcw" and self.censoring == "km"


def risks_of_scores(
    design: Design, layout: RiskLayout, times: object
) -> list[dict[Horizon, Column]]:
    """For each score, the user's own risk at each horizon, if any."""
    scores = design["score"]
    if not design.has("risk"):
        return [{} for _ in scores]
    risks = layout.resolve(design, "risk", times)
    if len(risks) != len(scores):
        raise OptionError(
            f"`risk` describes {len(risks)} models and `score` {len(scores)}. Give one entry for "
            "each score: a column, or {horizon: column}."
        )
    return risks


def check_controls_after(design: Design, after: Time | None, horizons: tuple[Horizon, ...]) -> None:
    if after is not None:
        limit = design.scale.horizon("controls_after", after)
        if any(horizon.before >= limit.through and horizon != limit for horizon in horizons):
            raise OptionError(
                f"`controls_after` is {after!r}, which is before a horizon, so a case could also "
                "be a control. Use a later time."
            )


class Estimate(NamedTuple):
    auc: Floats
    reasons: list[Reason]
    influence: Floats | None = None


@dataclass(frozen=True)
class Estimators:
    """Every estimator of one score. They share its sorts and fits."""

    options: AucOptions
    cohort: Cohort
    score: Column

    @cached
    def scored(self) -> Scored:
        return Scored(
            self.cohort.weighted, self.score, self.options.span, self.options.as_published
        )

    @cached
    def weights(self) -> Ipcw:
        given = self.score if self.options.censoring == "cox" else None
        return Ipcw(self.cohort.weighted, given, self.options.controls == "event_free")

    @cached
    def area(self) -> IpcwArea:
        return IpcwArea(
            self.weights, self.cohort.weighted.levels(self.score, lambda: self.weights.case)
        )

    @cached
    def ranks(self) -> Ranks:
        return self.cohort.weighted.ranks(self.score)

    @cached
    def recursion(self) -> Floats:
        ranks, timeline = self.ranks, self.cohort.weighted.timeline
        return recursive_curve(timeline, ranks, as_published=self.options.as_published)

    def control_cut(self) -> Ints | None:
        if (after := self.options.controls_after) is None:
            return None
        limit = self.cohort.design.scale.horizon("controls_after", after)
        return self.cohort.weighted.timeline.passing(limit)

    def _cuts(self, horizon: Horizon) -> tuple[Ints, Ints, list[Reason]]:
        cut, static = self.cohort.weighted.timeline.passing(horizon), self.control_cut()
        reasons = undefined_at(self.cohort, cut, static)
        if self.weights.censoring is not None:
            reasons.append(self.weights.censoring.reason)
        return cut, cut if static is None else static, reasons

    def sides(self, horizon: Horizon) -> Sides:
        cut, static = self.cohort.weighted.timeline.passing(horizon), self.control_cut()
        event_free = self.options.controls == "event_free"
        return Sides.at(self.cohort, cut, cut if static is None else static, event_free=event_free)

    def masses(
        self, method: str, horizon: Horizon, risk: Column | None
    ) -> tuple[Floats, Floats, list[Reason]]:
        """The case and the control mass of each level, for a method that has a curve."""
        scored = self.scored
        levels, (cut, control_cut, reasons) = scored.levels, self._cuts(horizon)
        if method == "ipcw":
            case, control = self.weights.masses(cut, control_cut).write(levels.ordering.segments)
            return levels.mass(case), levels.mass(control), reasons
        if method == "hlp_km":
            above = levels.parts.cumsum(scored.mass, backward=True) * scored.upper_tails.risk(cut)
            case = above - levels.parts.shift(above, 0.0, backward=True)
        else:
            model = "nne" if method == "hlp" else risk or self.options.risk_model
            risks, failures = scored.risk(model, cut)
            case, reasons = scored.mass * risks, reasons + failures
        return case, scored.mass - case, reasons

    def estimate(
        self, method: str, horizon: Horizon, risk: Column | None, *, influence: bool = False
    ) -> Estimate:
        terms = None
        if method == "ipcw":
            area, (cut, control_cut, reasons) = self.area, self._cuts(horizon)
            if influence:
                auc, terms = area.with_influence(cut, control_cut)
            else:
                auc = area.at(cut, control_cut)[0].auc
        elif method == "cd1":
            curve, (cut, _, reasons) = self.recursion, self._cuts(horizon)
            auc = self.cohort.weighted.timeline.groups.before(curve, cut, np.nan)
        else:
            case, control, reasons = self.masses(method, horizon, risk)
            if method in ("vl1", "vl2"):
                auc = self._from_predictiveness(method, horizon, case)
            else:
                auc = Area.of_levels(self.scored.levels.parts, case, control).auc
        reasons.append((~np.isfinite(auc), "the risks or weights leave no cases or no controls"))
        return Estimate(unless(reasons, auc), reasons, terms)

    def _from_predictiveness(self, method: str, horizon: Horizon, case: Floats) -> Floats:
        """Viallon and Latouche's equation 4."""
        scored, rows = self.scored, self.cohort.weighted
        parts, timeline = scored.levels.parts, rows.timeline
        mean, moment = (parts.dot(case, x) / timeline.size for x in (case[:0], scored.quantiles))
        if self.options.as_published:
            moment += mean / (2 * rows.n)
        risk = mean if method == "vl2" else timeline.observed(timeline.cut(horizon.through)).risk
        return exact_ends((moment - risk**2 / 2) / (risk * (1 - risk)))
