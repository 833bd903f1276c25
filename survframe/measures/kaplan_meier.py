"""The Kaplan-Meier curve, its median, and the cumulative incidence."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from survframe.estimators.product_limit import ProductLimit
from survframe.inference import intervals
from survframe.inference.estimate import FEW_SUBJECTS, has_few_clusters
from survframe.inference.reasons import COLLAPSE, Reason, no_rows, not_followed, note, null_where
from survframe.inputs.cohort import Cohort
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.arrays import Floats, Ints, Mask
from survframe.kernels.segments import pick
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


class KaplanMeier(Statistic):
    of_incidence: ClassVar[bool] = False
    name: ClassVar[str] = "survival"
    exits: ClassVar[tuple[str, ...]] = ("n_events", "n_censored")

    def fields(self, roles: ColumnRoles) -> Fields:
        counts: Fields = dict.fromkeys(("n_risk", *self.exits), COUNT)
        time = roles.scale.type_at(self.times)
        return {"time": time, **counts, self.name: FLOAT, **INTERVAL, **CURVE_END}

    def compute(self, cohort: Cohort) -> Sequence[ResultRows]:
        curve = ProductLimit.of(cohort, of_incidence=self.of_incidence)
        if self.times:
            return self.at_horizons(cohort, curve, has_few_clusters(cohort.positive_weight))
        exits = {name: curve.exits[name] for name in self.exits}
        points = {"time": curve.time, "n_risk": curve.n_risk, **exits}
        columns = {"n_missing": cohort.n_missing, "note": note(no_rows(cohort))}
        return [ResultRows(columns, curve.times, points | self._describe(curve.estimate, curve.se))]

    def at_horizons(self, cohort: Cohort, curve: ProductLimit, has_few: Mask) -> list[ResultRows]:
        risk_sets, times = curve.counted, curve.times
        totals = np.stack([times.cumsum(curve.exits[name]) for name in self.exits], axis=1)
        at_risk, earlier, results = risk_sets.at_risk(), np.zeros(len(self.exits)), []
        for horizon in self.times:
            passed = curve.records.searchsorted(risk_sets.until(horizon))
            reasons = [no_rows(cohort), not_followed(cohort.positive_weight, horizon)]
            estimate = times.before(curve.estimate, passed, 0.0 if self.of_incidence else 1.0)
            se = times.before(curve.se, passed, 0.0)
            few = has_few & (se > 0), FEW_SUBJECTS
            so_far = times.before(totals, passed, 0.0)
            exits, earlier = (so_far - earlier).T, so_far
            columns = {
                "time": horizon.value,
                "n_risk": risk_sets.record_at(at_risk, risk_sets.first_after(horizon.before), 0.0),
                **dict(zip(self.exits, exits, strict=True)),
                **self._describe(
                    null_where(reasons, estimate), null_where(reasons, se), *reasons, few
                ),
                "n_missing": cohort.n_missing,
            }
            results.append(ResultRows(columns))
        return results

    def _describe(self, estimate: Floats, se: Floats, *reasons: Reason) -> dict[str, object]:
        at_zero = estimate == 0, "the curve is 0, so there is no interval"
        return {
            self.name: estimate,
            **intervals.of_curve(estimate, se, self.conf_level),
            "note": note(
                *reasons, (np.isnan(estimate), COLLAPSE), intervals.no_spread(se), at_zero
            ),
        }


class CumulativeIncidence(KaplanMeier):
    of_incidence, name = True, "incidence"
    exits = ("n_events", "n_competing", "n_censored")


class MedianSurvival(Statistic):
    def fields(self, roles: ColumnRoles) -> Fields:
        time = roles.scale.type if roles.scale.is_duration else FLOAT
        return {"median": time, "conf_low": time, "conf_high": time, **SUMMARY_END}

    def compute(self, cohort: Cohort) -> Sequence[ResultRows]:
        curve, risk_sets = ProductLimit.of(cohort), cohort.positive_weight.risk_sets
        band = intervals.of_curve(curve.estimate, curve.se, self.conf_level)
        median, low, high = (
            _time_of_half(curve, values)
            for values in (curve.estimate, band["conf_low"], band["conf_high"])
        )
        has_collapsed = risk_sets.collapse < risk_sets.strata.ends
        reason = note(
            no_rows(cohort),
            (np.isnan(median + low + high) & has_collapsed, COLLAPSE),
            (np.isnan(median), "the curve does not fall to a half"),
            (np.isnan(low + high), "a confidence limit of the curve does not fall to a half"),
        )
        limits = {"median": median, "conf_low": low, "conf_high": high}
        return [ResultRows({**limits, **cohort.counts, "note": reason})]


def _time_of_half(curve: ProductLimit, values: Floats) -> Floats:
    """When values first reach a half: the middle of the stretch, if they rest there."""
    times = curve.times

    def first_below(level: float) -> Ints:
        found = np.append(np.flatnonzero(values < level), times.total)
        return found[found.searchsorted(times.starts)]

    reaches, passes = first_below(0.5 + _AT_A_HALF), first_below(0.5 - _AT_A_HALF)
    time, exists = curve.time.astype(np.float64, copy=False), reaches < times.ends
    last = times.starts + times.sum(~np.isnan(curve.estimate)).astype(np.int64)
    ends = pick(time, np.minimum(np.minimum(passes, last), times.ends - 1), exists, np.nan)
    middle: Floats = (pick(time, reaches, exists, np.nan) + ends) / 2
    return middle
