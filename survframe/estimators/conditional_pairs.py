"""Count pairs when each member is weighted by its own chance of staying uncensored.

The partner's weight exp(H(t) r) does not split into a time and a row, but each term of a
polynomial in H(t) r does. So the counts are a sum of about twenty ordinary sweeps, exact to 1e-11.
"""

import functools
import math

import numpy as np

from survframe.estimators.censoring import CoxCensoring
from survframe.estimators.pairs import Counts, Pairing, count_pairs, count_ties
from survframe.estimators.ranked_pairs import RankedPairs
from survframe.inference.reasons import Reason, null_where
from survframe.kernels.arrays import Floats, Ints

_LARGEST_HAZARD = 40.0
_LONGEST_SHORTENED = 12.0


def conditional_counts(
    ranked: RankedPairs, censoring: CoxCensoring, cut: Ints
) -> tuple[Counts, dict[str, Floats], list[Reason]]:
    """The comparable pairs, the tied ones, and why they may be undefined."""
    cohort, risk_sets = ranked.cohort, ranked.cohort.risk_sets
    strata = risk_sets.strata
    event_weight = risk_sets.event_weights(censoring.weights, cut)
    ties = count_ties(
        risk_sets,
        ranked.label,
        risk_sets.weights * censoring.weights,
        cohort.frequency,
        event_weight,
    )

    log_hazard = np.where(event_weight > 0, censoring.log_hazard, -np.inf)
    last = strata.broadcast(strata.reduce(np.maximum, log_hazard, -np.inf))
    exposure = np.exp(np.minimum(censoring.log_hazard, last) + censoring.predictor)
    worst = risk_sets.groups.reduce(np.maximum, exposure, 0.0)
    log_risk = np.where(exposure > 0, censoring.predictor, -np.inf)
    # The two factors share their size evenly, so that neither overflows in a high power.
    highest = strata.broadcast(strata.reduce(np.maximum, log_risk, -np.inf))
    balance = np.nan_to_num((last - highest) / 2, posinf=0.0, neginf=0.0)
    risk, hazard = np.exp(log_risk + balance), np.exp(log_hazard - balance)

    reach = worst[worst <= _LARGEST_HAZARD].max(initial=0)
    mass, sums = risk_sets.weights.copy(), np.zeros((3, cohort.groups.count))
    for coefficient in _exponential(math.ceil(2 * reach) / 2):
        counts = count_pairs(risk_sets, ranked.wins, Pairing(event_weight, mass))[0]
        sums += coefficient * np.array(counts)
        mass *= risk
        event_weight *= hazard

    extreme = ~((worst <= _LARGEST_HAZARD) & np.isfinite(sums).all(axis=0))
    reasons = [*censoring.reasons, (extreme, "a row had almost no chance of staying uncensored")]
    counts = Counts(*(null_where(reasons, part) for part in sums))
    return (counts, {name: null_where(reasons, ties[name]) for name in ties}, reasons)


@functools.cache
def _exponential(reach: float) -> Floats:
    """A polynomial that is exp from 0 to `reach`: the power series, less Chebyshev's polynomials.

    Each of those takes away the highest term, but over a long reach they would cancel badly.
    """
    terms = int(reach + 7 * math.sqrt(reach) + 12 * (reach > 0)) + 1
    series: Floats = 1 / np.append(1.0, np.arange(1, terms)).cumprod()
    for n in range(terms - 1, 0, -1) if reach <= _LONGEST_SHORTENED else ():
        ripple = np.array([n / (n + k) * math.comb(n + k, 2 * k) for k in range(n + 1)])
        ripple *= (-4 / reach) ** np.arange(n + 1)
        if abs(error := series[-1] / ripple[-1]) > 1e-11:
            break
        series = (series - error * ripple)[:-1]
    return series
