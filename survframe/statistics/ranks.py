"""Each event's rank in its risk set, the weights of time, and O'Brien's test."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.inputs.levels import Levels
from survframe.inputs.time import Time
from survframe.inputs.timeline import Timeline
from survframe.kernels.arrays import Floats
from survframe.kernels.logit_ranks import logit_moments
from survframe.kernels.risk_sets import EVENT
from survframe.kernels.segments import Partition
from survframe.kernels.sorting import Ranks, refine, sort
from survframe.statistics.base import (
    COUNT,
    CURVE_END,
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
from survframe.statistics.concordance import check_tau, cut_at_tau
from survframe.statistics.pairs import later_wins
from survframe.statistics.weights import PETO, check_weights, time_weight, weight_of_events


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
            events = np.flatnonzero(counted & (weights > 0))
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
            reason = note(*no_events(cohort), (listing.sizes == 0, "no event has any weight"))
            columns = {"score": score.label, "weight": weight, **cohort.counts, "note": reason}
            pieces.append(Piece(columns, listing, {name: points[name][order] for name in points}))
        return pieces


@dataclass(frozen=True)
class TimeWeights(Statistic):
    weights: tuple[str, ...]

    def fields(self, design: Design) -> Fields:
        check_weights(self.weights, design)
        values = floats("survival", "censoring", "time_weight", "share")
        labels: Fields = {"weight": TEXT, "time": design.scale.type, "n_risk": COUNT}
        return labels | values | CURVE_END

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        timeline = cohort.timeline
        events = timeline.event_starts()
        listing = timeline.groups.among(events)
        curves = {
            "time": timeline.time[events],
            "n_risk": timeline.at_risk()[events],
            "survival": timeline.survival_before()[events],
            "censoring": 1 / timeline.factor(*PETO)[events],
        }
        columns, pieces = {**cohort.counts, "note": note(*no_events(cohort))}, []
        for weight in self.weights:
            weights = time_weight(timeline, weight)[events]
            share = weights / listing.broadcast(listing.sum(weights))
            points = curves | {"time_weight": weights, "share": share}
            pieces.append(Piece({"weight": weight, **columns}, listing, points))
        return pieces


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
