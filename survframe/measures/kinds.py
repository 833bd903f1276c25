"""Recognise a result by its column names."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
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
    "gonen_heller": (("concordance",), ()),
    "integrated_auc": (("integrated_auc",), ("score", "method")),
    "auc": (("auc",), ("score", "method", "time")),
    "brier": (("brier",), ("score", "time")),
    "heterogeneity": (
        ("estimate", "i_squared"),
        ("score", "reference", "weight", "method", "metric", "term", "time"),
    ),
    "compare_report": (
        ("difference", "reference_estimate"),
        ("score", "reference", "metric", "time"),
    ),
    "report": (("estimate", "metric"), ("score", "metric", "time")),
    "cox": (("coef", "hazard_ratio"), ("weight", "term", "reference")),
    "aalen": (("coef", "term", "time"), ("term", "time")),
    "time_weights": (("share", "time_weight", "time"), ("weight", "time")),
    "kaplan_meier": (("survival", "time"), ("time",)),
    "cumulative_incidence": (("incidence", "time"), ("time",)),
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
    "compare_report": ("estimate",),
    "time_weights": ("n_risk", "survival", "censoring"),
    "kaplan_meier": ("n_risk", "n_events", "n_censored"),
    "cumulative_incidence": ("n_risk", "n_events", "n_competing", "n_censored"),
    "predictiveness": ("threshold",),
    "cox": ("se",),
}
# The metric of each method whose estimate has another name. A report names its own in a column.
_METRICS = {
    "compare_concordance": "concordance_difference",
    "compare_auc": "auc_difference",
    "compare_brier": "brier_difference",
    "gonen_heller": "gonen_heller",
    "report": None,
    "compare_report": None,
    "heterogeneity": None,
}
_GONEN_HELLER = {"se", "conf_low", "conf_high", "n", "n_events", "n_missing", "note"}


@dataclass(frozen=True)
class Kind:
    """The method that made a result, and what its columns are for.

    `source` is the method whose result was pooled. `weight_is_in_doubt` if the names cannot tell
    whether the column `weight` is the method's label or a key.
    """

    method: str
    estimate: str
    keys: tuple[Hashable, ...]
    labels: tuple[str, ...]
    weight_is_in_doubt: bool = False
    source: str | None = None

    @property
    def metric(self) -> str | None:
        """The name of what all rows estimate, if they share it."""
        method = self.source or self.method
        return _METRICS.get(method, _KINDS[method][0][0])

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
        # Only its lack of a test and of labels tells `gonen_heller` from `concordance`.
        after = set(names[names.index(_KINDS[method][0][0]) :])
        is_bare = method == "concordance" and not after & {"p_value", "concordant"}
        if is_bare and after >= _GONEN_HELLER and not {"score", "weight"} <= set(names):
            method = "gonen_heller"
        marks, labels = _KINDS[method]
        leading = names[: min(names.index(mark) for mark in marks if mark not in labels)]
        keys = tuple(name for name in leading if name not in labels + _VALUES.get(method, ()))
        labels = tuple(name for name in labels if name in names)
        doubt = "weight" in labels and (is_bare or method == "cox")
        return cls(method, marks[0], keys, labels, doubt)

    def with_keys(self, names: Collection[str]) -> Self:
        """Take some supposed labels for the keys that they are."""
        return replace(
            self,
            keys=self.keys + tuple(name for name in self.labels if name in names),
            labels=tuple(name for name in self.labels if name not in names),
            weight_is_in_doubt=self.weight_is_in_doubt and "weight" not in names,
        )

    def pooled_from(self, source: str) -> Self:
        """A pooled result has only the labels of its source."""
        if source not in _KINDS:
            return self
        return replace(self.with_keys(set(self.labels) - set(_KINDS[source][1])), source=source)


def _shadows(method: str) -> bool:
    """Whether its result holds the marks of another, in whatever order the user has put them."""
    return method.startswith("compare_") or method == "time_weights"
