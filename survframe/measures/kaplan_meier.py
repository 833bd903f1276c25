"""The Kaplan-Meier curve and its median."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from survframe.inference import intervals
from survframe.inference.reasons import COLLAPSE, Reason, no_rows, not_followed, note, null_where
from survframe.inputs.cohort import Cohort
from survframe.inputs.risk_sets import RiskSets
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.arrays import Array, Floats, Ints, empty
from survframe.kernels.product_limit import tabulate
from survframe.kernels.records import ENTRY, NEW_TIME
from survframe.kernels.segments import Segments, pick
from survframe.measures.base import (
    COUNT,
    CURVE_END,
    FLOAT,
    INTERVAL,
    SUMMARY_END,
    Fields,
    ResultRows,
    Statistic,
)

_AT_A_HALF = 2.0**-26


@dataclass(frozen=True)
class Curve:
    """The curve at each group's distinct times of exit, and where on the risk sets those start."""

    times: Segments
    records: Ints
    time: Array
    n_risk: Ints
    n_events: Ints
    n_censored: Ints
    survival: Floats
    se: Floats

    @classmethod
    def of(cls, risk_sets: RiskSets) -> Self:
        records = np.flatnonzero(risk_sets.run_starts[:-1] == NEW_TIME)
        if risk_sets.has_late_entry:
            records = records[np.logical_or.reduceat(risk_sets.status != ENTRY, records)]
        times = risk_sets.strata.among(records)
        n_risk, n_events, n_censored = (empty(len(records), np.int64) for _ in range(3))
        table = (n_risk, n_events, n_censored, empty(len(records)), empty(len(records)))
        rows = (risk_sets.strata.offsets, risk_sets.status, risk_sets.weight)
        tabulate(times.offsets, records, *(*rows, *table))
        if risk_sets.has_late_entry:
            lost = records >= times.spread(risk_sets.collapse)
            table[3][lost] = table[4][lost] = np.nan
        is_untied = len(records) == len(risk_sets)
        return cls(times, records, risk_sets.time if is_untied else risk_sets.time[records], *table)


def _no_interval(survival: Floats, se: Floats) -> list[Reason]:
    at_zero = survival == 0, "the curve is 0, so there is no interval"
    return [(np.isnan(survival), COLLAPSE), intervals.no_spread(se), at_zero]


class KaplanMeier(Statistic):
    def fields(self, roles: ColumnRoles) -> Fields:
        counts: Fields = dict.fromkeys(("n_risk", "n_events", "n_censored"), COUNT)
        time = roles.scale.type_at(self.times)
        return {"time": time, **counts, "survival": FLOAT, **INTERVAL, **CURVE_END}

    def compute(self, cohort: Cohort) -> Sequence[ResultRows]:
        curve = Curve.of(cohort.risk_sets)
        if self.times:
            return self._at_horizons(cohort, curve)
        points = {
            **vars(curve),
            **intervals.of_curve(curve.survival, curve.se, self.conf_level),
            "note": note(*_no_interval(curve.survival, curve.se)),
        }
        columns = {"n_missing": cohort.n_missing, "note": note(no_rows(cohort))}
        return [ResultRows(columns, curve.times, points)]

    def _at_horizons(self, cohort: Cohort, curve: Curve) -> list[ResultRows]:
        risk_sets, times = cohort.risk_sets, curve.times
        totals = np.stack([times.cumsum(curve.n_events), times.cumsum(curve.n_censored)], axis=1)
        at_risk, earlier, results = risk_sets.at_risk(), np.zeros((times.count, 2)), []
        for horizon in self.times:
            passed = curve.records.searchsorted(risk_sets.first_after(horizon.through))
            reasons = [no_rows(cohort), not_followed(cohort, horizon)]
            survival = null_where(reasons, times.before(curve.survival, passed, 1.0))
            se = null_where(reasons, times.before(curve.se, passed, 0.0))
            so_far = times.before(totals, passed, 0.0)
            (n_events, n_censored), earlier = (so_far - earlier).T, so_far
            columns = {
                "time": horizon.value,
                "n_risk": risk_sets.record_at(at_risk, risk_sets.first_after(horizon.before), 0.0),
                "n_events": n_events,
                "n_censored": n_censored,
                "survival": survival,
                **intervals.of_curve(survival, se, self.conf_level),
                "n_missing": cohort.n_missing,
                "note": note(*reasons, *_no_interval(survival, se)),
            }
            results.append(ResultRows(columns))
        return results


class MedianSurvival(Statistic):
    def fields(self, roles: ColumnRoles) -> Fields:
        time = roles.scale.type if roles.scale.is_duration else FLOAT
        return {"median": time, "conf_low": time, "conf_high": time, **SUMMARY_END}

    def compute(self, cohort: Cohort) -> Sequence[ResultRows]:
        risk_sets = cohort.risk_sets
        curve = Curve.of(risk_sets)
        band = intervals.of_curve(curve.survival, curve.se, self.conf_level)
        median, low, high = (
            _time_of_half(curve, values)
            for values in (curve.survival, band["conf_low"], band["conf_high"])
        )
        reason = note(
            no_rows(cohort),
            (
                np.isnan(median + low + high) & (risk_sets.collapse < risk_sets.strata.ends),
                COLLAPSE,
            ),
            (np.isnan(median), "the curve does not fall to a half"),
            (np.isnan(low + high), "a confidence limit of the curve does not fall to a half"),
        )
        limits = {"median": median, "conf_low": low, "conf_high": high}
        return [ResultRows({**limits, **cohort.counts, "note": reason})]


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
