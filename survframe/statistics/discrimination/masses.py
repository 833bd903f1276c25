"""Cases and controls as masses, and their weighting by the inverse chance of being uncensored."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from survframe.cached import cached
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.levels import Levels
from survframe.kernels import mann_whitney
from survframe.kernels.arrays import NO_FLOATS, Bytes, Floats, Indices, Ints, blank
from survframe.kernels.gather import gather
from survframe.kernels.risk_sets import COMPETING
from survframe.kernels.segments import Segments
from survframe.kernels.threads import both
from survframe.statistics import intervals
from survframe.statistics.models.censoring import Censoring
from survframe.statistics.ranking.pairs import pull_of
from survframe.statistics.weights import PETO


class Masses(NamedTuple):
    """The arguments of the Mann-Whitney pass, which says what they mean."""

    case: Floats
    control: Floats
    late: Floats
    late_scale: Floats
    cut: Ints
    control_cut: Ints

    def arrange(self, order: Indices) -> "Masses":
        case, control, late = (gather(x, order) if len(x) else x for x in self[:3])
        return self._replace(case=case, control=control, late=late)

    def write(self, groups: Segments) -> tuple[Floats, Floats]:
        """The case and the control mass of each entry."""
        cases, controls = blank(groups.total), blank(groups.total)
        mann_whitney.write_masses(groups.offsets, *self, cases, controls)
        return cases, controls


class Area(NamedTuple):
    """The AUC of each group, and its two total masses."""

    auc: Floats
    cases: Floats
    controls: Floats

    @classmethod
    def under(
        cls, groups: Segments, marks: Bytes, entries: Indices, masses: Masses, placements: Floats
    ) -> Self:
        wins, cases, controls = np.empty((3, groups.count))
        mann_whitney.count_wins(
            groups.offsets, marks, entries, *masses, wins, cases, controls, placements
        )
        return cls(exact_ends(wins / (cases * controls)), cases, controls)

    @classmethod
    def of_levels(cls, parts: Segments, case: Floats, control: Floats) -> Self:
        """The area for masses that are already added up by distinct score."""
        masses = Masses(case, control, NO_FLOATS, np.zeros(parts.count), parts.ends, parts.ends)
        marks, entries = np.ones(parts.total + 1, np.int8), np.arange(parts.total, dtype=np.int32)
        return cls.under(parts, marks, entries, masses, NO_FLOATS)


def exact_ends(auc: Floats) -> Floats:
    """Clear the rounding from areas of 0, a half or 1, in place."""
    for end in (0.0, 0.5, 1.0):
        auc[(auc > end - 1e-13) & (auc < end + 1e-13)] = end
    return auc


@dataclass(frozen=True)
class Ipcw:
    """Weights for a cohort without strata or entries. G is given `score`, if there is one."""

    cohort: Cohort
    score: Column | None = None
    event_free: bool = False

    @cached
    def censoring(self) -> Censoring | None:
        return None if self.score is None else Censoring.given(self.cohort, self.score)

    @cached
    def inverse(self) -> Floats:
        """1 / G just before each entry's own time."""
        if self.censoring is None:
            return self.cohort.timeline.factor(*PETO)
        return self.censoring.inverse(self.censoring.log_hazard)

    @cached
    def at_risk(self) -> Floats:
        return self.cohort.timeline.at_risk()

    @cached
    def case(self) -> Floats:
        timeline = self.cohort.timeline
        return pull_of(timeline, self.inverse.copy(), timeline.groups.ends)

    @cached
    def competing(self) -> Floats:
        """The mass of those whom a competing event makes controls."""
        timeline = self.cohort.timeline
        if self.event_free or not self.cohort.design.coding.has_competing:
            return NO_FLOATS
        return np.where(timeline.status == COMPETING, self.inverse * timeline.weights, 0.0)

    def masses(self, cut: Ints, control_cut: Ints) -> Masses:
        timeline, censoring = self.cohort.timeline, self.censoring
        if censoring is None:
            late, scale = timeline.weight, timeline.entry_at(self.inverse, control_cut, 0.0)
        else:
            log_hazard = timeline.groups.broadcast(
                timeline.entry_at(censoring.log_hazard, control_cut, 0.0)
            )
            late = np.where(timeline.before(control_cut), 0.0, censoring.inverse(log_hazard))
            late, scale = late * timeline.weights, np.ones(len(cut))
        return Masses(self.case, self.competing, late, scale, cut, control_cut)

    def influence(self, terms: Floats, totals: Floats, cut: Ints) -> Floats:
        """Add to the terms of a weighted sum, in place, the influence of estimating G."""
        timeline = self.cohort.timeline
        rows = (timeline.marks, timeline.status, timeline.weight, self.at_risk)
        mann_whitney.add_censoring_term(timeline.groups.offsets, cut, *rows, totals, terms)
        return terms

    def error(self, influence: Floats) -> Floats:
        """The standard error, with the divisor n - 1 of a sample variance."""
        n = intervals.subjects(self.cohort)
        variance = intervals.variance_of(self.cohort, influence)
        return intervals.root(np.where(n > 1, variance * n / (n - 1), variance * 0))


@dataclass(frozen=True)
class IpcwArea:
    """The IPCW AUC of one score, at any horizon."""

    weights: Ipcw
    levels: Levels

    @cached
    def _by_score(self) -> Masses:
        ends = self.weights.cohort.timeline.groups.ends
        return self.weights.masses(ends, ends).arrange(self.levels.order)

    def prepare(self) -> None:
        """Do what all horizons share, before threads take them."""
        both(lambda: self._by_score, lambda: self.weights.at_risk, len(self.levels.order))

    def at(
        self, cut: Ints, control_cut: Ints, placements: Floats = NO_FLOATS
    ) -> tuple[Area, Masses]:
        masses, levels = self.weights.masses(cut, control_cut), self.levels
        case, control, late = self._by_score[:3]
        if self.weights.censoring is not None:
            late = gather(masses.late, levels.order)
        by_score = masses._replace(case=case, control=control, late=late)
        groups = self.weights.cohort.timeline.groups
        return Area.under(groups, levels.marks, levels.order, by_score, placements), masses

    def with_influence(self, cut: Ints, control_cut: Ints) -> tuple[Floats, Floats]:
        groups = self.weights.cohort.timeline.groups
        terms = blank(groups.total)
        area, masses = self.at(cut, control_cut, terms)
        mann_whitney.centre_placements(groups.offsets, *masses, *area, terms)
        return area.auc, self.weights.influence(terms, np.zeros(groups.count), control_cut)
