"""Recognise a result by its column names."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from survframe.errors import ColumnError
from survframe.inputs.options import listed
from survframe.measures.base import INTERVAL
from survframe.measures.classification import RATES


class _Columns(NamedTuple):
    """The `marks` identify a result, and the first is its estimate.

    `labels` tell the rows of a group apart. `values` come before the marks, and yet are not keys.
    `metric` is that of an estimate with another name, or None if a column says it.
    """

    marks: tuple[str, ...]
    labels: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    metric: str | None = ""

    def compared(self) -> "_Columns":
        estimate, labels = self.marks[0], ("score", "reference", *self.labels[1:])
        metric = None if self.metric is None else f"{self.metric or estimate}_difference"
        return _Columns(("difference", f"reference_{estimate}"), labels, (estimate,), metric)


_KINDS = {
    "concordance": _Columns(("concordance",), ("score", "weight")),
    "gonen_heller": _Columns(("concordance",), metric="gonen_heller"),
    "royston_d": _Columns(("royston_d",), ("score",)),
    "integrated_auc": _Columns(("integrated_auc",), ("score", "method")),
    "auc": _Columns(("auc",), ("score", "method", "time")),
    "brier": _Columns(("brier",), ("score", "time")),
    "integrated_brier": _Columns(("integrated_brier",), ("score",)),
    "heterogeneity": _Columns(
        ("estimate", "i_squared"),
        ("score", "reference", "weight", "method", "metric", "term", "time", "top", "threshold"),
        metric=None,
    ),
    "report": _Columns(("estimate", "metric"), ("score", "metric", "time"), metric=None),
    "validate": _Columns(("estimate", "optimism", "apparent"), ("metric", "time"), metric=None),
    "cox": _Columns(("coef", "hazard_ratio"), ("weight", "term", "reference"), ("se",)),
    "aalen": _Columns(("coef", "term", "time"), ("term", "time")),
    "time_weights": _Columns(
        ("share", "time_weight", "time"), ("weight", "time"), ("n_risk", "survival", "censoring")
    ),
    "kaplan_meier": _Columns(("survival", "time"), ("time",), ("n_risk", "n_events", "n_censored")),
    "cumulative_incidence": _Columns(
        ("incidence", "time"), ("time",), ("n_risk", "n_events", "n_competing", "n_censored")
    ),
    "median_survival": _Columns(("median",)),
    "ranks": _Columns(("rank", "baseline_rank"), ("score", "weight", "time")),
    "roc": _Columns(("tpr", "fpr"), ("score", "method", "time", "threshold")),
    "predictiveness": _Columns(("risk", "quantile"), ("score", "time"), ("threshold",)),
    "calibration": _Columns(("observed", "predicted"), ("score", "time", "bin", "size")),
    "calibration_curve": _Columns(("observed", "predicted", "share"), ("score", "time")),
    "net_benefit": _Columns(("net_benefit", "risk_threshold"), ("score", "time")),
}
_KINDS |= {
    f"compare_{method}": columns.compared()
    for method, columns in _KINDS.items()
    if "score" in columns.labels and "reference" not in columns.labels
}
# A result of `classification` stands for the first rate that it has kept, other than the share.
_RATES = tuple(name for rate in RATES for name in (rate, *(f"{rate}_{x}" for x in INTERVAL)))
_KINDS |= {
    rate: _Columns((rate, f"{rate}_se"), ("score", "time", "top", "threshold"), _RATES)
    for rate in RATES[1:]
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
        columns = _KINDS[self.source or self.method]
        return columns.marks[0] if columns.metric == "" else columns.metric

    @property
    def prefix(self) -> str:
        """What precedes the names of the estimate's error and limits."""
        return f"{self.estimate}_" if self.method in RATES else ""

    @classmethod
    def of(cls, names: Sequence[Hashable]) -> Self:
        # Whatever follows the note was added by the user.
        own = names[: names.index("note")] if "note" in names else names
        for among in (own, names):
            if fits := [kind for kind, x in _KINDS.items() if set(x.marks) <= set(among)]:
                break
        else:
            raise ColumnError(
                f"The frame has the columns {listed(names)}, which are not those of an estimate or "
                "a curve. Give the result of a method such as `concordance`, `auc` or "
                "`kaplan_meier`, and keep its column names. `report` has the estimates of "
                "`calibration_summary` in that form."
            )
        # Keys come first, and one may be named like another method's estimate.
        method = max(fits, key=lambda kind: (_shadows(kind), names.index(_KINDS[kind].marks[0])))
        if method in RATES:
            method = min(set(fits) & set(RATES), key=names.index)
        # Only its lack of a test and of labels tells `gonen_heller` from `concordance`.
        after = set(names[names.index(_KINDS[method].marks[0]) :])
        is_bare = method == "concordance" and not after & {"p_value", "concordant"}
        if is_bare and after >= _GONEN_HELLER and not {"score", "weight"} <= set(names):
            method = "gonen_heller"
        marks, labels, values, _ = _KINDS[method]
        leading = names[: min(names.index(mark) for mark in marks if mark not in labels)]
        keys = tuple(name for name in leading if name not in labels + values)
        labels = tuple(name for name in labels if name in names)
        if method in RATES and "top" in labels:  # Each group then finds its own threshold.
            labels = tuple(name for name in labels if name != "threshold")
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
        return replace(self.with_keys(set(self.labels) - set(_KINDS[source].labels)), source=source)


def _shadows(method: str) -> bool:
    """Whether its result holds the marks of another, in whatever order the user has put them."""
    return method.startswith("compare_") or method in (
        "time_weights",
        "calibration_curve",
        "validate",
    )
