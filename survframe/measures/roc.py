"""The ROC curve at a horizon."""

from dataclasses import dataclass

import numpy as np

from survframe.errors import OptionError
from survframe.estimators.sample import AtHorizon
from survframe.estimators.scores import Predictions
from survframe.inference.reasons import any_reason, note
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.arrays import Floats, empty
from survframe.kernels.segments import Segments, pick
from survframe.measures.auc import ONE_SIDED, Auc
from survframe.measures.base import CURVE_END, Fields, ResultRows, floats
from survframe.measures.measure import Judged
from survframe.measures.points import check_points, thin


@dataclass(frozen=True, kw_only=True)
class Roc(Auc):
    ending = CURVE_END

    points: int | None = None

    def check(self, roles: ColumnRoles) -> None:
        super().check(roles)
        check_points(self.points)
        for method in {"vl1", "cd1"}.intersection(self.method):
            raise OptionError(f"`method` is {method!r}, which is not the area under any ROC curve.")
        if self.as_published and "vl2" in self.method:
            raise OptionError(
                "With `as_published`, 'vl2' is not the area under any ROC curve. Use 'cd2'."
            )

    def outputs(self) -> Fields:
        return floats("threshold", "tpr", "fpr")

    def judge(self, at: AtHorizon, prediction: Predictions) -> Judged:
        score = prediction.score_at(at.horizon)
        case, control, failures = self.masses(at, prediction)
        parts = score.distinct.parts
        above = [parts.cumsum(mass, backward=True) for mass in (case, control)]
        del case, control  # Each is as long as the curve.
        totals = [pick(sums, parts.starts, parts.sizes > 0, 0.0) for sums in above]
        defined = np.isfinite(1 / totals[0]) & np.isfinite(totals[0] / totals[1])
        reasons = [*at.one_sided, *failures, (~defined, ONE_SIDED)]

        # A curve has one point more than distinct scores: its first, above them all.
        curves = Segments.of_sizes(parts.sizes + 1)
        self.refuse_large(np.minimum(curves.sizes, self.points or np.inf).sum())
        rows, chosen = thin(curves, self.points, any_reason(reasons))
        level = np.subtract(rows.broadcast(parts.ends + curves.starts), chosen, out=chosen)
        origins = rows.starts[rows.sizes > 0]

        def read(values: Floats, origin: float) -> Floats:
            taken = values.take(level, mode="clip", out=empty(len(level), values.dtype))
            taken[origins] = origin
            return taken

        highest = np.inf if score.cohort.roles.higher == "risk" else -np.inf
        points = {
            "threshold": read(score.as_given(score.distinct.values), highest),
            "tpr": read(above[0], 0.0),
            "fpr": read(above[1], 0.0),
        }
        points["tpr"] /= rows.broadcast(totals[0])
        points["fpr"] /= rows.broadcast(totals[1])
        return ResultRows({"note": note(*reasons)}, rows, points)
