"""Run the formulas of measures, and give their estimates errors."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from survframe.estimators.sample import Sample
from survframe.estimators.scores import Predictions
from survframe.inference.estimate import Estimate
from survframe.inference.metrics import METRICS
from survframe.inference.resampling import Moments, bootstrap
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.predictions import Model
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import Floats
from survframe.measures.base import (
    ResultRows,
)

if TYPE_CHECKING:
    from survframe.measures.measure import Measure


class Target(NamedTuple):
    """What gives one set of rows: a measure, a horizon, and a model with any reference."""

    measure: Measure[Any]
    horizon: Horizon
    models: tuple[Model, ...]

    @property
    def columns(self) -> list[Column]:
        return [column for model in self.models for column in model.columns_at(self.horizon)]


def judge_all(cohort: Cohort, targets: Sequence[Target], wanted: set[str]) -> list[ResultRows]:
    """Judge targets on the same rows. The estimates that are `wanted` get their analytic errors."""
    bound = {model: Predictions(cohort, model) for target in targets for model in target.models}
    first, *others = (
        partial(_judge, one, [bound[model] for model in one.models], wanted) for one in targets
    )
    # The first sorts and fits, with every thread, what the others then share.
    return [first(), *cohort.each(others)]


def _judge(target: Target, predictions: list[Predictions], wanted: set[str]) -> ResultRows:
    measure, horizon, _ = target
    with_errors = bool(wanted) and measure.is_analytic

    def setting(prediction: Predictions) -> Any:
        given = prediction.score_at(horizon) if measure.censoring == "cox" else None
        return measure.setting(Sample(prediction.cohort, given, with_errors), horizon)

    own = setting(predictions[0])
    if len(predictions) == 1:
        judged = measure.judge(own, predictions[0])
    else:
        judged = measure.compare(
            [own, setting(predictions[1]) if measure.censoring == "cox" else own], predictions
        )
    rows = judged if isinstance(judged, ResultRows) else ResultRows({**own.counts, **judged})

    def settled(name: str, estimate: Estimate) -> Estimate:
        # An influence is as large as the data, so it becomes an error at once.
        if with_errors and name in wanted:
            return estimate.settled(sample_variance=METRICS[name].sample_variance)
        return estimate.with_error(None)

    return _updated(rows, settled)


def resample(
    cohort: Cohort, judged: dict[Target, ResultRows], wanted: set[str], n_boot: int, seed: int
) -> dict[Target, ResultRows]:
    """Give the estimates that are `wanted` their errors by the bootstrap."""
    fixed = [one._replace(measure=one.measure.for_replicates(judged[one])) for one in judged]

    def values(results: Iterable[ResultRows]) -> list[Floats]:
        return [x.value for rows in results for x in _estimates(rows, wanted).values()]

    moments = [Moments(len(value)) for value in values(judged.values())]
    if n_boot and len(cohort) and moments:
        columns = list(dict.fromkeys(column for target in fixed for column in target.columns))
        for batch in bootstrap(
            cohort,
            columns,
            lambda drawn: values(judge_all(drawn, fixed, set())),
            n_boot,
            seed,
        ):
            for spread, drawn in zip(moments, batch, strict=True):
                spread.add(drawn)
    errors = (spread.error for spread in moments)
    why = (
        "most bootstrap replicates had no estimate"
        if n_boot
        else "set n_boot to get one by bootstrap"
    )

    def with_error(name: str, estimate: Estimate) -> Estimate:
        if name not in wanted:
            return estimate
        return estimate.with_error(se := next(errors)).noting(
            (np.isnan(se), f"no standard error: {why}")
        )

    return {target: _updated(rows, with_error) for target, rows in judged.items()}


def _estimates(rows: ResultRows, among: set[str]) -> dict[str, Estimate]:
    named = {**rows.columns, **rows.points}.items()
    return {name: value for name, value in named if name in among and isinstance(value, Estimate)}


def _updated(rows: ResultRows, change: Callable[[str, Estimate], Estimate]) -> ResultRows:
    columns, points = (
        {name: change(name, x) if isinstance(x, Estimate) else x for name, x in part.items()}
        for part in (rows.columns, rows.points)
    )
    return ResultRows(columns, rows.rows, points)
