"""Metrics for early stopping in XGBoost and LightGBM."""

from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from survframe.accessors.arrow import ArrowSurv
from survframe.errors import DataError, OptionError
from survframe.inputs.options import choice
from survframe.kernels.arrays import Array
from survframe.scoring.outcomes import CODING, read_outcomes
from survframe.scoring.scorers import METHODS, PlainMetric, Scorer, scorer

_LABEL = "the label"


def xgboost_metric(name: PlainMetric = "concordance", **options: Any) -> XGBoostMetric:
    """Make XGBoost's `eval_metric`, or the `custom_metric` of its `train` and `cv`.

    XGBoost minimises a callable, so this gives 1 - C under the name "1-concordance", and likewise
    for the others. "brier" is given as it is. The weights of the evaluation set are case weights.

    Parameters
    ----------
    name
        "concordance", "harrell", "uno", "auc" or "integrated_auc"; or, of a classifier, "brier"
        or "ipa".
    options
        Those of `scorer`, and `outcome`. Labels are read as times that are negative where
        censored, or as the bounds of `survival:aft`. With other labels, `outcome` is the evaluation
        set's, in any form of a scorer's `y`, or a tuple with one for each set.

    Examples
    --------
    >>> metric = survframe.xgboost_metric("concordance")
    >>> metric.__name__, metric([1, 2, -3, -4], [0.9, 0.3, 0.5, 0.1])
    ('1-concordance', 0.19999...)
    """
    return XGBoostMetric(*_parse(name, options))


def lightgbm_metric(name: PlainMetric = "concordance", **options: Any) -> LightGBMMetric:
    """Make LightGBM's `eval_metric`, or the `feval` of its `train` and `cv`.

    The arguments are those of `xgboost_metric`. LightGBM stops when any of its metrics stalls, so
    give it metric="None" to have this one decide alone.

    Examples
    --------
    >>> survframe.lightgbm_metric("concordance")([1, 2, -3, -4], [0.9, 0.3, 0.5, 0.1])
    ('concordance', 0.8, True)
    """
    return LightGBMMetric(*_parse(name, options))


def _parse(name: PlainMetric, options: dict[str, Any]) -> tuple[Scorer, tuple[Any, ...]]:
    choice("name", name, get_args(PlainMetric))
    if "predict" in options:
        raise OptionError("`predict` cannot be used here, as the library gives its predictions.")
    others = {option: options[option] for option in options.keys() - {"outcome"}}
    outcome: Any = options.get("outcome")
    is_several = isinstance(outcome, list | tuple) and not all(map(np.isscalar, outcome))
    outcomes = () if outcome is None else tuple(outcome) if is_several else (outcome,)
    return scorer(name, predict=_as_given, **others), outcomes


def _as_given(_: None, predictions: Any) -> Any:
    return predictions


@dataclass(frozen=True, eq=False, repr=False)
class _Metric:
    """Natively it is called with predictions and their data; otherwise, labels and predictions."""

    scorer: Scorer
    outcomes: tuple[Any, ...]

    def _score(self, first: Any, second: Any, weights: Any) -> float:
        labels, predictions, bounded = first, second, None
        if hasattr(second, "get_label"):
            predictions, labels, weights = first, second.get_label(), second.get_weight()
            bounded = _bounded(second) if hasattr(second, "get_float_info") else None
        outcome, higher = self._read(np.asarray(labels), bounded, len(predictions))
        options = self.scorer.options
        if METHODS[self.scorer.metric] == "brier":
            if higher != "risk" or not np.isin(labels, [0, 1]).all():
                raise OptionError(
                    f"{self.scorer.metric!r} needs the probability of the event, from labels that "
                    "are 1 for it and otherwise 0. Judge this model's ranking instead."
                )
        elif (options := {"higher": higher} | options)["higher"] is None:
            raise OptionError(
                "The labels do not show what the model predicts, or are not those of `outcome`. "
                "Give higher='survival' if it predicts times, or higher='risk' if risks."
            )
        weights = weights if weights is not None and len(weights) else None
        return replace(self.scorer, options=options)(None, predictions, outcome, weights)

    def _read(self, labels: Array, bounded: Any, rows: int) -> tuple[Any, str | None]:
        """The outcome of an evaluation set, and what a higher prediction means if that is clear."""
        if not self.outcomes and bounded is None:
            if np.isin(labels, [-1, 0, 1]).all():
                raise DataError("The labels are classes, not times. Give the set's `outcome`.")
            return labels, "risk" if (labels < 0).any() else None
        found = []
        for outcome in self.outcomes or [bounded]:
            columns, time, status = read_outcomes(outcome, self.scorer.options, ())
            if len(columns[time]) == rows:
                has_labels = len(labels) > 0
                higher = self._higher(labels, columns, time, status) if has_labels else "survival"
                found.append((outcome, higher if bounded is None or higher == "survival" else None))
        found = [one for one in found if one[1]] or found
        if len(found) != 1:
            raise DataError(
                f"`outcome` holds {len(found)} outcomes that fit an evaluation set of {rows:,} "
                "rows. Give a tuple with one for each set."
            )
        return found[0]

    def _higher(self, labels: Array, columns: dict[str, Any], time: str, status: str) -> str | None:
        """A model predicts its labels, so runs the way that they do, unless they are signed."""
        coding: Any = {name: self.scorer.options.get(name) for name in CODING}
        rows = ArrowSurv(pa.table(columns | {_LABEL: labels, "its size": np.abs(labels)}))
        own, size = rows.concordance(time, status, [_LABEL, "its size"], **coding).to_pylist()
        if not own["discordant"] or ((labels < 0).any() and not size["concordant"]):
            return "risk"
        # With nothing censored, times look the same signed.
        return "survival" if not own["concordant"] and own["n_events"] < own["n"] else None


class XGBoostMetric(_Metric):
    """What `survframe.xgboost_metric` makes."""

    @property
    def __name__(self) -> str:
        return self.scorer.metric if self.scorer.metric == "brier" else f"1-{self.scorer.metric}"

    def __call__(self, first: Any, second: Any, sample_weight: Any = None) -> Any:
        loss = (self.scorer.metric != "brier") - self._score(first, second, sample_weight)
        return (self.__name__, loss) if hasattr(second, "get_label") else loss


class LightGBMMetric(_Metric):
    """What `survframe.lightgbm_metric` makes."""

    def __call__(self, first: Any, second: Any, weight: Any = None) -> tuple[str, float, bool]:
        name, score = self.scorer.metric, self._score(first, second, weight)
        return (name, -score, False) if name == "brier" else (name, score, True)


def _bounded(matrix: Any) -> dict[str, Array] | None:
    """The outcome that `survival:aft` is fitted to."""
    lower, upper = (matrix.get_float_info(f"label_{end}_bound") for end in ("lower", "upper"))
    if not len(lower):
        return None
    if len(upper) != len(lower) or not ((upper == lower) | (upper == np.inf)).all():
        raise DataError(
            "Only right censoring can be judged: each label_upper_bound must be its "
            "label_lower_bound, or infinite."
        )
    return {"time": lower, "status": upper == lower}
