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
from survframe.kernels.gather import gather, invert
from survframe.kernels.segments import Partition, Segments
from survframe.statistics import intervals
from survframe.statistics.accuracy.predicted import OfPredictions
from survframe.statistics.base import (
    COUNT,
    CURVE_END,
    INTERVAL,
    Fields,
    Piece,
    floats,
    no_rows,
    not_followed,
    note,
    unless,
)
from survframe.statistics.discrimination.masses import exact_ends


def observed_risk(timeline: Timeline, cut: Ints) -> tuple[Floats, Floats]:
    """The risk of the event by a cut, and its standard error."""
    _, risk, variance = timeline.observed(cut)
    return exact_ends(risk), intervals.root(variance)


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
        # Asking about whole groups costs another sort, and is needless if every bin gets there.
        ended = [] if known.all() else [not_followed(cohort, horizon)]
        observed = unless([(listing.spread(holds), text) for holds, text in ended], observed)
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
        reason = note(no_rows(cohort), *ended)
        return Piece({"note": reason}, listing, points)

    def _bins(self, cohort: Cohort, risk: Column) -> tuple[Partition, Segments]:
        """Cut each group at its quantiles. A risk equal to an edge goes below it."""
        levels, n = Levels.of(cohort[risk], cohort.groups), cohort.n
        parts = levels.parts
        # More bins than rows would only repeat edges.
        counts = np.minimum(self.bins, n).astype(np.int64)
        tops = Segments.of_sizes(counts)
        group = tops.ids()
        places = np.floor((tops.places() + 1) * tops.spread(n - 1) / tops.spread(counts))
        rising = parts.cumsum(levels.mass(cohort.frequency))
        last_levels = np.unique(levels.search(rising, places, group))
        bins = Segments(levels.rows.offsets[np.append(0, last_levels + 1)])
        codes = gather(bins.ids(), invert(levels.order))
        return Partition(codes, bins.count, len(cohort)), parts.among(last_levels)
