"""Predicted against observed risk, in bins."""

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
from survframe.statistics.accuracy.predicted import OfPredictions
from survframe.statistics.base import (
    COUNT,
    CURVE_END,
    INTERVAL,
    Fields,
    Piece,
    Reason,
    floats,
    no_rows,
    note,
    unless,
)
from survframe.statistics.discrimination.masses import exact_ends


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
