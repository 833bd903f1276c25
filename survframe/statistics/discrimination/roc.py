"""The ROC curve at a horizon."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survframe.errors import OptionError
from survframe.inputs.cohort import Cohort
from survframe.inputs.design import Design
from survframe.kernels.arrays import Floats
from survframe.kernels.segments import Segments, pick
from survframe.statistics.base import CURVE_END, TEXT, Fields, Piece, Statistic, floats, note
from survframe.statistics.discrimination.auc import Target, batches
from survframe.statistics.discrimination.auc_estimators import AucOptions, Estimators
from survframe.statistics.horizons import any_reason, check_points, horizons_of, thin, time_field


@dataclass(frozen=True)
class Roc(AucOptions, Statistic):
    points: int | None = None

    def fields(self, design: Design) -> Fields:
        self.check(design, horizons_of(design, self.times))
        check_points(self.points)
        for method in {"vl1", "cd1"}.intersection(self.methods):
            raise OptionError(f"`method` is {method!r}, which is not the area under any ROC curve.")
        if self.as_published and "vl2" in self.methods:
            raise OptionError(
                "With `as_published`, 'vl2' is not the area under any ROC curve. Use 'cd2'."
            )
        labels: Fields = {"score": TEXT, "method": TEXT, **time_field(design, self.times)}
        return labels | floats("threshold", "tpr", "fpr") | CURVE_END

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        design, pieces = cohort.design, []
        for score, risks in zip(design["score"], self.own_risks(design), strict=True):
            for rows, targets in batches(self, cohort.having(score), risks):
                fit = Estimators(self, rows, score)
                pieces += [self._curve(fit, target) for target in targets]
        return pieces

    def _curve(self, fit: Estimators, target: Target) -> Piece:
        case, control, reasons = fit.masses(*target)
        levels, cohort = fit.scored.levels, fit.cohort
        parts = levels.parts
        above = [parts.cumsum(mass, backward=True) for mass in (case, control)]
        totals = [pick(sums, parts.starts, parts.sizes > 0, 0.0) for sums in above]
        defined = np.isfinite(1 / totals[0]) & np.isfinite(totals[0] / totals[1])
        reasons.append((~defined, "the risks or weights leave no cases or no controls"))

        # A curve has one point more than levels: its first, above them all.
        curves = Segments.of_sizes(parts.sizes + 1)
        rows, chosen = thin(curves, self.points, any_reason(reasons))
        level = rows.broadcast(parts.ends + curves.starts) - chosen
        origins = rows.starts[rows.sizes > 0]

        def read(values: Floats, origin: float) -> Floats:
            taken = values.take(level, mode="clip")
            taken[origins] = origin
            return taken

        highest = np.inf if cohort.design.higher == "risk" else -np.inf
        points = {
            "threshold": read(cohort.reported(fit.score, levels.values), highest),
            "tpr": read(above[0], 0.0) / rows.broadcast(totals[0]),
            "fpr": read(above[1], 0.0) / rows.broadcast(totals[1]),
        }
        labels = {"score": fit.score.label, "method": target.method, "time": target.horizon.value}
        return Piece(
            {**labels, "n_missing": cohort.n_missing, "note": note(*reasons)}, rows, points
        )
