"""The AUC at every event time at once, and its sum over the rises of the risk.

AUC(t) is won(t) / pairs(t), where pairs(t) is cases(t) times controls(t). With new(t) the mass of
the cases at t, the sum is that of AUC(t) new(t) over the size of the group. So a term moves by

    AUC d(new) + gain d(won) - loss d(pairs),    where gain = new / pairs and loss = gain AUC.
"""

import numpy as np

from survframe.estimators.controls import Controls, Study, Terms, controls_of
from survframe.estimators.sample import AtHorizon
from survframe.estimators.steps import Steps
from survframe.inference.estimate import Estimate, snap_rounding
from survframe.kernels.arrays import NO_FLOATS, Array, Floats, Ints, Mask, empty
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
    """Like `at.cases`, but in terms that add to those of `summed_area`, to share a pass."""
    risk_sets = at.sample.risk_sets
    cases = risk_sets.event_weights(at.sample.censoring.weights, at.cut)
    return at.mean_of_terms(risk_sets.groups.sum(cases) / risk_sets.group_size, cases)


def _sum(study: Study) -> tuple[Floats, Terms]:
    controls, steps = controls_of(study), study.steps
    auc, pairs, new = _area(study, controls)
    total = steps.times.dot(auc, new) / steps.risk_sets.group_size
    if not study.at.sample.with_errors:
        return total, Terms(NO_FLOATS)
    gain = np.divide(new, pairs, out=pairs)  # These two are not read again, so give their room.
    loss = np.multiply(gain, auc, out=new)
    gain, loss = steps.gather(gain), steps.gather(loss)
    terms, at_cuts = controls.terms(gain, loss), (steps.at_first(auc), loss, controls.mass)
    differentiate_cases(*steps.layout, steps.since, study.cases, *at_cuts, terms.own)
    return total, terms


def _area(study: Study, controls: Controls) -> tuple[Floats, Floats, Floats]:
    """At each time: the AUC, and the masses of the pairs and of the new cases."""
    steps, (cases, new) = study.steps, _cases(study.at, study.steps)
    pairs = steps.pool(np.multiply(cases, controls.mass, out=cases))
    pairs[pairs == 0] = np.nan
    if steps.risk_sets.has_late_entry:
        pairs[_spans_a_gap(study.at, steps)] = np.nan
    auc = np.divide(steps.pool(controls.won), pairs, out=empty(len(pairs)))
    return snap_rounding(auc), pairs, new


def _spans_a_gap(at: AtHorizon, steps: Steps) -> Mask:
    """The times whose controls come after the risk set of some stratum has emptied."""
    if at.controls_after is not None:
        return steps.times.spread(at.spans_a_gap)
    return steps.pool(steps.last >= steps.by_stratum.broadcast(steps.risk_sets.gap)) > 0


def _cases(at: AtHorizon, steps: Steps) -> tuple[Floats, Floats]:
    """The mass of the cases before each cut, and of the new ones at each time."""
    so_far, new = empty(steps.by_stratum.total), empty(steps.by_stratum.total)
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
