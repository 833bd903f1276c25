"""What each statistic does with one slab, which is a run of time, and with one band of scores.

A slab is scanned as a cohort of its own, with a stand-in for all who leave later. So its G starts
at 1, and its weights of time are scaled once the `growth` of 1 / G in earlier slabs is known.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from survframe.cached import cached
from survframe.estimators.pairs import TALLIES, Counts, count_ties, earlier_mass, wins
from survframe.estimators.sample import AtHorizon, Sample
from survframe.estimators.scores import Predictions, Score
from survframe.estimators.time_weights import PETO, TIME_WEIGHTS, influence_of_sum
from survframe.execution.cuts import Rows, digest, join, take
from survframe.execution.job import Job
from survframe.inference.estimate import Estimate
from survframe.inputs.cohort import Cohort
from survframe.inputs.numbers import Values
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.arrays import NO_FLOATS, Array, Floats, Mask, Matrix
from survframe.kernels.partition import Partition
from survframe.kernels.rank_tree import Pass
from survframe.kernels.records import CENSORED, EVENT
from survframe.kernels.sorting import cross, factorize
from survframe.measures.auc import Auc
from survframe.measures.brier import Brier
from survframe.measures.concordance import Concordance
from survframe.measures.judging import Target

KINDS = 4
"""A row's kind is this times its slab, plus its place in the order of the slab's pairs."""


def as_cohort(roles: ColumnRoles, rows: Rows) -> Cohort:
    clusters = {column.slot: rows["cluster"] for column in roles["cluster"] if "cluster" in rows}
    columns = {name: Values(values) for name, values in (rows | clusters).items()}
    return Cohort(roles, {}, columns, Partition.whole(len(rows["time"])), np.zeros(1))


def past(size: float, at_risk: float, events: float) -> Rows:
    """Two rows before time 1, which take a cohort's size down to those at risk."""
    return {
        "time": np.array([-1, 0]),
        "status": np.array([CENSORED, EVENT], np.int8),
        "weight": np.array([max(size - at_risk - events, 0), events]),
    }


class Influences(NamedTuple):
    """The influence of a slab's rows on some sums, in terms of what only all slabs together know.

    `columns` has a row's influence on each sum of the slab's own terms, then on a sum of 1 over
    later slabs, and then its weight. Each later row has `drift` times its weight.
    """

    slab: int
    columns: Matrix
    totals: Floats
    drift: Floats
    growth: float = 1.0
    bin: int = 0


@dataclass(frozen=True, eq=False)
class Slab:
    """Some rows of a slab, stand-ins for the rest of it, and the weight of later slabs."""

    is_centred: ClassVar[bool] = True
    """Whether its influences on a sum already allow for the weight that the sum is divided by."""

    roles: ColumnRoles
    target: Target
    number: int
    is_tied: bool
    rows: Rows
    others: Rows
    later: float

    @property
    def measure(self) -> Any:
        return self.target.measure

    def unscanned(self) -> Self:
        """The same slab without its scans and scores, to send on."""
        scores = {column.slot for column in self.target.columns}
        return replace(self, rows={x: self.rows[x] for x in self.rows if x not in scores})

    @cached
    def cohort(self) -> Cohort:
        time = self.rows["time"]
        limits = [x.through for x in self.measure.horizons if abs(x.through) < np.inf]
        end = 2 * max(abs(time.max().item()), *limits, 0) + 1
        beyond = np.array([end if time.dtype.kind == "f" else min(end, 2**63 - 1)], time.dtype)
        last = take(self.rows, slice(1)) | {"time": beyond, "status": np.array([CENSORED], np.int8)}
        rows = join([self.rows, self.others, last | {"weight": np.array([self.later])}])
        del rows["frequency"]
        return as_cohort(self.roles, rows | {"case_weight": rows["weight"]})

    def by_row(self, values: Array) -> Array:
        """Put the values of records in the order of the slab's own rows."""
        placed = np.empty_like(values)
        placed[self.cohort.risk_sets.order] = values
        return placed[: len(self.rows["time"])]

    def by_record(self, values: Floats) -> Floats:
        """The reverse, with 0 for the stand-ins."""
        padded = np.append(values, np.zeros(len(self.cohort) - len(values)))
        return self.cohort.risk_sets.arrange(padded)

    @cached
    def is_own(self) -> Mask:
        return self.cohort.risk_sets.order < len(self.rows["time"])

    @property
    def growth(self) -> float:
        return float(self.cohort.risk_sets.factor(*PETO)[-1])

    def digest(self) -> Rows:
        rows = self.rows | {"time": self.by_row(self.cohort.risk_sets.time)}
        return join(digest(rows, self.measure.horizons))

    def terms(self) -> list[Floats]:
        """Each record's term of each sum, where no pairs are needed to find them."""
        raise NotImplementedError

    def influence_of_sum(self, terms: Floats) -> Floats:
        raise NotImplementedError

    def influences(self, sums: Sequence[Floats]) -> Influences:
        later = np.zeros(len(self.cohort))
        later[-1] = 1.0
        found = [self.influence_of_sum(terms) for terms in (*sums, later)]
        columns = np.stack([*map(self.by_row, found), self.rows["weight"]])
        drift = np.array([x[-1] for x in found]) - [x[-1] for x in (*sums, later)]
        drift /= self.later or 1
        return Influences(self.number, columns, np.array([x @ self.is_own for x in sums]), drift)


class CurveSlab(Slab):
    """The risk by each horizon, from which the Kaplan-Meier curve is read."""

    def terms(self) -> list[Floats]:
        risk_sets = self.cohort.risk_sets
        weights = risk_sets.factor(*PETO)
        horizons = [self.target.horizon] if self.target.models else self.measure.times
        return [risk_sets.event_weights(weights, risk_sets.until(x)) for x in horizons]

    def influence_of_sum(self, terms: Floats) -> Floats:
        risk_sets = self.cohort.risk_sets
        found = influence_of_sum(
            risk_sets, risk_sets.strata.ends, terms, NO_FLOATS, PETO, mean=True
        )
        found *= risk_sets.size
        found[-1] += terms[-1]  # Later slabs allow for their own numbers at risk.
        return found


class HorizonSlab(Slab):
    """Cases and controls, weighted by 1 / G up to a horizon."""

    @cached
    def at(self) -> AtHorizon:
        at: AtHorizon = self.measure.setting(Sample(self.cohort), self.target.horizon)
        return at

    @property
    def growth(self) -> float:
        return float(self.at.mass[-1] / self.later)

    def influence_of_sum(self, terms: Floats) -> Floats:
        return self.at.influence_of_sum(terms, NO_FLOATS)


@dataclass(frozen=True, eq=False)
class _Recorder(Sample):
    averaged: list[Array] = field(default_factory=list)

    def estimate(
        self, value: Floats, values: Array, influence_of: Callable[[Array], Floats] | None = None
    ) -> Estimate:
        self.averaged.append(values)
        return super().estimate(value, values, influence_of)


class MeanSlab(HorizonSlab):
    """Each mean that a measure's formula takes."""

    is_centred = False

    def terms(self) -> list[Floats]:
        at = self.measure.setting(sample := _Recorder(self.cohort), self.target.horizon)
        for model in self.target.models:
            self.measure.judge(at, Predictions(self.cohort, model))
        return [self.at.mass * values * self.is_own for values in sample.averaged]


class PairSlab(Slab):
    """Rows that are compared with those of other slabs, in bands of score."""

    def sides(self) -> Rows:
        """Each row's kind, and its masses as one of the `events` and of their `partners`."""
        raise NotImplementedError

    def inner_pairs(self, slot: str) -> tuple[Matrix, Floats]:
        """Each row's outcomes, and the tallies, of the pairs that the bands will not see."""
        return np.zeros((2, 1)), np.zeros(len(TALLIES))

    @staticmethod
    def factors(measure: Any, scale: Floats) -> Floats:
        """What each slab's events are multiplied by, given 1 / G at its start."""
        return scale

    @staticmethod
    def ordered(rows: Rows, factor: Floats) -> Rows:
        """A band's rows with their true masses, and a `time` that puts events before partners."""
        raise NotImplementedError

    def _kinds(self, place: Array) -> Array:
        return place.astype(np.int16) + KINDS * self.number


class AucSlab(PairSlab, HorizonSlab):
    def sides(self) -> Rows:
        is_case, mass = self.by_row(self.at.is_case), self.by_row(self.at.mass)
        return {
            "kind": self._kinds(~is_case),
            "events": mass * is_case,
            "partners": mass * ~is_case,
        }

    @staticmethod
    def ordered(rows: Rows, factor: Floats) -> Rows:
        masses = {side: rows[side] * factor for side in ("events", "partners")}
        return rows | masses | {"time": rows["kind"] % KINDS}


class ConcordanceSlab(PairSlab):
    @cached
    def _events(self) -> Floats:
        risk_sets = self.cohort.risk_sets
        factor = risk_sets.factor(*TIME_WEIGHTS[self.measure.weight[0]])
        return risk_sets.event_weights(factor, risk_sets.until(self.measure.tau))

    def sides(self) -> Rows:
        kinds = self._kinds((self.rows["status"] + 1) * self.is_tied)
        return {"kind": kinds, "events": self.by_row(self._events), "partners": self.rows["weight"]}

    def inner_pairs(self, slot: str) -> tuple[Matrix, Floats]:
        rows, cohort, events = self.rows, self.cohort, self._events
        if self.is_tied:  # Only the copies of a row are left.
            outcomes, tallies = super().inner_pairs(slot)
            copies = rows["weight"] - rows["weight"] / rows["frequency"]
            tallies[-1] = self.by_row(events) @ copies / 2
            return outcomes, tallies
        risk_sets, score = cohort.risk_sets, Score(cohort, self.target.columns[0], cohort[slot])
        both, counts = _outcomes(score, events, risk_sets.weight * self.is_own, self.is_own)
        frequency = np.append(rows["frequency"], 1.0)
        ties = count_ties(risk_sets, score.ranks, risk_sets.weight, frequency, events)
        return np.stack([*map(self.by_row, both)]), np.concatenate([*counts, *ties.values()])

    @staticmethod
    def factors(measure: Any, scale: Floats) -> Floats:
        return scale ** TIME_WEIGHTS[measure.weight[0]].survival

    @staticmethod
    def ordered(rows: Rows, factor: Floats) -> Rows:
        return rows | {"events": rows["events"] * factor, "time": rows["kind"]}

    def influence_of_sum(self, terms: Floats) -> Floats:
        return terms  # The weights of time are held fixed.


_KINDS_OF_SLAB = {Concordance: ConcordanceSlab, Auc: AucSlab, Brier: MeanSlab}


def kind_of(job: Job) -> Any:
    return _KINDS_OF_SLAB.get(type(job.query.statistic), CurveSlab)


def slabs_of(job: Job, rows: Rows, others: Rows) -> list[Any]:
    """The slabs that a piece's own rows are in."""
    runs, other_runs = (job.times.place(part["time"])[0] for part in (rows, others))
    return [
        kind_of(job)(
            job.query.roles,
            job.target,
            int(run),
            bool(job.times.is_tied(int(run))),
            take(rows, runs == run),
            take(others, other_runs == run),
            rows["weight"][runs > run].sum() + others["weight"][other_runs > run].sum(),
        )
        for run in np.flatnonzero(np.bincount(runs))
    ]


def outer_pairs(
    roles: ColumnRoles, target: Target, rows: Rows, count: int, is_tied: Mask
) -> tuple[Matrix, Floats]:
    """The outcomes of a band's first `count` rows, and the tallies. The rest are stand-ins.

    `is_tied` marks the rows of slabs that are one time.
    """
    time = rows["time"].astype(np.int64)
    cohort = as_cohort(roles, {"time": time, "status": np.zeros(len(time), np.int8)})
    risk_sets, score = cohort.risk_sets, Score(cohort, target.columns[0], rows["score"])
    events, partners = (risk_sets.arrange(rows[side]) for side in ("events", "partners"))
    both, counts = _outcomes(score, events, partners, risk_sets.order < count)
    tied = np.flatnonzero(is_tied & (rows["events"] * rows["partners"] > 0))
    ties = _ties(take(rows, tied), tied < count) if len(tied) else np.zeros(2)
    return np.stack([risk_sets.by_row(x)[:count] for x in both]), np.concatenate([*counts, ties])


def _outcomes(
    score: Score, events: Floats, partners: Floats, is_own: Mask
) -> tuple[tuple[Floats, Floats], Counts]:
    """The weight of each record's pairs that are in order, and of all; and own records' counts."""
    risk_sets = score.cohort.risk_sets
    passes = Pass(True, partners, events * is_own), Pass(False, events, partners * is_own)
    as_event, as_partner = wins(risk_sets, score.ranks, *passes)
    earlier, later = earlier_mass(risk_sets, events), earlier_mass(risk_sets, partners, True)
    won = events * as_event.wins + partners * (earlier - as_partner.wins)
    counts = Counts(as_event.lower, as_partner.lower, as_event.equal)
    return (won, events * later + partners * earlier), counts


def _ties(rows: Rows, is_own: Mask) -> Floats:
    """Half of own events' pairs with others of their time, as each pair has two ends."""
    times, weight = factorize(rows["kind"].astype(np.int64)), rows["partners"]
    both = cross(times, factorize(rows["score"]))
    at_time, same = (parts.broadcast(parts.sum(weight)) for parts in (times, both))
    own = rows["events"] * is_own / 2
    return np.array([(own * (at_time - same)).sum(), (own * (same - weight)).sum()])
