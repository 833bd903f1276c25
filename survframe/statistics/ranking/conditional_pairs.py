"""Count pairs when each member is weighted by its own chance of staying uncensored.

The partner's weight exp(H(t) r) does not split into a time and a row, but each term of its power
series does. So the counts are a sum of a few dozen ordinary sweeps, exact to rounding.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.kernels.arrays import Floats, Ints
from survframe.kernels.threads import both
from survframe.statistics.base import Reason, unless
from survframe.statistics.models.censoring import Censoring
from survframe.statistics.ranking.pairs import Counts, count_ties, earlier_wins, later_wins, pull_of

_LARGEST_HAZARD = 40.0


class ConditionalCounts(NamedTuple):
    counts: Counts
    ties: dict[str, Floats]
    reasons: list[Reason]


def conditional_counts(cohort: Cohort, score: Column, cut: Ints) -> ConditionalCounts:
    ranks, timeline = cohort.ranks(score), cohort.timeline
    strata, censoring = timeline.strata, Censoring.given(cohort, score)
    inverse = censoring.inverse(censoring.log_hazard)
    weight, pull = timeline.weights * inverse, pull_of(timeline, inverse, cut)
    ties = count_ties(timeline, ranks, weight, cohort.frequency, pull)

    log_hazard = np.where(pull > 0, censoring.log_hazard, -np.inf)
    last = strata.broadcast(strata.reduce(np.maximum, log_hazard, -np.inf))
    exposure = np.exp(np.minimum(censoring.log_hazard, last) + censoring.predictor)
    worst = timeline.groups.reduce(np.maximum, exposure, 0.0)
    log_risk = np.where(exposure > 0, censoring.predictor, -np.inf)
    # The two factors share their size evenly, so that neither overflows in a high power.
    highest = strata.broadcast(strata.reduce(np.maximum, log_risk, -np.inf))
    balance = np.nan_to_num((last - highest) / 2, posinf=0.0, neginf=0.0)
    risk, hazard = np.exp(log_risk + balance), np.exp(log_hazard - balance)

    reach = worst[worst <= _LARGEST_HAZARD].max(initial=0)
    mass, sums = timeline.weights, np.zeros((3, cohort.groups.count))
    for power in range(1, int(reach + 7 * math.sqrt(reach) + 12 * (reach > 0)) + 2):
        sweeps = both(
            partial(later_wins, timeline, ranks, mass, pull),
            partial(earlier_wins, timeline, ranks, pull, mass),
            len(timeline),
        )
        sums += list(vars(Counts.of(timeline, *sweeps)).values())
        mass, pull = mass * risk, pull * hazard / power

    extreme = ~((worst <= _LARGEST_HAZARD) & np.isfinite(sums).all(axis=0))
    reasons = [censoring.reason, (extreme, "a row had almost no chance of staying uncensored")]
    counts = Counts(*(unless(reasons, part) for part in sums))
    return ConditionalCounts(counts, {name: unless(reasons, ties[name]) for name in ties}, reasons)
