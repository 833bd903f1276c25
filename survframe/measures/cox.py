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
from survframe.inference.metrics import METRICS
from survframe.inference.reasons import Text, no_events, note, null_where
from survframe.inputs.cohort import Cohort
from survframe.inputs.options import choice
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.terms import Terms, combine, never_at_risk
from survframe.kernels.arrays import NO_FLOATS, Matrix
from survframe.kernels.records import ENTRY, SWAMPED
from survframe.kernels.segments import Partition, Segments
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
            variance, subjects = _sandwich(fit)
        else:
            variance = fit.covariance.diagonal(axis1=1, axis2=2)
            subjects = np.full(variance.shape, np.inf)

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
            .with_error(np.sqrt(variance[terms.shown]))
            .null_where(*reasons)
        )
        columns, lacking = intervals.describe(coef, METRICS["coef"], self.conf_level, "coef")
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


def _subjects_behind(fit: CoxFit, likelihood: Likelihood) -> Matrix:
    """How many equal subjects would share a term's information as its events do (Satterthwaite).

    The score residuals cannot say, as those of a rare level are fitted away.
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
    return subjects.round(6)


def _sandwich(fit: CoxFit) -> tuple[Matrix, Matrix]:
    """The robust variance of each term, and how many subjects it rests on."""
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
    return variances * (count_independent(cohort) > 1)[:, None], _subjects_behind(fit, likelihood)
