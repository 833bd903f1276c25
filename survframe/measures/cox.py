"""The table of a Cox model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survframe.cached import cached
from survframe.estimators.cox_fit import DRIFT, CoxFit
from survframe.estimators.cox_likelihood import Likelihood
from survframe.estimators.time_weights import check_weights, collapsed, weight_of_events
from survframe.inference import intervals
from survframe.inference.estimate import (
    FEW,
    FEW_SUBJECTS,
    Estimate,
    count_independent,
    root,
    variance_of,
)
from survframe.inference.intervals import ENOUGH
from survframe.inference.metrics import METRICS
from survframe.inference.reasons import Text, no_events, note, null_where
from survframe.inputs.cohort import Cohort
from survframe.inputs.options import choice
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.terms import Terms, combine, never_at_risk
from survframe.kernels.arrays import NO_FLOATS, Mask, Matrix
from survframe.kernels.partition import Partition
from survframe.kernels.records import ENTRY, EVENT, SWAMPED
from survframe.kernels.segments import Segments
from survframe.kernels.sorting import factorize, nest
from survframe.measures.base import SUMMARY_END, TEXT, Fields, ResultRows, Statistic, floats
from survframe.measures.batches import in_batches

TIES = ("efron", "breslow")


@dataclass(frozen=True, kw_only=True)
class Cox(Statistic):
    ties: str
    weight: tuple[str, ...]

    def fields(self, roles: ColumnRoles) -> Fields:
        choice("ties", self.ties, TIES)
        check_weights(self.weight, roles)
        if any(_is_robust(roles, weight) for weight in self.weight):
            roles.require_subjects()
        label: Fields = {"weight": TEXT} if len(self.weight) > 1 else {}
        table = floats("coef", "se", "hazard_ratio", "conf_low", "conf_high", "p_value")
        label |= {"term": TEXT, "reference": TEXT}
        return label | table | floats("log_likelihood") | SUMMARY_END

    def compute(self, cohort: Cohort) -> Sequence[ResultRows]:
        cohort = cohort.complete_cases(*cohort.roles["covariates"])
        return in_batches(cohort, self._tables)

    def _tables(self, cohort: Cohort, terms: Terms) -> list[ResultRows]:
        return [self._table(cohort, terms, weight) for weight in self.weight]

    def _table(self, cohort: Cohort, terms: Terms, weight: str) -> ResultRows:
        rows = cohort.positive_weight
        time_weight = NO_FLOATS if weight == "I" else weight_of_events(rows.risk_sets, weight)
        fit = CoxFit.of(rows, terms.matrix, self.ties, time_weight)
        if _is_robust(cohort.roles, weight):
            variance, before, spent = _sandwich(fit)
            subjects = before - spent
            # The rule for few cases multiplies the variance by k / (k - 1), for the k that is left.
            shortfall = np.where((subjects > 1) & (subjects < ENOUGH), before / subjects, 1.0)
        else:
            variance = fit.covariance.diagonal(axis1=1, axis2=2)
            subjects, shortfall = np.full(variance.shape, np.inf), np.ones(variance.shape)

        listing, (names, references, texts) = Segments.of_sizes(terms.counts), terms.labels()
        lost = collapsed(rows.risk_sets, weight, rows.risk_sets.strata.ends)
        failures = [*no_events(cohort), lost, (fit.failed, "the fit did not converge")]
        reasons = [
            *((listing.spread(holds), text) for holds, text in failures),
            (fit.aliased[terms.shown], "the term is constant, or collinear with earlier terms"),
            (fit.infinite[terms.shown], "the coefficient is infinite"),
        ]
        coef = (
            Estimate(fit.coef[terms.shown], subjects=subjects[terms.shown])
            .with_error(np.sqrt((variance * shortfall)[terms.shown]))
            .null_where(*reasons)
        )
        columns, lacking = intervals.describe(coef, METRICS["coef"], self.conf_level, "coef")
        columns["se"] = np.sqrt(variance[terms.shown]) + 0 * coef.value
        few = (subjects[terms.shown] < FEW) & (columns["se"] > 0), FEW_SUBJECTS
        points = {
            "term": Text(names[terms.shown], texts),
            "reference": Text(references[terms.shown], texts),
            **columns,
            **{end: np.exp(columns[end]) for end in ("conf_low", "conf_high")},
            "hazard_ratio": np.exp(coef.value),
            "note": note(*reasons, (np.isnan(columns["se"]), DRIFT), few, *lacking),
        }
        likelihood = null_where(failures, fit.log_likelihood)
        return ResultRows(
            {"weight": weight, "log_likelihood": likelihood, **cohort.counts}, listing, points
        )


def _is_robust(roles: ColumnRoles, weight: str) -> bool:
    return roles.has("cluster") or roles.has("case_weight") or weight != "I"


class _Tiered(Cohort):
    @cached
    def strata(self) -> tuple[Partition, Segments]:
        return nest(self.groups, factorize(self["tier"]))


def _in_the_limit(fit: CoxFit) -> Likelihood:
    """The likelihood with each tier as a stratum, where no infinite hazard swamps a residual."""
    likelihood, cohort = fit.likelihood, fit.likelihood.cohort
    if not fit.drift.any():
        return likelihood
    risk_sets, records = cohort.risk_sets, np.empty(len(cohort), np.int64)
    exits = np.flatnonzero(risk_sets.status != ENTRY)
    records[risk_sets.order[exits]] = exits
    tier = fit.tiers * risk_sets.strata.count + risk_sets.strata.ids()
    tiered = _Tiered(**vars(cohort.with_columns(tier=tier[records])))
    records, weights = records[tiered.risk_sets.order], likelihood.time_weight
    x = likelihood.x.take(records, axis=1)
    return Likelihood(tiered, x, likelihood.efron, weights[records] if len(weights) else weights)


def _subjects_behind(fit: CoxFit, likelihood: Likelihood) -> tuple[Matrix, Matrix]:
    """How many equal subjects would share a term's information as its events do (Satterthwaite).

    The score residuals cannot say, as those of a rare level are fitted away. Also how many of them
    are spent on the rest of the model, which is about one for each term that varies by cluster.
    """
    cohort = likelihood.cohort
    risk_sets, groups = cohort.risk_sets, cohort.risk_sets.groups
    centres, at_events = np.zeros((2, *likelihood.x.shape))
    every = np.ones(groups.count, bool)
    likelihood.evaluate(fit.coef, every, np.zeros(len(risk_sets)), centres, at_events)
    weights = risk_sets.weights**2
    if len(cohort.frequency):
        weights /= risk_sets.arrange(cohort.frequency)
    subjects = np.empty(fit.coef.shape)
    for term in range(len(at_events)):
        shares = combine(at_events, fit.covariance[:, term], groups) ** 2 * weights
        shares /= groups.broadcast(groups.sum(shares))
        subjects[:, term] = 1 / variance_of(cohort, shares)
    subjects = subjects.round(6)
    few = (subjects < ENOUGH + len(at_events)) & cohort.roles.has("cluster")
    lost = _fitted_away(fit, likelihood, at_events, few) if few.any() else 0.0
    return subjects, np.where(few, np.fmax(lost * subjects, 0), 0).round(6)


def _fitted_away(fit: CoxFit, likelihood: Likelihood, residuals: Matrix, few: Mask) -> Matrix:
    """For terms of `few` subjects, the share of the sandwich that fitting the rest takes away.

    It is the bias that a linear model's would have, from the pairs of events in one cluster.
    """
    from scipy.sparse import csr_matrix  # noqa: PLC0415 - slow to import, and seldom needed

    cohort, risk_sets = likelihood.cohort, likelihood.cohort.risk_sets
    (clusters, by_group), events = cohort.clusters, np.flatnonzero(risk_sets.status == EVENT)
    groups, rows, weight = (
        risk_sets.groups.among(events),
        risk_sets.order[events],
        risk_sets.weights[events],
    )
    of_time = likelihood.time_weight[events] if len(likelihood.time_weight) else np.ones(len(rows))
    copies = cohort.frequency[rows] if len(cohort.frequency) else 1.0
    # The baseline is one more term, and the hat matrix is x times its dual.
    x = np.column_stack([(residuals[:, events] / of_time).T, np.ones(len(rows))])
    duals = [combine(x.T[:-1], column, groups) for column in fit.covariance.swapaxes(0, 1)]
    dual = np.column_stack([*duals, groups.spread(1 / groups.dot(weight, of_time))])
    leverage, lost = (x * dual).sum(axis=1), np.zeros(fit.coef.shape)
    cells = clusters.of(rows), np.arange(len(rows))
    for term in np.flatnonzero(few.any(axis=0)):
        variance, influence = fit.covariance[:, term, term], weight * of_time * duals[term]
        totals = csr_matrix((influence, cells), (clusters.count, len(rows)))
        by_x, by_dual = totals @ x, totals @ dual
        # The term itself is taken out, as k - 1 allows for it.
        pairs = (by_x * by_dual).sum(axis=1) - by_dual[:, term] ** 2 / by_group.spread(variance)
        alone = leverage - duals[term] ** 2 / groups.spread(variance)
        lost[:, term] = (by_group.sum(pairs) - groups.dot(influence**2 / copies, alone)) / variance
    return lost


def _sandwich(fit: CoxFit) -> tuple[Matrix, Matrix, Matrix]:
    """The robust variance of each term, how many subjects it rests on, and how many are spent."""
    likelihood = _in_the_limit(fit)
    cohort = likelihood.cohort
    risk_sets, groups = cohort.risk_sets, cohort.risk_sets.groups
    log_hazard, residuals = likelihood.hazard(fit.coef, with_residuals=True)
    idle = never_at_risk(risk_sets)
    residuals[:, idle], log_hazard[idle] = 0, -np.inf
    residuals *= risk_sets.weights
    variances = np.empty(fit.coef.shape)
    for term in range(len(residuals)):
        influence = combine(residuals, fit.covariance[:, term], groups)
        variance, x = variance_of(cohort, influence), likelihood.x[term]
        unit = groups.dot(x, x) / groups.sizes
        variances[:, term] = root(variance * unit) ** 2 / unit
    if risk_sets.has_late_entry:
        weights = likelihood.time_weight
        heaviest = groups.reduce(np.maximum, weights, 1) if len(weights) else 1.0
        predictor = combine(likelihood.x, fit.coef, groups)
        cancelled = np.where(risk_sets.status == ENTRY, predictor + log_hazard, -np.inf)
        variances[np.exp(groups.reduce(np.maximum, cancelled, 0)) * SWAMPED > heaviest] = np.nan
    # A lone subject's residuals cancel, but for how far the fit is from its maximum.
    return variances * (count_independent(cohort) > 1)[:, None], *_subjects_behind(fit, likelihood)
