"""Recognise a result by its column names."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self

from survframe.errors import ColumnError
from survframe.inputs.options import listed

# Each kind: the columns that mark it, and the labels that tell the rows of a group apart.
# The first mark is the estimate. The first kind that fits is taken.
_KINDS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "compare_concordance": (
        ("difference", "reference_concordance"),
        ("score", "reference", "weight"),
    ),
    "compare_auc": (("difference", "reference_auc"), ("score", "reference", "method", "time")),
    "compare_brier": (("difference", "reference_brier"), ("score", "reference", "time")),
    "concordance": (("concordance",), ("score", "weight")),
    "integrated_auc": (("integrated_auc",), ("score", "method")),
    "auc": (("auc",), ("score", "method", "time")),
    "brier": (("brier",), ("score", "time")),
    "heterogeneity": (
        ("estimate", "i_squared"),
        ("score", "reference", "weight", "method", "metric", "term", "time"),
    ),
    "report": (("estimate", "metric"), ("score", "metric", "time")),
    "cox": (("coef", "hazard_ratio"), ("weight", "term")),
    "aalen": (("coef", "term", "time"), ("term", "time")),
    "time_weights": (("share", "time_weight", "time"), ("weight", "time")),
    "kaplan_meier": (("survival", "time"), ("time",)),
    "median_survival": (("median",), ()),
    "ranks": (("rank", "baseline_rank"), ("score", "weight", "time")),
    "roc": (("tpr", "fpr"), ("score", "method", "time", "threshold")),
    "predictiveness": (("risk", "quantile"), ("score", "time")),
    "calibration": (("observed", "predicted"), ("score", "time", "bin", "size")),
    "net_benefit": (("net_benefit", "risk_threshold"), ("score", "time")),
}
_VALUES = {
    "concordance",
    "auc",
    "brier",
    "n_risk",
    "n_events",
    "n_censored",
    "survival",
    "censoring",
}


@dataclass(frozen=True)
class Kind:
    """The method that made a result, and what its columns are for."""

    method: str
    estimate: str
    keys: tuple[Hashable, ...]
    labels: tuple[str, ...]

    @classmethod
    def of(cls, names: Sequence[Hashable]) -> Self:
        for method, (marks, labels) in _KINDS.items():
            if all(mark in names for mark in marks):
                leading = names[: min(names.index(mark) for mark in marks if mark not in labels)]
                keys = tuple(name for name in leading if name not in labels and name not in _VALUES)
                return cls(method, marks[0], keys, tuple(name for name in labels if name in names))
        raise ColumnError(
            f"The frame has the columns {listed(names)}, which are not those of an estimate or "
            "a curve. Call a method such as `concordance` first, and keep its column names."
        )
