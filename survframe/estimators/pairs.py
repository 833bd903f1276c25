"""Count a score's pairs, and find each record's influence on their concordance."""

from typing import NamedTuple

import numpy as np

from survframe.estimators.time_weights import Powers, influence_of_sum
from survframe.inputs.risk_sets import RiskSets
from survframe.kernels import pairs
from survframe.kernels.arrays import NO_FLOATS, Floats, empty
from survframe.kernels.rank_tree import Pass, Sweep, sweep
from survframe.kernels.sorting import Ranks


def wins(risk_sets: RiskSets, ranks: Ranks, *passes: Pass) -> list[Sweep]:
    """The mass that each record outranks among later ones, in a backward pass, or earlier ones."""
    return sweep(risk_sets.strata, risk_sets.run_starts, ranks, *passes)


def later_wins(risk_sets: RiskSets, ranks: Ranks) -> Floats:
    return wins(risk_sets, ranks, Pass(True, risk_sets.weight))[0].wins


def earlier_mass(risk_sets: RiskSets, mass: Floats) -> Floats:
    """The mass of the blocks before each record's own."""
    passed, ones = empty(len(risk_sets)), np.ones(risk_sets.strata.count)
    passed.fill(0)
    rows = (risk_sets.strata.offsets, risk_sets.run_starts)
    pairs.centre_wins(*rows, mass, NO_FLOATS, -ones, ones, False, passed)
    return passed


def count_ties(
    risk_sets: RiskSets, ranks: Ranks, weight: Floats, frequency: Floats, event_weight: Floats
) -> dict[str, Floats]:
    """The pairs of events at one time, in each group."""
    ties, by_rank = np.empty((2, risk_sets.strata.count)), np.zeros(len(risk_sets))
    rows = (risk_sets.run_starts, ranks.rank, weight, risk_sets.arrange(frequency), event_weight)
    pairs.count_tied_events(risk_sets.strata.offsets, *rows, by_rank, ties[0], ties[1])
    return dict(
        zip(("tied_time", "tied_both"), map(risk_sets.strata_by_group.sum, ties), strict=True)
    )


class Counts(NamedTuple):
    """The comparable pairs of each group."""

    concordant: Floats
    discordant: Floats
    tied_score: Floats

    @property
    def total(self) -> Floats:
        return self.concordant + self.discordant + self.tied_score

    @property
    def concordance(self) -> Floats:
        return (self.concordant + self.tied_score / 2) / self.total


def count_pairs(
    risk_sets: RiskSets,
    ranks: Ranks,
    event_weight: Floats,
    partner_weight: Floats,
    *,
    with_influence: bool = False,
    through: Powers | None = None,
) -> tuple[Counts, Floats]:
    """The pairs of an event and a later partner and, if asked, w dC/dw of each record.

    That holds the weights of time fixed, unless it goes `through` them.
    """
    passes = Pass(True, partner_weight, event_weight), Pass(False, event_weight, partner_weight)
    as_event, as_partner = wins(risk_sets, ranks, *passes)
    # Each count is a sum of its own, never a difference, so that none is exactly none.
    by_group = risk_sets.strata_by_group
    counts = Counts(*map(by_group.sum, (as_event.lower, as_partner.lower, as_event.equal)))
    if risk_sets.has_late_entry:
        counts = _without_residue(risk_sets, event_weight, counts)
    if not with_influence:
        return counts, NO_FLOATS
    share, scale = by_group.spread(counts.concordance), by_group.spread(1 / counts.total)
    rows, influence = (risk_sets.strata.offsets, risk_sets.run_starts), as_event.wins
    pairs.centre_both(
        rows, (event_weight, partner_weight), share, scale, (influence, as_partner.wins)
    )
    if through is not None:
        influence = influence_of_sum(
            risk_sets, risk_sets.strata.ends, influence, NO_FLOATS, through, out=influence
        )
    influence += as_partner.wins
    return counts, influence


def score_variance(risk_sets: RiskSets, ranks: Ranks, event_weight: Floats) -> Floats:
    """The variance of the Cox score when the score tells nothing."""
    variance, by_rank = np.empty(risk_sets.strata.count), np.zeros(len(risk_sets))
    rows = (risk_sets.run_starts, ranks.rank, risk_sets.weight, event_weight)
    pairs.sum_rank_variances(risk_sets.strata.offsets, *rows, by_rank, variance)
    return risk_sets.strata_by_group.sum(variance)


def _without_residue(risk_sets: RiskSets, event_weight: Floats, counts: Counts) -> Counts:
    """Clear the rounding that is left where entries cancel exits."""
    blocks = risk_sets.blocks
    by_stratum = blocks.strata.dot(blocks.records.sum(event_weight), blocks.remaining)
    total = risk_sets.strata_by_group.sum(by_stratum)
    return Counts(*(np.where((total > 0) & (part > 1e-13 * total), part, 0.0) for part in counts))
