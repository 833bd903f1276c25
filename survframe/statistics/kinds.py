"""Recognise a result by its column names."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self

from survframe.errors import ColumnError
from survframe.inputs.options import listed

# Each kind: the columns that mark it, and the labels that tell the rows of a group apart.
# The first mark is the estimate.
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
# Columns that come before the marks, and yet are not keys.
_VALUES = {
    "compare_concordance": ("concordance",),
    "compare_auc": ("auc",),
    "compare_brier": ("brier",),
    "time_weights": ("n_risk", "survival", "censoring"),
    "kaplan_meier": ("n_risk", "n_events", "n_censored"),
    "predictiveness": ("threshold",),
    "cox": ("se",),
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
        # Whatever follows the note was added by the user.
        own = names[: names.index("note")] if "note" in names else names
        for among in (own, names):
            if fits := [kind for kind, (marks, _) in _KINDS.items() if set(marks) <= set(among)]:
                break
        else:
            raise ColumnError(
                f"The frame has the columns {listed(names)}, which are not those of an estimate or "
                "a curve. Give the result of a method such as `concordance`, `auc` or "
                "`kaplan_meier`, and keep its column names. `report` has the estimates of "
                "`calibration_summary` in that form."
            )
        # Keys come first, and one may be named like another method's estimate.
        method = max(fits, key=lambda kind: (_shadows(kind), names.index(_KINDS[kind][0][0])))
        marks, labels = _KINDS[method]
        leading = names[: min(names.index(mark) for mark in marks if mark not in labels)]
        keys = tuple(name for name in leading if name not in labels + _VALUES.get(method, ()))
        return cls(method, marks[0], keys, tuple(name for name in labels if name in names))


def _shadows(method: str) -> bool:
    """Whether its result holds the marks of another, in whatever order the user has put them."""
    return method.startswith("compare_") or method == "time_weights"
