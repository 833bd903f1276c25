"""Pool the estimates of groups with random effects, and test whether they differ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from survframe.inputs.cohort import Cohort
from survframe.inputs.design import Design
from survframe.kernels.arrays import Array, Floats
from survframe.statistics import intervals
from survframe.statistics.base import COUNT, INTERVAL, TEXT, Fields, Piece, Statistic, floats, note

_LOGIT = ("concordance", "auc", "integrated_auc", "harrell", "uno")
_LOG = ("observed_expected",)


@dataclass(frozen=True)
class Heterogeneity(Statistic):
    conf_level: float

    @property
    def takes_counts(self) -> bool:
        return False

    def fields(self, design: Design) -> Fields:
        intervals.check_level(self.conf_level)
        test = floats("q") | {"df": COUNT} | floats("p_value", "i_squared", "tau_squared")
        ending: Fields = {"n_groups": COUNT, "n_left_out": COUNT, "note": TEXT}
        return floats("estimate") | INTERVAL | test | ending

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        groups, metric = cohort.groups, _metric_of_groups(cohort)
        scales = [np.isin(metric, _LOGIT), np.isin(metric, _LOG)]
        of_rows = [groups.broadcast(scale) for scale in scales]
        estimate = cohort["estimate"]
        value = np.select(of_rows, [special.logit(estimate), np.log(estimate)], estimate)
        variance = (cohort["se"] / _slope(of_rows, estimate)) ** 2
        usable = np.isfinite(value) & np.isfinite(variance) & (cohort["se"] > 0)
        if (missing := cohort.columns["estimate"].missing) is not None:
            usable &= ~missing

        def total(values: Floats) -> Floats:
            return groups.sum(np.where(usable, values, 0.0))

        count, weight = groups.sum(usable), 1 / variance
        q = total(weight * (value - groups.broadcast(total(weight * value) / total(weight))) ** 2)
        q, df = np.where(count > 1, q, np.nan), np.maximum(count - 1, 0)
        between = np.maximum(q - df, 0) / (total(weight) - total(weight**2) / total(weight))

        weight = 1 / (variance + groups.broadcast(np.where(count > 1, between, 0.0)))
        pooled, se = total(weight * value) / total(weight), total(weight) ** -0.5
        limits = intervals.plain(pooled, se, self.conf_level)
        estimate, low, high = (
            np.select(scales, [special.expit(x), np.exp(x)], x)
            for x in (pooled, limits["conf_low"], limits["conf_high"])
        )
        known = cohort.having(cohort.design.one("se"))
        certain = known.count(known["se"] == 0)
        columns = {
            "estimate": estimate,
            "se": limits["se"] * _slope(scales, estimate),
            "conf_low": low,
            "conf_high": high,
            "q": q,
            "df": df,
            "p_value": special.chdtrc(df, q),
            "i_squared": 1 - df / np.maximum(q, df),
            "tau_squared": between,
            "n_groups": count,
            "n_left_out": cohort.n - count,
            "note": note(
                (count == 0, "no group has a usable standard error"),
                (count == 1, "only one group has a usable standard error"),
                (certain > 0, "groups with an error of 0 are left out, which biases the estimate"),
            ),
        }
        return [Piece(columns)]


def _metric_of_groups(cohort: Cohort) -> Array:
    for key in cohort.design["label"]:
        if key.name == "metric":
            data = cohort.table[key.slot]
            return np.array([data[int(row)].as_py() for row in cohort.groups.examples], object)
    return np.full(cohort.groups.count, cohort.design.one("estimate").label)


def _slope(scales: list[Array], estimate: Floats) -> Floats:
    """How fast an estimate moves with its value on the scale of pooling."""
    return np.select(scales, [estimate * (1 - estimate), estimate], 1.0)
