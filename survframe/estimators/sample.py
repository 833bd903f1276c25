"""A study's rows, and the means that estimate those of its population, each with its influence.

Weights, clusters, late entry, competing events and censoring are dealt with here, once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from survframe.cached import cached
from survframe.estimators.censoring import (
    Censoring,
    Masses,
    censoring_given_columns,
    censoring_given_score,
    marginal_censoring,
)
from survframe.estimators.scores import Score
from survframe.estimators.subjects import NOBODY, Side, subjects_in_pairs
from survframe.estimators.time_weights import PETO, influence_of_sum
from survframe.inference.estimate import Estimate, Part, snap_rounding, variance_of
from survframe.inference.intervals import ENOUGH
from survframe.inference.reasons import GAP, Reason, holding, no_events, no_rows, not_followed
from survframe.inputs.cohort import Cohort
from survframe.inputs.risk_sets import RiskSets
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import NO_FLOATS, Array, Floats, Ints, Mask
from survframe.kernels.records import COMPETING, EVENT


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of positive weight. Censoring may depend on columns, or on a score that is `given`."""

    cohort: Cohort
    given: Score | None = None
    with_errors: bool = True

    @property
    def risk_sets(self) -> RiskSets:
        return self.cohort.risk_sets

    @property
    def is_conditional(self) -> bool:
        return self.given is not None or self.cohort.roles.has("censoring")

    @property
    def censoring(self) -> Censoring:
        if self.given is not None:
            return censoring_given_score(self.given)
        return (censoring_given_columns if self.is_conditional else marginal_censoring)(self.cohort)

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
        mean = risk_sets.groups.dot(values, np.maximum(risk_sets.weight, 0)) / risk_sets.group_size
        return self.estimate(mean, values, self._influence_of_mean).null_where(no_rows(self.cohort))

    def _influence_of_mean(self, values: Array) -> Floats:
        risk_sets, groups = self.risk_sets, self.risk_sets.groups
        share = np.maximum(risk_sets.weights, 0) / groups.broadcast(risk_sets.group_size)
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
    ) -> AtHorizon:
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
        roles, fewer = self.sample.cohort.roles, np.minimum(*self.counts.values())
        if roles.has("cluster") or roles.has("case_weight"):
            fewer = np.minimum.reduce([fewer, *(side.subjects() for side in self._sides)])
        return fewer

    def subjects_over(
        self, times: Sequence[Horizon], share: Floats | float = 1.0, *, always: bool = False
    ) -> Floats:
        """Those of a mean over these times, or all up to the horizon: a `share` of its cases.

        Its end need not be full. If it is, they count as infinite, unless asked for `always`.
        """
        cohort, is_full = self.sample.cohort, self.subjects >= ENOUGH
        if is_full.all() and not always:
            return np.full(len(is_full), np.inf)
        sides, cases = self.subjects, self.counts["n_cases"]
        if not (self.controls_after or is_full.all()):
            middle = times and replace(self, horizon=times[len(times) // 2])
            sides = np.maximum(
                sides, middle.subjects if middle else subjects_in_pairs(cohort, self.cut)
            )
        if cohort.roles.has("cluster") or cohort.roles.has("case_weight"):
            weights = self.sample.risk_sets.weights * self.is_case
            cases = self.sample.risk_sets.groups.sum(weights) ** 2 / variance_of(cohort, weights)
        worth = np.fmax((share * cases).round(6), ENOUGH / 2)
        worth = np.where(sides < ENOUGH, np.minimum(sides, worth), worth)
        return worth if always else np.where(is_full, np.inf, worth)

    @cached
    def followed(self) -> Mask:
        """The strata in which someone is known to pass the controls' time."""
        risk_sets = self.sample.risk_sets
        if not risk_sets.has_late_entry:
            return self.control_cut < risk_sets.strata.ends
        return risk_sets.record_at(risk_sets.at_risk(), self.control_cut, 0.0) > 0

    @property
    def spans_a_gap(self) -> Mask:
        """The groups in which a risk set empties before the controls' time."""
        risk_sets = self.sample.risk_sets
        return risk_sets.strata_by_group.sum(risk_sets.gap < self.control_cut) > 0

    @cached
    def unknown(self) -> list[Reason]:
        """Why the masses may not stand for the population."""
        risk_sets, has_time = self.sample.risk_sets, self.sample.cohort.roles.has("time")
        by_group = risk_sets.strata_by_group
        ended = "nobody is followed past the horizon" if has_time else "every row is an event"
        reasons = [(by_group.sum(self.followed) == 0, ended), *self.sample.censoring.reasons]
        if risk_sets.has_late_entry:
            reasons.insert(0, (self.spans_a_gap, GAP))
        return reasons

    @cached
    def no_cases(self) -> list[Reason]:
        none = self.counts["n_cases"] == 0
        return [*no_events(self.sample.cohort), (none, "no events by the horizon")]

    @cached
    def one_sided(self) -> list[Reason]:
        """Why a group may lack cases or controls."""
        return self.no_cases + self.unknown

    def mean(self, values: Array) -> Estimate:
        """The population's mean of a value that is known for cases and controls."""
        sample = self.sample
        mean = sample.risk_sets.groups.dot(self.mass, values) / sample.risk_sets.group_size
        if np.count_nonzero(np.isnan(mean)) and not np.isfinite(values[self.mass == 0]).all():
            return self.mean(np.where(self.mass == 0, 0.0, values))  # Those rows have no say.
        return self.estimate(mean, values, self._influence_of_mean).null_where(*self._no_mean)

    @cached
    def _no_mean(self) -> tuple[Reason, ...]:
        # With a binary outcome nobody is censored, so a mean exists even if all are events.
        cohort = self.sample.cohort
        return holding([no_rows(cohort), *(self.unknown if cohort.roles.has("time") else [])])

    def estimate(
        self, value: Floats, values: Array, influence_of: Callable[[Array], Floats] | None = None
    ) -> Estimate:
        return self.sample.estimate(value, values, influence_of).but(subjects=self.subjects)

    def mean_of_terms(self, mean: Floats, own: Floats, passing: Floats = NO_FLOATS) -> Estimate:
        """A mean over the horizons up to this one, given each record's terms in its sum.

        `own` terms hold their record's weight of time. Those of `passing` a horizon hold that of
        the next record to leave, so the caller moves their total to that record's `own` term.
        """
        estimate = self.sample.estimate(mean, own, self._influence_of_terms)
        if not (estimate.parts and len(passing)):
            return estimate
        share = 1 / self.sample.risk_sets.group_size
        return estimate.but(parts=(*estimate.parts, Part(share, passing)))

    def _influence_of_terms(self, terms: Floats) -> Floats:
        return self.influence_of_sum(terms, NO_FLOATS, mean=True)

    @property
    def cases(self) -> Estimate:
        """The share of the population that has the event by the horizon."""
        return self.mean(self.is_case)

    @property
    def risk(self) -> Estimate:
        """The observed risk by the horizon: like `cases`, but with the exact jackknife."""
        sample = self.sample
        if sample.is_conditional or sample.risk_sets.has_late_entry:
            return self.cases
        risk = sample.incidence(self.horizon)
        return risk.null_where(no_rows(sample.cohort), not_followed(sample.cohort, self.horizon))

    @property
    def null_loss(self) -> Estimate:
        """The mean squared error of giving everyone the risk that ignores the covariates."""
        if self.sample.is_conditional:
            risk = self.sample.risk_sets.groups.broadcast(self.sample.incidence(self.horizon).value)
            return self.mean((self.is_case - risk) ** 2)
        cases = self.cases
        return cases.map(cases.value * (1 - cases.value), 1 - 2 * cases.value)

    def baseline_mean(self, values: Array) -> Estimate:
        """The population's mean of something that is known for every row.

        Late entry selects survivors, so then it is the mean under the masses.
        """
        return (
            self._everyone.mean(values)
            if self.sample.risk_sets.has_late_entry
            else self.sample.mean(values)
        )

    @property
    def baseline_weights(self) -> Floats:
        risk_sets = self.sample.risk_sets
        return self._everyone.mass if risk_sets.has_late_entry else risk_sets.weights

    @property
    def _everyone(self) -> AtHorizon:
        return self.sample.at(self.horizon) if self.event_free else self

    def among_cases(self, values: Array) -> Estimate:
        return self._among(self.is_case, values)

    def among_controls(self, values: Array) -> Estimate:
        return self._among(~self.is_case, values)

    def _among(self, chosen: Mask, values: Array) -> Estimate:
        groups, mass = self.sample.risk_sets.groups, self.mass * chosen
        total = groups.sum(mass)
        mean = groups.dot(mass, values) / total
        scale = groups.broadcast(self.sample.risk_sets.group_size / total)
        centred = (values - groups.broadcast(mean)) * (scale * chosen)
        return self.estimate(mean, centred, self._influence_of_mean).null_where(*self.one_sided)

    def _influence_of_mean(self, values: Array) -> Floats:
        return self.influence_of_sum(self.mass, values, mean=True)

    @property
    def influence_of_sum(self) -> Callable[..., Floats]:
        """`influence_of_sum` for terms that hold these masses."""
        risk_sets = self.sample.risk_sets
        powers = PETO if risk_sets.has_late_entry else None
        return partial(influence_of_sum, risk_sets, self.control_cut, powers=powers)
