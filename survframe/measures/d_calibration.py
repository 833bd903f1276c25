"""D-calibration: whether events come where along their predicted curves they should."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from survframe.errors import DataError
from survframe.estimators.curves import Curves
from survframe.estimators.sample import Sample
from survframe.estimators.scores import Predictions
from survframe.inference.reasons import no_rows, note, null_where
from survframe.inputs.numbers import ROUNDING
from survframe.inputs.options import flag, whole
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.arrays import Array, Floats, Matrix
from survframe.kernels.curves import count_in_bins
from survframe.kernels.records import EVENT
from survframe.kernels.segments import Segments
from survframe.measures.base import COUNT, MOST_POINTS, Fields, ResultRows, floats
from survframe.measures.measure import Judged, Measure

_MOST_BINS = 1_000
_LEAST_VARIANCE = 5


@dataclass(frozen=True, kw_only=True)
class DCalibration(Measure[Sample]):
    takes_curves = True

    bins: int = 10
    as_published: bool = False
    detail: bool = False

    def check(self, roles: ColumnRoles) -> None:
        whole("bins", self.bins, 2, _MOST_BINS)
        flag("as_published", self.as_published)
        flag("detail", self.detail)
        for (model,) in roles.models:
            model.score.require_curve("the test")

    def outputs(self) -> Fields:
        detail = {"bin": COUNT, **floats("observed", "expected")} if self.detail else {}
        return detail | floats("statistic", "df", "p_value")  # In pandas, a count cannot be null.

    def judge(self, sample: Sample, prediction: Predictions) -> Judged:
        cohort, groups = sample.cohort, sample.cohort.groups.count
        if groups * self.bins > MOST_POINTS:
            raise DataError(f"The groups have over {MOST_POINTS:,} bins in all. Use fewer `bins`.")
        (observed, expected, variance), last, fall = self._count(prediction.curves)
        if self.as_published:
            observed = self._spread(prediction.curves, last)
            expected = np.outer(cohort.n, np.full(self.bins, 1 / self.bins))
            statistic = ((observed - expected) ** 2 / expected).sum(axis=1)
            df = np.full(groups, self.bins - 1.0)
        else:
            statistic, df = _joined_chi_square(observed - expected, variance)
        reasons = [no_rows(cohort), (df == 0, "too few events are expected for the test")]
        test = {"statistic": statistic, "df": df, "p_value": special.chdtrc(df, statistic)}
        falls = fall > ROUNDING, "a risk that falls was held at its highest so far"
        test = {name: null_where(reasons, values) for name, values in test.items()}
        columns = test | {"note": note(*reasons, falls)}
        if not self.detail:
            return columns
        bins = np.tile(np.arange(1, self.bins + 1), groups)
        points = {"bin": bins, "observed": observed.ravel(), "expected": expected.ravel()}
        return ResultRows(columns, Segments.of_sizes(np.full(groups, self.bins)), points)

    def _count(self, curves: Curves) -> tuple[tuple[Matrix, Matrix, Matrix], Floats, Floats]:
        """The sums of each bin, each record's risk when it left, and each group's worst fall."""
        risk_sets, grid = curves.cohort.risk_sets, curves.prediction.grid
        groups, since, opens = risk_sets.groups, risk_sets.groups.starts, 0.0
        observed, expected, variance = np.zeros((3, groups.count, self.bins))
        sums = (observed, expected, variance)
        held, fall = np.zeros(len(risk_sets)), np.zeros(groups.count)
        rows = (risk_sets.time.astype(np.float64), risk_sets.status, risk_sets.weight)
        for time, risks in zip(grid, curves.risks(grid, risk_sets.order), strict=True):
            until, closes = risk_sets.until(time), float(time.value)
            cuts = (since, risk_sets.first_after(time.before), until)
            stretch = (risks, opens, closes, curves.is_linear)
            count_in_bins(*(groups.offsets, *cuts, *rows, *stretch, held, fall, *sums))
            since, opens = until, closes
        return sums, held, fall

    def _spread(self, curves: Curves, last: Floats) -> Array:
        """Haider's counts: a censored row is shared evenly among the risks that it had left."""
        risk_sets, bins = curves.cohort.risk_sets, self.bins
        is_within = risk_sets.before(risk_sets.until(curves.prediction.grid[-1]))
        ended = (is_within & (risk_sets.status == EVENT)) | (last == 1)
        place = (np.arange(1, bins) / bins).searchsorted(last)
        density = np.where(ended, 0.0, risk_sets.weights / (1 - last))
        own = np.where(ended, risk_sets.weights, density * ((place + 1) / bins - last))
        cell = risk_sets.groups.ids().astype(np.int64) * bins + place
        cells = risk_sets.groups.count * bins
        counts, later = (
            np.bincount(cell, x, cells).reshape(-1, bins) * 1.0 for x in (own, density / bins)
        )
        counts[:, 1:] += later.cumsum(axis=1)[:, :-1]
        return counts


def _joined_chi_square(gap: Matrix, variance: Matrix) -> tuple[Floats, Floats]:
    """Join bins from the top down until each has enough variance. The rest joins the last made."""
    statistic, df = np.zeros((2, len(gap)))
    made, running = np.zeros((2, 2, len(gap)))
    for added in np.stack([gap, variance]).transpose(2, 0, 1)[::-1]:
        running += added
        is_full = running[1] >= _LEAST_VARIANCE
        statistic += np.where(is_full & (df > 0), made[0] ** 2 / made[1], 0.0)
        made, running, df = np.where(is_full, running, made), running * ~is_full, df + is_full
    made += running
    return statistic + made[0] ** 2 / made[1], df
