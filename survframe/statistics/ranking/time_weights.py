"""How much each event time counts."""

from collections.abc import Sequence
from dataclasses import dataclass

from survframe.inputs.cohort import Cohort
from survframe.inputs.design import Design
from survframe.statistics.base import (
    COUNT,
    CURVE_END,
    TEXT,
    Fields,
    Piece,
    Statistic,
    floats,
    no_events,
    note,
)
from survframe.statistics.weights import (
    PETO,
    check_weights,
    time_weight,
)


@dataclass(frozen=True)
class TimeWeights(Statistic):
    weights: tuple[str, ...]

    def fields(self, design: Design) -> Fields:
        check_weights(self.weights, design)
        values = floats("survival", "censoring", "time_weight", "share")
        labels: Fields = {"weight": TEXT, "time": design.scale.type, "n_risk": COUNT}
        return labels | values | CURVE_END

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        timeline = cohort.timeline
        events = timeline.event_starts()
        listing = timeline.groups.among(events)
        curves = {
            "time": timeline.time[events],
            "n_risk": timeline.at_risk()[events],
            "survival": timeline.survival_before()[events],
            "censoring": 1 / timeline.factor(*PETO)[events],
        }
        columns, pieces = {**cohort.counts, "note": note(*no_events(cohort))}, []
        for weight in self.weights:
            weights = time_weight(timeline, weight)[events]
            share = weights / listing.broadcast(listing.sum(weights))
            points = curves | {"time_weight": weights, "share": share}
            pieces.append(Piece({"weight": weight, **columns}, listing, points))
        return pieces
