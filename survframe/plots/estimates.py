"""What a result estimates, and the value that would mean no effect or a perfect fit."""

import numpy as np

from survframe.inference.metrics import METRICS
from survframe.kernels.arrays import Floats
from survframe.plots import text
from survframe.plots.result import Result, first_rows


def _meaning(result: Result) -> tuple[str, float]:
    name = "hazard_ratio" if result.kind.method == "cox" else result.kind.metric
    words = METRICS[name].title if name in METRICS else "Estimate"
    if result.kind.method == "heterogeneity":
        words = f"Pooled {words if words.startswith(('AUC', 'Brier')) else _lowered(words)}"
    return words, _null(name)


def _lowered(words: str) -> str:
    return words[0].lower() + words[1:]


def _null(name: str | None) -> float:
    null = METRICS[name].null if name in METRICS else None
    return np.nan if null is None else null


def is_incident(result: Result) -> bool:
    return "method" in result.kind.labels and result.values("method", [0])[0] in ("rank", "cox")


def title(result: Result) -> str:
    words = "Incident AUC" if is_incident(result) else _meaning(result)[0]
    if result.kind.method == "median_survival":
        return result.titled(words, "median")
    if metric := result.constant("metric"):
        words = text.label("metric", metric)
    words = result.by_horizon(words, "at")
    details = [
        text.label(name, value)
        for name in ("reference", "weight", "top", "threshold")
        if (value := result.constant(name)) is not None and (name, value) != ("weight", "n")
    ]
    return ", ".join([words, *details])


def references(result: Result) -> Floats:
    """The reference value of each row, or NaN."""
    if "metric" not in result.kind.labels:
        return np.full(result.table.num_rows, _meaning(result)[1])
    codes = result.codes("metric")
    metrics = result.values("metric", first_rows(codes))
    return np.array([_null(metric) for metric in metrics])[codes]
