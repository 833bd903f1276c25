"""Get a model's predicted risks over time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, ndtr

from survframe.errors import OptionError
from survframe.inputs.curve import Curve
from survframe.inputs.options import MOST_HORIZONS, is_number, listed
from survframe.kernels.arrays import Array
from survframe.scoring.classes import event_classes
from survframe.scoring.models import (
    declared_higher,
    has_own_predict,
    is_from,
    is_parametric,
    library_predict,
    unwrap,
    xgboost_objective,
)

_AFT_ERRORS: dict[str, Any] = {
    "normal": ndtr,
    "logistic": expit,
    "extreme": lambda z: -np.expm1(-np.exp(z)),
}


def whole_curve(model: Any, features: Any, tau: Any, event: Any, spare: Array) -> Curve | None:
    """A model's curves up to any `tau`: on its own grid, or else on a `spare` one."""
    model, features = unwrap(model, features)
    curves = risk_curves(model, features, None, event, spare)
    if curves is None:
        return None
    grid, risks = curves
    # A nonparametric fit changes only at the times that it was fitted to.
    is_smooth = grid is spare or is_from(model, "hazardous") or is_parametric(model)
    if tau is not None and tau > grid[-1]:
        curves = risk_curves(model, features, [*grid, tau], event)
        assert curves is not None
        grid, risks = curves
    known = max(int(np.isfinite(risks).any(axis=0).sum()), 1)
    size = known if tau is None else grid.searchsorted(tau) + 1
    kept = np.linspace(0, size - 1, min(size, MOST_HORIZONS)).round().astype(int)
    return Curve(risks[:, kept], grid[kept], kind="risk", between="linear" if is_smooth else "step")


def risk_curves(
    model: Any,
    features: Any,
    times: Sequence[Any] | None = None,
    event: Any = None,
    spare: Array | None = None,
) -> tuple[Array, Array] | None:
    """A grid of k times and the n by k risks of the event, or None if the model has no curves.

    The grid is `times`, or else the model's own, or else `spare`. An unknown risk is NaN.
    """
    model, features = unwrap(model, features)
    is_aft = is_from(model, "xgboost") and declared_higher(model) == "survival"
    has_survival = hasattr(model, "predict_survival_function")
    if not (has_survival or (is_aft and not has_own_predict(model))):
        return None
    if times is not None and not all(map(is_number, times)):
        raise OptionError(f"A model's curves are read at numbers, not at {listed(times)}.")
    grid = None if times is None else np.array(times, float)
    if not has_survival:
        return _aft(model, features, _needed(model, spare if grid is None else grid))
    if is_from(model, "hazardous"):
        grid = model.time_grid_ if grid is None else grid
        causes = model.event_ids_ > 0 if event is None else event_classes(model.event_ids_, event)
        return grid, model.predict_cumulative_incidence(features, times=grid)[:, causes].sum(axis=1)
    if is_from(model, "lifelines"):
        # With strata, its columns come in the order of the strata.
        table = model.predict_survival_function(renumbered(features), times=grid).sort_index(axis=1)
        return _steps(table.index, table.to_numpy().T.clip(0, 1), grid)
    curves = model.predict_survival_function(features)
    if hasattr(curves[0], "x"):  # scikit-survival's step functions.
        return _steps(curves[0].x, np.array([one.a * one.y + one.b for one in curves]), grid)
    if not callable(curves[0]):
        raise OptionError(
            f"The curves of {type(model).__name__} come without their times. Give `predict`, a "
            "function that returns the risk."
        )
    grid = _needed(model, spare if grid is None else grid)
    return grid, 1 - np.column_stack([_evaluate(curves, time) for time in grid])


def renumbered(features: Any) -> Any:
    """Label a pandas frame's rows by position, so that labelled results can be put in order."""
    return features.reset_index(drop=True) if hasattr(features, "reset_index") else features


def _steps(knots: Any, survival: Array, grid: Array | None) -> tuple[Array, Array]:
    knots = np.asarray(knots, float)
    if grid is None:
        return knots, 1 - survival
    risks = 1 - survival[:, np.searchsorted(knots, grid, side="right") - 1]
    risks[:, grid < knots[0]] = 0
    risks[:, grid > knots[-1]] = np.nan
    return grid, risks


def _aft(model: Any, features: Any, grid: Array) -> tuple[Array, Array]:
    """XGBoost's log time is the log of its prediction plus a scaled error."""
    loss = xgboost_objective(model)["aft_loss_param"]
    with np.errstate(divide="ignore", over="ignore"):
        errors = np.log(grid / library_predict(model, features)[:, None])
        scale = float(loss["aft_loss_distribution_scale"])
        return grid, _AFT_ERRORS[loss["aft_loss_distribution"]](errors / scale)


def _evaluate(curves: Any, time: float) -> Array:
    try:
        return np.array([float(curve(time)) for curve in curves])
    except ValueError:  # The model knows no risk past the last time that it was fitted to.
        return np.full(len(curves), np.nan)


def _needed(model: Any, grid: Array | None) -> Array:
    if grid is None:
        raise OptionError(f"The curves of {type(model).__name__} have no grid. Give a horizon.")
    return grid
