"""Who the controls are at every time, and the pairs that the cases win against them.

Each kind has its `mass` and the pairs `won` at each cut. Its `terms` are each record's part in the
sum over the cuts of `gain * won - loss * cases * mass`, where `cases` is held fixed.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from survframe.cached import cached
from survframe.estimators.pairs import earlier_mass, wins
from survframe.estimators.sample import AtHorizon
from survframe.estimators.steps import Steps
from survframe.kernels.arrays import NO_FLOATS, Floats, Mask, empty, product
from survframe.kernels.rank_tree import Pass
from survframe.kernels.sorting import Ranks
from survframe.kernels.steps import count_passing, differentiate_passing


class Study(NamedTuple):
    """A score's ranks, and the steps at which to judge them."""

    at: AtHorizon
    ranks: Ranks
    steps: Steps

    @property
    def cases(self) -> Floats:
        return self.at.sample.censoring.cases

    def wins(self, *passes: Pass) -> list[Floats]:
        return [one.wins for one in wins(self.steps.risk_sets, self.ranks, *passes)]


class Terms(NamedTuple):
    """Terms by record, less what a pair with a passing control has `ahead` at its other record.

    Finding that takes the most memory, so it waits until no array of the steps is held.
    """

    own: Floats
    passing: Floats = NO_FLOATS
    ahead: Floats = NO_FLOATS

    def completed(self, study: Study) -> tuple[Floats, Floats]:
        if not len(self.ahead):
            return self.own, self.passing

        def less(terms: Floats, mass: Floats, others: Floats, *, later: bool) -> Floats:
            (won,) = study.wins(Pass(later, product(self.ahead, others)))
            if len(mass):
                won *= mass
            return np.subtract(terms, won, out=won)

        weight = study.steps.risk_sets.weight
        return study.at.sample.cohort.side_by_side(
            lambda: less(self.own, study.cases, weight, later=True),
            lambda: less(self.passing, weight, study.cases, later=False),
        )


@dataclass(frozen=True)
class Passing:
    """Those who pass a cut, each with its weight times the `scale` 1 / G of that cut.

    Each record has `beaten` some of the later weight, and outranks the `lower` earlier cases.
    Both count half of a tie.
    """

    study: Study
    beaten: Floats
    lower: Floats
    scale: Floats
    mass: Floats
    won: Floats

    @classmethod
    def of(cls, study: Study) -> Self:
        steps, risk_sets, cases = study.steps, study.steps.risk_sets, study.cases
        beaten, lower = study.wins(Pass(True, risk_sets.weight), Pass(False, cases))
        scale, mass, won = (empty(steps.by_stratum.total) for _ in range(3))
        records = (risk_sets.run_starts, risk_sets.weight, risk_sets.weighted_at_risk())
        masses = (risk_sets.size, study.at.sample.censoring.weights, cases, beaten, lower)
        count_passing(*steps.layout, *records, *masses, empty(len(cases)), scale, mass, won)
        return cls(study, beaten, lower, scale, mass, won)

    def terms(self, gain: Floats, loss: Floats) -> Terms:
        steps = self.study.steps
        ahead = steps.remaining(product(gain, self.scale))
        terms = Terms(empty(len(ahead)), empty(len(ahead)), ahead)
        records = (steps.risk_sets.weight, self.study.cases, self.beaten, self.lower, ahead)
        at_cuts = (gain, loss, self.scale, self.mass, self.won)
        differentiate_passing(*steps.layout, *records, *at_cuts, terms.own, terms.passing)
        return terms


@dataclass(frozen=True)
class WithCompeting:
    """Those who pass a cut and, while any do, those who had a competing event before it."""

    passing: Passing

    @property
    def _competing(self) -> Floats:
        return self.passing.study.at.sample.censoring.competing

    @cached
    def _is_followed(self) -> Mask:
        return self.passing.mass > 0

    @cached
    def _joining(self) -> Floats:
        """The pairs in order that each record makes with earlier ones."""
        study, competing = self.passing.study, self._competing
        outranking = earlier_mass(study.steps.risk_sets, study.cases) - self.passing.lower
        joining: Floats = study.cases * study.wins(Pass(False, competing))[0]
        return joining + competing * outranking

    @cached
    def mass(self) -> Floats:
        so_far = self.passing.study.steps.so_far(self._competing)
        return self.passing.mass + so_far * self._is_followed

    @cached
    def won(self) -> Floats:
        return self.passing.won + self.passing.study.steps.so_far(self._joining) * self._is_followed

    def terms(self, gain: Floats, loss: Floats) -> Terms:
        own, terms = self._terms_of_competing(gain, loss), self.passing.terms(gain, loss)
        return terms._replace(own=np.add(own, terms.own, out=own))

    def _terms_of_competing(self, gain: Floats, loss: Floats) -> Floats:
        study, steps, competing = self.passing.study, self.passing.study.steps, self._competing
        ahead = steps.remaining(gain * self._is_followed)
        lost = steps.remaining(loss * steps.so_far(study.cases) * self._is_followed)
        earning = study.cases * ahead
        beaten, lower = study.wins(Pass(True, competing * ahead), Pass(True, earning))
        outranking = earlier_mass(steps.risk_sets, earning, backward=True) - lower
        return ahead * self._joining + study.cases * beaten + competing * (outranking - lost)


@dataclass(frozen=True)
class Static:
    """The controls of one later time, at every cut. Each case has `beaten` some of them."""

    study: Study
    controls: Floats
    beaten: Floats

    @classmethod
    def of(cls, study: Study) -> Self:
        at, strata = study.at, study.steps.risk_sets.strata
        controls = at.mass * (~at.is_case & strata.broadcast(at.followed))
        return cls(study, controls, _all_wins(study, controls))

    @cached
    def mass(self) -> Floats:
        steps = self.study.steps
        return steps.by_stratum.spread(steps.risk_sets.strata.sum(self.controls))

    @cached
    def won(self) -> Floats:
        return self.study.steps.so_far(self.study.cases * self.beaten)

    def terms(self, gain: Floats, loss: Floats) -> Terms:
        steps, strata = self.study.steps, self.study.steps.risk_sets.strata
        earning = self.study.cases * steps.remaining(gain)
        if_lowest = strata.sum(earning) - steps.by_stratum.dot(loss, steps.so_far(self.study.cases))
        as_control = strata.broadcast(if_lowest) - _all_wins(self.study, earning)
        return Terms(earning * self.beaten + self.controls * as_control)


Controls = Passing | WithCompeting | Static


def controls_of(study: Study) -> Controls:
    if study.at.controls_after is not None:
        return Static.of(study)
    return WithCompeting(Passing.of(study)) if study.at.counts_competing else Passing.of(study)


def _all_wins(study: Study, mass: Floats) -> Floats:
    later, earlier = study.wins(Pass(True, mass), Pass(False, mass))
    return later + earlier
