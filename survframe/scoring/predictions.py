"""Get one number for each row from a model: a score that ranks, or the risk by a horizon."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from survframe.errors import ColumnError, OptionError
from survframe.inputs.curve import Curve
from survframe.kernels.arrays import Array
from survframe.scoring.classes import event_classes
from survframe.scoring.curves import renumbered, risk_curves, whole_curve
from survframe.scoring.models import (
    declared_higher,
    has_own_predict,
    is_a,
    is_from,
    library_predict,
    unknown_direction,
    unwrap,
)

_CURVES = "predict_survival_function"
_BY_CLASS = ("predict_proba", "decision_function")
_TIMES = ("predict_median", "predict_percentile", "predict_expectation")
_SPARE_TIMES = 500  # The grid of a model that has none of its own.
_SAME_ORDER = 0.9  # A rank correlation that leaves room for ties and rounding.


@dataclass(frozen=True)
class Predictor:
    """What the options of a scorer say about how to ask a model."""

    predict: str | Callable[[Any, Any], Any] | None
    higher: str | None
    event: Any
    horizon: Any

    def score(self, estimator: Any, features: Any, *, signed: bool) -> tuple[Any, str]:
        """A score, and what a higher one means."""
        if callable(self.predict):
            return self.predict(estimator, features), self.higher or "risk"
        model, features, method = self._method(estimator, features)
        if method == _CURVES:
            return self._from_curves(model, features), self.higher or "risk"
        values = self._call(model, features, method)
        if self.higher or method != "predict" or isinstance(values, Curve):
            return values, self.higher or ("survival" if method in _TIMES else "risk")
        higher = _higher(model, features, values)
        if higher is None and signed and is_a(model, "RegressorMixin"):
            raise unknown_direction(model, "is a regressor with no known direction")
        return values, higher or "risk"

    def risk(self, estimator: Any, features: Any) -> Any:
        """The probability of the event by the horizon."""
        if callable(self.predict):
            return self.predict(estimator, features)
        if self.predict in (None, _CURVES):
            curves = risk_curves(estimator, features, [self.horizon], self.event)
            if curves is not None:
                return curves[1]
        model, features, method = self._method(estimator, features)
        is_score = method == "predict" and declared_higher(model) and not has_own_predict(model)
        if is_score or method in (*_TIMES, "decision_function"):
            raise OptionError(
                f"{type(model).__name__} predicts a score or a time, not the probability of the "
                "event. Judge its ranking, or give `predict`, a function that returns the risk."
            )
        return self._call(model, features, method)

    def curve(self, estimator: Any, features: Any, followed: Any) -> Curve | None:
        """The curves by which to rank rows that were followed so long, if the model has any."""
        if self.predict not in (None, _CURVES):
            return None
        shares = np.linspace(0, 1, _SPARE_TIMES)
        spare = np.unique(np.nanquantile(np.asarray(followed, float), shares, method="nearest"))
        return whole_curve(estimator, features, None, self.event, spare)

    def risks(self, estimator: Any, features: Any, times: Sequence[Any] | None) -> Curve:
        """The probabilities of the event by `times`, or else by all times up to the horizon."""
        curve: Any = None
        if callable(self.predict):
            curve = self.predict(estimator, features)
        elif self.predict not in (None, _CURVES):
            curve = self._call(*self._method(estimator, features))
        elif times is None:
            spare = np.linspace(0, self.horizon, _SPARE_TIMES)
            curve = whole_curve(estimator, features, self.horizon, self.event, spare)
        elif found := risk_curves(estimator, features, sorted(set(times)), self.event):
            curve = Curve(found[1], found[0], kind="risk")
        if not isinstance(curve, Curve):
            raise OptionError(
                f"{type(unwrap(estimator)[0]).__name__} gives no curve over time. Judge it at one "
                "horizon, or give `predict`, a function that returns a survframe.Curve."
            )
        return curve

    def _method(self, estimator: Any, features: Any) -> tuple[Any, Any, str]:
        """The model to ask, its features, and the name of its method."""
        model, inner_features = unwrap(estimator, features)
        if isinstance(self.predict, str):
            wanted = [self.predict]
        elif is_from(model, "lifelines"):
            return model, inner_features, "predict"
        elif is_from(model, "hazardous"):
            wanted = ["predict", _CURVES]
        elif _is_classifier(model):
            wanted = list(_BY_CLASS)  # Labels would lose the ranking.
        else:
            wanted = ["predict", _CURVES, "predict_proba"]
        for method in wanted:
            for owner, given in ((model, inner_features), (estimator, features)):
                if hasattr(owner, method):
                    return owner, given, method
        raise OptionError(
            f"{type(model).__name__} has no {' or '.join(wanted)}. Give `predict`: the name of a "
            "method, or a function of the estimator and X."
        )

    def _call(self, model: Any, features: Any, method: str) -> Any:
        if method == "predict" and not has_own_predict(model):
            return _predict(model, features)
        if method != "predict" and is_from(model, "lifelines"):
            return getattr(model, method)(renumbered(features)).sort_index()
        values = getattr(model, method)(features)
        if method not in _BY_CLASS:
            return values
        values = np.asarray(values)
        classes = getattr(model, "classes_", getattr(model, "event_ids_", [0, 1]))
        events = event_classes(classes, self.event, or_last=self.higher is not None)
        if values.ndim == 1:  # One number speaks for the second of two classes.
            return values if events[-1] else 1 - values
        return values[:, events].sum(axis=1)

    def _from_curves(self, model: Any, features: Any) -> Array:
        """The risk by the horizon, or without one the area under the curve of risks."""
        times = None if self.horizon is None else [self.horizon]
        curves = risk_curves(model, features, times, self.event)
        assert curves is not None
        grid, risks = curves
        return risks if len(grid) == 1 else np.asarray(np.trapezoid(risks, grid))


def one_each(values: Any, rows: int) -> Array:
    predictions = np.asarray(values)
    if predictions.size != rows or any(map(callable, predictions.flat[:1])):
        raise ColumnError(
            f"The estimator predicted {predictions.dtype} in the shape {predictions.shape} for "
            f"{rows:,} rows. It must give one number for each."
        )
    return predictions.ravel()


def _predict(model: Any, features: Any) -> Any:
    """A library's own score. lifelines has no `predict`, so it gives the order of its times."""
    if not is_from(model, "lifelines"):
        return library_predict(model, features)
    features = renumbered(features)
    if is_a(model, "ParametericAFTRegressionFitter"):
        return model.predict_median(features)
    has_baselines = getattr(model, "strata", None) and hasattr(model, "predict_expectation")
    if hasattr(model, "predict_log_partial_hazard") and not has_baselines:
        return -model.predict_log_partial_hazard(features)
    return model.predict_expectation(features).sort_index()


def _higher(model: Any, features: Any, values: Any) -> str | None:
    """What a higher `predict` means. A user's class may pass on a model's times, or negate them."""
    if not has_own_predict(model):
        return declared_higher(model)
    held = [model, *getattr(model, "__dict__", {}).values()]
    timers = [one for one in held if _is_model(one) and declared_higher(one) == "survival"]
    for timer in timers:
        # It may be an unfitted template, or need features that only its wrapper can make.
        with suppress(ValueError, AttributeError, LookupError, TypeError):
            times = _predict(*unwrap(timer, features))
            pair = (pl.Series(np.asarray(one, float).ravel()) for one in (values, times))
            agreement = pl.select(pl.corr(*map(pl.lit, pair), method="spearman")).item()
            if abs(agreement) >= _SAME_ORDER or len(np.unique(values)) == 1:
                return "survival" if agreement > 0 else "risk"
    if timers:
        raise unknown_direction(model, "holds a model of times, but predicts something else")
    return declared_higher(model)


def _is_classifier(model: Any) -> bool:
    has_classes = hasattr(model, "classes_") or is_a(model, "ClassifierMixin")
    return has_classes and declared_higher(model) is None


def _is_model(value: Any) -> bool:
    has_method = hasattr(type(value), "predict") or is_a(value, "RegressionFitter")
    return has_method or is_a(value, "FrozenEstimator")
