"""The quickest way to find who outranks whom, for a score or a curve."""

from dataclasses import dataclass

from survframe.cached import memoized
from survframe.estimators.curve_pairs import CurvePairs
from survframe.estimators.pairs import Pairing, Wins, wins
from survframe.estimators.scores import Predictions
from survframe.inputs.cohort import Cohort
from survframe.kernels import rank_counts
from survframe.kernels.arrays import NO_INDICES, NO_INTS
from survframe.kernels.rank_tree import Sweep
from survframe.kernels.sorting import Ranks


@dataclass(frozen=True, eq=False)
class RankedPairs:
    """The wins of any pairing. Records of one time tie if they share a `label`, if there is any."""

    cohort: Cohort
    label: Ranks
    wins: Wins


@memoized
def ranked_pairs(prediction: Predictions) -> RankedPairs:
    cohort = prediction.cohort
    if prediction.model.score.grid:
        pairs = CurvePairs(prediction.curves)
        return RankedPairs(cohort, pairs.ranks, pairs.wins)
    order = prediction.score.ranks if len(cohort.weight) else prediction.score.places_or_ranks()
    risk_sets = cohort.risk_sets
    if isinstance(order, Ranks):
        return RankedPairs(cohort, order, lambda pairing: wins(risk_sets, order, *pairing.passes))

    def find_wins(pairing: Pairing) -> list[Sweep]:
        if not pairing.counts_rows:
            return wins(risk_sets, order.ranks, *pairing.passes)
        return rank_counts.count(
            risk_sets.strata, risk_sets.run_starts, risk_sets.status, order, pairing.events
        )

    may_tie = order.has_ties and risk_sets.has_ties
    return RankedPairs(cohort, order.ranks if may_tie else Ranks(NO_INDICES, NO_INTS), find_wins)
