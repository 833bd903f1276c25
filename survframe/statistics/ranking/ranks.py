"""Each event's rank in its risk set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.inputs.levels import Levels
from survframe.inputs.time import Time
from survframe.inputs.timeline import Timeline
from survframe.kernels.arrays import Floats
from survframe.kernels.segments import Partition
from survframe.kernels.sorting import Ranks, refine, sort
from survframe.statistics.base import (
    CURVE_END,
    TEXT,
    Fields,
    Piece,
    Statistic,
    floats,
    no_events,
    note,
)
from survframe.statistics.ranking.pairs import later_wins
from survframe.statistics.weights import (
    check_tau,
    check_weights,
    collapsed,
    cut_at_tau,
    weight_of_events,
)


def scaled_ranks(timeline: Timeline, ranks: Ranks) -> Floats:
    """Each event's mid-rank in its risk set, from 0 to 1."""
    blocks = timeline.blocks
    own_block = Partition(blocks.entries.ids(), blocks.entries.count, len(timeline))
    levels = Levels.of(ranks.rank.astype(np.int64), own_block)
    below = levels.to_rows(levels.midranks(levels.mass(timeline.weight)))
    below += later_wins(timeline, ranks, timeline.weight).wins
    return below / blocks.entries.spread(blocks.at_risk)


@dataclass(frozen=True)
class EventRanks(Statistic):
    weights: tuple[str, ...]
    tau: Time | None

    @property
    def takes_counts(self) -> bool:
        return False

    def fields(self, design: Design) -> Fields:
        check_weights(self.weights, design)
        check_tau(design, self.tau)
        labels: Fields = (
            {"score": TEXT, "weight": TEXT} if len(self.weights) > 1 else {"score": TEXT}
        )
        values = floats("rank", "baseline_rank", "time_weight", "case_weight")
        return labels | {"time": design.scale.type} | values | CURVE_END

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        scores = cohort.design["score"]
        return [piece for x in scores for piece in self._of_score(cohort.having(x), x)]

    def _of_score(self, cohort: Cohort, score: Column) -> list[Piece]:
        rows = cohort.weighted
        rank, timeline = 2 * scaled_ranks(rows.timeline, rows.ranks(score)) - 1, rows.timeline
        levels = Levels.of(rows[score], rows.strata[0])
        baseline = timeline.arrange(
            levels.to_rows(2 * levels.quantiles(levels.mass(rows.weight)) - 1)
        )
        counted = timeline.before(cut_at_tau(rows, self.tau))
        pieces = []
        for weight in self.weights:
            weights = weight_of_events(timeline, weight)
            lost = collapsed(timeline, weight, cut_at_tau(rows, self.tau))
            events = np.flatnonzero(counted & (weights > 0) & ~timeline.groups.broadcast(lost[0]))
            points = {
                "time": timeline.time[events],
                "rank": rank[events],
                "baseline_rank": baseline[events],
                "time_weight": weights[events],
                "case_weight": timeline.weights[events],
            }
            listing = timeline.groups.among(events)
            # Tied events go in the order of their values, so that the rows' order cannot show.
            keys = list(points.values()) if len(rows.weight) or rows.design.has("strata") else []
            keys = keys or [points["time"], points["rank"]]
            groups = Partition(listing.ids(), listing.count, listing.total)
            order = sort(keys[-1], refine(groups, *keys[:-1])).order
            reason = note(*no_events(cohort), lost, (listing.sizes == 0, "no event has any weight"))
            columns = {"score": score.label, "weight": weight, **cohort.counts, "note": reason}
            pieces.append(Piece(columns, listing, {name: points[name][order] for name in points}))
        return pieces
