"""The one runner of measures. A measure is a formula; models, horizons and errors are here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from survframe.errors import OptionError
from survframe.estimators.sample import AtHorizon, Sample
from survframe.estimators.scores import Predictions
from survframe.inference.estimate import Estimate
from survframe.inference.intervals import describe
from survframe.inference.metrics import METRICS
from survframe.inference.reasons import Reason, note
from survframe.inference.resampling import MOST_REPLICATES, Moments, bootstrap
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.options import choice, refuse, whole
from survframe.inputs.predictions import Model
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.time import NO_HORIZON, Horizon
from survframe.kernels.arrays import Floats
from survframe.kernels.threads import in_parallel
from survframe.measures.base import (
    FLOAT,
    HORIZON_END,
    INTERVAL,
    SUMMARY_END,
    TEXT,
    Fields,
    ResultRows,
    Statistic,
    floats,
    with_interval,
)

Setting = TypeVar("Setting", Sample, AtHorizon)
Judged = Mapping[str, Any] | ResultRows
"""Estimates and other columns by name, or the points of a curve."""


class Target(NamedTuple):
    """What gives one set of rows: a measure, a horizon, and a model with any reference."""

    measure: "Measure[Any]"
    horizon: Horizon
    models: tuple[Model, ...]

    @property
    def columns(self) -> list[Column]:
        return [column for model in self.models for column in model.columns_at(self.horizon)]


@dataclass(frozen=True, kw_only=True)
class Measure(Statistic, Generic[Setting]):
    """Judge each model, or its difference from a reference. If `bare`, give the estimate alone."""

    main: ClassVar[str] = ""
    """The estimate that is compared, and whose error is plain `se`."""
    variants: ClassVar[str] = ""
    """An option whose values each give rows, under a column of its name."""
    ending: ClassVar[Fields] = SUMMARY_END

    censoring: str = "km"
    n_boot: int = 0
    seed: int = 0
    bare: bool = False

    def outputs(self) -> Fields:
        """The columns between the labels and the counts."""
        return with_interval(self.main, main=True)

    def judge(self, setting: Setting, prediction: Predictions, /) -> Judged:
        """The formula. A measure that exists only for two models has `compare` in its place."""
        raise NotImplementedError

    def check(self, roles: ColumnRoles) -> None:
        """Refuse options that are bad, or that do not go with the columns."""

    @property
    def is_analytic(self) -> bool:
        return self.censoring == "km"

    def setting(self, sample: Sample, horizon: Horizon) -> Setting:
        return sample  # type: ignore[return-value]

    def labels(self, roles: ColumnRoles) -> Fields:
        names = ["score", "reference"][: len(roles.models[0])] + [self.variants] * bool(
            self.variants
        )
        return dict.fromkeys(names, TEXT)

    def each(self) -> list[Self]:
        """This measure with one of its variants at a time."""
        if not self.variants or len(values := getattr(self, self.variants)) == 1:
            return [self]
        return [replace(self, **dict[str, Any]({self.variants: (value,)})) for value in values]

    def targets(self, models: tuple[Model, ...]) -> list[Target]:
        return [Target(measure, NO_HORIZON, models) for measure in self.each()]

    def fields(self, roles: ColumnRoles) -> Fields:
        if not roles.models:
            raise OptionError("`risk` is None. Name the column of predicted risks.")
        choice("censoring", self.censoring, ("km", "cox"))
        self.check(roles)
        self._check_bootstrap(roles)
        for model in (model for models in roles.models for model in models if model.risk):
            model.risk.check_risks(self.times)  # type: ignore[union-attr]
        if not self.bare:
            return self.labels(roles) | self._outputs(roles) | self.ending
        if len(self.targets(roles.models[0])) > 1:
            named = (
                f"one of `times` and one `{self.variants}`"
                if self.times
                else f"one `{self.variants}`"
            )
            raise OptionError(f"An expression gives one number: use {named}.")
        return floats(self.main)

    def _outputs(self, roles: ColumnRoles) -> Fields:
        if len(roles.models[0]) == 1 or not self.main:
            return self.outputs()
        return (
            floats(self.main, f"reference_{self.main}", "difference") | INTERVAL | floats("p_value")
        )

    def with_errors(self, roles: ColumnRoles) -> set[str]:
        errors = (str(name) for name in self._outputs(roles) if f"_{name}".endswith("_se"))
        return {name.removesuffix("se").rstrip("_") or self.main for name in errors}

    def _check_bootstrap(self, roles: ColumnRoles) -> None:
        whole("n_boot", self.n_boot, 2 if self.n_boot else 0, MOST_REPLICATES)
        whole("seed", self.seed, 0)
        analytic, seed = [measure.is_analytic for measure in self.each()], self.seed > 0
        if all(analytic):
            why = "here: the bootstrap serves only estimates that lack an analytic standard error"
            refuse(why, n_boot=self.n_boot > 0, seed=seed)
        elif not self.n_boot:
            cluster = roles.has("cluster") and not any(analytic)
            refuse(
                "without `n_boot`, as only the bootstrap would use it", seed=seed, cluster=cluster
            )

    def compute(self, cohort: Cohort) -> Sequence[ResultRows]:
        wanted = set() if self.bare else self.with_errors(cohort.roles)
        tasks: list[Callable[[], list[ResultRows]]] = [
            partial(self._of_model, cohort, models, wanted) for models in cohort.roles.models
        ]
        return [rows for results in in_parallel(tasks, len(cohort)) for rows in results]

    def _of_model(
        self, cohort: Cohort, models: tuple[Model, ...], wanted: set[str]
    ) -> list[ResultRows]:
        results: list[ResultRows] = []
        for gaps, run in groupby(self.targets(models), lambda one: cohort.with_gaps(one.columns)):
            complete, targets = cohort.complete_cases(*gaps), list(run)
            judged = judge_all(complete.positive_weight, targets, wanted)
            if resampled := [
                i for i, target in enumerate(targets) if not target.measure.is_analytic
            ]:
                chosen = [targets[i] for i in resampled], [judged[i] for i in resampled]
                for i, rows in zip(
                    resampled,
                    self._resample(complete.positive_weight, *chosen, wanted),
                    strict=True,
                ):
                    judged[i] = rows
            for target, rows in zip(targets, judged, strict=True):
                labels = target.measure.label(target) | complete.counts
                results.append(ResultRows({**labels, **rows.columns}, rows.rows, rows.points))
        return self.rows_of(models, results)

    def label(self, target: Target) -> dict[str, object]:
        names = (model.score.column_at(target.horizon).label for model in target.models)
        labels: dict[str, object] = dict(zip(("score", "reference"), names, strict=False))
        return labels | ({self.variants: getattr(self, self.variants)[0]} if self.variants else {})

    def compare(self, settings: Sequence[Setting], predictions: Sequence[Predictions]) -> Judged:
        tasks: list[Callable[[], Any]] = [
            partial(self.judge, *pair) for pair in zip(settings, predictions, strict=True)
        ]
        own, reference = in_parallel(tasks, len(predictions[0].cohort))
        return {
            name: value.against(reference[name])
            for name, value in own.items()
            if isinstance(value, Estimate)
        }

    def _resample(
        self, cohort: Cohort, targets: list[Target], judged: list[ResultRows], wanted: set[str]
    ) -> Iterator[ResultRows]:
        def values(rows: Sequence[ResultRows]) -> list[Floats]:
            return [estimate.value for one in rows for estimate in _estimates(one, wanted).values()]

        moments = [Moments(len(value)) for value in values(judged)]
        if self.n_boot and len(cohort) and moments:
            columns = list(dict.fromkeys(column for target in targets for column in target.columns))
            for batch in bootstrap(
                cohort,
                columns,
                lambda drawn: values(judge_all(drawn, targets, set())),
                self.n_boot,
                self.seed,
            ):
                for spread, drawn in zip(moments, batch, strict=True):
                    spread.add(drawn)
        errors = (spread.error for spread in moments)
        why = (
            "most bootstrap replicates had no estimate"
            if self.n_boot
            else "set n_boot to get one by bootstrap"
        )
        for rows in judged:
            yield _updated(
                rows,
                {
                    name: estimate.with_error(se).noting(
                        (np.isnan(se), f"no standard error: {why}")
                    )
                    for (name, estimate), se in zip(
                        _estimates(rows, wanted).items(), errors, strict=False
                    )
                },
            )

    def rows_of(self, models: tuple[Model, ...], results: list[ResultRows]) -> list[ResultRows]:
        """Write out each estimate's columns, and the note."""
        return [
            ResultRows(self._written(x.columns), x.rows, self._written(x.points)) for x in results
        ]

    def _written(self, judged: Mapping[str, Any]) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        reasons: list[Reason] = []
        lacking: list[Reason] = []
        for name, value in judged.items():
            if isinstance(value, Estimate):
                prefix = "" if name == self.main else f"{name}_"
                written, no_interval = describe(value, METRICS[name], self.conf_level, name, prefix)
                columns, reasons, lacking = (
                    columns | written,
                    reasons + list(value.reasons),
                    lacking + no_interval,
                )
            else:
                columns[name] = value
        return {"note": note(*reasons, *lacking)} | columns


@dataclass(frozen=True, kw_only=True)
class AtHorizons(Measure[AtHorizon]):
    """A measure of cases and controls, with rows for each horizon."""

    takes_binary = True
    ending = HORIZON_END

    def setting(self, sample: Sample, horizon: Horizon) -> AtHorizon:
        return sample.at(horizon)

    def labels(self, roles: ColumnRoles) -> Fields:
        if not self.times:
            raise OptionError("`times` is needed. Give the horizon at which to judge, or several.")
        return super().labels(roles) | {
            "time": roles.scale.type_at(self.times) if roles.has("time") else FLOAT
        }

    def label(self, target: Target) -> dict[str, object]:
        return super().label(target) | {"time": target.horizon.value}

    def targets(self, models: tuple[Model, ...]) -> list[Target]:
        return [
            Target(measure, horizon, models) for measure in self.each() for horizon in self.times
        ]


def judge_all(cohort: Cohort, targets: Sequence[Target], wanted: set[str]) -> list[ResultRows]:
    """Judge targets on the same rows. The estimates that are `wanted` get their analytic errors."""
    bound = {model: Predictions(cohort, model) for target in targets for model in target.models}
    first, *others = (
        partial(_judge, one, [bound[model] for model in one.models], wanted) for one in targets
    )
    # The first sorts and fits, with every thread, what the others then share.
    return [first(), *in_parallel([*others], len(cohort))]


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
    # An influence is as large as the data, so it becomes an error at once.
    return _updated(
        rows,
        {
            name: estimate.with_error(
                estimate.error(sample_variance=METRICS[name].sample_variance)
                if with_errors and name in wanted
                else None
            )
            for name, estimate in _estimates(rows).items()
        },
    )


def _estimates(rows: ResultRows, among: set[str] | None = None) -> dict[str, Estimate]:
    named = {**rows.columns, **rows.points}.items()
    return {
        name: value
        for name, value in named
        if isinstance(value, Estimate) and (among is None or name in among)
    }


def _updated(rows: ResultRows, values: Mapping[str, Any]) -> ResultRows:
    columns, points = (
        {name: values.get(name, old) for name, old in part.items()}
        for part in (rows.columns, rows.points)
    )
    return ResultRows(columns, rows.rows, points)
