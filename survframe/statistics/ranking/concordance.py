"""Concordance, the difference of two, and each row's influence."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from survframe.errors import OptionError
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.inputs.options import choice, refuse
from survframe.inputs.time import Time
from survframe.kernels.arrays import Floats
from survframe.kernels.risk_sets import EVENT
from survframe.kernels.sorting import Ranks
from survframe.kernels.tallies import find_comparable
from survframe.kernels.threads import side_by_side
from survframe.statistics import intervals
from survframe.statistics.base import (
    INTERVAL,
    SUMMARY_END,
    TEXT,
    Addition,
    Fields,
    Piece,
    Reason,
    Statistic,
    floats,
    no_events,
    note,
)
from survframe.statistics.bootstrap import Bootstrap
from survframe.statistics.ranking.conditional_pairs import conditional_counts
from survframe.statistics.ranking.pairs import Counts, Pairs, count_ties, pull_of
from survframe.statistics.weights import (
    TIME_WEIGHTS,
    UNO,
    check_tau,
    check_weights,
    collapsed,
    cut_at_tau,
)


@dataclass(frozen=True)
class _PairOptions:
    weights: tuple[str, ...] = ("n",)
    tau: Time | None = None
    variance: str = "jackknife"
    censoring: str = "km"
    bootstrap: Bootstrap = Bootstrap()
    conf_level: float = 0.95

    def check(self, design: Design) -> None:
        check_weights(self.weights, design)
        check_tau(design, self.tau)
        intervals.check_level(self.conf_level)
        choice("variance", self.variance, ("jackknife", "full", "score"))
        choice("censoring", self.censoring, ("km", "cox"))
        self.bootstrap.check(design, needed=self.censoring == "cox", alone=True)
        if self.variance == "score":
            refuse(
                "with variance='score', which takes all rows as independent. Use 'jackknife'",
                case_weight=design.has("case_weight"),
                cluster=design.has("cluster"),
            )
        if self.censoring == "cox":
            refuse(
                "with censoring='cox', whose errors come from `n_boot`",
                variance=self.variance != "jackknife",
            )
            if any(TIME_WEIGHTS[name] != UNO for name in self.weights):
                raise OptionError("censoring='cox' weights each pair by G twice. Add weight='S/G'.")

    def pairs(self, rows: Cohort, ranks: Ranks, weight: str) -> Pairs:
        timeline = rows.timeline
        factor = timeline.factor(*TIME_WEIGHTS[weight])
        cut = cut_at_tau(rows, self.tau)
        if (lost := collapsed(timeline, weight, cut)[0]).any():
            cut = np.where(timeline.nesting.spread(lost), timeline.strata.starts, cut)
        return Pairs.count(timeline, ranks, pull_of(timeline, factor, cut))

    def few(self, rows: Cohort) -> Floats:
        """The fewer of the subjects that have an event first, and of those that they precede."""
        timeline = rows.timeline
        partners_from, events_until = np.empty((2, timeline.strata.count), np.int64)
        marked = (timeline.strata.offsets, timeline.marks, timeline.status)
        find_comparable(*marked, partners_from, events_until)
        np.minimum(events_until, cut_at_tau(rows, self.tau), out=events_until)
        return np.minimum(
            rows.count_subjects(events_until, EVENT, late=False, most=intervals.ENOUGH),
            rows.count_subjects(partners_from, None, late=True, most=intervals.ENOUGH),
        )

    def undefined(self, cohort: Cohort, counts: Counts, weight: str) -> list[Reason]:
        rows = cohort.weighted
        lost = collapsed(rows.timeline, weight, cut_at_tau(rows, self.tau))
        return [*no_events(cohort), lost, (counts.total == 0, "no comparable pairs")]

    def ends_early(self, rows: Cohort) -> list[Reason]:
        if self.tau is None:
            return []
        known = rows.timeline.knows(rows.design.scale.horizon("tau", self.tau))
        short = rows.timeline.nesting.sum(known) == 0
        return [(short, "nobody was followed this long, so this is C over less time")]

    def influence(self, pairs: Pairs, weight: str) -> Floats:
        return pairs.influence(TIME_WEIGHTS[weight] if self.variance == "full" else None)

    def given_score(self, rows: Cohort, score: Column) -> Floats:
        """C with censoring that depends on the score."""
        return conditional_counts(rows, score, cut_at_tau(rows, self.tau)).counts.concordance


@dataclass(frozen=True)
class Concordance(_PairOptions, Statistic):
    def fields(self, design: Design) -> Fields:
        self.check(design)
        if self.variance != "score":
            design.require_subjects()
        counts = floats("concordant", "discordant", "tied_score", "tied_time", "tied_both")
        estimate = floats("concordance") | INTERVAL | floats("p_value")
        return {"score": TEXT, "weight": TEXT, **estimate, **counts, **SUMMARY_END}

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        tasks = [partial(self.of_score, cohort, score) for score in cohort.design["score"]]
        return [piece for pieces in side_by_side(tasks, len(cohort)) for piece in pieces]

    def of_score(self, cohort: Cohort, score: Column) -> list[Piece]:
        cohort = cohort.having(score)
        if self.censoring == "cox":
            results = [self._conditional(cohort, score)] * len(self.weights)
        else:
            ranks = cohort.weighted.ranks(score)
            results = [self._marginal(cohort, ranks, weight) for weight in self.weights]
        return [
            Piece({"score": score.label, "weight": weight, **columns})
            for weight, columns in zip(self.weights, results, strict=True)
        ]

    def _marginal(self, cohort: Cohort, ranks: Ranks, weight: str) -> dict[str, object]:
        rows = cohort.weighted
        pairs = self.pairs(rows, ranks, weight)
        if self.variance == "score":
            variance = pairs.score_variance()
        else:
            variance = intervals.variance_of(rows, self.influence(pairs, weight))
        ties = count_ties(rows.timeline, ranks, rows.timeline.weight, rows.frequency, pairs.pull)
        return self._columns(cohort, pairs.counts, weight, intervals.root(variance), []) | ties

    def _conditional(self, cohort: Cohort, score: Column) -> dict[str, object]:
        rows = cohort.weighted
        result = conditional_counts(rows, score, cut_at_tau(rows, self.tau))
        se = self.bootstrap.errors(rows, [score], lambda again: [self.given_score(again, score)])[0]
        reasons = [*result.reasons, *self.bootstrap.reasons(se)]
        return self._columns(cohort, result.counts, "uno", se, reasons) | result.ties

    def _columns(
        self, cohort: Cohort, counts: Counts, weight: str, se: Floats, reasons: list[Reason]
    ) -> dict[str, object]:
        estimate, few = counts.concordance, self.few(cohort.weighted)
        reasons = [
            *self.undefined(cohort, counts, weight),
            *reasons,
            *self.ends_early(cohort.weighted),
            intervals.too_few(few),
            *intervals.no_interval(estimate, se),
        ]
        return {
            "concordance": estimate,
            **intervals.on_logit_scale(estimate, se, self.conf_level, few),
            "p_value": intervals.p_value(estimate - 0.5, se, few),
            **vars(counts),
            **cohort.counts,
            "note": note(*reasons),
        }


@dataclass(frozen=True)
class BareConcordance(_PairOptions, Statistic):
    """The estimate alone."""

    def fields(self, design: Design) -> Fields:
        self.check(design)
        refuse("with several values in an expression", weight=len(self.weights) > 1)
        return floats("concordance")

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        score = cohort.design.one("score")
        rows = cohort.having(score).weighted
        if self.censoring == "cox":
            return [Piece({"concordance": self.given_score(rows, score)})]
        pairs = self.pairs(rows, rows.ranks(score), self.weights[0])
        return [Piece({"concordance": pairs.counts.concordance})]


@dataclass(frozen=True)
class ConcordanceDifference(_PairOptions, Statistic):
    def fields(self, design: Design) -> Fields:
        self.check(design)
        design.require_subjects()
        if self.variance == "score":
            raise OptionError(
                "variance='score' holds only if C is 1/2, so it says nothing of a difference. "
                "Use 'jackknife' or 'full'."
            )
        labels: Fields = {"score": TEXT, "reference": TEXT, "weight": TEXT}
        estimates = floats("concordance", "reference_concordance", "difference")
        return labels | estimates | INTERVAL | floats("p_value") | SUMMARY_END

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        reference = cohort.design.one("reference")
        cohort = cohort.having(reference)
        return [
            self._compare(cohort.having(score), (score, reference), weight)
            for score in cohort.design["score"]
            for weight in self.weights
        ]

    def _compare(self, cohort: Cohort, scores: tuple[Column, Column], weight: str) -> Piece:
        rows = cohort.weighted
        reasons: list[Reason] = []
        if self.censoring == "cox":
            fits = [conditional_counts(rows, x, cut_at_tau(rows, self.tau)) for x in scores]
            first, second = (fit.counts for fit in fits)
            se = self.bootstrap.errors(
                rows,
                scores,
                lambda again: [np.subtract(*(self.given_score(again, x) for x in scores))],
            )[0]
            reasons = [*fits[0].reasons, *fits[1].reasons, *self.bootstrap.reasons(se)]
        else:
            tasks = [partial(self._fit, rows, ranks, weight) for ranks in rows.ranks_of(scores)]
            (first, influence), (second, other) = side_by_side(tasks, len(rows))
            influence -= other
            se = intervals.root(intervals.variance_of(rows, influence))
        few = self.few(rows)
        reasons += [*self.ends_early(rows), intervals.too_few(few)]
        return Piece(
            {
                "score": scores[0].label,
                "reference": scores[1].label,
                "weight": weight,
                "concordance": first.concordance,
                "reference_concordance": second.concordance,
                **intervals.contrast(
                    first.concordance - second.concordance, se, self.conf_level, few
                ),
                **cohort.counts,
                "note": note(
                    *self.undefined(cohort, first, weight), *reasons, intervals.no_spread(se)
                ),
            }
        )

    def _fit(self, rows: Cohort, ranks: Ranks, weight: str) -> tuple[Counts, Floats]:
        pairs = self.pairs(rows, ranks, weight)
        return pairs.counts, self.influence(pairs, weight)


@dataclass(frozen=True)
class Influence(_PairOptions, Addition):
    name: str | None = None

    def fields(self, design: Design) -> Fields:
        choice("variance", self.variance, ("jackknife", "full"))
        choice("censoring", self.censoring, ("km",), " With 'cox' there is no influence function.")
        self.check(design)
        refuse("with several values: the result is one column", weight=len(self.weights) > 1)
        refuse("with several columns: the result is one column", score=len(design["score"]) > 1)
        return floats(self.name or "influence")

    def add(self, everyone: Cohort, cohort: Cohort) -> Sequence[Floats]:
        score, weight = cohort.design.one("score"), self.weights[0]
        cohort = cohort.having(score)
        rows = cohort.weighted
        pairs = self.pairs(rows, rows.ranks(score), weight)
        values = rows.timeline.by_row(self.influence(pairs, weight))
        if len(rows.frequency):
            values /= rows.frequency
        if rows is everyone:
            return [values]
        influence = np.full(len(everyone), np.nan)
        influence[cohort.selection] = 0.0 * cohort.groups.broadcast(pairs.counts.concordance)
        influence[rows.selection] += values
        return [influence]
