"""A study's rows, and the means that estimate those of its population, each with its influence.

Weights, clusters, late entry, competing events and censoring are dealt with here, once.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from survframe.cached import cached
from survframe.estimators.censoring import Censoring, Masses, censoring_given, marginal_censoring
from survframe.estimators.scores import Score
from survframe.estimators.subjects import NOBODY, Side
from survframe.estimators.time_weights import PETO, influence_of_sum
from survframe.inference.estimate import Estimate, Part, snap_rounding
from survframe.inference.reasons import Reason, holding, no_events, no_rows
from survframe.inputs.cohort import Cohort
from survframe.inputs.risk_sets import RiskSets
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import NO_FLOATS, Array, Floats, Ints, Mask
from survframe.kernels.records import COMPETING, EVENT


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of positive weight. Censoring depends on the score that is `given`, if there is one."""

    cohort: Cohort
    given: Score | None = None
    with_errors: bool = True

    @property
    def risk_sets(self) -> RiskSets:
        return self.cohort.risk_sets

    @property
    def censoring(self) -> Censoring:
        return (
            marginal_censoring(self.cohort) if self.given is None else censoring_given(self.given)
        )

    @property
    def counts(self) -> dict[str, Floats]:
        return {}

    def estimate(
        self, value: Floats, values: Array, influence_of: Callable[[Array], Floats] | None = None
    ) -> Estimate:
        """An estimate whose influence on each record is `values`, or a linear function of them."""
        parts = (Part(1.0, values, influence_of),) if self.with_errors else None
        return Estimate(value, parts, self.cohort)

    def mean(self, values: Array) -> Estimate:
        """The weighted mean of a value of the records."""
        risk_sets = self.risk_sets
        mean = risk_sets.groups.dot(values, risk_sets.weight) / risk_sets.size
        return self.estimate(mean, values, self._influence_of_mean).null_where(no_rows(self.cohort))

    def _influence_of_mean(self, values: Array) -> Floats:
        risk_sets, groups = self.risk_sets, self.risk_sets.groups
        share = risk_sets.weights / groups.broadcast(risk_sets.size)
        influence: Floats = share * (values - groups.broadcast(groups.dot(values, share)))
        return influence

    def incidence(self, horizon: Horizon, within: Mask | None = None) -> Estimate:
        """The Aalen-Johansen risk by a horizon, among all or some. It keeps its last value."""
        risk_sets, cut = self.risk_sets, self.risk_sets.until(horizon)
        if within is None:
            weights = marginal_censoring(self.cohort).weights
        else:
            risk_sets = replace(risk_sets, weight=risk_sets.weights * within)
            weights = risk_sets.factor(*PETO)
        cases = risk_sets.event_weights(weights, cut)
        risk = np.where(risk_sets.size > 0, risk_sets.groups.sum(cases) / risk_sets.size, 0.0)
        influence = partial(
            influence_of_sum, risk_sets, cut, values=NO_FLOATS, powers=PETO, mean=True
        )
        return self.estimate(snap_rounding(risk), cases, influence)

    def at(
        self, horizon: Horizon, controls_after: Horizon | None = None, *, event_free: bool = False
    ) -> "AtHorizon":
        return AtHorizon(self, horizon, controls_after, event_free)


@dataclass(frozen=True, eq=False)
class AtHorizon:
    """Cases have the event by a horizon. Controls are known not to, by then or by a later time.

    Each has a mass, which stands for those whom censoring hides too.
    """

    sample: Sample
    horizon: Horizon
    controls_after: Horizon | None
    event_free: bool

    @cached
    def cut(self) -> Ints:
        return self.sample.risk_sets.passing(self.horizon)

    @cached
    def control_cut(self) -> Ints:
        after = self.controls_after
        return self.cut if after is None else self.sample.risk_sets.passing(after)

    @property
    def counts_competing(self) -> bool:
        return self.sample.cohort.roles.coding.has_competing and not self.event_free

    @cached
    def masses(self) -> Masses:
        censoring = self.sample.censoring
        competing = censoring.competing if self.counts_competing else NO_FLOATS
        late = censoring.passing(self.control_cut)
        return Masses(censoring.cases, competing, *late, self.cut, self.control_cut)

    @cached
    def mass(self) -> Floats:
        return self.masses.by_record(self.sample.risk_sets.strata)

    @cached
    def is_case(self) -> Mask:
        risk_sets = self.sample.risk_sets
        is_case: Mask = (risk_sets.status == EVENT) & risk_sets.before(self.cut)
        return is_case

    @cached
    def _sides(self) -> tuple[Side, Side]:
        cohort, other = self.sample.cohort, COMPETING if self.counts_competing else NOBODY
        return Side(cohort, self.cut, EVENT, False), Side(cohort, self.control_cut, other, True)

    @cached
    def counts(self) -> dict[str, Floats]:
        return {"n_cases": self._sides[0].rows(), "n_controls": self._sides[1].rows()}

    @cached
    def subjects(self) -> Floats:
        roles = self.sample.cohort.roles
        if roles.has("cluster") or roles.has("case_weight"):
            return np.minimum(self._sides[0].subjects(), self._sides[1].subjects())
        return np.minimum(self.counts["n_cases"], self.counts["n_controls"])

    @cached
    def _nobody_past(self) -> Reason:
        has_time = self.sample.cohort.roles.has("time")
        text = "nobody is followed past the horizon" if has_time else "every row is an event"
        return self.control_cut == self.sample.risk_sets.groups.ends, text

    @cached
    def no_cases(self) -> list[Reason]:
        none = self.counts["n_cases"] == 0
        return [*no_events(self.sample.cohort), (none, "no events by the horizon")]

    @cached
    def one_sided(self) -> list[Reason]:
        """Why a group may lack cases or controls."""
        return [*self.no_cases, self._nobody_past, *self.sample.censoring.reasons]

    def mean(self, values: Array) -> Estimate:
        """The population's mean of a value that is known for cases and controls."""
        sample = self.sample
        mean = sample.risk_sets.groups.dot(self.mass, values) / sample.risk_sets.size
        return self.estimate(mean, values, self._influence_of_mean).null_where(*self._no_mean)

    @cached
    def _no_mean(self) -> tuple[Reason, ...]:
        # With a binary outcome nobody is censored, so a mean exists even if all are events.
        ended = [self._nobody_past] if self.sample.cohort.roles.has("time") else []
        return holding([no_rows(self.sample.cohort), *ended, *self.sample.censoring.reasons])

    def estimate(
        self, value: Floats, values: Array, influence_of: Callable[[Array], Floats] | None = None
    ) -> Estimate:
        return self.sample.estimate(value, values, influence_of).but(subjects=self.subjects)

    @property
    def cases(self) -> Estimate:
        """The share of the population that has the event by the horizon."""
        return self.mean(self.is_case)

    def among_cases(self, values: Array) -> Estimate:
        return (self.mean(self.is_case * values) / self.cases).null_where(*self.one_sided)

    def among_controls(self, values: Array) -> Estimate:
        controls = ~self.is_case
        return (self.mean(controls * values) / self.mean(controls)).null_where(*self.one_sided)

    def _influence_of_mean(self, values: Array) -> Floats:
        return self.influence_of_sum(self.mass, values, mean=True)

    @property
    def influence_of_sum(self) -> Callable[..., Floats]:
        """`influence_of_sum` for terms that hold these masses."""
        return partial(influence_of_sum, self.sample.risk_sets, self.control_cut, powers=None)
