"""Recognise a fitted model inside its wrappers, without importing its library."""

import json
from typing import Any

from survframe.errors import OptionError

_LIBRARIES = ("sklearn", "imblearn", "sksurv", "xgboost")
_PREDICTS = ("predict", "predict_proba", "predict_survival_function")


def is_from(model: Any, library: str) -> bool:
    return any(_library(kind) == library for kind in type(model).__mro__)


def is_a(model: Any, name: str) -> bool:
    return any(kind.__name__ == name for kind in type(model).__mro__)


def is_parametric(model: Any) -> bool:
    """Whether a model of lifelines has a smooth baseline."""
    baseline = getattr(model, "baseline_estimation_method", "breslow")
    return is_a(model, "ParametricRegressionFitter") or baseline != "breslow"


def has_own_predict(model: Any, method: str = "predict") -> bool:
    """Whether a method is written outside the libraries whose conventions are known."""
    writers = [kind for kind in type(model).__mro__ if method in vars(kind)]
    return bool(writers) and _library(writers[0]) not in _LIBRARIES


def library_predict(model: Any, features: Any) -> Any:
    """What the library predicts, before any subclass changes it."""
    if is_a(model, "Booster") and is_from(model, "xgboost") and not is_a(features, "DMatrix"):
        return model.inplace_predict(features)
    for kind in type(model).__mro__:
        if "predict" in vars(kind) and _library(kind) in _LIBRARIES:
            return vars(kind)["predict"].__get__(model, type(model))(features)
    return model.predict(features)


def unwrap(model: Any, features: Any = None) -> tuple[Any, Any]:
    """The model to which wrappers hand their predicting, and the features as it gets them."""
    held = getattr(model, "__dict__", {})
    steps = []
    if "best_estimator_" in held:
        inner = model.best_estimator_
    elif any(has_own_predict(model, name) for name in _PREDICTS):
        return model, features
    elif is_a(model, "FrozenEstimator"):
        inner = model.estimator
    elif is_a(model, "Pipeline"):
        *steps, inner = (step for _, step in model.steps)
    elif "estimator_" in held and "estimators_" not in held:
        steps, inner = [model], model.estimator_  # A selector of features also transforms.
    else:
        return model, features
    for step in steps:
        if features is not None and hasattr(step, "transform"):
            features = step.transform(features)
    return unwrap(inner, features)


def declared_higher(model: Any) -> str | None:
    """What a higher prediction means by its library's convention, if there is one."""
    model, _ = unwrap(model)
    if is_from(model, "lifelines"):
        return "survival"
    if is_from(model, "xgboost"):
        name = model.objective if hasattr(model, "objective") else xgboost_objective(model)["name"]
        return {"survival:aft": "survival", "survival:cox": "risk"}.get(name)
    if hasattr(model, "_predict_risk_score"):  # scikit-survival's only sign of its direction.
        return "risk" if model._predict_risk_score else "survival"
    found = {declared_higher(part) for part in _parts(model)} - {None}
    if len(found) > 1:
        raise unknown_direction(model, "mixes models of risks with models of times")
    return found.pop() if found else "risk" if is_a(model, "SurvivalAnalysisMixin") else None


def unknown_direction(model: Any, reason: str) -> OptionError:
    return OptionError(
        f"{type(model).__name__} {reason}. Give higher='survival' if it predicts times, or "
        "higher='risk' if it predicts risks."
    )


def xgboost_objective(model: Any) -> Any:
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    return json.loads(booster.save_config())["learner"]["objective"]


def _parts(model: Any) -> list[Any]:
    """The members of an ensemble whose predictions are on the scale of its own."""
    if has_own_predict(model):
        return []
    for name in ("final_estimator_", "regressor_"):
        if hasattr(model, name):
            return [getattr(model, name)]
    return list(getattr(model, "estimators_", ()))


def _library(kind: type) -> str:
    return kind.__module__.partition(".")[0]
