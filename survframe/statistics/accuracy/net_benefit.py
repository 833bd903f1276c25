"""The net benefit of treating those whose risk reaches a threshold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.inputs.options import number
from survframe.inputs.time import Horizon
from survframe.kernels.segments import Segments
from survframe.statistics.accuracy.predicted import OfPredictions, as_precise_as
from survframe.statistics.base import (
    CURVE_END,
    Fields,
    Piece,
    floats,
    no_rows,
    not_followed,
    note,
    unless,
)
from survframe.statistics.discrimination.neighbours import Windows


@dataclass(frozen=True)
class NetBenefit(OfPredictions):
    thresholds: tuple[float, ...] = ()

    def fields(self, design: Design) -> Fields:
        for threshold in self.thresholds:
            if threshold != 0:
                number("thresholds", threshold, 0, 1)
        return (
            self.labels(design) | floats("risk_threshold", "net_benefit", "treat_all") | CURVE_END
        )

    def judge(self, cohort: Cohort, horizon: Horizon, columns: Sequence[Column]) -> Piece:
        levels, timeline = cohort.levels(columns[0]), cohort.timeline
        given = np.unique(np.array(self.thresholds or np.arange(1, 100) / 100, float))
        rows = Segments.of_sizes(np.full(cohort.groups.count, len(given)))
        threshold, group = np.tile(given, rows.count), rows.ids()
        just_below = np.nextafter(as_precise_as(columns[0], threshold), -1)
        low, high = levels.search(levels.values, just_below, group), levels.parts.ends[group]
        treated, cut = Windows(timeline, levels, group, low, high), timeline.cut(horizon.through)
        share = treated.total(levels.mass(timeline.weight)) / rows.spread(cohort.n)
        survival, odds = treated.survival(cut), threshold / (1 - threshold)

        reasons = [no_rows(cohort), not_followed(cohort, horizon)]
        overall = rows.spread(unless(reasons, timeline.observed(cut).survival))
        short = (share > 0) & (survival > 0) & (treated.past(timeline.cut(horizon.before)) == 0)
        points = {
            "risk_threshold": threshold,
            "net_benefit": np.where(
                np.isnan(overall), np.nan, share * (1 - survival - survival * odds) + 0.0
            ),
            "treat_all": 1 - overall - overall * odds,
            "note": note(
                (short, "follow-up of the treated ends early, and their last risk is kept")
            ),
        }
        return Piece({"note": note(*reasons)}, rows, points)
