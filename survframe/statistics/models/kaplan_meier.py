"""The Kaplan-Meier curve and its median."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from survframe.inputs.cohort import Cohort
from survframe.inputs.design import Design
from survframe.inputs.timeline import Timeline
from survframe.kernels.arrays import Array, Floats, Ints, blank
from survframe.kernels.product_limit import tabulate
from survframe.kernels.risk_sets import ENTRY, NEW_TIME
from survframe.kernels.segments import Segments, pick
from survframe.statistics import intervals
from survframe.statistics.base import (
    COLLAPSE,
    COUNT,
    CURVE_END,
    FLOAT,
    INTERVAL,
    SUMMARY_END,
    Fields,
    Piece,
    Reason,
    Statistic,
    no_rows,
    not_followed,
    note,
    unless,
)

_AT_A_HALF = 2.0**-26


@dataclass(frozen=True)
class Curve:
    """The curve at each group's distinct times of exit, and where on the timeline those start."""

    times: Segments
    entries: Ints
    time: Array
    n_risk: Ints
    n_events: Ints
    n_censored: Ints
    survival: Floats
    se: Floats

    @classmethod
    def of(cls, timeline: Timeline) -> Self:
        entries = np.flatnonzero((timeline.marks[:-1] == NEW_TIME) & (timeline.status != ENTRY))
        times = timeline.strata.among(entries)
        n_risk, n_events, n_censored = (blank(len(entries), np.int64) for _ in range(3))
        table = (n_risk, n_events, n_censored, blank(len(entries)), blank(len(entries)))
        rows = (timeline.strata.offsets, timeline.status, timeline.weight)
        tabulate(times.offsets, entries, *(*rows, *table))
        if timeline.has_entries:
            lost = entries >= times.spread(timeline.collapse)
            table[3][lost] = table[4][lost] = np.nan
        is_untied = len(entries) == len(timeline)
        return cls(times, entries, timeline.time if is_untied else timeline.time[entries], *table)


def survival_interval(survival: Floats, se: Floats, conf_level: float) -> dict[str, Floats]:
    """R's default: symmetric on the log scale, and cut at 1."""
    interval = intervals.on_log_scale(survival, se, conf_level)
    np.minimum(interval["conf_high"], 1.0, out=interval["conf_high"])
    return interval


def _no_interval(survival: Floats, se: Floats) -> list[Reason]:
    at_zero = survival == 0, "the curve is 0, so there is no interval"
    return [(np.isnan(survival), COLLAPSE), intervals.no_spread(se), at_zero]


@dataclass(frozen=True)
class KaplanMeier(Statistic):
    times: object
    conf_level: float

    def fields(self, design: Design) -> Fields:
        intervals.check_level(self.conf_level)
        counts: Fields = dict.fromkeys(("n_risk", "n_events", "n_censored"), COUNT)
        time = design.scale.type_at(self.times)
        return {"time": time, **counts, "survival": FLOAT, **INTERVAL, **CURVE_END}

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        curve = Curve.of(cohort.timeline)
        if self.times is not None:
            return self._at_horizons(cohort, curve)
        points = {
            **vars(curve),
            **survival_interval(curve.survival, curve.se, self.conf_level),
            "note": note(*_no_interval(curve.survival, curve.se)),
        }
        columns = {"n_missing": cohort.n_missing, "note": note(no_rows(cohort))}
        return [Piece(columns, curve.times, points)]

    def _at_horizons(self, cohort: Cohort, curve: Curve) -> list[Piece]:
        timeline, times = cohort.timeline, curve.times
        totals = np.stack([times.cumsum(curve.n_events), times.cumsum(curve.n_censored)], axis=1)
        at_risk, earlier, pieces = timeline.at_risk(), np.zeros((times.count, 2)), []
        for horizon in cohort.design.scale.horizons("times", self.times):
            passed = curve.entries.searchsorted(timeline.cut(horizon.through))
            reasons = [no_rows(cohort), not_followed(cohort, horizon)]
            survival = unless(reasons, times.before(curve.survival, passed, 1.0))
            se = unless(reasons, times.before(curve.se, passed, 0.0))
            so_far = times.before(totals, passed, 0.0)
            (n_events, n_censored), earlier = (so_far - earlier).T, so_far
            columns = {
                "time": horizon.value,
                "n_risk": timeline.entry_at(at_risk, timeline.cut(horizon.before), 0.0),
                "n_events": n_events,
                "n_censored": n_censored,
                "survival": survival,
                **survival_interval(survival, se, self.conf_level),
                "n_missing": cohort.n_missing,
                "note": note(*reasons, *_no_interval(survival, se)),
            }
            pieces.append(Piece(columns))
        return pieces


@dataclass(frozen=True)
class MedianSurvival(Statistic):
    conf_level: float

    def fields(self, design: Design) -> Fields:
        intervals.check_level(self.conf_level)
        time = design.scale.type if design.scale.is_duration else FLOAT
        return {"median": time, "conf_low": time, "conf_high": time, **SUMMARY_END}

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        timeline = cohort.timeline
        curve = Curve.of(timeline)
        band = survival_interval(curve.survival, curve.se, self.conf_level)
        median, low, high = (
            _time_of_half(curve, values)
            for values in (curve.survival, band["conf_low"], band["conf_high"])
        )
        reason = note(
            no_rows(cohort),
            (np.isnan(median + low + high) & (timeline.collapse < timeline.strata.ends), COLLAPSE),
            (np.isnan(median), "the curve does not fall to a half"),
            (np.isnan(low + high), "a confidence limit of the curve does not fall to a half"),
        )
        limits = {"median": median, "conf_low": low, "conf_high": high}
        return [Piece({**limits, **cohort.counts, "note": reason})]


def _time_of_half(curve: Curve, values: Floats) -> Floats:
    """When values first reach a half: the middle of the stretch, if they rest there."""
    times = curve.times

    def first_below(level: float) -> Ints:
        found = np.append(np.flatnonzero(values < level), times.total)
        return found[found.searchsorted(times.starts)]

    reaches, passes = first_below(0.5 + _AT_A_HALF), first_below(0.5 - _AT_A_HALF)
    time, exists = curve.time.astype(np.float64), reaches < times.ends
    last = times.starts + times.sum(~np.isnan(curve.survival)).astype(np.int64)
    ends = pick(time, np.minimum(np.minimum(passes, last), times.ends - 1), exists, np.nan)
    middle: Floats = (pick(time, reaches, exists, np.nan) + ends) / 2
    return middle
