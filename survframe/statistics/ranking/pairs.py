"""Count a score's pairs, and find each row's influence on their concordance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from survframe.inputs.timeline import Timeline
from survframe.kernels import pairs
from survframe.kernels.arrays import NO_FLOATS, Floats, Ints, blank
from survframe.kernels.rank_tree import Sweep, sweep
from survframe.kernels.sorting import Ranks
from survframe.kernels.threads import both
from survframe.statistics.weights import Powers


def pull_of(timeline: Timeline, factor: Floats, cut: Ints) -> Floats:
    """Weight times `factor` for the events before the cut, and 0 for other entries.

    The result takes the memory of `factor`.
    """
    pull = factor if len(factor) else blank(len(timeline))
    pairs.keep_events(
        timeline.strata.offsets, cut, timeline.status, timeline.weight, pull is factor, pull
    )
    return pull


def later_wins(timeline: Timeline, ranks: Ranks, mass: Floats, by: Floats = NO_FLOATS) -> Sweep:
    return sweep(timeline.strata, timeline.marks, ranks, mass, by, backward=True)


def earlier_wins(timeline: Timeline, ranks: Ranks, mass: Floats, by: Floats = NO_FLOATS) -> Sweep:
    return sweep(timeline.strata, timeline.marks, ranks, mass, by, backward=False)


def earlier_mass(timeline: Timeline, mass: Floats) -> Floats:
    """The mass of the blocks before each entry's own."""
    passed, ones = blank(len(timeline)), np.ones(timeline.strata.count)
    passed.fill(0)
    rows = (timeline.strata.offsets, timeline.marks)
    pairs.centre_wins(*rows, mass, NO_FLOATS, -ones, ones, False, passed)
    return passed


def count_ties(
    timeline: Timeline, ranks: Ranks, weight: Floats, frequency: Floats, pull: Floats
) -> dict[str, Floats]:
    """The pairs of events at one time, in each group."""
    strata, (unequal, equal) = timeline.strata, np.empty((2, timeline.strata.count))
    rows = (timeline.marks, ranks.rank, weight, timeline.arrange(frequency), pull)
    pairs.count_tied_events(strata.offsets, *rows, np.zeros(len(timeline)), unequal, equal)
    return {"tied_time": timeline.nesting.sum(unequal), "tied_both": timeline.nesting.sum(equal)}


@dataclass(frozen=True)
class Counts:
    """The comparable pairs of each group."""

    concordant: Floats
    discordant: Floats
    tied_score: Floats

    @classmethod
    def of(cls, timeline: Timeline, as_event: Sweep, as_partner: Sweep) -> Self:
        # Each count is a sum of its own, never a difference, so that none is exactly none.
        sums = (as_event.lower, as_partner.lower, as_event.equal)
        return cls(*(timeline.nesting.sum(by_stratum) for by_stratum in sums))

    @property
    def total(self) -> Floats:
        return self.concordant + self.discordant + self.tied_score

    @property
    def concordance(self) -> Floats:
        return (self.concordant + self.tied_score / 2) / self.total


@dataclass(frozen=True)
class Pairs:
    """One score's pairs under one weight of time."""

    timeline: Timeline
    ranks: Ranks
    pull: Floats
    counts: Counts
    _wins: tuple[Floats, Floats]

    @classmethod
    def count(cls, timeline: Timeline, ranks: Ranks, pull: Floats) -> Self:
        as_event, as_partner = both(
            lambda: later_wins(timeline, ranks, timeline.weight, pull),
            lambda: earlier_wins(timeline, ranks, pull, timeline.weight),
            len(timeline),
        )
        counts = Counts.of(timeline, as_event, as_partner)
        if timeline.has_entries:
            counts = _without_residue(timeline, pull, counts)
        return cls(timeline, ranks, pull, counts, (as_event.wins, as_partner.wins))

    def influence(self, through: Powers | None = None) -> Floats:
        """w dC/dw of each entry, and if asked also `through` the weights of time.

        It takes the memory of the wins, so it can be asked for once.
        """
        timeline, (as_event, as_partner) = self.timeline, self._wins
        share = timeline.nesting.spread(self.counts.concordance)
        scale = timeline.nesting.spread(1 / self.counts.total)
        rows, weight, pull = (timeline.strata.offsets, timeline.marks), timeline.weight, self.pull
        both(
            lambda: pairs.centre_wins(*rows, weight, pull, share, scale, True, as_event),
            lambda: pairs.centre_wins(*rows, pull, weight, 1 - share, scale, False, as_partner),
            len(timeline),
        )
        if through is not None:
            as_partner -= _through_time_weights(timeline, as_event, through)
        as_event -= as_partner
        return as_event

    def score_variance(self) -> Floats:
        """The variance of C that the Cox score has when the score tells nothing."""
        timeline = self.timeline
        variance, spare = np.empty(timeline.strata.count), np.zeros(len(timeline))
        rows = (timeline.marks, self.ranks.rank, timeline.weight, self.pull)
        pairs.sum_rank_variances(timeline.strata.offsets, *rows, spare, variance)
        return timeline.nesting.sum(variance) / (2 * self.counts.total) ** 2


def _without_residue(timeline: Timeline, pull: Floats, counts: Counts) -> Counts:
    """Clear the rounding that is left where entries cancel exits."""
    blocks = timeline.blocks
    total = timeline.nesting.sum(blocks.strata.dot(blocks.entries.sum(pull), blocks.remaining))
    parts = (counts.concordant, counts.discordant, counts.tied_score)
    return Counts(*(np.where((total > 0) & (part > 1e-13 * total), part, 0.0) for part in parts))


def _through_time_weights(timeline: Timeline, as_event: Floats, powers: Powers) -> Floats:
    """The influence that passes through N, S and n, given each event's own part of C."""
    blocks = timeline.blocks
    strata, own = blocks.strata, blocks.entries.sum(as_event)
    later = strata.shift(strata.cumsum(own, backward=True), 0.0, backward=True) * blocks.is_event

    def share(top: Floats, bottom: Floats) -> Floats:
        return strata.cumsum(np.where(bottom > 0, top / bottom, 0.0))

    survival = strata.shift(share(later, blocks.remaining), 0.0) - share(later, blocks.at_risk)
    slope = powers.survival * survival - powers.at_risk * share(own, blocks.at_risk)
    size = timeline.strata.broadcast(powers.survival * strata.sum(own) / timeline.size)
    weights = timeline.weights
    influence: Floats = weights * (blocks.entries.spread(slope) + size * (weights > 0))
    return influence
