"""The AUC at every time at once, from two sweeps of the rank tree."""

import numpy as np

from survframe.cached import memoized
from survframe.estimators.areas import count_wins
from survframe.estimators.pairs import earlier_mass, wins
from survframe.estimators.sample import AtHorizon
from survframe.estimators.scores import Score
from survframe.estimators.time_weights import PETO
from survframe.inference.estimate import snap_rounding
from survframe.kernels.arrays import NO_FLOATS, Floats, Ints
from survframe.kernels.rank_tree import Pass
from survframe.kernels.segments import Segments, pick


def dynamic_curve(at: AtHorizon, score: Score, times: Segments, cuts: Ints) -> Floats:
    """The IPCW AUC at each group's cuts. A pair joins at its event and leaves with its partner."""
    ranks, risk_sets, censoring = score.ranks, at.sample.risk_sets, at.sample.censoring
    groups, case = risk_sets.groups, censoring.cases
    later, earlier = wins(risk_sets, ranks, Pass(True, risk_sets.weight), Pass(False, case))
    change, outranked = later.wins, earlier.wins
    np.subtract(earlier_mass(risk_sets, case), outranked, out=outranked)
    change *= case
    change -= outranked * risk_sets.weight if len(risk_sets.weight) else outranked
    followed, last = cuts < times.broadcast(groups.ends), cuts - 1
    controls = pick(risk_sets.at_risk(), cuts, followed, 0.0)
    # The changes add up to 0. Summing from the nearer end keeps the digits of a small total.
    won = pick(groups.cumsum(change), last, cuts > 0, 0.0)
    from_end = pick(groups.cumsum(change, backward=True), cuts, followed, 0.0)
    np.negative(from_end, out=won, where=controls < times.broadcast(risk_sets.size / 2))
    if at.counts_competing:
        late, other = pick(censoring.weights, cuts, followed, np.nan), censoring.competing
        lasting = case * wins(risk_sets, ranks, Pass(False, other))[0].wins + other * outranked
        won = late * won + groups.cumsum(lasting)[last]
        controls = late * controls + groups.cumsum(other)[last]
    controls *= groups.cumsum(case).take(last)
    won /= controls
    return snap_rounding(won)


def static_curve(at: AtHorizon, score: Score, times: Segments, cuts: Ints) -> Floats:
    """The IPCW AUC at each group's cuts, against one set of controls."""
    (_, _, controls), placements = count_wins(at, score, place=True)
    groups, case = at.sample.risk_sets.groups, at.sample.censoring.cases
    won, cases = groups.cumsum(case * placements)[cuts - 1], groups.cumsum(case)[cuts - 1]
    return snap_rounding(won / (cases * times.broadcast(controls)))


@memoized
def recursive_curve(score: Score, as_published: bool) -> Floats:
    """Chambless and Diao's recursion (CD1), just after each record."""
    ranks, risk_sets = score.ranks, score.cohort.risk_sets
    groups = risk_sets.groups
    each = risk_sets.factor(*PETO) / groups.broadcast(risk_sets.size)  # S(t-) / n(t)
    drop = risk_sets.event_weights(each, groups.ends)
    past = risk_sets.event_weights(NO_FLOATS, groups.ends) if as_published else drop
    later, lower = wins(risk_sets, ranks, Pass(True, risk_sets.weight), Pass(False, past))
    earlier = earlier_mass(risk_sets, past)
    outranked = np.where(earlier > 0, 1 - lower.wins / earlier, 0.0)
    terms = drop * (each * later.wins - outranked * earlier_mass(risk_sets, drop))
    risk = groups.cumsum(drop)
    return snap_rounding(groups.cumsum(terms) / (risk * (1 - risk)))
