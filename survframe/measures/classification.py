"""Sensitivity, specificity, predictive values and lift at thresholds of a score."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from survframe.errors import OptionError
from survframe.estimators.sample import AtHorizon, Sample
from survframe.estimators.scores import Predictions, Score
from survframe.inference.estimate import Estimate, side_by_side, snap_rounding
from survframe.inputs.options import number
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import Floats, Mask
from survframe.kernels.segments import Segments, pick
from survframe.measures.auc import check_controls
from survframe.measures.base import Fields, ResultRows, floats, with_interval
from survframe.measures.measure import AtHorizons, Judged

RATES = ("share", "sensitivity", "specificity", "ppv", "npv", "lift")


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
        cuts = (
            [self._top(at, score, x) for x in given]
            if self.top
            else [self._reaching(score, x) for x in given]
        )
        each = [
            {
                name: rate.settled(sample_variance=True)
                for name, rate in rates(at, positive()).items()
            }
            for _, positive in cuts
        ]
        points = {
            "top": np.tile(given, groups),
            "threshold": np.stack([threshold for threshold, _ in cuts], axis=1).ravel(),
            **{name: side_by_side([point[name] for point in each]) for name in RATES},
        }
        return ResultRows(at.counts, Segments.of_sizes(np.full(groups, len(given))), points)

    def _reaching(self, score: Score, threshold: float) -> tuple[Floats, Callable[[], Mask]]:
        cohort, cut = score.cohort, score.as_precise(np.array([threshold]))
        reaches = np.greater_equal if cohort.roles.higher == "risk" else np.less_equal
        return np.full(cohort.groups.count, threshold), lambda: cohort.risk_sets.arrange(
            reaches(score.as_given(score.values), cut)
        )

    def _top(self, at: AtHorizon, score: Score, share: float) -> tuple[Floats, Callable[[], Mask]]:
        """The lowest score that at most the share reaches, and who reaches it."""
        distinct, groups = score.distinct, at.sample.risk_sets.groups
        parts, mass = distinct.parts, distinct.mass(at.baseline_weights)
        most = np.nan_to_num(parts.sum(mass)) * share * (1 + 1e-12)
        above = np.nan_to_num(parts.cumsum(mass, backward=True))
        lowest = distinct.search(
            -above, np.nextafter(-most, -np.inf), np.arange(parts.count, dtype=np.int32)
        )
        threshold = pick(score.as_given(distinct.values), lowest, lowest < parts.ends, np.nan)
        return threshold, lambda: distinct.of_row >= groups.broadcast(lowest)


def rates(at: AtHorizon, positive: Mask) -> dict[str, Estimate]:
    case = at.is_case
    true_positive, false_negative = at.mean(positive & case), at.mean(~positive & case)
    false_positive, true_negative = at.mean(positive & ~case), at.mean(~positive & ~case)
    cases, controls = true_positive + false_negative, false_positive + true_negative
    positives, negatives = true_positive + false_positive, true_negative + false_negative
    no_positives = ~(positives.value > 0), "no case or control reaches the threshold"
    no_negatives = ~(negatives.value > 0), "every case and control reaches the threshold"
    ppv = (true_positive / positives).null_where(*true_positive.reasons, no_positives)
    found = {
        "share": at.baseline_mean(positive).noting(no_positives),
        "sensitivity": (true_positive / cases).null_where(*at.no_cases),
        "specificity": (true_negative / controls).null_where(*at.unknown),
        "ppv": ppv,
        "npv": (true_negative / negatives).null_where(*true_negative.reasons, no_negatives),
        "lift": (ppv / (cases / (cases + controls))).null_where(*at.no_cases),
    }
    return {name: rate.but(value=snap_rounding(rate.value)) for name, rate in found.items()}
