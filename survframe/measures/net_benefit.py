"""The net benefit of treating those whose risk reaches a threshold."""

from dataclasses import dataclass

import numpy as np

from survframe.estimators.decisions import over_thresholds
from survframe.estimators.sample import AtHorizon
from survframe.estimators.scores import Predictions
from survframe.inference.estimate import Estimate
from survframe.inputs.options import number
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.arrays import Floats
from survframe.kernels.segments import Segments
from survframe.measures.base import CURVE_END, Fields, ResultRows, floats, with_interval
from survframe.measures.measure import AtHorizons, Judged


def net_benefit[Share: (Estimate, Floats)](
    true_positives: Share, false_positives: Share, threshold: Floats
) -> Share:
    return true_positives - false_positives * (threshold / (1 - threshold))


@dataclass(frozen=True, kw_only=True)
class NetBenefit(AtHorizons):
    main = "net_benefit"
    ending = CURVE_END

    thresholds: tuple[float, ...] = ()

    def check(self, roles: ColumnRoles) -> None:
        for threshold in self.thresholds:
            if threshold != 0:
                number("thresholds", threshold, 0, 1)

    def outputs(self) -> Fields:
        return (
            floats("risk_threshold") | with_interval("net_benefit", main=True) | floats("treat_all")
        )

    def judge(self, at: AtHorizon, prediction: Predictions) -> Judged:
        cohort = at.sample.cohort
        thresholds = np.array(sorted({*self.thresholds}) or np.arange(1, 100) / 100, float)
        rows = Segments.of_sizes(np.full(cohort.groups.count, len(thresholds)))
        self.refuse_large(rows.total)
        benefit = over_thresholds(at, prediction.score_at(at.horizon), thresholds, net_benefit)

        threshold, overall = np.tile(thresholds, rows.count), at.risk
        risk = rows.spread(overall.value)
        unknown = [(rows.spread(holds), text) for holds, text in overall.reasons]
        points = {
            "risk_threshold": threshold,
            "net_benefit": benefit.null_where(*unknown),
            "treat_all": net_benefit(risk, 1 - risk, threshold),
        }
        return ResultRows({}, rows, points)
