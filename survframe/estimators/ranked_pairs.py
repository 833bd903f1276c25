"""The quickest way to find who outranks whom, for a score or a curve."""

from dataclasses import dataclass

import numpy as np

from survframe.cached import memoized
from survframe.estimators.curve_pairs import CurvePairs
from survframe.estimators.pairs import Wins, wins_of
from survframe.estimators.scores import Predictions, Score
from survframe.inputs.cohort import Cohort
from survframe.inputs.distinct import DistinctScores
from survframe.inputs.risk_sets import RiskSets
from survframe.kernels.arrays import Indices
from survframe.kernels.counting import FEWEST_ROWS, seems_tied
from survframe.kernels.gather import gather
from survframe.kernels.rank_tree import sweep_by_score
from survframe.kernels.segments import Segments
from survframe.kernels.sorting import Ranks


@dataclass(frozen=True, eq=False)
class RankedPairs:
    """The wins of any pairing. Records of one time tie if they share a `label` other than -1."""

    cohort: Cohort
    label: Indices
    wins: Wins


@memoized
def ranked_pairs(prediction: Predictions) -> RankedPairs:
    cohort = prediction.cohort
    if prediction.model.score.grid:
        pairs = CurvePairs(prediction.curves)
        return RankedPairs(cohort, pairs.ranks.rank, pairs.wins)
    score = prediction.score
    is_large = len(cohort) >= FEWEST_ROWS * max(cohort.strata[0].count, 1)
    times = (cohort[column] for column in (*cohort.roles["time"], *cohort.roles["start"]))
    if is_large and all(map(seems_tied, times)) and not seems_tied(score.values):
        return _by_score(score)
    return RankedPairs(cohort, score.ranks.rank, wins_of(cohort.risk_sets, score.ranks))


def _by_score(score: Score) -> RankedPairs:
    """Put the tree over the times, as they are fewer than the scores."""
    distinct = score.sort(meanwhile=lambda: _blocks(score.cohort.risk_sets))
    strata, blocks = score.cohort.risk_sets.strata, _blocks(score.cohort.risk_sets)
    order, run_starts = distinct.order, distinct.run_starts
    placed, label = score.cohort.side_by_side(
        lambda: gather(blocks.rank, order), lambda: _ties(distinct)
    )
    ranks = Ranks(placed, blocks.levels)
    return RankedPairs(
        score.cohort,
        label,
        lambda pairing: sweep_by_score(strata, order, run_starts, ranks, *pairing.passes),
    )


@memoized
def _blocks(risk_sets: RiskSets) -> Ranks:
    records = Segments(np.flatnonzero(risk_sets.run_starts != 0))
    strata = risk_sets.strata.among(records.starts)
    return Ranks(strata.places().astype(np.int32).repeat(records.sizes), strata.sizes)


def _ties(distinct: DistinctScores) -> Indices:
    opens, label = distinct.run_starts.view(bool), np.full(len(distinct.order), -1, np.int32)
    tied = np.flatnonzero(~(opens[:-1] & opens[1:]))
    label[distinct.order[tied]] = distinct.ordering.segments.among(tied).cumsum(opens[tied]) - 1
    return label
