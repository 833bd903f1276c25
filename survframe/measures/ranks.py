"""Each event's rank in its risk set."""

from dataclasses import dataclass

import numpy as np

from survframe.estimators.pairs import later_wins
from survframe.estimators.sample import Sample
from survframe.estimators.scores import Predictions, Score
from survframe.estimators.time_weights import check_weights, collapsed, weight_of_events
from survframe.inference.reasons import no_events, note
from survframe.inputs.distinct import DistinctScores
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import Floats
from survframe.kernels.segments import Partition
from survframe.kernels.sorting import refine, sort
from survframe.measures.base import CURVE_END, TEXT, Fields, ResultRows, floats
from survframe.measures.measure import Judged, Measure


def scaled_ranks(score: Score) -> Floats:
    """Each event's mid-rank in its risk set, from 0 to 1."""
    ranks, risk_sets = score.ranks, score.cohort.risk_sets
    blocks = risk_sets.blocks
    own_block = Partition.of_segments(blocks.records)
    levels = DistinctScores.of(ranks.rank.astype(np.int64), own_block)
    below = levels.to_rows(levels.midranks(levels.mass(risk_sets.weight)))
    below += later_wins(risk_sets, ranks)
    return below / blocks.records.spread(blocks.at_risk)


@dataclass(frozen=True, kw_only=True)
class EventRanks(Measure[Sample]):
    variants = "weight"
    ending = CURVE_END
    takes_counts = False

    weight: tuple[str, ...]
    tau: Horizon | None

    def check(self, roles: ColumnRoles) -> None:
        check_weights(self.weight, roles)

    def labels(self, roles: ColumnRoles) -> Fields:
        labels: Fields = super().labels(roles) if len(self.weight) > 1 else {"score": TEXT}
        return labels | {"time": roles.scale.type}

    def outputs(self) -> Fields:
        return floats("rank", "baseline_rank", "time_weight", "case_weight")

    def judge(self, sample: Sample, prediction: Predictions) -> Judged:
        cohort, score, (weight,) = sample.cohort, prediction.score, self.weight
        rank, risk_sets = 2 * scaled_ranks(score) - 1, sample.risk_sets
        levels = DistinctScores.of(score.values, cohort.strata[0])
        baseline = risk_sets.arrange(
            levels.to_rows(2 * levels.quantiles(levels.mass(cohort.weight)) - 1)
        )
        cut, weights = risk_sets.until(self.tau), weight_of_events(risk_sets, weight)
        lost = collapsed(risk_sets, weight, cut)
        events = np.flatnonzero(
            risk_sets.before(cut) & (weights > 0) & ~risk_sets.groups.broadcast(lost[0])
        )
        points = {
            "time": risk_sets.time[events],
            "rank": rank[events],
            "baseline_rank": baseline[events],
            "time_weight": weights[events],
            "case_weight": risk_sets.weights[events],
        }
        listing = risk_sets.groups.among(events)
        # Tied events go in the order of their values, so that the rows' order cannot show.
        keys = list(points.values())[
            : None if len(cohort.weight) or cohort.roles.has("strata") else 2
        ]
        order = sort(keys[-1], refine(Partition.of_segments(listing), *keys[:-1])).order
        reason = note(*no_events(cohort), lost, (listing.sizes == 0, "no event has any weight"))
        return ResultRows({"note": reason}, listing, {name: points[name][order] for name in points})
