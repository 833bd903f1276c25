"""Sensitivity, specificity, predictive values and lift at thresholds of a score."""

import operator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from survframe.errors import OptionError
from survframe.estimators.sample import AtHorizon, Sample
from survframe.estimators.scores import Predictions, Score
from survframe.inference.estimate import Estimate, side_by_side, snap_rounding, variance_of
from survframe.inputs.options import number
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import Floats, Ints, Mask
from survframe.kernels.segments import Segments, pick
from survframe.measures.auc import check_controls
from survframe.measures.base import Fields, ResultRows, floats, with_interval
from survframe.measures.measure import AtHorizons, Judged

RATES = ("share", "sensitivity", "specificity", "ppv", "npv", "lift")
# With fewer distinct scores near it, a threshold cannot move smoothly, and is taken as fixed.
_MANY_SCORES = 10


@dataclass(frozen=True, kw_only=True)
class Classification(AtHorizons):
    thresholds: tuple[float, ...]
    top: tuple[float, ...]
    controls: str

    def check(self, roles: ColumnRoles) -> None:
        if bool(self.thresholds) == bool(self.top):
            raise OptionError(
                "Give either `thresholds` of the score, or `top`: shares of the rows, such as 0.05."
            )
        for threshold in self.thresholds:
            number("thresholds", threshold, -np.inf, np.inf)
        for share in self.top:
            number("top", share, 0, 1, ends=True)
        check_controls(self.controls, roles)

    def outputs(self) -> Fields:
        columns = floats("top", "threshold") if self.top else floats("threshold")
        return reduce(operator.or_, map(with_interval, RATES), columns)

    def setting(self, sample: Sample, horizon: Horizon) -> AtHorizon:
        return sample.at(horizon, event_free=self.controls == "event_free")

    def judge(self, at: AtHorizon, prediction: Predictions) -> Judged:
        score, groups = prediction.score_at(at.horizon), at.sample.cohort.groups.count
        given = np.unique(np.array(self.thresholds or self.top, float))
        self.refuse_large(groups * len(given))
        find = _top if self.top else _reaching
        each = [_point(at, find(at, score, x)) for x in given]
        points = {
            "top": np.tile(given, groups),
            "threshold": np.stack([threshold for threshold, _ in each], axis=1).ravel(),
            **{name: _joined([point[name] for _, point in each]) for name in RATES},
        }
        return ResultRows(at.counts, Segments.of_sizes(np.full(groups, len(given))), points)


class _Cut(NamedTuple):
    """`near` are the records among which the threshold of another sample might have fallen."""

    threshold: Floats
    positive: Mask
    share: Estimate
    near: Mask | None = None


def _point(at: AtHorizon, cut: _Cut) -> tuple[Floats, dict[str, Estimate]]:
    found = _rates(at, cut)
    return cut.threshold, {name: x.settled(sample_variance=True) for name, x in found.items()}


def _joined(points: list[Estimate]) -> Estimate:
    subjects = [point.subjects for point in points if point.subjects is not None]
    return side_by_side(points).but(subjects=np.stack(subjects, 1).ravel() if subjects else None)


def _reaching(at: AtHorizon, score: Score, threshold: float) -> _Cut:
    cohort, cut = score.cohort, score.as_precise(np.array([threshold]))
    reaches = np.greater_equal if cohort.roles.higher == "risk" else np.less_equal
    positive = cohort.risk_sets.arrange(reaches(score.as_given(score.values), cut))
    return _Cut(np.full(cohort.groups.count, threshold), positive, at.baseline_mean(positive))


def _top(at: AtHorizon, score: Score, most: float) -> _Cut:
    """Cut at the lowest score that at most so large a share reaches."""
    distinct, groups = score.distinct, at.sample.risk_sets.groups
    parts, mass = distinct.parts, distinct.mass(at.baseline_weights)
    total, above = np.nan_to_num(parts.sum(mass)), np.nan_to_num(parts.cumsum(mass, backward=True))

    def lowest_within(share: Floats | float) -> Ints:
        limit = np.nextafter(-total * share * (1 + 1e-12), -np.inf)
        return distinct.search(-above, limit, np.arange(parts.count, dtype=np.int32))

    lowest = lowest_within(most)
    threshold = pick(score.as_given(distinct.values), lowest, lowest < parts.ends, np.nan)
    positive = distinct.of_row >= groups.broadcast(lowest)
    share = at.baseline_mean(positive)
    if (se := share.error()) is None:
        return _Cut(threshold, positive, share)
    first, end = (lowest_within(most + reach * np.nan_to_num(se)) for reach in (2, -2))
    end = np.where(end - first >= _MANY_SCORES, end, first)
    near = (distinct.of_row >= groups.broadcast(first)) & (distinct.of_row < groups.broadcast(end))
    return _Cut(threshold, positive, share, near)


def _split(at: AtHorizon, cut: _Cut, side: Mask) -> tuple[Estimate, Estimate]:
    """The shares of the population that are on a side and positive, and on it and negative."""
    positive, negative = at.mean(cut.positive & side), at.mean(~cut.positive & side)
    if cut.near is None:
        return positive, negative
    # The threshold moves to undo any change in the share, and takes the rows near it across.
    of_near = at.mean(cut.near & side).value / at.baseline_mean(cut.near).value
    moved = cut.share.map(np.zeros_like(of_near), np.where(np.isfinite(of_near), of_near, 0.0))
    return positive - moved, negative + moved


def _rates(at: AtHorizon, cut: _Cut) -> dict[str, Estimate]:
    true_positive, false_negative = _split(at, cut, at.is_case)
    false_positive, true_negative = _split(at, cut, ~at.is_case)
    cases, controls = true_positive + false_negative, false_positive + true_negative
    positives, negatives = true_positive + false_positive, true_negative + false_negative
    no_positives = ~(positives.value > 0), "no case or control reaches the threshold"
    no_negatives = ~(negatives.value > 0), "every case and control reaches the threshold"
    ppv = (true_positive / positives).null_where(*true_positive.reasons, no_positives)
    found = {
        "share": cut.share.noting(no_positives),
        "sensitivity": (true_positive / cases).null_where(*at.no_cases),
        "specificity": (true_negative / controls).null_where(*at.unknown),
        "ppv": ppv,
        "npv": (true_negative / negatives).null_where(*true_negative.reasons, no_negatives),
        "lift": (ppv / (cases / (cases + controls))).null_where(*at.no_cases),
    }
    found = {name: rate.but(value=snap_rounding(rate.value)) for name, rate in found.items()}
    # Each rate's denominator, and the value at which its empty cell is one of cases.
    for name, whole, without_cases in (
        ("sensitivity", cases, found["sensitivity"].value),
        ("specificity", controls, np.nan),
        ("ppv", positives, 0),
        ("npv", negatives, 1),
    ):
        rate = found[name]
        if np.count_nonzero(at_an_end := rate.value * (1 - rate.value) == 0):
            worth = np.where(
                rate.value == without_cases,
                _worth(at, at.is_case) / cases.value,
                _worth(at, ~at.is_case) / controls.value,
            )
            # Where nobody is on one side of the threshold, the rate is no sample's.
            is_open = (positives.value > 0) & (negatives.value > 0) & (at.subjects >= 2)
            worth = np.where(is_open, worth * whole.value, np.nan).round(6)
            found[name] = rate.but(subjects=np.where(at_an_end, worth, at.subjects))
    return found


def _worth(at: AtHorizon, side: Mask) -> Floats:
    """How many independent subjects of equal mass the cases or the controls are worth."""
    mass = at.mass * side
    return at.sample.risk_sets.groups.sum(mass) ** 2 / variance_of(at.sample.cohort, mass)
