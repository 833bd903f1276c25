"""The scans of predicted curves. Each takes one stretch of the grid."""

import numpy as np

from survframe.kernels.arrays import Bytes, Floats, Ints, OutFloats, OutMatrix
from survframe.kernels.compile import helper, or_one, scan, span, summing_helper
from survframe.kernels.records import EVENT

_BATCH = 512


@scan
def place_partners(
    first: int,
    last: int,
    offsets: Ints,
    begins: Ints,
    ends: Ints,
    lowest: Ints,
    highest: Ints,
    levels: Floats,
    mass: Floats,
    below: Floats,
    scores: Floats,
    weight: Floats,
    wins: OutFloats,
    lower: OutFloats,
    outranked: OutMatrix,
) -> None:
    """Pair some records with the events' `mass` at the `levels` from `lowest` up to `highest`.

    `outranked` gets, for each level, the weight that it is the first to outrank and that it ties.
    """
    found = np.empty(_BATCH, np.uint64)
    for stratum in range(first, last):
        low, high, total = lowest[stratum], highest[stratum], 0.0
        for begin in range(begins[stratum], ends[stratum] if high > low else 0, _BATCH):
            batch, width = scores[begin : min(begin + _BATCH, ends[stratum])], high - low
            found[:] = low
            while width > 1:  # A batch goes down together, so no search waits for another.
                half = np.uint64(width >> 1)
                for i in span(0, len(batch)):
                    found[i] += half * np.uint64(levels[found[i] + half] <= batch[i])
                width -= width >> 1
            for i in span(0, len(batch)):
                level, k = found[i], np.uint64(begin) + i
                above, tied, own = (
                    batch[i] > levels[level],
                    batch[i] == levels[level],
                    or_one(weight, k),
                )
                beaten = below[level] + mass[level] * above
                wins[k] += beaten + 0.5 * mass[level] * tied
                total += own * beaten
                following = np.int64(level) + (above | tied)
                outranked[0, np.uint64(min(following, high - 1))] += own * (following < high)
                outranked[1, level] += own * tied
        lower[stratum] += total


@helper
def _squared(level: float, slope: float, m0: float, m1: float, m2: float) -> float:
    """The integral of (level + slope u)^2, given those of 1, u and u^2."""
    return level * level * m0 + 2 * level * slope * m1 + slope * slope * m2


@helper
def _moments(since: float, until: float, scale: float) -> tuple[float, float, float]:
    step = scale * (until - since) if until > since else 0.0
    return (
        step,
        step * (until + since) / 2,
        step * (until * until + until * since + since * since) / 3,
    )


@summing_helper
def _add_passing(
    low: Floats, high: Floats, weight: Floats, m0: float, m1: float, m2: float, loss: OutFloats
) -> tuple[float, float, float]:
    """Add the losses of records that pass the whole stretch, and total their squares."""
    levels = products = slopes = 0.0
    for k in span(0, len(low)):
        level, slope, own = low[k], high[k] - low[k], or_one(weight, k)
        loss[k] += own * _squared(level, slope, m0, m1, m2)
        levels += own * level * level
        products += own * level * slope
        slopes += own * slope * slope
    return levels, products, slopes


@scan
def add_losses(
    first: int,
    last: int,
    offsets: Ints,
    since: Ints,
    until: Ints,
    time: Floats,
    status: Bytes,
    weight: Floats,
    scale: Floats,
    low: Floats,
    high: Floats,
    opens: float,
    closes: float,
    share: float,
    ended: OutFloats,
    passing: OutFloats,
    of_scale: OutFloats,
) -> None:
    """Add a `share` of the mean squared error over a stretch in which risks go from low to high.

    The records from `since` up to `until` leave within it. `ended` gets a record's error after it
    has left, and `passing` that before, times its weight and the scale of the next to leave.
    `of_scale` gets the same terms as `passing`, under the record whose scale they hold.
    """
    for group in range(first, last):
        begin, stop, end = since[group], until[group], offsets[group + 1]
        for k in span(offsets[group], begin):
            ended[k] += share * _squared(
                low[k] - (status[k] == EVENT), high[k] - low[k], 1, 1 / 2, 1 / 3
            )
        m0 = m1 = m2 = earlier = 0.0
        for k in range(begin, min(stop + 1, end)):
            now = _position(time[k], opens, closes) if k < stop else 1.0
            d0, d1, d2 = _moments(earlier, now, share * or_one(scale, k))
            m0, m1, m2, earlier = m0 + d0, m1 + d1, m2 + d2, now
            if k < stop:
                slope, (d0, d1, d2) = high[k] - low[k], _moments(now, 1.0, share)
                passing[k] += or_one(weight, k) * _squared(low[k], slope, m0, m1, m2)
                ended[k] += _squared(low[k] - (status[k] == EVENT), slope, d0, d1, d2)
        levels, products, slopes = _add_passing(
            low[stop:end], high[stop:end], weight[stop:end], m0, m1, m2, passing[stop:end]
        )
        now = 1.0
        for k in range(min(stop, end - 1), begin - 1, -1):
            if k < stop:
                own, slope = or_one(weight, k), high[k] - low[k]
                levels += own * low[k] * low[k]
                products += own * low[k] * slope
                slopes += own * slope * slope
            earlier = _position(time[k - 1], opens, closes) if k > begin else 0.0
            d0, d1, d2 = _moments(earlier, now, share * or_one(scale, k))
            of_scale[k] += levels * d0 + 2 * products * d1 + slopes * d2
            now = earlier


@helper
def _position(time: float, opens: float, closes: float) -> float:
    return min(max((time - opens) / (closes - opens), 0.0), 1.0) if closes > opens else 1.0


@scan
def count_in_bins(
    first: int,
    last: int,
    offsets: Ints,
    since: Ints,
    reaching: Ints,
    until: Ints,
    time: Floats,
    status: Bytes,
    weight: Floats,
    risks: Floats,
    opens: float,
    closes: float,
    is_linear: bool,
    held: OutFloats,
    fall: OutFloats,
    observed: OutMatrix,
    expected: OutMatrix,
    variance: OutMatrix,
) -> None:
    """Add the events of a stretch, and their mean and variance, to the bins of the risk.

    `held` is each record's highest risk so far; it stops where the record leaves. Those before
    `reaching` leave ahead of the stretch's end, and those before `until` by its end.
    """
    bins = observed.shape[1]
    for group in range(first, last):
        for k in range(since[group], offsets[group + 1]):
            before, own = held[k], or_one(weight, k)
            after = held[k] = max(before, risks[k])
            fall[group] = max(fall[group], before - risks[k])
            middle = (before + after) / 2
            place = min(int(middle * bins), bins - 1)
            place -= place > 0 and middle <= place / bins
            chance, hidden = (after - before) / (1 - before) if before < 1 else 1.0, 0.0
            if k < reaching[group]:
                held[k] = before + (after - before) * _position(time[k], opens, closes) * is_linear
                if status[k] != EVENT:
                    hidden = (after - held[k]) / (1 - held[k]) if held[k] < 1 else 1.0
            observed[group, place] += own * (k < until[group] and status[k] == EVENT)
            expected[group, place] += own * (chance - hidden)
            variance[group, place] += own * (chance * (1 - chance) - hidden * (1 - hidden))
