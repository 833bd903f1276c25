"""Fit a Cox model to every group at once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from survframe.cached import cached, memoized
from survframe.estimators.cox_likelihood import Likelihood, maximize
from survframe.estimators.scores import Score
from survframe.inference.estimate import Estimate
from survframe.inference.reasons import Reason
from survframe.inputs.cohort import Cohort
from survframe.inputs.distinct import DistinctScores
from survframe.inputs.terms import centred, combine, never_at_risk
from survframe.kernels.arrays import NO_FLOATS, Floats, Ints, Mask, Matrix
from survframe.kernels.partition import Partition
from survframe.kernels.segments import Segments

DRIFT = "late entrants' hazards are over 1e10 times those before: centre the covariates by time"
SAME_TIER = 1e-4
_SAME_VALUE = 1e-12


@dataclass(frozen=True)
class CoxFit:
    """A row for each group. A term that is `aliased` has a coefficient of 0.

    With `infinite` terms, `coef` is so far out that predictions have reached their limit, and it
    could move along `drift` at no loss. Rows whose predictors would move alike form a tier: hazard
    ratios are finite only within one. The `idle` records, which are in no risk set, have their
    terms in `idle_x` and zeros in the likelihood.
    """

    likelihood: Likelihood
    means: Matrix
    idle: Ints
    idle_x: Matrix
    coef: Matrix
    covariance: Floats
    log_likelihood: Floats
    aliased: Mask
    infinite: Mask
    failed: Mask
    drift: Matrix

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        make_terms: Callable[[], Matrix],
        ties: str = "efron",
        time_weight: Floats = NO_FLOATS,
    ) -> Self:
        """Fit the terms that a function makes: a row for each, in the records' order."""
        idle = never_at_risk(cohort.risk_sets)
        x, means = centred(cohort.risk_sets, make_terms, idle)
        idle_x, x[:, idle] = x[:, idle], 0
        likelihood = Likelihood(cohort, x, ties == "efron", time_weight)
        return cls(likelihood, means, idle, idle_x, *maximize(likelihood))

    def estimate(self, term: int) -> Estimate:
        """A coefficient, with the model's own error, and its influence for use in arithmetic."""
        cohort, covariance = self.likelihood.cohort, self.covariance[:, term]

        def influence() -> Floats:
            residuals = self.likelihood.hazard(self.coef, with_residuals=True)[1]
            residuals[:, self.idle] = 0
            return (
                combine(residuals, covariance, cohort.risk_sets.groups) * cohort.risk_sets.weights
            )

        coef = Estimate.lazy(self.coef[:, term], cohort, influence)
        return coef.but(alone=lambda: np.sqrt(covariance[:, term]))

    @cached
    def tiers(self) -> Ints:
        """A number for each record's tier, which no other group uses."""
        risk_sets = self.likelihood.cohort.risk_sets
        levels = DistinctScores.of(
            np.nan_to_num(self.predictor(self.drift)), Partition.of_segments(risk_sets.groups)
        )
        is_new = levels.values - levels.parts.shift(levels.values, -np.inf) > SAME_TIER
        return is_new.cumsum()[levels.of_row]

    @cached
    def unusable(self) -> Mask:
        """The groups without predictions: no fit, or terms that rank all events perfectly."""
        if not self.drift.any():
            return self.failed
        risk_sets = self.likelihood.cohort.risk_sets
        events = risk_sets.event_starts()
        times, tier = risk_sets.groups.among(events), self.predictor(self.drift)[events]
        shared = times.sum(np.abs(tier - times.shift(tier, np.inf)) < SAME_TIER)
        unusable: Mask = self.failed | ((shared == 0) & (times.sizes > 2))
        return unusable

    @cached
    def constant(self) -> Mask:
        """The terms that have one value in all risk sets, so that no other can be predicted."""
        groups = self.likelihood.cohort.risk_sets.groups
        if not self.aliased.any():
            return self.aliased
        spread = np.stack([groups.dot(x, x) / groups.sizes for x in self.likelihood.x], axis=1)
        return self.aliased & (spread <= (_SAME_VALUE * self.means) ** 2)

    def departs(self, predict: Callable[[Matrix], Floats]) -> Mask:
        """Which rows differ in a constant term, given their centred predictor for any `coef`."""
        # Irrational steps keep the departures of several terms from cancelling.
        steps = np.exp(np.linspace(0, 1, self.coef.shape[1]))
        sizes = np.where(self.means == 0, 1, np.abs(self.means))
        return np.abs(predict(self.constant * steps / sizes)) > 1e3 * _SAME_VALUE

    def reason(self, model: str | None = None) -> Reason:
        """Why the coefficients cannot be used or, for a named model, its predictions."""
        holds = self.unusable if model else self.failed | self.infinite.any(axis=1)
        return holds, f"{model or 'the Cox fit'} did not converge to finite coefficients"

    def predictor(self, coef: Matrix | None = None) -> Floats:
        """The linear predictor of each record."""
        coef, groups = self.coef if coef is None else coef, self.likelihood.cohort.risk_sets.groups
        predictor = combine(self.likelihood.x, coef, groups)
        predictor[self.idle] = combine(self.idle_x, coef, groups.among(self.idle))
        return predictor

    def dot(self, values: Floats) -> Matrix:
        """Each group's sums of its centred terms times a value of the records."""
        groups = self.likelihood.cohort.risk_sets.groups
        idle, own = groups.among(self.idle), values[self.idle]
        terms = zip(self.likelihood.x, self.idle_x, strict=True)
        return np.stack([groups.dot(x, values) + idle.dot(rest, own) for x, rest in terms], axis=1)

    def risk(
        self, predictor: Floats, tier: Floats | None, groups: Partition | Segments, cut: Ints
    ) -> Floats:
        """The risk of any rows by a cut. Given their tiers: its limit, or NaN if it has none."""
        log_hazard = self.log_hazard_at(cut)
        risk = risk_from(predictor + groups.broadcast(log_hazard))
        if tier is None:
            return risk
        moves = np.abs(tier + groups.broadcast(self.moved.log_hazard_at(cut) - log_hazard))
        limit = np.where(np.minimum(risk, 1 - risk) < SAME_TIER, risk.round(), np.nan)
        return np.where(moves > SAME_TIER, limit, risk)

    @cached
    def moved(self) -> CoxFit:
        return replace(self, coef=self.coef + self.drift)

    def _of_predictor(self) -> Likelihood:
        groups = self.likelihood.cohort.risk_sets.groups
        return replace(self.likelihood, x=combine(self.likelihood.x, self.coef, groups)[None])

    @cached
    def log_hazard(self) -> Floats:
        return self._of_predictor().hazard(np.ones((len(self.coef), 1)), with_residuals=False)[0]

    def log_steps(self) -> Floats:
        """The log of the hazard's step at the first record of each block of events, else -inf."""
        steps, count = np.full(self.likelihood.x.shape[1], -np.inf), len(self.coef)
        self._of_predictor().evaluate(np.ones((count, 1)), np.ones(count, bool), steps)
        return steps

    def log_hazard_at(self, cut: Ints) -> Floats:
        return self.likelihood.cohort.risk_sets.strata.before(self.log_hazard, cut, -np.inf)


@memoized
def cox_of(score: Score) -> CoxFit:
    return CoxFit.of(score.cohort, lambda: score.by_record()[None])


def risk_from(log_hazard: Floats) -> Floats:
    """1 - exp(-hazard), in the room of one array."""
    risk = np.exp(log_hazard)
    np.expm1(np.negative(risk, out=risk), out=risk)
    return np.negative(risk, out=risk)
