"""Run a statistic's own formula on a digest of the rows, with the estimates of them all."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from survframe.estimators.pairs import TALLIES, Counts
from survframe.estimators.product_limit import ProductLimit
from survframe.estimators.sample import Sample
from survframe.estimators.scores import Predictions
from survframe.execution.cuts import join
from survframe.execution.influences import reduced
from survframe.execution.job import Job
from survframe.execution.messages import Inbox
from survframe.execution.slabs import PairSlab, as_cohort, kind_of
from survframe.inference.estimate import Estimate, Part, are_few, snap_rounding
from survframe.inference.metrics import METRICS
from survframe.inputs.cohort import Cohort
from survframe.kernels.arrays import Array, Floats, Mask, Matrix
from survframe.measures.base import ResultRows
from survframe.measures.kaplan_meier import KaplanMeier

Concluded = tuple[Cohort, Sequence[ResultRows]]


@dataclass(frozen=True, eq=False)
class _Known(Sample):
    """A digest, whose estimates are in turn those of the rows that it stands for."""

    known: Iterator[Estimate] = field(default_factory=lambda: iter(()))

    def estimate(
        self, value: Floats, values: Array, influence_of: Callable[[Array], Floats] | None = None
    ) -> Estimate:
        return next(self.known, Estimate(value, (Part(1.0, np.zeros(1)),)))


def conclude(job: Job, inbox: Inbox) -> Concluded:
    cohort = digested(job, inbox)
    tallies = [sum(inbox[slot], np.zeros(len(TALLIES)))[:, None] for slot in job.scores]
    known = estimates(job, inbox, tallies)
    subjects, *sizes = np.sum(inbox["clusters 0"] or [[cohort.n[0], 0, 0]], axis=0)[:, None]
    measure, horizon, models = job.target
    if isinstance(measure, KaplanMeier):
        return cohort, _curve(measure, cohort, known, are_few(*sizes))
    each = len(known) // len(models)
    settings = [
        measure.setting(_Known(cohort, known=iter(known[i * each : (i + 1) * each])), horizon)
        for i in range(len(models))
    ]
    predictions = [Predictions(cohort, model) for model in models]
    judged: Any = (
        measure.compare(settings, predictions)
        if len(models) > 1
        else measure.judge(settings[0], predictions[0])
    )
    columns = {**settings[0].counts, **judged, **dict(zip(TALLIES, tallies[0], strict=True))}
    for name, estimate in judged.items():
        if isinstance(estimate, Estimate):
            se = estimate.error()
            if METRICS[name].sample_variance:
                se = se * np.sqrt(np.where(subjects > 1, subjects / (subjects - 1), 0.0))
            columns[name] = estimate.with_error(se).noting_few(are_few(*sizes))
    rows = ResultRows(measure.label(job.target) | counts_of(inbox) | columns)
    return cohort, measure.rows_of(models, [rows])


def _curve(
    statistic: KaplanMeier, cohort: Cohort, risks: list[Estimate], few: Mask
) -> list[ResultRows]:
    """Read the digest's curve, once it has the true values at the horizons."""
    curve = ProductLimit.of(cohort, of_incidence=statistic.of_incidence)
    for horizon, risk in zip(statistic.times, risks, strict=False):
        last = curve.records.searchsorted(cohort.risk_sets.until(horizon)).item() - 1
        # If everyone has had the event, the digest says so without rounding.
        if last >= 0 and curve.estimate[last] != statistic.of_incidence:
            curve.estimate[last : last + 1] = (
                risk.value if statistic.of_incidence else 1 - risk.value
            )
            curve.se[last : last + 1] = risk.error()
    return statistic.at_horizons(cohort, curve, few)


def counts_of(inbox: Inbox) -> dict[str, Floats]:
    return {x: np.sum([each[x] for each in inbox["counts"]], axis=0) for x in inbox["counts"][0]}


def digested(job: Job, inbox: Inbox) -> Cohort:
    names = ("time", "weight", "frequency", "cluster", "between", "bin", *job.scores)
    none = dict.fromkeys(names, np.zeros(0)) | {"status": np.zeros(0, np.int8)}
    rows = join(inbox["digest"] or [none])
    cohort = as_cohort(job.query.roles, rows | {"case_weight": rows["weight"] / rows["frequency"]})
    return replace(cohort, n_missing=counts_of(inbox)["n_missing"])


def estimates(
    job: Job, inbox: Inbox, tallies: Sequence[Matrix] = (), number: int = 0
) -> list[Estimate]:
    """The estimates of the cohort, or of a bin, with errors from sources that they share."""
    if not (parts := inbox[f"influence {number}"]):
        return []
    loadings, values = reduced(np.concatenate(parts)), inbox[f"means {number}"][0][:, None]
    if issubclass(kind_of(job), PairSlab):
        values = [Counts(*some[:3]).concordance for some in tallies]
    sources = [np.ones(1) for _ in loadings]
    return [
        Estimate(snap_rounding(value), tuple(map(Part, slopes, sources, strict=True)))
        for value, slopes in zip(values, loadings.T, strict=True)
    ]
