"""Fit a model, and add its predictions to the frame."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain

import numpy as np

from survframe.errors import DataError, OptionError
from survframe.estimators.predictions import predict_by_aalen, predict_by_cox
from survframe.inference.reasons import Reason, no_rows, note
from survframe.inference.resampling import MOST_REPLICATES, cross_validate, deal
from survframe.inputs.cohort import Cohort
from survframe.inputs.options import choice, refuse, whole
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.arrays import Floats, Ints, Mask
from survframe.measures.base import COUNT, Fields, RowStatistic, floats
from survframe.measures.batches import batches, only
from survframe.measures.cox import TIES

MOST_PREDICTIONS = 1_000_000_000
_Causes = dict[str, None]


@dataclass(frozen=True, kw_only=True)
class WithRisk(RowStatistic):
    model: str
    ties: str
    n_folds: int | None = None
    seed: int = 0

    def fields(self, roles: ColumnRoles) -> Fields:
        self._check_model(roles)
        whole("seed", self.seed, 0)
        if self.n_folds is not None or roles.has("folds"):
            refuse("with `folds`, as each says which rows to fit on", train=roles.has("train"))
        name = self.name or ("risk" if self.times else "score")
        names = [f"{name}_{_label(x.given)}" for x in self.times] if self.times[1:] else [name]
        if self.n_folds is None:
            refuse("without a number of `folds`, as nothing else is random", seed=self.seed != 0)
            return floats(*names)
        whole("folds", self.n_folds, 2, MOST_REPLICATES)
        if "fold" in names:
            raise OptionError("`name` is 'fold', which a number of `folds` adds. Give another.")
        return floats(*names) | {"fold": COUNT}

    def _check_model(self, roles: ColumnRoles) -> None:
        choice("model", self.model, ("cox", "aalen"))
        choice("ties", self.ties, TIES)
        if self.model == "aalen":
            refuse(
                "with model='aalen', where tied events share one step", ties=self.ties != "efron"
            )
            refuse(
                "with model='aalen', which fits one hazard to unweighted rows that are followed "
                "from time 0. Use model='cox'",
                **{role: roles.has(role) for role in ("case_weight", "strata", "start")},
                competing=roles.coding.has_competing,
            )
            if not self.times:
                raise OptionError("model='aalen' has no one linear predictor. Give `times`.")
        if roles.coding.has_competing and not self.times:
            raise OptionError(
                "With `competing`, each cause has a linear predictor, and neither ranks the risks. "
                "Give `times`."
            )

    def add(self, everyone: Cohort, cohort: Cohort) -> Sequence[Floats]:
        roles, horizons = cohort.roles, self.times
        if len(horizons) * len(everyone) > MOST_PREDICTIONS:
            raise DataError(
                f"{len(horizons):,} horizons for {len(everyone):,} rows are over the limit of "
                f"{MOST_PREDICTIONS:,} predictions. Give fewer `times`."
            )
        needed = (*roles["covariates"], *roles["folds"])
        cohort = cohort.complete_cases(*needed, *roles["train"]).positive_weight
        if roles.has("train"):
            cohort = cohort.take(np.flatnonzero(cohort["train"]))
        targets, dealt = everyone.complete_cases(*needed), list[Floats]()
        columns = np.full((len(horizons) or 1, len(everyone)), np.nan)
        causes, where = _Causes(), "some groups" if roles.has("by") else "any row"
        if self.n_folds is None and not roles.has("folds"):
            predicted = self._predict(cohort, targets) if len(everyone) else iter(())
        else:
            if self.n_folds is None:
                folds, reasons = everyone["folds"], []
            else:
                folds, coarse = deal(cohort, targets, len(everyone), self.n_folds, self.seed)
                dealt, reasons = [folds], [coarse]
                targets = targets.take(np.flatnonzero(~np.isnan(folds[targets.selection])))
            empty = (targets.groups.segments.sizes == 0) & (len(everyone) > 0)
            causes, where = _causes(empty, [*reasons, no_rows(cohort)]), "some folds"
            predicted = chain.from_iterable(
                cross_validate(cohort, targets, folds, lambda *both: list(self._predict(*both)))
            )
        for index, rows, values, found in predicted:
            columns[index, rows] = values
            causes |= found
        if causes:
            message = f"with_risk has no predictions for {where}: {'; '.join(causes)}."
            warnings.warn(message, stacklevel=2)
        return [*columns, *dealt]

    def _predict(
        self, cohort: Cohort, targets: Cohort
    ) -> Iterator[tuple[int, Ints | slice, Floats, _Causes]]:
        """In parts: a column's index, some rows, their values, and why any groups have none."""
        for chosen, _, terms in batches(cohort):
            own = only(targets, chosen)
            predicted = (
                predict_by_cox(terms, own, self.times, self.ties, with_score=not self.times)
                if self.model == "cox"
                else predict_by_aalen(terms, own, self.times)
            )
            for index, (values, reasons) in enumerate(predicted):
                empty = own.groups.sum(~np.isnan(values)) == 0
                yield index, own.selection, values, _causes(empty, reasons)


def _causes(empty: Mask, reasons: list[Reason]) -> _Causes:
    """The first reason of each group that has no predictions."""
    last = (
        empty,
        "every row lacks a covariate, or needs a term or stratum that the fit cannot estimate",
    )
    first = note(*((holds & empty, text) for holds, text in (*reasons, last)))
    return dict.fromkeys(first.texts[i] for i in np.unique(first.indices[empty])) if first else {}


def _label(time: object) -> str:
    """Write a horizon for a column's name: 365, 0.5, or 365d for a duration."""
    if isinstance(time, timedelta | np.timedelta64):
        days = time / (timedelta(days=1) if isinstance(time, timedelta) else np.timedelta64(1, "D"))
        return f"{_label(days)}d"
    return str(time).removesuffix(".0")
