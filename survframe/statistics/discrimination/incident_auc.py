"""The AUC of those who have the event at a time, against dynamic or static controls."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survframe.cached import cached
from survframe.errors import OptionError
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.inputs.options import choice, refuse
from survframe.inputs.time import Horizon, Time
from survframe.inputs.timeline import Timeline
from survframe.kernels.arrays import Array, Floats, Indices, Ints
from survframe.kernels.rank_tree import sweep
from survframe.kernels.risk_sets import EVENT, SWAMPED, TIME_TOLERANCE
from survframe.kernels.segments import Segments, pick
from survframe.kernels.sorting import Ranks
from survframe.kernels.threads import both
from survframe.statistics.base import (
    FLOAT,
    SUMMARY_END,
    TEXT,
    Fields,
    Piece,
    Reason,
    Statistic,
    no_events,
    note,
    unless,
)
from survframe.statistics.discrimination.auc_estimators import check_controls_after
from survframe.statistics.discrimination.masses import exact_ends
from survframe.statistics.models.cox_fit import DRIFT, CoxFit
from survframe.statistics.ranking.pairs import later_wins


@dataclass(frozen=True)
class _Incidence:
    """The AUC of one score at the first entry of each block.

    A block of events gives that of its own time. Another gives that of a time with no event.
    """

    cohort: Cohort
    score: Column
    after: Horizon | None

    @cached
    def _ranks(self) -> Ranks:
        return self.cohort.ranks(self.score)

    @cached
    def _later(self) -> Floats:
        ranks, timeline = self._ranks, self.cohort.timeline
        return later_wins(timeline, ranks, timeline.weight).wins

    def _static_placements(self, after: Horizon) -> Floats:
        """The share of the static controls that each entry outranks."""
        levels, timeline = self.cohort.levels(self.score), self.cohort.timeline
        return levels.to_rows(levels.quantiles(levels.mass(_static_controls(timeline, after))))

    @cached
    def by_rank(self) -> Floats:
        wins = self._later if self.after is None else self._static_placements(self.after)
        timeline, blocks = self.cohort.timeline, self.cohort.timeline.blocks
        auc = blocks.entries.dot(wins, timeline.weight) / blocks.mass
        if self.after is None:
            auc = np.where(blocks.remaining > 0, auc / blocks.remaining, np.nan)
        return exact_ends(np.where(blocks.is_event, auc, np.nan))

    @cached
    def fit(self) -> CoxFit:
        return CoxFit.of_score(self.cohort, self.score)

    @cached
    def by_cox(self) -> tuple[Floats, Floats]:
        """With all at risk as cases by their hazard: at each block, and just before it."""
        timeline, predictor = self.cohort.timeline, self.fit.predictor()
        groups, blocks, weights = timeline.groups, timeline.blocks, timeline.weights
        highest = groups.broadcast(groups.reduce(np.maximum, predictor, 0.0))
        case = weights * np.exp(predictor - highest)

        def onward(values: Floats) -> Floats:
            return groups.cumsum(values, backward=True).take(blocks.entries.starts)

        cases = onward(case)
        cases[(blocks.at_risk == 0) | (cases <= SWAMPED * onward(np.abs(case)))] = np.nan
        if self.after is not None:
            auc = exact_ends(onward(case * self._static_placements(self.after)) / cases)
            return auc, auc
        # Each entry, joining the risk set alone, meets all who are there, and itself.
        alone, ranks = np.ones(len(timeline) + 1, np.int8), self._ranks
        beaten, beating = both(
            lambda: sweep(groups, alone, ranks, weights, backward=True).wins,
            lambda: sweep(groups, alone, ranks, case, backward=True).wins,
            len(timeline),
        )
        outranking = groups.cumsum(case, backward=True) - case / 2 - beating
        wins = onward(case * beaten + weights * outranking)
        spared = blocks.strata.shift(wins, 0.0, backward=True) + blocks.entries.dot(
            case, self._later
        )
        before = exact_ends(wins / (cases * blocks.at_risk))
        at = np.where(blocks.remaining > 0, spared / (cases * blocks.remaining), np.nan)
        return np.where(blocks.is_event, exact_ends(at), before), before

    def smooth(self, low: Ints, high: Ints, group: Indices) -> Floats:
        """The mean AUC by rank of the events from entry `low` up to `high`."""
        blocks, known = self.cohort.timeline.blocks, np.isfinite(self.by_rank)
        first = blocks.strata.starts[group]
        low, high = (blocks.entries.starts.searchsorted(ends) for ends in (low, high))

        def between(values: Floats) -> Floats:
            running = blocks.strata.cumsum(np.where(known, values, 0.0))
            through, before = (pick(running, end - 1, end > first, 0.0) for end in (high, low))
            return np.subtract(through, before)

        return exact_ends(between(blocks.mass * self.by_rank) / between(blocks.mass))


@dataclass(frozen=True)
class IncidentAuc(Statistic):
    times: object
    methods: tuple[str, ...]
    bandwidth: Time | None
    controls_after: Time | None

    def fields(self, design: Design) -> Fields:
        scale = design.scale
        for method in self.methods:
            choice("method", method, ("rank", "cox"))
        if "rank" not in self.methods:
            refuse("with method='cox', which is smooth already", bandwidth=self.bandwidth)
        if (
            self.bandwidth is not None
            and not 0 <= scale.amount("bandwidth", self.bandwidth) < np.inf
        ):
            raise OptionError(
                f"`bandwidth` is {self.bandwidth!r}. Give a finite distance from 0 up."
            )
        horizons = () if self.times is None else scale.horizons("times", self.times)
        check_controls_after(design, self.controls_after, horizons)
        labels: Fields = {"score": TEXT, "method": TEXT, "time": scale.type_at(self.times)}
        return labels | {"auc": FLOAT} | SUMMARY_END

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        scale, pieces = cohort.design.scale, []
        after = self.controls_after
        limit = None if after is None else scale.horizon("controls_after", after)
        given = {} if self.times is None else scale.as_given("times", self.times)
        for score in cohort.design["score"]:
            incidence = _Incidence(cohort.having(score), score, limit)
            for method in self.methods:
                if self.times is None:
                    pieces.append(self._curve(incidence, method))
                for time in given.values():
                    pieces.append(self._at(incidence, method, scale.amount("times", time)))
        return pieces

    def _curve(self, incidence: _Incidence, method: str) -> Piece:
        auc = incidence.by_rank if method == "rank" else incidence.by_cox[0]
        timeline = incidence.cohort.timeline
        blocks, shown = timeline.blocks, timeline.blocks.is_event
        if incidence.after is not None:
            shown = (
                shown
                & timeline.before(timeline.cut(incidence.after.through))[blocks.entries.starts]
            )
        events = np.flatnonzero(shown)
        times, time = blocks.strata.among(events), timeline.time[blocks.entries.starts[events]]
        auc = auc[events]
        if method == "rank" and self.bandwidth is not None:
            auc = self._smooth_curve(incidence, times, time)
        reasons = _reasons(incidence, method)
        auc = unless([(times.spread(holds), text) for holds, text in reasons], auc)
        lacking = _why_null(incidence, auc, blocks.entries.starts[events], times.ids())
        points = {"time": time, "auc": auc, "note": note(*lacking)}
        ending = [*reasons, (times.sizes == 0, "no events by the horizon")]
        return Piece(_columns(incidence, method, ending), times, points)

    def _smooth_curve(self, incidence: _Incidence, times: Segments, time: Array) -> Floats:
        timeline, scale = incidence.cohort.timeline, incidence.cohort.design.scale
        width = scale.amount("bandwidth", self.bandwidth)
        if scale.is_float:
            reach = width + (2e-7 if scale.is_float32 else TIME_TOLERANCE) * np.abs(time)
            before, through = np.nextafter(time - reach, -np.inf), time + reach
        else:
            reach = min(int(width), 2**61)
            before, through = time - reach - 1, time + reach
        group = times.ids()
        low, high = timeline.search(before, group), timeline.search(through, group)
        return incidence.smooth(low, _no_later(incidence, high, group), group)

    def _at(self, incidence: _Incidence, method: str, amount: float) -> Piece:
        timeline, scale = incidence.cohort.timeline, incidence.cohort.design.scale
        is_smooth = method == "rank" and self.bandwidth is not None
        width = scale.amount("bandwidth", self.bandwidth) if is_smooth else 0
        low = timeline.cut(scale.horizon_at(amount - width).before)
        high = timeline.cut(scale.horizon_at(amount + width).through)
        reasons, group = _reasons(incidence, method), np.arange(len(low), dtype=np.int32)
        reasons.append((low == timeline.groups.ends, "nobody was followed this long"))
        if method == "cox":
            block = timeline.blocks.entries.starts.searchsorted(low)
            at, before = (
                pick(x, block, low < timeline.groups.ends, np.nan) for x in incidence.by_cox
            )
            auc = np.where(high > low, at, before)
        else:
            auc = incidence.smooth(low, _no_later(incidence, high, group), group)
            events = np.flatnonzero(timeline.status == EVENT)
            text = (
                "no event within the bandwidth"
                if is_smooth
                else "no event at this time: set bandwidth"
            )
            reasons.append((events.searchsorted(low) == events.searchsorted(high), text))
        reasons += _why_null(incidence, auc, low, group)
        columns = {"time": scale.horizon_at(amount).value, "auc": unless(reasons, auc)}
        return Piece(columns | _columns(incidence, method, reasons))


def _static_controls(timeline: Timeline, after: Horizon) -> Floats:
    later = ~timeline.before(timeline.cut(after.through))
    return timeline.weights * (later | timeline.censored_at(after))


def _no_later(incidence: _Incidence, high: Ints, group: Indices) -> Ints:
    """Keep static controls from being cases."""
    if incidence.after is None:
        return high
    return np.minimum(high, incidence.cohort.timeline.cut(incidence.after.through)[group])


def _why_null(incidence: _Incidence, auc: Floats, entries: Ints, group: Indices) -> list[Reason]:
    """Tell a lack of controls, at the blocks that start at `entries`, from a loss of digits."""
    timeline, is_null = incidence.cohort.timeline, np.isnan(auc)
    if not (timeline.has_entries and is_null.any()):
        return [(is_null, "no controls")]
    if incidence.after is None:
        blocks = timeline.blocks
        block = blocks.entries.starts.searchsorted(entries).clip(max=len(blocks.mass) - 1)
        controls = np.where(blocks.is_event, blocks.remaining, blocks.at_risk)[block]
    else:
        controls = timeline.groups.sum(_static_controls(timeline, incidence.after))[group]
    return [(is_null & (controls == 0), "no controls"), (is_null, DRIFT)]


def _reasons(incidence: _Incidence, method: str) -> list[Reason]:
    return [*no_events(incidence.cohort), *([incidence.fit.reason()] if method == "cox" else [])]


def _columns(incidence: _Incidence, method: str, reasons: list[Reason]) -> dict[str, object]:
    labels = {"score": incidence.score.label, "method": method}
    return {**labels, **incidence.cohort.counts, "note": note(*reasons)}
