"""Fit a Cox model to every group at once."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from survframe.cached import cached
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.terms import centre, combine
from survframe.kernels.arrays import NO_FLOATS, Floats, Ints, Mask, Matrix
from survframe.statistics.base import Reason
from survframe.statistics.models.cox_likelihood import Likelihood, maximize

DRIFT = "late entrants' hazards are over 1e10 times those before: centre the covariates by time"


@dataclass(frozen=True)
class CoxFit:
    """A row for each group. A term that is `aliased` has a coefficient of 0."""

    likelihood: Likelihood
    means: Matrix
    coef: Matrix
    covariance: Floats
    log_likelihood: Floats
    aliased: Mask
    infinite: Mask
    failed: Mask

    @classmethod
    def of(
        cls, cohort: Cohort, x: Matrix, ties: str = "efron", time_weight: Floats = NO_FLOATS
    ) -> Self:
        """Fit terms in the timeline's order, which are centred in place."""
        means = centre(cohort, x)
        likelihood = Likelihood(cohort, x, ties == "efron", time_weight)
        return cls(likelihood, means, *maximize(likelihood))

    @classmethod
    def of_score(cls, cohort: Cohort, score: Column) -> Self:
        return cls.of(cohort, cohort.timeline.arrange(cohort[score]).astype(np.float64)[None])

    @property
    def unusable(self) -> Mask:
        """The groups for which the fit gives no predictions."""
        return self.failed | self.infinite.any(axis=1)

    def reason(self, model: str = "the Cox fit") -> Reason:
        return self.unusable, f"{model} did not converge to finite coefficients"

    def predictor(self) -> Floats:
        """The linear predictor of each entry."""
        return combine(self.likelihood.x, self.coef, self.likelihood.cohort.timeline.groups)

    @cached
    def log_hazard(self) -> Floats:
        alone = replace(self.likelihood, x=self.predictor()[None])
        return alone.hazard(np.ones((len(self.coef), 1)), with_residuals=False)[0]

    def log_hazard_at(self, cut: Ints) -> Floats:
        return self.likelihood.cohort.timeline.strata.before(self.log_hazard, cut, -np.inf)


def risk_from(log_hazard: Floats) -> Floats:
    return -np.expm1(-np.exp(log_hazard))
