"""What every measure shares. A measure is a formula; its models, horizons and columns are here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, ClassVar, Self

from survframe.cached import cached
from survframe.errors import OptionError
from survframe.estimators.sample import AtHorizon, Sample
from survframe.estimators.scores import Predictions
from survframe.inference.estimate import Estimate
from survframe.inference.intervals import describe
from survframe.inference.metrics import METRICS
from survframe.inference.reasons import Reason, note
from survframe.inference.resampling import MOST_REPLICATES
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.episodes import joined
from survframe.inputs.options import choice, refuse, whole
from survframe.inputs.predictions import Model
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.time import NO_HORIZON, Horizon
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
from survframe.measures.judging import Target, judge_all, resample

Judged = Mapping[str, Any] | ResultRows
"""Estimates and other columns by name, or the points of a curve."""


@dataclass(frozen=True, kw_only=True)
class Measure[Setting: (Sample, AtHorizon)](Statistic):
    """Judge each model, or its difference from a reference. If `bare`, give the estimate alone."""

    main: ClassVar[str] = ""
    """The estimate that is compared, and whose error is plain `se`."""
    variants: ClassVar[str] = ""
    """An option whose values each give rows, under a column of its name."""
    ending: ClassVar[Fields] = SUMMARY_END
    has_pairs: ClassVar[bool] = True
    """Whether it compares rows with each other, which is what `strata` restrict."""
    is_scan: ClassVar[bool] = False
    """Whether judging a model takes no sort and no fit."""
    has_controls: ClassVar[bool] = False
    """Whether it counts those who pass a time, which a subject's rows must do only once."""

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

    def for_replicates(self, rows: ResultRows) -> Self:
        """This measure, with whatever it chose from the data fixed for the bootstrap."""
        return self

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
        if not roles.has("censoring"):
            choice("censoring", self.censoring, ("km", "cox"), " For columns, give a list.")
        if self.censoring != "km":
            refuse(
                "with a model of `censoring`, whose G does not cover entry",
                start=roles.has("start"),
            )
        if not roles.has("time"):
            refuse("with time=None", censoring=self.censoring != "km", start=roles.has("start"))
        self.check(roles)
        self._check_bootstrap(roles)
        for model in (model for models in roles.models for model in models):
            self._check_model(model)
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

    def _check_model(self, model: Model) -> None:
        for prediction in filter(None, model):
            prediction.check_horizons("times", self.times)
        if model.risk:
            model.risk.check_risks(self.times)
        if self.censoring == "cox" and model.score.grid and not model.score.stands_alone:
            raise OptionError(
                "`censoring` is 'cox', but a curve is not one score to model it by. Give a list "
                "of the columns that it depends on."
            )

    def _compares(self, roles: ColumnRoles) -> bool:
        return len(roles.models[0]) > 1 and bool(self.main)

    def _outputs(self, roles: ColumnRoles) -> Fields:
        if not self._compares(roles):
            return self.outputs()
        return (
            floats(self.main, f"reference_{self.main}", "difference") | INTERVAL | floats("p_value")
        )

    def with_errors(self, roles: ColumnRoles) -> set[str]:
        return {self.main} if self._compares(roles) else self._with_errors

    @cached
    def _with_errors(self) -> set[str]:
        errors = (str(name) for name in self.outputs() if f"_{name}".endswith("_se"))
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
        tasks = (partial(self.of_model, cohort, models, wanted) for models in cohort.roles.models)
        return [rows for results in cohort.each(tasks) for rows in results]

    def of_model(
        self, cohort: Cohort, models: tuple[Model, ...], wanted: set[str]
    ) -> list[ResultRows]:
        def rows_for(target: Target) -> tuple[list[Column], bool]:
            return cohort.with_gaps(
                target.columns
            ), target.measure.has_pairs or not cohort.roles.has("strata")

        results: list[ResultRows] = []
        for (gaps, has_pairs), run in groupby(self.targets(models), rows_for):
            complete, targets = (
                (cohort if has_pairs else cohort.without("strata")).complete_cases(*gaps),
                list(run),
            )
            counted = complete.positive_weight
            if self.has_controls:
                counted = joined(counted, models)
            judged = dict(zip(targets, judge_all(counted, targets, wanted), strict=True))
            if resampled := {one: judged[one] for one in targets if not one.measure.is_analytic}:
                judged |= resample(counted, resampled, wanted, self.n_boot, self.seed)
            for target in targets:
                labels, rows = target.measure.label(target) | complete.counts, judged[target]
                results.append(ResultRows({**labels, **rows.columns}, rows.rows, rows.points))
        return self.rows_of(models, results)

    def label(self, target: Target) -> dict[str, object]:
        names = (model.score.label_at(target.horizon) for model in target.models)
        labels: dict[str, object] = dict(zip(("score", "reference"), names, strict=False))
        return labels | ({self.variants: getattr(self, self.variants)[0]} if self.variants else {})

    def compare(self, settings: Sequence[Setting], predictions: Sequence[Predictions]) -> Judged:
        tasks = (partial(self.judge, *pair) for pair in zip(settings, predictions, strict=True))
        judged = predictions[0].cohort.each(tasks, is_scan=self.is_scan)
        own, reference = map(dict[str, Any], judged)  # type: ignore[arg-type]
        return own | {
            name: x.against(reference[name]) for name, x in own.items() if isinstance(x, Estimate)
        }

    def rows_of(self, models: tuple[Model, ...], results: list[ResultRows]) -> list[ResultRows]:
        """Write out each estimate's columns, and the note."""
        return [
            ResultRows(self._written(x.columns), x.rows, self._written(x.points)) for x in results
        ]

    def _written(self, judged: Mapping[str, Any]) -> dict[str, Any]:
        if not judged:
            return {}
        columns: dict[str, Any] = {}
        reasons: list[Reason] = []
        lacking: list[Reason] = []
        for name, value in judged.items():
            if isinstance(value, Estimate):
                prefix = "" if name == self.main else f"{name}_"
                written, no_interval = describe(value, METRICS[name], self.conf_level, name, prefix)
                columns |= written
                reasons += value.reasons
                lacking += no_interval
            else:
                columns[name] = value
        return {"note": note(*reasons, *lacking)} | columns


@dataclass(frozen=True, kw_only=True)
class AtHorizons(Measure[AtHorizon]):
    """A measure of cases and controls, with rows for each horizon."""

    takes_binary = True
    takes_curves = True
    has_pairs = False
    has_controls = True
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
