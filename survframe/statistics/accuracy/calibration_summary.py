"""Calibration in three numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.inputs.levels import Levels
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import Floats
from survframe.kernels.segments import Segments
from survframe.statistics import intervals
from survframe.statistics.accuracy.calibration import observed_risk
from survframe.statistics.accuracy.predicted import OfPredictions, named, with_interval
from survframe.statistics.base import (
    HORIZON_END,
    Fields,
    Piece,
    floats,
    no_events,
    not_followed,
    note,
    unless,
)
from survframe.statistics.horizons import Sides, no_cases
from survframe.statistics.models.cox_fit import CoxFit, risk_from


@dataclass(frozen=True)
class CalibrationSummary(OfPredictions):
    def fields(self, design: Design) -> Fields:
        estimates = floats(*with_interval("observed_expected"), *with_interval("slope"), "ici")
        return self.labels(design) | estimates | HORIZON_END

    def judge(self, cohort: Cohort, horizon: Horizon, columns: Sequence[Column]) -> Piece:
        levels, timeline = cohort.levels(columns[0]), cohort.timeline
        groups, cut = timeline.groups, timeline.cut(horizon.through)
        risk = timeline.arrange(cohort[columns[0]])
        expected = groups.dot(risk, timeline.weight) / cohort.n
        reasons = [
            *no_events(cohort),
            not_followed(cohort, horizon),
            no_cases(cohort, cut),
            (expected == 0, "every risk is 0"),
        ]
        ratio, se = (unless(reasons, x / expected) for x in observed_risk(timeline, cut))
        result = named(
            "observed_expected", ratio, intervals.on_log_scale(ratio, se, self.conf_level)
        )

        result |= Sides.at(cohort, *[timeline.passing(horizon)] * 2).counts

        x, counted = _log_hazard(risk), timeline.before(cut).astype(np.float64)
        certain = groups.sum(np.isinf(x)) > 0
        reasons.append(
            (certain, "a risk of exactly 0 or 1 has no log-log, so there is no slope or ICI")
        )
        line = CoxFit.of(cohort, x[None].copy(), time_weight=counted)
        no_slope = [*reasons, line.reason(), (line.aliased[:, 0], "the risks do not vary")]
        slope, slope_se = unless(no_slope, line.coef[:, 0]), np.sqrt(line.covariance[:, 0, 0])
        result |= named("slope", slope, intervals.plain(slope, slope_se, self.conf_level))

        curved = np.stack([x, _spline_term(x, groups, _knots(cohort, levels))])
        spline = CoxFit.of(cohort, curved, time_weight=counted)
        smooth = risk_from(spline.predictor() + groups.broadcast(spline.log_hazard_at(cut)))
        no_ici = [*reasons, spline.reason("the spline fit")]
        ici = unless(no_ici, groups.dot(np.abs(smooth - risk), timeline.weight) / cohort.n)
        return Piece(
            result | {"ici": ici, "note": note(*no_slope, *no_ici, intervals.no_spread(se))}
        )


def _log_hazard(risk: Floats) -> Floats:
    log_hazard: Floats = np.log(-np.log1p(-risk))
    return log_hazard


def _knots(cohort: Cohort, levels: Levels) -> list[Floats]:
    """Harrell's: the 10th, 50th and 90th percentiles, or the fifth from each end below 100 rows."""
    n, mass = cohort.n, levels.mass(cohort.timeline.weight)
    outer = np.where((n < 100) & (n > 9), 4.0, 0.1 * (n - 1))
    knots = []
    for place in (outer, 0.5 * (n - 1), n - 1 - outer):
        low, high = (
            _log_hazard(levels.order_statistic(mass, f(place))) for f in (np.floor, np.ceil)
        )
        knots.append(low + (place - np.floor(place)) * (high - low))
    return knots


def _spline_term(x: Floats, groups: Segments, knots: list[Floats]) -> Floats:
    """The one curved term of a restricted cubic spline. Without three distinct knots, none."""
    first, middle, last = (groups.broadcast(knot) for knot in knots)

    def cube(knot: Floats) -> Floats:
        over: Floats = np.maximum(x - knot, 0)
        return over * over * over

    outer = (cube(middle) * (last - first) - cube(last) * (middle - first)) / (last - middle)
    return np.where((first < middle) & (middle < last), cube(first) - outer, 0.0)
