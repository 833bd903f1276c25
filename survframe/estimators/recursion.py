"""Chambless and Diao's recursion for the AUC."""

import numpy as np

from survframe.cached import memoized
from survframe.estimators.pairs import earlier_mass, wins
from survframe.estimators.scores import Score
from survframe.estimators.time_weights import PETO
from survframe.inference.estimate import snap_rounding
from survframe.kernels.arrays import NO_FLOATS, Floats
from survframe.kernels.rank_tree import Pass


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
    return snap_rounding(np.divide(groups.cumsum(terms), risk * (1 - risk), out=terms))
