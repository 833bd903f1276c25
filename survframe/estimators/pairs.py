"""Count a score's pairs, and find each record's influence on their concordance."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from survframe.estimators.time_weights import HARRELL, Powers, influence_of_sum
from survframe.inputs.risk_sets import RiskSets
from survframe.kernels import pairs
from survframe.kernels.arrays import NO_FLOATS, Floats, zeros
from survframe.kernels.rank_tree import Pass, Sweep, sweep
from survframe.kernels.sorting import Ranks

TIES = ("tied_time", "tied_both")


def wins(risk_sets: RiskSets, ranks: Ranks, *passes: Pass) -> list[Sweep]:
    """The mass that each record outranks among later ones, in a backward pass, or earlier ones."""
    return sweep(risk_sets.strata, risk_sets.run_starts, ranks, *passes)


def later_wins(risk_sets: RiskSets, ranks: Ranks) -> Floats:
    return wins(risk_sets, ranks, Pass(True, risk_sets.weight))[0].wins


def earlier_mass(risk_sets: RiskSets, mass: Floats, backward: bool = False) -> Floats:
    """The mass of the blocks before each record's own, in a pass forward or `backward`."""
    passed, ones = zeros(len(risk_sets)), np.ones(risk_sets.strata.count)
    _centre(risk_sets, Pass(backward, mass), -ones, ones, passed, NO_FLOATS, passed)
    return passed


def _centre(risk_sets: RiskSets, one: Pass, share: Floats, scale: Floats, *arrays: Floats) -> None:
    slabs = risk_sets.slabs
    factors = (slabs.passed(one.mass, backward=one.backward), slabs.each(share), slabs.each(scale))
    pairs.centre_wins(slabs.offsets, risk_sets.run_starts, *one, *factors, *arrays)


def count_ties(
    risk_sets: RiskSets, label: Ranks, weight: Floats, frequency: Floats, event_weight: Floats
) -> dict[str, Floats]:
    """The pairs of events at one time, in each group."""
    if not (risk_sets.has_ties or len(frequency)):
        return dict.fromkeys(TIES, np.zeros(risk_sets.groups.count))
    slabs = risk_sets.slabs
    ties = np.empty((2, slabs.count))
    scores = (label.rank, int(label.levels.max(initial=0)))
    rows = (risk_sets.run_starts, *scores, weight, risk_sets.arrange(frequency), event_weight)
    pairs.count_tied_events(slabs.offsets, *rows, ties[0], ties[1])
    by_group = risk_sets.strata_by_group.nest(slabs.by_segment)
    return dict(zip(TIES, map(by_group.sum, ties), strict=True))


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


TALLIES = (*Counts._fields, *TIES)


class Pairing(NamedTuple):
    """Events against the partners that are `later`, or else earlier, with the weights of both.

    Those of the events hold the weight of time `powers`; those of earlier partners do too.
    If it `counts_rows`, there are no weights of any kind.
    """

    events: Floats
    partners: Floats
    powers: Powers = HARRELL
    later: bool = True
    counts_rows: bool = False

    @property
    def passes(self) -> tuple[Pass, Pass]:
        return Pass(self.later, self.partners, self.events), Pass(
            not self.later, self.events, self.partners
        )


Wins = Callable[[Pairing], Sequence[Sweep]]
"""What each record outranks as an event, and as a partner."""


def count_pairs(
    risk_sets: RiskSets, find_wins: Wins, *pairings: Pairing, variance: str | None = None
) -> tuple[Counts, Floats]:
    """The comparable pairs and, for a `variance`, w dC/dw of each record.

    That holds the weights of time fixed, unless it is "full".
    """
    by_group, swept = risk_sets.strata_by_group, [find_wins(pairing) for pairing in pairings]
    # Each count is a sum of its own, never a difference, so that none is exactly none.
    sums = [
        Counts(*map(by_group.sum, (event.lower, partner.lower, event.equal)))
        for event, partner in swept
    ]
    if risk_sets.has_late_entry and not pairings[0].counts_rows:
        sums[0] = _without_residue(risk_sets, pairings[0].events, sums[0])
    counts, influence = Counts(*map(sum, zip(*sums, strict=True))), NO_FLOATS  # type: ignore[arg-type]
    if variance is None:
        return counts, influence
    share, scale = by_group.spread(counts.concordance), by_group.spread(1 / counts.total)
    for pairing, (as_event, as_partner) in zip(pairings, swept, strict=True):
        (events, partners), own = pairing.passes, as_event.wins
        _centre(risk_sets, events, share, scale, own, NO_FLOATS, own)
        add_partners = partial(_centre, risk_sets, partners, 1 - share, -scale, as_partner.wins)
        if not pairing.later:
            add_partners(own, own)
        if variance == "full":
            influence_of_sum(
                risk_sets, risk_sets.strata.ends, own, NO_FLOATS, pairing.powers, out=own
            )
        if pairing.later:
            add_partners(own, own)
        influence = np.add(influence, own, out=own) if len(influence) else own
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
