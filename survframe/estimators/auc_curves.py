"""The AUC at every time at once, from two sweeps of the rank tree."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from survframe.cached import cached
from survframe.estimators.pairs import earlier_mass, wins
from survframe.estimators.sample import AtHorizon
from survframe.estimators.scores import Score
from survframe.estimators.steps import Steps
from survframe.estimators.time_weights import influence_over_time
from survframe.inference.estimate import Estimate, snap_rounding
from survframe.inputs.risk_sets import RiskSets
from survframe.kernels.arrays import NO_FLOATS, Array, Floats, Ints, Mask, empty, zeros
from survframe.kernels.rank_tree import Pass
from survframe.kernels.records import CENSORED, COMPETING, ENTRY, EVENT
from survframe.kernels.segments import pick


@dataclass(frozen=True)
class AreaCurve:
    """The IPCW AUC at every step. A pair joins at its event, and leaves with its partner.

    Those who pass a cut are controls of mass `scale` times their weight. The `lasting` controls
    keep one mass: rows after a competing event, and all controls if they are static.
    """

    at: AtHorizon
    score: Score
    steps: Steps

    @classmethod
    def of(cls, at: AtHorizon, score: Score, since: Ints, until: Ints) -> Self:
        """The curve over the events from one cut up to another."""
        sample = at.sample
        steps, _ = sample.cohort.side_by_side(
            lambda: Steps.of(sample.risk_sets, since, until), lambda: sample.censoring.cases
        )
        return cls(at, score, steps)

    @property
    def risk_sets(self) -> RiskSets:
        return self.at.sample.risk_sets

    @property
    def is_static(self) -> bool:
        return self.at.controls_after is not None

    @cached
    def lasting(self) -> Floats:
        at = self.at
        if self.is_static:
            return at.mass * ~at.is_case
        return at.sample.censoring.competing if at.counts_competing else NO_FLOATS

    def _sweep(self, *passes: Pass) -> list[Floats]:
        return [one.wins for one in wins(self.risk_sets, self.score.ranks, *passes)]

    def _so_far(self, values: Array) -> Floats:
        last = self.steps.last
        return self.risk_sets.strata.cumsum(values).take(last, out=empty(len(last)), mode="clip")

    @cached
    def _wins(self) -> tuple[Floats, Floats]:
        """The later controls that each record outranks, and the earlier cases that outrank it."""
        cases, later = (
            self.at.sample.censoring.cases,
            self.lasting if self.is_static else self.risk_sets.weight,
        )
        beaten, outranking = self._sweep(Pass(True, later), Pass(False, cases))
        return beaten, np.subtract(earlier_mass(self.risk_sets, cases), outranking, out=outranking)

    @cached
    def _earlier_lasting(self) -> Floats:
        return self._sweep(Pass(False, self.lasting))[0]

    @cached
    def _passing(self) -> tuple[Floats, Floats, Floats]:
        """At each cut: the scale and weight of those who pass it, and the wins over them."""
        risk_sets, cuts, own = self.risk_sets, self.steps.cuts, self.steps.strata
        strata, censoring, (beaten, outranking) = (
            risk_sets.strata,
            self.at.sample.censoring,
            self._wins,
        )
        if self.is_static:
            return (np.zeros(len(cuts)),) * 3
        followed = cuts < own.broadcast(strata.ends)
        change = _product(beaten, censoring.cases)
        change -= _product(outranking, risk_sets.weight) if len(risk_sets.weight) else outranking
        weight = pick(risk_sets.at_risk(), cuts, followed, 0.0)
        # The changes add up to 0. Summing from the nearer end keeps the digits of a small total.
        won, from_end = (
            self._so_far(change),
            pick(strata.cumsum(change, backward=True), cuts, followed, 0.0),
        )
        np.negative(from_end, out=won, where=weight < own.broadcast(risk_sets.size / 2))
        if not (self.at.sample.with_errors or len(self.lasting)):
            del vars(self)["_wins"]  # Only errors and lasting controls read them again.
        return pick(censoring.weights, cuts, weight > 0, 0.0), weight, won

    @cached
    def _totals(self) -> tuple[Floats, Floats, Floats, Mask]:
        """At each cut: the cases, the controls, the wins, and whether anyone passes it."""
        cases, (scale, weight, won) = self.at.sample.censoring.cases, self._passing
        controls, won = (_product(scale, x) for x in (weight, won))
        followed = weight > 0
        if self.is_static:
            followed = self.steps.strata.spread(self.at.followed)
            controls = self.steps.strata.spread(self.risk_sets.strata.sum(self.lasting))
            won = self._so_far(cases * (self._earlier_lasting + self._wins[0]))
        elif len(self.lasting):
            controls += self._so_far(self.lasting)
            won += self._so_far(cases * self._earlier_lasting + self.lasting * self._wins[1])
        if len(self.lasting):
            controls, won = controls * followed, won * followed
        return self._so_far(cases), controls, won, followed

    @cached
    def _pairs(self) -> Floats:
        (cases, controls, _, followed), steps = self._totals, self.steps
        known = steps.pool(followed.view(np.int8)) > 0
        if self.risk_sets.has_late_entry:
            known &= (
                steps.pool(1.0 * (steps.cuts > steps.strata.broadcast(self.risk_sets.gap))) == 0
            )
        pairs = steps.pool(_product(cases, controls))
        pairs[~known] = np.nan
        return pairs

    @cached
    def auc(self) -> Floats:
        return snap_rounding(self.steps.pool(self._totals[2]) / self._pairs)

    def counts(self) -> dict[str, Floats]:
        cohort, risk_sets, steps = self.at.sample.cohort, self.risk_sets, self.steps
        copies = risk_sets.arrange(cohort.frequency)

        def rows(status: int) -> Array:
            chosen: Array = risk_sets.status == status
            return chosen * copies if len(copies) else chosen

        if self.is_static:
            controls = steps.times.spread(self.at.counts["n_controls"])
        elif len(risk_sets.weight) or len(self.lasting) or steps.first is not None:
            leaving = (
                rows(EVENT) * 1.0
                + rows(CENSORED)
                - rows(ENTRY)
                + rows(COMPETING) * (not len(self.lasting))
            )
            at_first = 0.0 if risk_sets.has_late_entry else steps.times.broadcast(cohort.n)
            controls = at_first - steps.pool(self._so_far(leaving))
        else:
            controls = self._passing[1]
        return {"n_cases": steps.pool(self._so_far(rows(EVENT))), "n_controls": controls}

    def rises(self, since: Ints) -> Floats:
        """The share of the population that has the event at each time."""
        risk_sets, times = self.risk_sets, self.steps.times
        risk = self.steps.pool(
            self._so_far(self.at.sample.censoring.cases * ~risk_sets.before(since))
        )
        rises: Floats = (risk - times.shift(risk, 0.0)) / times.broadcast(risk_sets.group_size)
        return rises

    def summed(self, since: Ints) -> Estimate:
        """The sum over the times of the AUC times the rise of the risk."""
        rises = self.rises(since)
        total = self.steps.times.dot(self.auc, rises)
        return self.at.estimate(total, NO_FLOATS, lambda _: self._influence(rises, since))

    def _influence(self, rises: Floats, since: Ints) -> Floats:
        risk_sets, steps, lasting = self.risk_sets, self.steps, self.lasting
        (cases, controls, _, followed), (scale, weight, won) = self._totals, self._passing
        # At each cut, what a pair adds to the sum if it is in order, and what it takes anyway.
        each = rises * steps.times.broadcast(risk_sets.group_size) / self._pairs
        gain, loss = (steps.gather(_or_zero(x)) * followed for x in (each, each * self.auc))

        def rest(values: Floats) -> Floats:
            return steps.remaining(values, risk_sets)

        def without_ranks() -> tuple[Floats, Floats, Floats]:
            as_case = self._own_auc()
            as_case *= self.at.is_case & ~risk_sets.before(since)
            as_case -= rest(_product(loss, controls))
            # The scale at a cut is the weight of time of the record there.
            of_scale, cuts = zeros(len(risk_sets) + 1), np.where(weight > 0, steps.cuts, -1)
            of_scale[cuts] = scale * (gain * won - loss * cases * weight)
            return as_case, steps.running(loss * scale * cases, risk_sets), of_scale[:-1]

        (won_as_case, as_passing), (as_case, lost, of_scale) = self.at.sample.cohort.side_by_side(
            lambda: self._through_passing(_product(gain, scale)), without_ranks
        )
        as_case += won_as_case
        as_passing -= lost
        if len(risk_sets.weight):
            as_passing *= risk_sets.weight
        terms = np.multiply(self.at.sample.censoring.cases, as_case, out=as_case)
        if len(lasting):
            terms += self._through_lasting(
                rest(gain), rest(loss * cases), steps.strata.sum(loss * cases)
            )
        cut = self.at.control_cut if self.is_static else risk_sets.strata.ends
        return influence_over_time(risk_sets, cut, terms, as_passing, of_scale)

    def _through_passing(self, gain: Floats) -> tuple[Floats, Floats]:
        """What each record gains as a case and as a passing control, given a pair's at each cut."""
        risk_sets, (beaten, outranking) = self.risk_sets, self._wins
        if self.is_static:
            return zeros(len(risk_sets)), zeros(len(risk_sets))
        ahead = self.steps.remaining(gain, risk_sets)
        earning = _product(self.at.sample.censoring.cases, ahead)
        passing = _product(risk_sets.weight, ahead) if len(risk_sets.weight) else ahead
        later, earlier = self._sweep(Pass(True, passing), Pass(False, earning))
        as_passing = earlier_mass(risk_sets, earning)
        as_passing -= earlier
        as_passing -= _product(ahead, outranking)
        return np.subtract(_product(ahead, beaten), later, out=later), as_passing

    def _own_auc(self) -> Floats:
        """For each event, the AUC at its time."""
        auc = self.auc if self.steps.first is None else self.auc[self.steps.first]
        return self.steps.held(_or_zero(auc), self.risk_sets, of_next=True)

    def _through_lasting(self, ahead: Floats, lost_after: Floats, lost: Floats) -> Floats:
        """The terms of the pairs with a lasting control, given their gain from each record on."""
        risk_sets, lasting, mass = self.risk_sets, self.lasting, self.at.sample.censoring.cases
        weighted = mass * ahead
        if self.is_static:
            later, earlier = self._sweep(Pass(True, weighted), Pass(False, weighted))
            outranking = (
                risk_sets.strata.broadcast(risk_sets.strata.sum(weighted)) - later - earlier
            )
            as_control = outranking - risk_sets.strata.broadcast(lost)
            return weighted * (self._earlier_lasting + self._wins[0]) + lasting * as_control
        beaten, later = self._sweep(Pass(True, lasting * ahead), Pass(True, weighted))
        outranking = (
            ahead * self._wins[1] + risk_sets.strata.cumsum(weighted, backward=True) - later
        )
        return (
            weighted * self._earlier_lasting + mass * beaten + lasting * (outranking - lost_after)
        )


def _or_zero(values: Floats) -> Floats:
    return values if np.isfinite(values.sum()) else np.where(np.isfinite(values), values, 0.0)


def _product(left: Floats, right: Floats) -> Floats:
    return np.multiply(left, right, out=empty(len(left)))
