"""The cumulative/dynamic AUC at every event time, and its mean over time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Any

import numpy as np
from scipy import special

from survframe.errors import OptionError
from survframe.estimators.auc_curves import (
    area_curve,
    curve_counts,
    rises,
    summed_area,
    summed_rises,
)
from survframe.estimators.controls import Study
from survframe.estimators.recursion import recursive_curve
from survframe.estimators.sample import AtHorizon, Sample
from survframe.estimators.scores import Predictions, Score
from survframe.estimators.steps import Steps
from survframe.inference import intervals
from survframe.inference.estimate import Estimate, add_up, snap_rounding
from survframe.inference.reasons import no_events, note
from survframe.inputs.options import refuse
from survframe.inputs.predictions import Model
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.time import NO_HORIZON, Horizon
from survframe.kernels.arrays import Floats, Ints
from survframe.measures.auc import UNPAIRED, Auc, check_controls_after
from survframe.measures.base import INTERVAL, Fields, ResultRows
from survframe.measures.judging import Target
from survframe.measures.measure import Judged, Measure


@dataclass(frozen=True, kw_only=True)
class _OverTime(Auc):
    """One row, or one curve, for all of time up to `tau` or the last of `times`."""

    takes_binary = False

    tau: Horizon | None = None

    def labels(self, roles: ColumnRoles) -> Fields:
        return Measure.labels(self, roles)

    def targets(self, models: tuple[Model, ...]) -> list[Target]:
        return Measure.targets(self, models)

    def setting(self, sample: Sample, horizon: Horizon) -> AtHorizon:
        end = self.tau or (self.times[-1] if self.times else self.controls_after or NO_HORIZON)
        return super().setting(sample, end)

    def check_whole_curve(self, roles: ColumnRoles, instead: str) -> None:
        if not set(self.method) <= {"ipcw", "cd1"} or self.censoring != "km":
            raise OptionError(
                "The AUC at every event time exists only by method 'ipcw' or 'cd1', with "
                f"censoring='km'. Give `times`{instead}."
            )
        refuse("without `times`", risk=roles.has("risk"))

    def values(self, at: AtHorizon, score: Score, steps: Steps) -> Floats:
        if self.method == ("ipcw",):
            return area_curve(Study(at, score.ranks, steps))
        is_followed = steps.last + 1 < steps.times.broadcast(steps.risk_sets.groups.ends)
        return np.where(is_followed, recursive_curve(score, self.as_published)[steps.last], np.nan)

    def steps(self, at: AtHorizon, since: Ints, until: Ints) -> Steps:
        sample = at.sample
        steps, _ = sample.cohort.side_by_side(
            lambda: Steps.of(sample.risk_sets, since, until), lambda: sample.censoring.cases
        )
        return steps


class AucCurve(_OverTime):
    def check(self, roles: ColumnRoles) -> None:
        self.check_whole_curve(roles, "")
        super().check(roles)
        refuse(
            "for the whole curve, which has no errors. Give `times`",
            cluster=roles.has("cluster"),
            n_boot=self.n_boot != 0,
            seed=self.seed != 0,
            conf_level=self.conf_level != Auc.conf_level,
        )

    def labels(self, roles: ColumnRoles) -> Fields:
        return super().labels(roles) | {"time": roles.scale.type}

    def label(self, target: Target) -> dict[str, object]:
        return Measure.label(self, target)

    def setting(self, sample: Sample, horizon: Horizon) -> AtHorizon:
        return super().setting(replace(sample, with_errors=False), horizon)

    def judge(self, at: AtHorizon, prediction: Predictions) -> Judged:
        prediction.score.ranks  # noqa: B018 - sorts the score beside the time
        steps = self.steps(at, at.sample.risk_sets.strata.starts, at.cut)
        auc, times = self.values(at, prediction.score, steps), steps.times
        has_strata = at.sample.cohort.roles.has("strata")
        unknown = UNPAIRED if has_strata else "nobody is followed past the horizon"
        if steps.risk_sets.has_late_entry:
            unknown += ", or nobody was at risk for a while"
        points = {
            "time": steps.time,
            "auc": auc,
            **curve_counts(at, steps),
            "note": note((np.isnan(auc), unknown), intervals.outside(auc)),
        }
        reason = note(*no_events(at.sample.cohort), (times.sizes == 0, "no events by the horizon"))
        return ResultRows({**dict.fromkeys(INTERVAL), "note": reason}, times, points)


class IntegratedAuc(_OverTime):
    main = "integrated_auc"

    @property
    def is_analytic(self) -> bool:
        return super().is_analytic and not self.n_boot

    def check(self, roles: ColumnRoles) -> None:
        if (self.tau is None) != bool(self.times):
            raise OptionError(
                "Give either `tau`, to average over every event time up to it, or `times`, "
                "to average over those horizons."
            )
        if self.tau is not None:
            self.check_whole_curve(roles, " in place of `tau`")
            check_controls_after(self.controls_after, (self.tau,))
        super().check(roles)

    def judge(self, at: AtHorizon, prediction: Predictions) -> Judged:
        """Weight the AUC at each time by the risk that has built up since the time before."""
        mean = (self._over_events if self.tau else self._over_horizons)(at, prediction)
        mean = mean.but(value=snap_rounding(mean.value), subjects=self._subjects(at))
        return {"integrated_auc": mean.null_where(*at.one_sided)}

    def compare(self, settings: Sequence[AtHorizon], predictions: Sequence[Predictions]) -> Judged:
        """A difference rests on the few early cases that two models place apart: always widen."""
        judged: Any = super().compare(settings, predictions)
        return {self.main: judged[self.main].but(subjects=self._subjects(settings[0], always=True))}

    def _subjects(self, at: AtHorizon, *, always: bool = False) -> Floats:
        """A case counts at all later times. Over m equal rises, Kish's share is m / (2m - H(m))."""
        m = len(self.times) or at.counts["n_cases"]
        harmonic = special.digamma(m + 1) + np.euler_gamma
        return at.subjects_over(self.times, m / (2 * m - harmonic), always=always)

    def _over_events(self, at: AtHorizon, prediction: Predictions) -> Estimate:
        if not prediction.model.score.grid:
            prediction.score.ranks  # noqa: B018 - sorts the score beside the time

        def term(score: Score, since: Ints, until: Ints) -> Estimate:
            steps = self.steps(at, since, until)
            if self.method == ("ipcw",):
                return summed_area(Study(at, score.ranks, steps))
            return Estimate(steps.times.dot(self.values(at, score, steps), rises(at, steps)))

        total = add_up(starmap(term, prediction.rankings(at.cut)))
        unpaired = np.isnan(total.value), f"at some event time, {UNPAIRED}"
        return total.noting(unpaired, *prediction.off_grid(at.cut)) / summed_rises(at)

    def _over_horizons(self, at: AtHorizon, prediction: Predictions) -> Estimate:
        sample = at.sample
        marginal = Sample(sample.cohort.without("censoring"), None, sample.with_errors)

        def terms() -> Iterator[Estimate]:
            earlier: Estimate | float = 0.0
            for horizon in self.times:
                area = self.area(Auc.setting(self, sample, horizon), prediction)
                risk = marginal.at(horizon).cases
                rise, earlier = risk - earlier, risk
                yield (area * rise).zero_where(rise.value == 0)

        return add_up(terms()) / marginal.at(at.horizon).cases
