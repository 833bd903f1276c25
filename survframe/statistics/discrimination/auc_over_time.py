"""The cumulative/dynamic AUC at every event time, and its mean over time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from survframe.errors import OptionError
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.inputs.options import refuse
from survframe.inputs.time import Horizon, Time
from survframe.kernels.arrays import Floats, Ints
from survframe.kernels.risk_sets import COMPETING, EVENT
from survframe.kernels.segments import Segments
from survframe.statistics import intervals
from survframe.statistics.base import (
    HORIZON_END,
    INTERVAL,
    TEXT,
    Fields,
    Piece,
    Statistic,
    floats,
    no_events,
    note,
    unless,
)
from survframe.statistics.discrimination.auc_curves import dynamic_curve, static_curve
from survframe.statistics.discrimination.auc_estimators import AucOptions, Estimate, Estimators
from survframe.statistics.discrimination.masses import Ipcw, exact_ends
from survframe.statistics.horizons import horizons_of, undefined_at


class Curve(NamedTuple):
    """The AUC at each group's event times. `cuts` are the first entries after those."""

    times: Segments
    cuts: Ints
    auc: Floats


def _check_whole_curve(options: AucOptions, design: Design, instead: str) -> None:
    if not set(options.methods) <= {"ipcw", "cd1"} or options.censoring == "cox":
        raise OptionError(
            "The AUC at every event time exists only by method 'ipcw' or 'cd1', with "
            f"censoring='km'. Give `times`{instead}."
        )
    refuse("without `times`", risk=design.has("risk"))


def _curve(fit: Estimators, method: str, limit: Horizon | None) -> Curve:
    rows = fit.cohort.weighted
    fit.ranks  # noqa: B018 - sorts the score beside the time
    timeline, static = rows.timeline, fit.control_cut()
    events = timeline.event_starts()
    until = static if limit is None else timeline.cut(limit.through)
    if until is not None:
        events = events[timeline.before(until)[events]]
    times, cuts = timeline.groups.among(events), timeline.block_ends(events)
    if method == "cd1":
        auc = fit.recursion[cuts - 1]
    elif static is None:
        auc = dynamic_curve(fit.weights, fit.ranks, times, cuts)
    else:
        auc = static_curve(fit.area, static, times, cuts)
    last = cuts if static is None else times.spread(static)
    auc[last == times.broadcast(timeline.groups.ends)] = np.nan
    return Curve(times, cuts, auc)


@dataclass(frozen=True)
class AucCurve(AucOptions, Statistic):
    def fields(self, design: Design) -> Fields:
        _check_whole_curve(self, design, "")
        self.check(design, ())
        refuse(
            "for the whole curve, which has no errors. Give `times`",
            cluster=design.has("cluster"),
            n_boot=self.bootstrap.n_boot != 0,
            seed=self.bootstrap.seed != 0,
            conf_level=self.conf_level != AucOptions.conf_level,
        )
        labels: Fields = {"score": TEXT, "method": TEXT, "time": design.scale.type}
        return labels | floats("auc") | INTERVAL | HORIZON_END

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        fits = (Estimators(self, cohort.having(score), score) for score in cohort.design["score"])
        return [_curve_piece(fit, method) for fit in fits for method in self.methods]


def _sides(fit: Estimators, times: Segments, cuts: Ints, control_cuts: Ints) -> dict[str, Floats]:
    rows = fit.cohort.weighted
    timeline, copies = rows.timeline, rows.timeline.arrange(rows.frequency)
    groups = timeline.groups

    def so_far(status: int, cuts: Ints) -> Floats:
        chosen = timeline.status == status
        return groups.cumsum(chosen * copies if len(copies) else chosen).take(cuts - 1)

    if len(copies):
        controls = times.broadcast(rows.n) - groups.cumsum(copies).take(control_cuts - 1)
    else:
        controls = times.broadcast(groups.ends) - control_cuts
    if len(fit.weights.competing):
        controls = controls + so_far(COMPETING, control_cuts)
    return {"n_cases": so_far(EVENT, cuts), "n_controls": controls}


def _curve_piece(fit: Estimators, method: str) -> Piece:
    cohort, (times, cuts, auc) = fit.cohort, _curve(fit, method, None)
    columns: dict[str, object] = {
        "score": fit.score.label,
        "method": method,
        **dict.fromkeys(map(str, INTERVAL)),
        **cohort.counts,
        "note": note(*no_events(cohort), (times.sizes == 0, "no events by the horizon")),
    }
    static = fit.control_cut()
    points = {
        **_sides(fit, times, cuts, cuts if static is None else times.spread(static)),
        "time": cohort.weighted.timeline.time[cuts - 1],
        "auc": auc,
        "note": note(
            (np.isnan(auc), "nobody is followed past the horizon"), intervals.outside(auc)
        ),
    }
    return Piece(columns, times, points)


@dataclass(frozen=True)
class IntegratedAuc(AucOptions, Statistic):
    tau: Time | None = None

    def fields(self, design: Design) -> Fields:
        if (self.tau is None) == (self.times is None):
            raise OptionError(
                "Give either `tau`, to average over every event time up to it, or `times`, "
                "to average over those horizons."
            )
        if self.times is None:
            _check_whole_curve(self, design, " in place of `tau`")
        self.check(design, self._horizons(design))
        self.bootstrap.check(design, needed=True, alone=True)
        return {"score": TEXT, "method": TEXT} | floats("integrated_auc") | INTERVAL | HORIZON_END

    def _horizons(self, design: Design) -> tuple[Horizon, ...]:
        if self.tau is None:
            return horizons_of(design, self.times)
        return (design.scale.horizon("tau", self.tau),)

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        design = cohort.design
        return [
            piece
            for score, risks in zip(design["score"], self.own_risks(design), strict=True)
            for piece in self._of_score(cohort.having(score, *risks.values()), score, risks)
        ]

    def _of_score(self, cohort: Cohort, score: Column, risks: dict[Horizon, Column]) -> list[Piece]:
        def estimates(rows: Cohort) -> list[Estimate]:
            fit = Estimators(self, rows, score)
            return [self._integrate(fit, method, risks) for method in self.methods]

        errors = self.bootstrap.errors(
            cohort.weighted,
            [score, *risks.values()],
            lambda again: [estimate.auc for estimate in estimates(again)],
            len(self.methods),
        )
        sides = Estimators(self, cohort, score).sides(self._horizons(cohort.design)[-1])
        return [
            Piece(
                {
                    **sides.counts,
                    "score": score.label,
                    "method": method,
                    "integrated_auc": auc,
                    **intervals.on_logit_scale(auc, se, self.conf_level, sides.few),
                    **cohort.counts,
                    "note": note(
                        *reasons,
                        intervals.too_few(sides.few),
                        *intervals.no_interval(auc, se),
                        *self.bootstrap.reasons(se),
                    ),
                }
            )
            for method, (auc, reasons, _), se in zip(
                self.methods, estimates(cohort), errors, strict=True
            )
        ]

    def _integrate(self, fit: Estimators, method: str, risks: dict[Horizon, Column]) -> Estimate:
        """Weight the AUC at each time by the risk that has built up since the time before."""
        rows, horizons = fit.cohort.weighted, self._horizons(fit.cohort.design)
        timeline, groups = rows.timeline, rows.timeline.groups
        built_up, end = groups.cumsum(Ipcw(rows).case), timeline.passing(horizons[-1])
        reasons = undefined_at(fit.cohort, end, fit.control_cut())
        if self.tau is not None:
            times, cuts, auc = _curve(fit, method, horizons[0])
            total = times.dot(auc, built_up[cuts - 1] - times.shift(built_up[cuts - 1], 0.0))
        else:
            total, earlier = np.zeros((2, groups.count))
            for horizon in horizons:
                so_far = groups.before(built_up, timeline.cut(horizon.through), 0.0)
                auc, failures, _ = fit.estimate(method, horizon, risks.get(horizon))
                total += np.where(so_far > earlier, auc * (so_far - earlier), 0.0)
                reasons += [(holds & (so_far > earlier), text) for holds, text in failures]
                earlier = so_far
        return Estimate(
            unless(reasons, exact_ends(total / groups.before(built_up, end, 0.0))), reasons
        )
