"""Royston and Sauerbrei's D: the log hazard ratio between the halves of a normal score."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from survframe.estimators.cox_fit import CoxFit
from survframe.estimators.sample import Sample
from survframe.estimators.scores import Predictions
from survframe.inference.reasons import no_events
from survframe.inputs.options import flag
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.arrays import Array, Floats
from survframe.kernels.segments import Segments
from survframe.measures.base import Fields, floats
from survframe.measures.measure import Judged, Measure

_SCALE = math.sqrt(8 / math.pi)
_TAIL = 100


@dataclass(frozen=True, kw_only=True)
class RoystonD(Measure[Sample]):
    main = "royston_d"

    as_published: bool = False

    def check(self, roles: ColumnRoles) -> None:
        flag("as_published", self.as_published)

    def outputs(self) -> Fields:
        return super().outputs() | floats("r_squared")

    def judge(self, sample: Sample, prediction: Predictions) -> Judged:
        score = prediction.score
        normal = _SCALE**-1 * _normal_scores(score.distinct.parts, score.mass)
        fit = CoxFit.of(sample.cohort, lambda: score.distinct.to_rows(normal)[None])
        d = fit.estimate(0).null_where(
            *no_events(sample.cohort), fit.reason(), (fit.aliased[:, 0], "the score does not vary")
        )
        if not self.as_published and (se := d.error()) is not None:
            spread = _variance_of_scale(score.distinct.parts, score.mass, normal * _SCALE)
            d = d.with_error(np.sqrt(se**2 + d.value**2 * spread))
        variance = (d.value / _SCALE) ** 2
        return {"royston_d": d, "r_squared": variance / (variance + math.pi**2 / 6)}


def _variance_of_scale(levels: Segments, counts: Floats, scores: Floats) -> Floats:
    """The variance of log D that comes of taking the normal scores from the sample's own ranks.

    Without ties it tends to 1 / 2n. The delta method gives each level's influence.
    """
    n = levels.sum(counts)
    share, gaps = counts / levels.broadcast(n), levels.shift(scores, np.nan, backward=True) - scores
    edges = special.ndtri(levels.cumsum(counts) / levels.broadcast(n))
    influence = scores**2 + levels.cumsum(np.nan_to_num(edges * gaps), backward=True)
    influence -= levels.broadcast(levels.dot(influence, share))
    variance: Floats = levels.dot(influence**2, share) / (n * levels.dot(scores**2, share) ** 2)
    return variance


def _normal_scores(levels: Segments, counts: Floats) -> Floats:
    """Blom's score of each level, averaged over the ranks that it holds.

    Frequencies can stand for too many ranks to list, so only a tail is added term by term, and the
    rest by the Euler-Maclaurin formula. The scores are symmetric, so one tail serves for both.
    """
    n, ranks = levels.sum(counts), levels.cumsum(counts)
    tails = Segments.of_sizes(np.minimum(n // 2, _TAIL).astype(np.int64) + 1)
    places = tails.places()
    first = tails.cumsum(np.where(places, _blom(places, tails.broadcast(n)), 0.0))
    ranks = np.minimum(ranks, levels.broadcast(n) - ranks)
    listed = first[levels.broadcast(tails.starts) + np.minimum(ranks, _TAIL).astype(np.int64)]
    rest = _running(ranks, levels.broadcast(n)) - levels.broadcast(_running(_TAIL, n))
    sums = listed + np.where(ranks > _TAIL, rest, 0.0)
    means: Floats = (sums - levels.shift(sums, 0.0)) / counts
    return means


def _blom(rank: Array | float, n: Floats) -> Floats:
    score: Floats = special.ndtri((rank - 3 / 8) / (n + 1 / 4))
    return score


def _running(rank: Floats | float, n: Floats) -> Floats:
    """The sum of the scores up to a rank, but for a constant."""
    area: Floats = np.exp(_blom(rank + 0.5, n) ** 2 / -2) * ((n + 1 / 4) / math.sqrt(2 * math.pi))
    return -area - 1 / (24 * area)
