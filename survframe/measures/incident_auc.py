"""The AUC of those who have the event at a time, against dynamic or static controls."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survframe.cached import cached
from survframe.errors import OptionError
from survframe.estimators.cox_fit import DRIFT, CoxFit, cox_of
from survframe.estimators.pairs import later_wins
from survframe.estimators.scores import Score
from survframe.inference.estimate import snap_rounding
from survframe.inference.reasons import Reason, no_events, note, null_where
from survframe.inputs.cohort import Cohort
from survframe.inputs.options import choice, refuse
from survframe.inputs.risk_sets import RiskSets
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.time import Horizon, Time
from survframe.kernels.arrays import Array, Floats, Indices, Ints
from survframe.kernels.rank_tree import Pass, sweep
from survframe.kernels.records import EVENT, SWAMPED, TIME_TOLERANCE
from survframe.kernels.segments import Segments, pick
from survframe.measures.auc import check_controls_after
from survframe.measures.base import FLOAT, SUMMARY_END, TEXT, Fields, ResultRows, Statistic


@dataclass(frozen=True)
class _Incidence:
    """The AUC of one score at the first record of each block.

    A block of events gives that of its own time. Another gives that of a time with no event.
    """

    score: Score
    after: Horizon | None

    @property
    def cohort(self) -> Cohort:
        return self.score.cohort

    @cached
    def _later(self) -> Floats:
        ranks = self.score.ranks
        return later_wins(self.cohort.risk_sets, ranks)

    def _static_placements(self, after: Horizon) -> Floats:
        """The share of the static controls that each record outranks."""
        levels, risk_sets = self.score.distinct, self.cohort.risk_sets
        return levels.to_rows(levels.quantiles(levels.mass(_static_controls(risk_sets, after))))

    @cached
    def by_rank(self) -> Floats:
        wins = self._later if self.after is None else self._static_placements(self.after)
        risk_sets, blocks = self.cohort.risk_sets, self.cohort.risk_sets.blocks
        auc = blocks.records.dot(wins, risk_sets.weight) / blocks.mass
        if self.after is None:
            auc = np.where(blocks.remaining > 0, auc / blocks.remaining, np.nan)
        return snap_rounding(np.where(blocks.is_event, auc, np.nan))

    @cached
    def fit(self) -> CoxFit:
        return cox_of(self.score)

    @cached
    def by_cox(self) -> tuple[Floats, Floats]:
        """With all at risk as cases by their hazard: at each block, and just before it."""
        risk_sets, predictor = self.cohort.risk_sets, self.fit.predictor()
        groups, blocks, weights = risk_sets.groups, risk_sets.blocks, risk_sets.weights
        highest = groups.broadcast(groups.reduce(np.maximum, predictor, 0.0))
        case = weights * np.exp(predictor - highest)

        def onward(values: Floats) -> Floats:
            return groups.cumsum(values, backward=True).take(blocks.records.starts)

        cases = onward(case)
        cases[(blocks.at_risk == 0) | (cases <= 4 * SWAMPED * onward(np.abs(case)))] = np.nan
        if self.after is not None:
            auc = snap_rounding(onward(case * self._static_placements(self.after)) / cases)
            return auc, auc
        # Each record, joining the risk set alone, meets all who are there, and itself.
        alone = np.ones(len(risk_sets) + 1, np.int8)
        passes = Pass(True, weights), Pass(True, case)
        beaten, beating = (one.wins for one in sweep(groups, alone, self.score.ranks, *passes))
        outranking = groups.cumsum(case, backward=True) - case / 2 - beating
        wins = onward(case * beaten + weights * outranking)
        of_block = blocks.records.dot(case, self._later)
        spared = blocks.strata.shift(wins, 0.0, backward=True) + of_block
        before = snap_rounding(wins / (cases * blocks.at_risk))
        at = np.where(blocks.remaining > 0, spared / (cases * blocks.remaining), np.nan)
        return np.where(blocks.is_event, snap_rounding(at), before), before

    def smooth(self, low: Ints, high: Ints, group: Indices) -> Floats:
        """The mean AUC by rank of the events from record `low` up to `high`."""
        blocks, known = self.cohort.risk_sets.blocks, np.isfinite(self.by_rank)
        first = blocks.strata.starts[group]
        low, high = (blocks.records.starts.searchsorted(ends) for ends in (low, high))

        def between(values: Floats) -> Floats:
            running = blocks.strata.cumsum(np.where(known, values, 0.0))
            through, before = (pick(running, end - 1, end > first, 0.0) for end in (high, low))
            return np.subtract(through, before)

        return snap_rounding(between(blocks.mass * self.by_rank) / between(blocks.mass))


@dataclass(frozen=True, kw_only=True)
class IncidentAuc(Statistic):
    method: tuple[str, ...]
    bandwidth: Time | None
    controls_after: Horizon | None

    def fields(self, roles: ColumnRoles) -> Fields:
        scale = roles.scale
        for method in self.method:
            choice("method", method, ("rank", "cox"))
        if "rank" not in self.method:
            refuse("with method='cox', which is smooth already", bandwidth=self.bandwidth)
        if (
            self.bandwidth is not None
            and not 0 <= scale.amount("bandwidth", self.bandwidth) < np.inf
        ):
            raise OptionError(
                f"`bandwidth` is {self.bandwidth!r}. Give a finite distance from 0 up."
            )
        check_controls_after(self.controls_after, self.times)
        labels: Fields = {"score": TEXT, "method": TEXT, "time": scale.type_at(self.times)}
        return labels | {"auc": FLOAT} | SUMMARY_END

    def compute(self, cohort: Cohort) -> Sequence[ResultRows]:
        scale, results = cohort.roles.scale, []
        for column in cohort.roles["score"]:
            rows = cohort.complete_cases(column)
            incidence = _Incidence(Score(rows, column, rows[column]), self.controls_after)
            for method in self.method:
                amounts = (scale.amount("times", horizon.given) for horizon in self.times)
                at_times = [self._at(incidence, method, amount) for amount in amounts]
                results += at_times or [self._curve(incidence, method)]
        return results

    def _curve(self, incidence: _Incidence, method: str) -> ResultRows:
        auc = incidence.by_rank if method == "rank" else incidence.by_cox[0]
        risk_sets = incidence.cohort.risk_sets
        blocks, shown = risk_sets.blocks, risk_sets.blocks.is_event
        if incidence.after is not None:
            is_early = risk_sets.before(risk_sets.until(incidence.after))
            shown = shown & is_early[blocks.records.starts]
        events = np.flatnonzero(shown)
        times, time = blocks.strata.among(events), risk_sets.time[blocks.records.starts[events]]
        auc = auc[events]
        if method == "rank" and self.bandwidth is not None:
            auc = self._smooth_curve(incidence, times, time)
        reasons = _reasons(incidence, method)
        auc = null_where([(times.spread(holds), text) for holds, text in reasons], auc)
        lacking = _why_null(incidence, auc, blocks.records.starts[events], times.ids())
        points = {"time": time, "auc": auc, "note": note(*lacking)}
        ending = [*reasons, (times.sizes == 0, "no events by the horizon")]
        return ResultRows(_columns(incidence, method, ending), times, points)

    def _smooth_curve(self, incidence: _Incidence, times: Segments, time: Array) -> Floats:
        risk_sets, scale = incidence.cohort.risk_sets, incidence.cohort.roles.scale
        width = scale.amount("bandwidth", self.bandwidth)
        if scale.is_float:
            reach = width + (2e-7 if scale.is_float32 else TIME_TOLERANCE) * np.abs(time)
            before, through = np.nextafter(time - reach, -np.inf), time + reach
        else:
            reach = min(int(width), 2**61)
            before, through = time - reach - 1, time + reach
        group = times.ids()
        low, high = risk_sets.search(before, group), risk_sets.search(through, group)
        return incidence.smooth(low, _no_later(incidence, high, group), group)

    def _at(self, incidence: _Incidence, method: str, amount: float) -> ResultRows:
        risk_sets, scale = incidence.cohort.risk_sets, incidence.cohort.roles.scale
        is_smooth = method == "rank" and self.bandwidth is not None
        width = scale.amount("bandwidth", self.bandwidth) if is_smooth else 0
        low = risk_sets.first_after(scale.horizon_at(amount - width).before)
        high = risk_sets.first_after(scale.horizon_at(amount + width).through)
        reasons, group = _reasons(incidence, method), np.arange(len(low), dtype=np.int32)
        reasons.append((low == risk_sets.groups.ends, "nobody was followed this long"))
        if method == "cox":
            block = risk_sets.blocks.records.starts.searchsorted(low)
            at, before = (
                pick(x, block, low < risk_sets.groups.ends, np.nan) for x in incidence.by_cox
            )
            auc = np.where(high > low, at, before)
        else:
            auc = incidence.smooth(low, _no_later(incidence, high, group), group)
            events = np.flatnonzero(risk_sets.status == EVENT)
            is_empty = events.searchsorted(low) == events.searchsorted(high)
            where = "within the bandwidth" if is_smooth else "at this time: set bandwidth"
            reasons.append((is_empty, f"no event {where}"))
        reasons += _why_null(incidence, auc, low, group)
        columns = {"time": scale.horizon_at(amount).value, "auc": null_where(reasons, auc)}
        return ResultRows(columns | _columns(incidence, method, reasons))


def _static_controls(risk_sets: RiskSets, after: Horizon) -> Floats:
    return risk_sets.weights * ~risk_sets.before(risk_sets.passing(after))


def _no_later(incidence: _Incidence, high: Ints, group: Indices) -> Ints:
    """Keep static controls from being cases."""
    if incidence.after is None:
        return high
    return np.minimum(high, incidence.cohort.risk_sets.until(incidence.after)[group])


def _why_null(incidence: _Incidence, auc: Floats, records: Ints, group: Indices) -> list[Reason]:
    """Tell a lack of controls, at the blocks that start at `records`, from a loss of digits."""
    risk_sets, is_null = incidence.cohort.risk_sets, np.isnan(auc)
    if not (risk_sets.has_late_entry and is_null.any()):
        return [(is_null, "no controls")]
    if incidence.after is None:
        blocks = risk_sets.blocks
        block = blocks.records.starts.searchsorted(records).clip(max=len(blocks.mass) - 1)
        controls = np.where(blocks.is_event, blocks.remaining, blocks.at_risk)[block]
    else:
        controls = risk_sets.groups.sum(_static_controls(risk_sets, incidence.after))[group]
    return [(is_null & (controls == 0), "no controls"), (is_null, DRIFT)]


def _reasons(incidence: _Incidence, method: str) -> list[Reason]:
    return [*no_events(incidence.cohort), *([incidence.fit.reason()] if method == "cox" else [])]


def _columns(incidence: _Incidence, method: str, reasons: list[Reason]) -> dict[str, object]:
    labels = {"score": incidence.score.column.label, "method": method}
    return {**labels, **incidence.cohort.counts, "note": note(*reasons)}
