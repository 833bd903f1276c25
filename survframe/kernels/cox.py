"""The partial likelihood of a Cox model, its baseline hazard and its score residuals.

`x` has a row for each term and a column for each record of the risk sets.
"""

import math

import numpy as np

from survframe.kernels.arrays import Bytes, Floats, Indices, Ints, Matrix, OutFloats, OutMatrix
from survframe.kernels.compile import helper, interrupted, or_one, scan
from survframe.kernels.moments import add_outer, add_row, multiply
from survframe.kernels.records import ENTRY, EVENT

# Risks are kept relative to a recent large one, so that no predictor can overflow them.
_HEADROOM = 30.0
# A risk set that late entrants have left with this share of its peak has lost as many digits.
_WORN = 1e-3


@helper
def _predictor(x: Matrix, k: int, coef: Floats) -> float:
    total = 0.0
    for i in range(len(coef)):
        total += coef[i] * x[i, np.uint64(k)]
    return total


@helper
def _recount(
    x: Matrix,
    coef: Floats,
    weight: Floats,
    entered: Indices,
    k: int,
    present: int,
    mean: OutFloats,
    scatter: OutFloats,
    gap: OutFloats,
) -> tuple[float, float]:
    """Add up afresh the rows after `k` that entered before it. Give their risk and its shift."""
    total, shift = 0.0, -np.inf
    row = k
    while present:
        row += 1
        if entered[row] > k:
            continue
        present -= 1
        predictor = _predictor(x, row, coef)
        if predictor > shift:
            factor = math.exp(shift - predictor)
            total, shift = total * factor, predictor
            multiply(scatter, factor)
            multiply(mean, 1.0 if total else 0.0)
        risk = weight[row] * math.exp(predictor - shift)
        total = add_row(x, row, risk, total, mean, scatter, gap)
    return total, shift


@helper
def _efron_means(
    others: float, tied: float, count: float
) -> tuple[float, float, float, float, float, float, float]:
    """Average over Efron's risk sets, in which a falling part f of the tied events remains.

    With R the risk of such a set and s the tied events' share of it, these are the means of
    log R, s, s (1 - s), 1 / R, s / R, f / R and f s / R.
    """
    logs = shares = mixed = jump = jump_share = own = own_share = 0.0
    for step in range(int(count)):
        part = 1 - step / count
        inverse = 1 / (others + part * tied)
        share = part * tied * inverse
        logs -= math.log(inverse)
        shares += share
        mixed += share * (1 - share)
        jump += inverse
        jump_share += inverse * share
        own += inverse * part
        own_share += inverse * part * share
    n = 1 / count
    return logs * n, shares * n, mixed * n, jump * n, jump_share * n, own * n, own_share * n


@scan
def evaluate(
    first: int,
    last: int,
    offsets: Ints,
    strata_by_group: Ints,
    strata: Ints,
    run_starts: Bytes,
    status: Bytes,
    weight: Floats,
    frequency: Floats,
    time_weight: Floats,
    entered: Indices,
    x: Matrix,
    efron: bool,
    coefs: Matrix,
    active: Bytes,
    likelihoods: OutFloats,
    gradients: OutMatrix,
    informations: OutMatrix,
    log_hazard: OutFloats,
    centres: OutMatrix,
    residuals: OutMatrix,
) -> None:
    """Add up the log likelihood of each active group, and its two derivatives.

    With late entry, `entered` has the place of each row's record, and the last place for a record.
    If the last three have room, the first record of each block of events gets the hazard's jump and
    the mean that goes with it, and each event the part of its residual from its own time.
    """
    terms = len(x)
    mean, tied_mean, gap = np.zeros(terms), np.zeros(terms), np.zeros(terms)
    scatter, tied_scatter = np.zeros(terms * terms), np.zeros(terms * terms)
    for group in range(first, last):
        if not active[group]:
            continue
        coef, gradient, information = coefs[group], gradients[group], informations[group]
        likelihood = 0.0
        for stratum in range(strata_by_group[group], strata_by_group[group + 1]):
            total = tied = shift = events = count = peak = 0.0
            present, end = 0, strata[stratum + 1]
            for k in range(strata[stratum + 1] - 1, strata[stratum] - 1, -1):
                if interrupted(k, 32 + terms * terms):
                    return
                predictor, is_event = _predictor(x, k, coef), status[k] == EVENT
                if total < _WORN * peak and present and status[k] != ENTRY:
                    total, shift = _recount(
                        x, coef, weight, entered, k, present, mean, scatter, gap
                    )
                    peak = total
                if not present or predictor > shift + _HEADROOM:
                    factor = math.exp(shift - predictor) if present else 0.0
                    total, tied, shift = total * factor, tied * factor, predictor
                    peak *= factor
                    multiply(scatter, factor)
                    multiply(tied_scatter, factor)
                    multiply(mean, 1.0 if present else 0.0)
                present += -1 if status[k] == ENTRY else 1
                risk = or_one(weight, k) * math.exp(predictor - shift)
                end = k + 1 if run_starts[k + 1] else end
                is_tied = end > k + 1 or not run_starts[k] or or_one(frequency, k) > 1
                is_apart = efron and is_tied and is_event
                if is_apart:
                    tied = add_row(x, k, risk, tied, tied_mean, tied_scatter, gap)
                else:
                    total = add_row(x, k, risk, total, mean, scatter, gap)
                peak = max(peak, total)
                if not is_event:
                    continue

                counted = or_one(weight, k) * or_one(time_weight, k)
                events, count = events + counted, count + or_one(frequency, k)
                likelihood += counted * predictor
                for i in range(terms):
                    gradient[i] += counted * x[i, np.uint64(k)]
                if not run_starts[k]:
                    continue

                logs, share, mixed, jump, jump_share, own, own_share = _efron_means(
                    total, tied, count if is_apart else 1.0
                )
                likelihood -= events * (logs + shift)
                for i in range(terms):
                    gap[i] = tied_mean[i] - mean[i]
                    gradient[i] -= events * (mean[i] + share * gap[i])
                for cell in range(terms * terms):
                    information[cell] += events * jump * scatter[cell]
                if len(log_hazard):
                    log_hazard[k] = math.log(events * jump) - shift
                for row in range(k, end if len(residuals) else k):
                    risk = events * math.exp(_predictor(x, row, coef) - shift)
                    for i in range(terms):
                        centres[i, k] = mean[i] + jump_share / jump * gap[i]
                        off = x[i, row] - mean[i]
                        observed = or_one(time_weight, row) * (off - share * gap[i])
                        residuals[i, row] = observed - risk * (own * off - own_share * gap[i])
                if is_apart:
                    add_outer(information, gap, events * mixed)
                    for cell in range(terms * terms):
                        information[cell] += events * own * tied_scatter[cell]
                        scatter[cell] += tied_scatter[cell]
                        tied_scatter[cell] = 0.0
                    share = tied / (total + tied)
                    add_outer(scatter, gap, share * total)
                    for i in range(terms):
                        mean[i], tied_mean[i] = mean[i] + share * gap[i], 0.0
                total, tied, events, count = total + tied, 0.0, 0.0, 0.0
                peak = max(peak, total)
        likelihoods[group] = likelihood


@scan
def accumulate_hazard(
    first: int,
    last: int,
    offsets: Ints,
    run_starts: Bytes,
    x: Matrix,
    coefs: Matrix,
    centres: Matrix,
    log_hazard: OutFloats,
    residuals: OutMatrix,
) -> None:
    """Turn the log hazard's jumps into its running total, and finish the residuals."""
    terms = len(residuals)
    mean, earlier_mean = np.zeros(terms), np.zeros(terms)
    for stratum in range(first, last):
        total = earlier = -np.inf
        multiply(mean, 0.0)
        for k in range(offsets[stratum], offsets[stratum + 1]):
            if run_starts[k]:
                earlier = total
                for i in range(terms):
                    earlier_mean[i] = mean[i]
                if log_hazard[k] > -np.inf:
                    total = np.logaddexp(total, log_hazard[k])
                    for i in range(terms):
                        mean[i] += math.exp(log_hazard[k] - total) * (centres[i, k] - mean[i])
            log_hazard[k] = total
            if terms:
                expected = math.exp(_predictor(x, k, coefs[stratum]) + earlier)
                for i in range(terms):
                    residuals[i, k] -= expected * (x[i, k] - earlier_mean[i])
