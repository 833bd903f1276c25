"""The cumulative/dynamic AUC at every event time, and its mean over time."""

from dataclasses import dataclass

import numpy as np

from survframe.errors import OptionError
from survframe.estimators.auc_curves import dynamic_curve, recursive_curve, static_curve
from survframe.estimators.sample import AtHorizon, Sample
from survframe.estimators.scores import Predictions
from survframe.inference import intervals
from survframe.inference.estimate import Estimate, snap_rounding
from survframe.inference.reasons import no_events, note
from survframe.inputs.options import refuse
from survframe.inputs.predictions import Model
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.time import NO_HORIZON, Horizon
from survframe.kernels.arrays import Array, Floats, Ints
from survframe.kernels.records import COMPETING, EVENT
from survframe.kernels.segments import Segments
from survframe.measures.auc import Auc, check_controls_after
from survframe.measures.base import INTERVAL, Fields, ResultRows
from survframe.measures.measure import Judged, Measure, Target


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
        if not set(self.method) <= {"ipcw", "cd1"} or self.censoring == "cox":
            raise OptionError(
                "The AUC at every event time exists only by method 'ipcw' or 'cd1', with "
                f"censoring='km'. Give `times`{instead}."
            )
        refuse("without `times`", risk=roles.has("risk"))

    def curve(self, at: AtHorizon, prediction: Predictions) -> tuple[Segments, Ints, Floats]:
        """Each group's event times, the first record that passes each, and the AUC there."""
        score = prediction.score
        score.ranks  # noqa: B018 - sorts the score beside the time
        risk_sets = at.sample.risk_sets
        events = risk_sets.event_starts()
        if at.horizon is not NO_HORIZON:
            events = events[risk_sets.before(at.cut)[events]]
        times, cuts = risk_sets.groups.among(events), risk_sets.block_ends(events)
        if self.method == ("cd1",):
            auc = recursive_curve(score, self.as_published)[cuts - 1]
        else:
            auc = (static_curve if self.controls_after else dynamic_curve)(at, score, times, cuts)
        last = times.spread(at.control_cut) if self.controls_after else cuts
        auc[last == times.broadcast(risk_sets.groups.ends)] = np.nan
        return times, cuts, auc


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

    def judge(self, at: AtHorizon, prediction: Predictions) -> Judged:
        (times, cuts, auc), cohort = self.curve(at, prediction), at.sample.cohort
        points = {
            "time": cohort.risk_sets.time[cuts - 1],
            "auc": auc,
            **_counts(at, times, cuts),
            "note": note(
                (np.isnan(auc), "nobody is followed past the horizon"), intervals.outside(auc)
            ),
        }
        reason = note(*no_events(cohort), (times.sizes == 0, "no events by the horizon"))
        return ResultRows({**dict.fromkeys(INTERVAL), "note": reason}, times, points)


def _counts(at: AtHorizon, times: Segments, cuts: Ints) -> dict[str, Array]:
    cohort, risk_sets = at.sample.cohort, at.sample.risk_sets
    groups, copies = risk_sets.groups, risk_sets.arrange(cohort.frequency)

    def so_far(status: int) -> Floats:
        chosen = risk_sets.status == status
        return groups.cumsum(chosen * copies if len(copies) else chosen).take(cuts - 1)

    if at.controls_after:
        return {"n_cases": so_far(EVENT), "n_controls": times.spread(at.counts["n_controls"])}
    gone = (
        groups.cumsum(copies).take(cuts - 1)
        if len(copies)
        else cuts - times.broadcast(groups.starts)
    )
    controls = times.broadcast(cohort.n) - gone
    return {
        "n_cases": so_far(EVENT),
        "n_controls": controls + so_far(COMPETING) if at.counts_competing else controls,
    }


class IntegratedAuc(_OverTime):
    main = "integrated_auc"
    is_analytic = False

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
        sample = at.sample
        if self.tau is not None:
            times, cuts, auc = self.curve(at, prediction)
            built_up = sample.risk_sets.groups.cumsum(sample.censoring.cases)[cuts - 1]
            rises = built_up - times.shift(built_up, 0.0)
            mean = Estimate(times.dot(auc, rises) / times.sum(rises))
        else:
            earlier = np.zeros(sample.cohort.groups.count)
            total = Estimate(earlier)
            for horizon in self.times:
                area = self.area(Auc.setting(self, sample, horizon), prediction)
                risk = sample.incidence(horizon).value
                total, earlier = total + (area * (risk - earlier)).zero_where(risk == earlier), risk
            mean = total / earlier
        mean = mean.but(value=snap_rounding(mean.value), subjects=at.subjects)
        return {"integrated_auc": mean.null_where(*at.one_sided)}
