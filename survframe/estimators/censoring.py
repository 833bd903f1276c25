"""Weights for censoring: the inverse of each record's chance G of being followed."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from survframe.cached import cached, memoized
from survframe.estimators.cox_fit import CoxFit
from survframe.estimators.scores import Score
from survframe.estimators.time_weights import PETO
from survframe.inference.reasons import Reason
from survframe.inputs.cohort import Cohort
from survframe.inputs.risk_sets import RiskSets
from survframe.kernels import mann_whitney
from survframe.kernels.arrays import Floats, Ints, empty
from survframe.kernels.records import CENSORED, COMPETING, EVENT, NEW_TIME
from survframe.kernels.segments import Segments


class Masses(NamedTuple):
    """Cases and controls as the Mann-Whitney pass takes them, which says what these mean."""

    case: Floats
    control: Floats
    late: Floats
    late_scale: Floats
    cut: Ints
    control_cut: Ints

    def by_record(self, strata: Segments) -> Floats:
        masses = empty(strata.total)
        mann_whitney.write_masses(strata.offsets, *self, masses)
        return masses


@dataclass(frozen=True, eq=False)
class Censoring:
    """Censoring that is alike for all in a stratum, estimated by Kaplan-Meier."""

    risk_sets: RiskSets
    reasons: tuple[Reason, ...]

    @cached
    def weights(self) -> Floats:
        """1 / G just before each record's own time."""
        return self.risk_sets.factor(*PETO)

    @cached
    def cases(self) -> Floats:
        return self.risk_sets.event_weights(self.weights, self.risk_sets.strata.ends)

    @cached
    def competing(self) -> Floats:
        risk_sets = self.risk_sets
        return np.where(risk_sets.status == COMPETING, self.weights * risk_sets.weights, 0.0)

    def passing(self, cut: Ints) -> tuple[Floats, Floats]:
        """The masses of those who pass a cut, as a factor of the record and one of the stratum."""
        return self.risk_sets.weight, self.risk_sets.record_at(self.weights, cut, 0.0)


@dataclass(frozen=True, eq=False)
class CoxCensoring(Censoring):
    """G is exp(-exp(predictor + log hazard)), with the hazard just before a record's own time."""

    predictor: Floats
    log_hazard: Floats

    @cached
    def weights(self) -> Floats:
        return np.exp(np.exp(self.predictor + self.log_hazard))

    def passing(self, cut: Ints) -> tuple[Floats, Floats]:
        risk_sets = self.risk_sets
        log_hazard = risk_sets.strata.broadcast(risk_sets.record_at(self.log_hazard, cut, 0.0))
        weights = np.where(risk_sets.before(cut), 0.0, np.exp(np.exp(self.predictor + log_hazard)))
        return weights * risk_sets.weights, np.ones(len(cut))


@memoized
def marginal_censoring(cohort: Cohort) -> Censoring:
    return Censoring(cohort.risk_sets, ())


@memoized
def censoring_given(score: Score) -> CoxCensoring:
    cohort, risk_sets = score.cohort, score.cohort.risk_sets
    status = np.where(cohort["status"] == CENSORED, np.int8(EVENT), np.int8(CENSORED))
    flipped = cohort.with_columns(status=status)
    fit = CoxFit.of(
        flipped, lambda: flipped.risk_sets.arrange(score.values).astype(np.float64)[None]
    )
    predictor = risk_sets.arrange(flipped.risk_sets.by_row(fit.predictor()))
    # The two sets of records differ only in the order within each time.
    times = Segments(np.flatnonzero(risk_sets.run_starts == NEW_TIME))
    before = risk_sets.strata.shift(fit.log_hazard, -np.inf).take(times.starts)
    reasons = (fit.reason("the Cox fit of censoring"),)
    return CoxCensoring(risk_sets, reasons, predictor, times.spread(before))
