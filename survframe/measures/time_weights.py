"""How much each event time counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survframe.estimators.time_weights import PETO, check_weights, time_weight
from survframe.inference.reasons import no_events, note
from survframe.inputs.cohort import Cohort
from survframe.inputs.roles import ColumnRoles
from survframe.measures.base import COUNT, CURVE_END, TEXT, Fields, ResultRows, Statistic, floats


@dataclass(frozen=True, kw_only=True)
class TimeWeights(Statistic):
    weight: tuple[str, ...]

    def fields(self, roles: ColumnRoles) -> Fields:
        check_weights(self.weight, roles)
        values = floats("survival", "censoring", "time_weight", "share")
        labels: Fields = {"weight": TEXT, "time": roles.scale.type, "n_risk": COUNT}
        return labels | values | CURVE_END

    def compute(self, cohort: Cohort) -> Sequence[ResultRows]:
        risk_sets = cohort.risk_sets
        events = risk_sets.event_starts()
        listing = risk_sets.groups.among(events)
        curves = {
            "time": risk_sets.time[events],
            "n_risk": risk_sets.at_risk()[events].astype(np.int64),
            "survival": risk_sets.survival_before()[events],
            "censoring": 1 / risk_sets.factor(*PETO)[events],
        }
        columns, results = {**cohort.counts, "note": note(*no_events(cohort))}, []
        for weight in self.weight:
            weights = time_weight(risk_sets, weight)[events]
            share = weights / listing.broadcast(listing.sum(weights))
            points = curves | {"time_weight": weights, "share": share}
            results.append(ResultRows({"weight": weight, **columns}, listing, points))
        return results
