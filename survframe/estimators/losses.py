"""The squared error of predicted curves, integrated over time in one pass for each stretch."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from survframe.cached import memoized
from survframe.errors import DataError
from survframe.estimators.curves import Curves
from survframe.estimators.sample import Sample
from survframe.inference.estimate import Estimate
from survframe.inputs.risk_sets import RiskSets
from survframe.inputs.time import NO_HORIZON, Horizon
from survframe.kernels.arrays import NO_FLOATS, Floats, Ints, Matrix, zeros
from survframe.kernels.curves import add_losses
from survframe.kernels.records import CENSORED

MOST_LOSSES = 20_000_000_000

_FEW_STRATA = 100  # Their cuts take no room, and the null loss needs them again.
_kept_cut = memoized(RiskSets.passing)


class Stretch(NamedTuple):
    """A span of time in which risks are linear, or one instant, and its share of the mean."""

    opens: Horizon
    closes: Horizon
    share: float

    @property
    def is_instant(self) -> bool:
        return self.opens is self.closes

    def cuts(self, sample: Sample) -> tuple[Ints, Ints]:
        """The records that leave within it."""
        risk_sets = sample.risk_sets
        if self.is_instant:
            find = _kept_cut if risk_sets.strata.count <= _FEW_STRATA else RiskSets.passing
            return (find(risk_sets, self.opens),) * 2
        since = risk_sets.until(self.opens)
        return since, np.maximum(since, risk_sets.first_after(self.closes.before))


def trapezoids(times: Sequence[Horizon]) -> list[Stretch]:
    gaps = np.diff([float(time.value) for time in times])
    shares = (np.append(gaps, 0) + np.insert(gaps, 0, 0)) / (2 * gaps.sum())
    return [Stretch(time, time, share) for time, share in zip(times, shares, strict=True)]


def stretches_until(tau: Horizon, sample: Sample, curves: Curves) -> list[Stretch]:
    """Cut at the grid and, where each row has its own G, wherever that falls."""
    risk_sets, scale, edges = sample.risk_sets, sample.cohort.roles.scale, curves.prediction.grid
    if sample.is_conditional:
        falls = np.unique(
            risk_sets.time[(risk_sets.status == CENSORED) & (risk_sets.time < tau.value)]
        )
        if len(falls) * len(risk_sets) > MOST_LOSSES:
            raise DataError(
                f"With a model of `censoring`, {len(risk_sets):,} rows at {len(falls):,} times of "
                f"censoring pass the limit of {MOST_LOSSES:,}. Give `times` in place of `tau`."
            )
        edges += tuple(map(scale.horizon_at, falls.tolist()))
    inner = {edge.value: edge for edge in edges if 0 < edge.value < tau.value}
    ends = pairwise([scale.horizon_at(0), *sorted(inner.values()), tau])
    return [Stretch(a, b, (b.value - a.value) / tau.value) for a, b in ends]


def mean_loss(sample: Sample, curves: Curves, stretches: list[Stretch]) -> Estimate:
    """The mean over the stretches of the Brier score."""
    risk_sets, censoring, half = sample.risk_sets, sample.censoring, len(stretches) // 2
    early, late = sample.cohort.side_by_side(
        lambda: _losses(sample, curves, stretches[:half]),
        lambda: _losses(sample, curves, stretches[half:]),
    )
    ended, passing, of_scale = np.add(early, late, out=early)
    ended *= censoring.cases + censoring.competing
    ended += of_scale
    passing -= of_scale
    mean = risk_sets.groups.sum(ended) / risk_sets.group_size
    return sample.at(NO_HORIZON).mean_of_terms(mean, ended, passing)


def _losses(sample: Sample, curves: Curves, stretches: list[Stretch]) -> Matrix:
    risk_sets, censoring = sample.risk_sets, sample.censoring
    time = risk_sets.time.astype(np.float64, copy=False)
    losses = zeros(3 * len(risk_sets)).reshape(3, len(risk_sets))
    for stretch, (low, high) in zip(stretches, _ends(curves, stretches), strict=True):
        since, until = stretch.cuts(sample)
        masses = (
            (censoring.passing(since)[0], NO_FLOATS)
            if sample.is_conditional
            else (risk_sets.weight, censoring.weights)
        )
        span = (float(stretch.opens.value), float(stretch.closes.value), stretch.share)
        rows = (time, risk_sets.status, *masses, low, high)
        add_losses(risk_sets.strata.offsets, since, until, *rows, *span, *losses)
    return losses


def _ends(curves: Curves, stretches: list[Stretch]) -> Iterable[tuple[Floats, Floats]]:
    """Each record's risks where each stretch opens and closes."""
    order, opens = curves.cohort.risk_sets.order, [stretch.opens for stretch in stretches]
    if stretches and curves.is_linear and not stretches[0].is_instant:
        return pairwise(curves.risks([*opens, stretches[-1].closes], order))
    return ((risks, risks) for risks in curves.risks(opens, order))


def mean_null_loss(sample: Sample, stretches: list[Stretch]) -> Floats:
    """The same mean of F (1 - F), for the observed risk F."""
    risk_sets, groups = sample.risk_sets, sample.risk_sets.groups
    risk = groups.cumsum(sample.censoring.cases) / groups.broadcast(risk_sets.group_size)
    loss = risk * (1 - risk)
    if stretches[0].is_instant:
        each = (x.share * groups.before(loss, x.cuts(sample)[0], 0.0) for x in stretches)
        return sum(each, np.zeros(groups.count))
    position = np.clip(risk_sets.time / stretches[-1].closes.value, 0, 1)
    return groups.dot(loss, groups.shift(position, 1.0, backward=True) - position)
