"""What a result estimates, and the value that would mean no effect or a perfect fit."""

import numpy as np

from survframe.kernels.arrays import Floats
from survframe.plots import text
from survframe.plots.result import Result, first_rows

_METHODS = {
    "concordance": ("Concordance", 0.5),
    "auc": ("AUC", 0.5),
    "integrated_auc": ("Integrated AUC", 0.5),
    "brier": ("Brier score", np.nan),
    "compare_concordance": ("Difference in concordance", 0.0),
    "compare_auc": ("Difference in AUC", 0.0),
    "compare_brier": ("Difference in Brier score", 0.0),
    "cox": ("Hazard ratio", 1.0),
    "median_survival": ("Median survival", np.nan),
    "report": ("Estimate", np.nan),
}
# A pooled result keeps only the labels of its source.
_POOLED = {
    "reference": ("Pooled difference", 0.0),
    "term": ("Pooled log hazard ratio", 0.0),
    "weight": ("Pooled concordance", 0.5),
    "method": ("Pooled AUC", 0.5),
}
_METRICS = {
    "harrell": 0.5,
    "uno": 0.5,
    "auc": 0.5,
    "ipa": 0.0,
    "observed_expected": 1.0,
    "slope": 1.0,
    "ici": 0.0,
}


def _meaning(result: Result) -> tuple[str, float]:
    if result.kind.method != "heterogeneity":
        return _METHODS[result.kind.method]
    found = (meaning for label, meaning in _POOLED.items() if label in result.kind.labels)
    return next(found, ("Pooled estimate", np.nan))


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
        for name in ("reference", "weight")
        if (value := result.constant(name)) is not None and (name, value) != ("weight", "n")
    ]
    return ", ".join([words, *details])


def references(result: Result) -> Floats:
    """The reference value of each row, or NaN."""
    if "metric" not in result.kind.labels:
        return np.full(result.table.num_rows, _meaning(result)[1])
    codes = result.codes("metric")
    metrics = result.values("metric", first_rows(codes))
    return np.array([_METRICS.get(metric, np.nan) for metric in metrics])[codes]
