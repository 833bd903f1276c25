"""The product-limit curve, read as survival or as cumulative incidence."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from survframe.inputs.cohort import Cohort
from survframe.inputs.risk_sets import RiskSets
from survframe.kernels.arrays import NO_FLOATS, NO_INDICES, Array, Floats, Indices, Ints, empty
from survframe.kernels.product_limit import aalen_johansen, tabulate
from survframe.kernels.records import ENTRY, NEW_TIME
from survframe.kernels.segments import Segments


@dataclass(frozen=True)
class ProductLimit:
    """The curve at each group's distinct times of exit, and where on the risk sets those start.

    `counted` are the risk sets without their case weights. `exits` counts rows by their status.
    """

    counted: RiskSets
    times: Segments
    records: Ints
    time: Array
    n_risk: Ints
    exits: dict[str, Ints]
    estimate: Floats
    se: Floats

    @classmethod
    def of(cls, cohort: Cohort, *, of_incidence: bool = False) -> Self:
        cohort = cohort.positive_weight
        has = cohort.roles.has
        if has("cluster"):
            cohort.beside(lambda: cohort.clusters)
        risk_sets, counted = cohort.risk_sets, _counted(cohort)
        records = _times_of_exit(risk_sets)
        times, size = risk_sets.strata.among(records), len(records)
        layout = (times.offsets, records, risk_sets.strata.offsets, risk_sets.status)

        n_risk, estimate, se = empty(size, np.int64), empty(size), empty(size)
        lengths = {"n_events": size, "n_competing": size * of_incidence, "n_censored": size}
        exits = {name: empty(length, np.int64) for name, length in lengths.items()}
        is_plain = not (of_incidence or has("case_weight") or has("cluster"))
        greenwood = (estimate, se) if is_plain else (NO_FLOATS, NO_FLOATS)
        counts = (n_risk, exits["n_events"], exits["n_competing"], exits["n_censored"])
        tabulate(*layout, counted.weight, *counts, *greenwood)
        if not is_plain:
            copies, unit, n_units = _units(cohort)
            # Weights get squared, which those of an extreme scale would not survive.
            scaled = replace(risk_sets, weight=risk_sets.weight / risk_sets.weight.max(initial=0))
            weights = (scaled.weight, scaled.at_risk())
            units = (copies, unit, np.zeros((n_units, 3)))
            aalen_johansen(*(*layout, *weights, *units, of_incidence, estimate, se))
        if has("cluster"):  # A lone cluster's influence is 0, but for rounding.
            se *= times.broadcast(cohort.clusters[1].sizes > 1)
        if risk_sets.has_late_entry and (dies := risk_sets.collapse < risk_sets.strata.ends).any():
            known = np.where(dies, records.searchsorted(risk_sets.collapse, "right") - 1, size)
            lost = np.arange(size) >= times.spread(known)
            estimate[lost] = se[lost] = np.nan
        time = risk_sets.time if size == len(risk_sets) else risk_sets.time[records]
        return cls(counted, times, records, time, n_risk, exits, estimate, se)


def _times_of_exit(risk_sets: RiskSets) -> Ints:
    """The first record of each time that has more than entries."""
    opens = risk_sets.run_starts == NEW_TIME
    if not risk_sets.has_late_entry:
        return np.flatnonzero(opens[:-1])
    leaves = risk_sets.status != ENTRY
    records = np.flatnonzero(opens[:-1] & (leaves | ~opens[1:]))  # Lone entries go cheaply.
    return records.compress(np.logical_or.reduceat(leaves, records))


def _counted(cohort: Cohort) -> RiskSets:
    risk_sets = cohort.risk_sets
    if not cohort.roles.has("case_weight"):
        return risk_sets
    count = risk_sets.arrange(cohort.frequency)
    if risk_sets.has_late_entry:
        count = np.copysign(count if len(count) else 1.0, risk_sets.weight)
    return replace(risk_sets, weight=count)


def _units(cohort: Cohort) -> tuple[Floats, Indices, int]:
    """How many independent units each record stands for, which those are, and their number."""
    risk_sets = cohort.risk_sets
    if cohort.roles.has("cluster"):
        clusters, _ = cohort.clusters
        return NO_FLOATS, clusters.of(risk_sets.order), clusters.count
    copies = risk_sets.arrange(cohort.frequency)
    if risk_sets.has_late_entry:
        return copies, risk_sets.order, len(cohort)
    return copies, NO_INDICES, 0
