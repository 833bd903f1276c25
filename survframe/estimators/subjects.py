"""How many subjects stand on each side of a comparison."""

from typing import Any, NamedTuple

import numpy as np

from survframe.inference.intervals import ENOUGH
from survframe.inputs.cohort import Cohort
from survframe.kernels.arrays import NO_INDICES, Floats, Ints
from survframe.kernels.records import COMPETING, ENTRY, EVENT
from survframe.kernels.tallies import count_effective, count_subjects, find_comparable

NOBODY = ENTRY + 1


class Side(NamedTuple):
    """The rows that have the status `early` before a cut and, if `late`, all rows after it."""

    cohort: Cohort
    cut: Ints
    early: int
    late: bool

    def rows(self) -> Floats:
        frequency = self.cohort.frequency
        order = self.cohort.risk_sets.order if len(frequency) else NO_INDICES
        return self._count(count_subjects, order, frequency, NO_INDICES, 0)

    def subjects(self) -> Floats:
        """How many independent subjects of equal weight they are worth, up to enough."""
        cohort, risk_sets, cluster = self.cohort, self.cohort.risk_sets, NO_INDICES
        if cohort.roles.has("cluster"):
            cluster = cohort.clusters[0].codes
            cluster = cluster if len(cluster) else np.zeros(len(cohort), np.int32)
        count = self._count(count_subjects, risk_sets.order, cohort.frequency, cluster, ENOUGH)
        if not cohort.roles.has("case_weight"):
            return count
        worth = self._count(count_effective, risk_sets.weight, risk_sets.arrange(cohort.frequency))
        return np.minimum(count, np.fmax(worth.round(6), 2))

    def _count(self, kernel: Any, *more: object) -> Floats:
        risk_sets, counts = self.cohort.risk_sets, np.empty(self.cohort.groups.count)
        kernel(*risk_sets.layout, self.cut, risk_sets.status, self.early, self.late, *more, counts)
        return counts


def subjects_in_pairs(cohort: Cohort, cut: Ints) -> Floats:
    """The fewer of the subjects that have an event first, and of those that they precede."""
    risk_sets = cohort.risk_sets
    after, until = np.empty((2, risk_sets.strata.count), np.int64)
    find_comparable(risk_sets.strata.offsets, risk_sets.run_starts, risk_sets.status, after, until)
    if cohort.roles.coding.has_competing:  # Every event then has partners before it too.
        until = cut
    events = Side(cohort, np.minimum(until, cut), EVENT, False).subjects()
    if risk_sets.has_late_entry:
        return events
    return np.minimum(events, Side(cohort, after, COMPETING, True).subjects())
