"""Weights for censoring: the inverse of each record's chance G of being followed."""

from collections.abc import Callable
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
from survframe.inputs.terms import Terms
from survframe.kernels import mann_whitney
from survframe.kernels.arrays import Floats, Ints, Matrix, empty
from survframe.kernels.records import CENSORED, COMPETING, EVENT
from survframe.kernels.segments import Segments, Slabs


class Masses(NamedTuple):
    """Cases and controls as the Mann-Whitney pass takes them, which says what these mean."""

    case: Floats
    control: Floats
    late: Floats
    late_scale: Floats
    cut: Ints
    control_cut: Ints

    def for_each(self, slabs: Slabs) -> Masses:
        return Masses(
            *self[:3],
            slabs.each(self.late_scale),
            slabs.each(self.cut),
            slabs.each(self.control_cut),
        )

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
        return self.risk_sets.weights_of(COMPETING, self.weights, self.risk_sets.strata.ends)

    def passing(self, cut: Ints) -> tuple[Floats, Floats]:
        """The masses of those who pass a cut, as a factor of the record and one of the stratum."""
        return self.risk_sets.weight, self.risk_sets.record_at(self.weights, cut, 0.0)


@dataclass(frozen=True, eq=False)
class CoxCensoring(Censoring):
    """G is exp(-exp(predictor + log hazard)), with the hazard through a record's own block."""

    predictor: Floats
    log_hazard: Floats

    @cached
    def weights(self) -> Floats:
        return np.exp(np.exp(self.predictor + self.log_hazard))

    def passing(self, cut: Ints) -> tuple[Floats, Floats]:
        risk_sets = self.risk_sets
        log_hazard = risk_sets.strata.broadcast(
            risk_sets.strata.before(self.log_hazard, cut, -np.inf)
        )
        weights = np.where(risk_sets.before(cut), 0.0, np.exp(np.exp(self.predictor + log_hazard)))
        return weights * risk_sets.weights, np.ones(len(cut))


@memoized
def marginal_censoring(cohort: Cohort) -> Censoring:
    return Censoring(cohort.risk_sets, ())


@memoized
def censoring_given_score(score: Score) -> CoxCensoring:
    return _fit(score.cohort, lambda _: score.by_record()[None])


@memoized
def censoring_given_columns(cohort: Cohort) -> CoxCensoring:
    return _fit(cohort, lambda flipped: Terms.of(flipped, "censoring").matrix())


def _fit(cohort: Cohort, terms_of: Callable[[Cohort], Matrix]) -> CoxCensoring:
    # As competing events, the true events leave before the censorings of their time.
    flipped = cohort.recoded(
        lambda status: np.where(status == CENSORED, EVENT, COMPETING).astype(np.int8)
    )
    fit = CoxFit.of(flipped, lambda: terms_of(flipped))
    reasons = (fit.reason("the Cox fit of censoring"),)
    return CoxCensoring(cohort.risk_sets, reasons, fit.predictor(), fit.log_hazard)
