"""A result with one estimate in each row, and what that estimate means."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from survframe.errors import ColumnError
from survframe.execution.query import Query
from survframe.inference.metrics import METRICS, Metric
from survframe.inputs.columns import Column
from survframe.kernels.arrays import Floats
from survframe.measures.kinds import Kind
from survframe.plots import text
from survframe.plots.result import Result, first_rows, with_columns

_LIMITS = ("conf_low", "conf_high")
_POOLED_VALUES = ("estimate", *_LIMITS, "prediction_low", "prediction_high")
_OF_RISKS = {"calibration_summary", "reclassification"} | {
    name for x in METRICS.values() if x.of_risks for name in (x.name, f"compare_{x.name}")
}
_OTHERS = {"p_value": Metric("p_value", "P-value of D-calibration", "plain", 0.05)}
_UNKNOWN = Metric("estimate", "Estimate", "plain", None)


def long_form(table: pa.Table, kind: Kind, pooling: Query | None) -> Result:
    """Stack what stands side by side, and add the pooled rows, which have `n_groups`."""
    if kind.method == "heterogeneity" and "pooled_from" in table.column_names:
        source, *others = set(table["pooled_from"].to_pylist())
        kind = kind if others else kind.pooled_from(source)
    if pooling:  # It knows whether `weight` is a key.
        kind = kind.with_keys([str(key.name) for key in pooling.roles["key"]])
    result = original = Result.of(table, kind)
    if _OF_RISKS & {kind.method, kind.source}:
        result = result.with_models()
    if kind.estimates:
        result = _stacked(result, "metric", {name: name for name in kind.estimates})
    elif kind.method == "validate":
        result = _stacked(result, "apparent", {"Apparent": "apparent", "Corrected": "estimate"})
    elif kind.method == "cox":
        result = replace(result, kind=replace(kind, estimate="hazard_ratio"))
    elif kind.source == "cox":
        ratios = {name: _exp(result.numbers(name)) for name in _POOLED_VALUES}
        result = Result.of(with_columns(result.table, ratios), kind)
    return _with_pooled(result, original, pooling) if pooling else result


def _exp(values: Floats) -> Floats:
    return np.asarray(np.exp(values.clip(-700, 700)), float)


def _stacked(result: Result, label: str, columns: dict[str, str]) -> Result:
    kind = result.kind
    if label in result.keys:
        raise ColumnError(f"The key {label!r} has the name of the picture's own label. Rename it.")
    stacked: dict[str, Any] = {label: np.repeat([*columns], len(result))}
    for end in ("", *(f"_{name}" for name in _LIMITS)):
        parts = [result.numbers(name + end) for name in columns.values()]
        stacked[end[1:] or kind.estimate] = np.concatenate(parts)
    table = with_columns(result.table.take(np.tile(result.rows, len(columns))), stacked)
    return Result.of(table, replace(kind, labels=(*kind.labels, label)))


def _with_pooled(result: Result, original: Result, pooling: Query) -> Result:
    """Each pooled row takes its labels from one of its groups."""
    data = {}
    for column in (column for own in pooling.roles.columns.values() for column in own):
        name = str(column.name)
        # A null label would point to no row, but its code does.
        is_coded = column.argument in ("by", "label") and name not in ("metric", "weight")
        data[column.slot] = (
            pa.chunked_array([original.codes(name)]) if is_coded else original.table[name]
        )
    pooled, kind = pooling.retyped(data).run(data), result.kind
    labels = [name for name, own in pooling.schema.items() if isinstance(own, Column)]
    rows = np.asarray(pooled[labels[0]] if labels else [0] * len(pooled["estimate"]), np.int64)
    if kind.estimates:
        blocks = [kind.estimates.index(name) for name in pooled["metric"].tolist()]
        rows = rows + len(original) * np.array(blocks, np.int64)
    numbers = {}
    for name in (*_POOLED_VALUES, "i_squared", "p_value", "n_groups"):
        own, added = kind.estimate if name == "estimate" else name, np.asarray(pooled[name], float)
        added = _exp(added) if kind.method == "cox" and name in _POOLED_VALUES else added
        numbers[own] = np.append(result.numbers(own), added)
    return Result.of(with_columns(result.table.take(np.append(result.rows, rows)), numbers), kind)


def has_cuts(result: Result) -> bool:
    return "share" in result and bool(result.varying({"top", "threshold"} & {*result.kind.labels}))


def gains_and_lift(result: Result, is_one: bool) -> Result:
    """Without the sensitivity, whichever rates were kept."""
    rates = result.kind.estimates
    shown = [x for x in rates if x in ("sensitivity", "lift") or "sensitivity" not in rates]
    parts = result.parts(["metric"])
    rows = np.concatenate([parts[rates.index(x)].rows for x in shown[: 1 if is_one else None]])
    return Result.of(result.table.take(rows), result.kind)


def _metric(result: Result, name: object = None) -> Metric:
    kind = result.kind
    name = name or result.constant("metric") or kind.metric
    metric = (METRICS | _OTHERS).get("hazard_ratio" if name == "coef" else str(name), _UNKNOWN)
    return metric.difference if kind.is_difference and kind.metric is None else metric


def is_incident(result: Result) -> bool:
    return "method" in result.kind.labels and result.values("method", [0])[0] in ("rank", "cox")


def is_ratio(result: Result) -> bool:
    """Whether a log axis suits. An observed ratio of 0 has no place on one."""
    metric, has_zero = _metric(result), (result.numbers(result.kind.estimate) <= 0).any()
    is_logged = metric.scale == "log" and metric.null == 1
    return is_logged and (metric.name == "hazard_ratio" or not has_zero)


def title(result: Result) -> str:
    words = "Incident AUC" if is_incident(result) else _metric(result).title
    if result.kind.method == "median_survival":
        return result.titled(words, "median")
    if result.kind.method == "heterogeneity":
        is_common = words.split()[0].istitle() and not words.startswith("Brier")
        words = f"Pooled {words[0].lower() + words[1:] if is_common else words}"
    details = [
        text.label(name, value)
        for name in ("reference", "weight", "top", "threshold")
        if (value := result.constant(name)) is not None and (name, value) != ("weight", "n")
    ]
    return ", ".join([result.by_horizon(words, "at"), *details])


def references(result: Result) -> Floats:
    """The value of each row that would mean no effect or a perfect fit, or NaN."""
    if "metric" not in result.kind.labels:
        return np.full(len(result), _metric(result).null, float)
    codes = result.codes("metric")
    metrics = result.values("metric", first_rows(codes))
    return np.array([_metric(result, name).null for name in metrics], float)[codes]
