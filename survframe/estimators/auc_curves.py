"""The AUC at every event time at once, and its sum over the rises of the risk."""

import numpy as np

from survframe.estimators.controls import Controls, Study, Terms, controls_of
from survframe.estimators.sample import AtHorizon
from survframe.estimators.steps import Steps
from survframe.inference.estimate import Estimate, snap_rounding
from survframe.kernels.arrays import NO_FLOATS, Array, Floats, Ints, empty
from survframe.kernels.records import COMPETING, ENTRY, EVENT
from survframe.kernels.steps import count_cases, differentiate_cases


def area_curve(study: Study) -> Floats:
    """The IPCW AUC at each time."""
    return _area(study, controls_of(study))[0]


def rises(at: AtHorizon, steps: Steps) -> Floats:
    """The share of the population that has the event at each time."""
    return _cases(at, steps)[1] / steps.times.broadcast(steps.risk_sets.group_size)


def summed_area(study: Study) -> Estimate:
    """The sum over the times of the AUC times the rise of the risk."""
    total, terms = _sum(study)
    return study.at.mean_of_terms(total, *terms.completed(study))


def summed_rises(at: AtHorizon) -> Estimate:
    """Like `at.cases`, but its influence is found in one pass with that of `summed_area`."""
    risk_sets = at.sample.risk_sets
    cases = risk_sets.event_weights(at.sample.censoring.weights, at.cut)
    return at.mean_of_terms(risk_sets.groups.sum(cases) / risk_sets.group_size, cases)


def _sum(study: Study) -> tuple[Floats, Terms]:
    controls, steps = controls_of(study), study.steps
    auc, pairs, new = _area(study, controls)
    total = steps.times.dot(auc, new) / steps.risk_sets.group_size
    if not study.at.sample.with_errors:
        return total, Terms(NO_FLOATS)
    # What a pair adds to the sum if it is in order, and what it takes anyway.
    gain = np.divide(new, pairs, out=pairs)
    gain, loss = steps.gather(gain), steps.gather(np.multiply(gain, auc, out=new))
    terms, at_cuts = controls.terms(gain, loss), (steps.at_first(auc), loss, controls.mass)
    differentiate_cases(*steps.layout, steps.since, study.cases, *at_cuts, terms.own)
    return total, terms


def _area(study: Study, controls: Controls) -> tuple[Floats, Floats, Floats]:
    """At each time: the AUC, and the masses of the pairs and of the new cases."""
    steps, risk_sets = study.steps, study.steps.risk_sets
    cases, new = _cases(study.at, steps)
    pairs = np.multiply(cases, controls.mass, out=cases)
    unknown = steps.pool(pairs > 0) == 0  # Pooled masses do not cancel to the last bit.
    if risk_sets.has_late_entry:
        unknown |= steps.pool(steps.last >= steps.strata.broadcast(risk_sets.gap)) > 0
    pairs = steps.pool(pairs)
    pairs[unknown] = np.nan
    auc = np.divide(steps.pool(controls.won), pairs, out=empty(len(pairs)))
    return snap_rounding(auc), pairs, new


def _cases(at: AtHorizon, steps: Steps) -> tuple[Floats, Floats]:
    """The mass of the cases before each cut, and of the new ones at each time."""
    so_far, new = empty(steps.strata.total), empty(steps.strata.total)
    count_cases(*steps.layout, steps.since, at.sample.censoring.cases, so_far, new)
    return so_far, steps.pool_new(new)


def curve_counts(at: AtHorizon, steps: Steps) -> dict[str, Array]:
    """The rows that are cases and controls at each time."""
    cohort, risk_sets, status = at.sample.cohort, steps.risk_sets, steps.risk_sets.status
    copies = risk_sets.arrange(cohort.frequency)

    def so_far(rows: Array) -> Ints:
        sums = steps.pool(steps.so_far(rows * copies if len(copies) else rows))
        np.copyto(whole := empty(len(sums), np.int64), sums, casting="unsafe")
        return whole

    if at.controls_after is not None:
        controls = steps.times.spread(at.counts["n_controls"])
    else:
        leaves = (status != ENTRY) & ((status != COMPETING) | (not at.counts_competing))
        controls = so_far((status == ENTRY).view(np.int8) - leaves)
        if not risk_sets.has_late_entry:
            controls += steps.times.broadcast(cohort.n.astype(np.int64))
    return {"n_cases": so_far(status == EVENT), "n_controls": controls}
