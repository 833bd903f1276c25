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
    A wide result has several `estimates` side by side, and any one with its error is a mark.
    """

    marks: tuple[str, ...]
    labels: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    metric: str | None = ""
    estimates: tuple[str, ...] = ()

    @classmethod
    def wide(cls, estimates: tuple[str, ...], labels: tuple[str, ...], *more: str) -> _Columns:
        ends = ("", *(f"_{column}" for column in INTERVAL))
        values = tuple(name + end for name in (*more, *estimates) for end in ends)
        return cls(estimates[:1], labels, values, None, estimates)

    def marks_among(self, names: Collection[Hashable]) -> tuple[str, ...]:
        """Its marks, if all are among the names."""
        choices: list[tuple[str, ...]] = [(name, f"{name}_se") for name in self.estimates]
        return next((marks for marks in choices or [self.marks] if set(marks) <= set(names)), ())

    def compared(self) -> _Columns:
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
    "d_calibration": _Columns(
        ("p_value", "statistic", "df", "score"), ("score", "bin"), ("observed", "expected")
    ),
}
_KINDS |= {
    f"compare_{method}": columns.compared()
    for method, columns in _KINDS.items()
    if "score" in columns.labels and "reference" not in columns.labels
}
_KINDS |= {
    "classification": _Columns.wide(RATES[1:], ("score", "time", "top", "threshold"), "share"),
    "calibration_summary": _Columns.wide(("observed_expected", "slope", "ici"), ("score", "time")),
    "reclassification": _Columns.wide(
        ("nri", "nri_cases", "nri_controls", "idi"), ("score", "reference", "time")
    ),
}
_SAVED_INDEX = ("Unnamed: 0", "")  # As pandas and polars read what `to_csv` puts first.
_GONEN_HELLER = {"se", "conf_low", "conf_high", "n", "n_events", "n_missing", "note"}


@dataclass(frozen=True)
class Kind:
    """The method that made a result, and what its columns are for.

    `source` is the method whose result was pooled. `weight_is_in_doubt` if the names cannot tell
    whether the column `weight` is the method's label or a key. `estimates` are those that a wide
    result has kept.
    """

    method: str
    estimate: str
    keys: tuple[Hashable, ...]
    labels: tuple[str, ...]
    weight_is_in_doubt: bool = False
    source: str | None = None
    estimates: tuple[str, ...] = ()

    @property
    def metric(self) -> str | None:
        """The name of what all rows estimate, if they share it."""
        columns = _KINDS[self.source or self.method]
        return columns.marks[0] if columns.metric == "" else columns.metric

    @property
    def is_difference(self) -> bool:
        return (self.source or self.method).startswith("compare_")

    @property
    def prefixes(self) -> dict[str, str]:
        """Each estimate, and what precedes the names of its error and limits."""
        return {name: f"{name}_" for name in self.estimates} or {self.estimate: ""}

    @classmethod
    def of(cls, names: Sequence[Hashable]) -> Self:
        # Whatever follows the note was added by the user.
        own = names[: names.index("note")] if "note" in names else names
        for among in (own, names):
            if fits := {
                kind: marks for kind, x in _KINDS.items() if (marks := x.marks_among(among))
            }:
                break
        else:
            raise _unknown(names)
        # Keys come first, and one may be named like another method's estimate.
        method = max(fits, key=lambda kind: (_shadows(kind), names.index(fits[kind][0])))
        marks = fits[method]
        # Only its lack of a test and of labels tells `gonen_heller` from `concordance`.
        after = set(names[names.index(marks[0]) :])
        is_bare = method == "concordance" and not after & {"p_value", "concordant"}
        if is_bare and after >= _GONEN_HELLER and not {"score", "weight"} <= set(names):
            method = "gonen_heller"
        _, labels, values, _, estimates = _KINDS[method]
        leading = names[: min(names.index(mark) for mark in marks if mark not in labels)]
        keys = tuple(name for name in leading if name not in labels + values + _SAVED_INDEX)
        labels = tuple(name for name in labels if name in names)
        if estimates and "top" in labels:  # Each group then finds its own threshold.
            labels = tuple(name for name in labels if name != "threshold")
        doubt = "weight" in labels and (is_bare or method == "cox")
        kept = tuple(name for name in estimates if name in among)
        return cls(method, marks[0], keys, labels, doubt, estimates=kept)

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
        own = _KINDS[source].labels + (("metric",) if _KINDS[source].estimates else ())
        return replace(self.with_keys(set(self.labels) - set(own)), source=source)


def _unknown(names: Sequence[Hashable]) -> ColumnError:
    if {"statistic", "p_value"} <= set(names):
        return ColumnError(
            "The frame holds a test, which has no estimate to draw or to pool. For `rank_test`, "
            "use `kaplan_meier` or `cumulative_incidence` with the arms in `by`. For "
            "`obrien_test`, use the score's `concordance`."
        )
    if "explained_variation" in names:
        return ColumnError(
            "The result of `explained_variation` has no errors, so it is neither drawn nor "
            "pooled. Its picture is that of `predictiveness`, the curve that it sums up."
        )
    return ColumnError(
        f"The frame has the columns {listed(names)}, which are not those of an estimate or a "
        "curve. Give the result of a method such as `concordance`, `auc` or `kaplan_meier`, and "
        "keep its column names."
    )


def _shadows(method: str) -> bool:
    """Whether its result holds the marks of another, in whatever order the user has put them."""
    holders = ("time_weights", "calibration_curve", "validate")
    return method.startswith("compare_") or method in holders
