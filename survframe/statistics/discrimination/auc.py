"""The cumulative/dynamic AUC at horizons, and the difference of two."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from survframe.errors import OptionError
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import Floats
from survframe.kernels.threads import side_by_side
from survframe.statistics import intervals
from survframe.statistics.base import (
    HORIZON_END,
    INTERVAL,
    TEXT,
    Fields,
    Piece,
    Reason,
    Statistic,
    floats,
    note,
)
from survframe.statistics.discrimination.auc_estimators import AucOptions, Estimate, Estimators
from survframe.statistics.horizons import horizons_of, time_field


class Target(NamedTuple):
    """One row of each group's result."""

    method: str
    horizon: Horizon
    risk: Column | None


def batches(
    options: AucOptions, cohort: Cohort, risks: dict[Horizon, Column]
) -> Iterator[tuple[Cohort, list[Target]]]:
    """The targets in order, in runs that use the same rows."""
    horizons = horizons_of(cohort.design, options.times)
    targets = [
        Target(m, horizon, risks.get(horizon)) for m in options.methods for horizon in horizons
    ]

    def gaps(target: Target) -> list[Column]:
        risk = target.risk
        return [risk] if risk and cohort.columns[risk.slot].missing is not None else []

    for columns, run in groupby(targets, gaps):
        yield cohort.having(*columns), list(run)


@dataclass(frozen=True)
class _AtHorizons(AucOptions, Statistic):
    """A contrast of the AUCs of one or two scores, with an analytic or a bootstrap error."""

    def check_all(self, design: Design) -> None:
        self.check(design, horizons_of(design, self.times))
        analytic = [self.is_analytic(method) for method in self.methods]
        self.bootstrap.check(design, needed=not all(analytic), alone=not any(analytic))

    @abstractmethod
    def columns(
        self, estimates: list[Floats], se: Floats, few: Floats
    ) -> tuple[dict[str, Floats], list[Reason]]:
        """The estimates' columns, and why they may lack an interval."""

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        design = cohort.design
        cohort = cohort.having(*design["reference"])
        return [
            piece
            for score, risks in zip(design["score"], self.own_risks(design), strict=True)
            for piece in self.of_score(cohort, score, risks)
        ]

    def of_score(self, cohort: Cohort, score: Column, risks: dict[Horizon, Column]) -> list[Piece]:
        scores = (score, *cohort.design["reference"])
        return [
            piece
            for rows, targets in batches(self, cohort.having(score), risks)
            for piece in self._of_targets(rows, scores, targets)
        ]

    def _of_targets(
        self, cohort: Cohort, scores: Sequence[Column], targets: list[Target]
    ) -> list[Piece]:
        fits = [Estimators(self, cohort, score) for score in scores]
        if "ipcw" in self.methods:
            for fit in fits:
                fit.area.prepare()
        tasks = [partial(self._estimate, fits, target) for target in targets]
        # The first target of a model fits it; the others can then share it.
        alone = 0 if self.methods == ("ipcw",) else 1
        results = [task() for task in tasks[:alone]] + side_by_side(tasks[alone:], len(cohort))
        resampled = [target for target in targets if not self.is_analytic(target.method)]
        errors = iter(self._resample(cohort.weighted, scores, resampled))

        pieces = []
        for target, (estimates, se) in zip(targets, results, strict=True):
            reasons = [reason for estimate in estimates for reason in estimate.reasons]
            sides = fits[0].sides(target.horizon)
            columns, lacking = self.columns(
                [e.auc for e in estimates], next(errors) if se is None else se, sides.few
            )
            lacking.insert(0, intervals.too_few(sides.few))
            if se is None:
                lacking += self.bootstrap.reasons(columns["se"])
            labels = dict(zip(("score", "reference"), (x.label for x in scores), strict=False))
            labels["method"] = target.method
            ending = {**sides.counts, **cohort.counts, "note": note(*reasons, *lacking)}
            pieces.append(Piece({**labels, "time": target.horizon.value, **columns, **ending}))
        return pieces

    def _estimate(
        self, fits: list[Estimators], target: Target
    ) -> tuple[list[Estimate], Floats | None]:
        estimates = [
            fit.estimate(*target, influence=self.is_analytic(target.method)) for fit in fits
        ]
        influences = [e.influence for e in estimates if e.influence is not None]
        se = fits[0].weights.error(_contrast(influences)) if influences else None
        return [estimate._replace(influence=None) for estimate in estimates], se

    def _resample(self, rows: Cohort, scores: Sequence[Column], targets: list[Target]) -> Floats:
        if not targets:
            return np.empty(0)

        def estimate(again: Cohort) -> list[Floats]:
            fits = [Estimators(self, again, score) for score in scores]
            return [_contrast([fit.estimate(*target).auc for fit in fits]) for target in targets]

        risks = dict.fromkeys(target.risk for target in targets if target.risk)
        return self.bootstrap.errors(rows, [*scores, *risks], estimate, len(targets))


def _contrast(values: list[Floats]) -> Floats:
    return values[0] if len(values) == 1 else values[0] - values[1]


@dataclass(frozen=True)
class Auc(_AtHorizons):
    def fields(self, design: Design) -> Fields:
        self.check_all(design)
        labels: Fields = {"score": TEXT, "method": TEXT, **time_field(design, self.times)}
        return labels | floats("auc") | INTERVAL | HORIZON_END

    def columns(
        self, estimates: list[Floats], se: Floats, few: Floats
    ) -> tuple[dict[str, Floats], list[Reason]]:
        (auc,) = estimates
        interval = intervals.on_logit_scale(auc, se, self.conf_level, few)
        return {"auc": auc, **interval}, intervals.no_interval(auc, se)


@dataclass(frozen=True)
class AucDifference(_AtHorizons):
    def fields(self, design: Design) -> Fields:
        self.check_all(design)
        labels: Fields = {"score": TEXT, "reference": TEXT, "method": TEXT}
        estimates = floats("auc", "reference_auc", "difference") | INTERVAL | floats("p_value")
        return labels | time_field(design, self.times) | estimates | HORIZON_END

    def columns(
        self, estimates: list[Floats], se: Floats, few: Floats
    ) -> tuple[dict[str, Floats], list[Reason]]:
        auc, reference = estimates
        contrast = intervals.contrast(auc - reference, se, self.conf_level, few)
        return {"auc": auc, "reference_auc": reference, **contrast}, [intervals.no_spread(se)]


@dataclass(frozen=True)
class BareAuc(AucOptions, Statistic):
    """The estimate alone, by one method at one horizon."""

    def fields(self, design: Design) -> Fields:
        horizons = horizons_of(design, self.times)
        self.check(design, horizons)
        if len(horizons) > 1 or len(self.methods) > 1:
            raise OptionError(
                "An expression gives one number: use one of `times` and one `method`."
            )
        return floats("auc")

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        score, risks = cohort.design.one("score"), self.own_risks(cohort.design)[0]
        ((rows, (target,)),) = batches(self, cohort.having(score), risks)
        return [Piece({"auc": Estimators(self, rows, score).estimate(*target).auc})]
