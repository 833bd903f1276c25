"""Scorers for scikit-learn's model selection."""

import inspect
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
import polars as pl
import pyarrow as pa

from survframe.accessors.arrow import ArrowSurv
from survframe.accessors.polars import PolarsSurv
from survframe.errors import ColumnError, OptionError
from survframe.inputs.curve import Curve
from survframe.inputs.options import choice, refuse, several, several_or_none
from survframe.methods import Surv
from survframe.scoring.outcomes import is_signed, read_outcomes, to_arrow
from survframe.scoring.predictions import Predictor, one_each

PlainMetric = Literal["concordance", "harrell", "uno", "auc", "integrated_auc", "brier", "ipa"]
"""The metrics that need only one number for each row."""
Metric = Literal[PlainMetric, "antolini", "integrated_brier"]

METHODS = {
    "concordance": "concordance",
    "harrell": "concordance",
    "uno": "concordance",
    "auc": "auc",
    "integrated_auc": "integrated_auc",
    "brier": "brier",
    "ipa": "brier",
    "antolini": "concordance",
    "integrated_brier": "integrated_brier",
}
_AT_A_HORIZON = ("auc", "brier")
_LOSSES = ("brier", "integrated_brier")
_COLUMN_OPTIONS = ("strata", "cluster", "start", "case_weight", "frequency")
_PREDICTION = "the estimator's prediction"
_WEIGHT = "the sample_weight"


def scorer(
    metric: Metric = "concordance",
    *,
    predict: str | Callable[[Any, Any], Any] | None = None,
    **options: Any,
) -> Scorer:
    """Make a `scoring=` callable for `cross_validate`, `GridSearchCV` and the like.

    It knows how to read scikit-survival, lifelines, hazardous, XGBoost and classifiers, inside
    any pipeline or search. Of any other model it judges `predict(X)`, where higher means riskier
    unless higher="survival"; for "brier" and "ipa" that must be the risk by the horizon. Greater is
    always better, so Brier scores are negated. A fold with no result warns, and scores NaN.

    `y` is scikit-survival's structured array, a frame with the columns "time" and "status", or
    times that are negative where censored.

    Parameters
    ----------
    metric
        "concordance", "harrell", "uno", "auc", "integrated_auc", "brier" or "ipa"; or, of the
        model's curves, "antolini" or "integrated_brier".
    predict
        The name of the model's method to judge, or a function of the estimator and X. It gives a
        number for each row, or a `survframe.Curve`.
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
    choice("metric", metric, METHODS)
    method = METHODS[metric]
    known = inspect.signature(getattr(ArrowSurv, method)).parameters.keys()
    unknown = dict.fromkeys(options.keys() - (known - {"self", "score", "by", "risk"}), True)
    refuse(f"in a scorer of {metric!r}", **unknown)
    if metric in ("harrell", "uno"):
        refuse(
            f"with {metric!r}, which is a weight. Use 'concordance'", weight=options.get("weight")
        )
        options["weight"] = metric
    if method in _AT_A_HORIZON and options.get("times") is None:
        raise OptionError(
            f"A scorer of {metric!r} needs `times`: the one horizon at which to judge."
        )
    for name in {"weight", "method", *(() if method.startswith("integrated") else ("times",))}:
        if name in options:
            options[name], *others = several(name, options[name])
            refuse("with several values, as a scorer gives one number", **{name: bool(others)})
    if not (predict is None or isinstance(predict, str) or callable(predict)):
        raise OptionError(
            f"`predict` is {predict!r:.60}. Use the name of a method, or a function of the "
            "estimator and X."
        )
    made = Scorer(metric, options if predict is None else options | {"predict": predict})
    untyped = dict.fromkeys(["time", "status", _PREDICTION, *made._named_columns()], pl.Null)
    judged: Any = _PREDICTION
    if method == "integrated_brier":
        ends = (options.get(name) for name in ("times", "tau"))
        grid = next((several("times", end) for end in ends if end is not None), [1])
        judged = dict.fromkeys(grid, _PREDICTION)
    # This checks the rest.
    made._evaluate(PolarsSurv(pl.LazyFrame(schema=untyped)), "time", "status", judged)
    return made


@dataclass
class Scorer:
    """What `survframe.scorer` makes: a callable that follows scikit-learn's scorer protocol."""

    metric: str
    options: dict[str, Any]
    _weight_request: bool | str | None = field(default=None, repr=False)

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:  # noqa: N803
        classes = getattr(estimator, "classes_", ())
        columns, time, status = read_outcomes(y, self.options, self._named_columns(), classes)
        rows, method, extra = len(columns[time]), METHODS[self.metric], {}
        if sample_weight is not None:
            refuse("together with `sample_weight`", case_weight=self.options.get("case_weight"))
            if np.shape(sample_weight) != (rows,):
                raise ColumnError(
                    f"`sample_weight` has the shape {np.shape(sample_weight)} for {rows:,} rows."
                )
            columns[_WEIGHT], extra["case_weight"] = to_arrow(sample_weight), _WEIGHT
        judged, direction = self._predict(estimator, X, columns[time], signed=is_signed(y))
        if not isinstance(judged, Curve):
            columns[_PREDICTION], judged = one_each(judged, rows), _PREDICTION
        accessor = ArrowSurv(pa.table(columns))
        (row,) = self._evaluate(accessor, time, status, judged, **extra, **direction).to_pylist()
        value = row["ipa" if self.metric == "ipa" else method]
        if value is None:
            warnings.warn(f"The {self.metric} of a fold is undefined: {row['note']}.", stacklevel=2)
            return math.nan
        return float(-value if self.metric in _LOSSES else value)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether metadata routing should pass `sample_weight`, or under which other name."""
        from sklearn import get_config  # noqa: PLC0415

        if not get_config()["enable_metadata_routing"]:
            raise OptionError(
                "`set_score_request` needs sklearn.set_config(enable_metadata_routing=True)."
            )
        _request(sample_weight)  # Checks it.
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        """The request that scikit-learn's routers read."""
        return _request(self._weight_request)

    def _accept_sample_weight(self) -> bool:
        """A search asks this when routing is off."""
        return self.options.get("case_weight") is None

    def _named_columns(self) -> list[str]:
        given = [self.options.get(option) for option in _COLUMN_OPTIONS]
        if not isinstance(censoring := self.options.get("censoring"), str):
            given.append(censoring)
        return [name for one in given if one for name in several("columns", one)]

    def _predict(
        self, estimator: Any, features: Any, times: Any, *, signed: bool
    ) -> tuple[Any, dict[str, str]]:
        """What is judged, and the option that gives the direction of a score."""
        given, method = self.options.get, METHODS[self.metric]
        horizon = given("times" if method in _AT_A_HORIZON else "tau")
        predictor = Predictor(given("predict"), given("higher"), given("event"), horizon)
        if method == "brier":
            return predictor.risk(estimator, features), {}
        if method == "integrated_brier":
            grid = several_or_none("times", given("times"))
            return predictor.risks(estimator, features, grid), {}
        if self.metric == "antolini" and (curve := predictor.curve(estimator, features, times)):
            return curve, {}
        # Where a score is all that a model has, its order holds at every time.
        values, higher = predictor.score(estimator, features, signed=signed)
        return values, {} if isinstance(values, Curve) else {"higher": higher}

    def _evaluate(
        self, accessor: Surv[Any], time: str, status: str, judged: Any, **extra: Any
    ) -> Any:
        own = {"time", "status", "predict"}
        options = {name: self.options[name] for name in self.options.keys() - own} | extra
        return getattr(accessor, METHODS[self.metric])(time, status, judged, **options)


def _request(alias: bool | str | None) -> Any:
    from sklearn.utils.metadata_routing import MetadataRequest  # noqa: PLC0415

    request = MetadataRequest(owner="survframe.scorer")
    request.score.add_request(param="sample_weight", alias=alias)
    return request
