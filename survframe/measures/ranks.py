"""Each event's rank in its risk set."""

from dataclasses import dataclass

import numpy as np

from survframe.estimators.pairs import later_wins
from survframe.estimators.sample import Sample
from survframe.estimators.scores import Predictions
from survframe.estimators.time_weights import check_weights, collapsed, weight_of_events
from survframe.inference.reasons import no_events, note
from survframe.inputs.distinct import DistinctScores
from survframe.inputs.risk_sets import RiskSets
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import Floats, Indices, Mask
from survframe.kernels.gather import gather
from survframe.kernels.partition import Partition
from survframe.kernels.segments import Segments
from survframe.kernels.sorting import Ranks, refine, sort
from survframe.measures.base import CURVE_END, TEXT, Fields, ResultRows, floats
from survframe.measures.measure import Judged, Measure


def scaled_ranks(risk_sets: RiskSets, ranks: Ranks, chosen: Mask) -> tuple[Indices, Floats]:
    """Some blocks of events, each in order of rank, and their mid-ranks from 0 to 1."""
    events, opens = np.flatnonzero(chosen).astype(np.int32), risk_sets.run_starts != 0
    is_tied = gather(~(opens[:-1] & opens[1:]), events)
    tied, at_risk = events[is_tied], gather(risk_sets.at_risk(), events)
    blocks = Segments(np.flatnonzero(np.append(gather(opens, tied), True)))
    at_risk[is_tied] = blocks.spread(at_risk[is_tied][blocks.starts])
    own = DistinctScores.of(
        gather(ranks.rank, tied).astype(np.int64), Partition.of_segments(blocks)
    )
    events[is_tied] = tied = gather(tied, own.order)
    below = gather(risk_sets.weights, events) / 2
    below[is_tied] = own.rows.spread(own.midranks(own.rows.sum(gather(risk_sets.weights, tied))))
    below += gather(later_wins(risk_sets, ranks), events)
    return events, below / at_risk


def _baseline_ranks(risk_sets: RiskSets, ranks: Ranks) -> Floats:
    """Each record's mid-rank among all rows of its stratum."""
    levels = Segments.of_sizes(ranks.levels)
    level = ranks.rank + risk_sets.strata.broadcast(levels.starts).astype(np.int32)
    mass = Partition(level, levels.total, len(level)).sum(np.maximum(risk_sets.weights, 0))
    return gather((levels.cumsum(mass) - mass / 2) / levels.broadcast(risk_sets.size), level)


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
        ranks, risk_sets = prediction.score.ranks, sample.risk_sets
        cohort, (weight,) = sample.cohort, self.weight
        cut, weights = risk_sets.until(self.tau), weight_of_events(risk_sets, weight)
        lost = collapsed(risk_sets, weight, cut)
        chosen = risk_sets.before(cut) & (weights > 0) & ~risk_sets.groups.broadcast(lost[0])
        events, rank = scaled_ranks(risk_sets, ranks, chosen)
        points = {
            "time": gather(risk_sets.time, events),
            "rank": 2 * rank - 1,
            "baseline_rank": 2 * gather(_baseline_ranks(risk_sets, ranks), events) - 1,
            "time_weight": gather(weights, events),
            "case_weight": gather(risk_sets.weights, events),
        }
        listing = risk_sets.groups.among(events.astype(np.int64))
        if len(cohort.weight) or cohort.roles.has("strata"):
            # Tied events go in the order of their values, so that the rows' order cannot show.
            *keys, last = points.values()
            order = sort(last, refine(Partition.of_segments(listing), *keys)).order
            points = {name: gather(values, order) for name, values in points.items()}
        reason = note(*no_events(cohort), lost, (listing.sizes == 0, "no event has any weight"))
        return ResultRows({"note": reason}, listing, points)
