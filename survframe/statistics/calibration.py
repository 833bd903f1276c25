"""Predicted against observed risk: in bins, and as three numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.inputs.levels import Levels
from survframe.inputs.options import whole
from survframe.inputs.time import Horizon
from survframe.inputs.timeline import Timeline
from survframe.kernels.arrays import Floats, Ints
from survframe.kernels.gather import gather
from survframe.kernels.risk_sets import CENSORED
from survframe.kernels.segments import Partition, Segments
from survframe.statistics import intervals
from survframe.statistics.base import (
    COUNT,
    CURVE_END,
    INTERVAL,
    SUMMARY_END,
    Fields,
    Piece,
    Reason,
    floats,
    no_events,
    no_rows,
    note,
    unless,
)
from survframe.statistics.cox_fit import CoxFit, risk_from
from survframe.statistics.horizons import no_cases
from survframe.statistics.masses import exact_ends
from survframe.statistics.predicted import OfPredictions, named, with_interval


def observed_risk(timeline: Timeline, cut: Ints) -> tuple[Floats, Floats]:
    """The Aalen-Johansen risk and its error: with one cause, 1 - Kaplan-Meier and Greenwood's."""
    blocks = timeline.blocks
    groups, survival = blocks.strata, blocks.survival
    counted = timeline.before(cut)[blocks.entries.starts] & (blocks.status < CENSORED)
    hazard = np.where(counted, blocks.mass / blocks.at_risk, 0.0)
    steps = groups.shift(survival, 1.0) * hazard * blocks.is_event
    to_come = groups.cumsum(steps, backward=True) - steps
    effect = np.where(blocks.remaining > 0, (survival * blocks.is_event - to_come) ** 2, 0.0)
    variance = groups.dot(effect, hazard / np.maximum(blocks.remaining, 1))
    return exact_ends(groups.sum(steps)), intervals.root(variance)


def not_followed(cohort: Cohort, horizon: Horizon) -> list[Reason]:
    return [no_rows(cohort), (~cohort.timeline.knows(horizon), "nobody was followed this long")]


@dataclass(frozen=True)
class Calibration(OfPredictions):
    bins: int = 10

    def fields(self, design: Design) -> Fields:
        whole("bins", self.bins, 1, 1_000_000)
        points: Fields = {"bin": COUNT, "size": COUNT, **floats("predicted", "observed")}
        return self.labels(design) | points | INTERVAL | CURVE_END

    def judge(self, cohort: Cohort, horizon: Horizon, columns: Sequence[Column]) -> Piece:
        bins, listing = self._bins(cohort, columns[0])
        binned = replace(cohort, groups=bins)
        timeline, risk = binned.timeline, cohort[columns[0]]
        observed, se = observed_risk(timeline, timeline.cut(horizon.through))
        known = timeline.knows(horizon)
        nobody = listing.sum(known) == 0
        if nobody.any() or not known.all():
            nobody = ~cohort.timeline.knows(horizon)
        observed = unless([(listing.spread(nobody), "")], observed)
        points = {
            "bin": listing.places() + 1,
            "size": binned.n,
            "predicted": bins.sum(risk * cohort.frequency if len(cohort.frequency) else risk)
            / binned.n,
            "observed": observed,
            **intervals.on_logit_scale(observed, se, self.conf_level),
            "note": note(
                (~known, "the bin's follow-up ends before the horizon, and its last risk is kept"),
                *intervals.no_interval(observed, se),
            ),
        }
        reason = note(no_rows(cohort), (nobody, "nobody was followed this long"))
        return Piece({"note": reason}, listing, points)

    def _bins(self, cohort: Cohort, risk: Column) -> tuple[Partition, Segments]:
        """Cut each group at its quantiles. A risk equal to an edge goes below it."""
        levels = Levels.of(cohort[risk], cohort.groups)
        parts, mass = levels.parts, levels.mass(cohort.frequency)
        below = parts.cumsum(mass) - mass
        label = np.ceil(self.bins * below / parts.broadcast(np.maximum(cohort.n - 1, 1))).clip(1)
        opens = label != parts.shift(label, 0.0)
        codes = gather(opens.cumsum(dtype=np.int32) - 1, levels.of_row)
        listing = parts.among(np.flatnonzero(opens))
        return Partition(codes, listing.total, len(cohort)), listing


@dataclass(frozen=True)
class CalibrationSummary(OfPredictions):
    def fields(self, design: Design) -> Fields:
        estimates = floats(*with_interval("observed_expected"), *with_interval("slope"), "ici")
        return self.labels(design) | estimates | SUMMARY_END

    def judge(self, cohort: Cohort, horizon: Horizon, columns: Sequence[Column]) -> Piece:
        levels, timeline = cohort.levels(columns[0]), cohort.timeline
        groups, cut = timeline.groups, timeline.cut(horizon.through)
        risk = timeline.arrange(cohort[columns[0]])
        expected = groups.dot(risk, timeline.weight) / cohort.n
        reasons = [
            *no_events(cohort),
            *not_followed(cohort, horizon),
            no_cases(cohort, cut),
            (expected == 0, "every risk is 0"),
        ]
        ratio, se = (unless(reasons, x / expected) for x in observed_risk(timeline, cut))
        result = named(
            "observed_expected", ratio, intervals.on_log_scale(ratio, se, self.conf_level)
        )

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
