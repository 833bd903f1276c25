"""Pool the estimates of groups with random effects, and test whether they differ."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import special

from survframe.errors import DataError
from survframe.estimators.time_weights import TIME_WEIGHTS
from survframe.inference import intervals, smoothed_errors
from survframe.inference.estimate import FEW_SUBJECTS, root
from survframe.inference.metrics import METRICS, Metric, metric_named
from survframe.inference.random_effects import Fit, Pools
from survframe.inference.reasons import Reason, note, null_where
from survframe.inputs.cohort import Cohort
from survframe.inputs.labels import partition
from survframe.inputs.options import choice, listed, number
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.arrays import Floats, Mask
from survframe.kernels.sorting import cross
from survframe.measures.base import COUNT, INTERVAL, TEXT, Fields, ResultRows, Statistic, floats
from survframe.measures.kinds import Kind

METHODS = ("smoothed", "reml", "dl")
COUNTS = ("n", "n_events", "n_cases", "n_controls", "n_risk")
_THIN = "the groups' errors rest on too few clusters or subjects: merge the groups"
_SMALL = "the groups have too few events for {}: merge them into fewer, larger ones"


class Scales(NamedTuple):
    """Which values are taken to the logit scale, and which to the log scale."""

    logit: Mask
    log: Mask

    def apply(self, x: Floats) -> Floats:
        return np.select(self, [special.logit(x), np.log(x)], x)

    def undo(self, x: Floats) -> Floats:
        return np.select(self, [special.expit(x), np.exp(x)], x)

    def slope(self, x: Floats) -> Floats:
        """How fast an estimate moves with its value on the scale."""
        return np.select(self, [x * (1 - x), x], 1.0)


class Pooled(NamedTuple):
    """What a method finds for each pool, on the metric's scale. The margins are half-widths."""

    fixed: Fit
    centre: Floats
    se: Floats
    margin: Floats
    prediction_margin: Floats
    q: Floats
    p_value: Floats
    i_squared: Floats
    tau_squared: Floats
    reasons: list[Reason]


@dataclass(frozen=True, kw_only=True)
class Heterogeneity(Statistic):
    takes_counts = False

    kind: Kind
    method: str

    def fields(self, roles: ColumnRoles) -> Fields:
        choice("method", self.method, METHODS)
        number("conf_level", self.conf_level, 0, 1)
        test = floats("q") | {"df": COUNT} | floats("p_value", "i_squared", "tau_squared")
        ending: Fields = {"pooled_from": TEXT, "n_groups": COUNT, "n_left_out": COUNT, "note": TEXT}
        prediction = floats("prediction_low", "prediction_high")
        metric: Fields = {"metric": TEXT} if self.kind.estimates else {}
        return metric | floats("estimate") | INTERVAL | test | prediction | ending

    def compute(self, cohort: Cohort) -> Sequence[ResultRows]:
        pooled = []
        for name, prefix in self.kind.prefixes.items():
            if f"{prefix}se" in cohort.columns:
                own = {role: cohort.columns[prefix + role] for role in ("estimate", "se")}
                pooled.append(self._pool(replace(cohort, columns={**cohort.columns, **own}), name))
        _refuse_repeats(cohort)
        return pooled

    def _pool(self, cohort: Cohort, name: str) -> ResultRows:
        metrics = self._metrics(cohort, name)
        scale = np.array(["plain" if x.pooled_plain else x.scale for x in metrics], str)
        scales = Scales(scale == "logit", scale == "log")
        if self.method == "smoothed":
            found = self._smoothed(cohort, scales, metrics)
        else:
            found = self._classical(cohort, scales)
        count, estimate = found.fixed.pools.count, scales.undo(found.centre)
        is_share = np.array([x.pooled_plain and x.null is None for x in metrics], bool)
        is_share &= self.method == "smoothed"
        columns = {
            **({"metric": name} if self.kind.estimates else {}),
            "estimate": estimate,
            "se": found.se * scales.slope(estimate),
            **{name: getattr(found, name) for name in ("q", "p_value", "i_squared", "tau_squared")},
            "df": np.maximum(count - 1, 0),
            "pooled_from": self.kind.method,
            "n_groups": count,
            "n_left_out": cohort.n - count,
            "note": note(
                (count == 0, "no group has a usable standard error"),
                (count == 1, "only one group has a usable standard error"),
                *found.reasons,
            ),
        }
        for start, margin in (("conf", found.margin), ("prediction", found.prediction_margin)):
            for end, sign in (("low", -1), ("high", 1)):
                limit = scales.undo(found.centre + sign * margin)
                columns[f"{start}_{end}"] = np.where(is_share, limit.clip(0, 1), limit)
        return ResultRows(columns)

    def _classical(self, cohort: Cohort, scales: Scales) -> Pooled:
        """Take each group's error as known."""
        value, variance = _on_scale(cohort, scales)
        pools = Pools(cohort.groups, np.isfinite(value + variance) & (variance > 0))
        fixed = Fit(pools, value, variance)
        between = fixed.reml() if self.method == "reml" else fixed.moment(fixed.q)
        fit, quantile = fixed.given(between), np.array(intervals.quantile(self.conf_level))
        se = np.where(pools.count > 0, fit.precision**-0.5, np.nan)
        if self.method == "reml":
            se *= np.sqrt(np.fmax(fit.q / pools.df, pools.count == 1))
            quantile = self._t(pools.df)
        se, certain = root(se**2), cohort.groups.sum(_read(cohort, "se") == 0) > 0
        return Pooled(
            fixed,
            fit.mean,
            se,
            quantile * np.where(se > 0, se, np.nan),
            quantile * np.sqrt(np.where(se > 0, se**2 + between, np.nan)),
            fixed.q,
            special.chdtrc(pools.df, fixed.q),
            between / (between + pools.df / fixed.growth),
            between,
            [
                intervals.no_spread(se),
                (certain, "groups with an error of 0 are left out, which biases the estimate"),
            ],
        )

    def _smoothed(self, cohort: Cohort, scales: Scales, metrics: list[Metric]) -> Pooled:
        # The logit of a small group's C is biased, or infinite. Only the result goes to that scale.
        late = Scales(scales.logit, np.zeros_like(scales.log))
        value, variance = _on_scale(cohort, Scales(late.log, scales.log))
        pools, thin = Pools(cohort.groups, np.isfinite(value + variance)), _rests_on_few(cohort)
        too_thin, is_fitted = pools.mean(thin.astype(float)) > 0.25, _are(metrics, "is_fitted")
        # A few are left out, unless the count of subjects is that of a fit, and tied to its error.
        thin &= pools.usable & ~pools.each(too_thin | is_fitted)
        pools, n, events, tiny = _sizes(cohort, pools.usable & ~thin, metrics)
        uncounted = np.isnan(pools.total(n))
        size = np.where(pools.each(_are(metrics, "is_mean")), n, events)
        size = np.where(pools.each(uncounted), 1 / variance, size)
        slack = np.nan_to_num(np.minimum(1.5 * events**2 / n**3, 0.1))
        has_error = pools.each(pools.total(variance) > 0) & (size > 0) & (size < np.inf)
        pools = Pools(pools.parts, pools.usable & has_error)
        smooth = smoothed_errors.smooth(pools, variance, size, slack, is_fitted)
        fixed = Fit(pools, value, smooth.variance)
        between = fixed.moment(fixed.q)
        fit = fixed.given(between)
        sandwich, df = fit.sandwich()
        se = root(np.where(pools.count == 1, 1 / fit.precision, sandwich))

        # Counts miss weights, but the error of a C shows how few events it rests on.
        slope = late.slope(fit.mean)
        implied = pools.each(np.where(scales.logit, 0.5 * slope, np.nan)) / smooth.variance
        events = np.where(implied < events / 2, implied, events)
        events = np.where(pools.each(uncounted), implied / 4, events)
        unknown = uncounted & ~scales.logit
        no_test = ~smoothed_errors.allows_test(pools, events)
        bias = np.array([metric.bias for metric in metrics])
        no_interval = ~smoothed_errors.allows_interval(pools, events, bias)
        test: list[Reason] = [(too_thin, _THIN), (no_test, _SMALL.format("a test"))]
        interval: list[Reason] = [
            (too_thin & is_fitted, _THIN),
            (no_interval, _SMALL.format("an interval")),
            intervals.no_spread(se),
        ]

        # A variance between groups is often estimated as 0, so its upper limit is allowed for too.
        upper = fixed.moment(fixed.q * pools.df / special.chdtri(pools.df, 0.9))
        reach = np.maximum(
            self._t(pools.df - 1) * np.sqrt(se**2 + between),
            intervals.quantile(self.conf_level) * np.sqrt(1 / fit.precision + upper),
        )
        q = null_where(test, fixed.q)
        return Pooled(
            fixed,
            late.apply(fit.mean),
            se / slope,
            null_where(interval, self._t(np.minimum(df, pools.df)) * se / slope),
            null_where(test + interval, reach / slope),
            q,
            np.asarray(special.fdtrc(pools.df, smooth.df, q / pools.df), float),
            1 - pools.df / np.maximum(q, pools.df),
            null_where(test, between / slope**2),
            [
                (unknown, "the sizes of the groups are unknown: keep the result's counts"),
                (no_test & no_interval, _SMALL.format("a test or an interval")),
                *test,
                *interval,
                (tiny, "groups with very few events are left out"),
                (pools.parts.sum(thin) > 0, "groups with very few clusters are left out"),
                (pools.count == 2, "a prediction interval needs three groups"),
            ],
        )

    def _t(self, df: Floats) -> Floats:
        tail = (1 - float(self.conf_level)) / 2
        return -np.asarray(special.stdtrit(np.where(df > 0, df, np.nan), tail), float)

    def _metrics(self, cohort: Cohort, estimate: str) -> list[Metric]:
        """The metric of each pool."""
        if self.kind.weight_is_in_doubt:
            for weight in set(_labels(cohort, "weight")) - TIME_WEIGHTS.keys():
                raise DataError(
                    f"The column 'weight' holds {weight!r:.60}, which is no time weight of "
                    f"`{self.kind.method}`. If the column is a key, rename it."
                )
        if self.kind.estimates:
            return [METRICS[estimate]] * cohort.groups.count
        if self.kind.metric is None:
            metrics = [metric_named(name) for name in _labels(cohort, "metric")]
            return [x.difference if self.kind.is_difference else x for x in metrics]
        return [metric_named(self.kind.metric)] * cohort.groups.count


def _labels(cohort: Cohort, name: str) -> list[object]:
    (data,) = (cohort.table[key.slot] for key in cohort.roles["label"] if key.name == name)
    return [data[int(row)].as_py() for row in cohort.groups.examples]


def _refuse_repeats(cohort: Cohort) -> None:
    keys = cohort.roles["key"]
    cells = reduce(cross, (partition(cohort.columns[key.slot]) for key in keys), cohort.groups)
    if repeats := len(cohort) - cells.count:
        names = listed([column.name for column in keys + cohort.roles["label"]])
        raise DataError(
            f"{repeats:,} rows of the result repeat others in {names}, so a group would count "
            "twice. Drop copies. If another column tells them apart, give it as `by` to keep them "
            "apart, or move it to the front if they are groups of different subjects."
        )


def _rests_on_few(cohort: Cohort) -> Mask:
    if not cohort.roles.has("note"):
        return np.zeros(len(cohort), bool)
    notes = cohort.table["note"].cast(pa.large_string())
    return np.asarray(pc.equal(notes, FEW_SUBJECTS).fill_null(False), bool)


def _are(metrics: list[Metric], field: str) -> Mask:
    return np.array([getattr(metric, field) for metric in metrics], bool)


def _read(cohort: Cohort, role: str) -> Floats:
    if role not in cohort.columns:
        return np.full(len(cohort), np.nan)
    values, missing = cohort.columns[role]
    return values if missing is None else np.where(missing, np.nan, values)


def _on_scale(cohort: Cohort, scales: Scales) -> tuple[Floats, Floats]:
    """Each group's estimate and its variance."""
    estimate, se = _read(cohort, "estimate"), _read(cohort, "se")
    scales = Scales(*(np.broadcast_to(cohort.groups.broadcast(s), len(se)) for s in scales))
    return scales.apply(estimate), np.where(se < 0, np.nan, se / scales.slope(estimate)) ** 2


def _sizes(
    cohort: Cohort, usable: Mask, metrics: list[Metric]
) -> tuple[Pools, Floats, Floats, Mask]:
    """The pools without their tiny groups, each group's rows and events, and who lost any."""
    pools = Pools(cohort.groups, usable)
    n, events, cases, controls, at_risk = (_read(cohort, name) for name in COUNTS)
    if any(metric.name in ("survival", "incidence") for metric in metrics):
        # A curve counts only those at risk, who are the survivors of this many.
        estimate = _read(cohort, "estimate")
        survival = 1 - estimate if METRICS["incidence"] in metrics else estimate
        n = at_risk / np.where(survival > 0, survival, 1)
        events = n * np.minimum(survival, 1 - survival)
    else:
        # C also compares cases with each other, so it can do without controls.
        controls = np.where(pools.each(_are(metrics, "of_pairs")), np.nan, controls)
        events = np.where(np.isnan(cases), events, np.fmin(cases, controls))
    events = smoothed_errors.expected_events(Pools(pools.parts, usable & (n > 0)), n, events)
    least = np.minimum(smoothed_errors.FEWEST_FOR_TEST, pools.mean(events) / 2)
    tiny = usable & (events < pools.each(least))
    n = np.where(np.isnan(events), np.nan, n)
    return Pools(pools.parts, usable & ~tiny), n, events, pools.parts.sum(tiny) > 0
