"""Predicted against observed risk, as a smooth curve."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from survframe.estimators.cox_fit import risk_from
from survframe.estimators.recalibration import log_hazard_of
from survframe.estimators.sample import AtHorizon
from survframe.estimators.scores import Predictions
from survframe.inference.intervals import quantile
from survframe.inference.reasons import no_rows, note
from survframe.inputs.options import whole
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.arrays import Floats, Ints
from survframe.kernels.segments import Segments
from survframe.measures.base import CURVE_END, Fields, ResultRows, floats, with_interval
from survframe.measures.calibration_summary import Recalibrated
from survframe.measures.measure import Judged


@dataclass(frozen=True, kw_only=True)
class CalibrationCurve(Recalibrated):
    """`grid` is the number of points in each group, and their risks, once they are fixed."""

    main = "observed"
    ending = CURVE_END

    points: int = 100
    grid: tuple[Ints, Floats] | None = None

    def check(self, roles: ColumnRoles) -> None:
        super().check(roles)
        whole("points", self.points, 2, 1_000_000)

    def outputs(self) -> Fields:
        return floats("predicted") | with_interval("observed", main=True) | floats("share")

    def for_replicates(self, rows: ResultRows) -> Self:
        assert rows.rows is not None
        return replace(self, grid=(rows.rows.sizes, rows.points["predicted"]))

    def judge(self, at: AtHorizon, prediction: Predictions) -> Judged:
        if self.grid is None:
            rows, points = self._even_grid(at, prediction.risk_at(at.horizon))
        else:
            copies = at.sample.cohort.groups.count // len(self.grid[0])
            rows = Segments.of_sizes(np.tile(self.grid[0], copies))
            points = {"predicted": np.tile(self.grid[1], copies)}
        observed = self.fit(at, prediction).curve(rows, log_hazard_of(points["predicted"]))
        ending = {"note": note(no_rows(at.sample.cohort))}
        return ResultRows(ending, rows, {**points, "observed": observed})

    def _written(self, judged: Mapping[str, Any]) -> dict[str, Any]:
        """Intervals are on the scale of the fit. On the logit they cover too seldom near 1."""
        columns = super()._written(judged)
        if "se" not in columns:
            return columns
        risk, se = columns["observed"], columns["se"] + 0 * columns["conf_low"]
        centre = log_hazard_of(risk)
        margin = quantile(self.conf_level) * se / (np.exp(centre) * (1 - risk))
        low, high = risk_from(centre - margin), risk_from(centre + margin)
        return columns | {"conf_low": low, "conf_high": high}

    def _even_grid(self, at: AtHorizon, risk: Floats) -> tuple[Segments, dict[str, Floats]]:
        """Points from each group's least risk to its greatest, and the share nearest to each."""
        groups, weights = at.sample.risk_sets.groups, at.baseline_weights
        least, most = (groups.reduce(end, risk, np.nan) for end in (np.minimum, np.maximum))
        rows = Segments.of_sizes(np.where(least < most, self.points, least == most))
        self.refuse_large(rows.total)
        along = rows.places() / (self.points - 1)
        predicted = rows.broadcast(least) * (1 - along) + rows.broadcast(most) * along
        spacing = np.where(least < most, most - least, 1.0) / (self.points - 1)
        # A risk halfway between two points goes to the upper, whatever the rounding.
        steps = (risk - groups.broadcast(least)) / groups.broadcast(spacing) + (0.5 + 1e-9)
        nearest = steps.astype(np.int64) + groups.broadcast(rows.starts)
        mass = np.bincount(nearest, weights, rows.total)
        return rows, {"predicted": predicted, "share": mass / rows.broadcast(rows.sum(mass))}
