"""The Cox model of censoring given the score."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.kernels.arrays import Floats, Mask
from survframe.kernels.risk_sets import CENSORED, EVENT, NEW_TIME
from survframe.kernels.segments import Segments
from survframe.statistics.models.cox_fit import CoxFit


@dataclass(frozen=True)
class Censoring:
    """An entry stays uncensored with chance exp(-exp(predictor + log hazard)).

    `log_hazard` is that just before each entry's own time.
    """

    fit: CoxFit
    predictor: Floats
    log_hazard: Floats

    @classmethod
    def given(cls, cohort: Cohort, score: Column) -> Self:
        status = np.where(cohort["status"] == CENSORED, np.int8(EVENT), np.int8(CENSORED))
        flipped = cohort.with_columns(status=status)
        fit, timeline = CoxFit.of_score(flipped, score), cohort.timeline
        predictor = timeline.arrange(flipped.timeline.by_row(fit.predictor()))
        # The two timelines differ only in the order within each time.
        times = Segments(np.flatnonzero(timeline.marks == NEW_TIME))
        before = timeline.strata.shift(fit.log_hazard, -np.inf).take(times.starts)
        return cls(fit, predictor, times.spread(before))

    def inverse(self, log_hazard: Floats) -> Floats:
        """1 / G for each entry."""
        return np.exp(np.exp(self.predictor + log_hazard))

    @property
    def reason(self) -> tuple[Mask, str]:
        return self.fit.reason("the Cox fit of censoring")
