"""Fit a model to one cohort, and predict for another that has the same groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from survframe.estimators.aalen import AalenFit
from survframe.estimators.cox_fit import SAME_TIER, CoxFit
from survframe.inference.reasons import GAP, Reason, any_reason, no_events, not_followed
from survframe.inputs.cohort import Cohort
from survframe.inputs.terms import Terms
from survframe.inputs.time import Horizon
from survframe.kernels.absolute_risk import advance
from survframe.kernels.arrays import Array, Floats, Ints, Mask
from survframe.kernels.partition import Partition
from survframe.kernels.records import CENSORED, COMPETING, EVENT, NEW_TIME
from survframe.kernels.segments import pick
from survframe.kernels.sorting import refine, sort

Predicted = Iterator[tuple[Floats, list[Reason]]]
"""For each horizon, a value for each target, and the reasons why some groups have only NaN."""


def predict_by_cox(
    terms: Terms,
    targets: Cohort,
    horizons: Sequence[Horizon],
    ties: str,
    *,
    with_score: bool = False,
) -> Predicted:
    """The centred predictor if `with_score`, and then risks. Targets must have all covariates."""
    cohort = terms.cohort
    competes = cohort.roles.coding.has_competing and (cohort["status"] == COMPETING).any()
    cause = _Cause.of(_terms_of_cause(cohort, EVENT) if competes else terms, targets, ties)
    unfitted = cause.fit.reason("the Cox fit")
    for _ in range(with_score + (0 if len(cohort) else len(horizons))):
        yield _null_where(targets, cause.score(targets.groups), [*no_events(cohort), unfitted])
    if not horizons or not len(cohort):
        return
    risk_sets, (strata, is_seen) = cohort.risk_sets, _find_strata(cohort, targets)
    cuts, failures = [risk_sets.until(horizon) for horizon in horizons], [unfitted]
    risks: Iterator[Floats] = (cause.risk(strata, cut) for cut in cuts)
    if competes:
        other = _Cause.of(_terms_of_cause(cohort, COMPETING), targets, ties)
        failures.append(other.fit.reason("the Cox fit of the competing events"))
        risks = _absolute_risks(cause, other, strata, cuts)
    follow_up = cause.follow_up(cohort)
    for horizon, cut, risk in zip(horizons, cuts, risks, strict=True):
        known, groups = risk_sets.knows(horizon), risk_sets.strata_by_group
        ended = groups.sum(known) == 0, "nobody was followed this long"
        if risk_sets.has_late_entry:
            known = known & (cut > risk_sets.strata.starts)
        early = groups.sum(known) == 0, "nobody had entered by then"
        known = known & (risk_sets.gap >= risk_sets.first_after(horizon.before))
        broken = groups.sum(known) == 0, GAP
        is_known = is_seen & strata.broadcast(known)
        if follow_up:
            # A level without events is known to be safe only for as long as it was followed.
            is_safe = (risk == 0) & strata.broadcast(cause.fit.log_hazard_at(cut) > -np.inf)
            is_known, safe = np.broadcast_to(is_known, len(risk)).copy(), is_safe.nonzero()[0]
            is_known[safe] &= follow_up.of(targets.groups, safe) > horizon.before
        values = risk if is_known.all() else np.where(is_known, risk, np.nan)
        yield _null_where(targets, values, [*no_events(cohort), ended, early, broken, *failures])


def predict_by_aalen(terms: Terms, targets: Cohort, horizons: Sequence[Horizon]) -> Predicted:
    cohort = terms.cohort
    fit, predict = AalenFit.of(cohort, terms.matrix), terms.predictor(targets)
    for horizon in horizons:
        cut = cohort.risk_sets.until(horizon)
        hazard = fit.hazard(predict, targets.groups, cut)
        stopped = fit.stopped(cut), "Aalen's fit stopped before the horizon, with too few rows left"
        reasons = [*no_events(cohort), not_followed(cohort, horizon), fit.reason, stopped]
        yield _null_where(targets, -np.expm1(-np.maximum(hazard, 0)), reasons)


def _null_where(
    targets: Cohort, values: Floats, reasons: list[Reason]
) -> tuple[Floats, list[Reason]]:
    if (failed := any_reason(reasons)).any():
        values = values + targets.groups.broadcast(np.where(failed, np.nan, 0))
    return values, reasons


def _find_strata(cohort: Cohort, targets: Cohort) -> tuple[Partition, Mask]:
    """Each target's stratum among the cohort's, and whether it has one."""
    if not (columns := cohort.roles["strata"]):
        return targets.groups, np.ones(1, bool)
    count, examples = cohort.strata[0].count, cohort.strata[0].examples
    codes = np.append(cohort.groups.of(examples), targets.groups.of(np.arange(len(targets))))
    labels = (np.append(cohort[column][examples], targets[column]) for column in columns)
    alike = refine(Partition(codes, cohort.groups.count, len(codes)), *labels)
    stratum = np.full(alike.count, -1, np.int32)
    stratum[alike.codes[:count]] = np.arange(count)
    found = stratum[alike.codes[count:]]
    for column in targets.with_gaps(columns):
        found[targets.columns[column.slot].missing] = -1
    return Partition(np.maximum(found, 0), count, len(found)), found >= 0


def _terms_of_cause(cohort: Cohort, status: int) -> Terms:
    """The other cause counts as a censoring, so its rows stay at risk through tied events."""
    recoded = np.where(cohort["status"] == status, np.int8(EVENT), np.int8(CENSORED))
    return Terms.of(cohort.with_columns(status=recoded))


@dataclass(frozen=True)
class _Cause:
    """The Cox fit of one cause, with the targets' predictors and, if it drifts, their tiers."""

    fit: CoxFit
    predictor: Floats
    tier: Floats | None

    @classmethod
    def of(cls, terms: Terms, targets: Cohort, ties: str) -> Self:
        fit, predict = CoxFit.of(terms.cohort, terms.matrix, ties), terms.predictor(targets)

        def centred(coef: Floats) -> Floats:
            return predict(coef) - targets.groups.broadcast((coef * fit.means).sum(axis=1))

        predictor = centred(fit.coef)
        if fit.constant.any():
            predictor[fit.departs(centred)] = np.nan
        return cls(fit, predictor, centred(fit.drift) if fit.drift.any() else None)

    def score(self, groups: Partition) -> Floats:
        fit, predictor, risk_sets = self.fit, self.predictor, self.fit.likelihood.cohort.risk_sets
        counted = risk_sets.weights.clip(0) if risk_sets.has_late_entry else risk_sets.weights
        is_apart = np.zeros(1, bool)
        if self.tier is not None:  # Only the rows of one tier have finite scores.
            chosen, main = _commonest_tier(fit)
            counted = counted * chosen
            is_apart = np.abs(self.tier - groups.broadcast(main)) >= SAME_TIER
        origin = (fit.dot(counted) * fit.coef).sum(axis=1) / risk_sets.groups.sum(counted)
        score: Floats = predictor - groups.broadcast(origin)
        if not is_apart.any():
            return score
        # A tier that has not run away from that one is in no order with it.
        limit = np.where(np.abs(score) > -np.log(SAME_TIER), score * np.inf, np.nan)
        return np.where(is_apart, limit, score)

    def follow_up(self, cohort: Cohort) -> _FollowUp | None:
        """Until when each tier was followed: for ever, if its last rows had events."""
        if self.tier is None:
            return None
        risk_sets, tiers = self.fit.likelihood.cohort.risk_sets, self.fit.tiers - 1
        examples = np.empty(tiers.max() + 1, np.int64)
        examples[tiers] = np.arange(len(tiers))
        time, until = risk_sets.arrange(cohort["time"]), np.full(len(examples), -np.inf)
        np.maximum.at(until, tiers, time.astype(np.float64, copy=False))
        is_lost = (time == until[tiers]) & (risk_sets.arrange(cohort["status"]) == CENSORED)
        until[np.bincount(tiers, is_lost) == 0] = np.inf
        drift = self.fit.predictor(self.fit.drift)
        return _FollowUp(risk_sets.groups.ids()[examples] + 1j * drift[examples], until, self.tier)

    def risk(self, strata: Partition, cut: Ints) -> Floats:
        """The risk if there were no other cause."""
        return self.fit.risk(self.predictor, self.tier, strata, cut)

    def moved(self) -> _Cause | None:
        """The same fit, farther on its way to infinity."""
        if self.tier is None:
            return None
        return replace(self, fit=self.fit.moved, predictor=self.predictor + self.tier)


class _FollowUp(NamedTuple):
    """`tiers` are complex, to sort by group and then by drift. The `drifts` are the targets'."""

    tiers: Array
    until: Floats
    drifts: Floats

    def of(self, groups: Partition, targets: Ints) -> Floats:
        wanted = groups.of(targets) + 1j * self.drifts[targets]
        found = self.tiers.searchsorted(wanted - 1j * SAME_TIER).clip(max=len(self.tiers) - 1)
        return np.where(np.abs(self.tiers[found] - wanted) < SAME_TIER, self.until[found], -np.inf)


def _commonest_tier(fit: CoxFit) -> tuple[Mask, Floats]:
    """Each group's tier with the most events, or the earliest such: its records and its drift."""
    risk_sets = fit.likelihood.cohort.risk_sets
    groups, is_event = risk_sets.groups, risk_sets.status == EVENT
    events = np.bincount(fit.tiers, risk_sets.weights * is_event)[fit.tiers] * is_event
    chosen = np.flatnonzero(events == groups.broadcast(groups.reduce(np.maximum, events, 0)))
    first = pick(chosen, groups.among(chosen).starts, groups.sizes > 0, 0)
    return fit.tiers == groups.broadcast(fit.tiers[first]), fit.predictor(fit.drift)[first]


def _absolute_risks(
    cause: _Cause, other: _Cause, strata: Partition, cuts: list[Ints]
) -> Iterator[Floats]:
    """With infinite terms: the limit, or NaN if the risk still moves with either fit."""
    pairs = (cause, other), (cause.moved(), other), (cause, other.moved())
    sums = [_sum_steps(one, two, strata, cuts) for one, two in pairs if one and two]
    for cut, risk, *moved in zip(cuts, *sums, strict=True):
        is_open = np.isnan(cause.predictor)
        if (is_unknown := np.isnan(other.predictor)).any():
            is_open |= is_unknown & strata.broadcast(other.fit.log_hazard_at(cut) > -np.inf)
        for farther in moved:
            is_open |= np.abs(farther - risk) > SAME_TIER
        limit = risk if cause.tier is None else risk * (cause.risk(strata, cut) != 0)
        yield np.where(is_open, np.nan, limit)


def _sum_steps(
    cause: _Cause, other: _Cause, strata: Partition, cuts: list[Ints]
) -> Iterator[Floats]:
    # The records of the two fits differ in order only within a time.
    times = np.flatnonzero(cause.fit.likelihood.cohort.risk_sets.run_starts[:-1] == NEW_TIME)
    steps = np.array([np.maximum.reduceat(x.fit.log_steps(), times) for x in (cause, other)])
    has_step = (steps > -np.inf).any(axis=0)
    times, (own, rival) = times[has_step], steps.compress(has_step, axis=1)
    a, b = (np.where(np.isnan(x.predictor), -np.inf, x.predictor) for x in (cause, other))
    rows = sort(a, strata)  # Neighbours then take the same runs of steps.
    risk, survival = np.zeros(strata.rows), np.ones(strata.rows)
    begins = times.searchsorted(cause.fit.likelihood.cohort.risk_sets.strata.starts)
    for cut in cuts:
        ends = times.searchsorted(cut)
        advance(rows.segments.offsets, rows.order, a, b, own, rival, begins, ends, risk, survival)
        yield np.minimum(risk, 1)
        begins = ends
