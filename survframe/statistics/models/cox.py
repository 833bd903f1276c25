"""The table of a Cox model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survframe.cached import cached
from survframe.inputs.cohort import Cohort
from survframe.inputs.design import Design
from survframe.inputs.options import choice
from survframe.inputs.terms import Terms, combine, never_at_risk
from survframe.kernels.arrays import NO_FLOATS, Matrix
from survframe.kernels.risk_sets import ENTRY, SWAMPED
from survframe.kernels.segments import Partition, Segments
from survframe.kernels.sorting import factorize, nest
from survframe.statistics import intervals
from survframe.statistics.base import (
    SUMMARY_END,
    TEXT,
    Fields,
    Piece,
    Statistic,
    Text,
    floats,
    no_events,
    note,
    unless,
)
from survframe.statistics.models.batches import in_batches
from survframe.statistics.models.cox_fit import DRIFT, CoxFit
from survframe.statistics.models.cox_likelihood import Likelihood
from survframe.statistics.weights import check_weights, weight_of_events

TIES = ("efron", "breslow")


@dataclass(frozen=True)
class Cox(Statistic):
    ties: str
    weights: tuple[str, ...]
    conf_level: float

    def fields(self, design: Design) -> Fields:
        choice("ties", self.ties, TIES)
        check_weights(self.weights, design)
        intervals.check_level(self.conf_level)
        if any(_is_robust(design, weight) for weight in self.weights):
            design.require_subjects()
        label: Fields = {"weight": TEXT} if len(self.weights) > 1 else {}
        table = floats("coef", "se", "hazard_ratio", "conf_low", "conf_high", "p_value")
        label |= {"term": TEXT, "reference": TEXT}
        return label | table | floats("log_likelihood") | SUMMARY_END

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        cohort = cohort.having(*cohort.design["covariates"])
        return in_batches(cohort, self._tables)

    def _tables(self, cohort: Cohort, terms: Terms) -> list[Piece]:
        return [self._table(cohort, terms, weight) for weight in self.weights]

    def _table(self, cohort: Cohort, terms: Terms, weight: str) -> Piece:
        rows, x = cohort.weighted, terms.matrix()
        time_weight = NO_FLOATS if weight == "I" else weight_of_events(rows.timeline, weight)
        fit = CoxFit.of(rows, x, self.ties, time_weight)
        if _is_robust(cohort.design, weight):
            variance = _sandwich(fit)
        else:
            variance = fit.covariance.diagonal(axis1=1, axis2=2)

        listing, (names, references, texts) = Segments.of_sizes(terms.counts), terms.labels()
        failures = [*no_events(cohort), (fit.failed, "the fit did not converge")]
        reasons = [
            *((listing.spread(holds), text) for holds, text in failures),
            (fit.aliased[terms.shown], "the term is constant, or collinear with earlier terms"),
            (fit.infinite[terms.shown], "the coefficient is infinite"),
        ]
        coef = unless(reasons, fit.coef[terms.shown])
        interval = intervals.plain(coef, np.sqrt(variance[terms.shown]), self.conf_level)
        points = {
            "term": Text(names[terms.shown], texts),
            "reference": Text(references[terms.shown], texts),
            "coef": coef,
            "se": interval["se"],
            "hazard_ratio": np.exp(coef),
            "conf_low": np.exp(interval["conf_low"]),
            "conf_high": np.exp(interval["conf_high"]),
            "p_value": intervals.p_value(coef, interval["se"]),
            "note": note(
                *reasons, (np.isnan(interval["se"]), DRIFT), intervals.no_spread(interval["se"])
            ),
        }
        likelihood = unless(failures, fit.log_likelihood)
        return Piece(
            {"weight": weight, "log_likelihood": likelihood, **cohort.counts}, listing, points
        )


def _is_robust(design: Design, weight: str) -> bool:
    return design.has("cluster") or design.has("case_weight") or weight != "I"


class _Tiered(Cohort):
    @cached
    def strata(self) -> tuple[Partition, Segments]:
        return nest(self.groups, factorize(self["tier"]))


def _in_the_limit(fit: CoxFit) -> Likelihood:
    """The likelihood with each tier as a stratum, where no infinite hazard swamps a residual."""
    likelihood, cohort = fit.likelihood, fit.likelihood.cohort
    if not fit.drift.any():
        return likelihood
    timeline, entries = cohort.timeline, np.empty(len(cohort), np.int64)
    exits = np.flatnonzero(timeline.status != ENTRY)
    entries[timeline.order[exits]] = exits
    tier = fit.tiers * timeline.strata.count + timeline.strata.ids()
    tiered = _Tiered(**vars(cohort.with_columns(tier=tier[entries])))
    entries, weights = entries[tiered.timeline.order], likelihood.time_weight
    x = likelihood.x.take(entries, axis=1)
    return Likelihood(tiered, x, likelihood.efron, weights[entries] if len(weights) else weights)


def _sandwich(fit: CoxFit) -> Matrix:
    likelihood = _in_the_limit(fit)
    cohort = likelihood.cohort
    timeline, groups = cohort.timeline, cohort.timeline.groups
    log_hazard, residuals = likelihood.hazard(fit.coef, with_residuals=True)
    idle = never_at_risk(timeline)
    residuals[:, idle], log_hazard[idle] = 0, -np.inf
    residuals *= timeline.weights
    variances = np.empty(fit.coef.shape)
    for term in range(len(residuals)):
        influence = combine(residuals, fit.covariance[:, term], groups)
        variance, x = intervals.variance_of(cohort, influence), likelihood.x[term]
        unit = groups.dot(x, x) / groups.sizes
        variances[:, term] = intervals.root(variance * unit) ** 2 / unit
    if timeline.has_entries:
        weights = likelihood.time_weight
        heaviest = groups.reduce(np.maximum, weights, 1) if len(weights) else 1.0
        predictor = combine(likelihood.x, fit.coef, groups)
        cancelled = np.where(timeline.status == ENTRY, predictor + log_hazard, -np.inf)
        variances[np.exp(groups.reduce(np.maximum, cancelled, 0)) * SWAMPED > heaviest] = np.nan
    # A lone subject's residuals cancel, but for how far the fit is from its maximum.
    return variances * (intervals.subjects(cohort) > 1)[:, None]
