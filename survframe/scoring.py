"""Scorers for scikit-learn's model selection."""

import inspect
import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from survframe.accessors.arrow import ArrowSurv
from survframe.accessors.polars import PolarsSurv
from survframe.errors import ColumnError, OptionError
from survframe.inputs.columns import absent
from survframe.inputs.options import choice, refuse, several
from survframe.methods import Surv

_METHODS = {
    "concordance": "concordance",
    "harrell": "concordance",
    "uno": "concordance",
    "auc": "auc",
    "integrated_auc": "integrated_auc",
    "brier": "brier",
    "ipa": "brier",
}
_COLUMN_OPTIONS = ("strata", "cluster", "start", "case_weight", "frequency")
_PREDICTION = "the estimator's prediction"


def scorer(metric: str = "concordance", **options: Any) -> "Scorer":
    """Make a `scoring=` callable for `cross_validate`, `GridSearchCV` and the like.

    It judges `estimator.predict(X)`, where higher means riskier unless higher="survival". For
    "brier" and "ipa" that must be the risk by the horizon, unless the estimator has
    scikit-survival's `predict_survival_function`. Greater is always better, so "brier" is negated.
    A fold with no result warns with the reason, and scores NaN.

    `y` is scikit-survival's structured array, or a frame with the columns "time" and "status".

    Parameters
    ----------
    metric
        "concordance", "harrell", "uno", "auc", "integrated_auc", "brier" or "ipa".
    options
        Those of the method, such as `tau` or `times`. Columns are looked for in `y`, and `time`
        and `status` name its two if they are called something else.

    Examples
    --------
    >>> class ByAge:
    ...     def predict(self, X):
    ...         return X["age"]
    >>> lung = survframe.datasets.lung()
    >>> survframe.scorer("uno", tau=730)(ByAge(), lung.select("age"), lung.select("time", "status"))
    0.5498...
    """
    choice("metric", metric, _METHODS)
    method = _METHODS[metric]
    known = inspect.signature(getattr(ArrowSurv, method)).parameters.keys()
    unknown = dict.fromkeys(options.keys() - (known - {"self", "score", "by", "risk"}), True)
    refuse(f"in a scorer of {metric!r}", **unknown)
    if metric in ("harrell", "uno"):
        refuse(
            f"with {metric!r}, which is a weight. Use 'concordance'", weight=options.get("weight")
        )
        options["weight"] = metric
    if method in ("auc", "brier") and options.get("times") is None:
        raise OptionError(
            f"A scorer of {metric!r} needs `times`: the one horizon at which to judge."
        )
    for name in {"weight", "method", *(() if method == "integrated_auc" else ("times",))}:
        if name in options:
            options[name], *others = several(name, options[name])
            refuse("with several values, as a scorer gives one number", **{name: bool(others)})
    made = Scorer(metric, options)
    untyped = dict.fromkeys(["time", "status", _PREDICTION, *made.named_columns()], pl.Null)
    made.evaluate(PolarsSurv(pl.LazyFrame(schema=untyped)), "time", "status")  # Checks the rest.
    return made


@dataclass(frozen=True)
class Scorer:
    metric: str
    options: dict[str, Any]

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:  # noqa: N803
        names = _names_of(y)
        time, status = self._outcome_names(y, names)
        used = [name for name in names if name in (time, status, *self.named_columns())]
        columns = {name: _to_arrow(y[name]) for name in used}
        for argument, name in (("time", time), ("status", status)):
            if name not in columns:
                raise absent(argument, name, names)
        predictions = self._predict(estimator, X, len(y))
        table = pa.table(columns | {_PREDICTION: predictions})
        (row,) = self.evaluate(ArrowSurv(table), time, status).to_pylist()
        value = row["ipa" if self.metric == "ipa" else _METHODS[self.metric]]
        if value is None:
            warnings.warn(f"The {self.metric} of a fold is undefined: {row['note']}.", stacklevel=2)
            return math.nan
        return float(-value if self.metric == "brier" else value)

    def named_columns(self) -> list[str]:
        given = (self.options.get(option) for option in _COLUMN_OPTIONS)
        return [name for one in given if one for name in several("columns", one)]

    def evaluate(self, accessor: Surv[Any], time: str, status: str) -> Any:
        options = {name: self.options[name] for name in self.options.keys() - {"time", "status"}}
        return getattr(accessor, _METHODS[self.metric])(time, status, _PREDICTION, **options)

    def _outcome_names(self, y: Any, names: list[str]) -> tuple[str, str]:
        time, status = "time", "event" if "event" in names and "status" not in names else "status"
        if isinstance(y, np.ndarray) and len(names) == 2 and y[names[0]].dtype == bool:
            status, time = names  # scikit-survival's order.
        return self.options.get("time", time), self.options.get("status", status)

    def _predict(self, estimator: Any, features: Any, rows: int) -> Any:
        if _METHODS[self.metric] == "brier" and hasattr(estimator, "predict_survival_function"):
            curves = estimator.predict_survival_function(features)
            try:
                return 1 - np.array([float(curve(self.options["times"])) for curve in curves])
            except ValueError:  # The model knows no risk past the last time that it was fitted to.
                return np.full(rows, np.nan)
        predictions = np.asarray(estimator.predict(features))
        if predictions.size != rows:
            raise ColumnError(
                f"The estimator predicted an array of shape {predictions.shape} for {rows:,} rows. "
                "It must give one number for each."
            )
        return predictions.ravel()


def _to_arrow(column: Any) -> Any:
    return (
        column.to_arrow() if isinstance(column, pl.Series) else pa.array(column, from_pandas=True)
    )


def _names_of(y: Any) -> list[str]:
    if isinstance(y, np.ndarray) and y.dtype.names:
        return list(y.dtype.names)
    if not hasattr(y, "columns"):
        raise ColumnError(
            f"`y` is a plain {type(y).__name__}. Give a frame with the time and the status, or "
            "scikit-survival's structured array."
        )
    return list(y.column_names if isinstance(y, pa.Table) else y.columns)
