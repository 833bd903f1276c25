"""Scorers for scikit-learn's model selection."""

import inspect
import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from survframe.accessors.arrow import ArrowSurv
from survframe.errors import ColumnError, OptionError
from survframe.inputs.options import choice, refuse, several

_METHODS = {
    "concordance": "concordance",
    "harrell": "concordance",
    "uno": "concordance",
    "auc": "auc",
    "integrated_auc": "integrated_auc",
    "brier": "brier",
    "ipa": "brier",
}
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
    known = inspect.signature(getattr(ArrowSurv, method)).parameters.keys() - {"self", "score"}
    unknown = dict.fromkeys(options.keys() - (known - {"by", "risk"}), True)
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
    return Scorer(metric, options)


@dataclass(frozen=True)
class Scorer:
    metric: str
    options: dict[str, Any]

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:  # noqa: N803
        method = _METHODS[self.metric]
        outcomes, names = _outcomes(y)
        options = names | self.options
        table = outcomes.append_column(_PREDICTION, pa.array(self._predict(estimator, X, len(y))))
        columns = options.pop("time"), options.pop("status"), _PREDICTION
        (row,) = getattr(ArrowSurv(table), method)(*columns, **options).to_pylist()
        value = row["ipa" if self.metric == "ipa" else method]
        if value is None:
            warnings.warn(f"The {self.metric} of a fold is undefined: {row['note']}.", stacklevel=2)
            return math.nan
        return float(-value if self.metric == "brier" else value)

    def _predict(self, estimator: Any, features: Any, rows: int) -> Any:
        if _METHODS[self.metric] == "brier" and hasattr(estimator, "predict_survival_function"):
            curves = estimator.predict_survival_function(features)
            return 1 - np.array([float(curve(self.options["times"])) for curve in curves])
        predictions = np.asarray(estimator.predict(features))
        if predictions.size != rows:
            raise ColumnError(
                f"The estimator predicted an array of shape {predictions.shape} for {rows:,} rows. "
                "It must give one number for each."
            )
        return predictions.ravel()


def _outcomes(y: Any) -> tuple[pa.Table, dict[str, Any]]:
    """`y` as a table, and which of its columns are taken for the time and the status."""
    if isinstance(y, np.ndarray) and y.dtype.names:
        table = pa.table({name: y[name] for name in y.dtype.names})
    elif hasattr(y, "columns"):
        table = pa.table(y)
    else:
        raise ColumnError(
            f"`y` is a plain {type(y).__name__}. Give a frame with the time and the status, or "
            "scikit-survival's structured array."
        )
    flags = [field.name for field in table.schema if pa.types.is_boolean(field.type)]
    others = [name for name in table.column_names if name not in (*flags, "__index_level_0__")]
    if len(flags) == len(others) == 1:
        return table, {"time": others[0], "status": flags[0]}
    return table, {"time": "time", "status": "status"}
