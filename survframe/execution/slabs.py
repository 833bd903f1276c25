"""What a measure does with one slab, which is a run of time, and with one band of scores.

A slab is scanned as a cohort of its own, with a stand-in for all who leave later. So its G starts
at 1, and its weights of time are scaled once the `growth` of 1 / G in earlier slabs is known.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from survframe.cached import cached
from survframe.estimators.pairs import Counts, count_ties, earlier_mass, wins
from survframe.estimators.sample import AtHorizon, Sample
from survframe.estimators.scores import Predictions, Score
from survframe.estimators.time_weights import PETO, TIME_WEIGHTS
from survframe.execution.cuts import Rows, join, take
from survframe.inference.estimate import Estimate
from survframe.inputs.cohort import Cohort
from survframe.inputs.numbers import Values
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.arrays import NO_FLOATS, Array, Floats, Mask, Matrix
from survframe.kernels.rank_tree import Pass
from survframe.kernels.records import CENSORED
from survframe.kernels.segments import Partition
from survframe.kernels.sorting import cross, factorize
from survframe.measures.concordance import Concordance
from survframe.measures.measure import Target

KINDS = 4
"""A row's kind is this times its slab, plus its place in the order of the slab's pairs."""
TALLIES = (*Counts._fields, "tied_time", "tied_both")


def as_cohort(roles: ColumnRoles, rows: Rows) -> Cohort:
    clusters = {column.slot: rows["cluster"] for column in roles["cluster"] if "cluster" in rows}
    columns = {name: Values(values) for name, values in (rows | clusters).items()}
    return Cohort(roles, {}, columns, Partition.whole(len(rows["time"])), np.zeros(1))


@dataclass(frozen=True, eq=False)
class Recorder(Sample):
    """A sample that notes the values of which a formula takes the means."""

    averaged: list[Array] = field(default_factory=list)

    def estimate(
        self, value: Floats, values: Array, influence_of: Callable[[Array], Floats] | None = None
    ) -> Estimate:
        self.averaged.append(values)
        return super().estimate(value, values, influence_of)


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


@dataclass(frozen=True, eq=False)
class Slab:
    """Some rows of a slab, stand-ins for the rest of it, and the weight of later slabs."""

    roles: ColumnRoles
    target: Target
    number: int
    is_tied: bool
    rows: Rows
    others: Rows
    later: float

    def unscanned(self) -> "Slab":
        """The same slab without its scans and scores, to send on."""
        scores = {column.slot for column in self.target.columns}
        return replace(self, rows={x: self.rows[x] for x in self.rows if x not in scores})

    @cached
    def cohort(self) -> Cohort:
        time = self.rows["time"]
        limits = [x.through for x in self.target.measure.horizons if abs(x.through) < np.inf]
        end = 2 * max(abs(time.max().item()), *limits, 0) + 1
        end = np.array([end if time.dtype.kind == "f" else min(end, 2**63 - 1)], time.dtype)
        last = take(self.rows, slice(1)) | {"time": end, "status": np.array([CENSORED], np.int8)}
        rows = join([self.rows, self.others, last | {"weight": np.array([self.later])}])
        del rows["frequency"]
        return as_cohort(self.roles, rows | {"case_weight": rows["weight"]})

    def by_row(self, values: Array) -> Array:
        """Put the values of records in the order of the slab's own rows."""
        placed = np.empty_like(values)
        placed[self.cohort.risk_sets.order] = values
        return placed[: len(self.rows["time"])]

    @cached
    def _is_own(self) -> Mask:
        return self.cohort.risk_sets.order < len(self.rows["time"])

    @cached
    def _at(self) -> AtHorizon:
        measure, horizon, _ = self.target
        at: AtHorizon = measure.setting(Sample(self.cohort), horizon)
        return at

    @property
    def growth(self) -> float:
        """The factor by which 1 / G grows in this slab, up to any horizon."""
        if isinstance(self.target.measure, Concordance):
            return float(self.cohort.risk_sets.factor(*PETO)[-1])
        return float(self._at.mass[-1] / self.later)

    @cached
    def _events(self) -> Floats:
        risk_sets, measure = self.cohort.risk_sets, self.target.measure
        assert isinstance(measure, Concordance)
        factor = risk_sets.factor(*TIME_WEIGHTS[measure.weight[0]])
        return risk_sets.event_weights(factor, risk_sets.until(measure.tau))

    def sides(self) -> Rows:
        """Each row's mass as an event and as a partner, and its kind."""
        if isinstance(self.target.measure, Concordance):
            place = (self.rows["status"] + 1) * self.is_tied
            events, partners = self.by_row(self._events), self.rows["weight"]
        else:
            place, mass = ~self.by_row(self._at.is_case), self.by_row(self._at.mass)
            events, partners = mass * ~place, mass * place
        kind = place.astype(np.int16) + KINDS * self.number
        return {"kind": kind, "events": events, "partners": partners}

    def inner_pairs(self, slot: str) -> tuple[Matrix, Floats]:
        """Each row's outcomes, and the tallies, of the pairs that the bands will not see."""
        rows, tallies = self.rows, np.zeros(len(TALLIES))
        if not isinstance(self.target.measure, Concordance):
            return np.zeros((2, 1)), tallies
        if self.is_tied:  # Only the copies of a row are left.
            copies = rows["weight"] - rows["weight"] / rows["frequency"]
            tallies[-1] = self.by_row(self._events) @ copies / 2
            return np.zeros((2, 1)), tallies
        cohort, events = self.cohort, self._events
        risk_sets, score = cohort.risk_sets, Score(cohort, self.target.columns[0], cohort[slot])
        outcomes, counts = _outcomes(score, events, risk_sets.weight * self._is_own, self._is_own)
        frequency = np.append(rows["frequency"], 1.0)
        ties = count_ties(risk_sets, score.ranks.rank, risk_sets.weight, frequency, events)
        return np.stack([*map(self.by_row, outcomes)]), np.concatenate([*counts, *ties.values()])

    def means(self) -> Influences:
        """The influences on the sums behind each mean that the formula takes, for each model."""
        measure, horizon, models = self.target
        sample = Recorder(self.cohort)
        for model in models:
            measure.judge(measure.setting(sample, horizon), Predictions(self.cohort, model))
        terms = [self.by_row(self._at.mass * values) for values in sample.averaged]
        return self.influences(terms)._replace(growth=self.growth)

    def influences(self, terms: Sequence[Floats]) -> Influences:
        """The influences on sums of terms. Concordance holds its weights of time fixed."""
        weight, totals = self.rows["weight"], np.array([term.sum() for term in terms])
        if isinstance(self.target.measure, Concordance):
            columns = np.stack([*terms, np.zeros(len(weight)), weight])
            return Influences(self.number, columns, totals, np.zeros(len(terms) + 1))
        own, drift = zip(*self._through_censoring(terms), strict=True)
        return Influences(self.number, np.stack([*own, weight]), totals, np.array(drift))

    def _through_censoring(self, terms: Sequence[Floats]) -> Iterator[tuple[Floats, Any]]:
        risk_sets, others = self.cohort.risk_sets, np.zeros(len(self.others["time"]))
        for own, later in [*((term, 0.0) for term in terms), (np.zeros(len(terms[0])), 1.0)]:
            by_record = risk_sets.arrange(np.concatenate([own, others, [later]]))
            influence = self._at.influence_of_sum(by_record, NO_FLOATS)
            yield self.by_row(influence), (influence[-1] - later) / self.later if self.later else 0


def scaled(target: Target, rows: Rows, scale: Floats) -> Rows:
    """Give the sides of rows their true masses, given 1 / G at the start of each slab."""
    factor = scale[rows["kind"] // KINDS]
    if isinstance(target.measure, Concordance):
        return rows | {"events": rows["events"] * factor ** power_of_scale(target)}
    return rows | {side: rows[side] * factor for side in ("events", "partners")}


def power_of_scale(target: Target) -> int:
    measure = target.measure
    return TIME_WEIGHTS[measure.weight[0]].survival if isinstance(measure, Concordance) else 1


def outer_pairs(
    roles: ColumnRoles, target: Target, rows: Rows, count: int, is_tied: Mask
) -> tuple[Matrix, Floats]:
    """The outcomes of a band's first `count` rows against other kinds, and the tallies.

    The rest are stand-ins. `is_tied` marks the rows of slabs that are one time.
    """
    is_concordance = isinstance(target.measure, Concordance)
    time = (rows["kind"] if is_concordance else rows["kind"] % KINDS).astype(np.int64)
    cohort = as_cohort(roles, {"time": time, "status": np.zeros(len(time), np.int8)})
    risk_sets, score = cohort.risk_sets, Score(cohort, target.columns[0], rows["score"])
    sides = (risk_sets.arrange(rows[side]) for side in ("events", "partners"))
    outcomes, counts = _outcomes(score, next(sides), next(sides), risk_sets.order < count)
    tied = np.flatnonzero(is_tied & (rows["events"] > 0) & is_concordance)
    ties = _ties(take(rows, tied), tied < count) if len(tied) else np.zeros(2)
    return np.stack([risk_sets.by_row(x)[:count] for x in outcomes]), np.concatenate(
        [*counts, ties]
    )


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
