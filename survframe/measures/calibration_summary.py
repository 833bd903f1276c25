"""Calibration in three numbers."""

from functools import partial

import numpy as np

from survframe.estimators.cox_fit import CoxFit, risk_from
from survframe.estimators.sample import AtHorizon
from survframe.estimators.scores import Predictions
from survframe.inference.estimate import Estimate
from survframe.inference.reasons import not_followed
from survframe.inputs.cohort import Cohort
from survframe.inputs.distinct import DistinctScores
from survframe.kernels.arrays import Floats
from survframe.kernels.segments import Segments
from survframe.measures.base import Fields, floats, with_interval
from survframe.measures.measure import AtHorizons, Judged


class CalibrationSummary(AtHorizons):
    takes_binary = False

    def outputs(self) -> Fields:
        return with_interval("observed_expected") | with_interval("slope") | floats("ici")

    def judge(self, at: AtHorizon, prediction: Predictions) -> Judged:
        distinct, sample = prediction.score_at(at.horizon).distinct, at.sample
        cohort, groups, risk = (
            sample.cohort,
            sample.risk_sets.groups,
            prediction.risk_at(at.horizon),
        )
        expected = sample.mean(risk)
        reasons = [
            *at.no_cases,
            not_followed(cohort, at.horizon),
            (expected.value == 0, "every risk is 0"),
        ]
        alone = sample.incidence(at.horizon) / expected.value
        ratio = (
            (at.cases / expected)
            .but(value=alone.value, reasons=(), alone=alone.error)
            .null_where(*reasons)
        )

        x, counted = _log_hazard(risk), sample.risk_sets.before(at.cut).astype(np.float64)
        certain = groups.sum(np.isinf(x)) > 0
        reasons.append(
            (certain, "a risk of exactly 0 or 1 has no log-log, so there is no slope or ICI")
        )
        line = CoxFit.of(cohort, x[None].copy, time_weight=counted)
        slope = line.estimate(0).null_where(
            *reasons, line.reason(), (line.aliased[:, 0], "the risks do not vary")
        )
        curved = partial(np.stack, [x, _spline_term(x, groups, _knots(cohort, distinct))])
        spline = CoxFit.of(cohort, curved, time_weight=counted)
        smooth = risk_from(spline.predictor() + groups.broadcast(spline.log_hazard_at(at.cut)))
        ici = Estimate(sample.mean(np.abs(smooth - risk)).value).null_where(
            *reasons, spline.reason("the spline fit")
        )
        return {"observed_expected": ratio, "slope": slope, "ici": ici}


def _log_hazard(risk: Floats) -> Floats:
    log_hazard: Floats = np.log(-np.log1p(-risk))
    return log_hazard


def _knots(cohort: Cohort, levels: DistinctScores) -> list[Floats]:
    """Harrell's: the 10th, 50th and 90th percentiles, or the fifth from each end below 100 rows."""
    n, mass = cohort.n, levels.mass(cohort.risk_sets.weight)
    outer = np.where((n < 100) & (n > 9), 4.0, 0.1 * (n - 1))
    knots = []
    for place in (outer, 0.5 * (n - 1), n - 1 - outer):
        low, high = (
            _log_hazard(levels.order_statistic(mass, f(place))) for f in (np.floor, np.ceil)
        )
        knots.append(low + (place - np.floor(place)) * (high - low))
    return knots


def _spline_term(x: Floats, groups: Segments, knots: list[Floats]) -> Floats:
    """The one curved term of a restricted cubic spline. Without three distinct knots, none."""
    first, middle, last = (groups.broadcast(knot) for knot in knots)

    def cube(knot: Floats) -> Floats:
        over: Floats = np.maximum(x - knot, 0)
        return over * over * over

    outer = (cube(middle) * (last - first) - cube(last) * (middle - first)) / (last - middle)
    return np.where((first < middle) & (middle < last), cube(first) - outer, 0.0)
