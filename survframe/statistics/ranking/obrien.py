"""O'Brien's test of a score."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.kernels.logit_ranks import logit_moments
from survframe.kernels.risk_sets import EVENT
from survframe.statistics.base import (
    SUMMARY_END,
    TEXT,
    Fields,
    Piece,
    Statistic,
    floats,
    no_events,
    note,
    unless,
)
from survframe.statistics.ranking.ranks import scaled_ranks


@dataclass(frozen=True)
class OBrienTest(Statistic):
    def fields(self, design: Design) -> Fields:
        return {"score": TEXT} | floats("statistic", "p_value") | SUMMARY_END

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        return [_obrien(cohort.having(score), score) for score in cohort.design["score"]]


def _obrien(cohort: Cohort, score: Column) -> Piece:
    ranks, timeline = cohort.ranks(score), cohort.timeline
    blocks, (means, variances) = timeline.blocks, np.zeros((2, len(timeline)))
    rows = (timeline.marks, timeline.status, ranks.rank, ranks.levels, timeline.weight)
    logit_moments(timeline.strata.offsets, *rows, means, variances)
    logits = np.where(timeline.status == EVENT, special.logit(scaled_ranks(timeline, ranks)), 0.0)
    groups = blocks.strata.merge(timeline.nesting)
    observed = timeline.groups.dot(logits, timeline.weight)
    expected = groups.dot(means[blocks.entries.starts], blocks.mass)
    variance = groups.dot(variances[blocks.entries.starts], blocks.mass)
    reasons = [*no_events(cohort), (variance <= 0, "the score does not vary in any risk set")]
    statistic = unless(reasons, (observed - expected) ** 2 / variance)
    return Piece(
        {
            "score": score.label,
            "statistic": statistic,
            "p_value": special.chdtrc(1, statistic),
            **cohort.counts,
            "note": note(*reasons),
        }
    )
