"""Concordance, and each row's influence on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from survframe.errors import OptionError
from survframe.estimators.censoring import CoxCensoring
from survframe.estimators.conditional_pairs import conditional_counts
from survframe.estimators.pairs import (
    TALLIES,
    Counts,
    Pairing,
    count_pairs,
    count_ties,
    score_variance,
)
from survframe.estimators.ranked_pairs import RankedPairs, ranked_pairs
from survframe.estimators.sample import Sample
from survframe.estimators.scores import Predictions
from survframe.estimators.subjects import Side, subjects_in_pairs
from survframe.estimators.time_weights import (
    HARRELL,
    PETO,
    TIME_WEIGHTS,
    UNO,
    check_weights,
    collapsed,
)
from survframe.inference.estimate import Estimate, root
from survframe.inference.reasons import no_events
from survframe.inputs.cohort import Cohort
from survframe.inputs.options import choice, refuse
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import Floats, Ints
from survframe.kernels.records import COMPETING, EVENT
from survframe.measures.base import COUNT, SUMMARY_END, Fields, RowStatistic, floats, with_interval
from survframe.measures.measure import Measure


@dataclass(frozen=True, kw_only=True)
class Concordance(Measure[Sample]):
    main = "concordance"
    variants = "weight"
    takes_curves = True
    ending: ClassVar[Fields] = {"n_cases": COUNT, **SUMMARY_END}

    weight: tuple[str, ...] = ("n",)
    tau: Horizon | None = None
    variance: str = "jackknife"

    def check(self, roles: ColumnRoles) -> None:
        check_weights(self.weight, roles)
        choice("variance", self.variance, ("jackknife", "full", "score"))
        if self.variance == "score":
            why = "with variance='score', which takes all rows as independent. Use 'jackknife'"
            refuse(
                why,
                case_weight=roles.has("case_weight"),
                cluster=roles.has("cluster"),
                competing=roles.coding.has_competing,
            )
            if roles.has("reference"):
                raise OptionError(
                    "variance='score' holds only if C is 1/2, so it says nothing of a difference. "
                    "Use 'jackknife' or 'full'."
                )
        elif not self.bare:
            roles.require_subjects()
        if self.censoring != "km":
            refuse(
                "with a model of `censoring`, whose errors come from `n_boot`",
                variance=self.variance != "jackknife",
            )
            refuse(
                "with a model of `censoring`, as Wolbers' pairs have no weights for it",
                competing=roles.coding.has_competing,
            )
            if any(TIME_WEIGHTS[name] != UNO for name in self.weight):
                raise OptionError(
                    "A model of `censoring` weights each pair by G twice. Add weight='S/G'."
                )

    def outputs(self) -> Fields:
        return with_interval("concordance", main=True) | floats("p_value", *TALLIES)

    def judge(self, sample: Sample, prediction: Predictions) -> dict[str, Any]:
        cohort, ranked = sample.cohort, ranked_pairs(prediction)
        risk_sets, cut = sample.risk_sets, sample.risk_sets.until(self.tau)
        lost = collapsed(risk_sets, self.weight[0], cut)
        if not isinstance(censoring := sample.censoring, CoxCensoring):
            cut = np.where(risk_sets.strata_by_group.spread(lost[0]), risk_sets.strata.starts, cut)
            concordance, counts, ties = self._marginal(sample, prediction, ranked, cut)
        else:
            counts, ties, failures = conditional_counts(ranked, censoring, cut)
            concordance = Estimate(counts.concordance).null_where(*failures)
        concordance = concordance.null_where(
            *no_events(cohort), lost, (counts.total == 0, "no comparable pairs")
        )
        if self.tau is not None:
            short = risk_sets.strata_by_group.sum(risk_sets.knows(self.tau)) == 0
            concordance = concordance.noting(
                (short, "nobody was followed this long, so this is C over less time")
            )
        concordance = concordance.noting(*prediction.off_grid(cut))
        concordance = concordance.but(subjects=subjects_in_pairs(cohort, cut))
        cases = Side(cohort, cut, EVENT, False).rows() if self.tau else cohort.n_events
        return {"concordance": concordance, "n_cases": cases, **counts._asdict(), **ties}

    def _marginal(
        self, sample: Sample, prediction: Predictions, ranked: RankedPairs, cut: Ints
    ) -> tuple[Estimate, Counts, dict[str, Floats]]:
        risk_sets, powers = sample.risk_sets, TIME_WEIGHTS[self.weight[0]]
        events = risk_sets.event_weights(risk_sets.factor(*powers), cut)
        counts_rows = powers == HARRELL and not len(sample.cohort.weight)
        pairings = [Pairing(events, risk_sets.weight, powers, counts_rows=counts_rows)]
        if sample.cohort.roles.coding.has_competing:
            # Wolbers: a row that had a competing event will never have the event.
            each = PETO if powers == UNO else HARRELL
            factor = risk_sets.factor(*each)
            competing = risk_sets.weights_of(COMPETING, factor, risk_sets.strata.ends)
            pairings.append(
                Pairing(risk_sets.event_weights(factor, cut), competing, each, later=False)
            )
        variance = self.variance if sample.with_errors and self.variance != "score" else None
        counts, influence = count_pairs(risk_sets, ranked.wins, *pairings, variance=variance)
        concordance = sample.estimate(counts.concordance, influence)
        if self.variance == "score":
            spread = sum(
                score_variance(
                    risk_sets,
                    score.ranks,
                    events * (risk_sets.before(until) & ~risk_sets.before(since)),
                )
                for score, since, until in prediction.rankings(cut)
            )
            concordance = concordance.with_error(root(spread / (2 * counts.total) ** 2))
        if self.bare or sample.cohort.roles.has("reference"):
            return concordance, counts, {}
        return (
            concordance,
            counts,
            count_ties(risk_sets, ranked.label, risk_sets.weight, sample.cohort.frequency, events),
        )


@dataclass(frozen=True, kw_only=True)
class Influence(RowStatistic):
    takes_curves = True

    weight: tuple[str, ...]
    tau: Horizon | None
    variance: str
    censoring: str

    @property
    def measure(self) -> Concordance:
        return Concordance(weight=self.weight, tau=self.tau, variance=self.variance, bare=True)

    def fields(self, roles: ColumnRoles) -> Fields:
        choice("variance", self.variance, ("jackknife", "full"))
        choice("censoring", self.censoring, ("km",), " With 'cox' there is no influence function.")
        self.measure.check(roles)
        refuse("with several values: the result is one column", weight=len(self.weight) > 1)
        refuse("with several columns: the result is one column", score=len(roles.models) > 1)
        return floats(self.name or "influence")

    def add(self, everyone: Cohort, cohort: Cohort) -> Sequence[Floats]:
        (model,) = cohort.roles.models[0]
        cohort = cohort.complete_cases(*model.score.columns)
        rows = cohort.positive_weight
        concordance = self.measure.judge(Sample(rows), Predictions(rows, model))["concordance"]
        values = rows.risk_sets.by_row(concordance.influence())
        if len(rows.frequency):
            values /= rows.frequency
        if rows is everyone:
            return [values]
        influence = np.full(len(everyone), np.nan)
        influence[cohort.selection] = 0.0 * cohort.groups.broadcast(concordance.value)
        influence[rows.selection] += values
        return [influence]
