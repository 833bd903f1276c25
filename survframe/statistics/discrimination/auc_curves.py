"""The AUC at every time at once, from two sweeps of the rank tree."""

import numpy as np

from survframe.inputs.timeline import Timeline
from survframe.kernels.arrays import Floats, Ints, blank
from survframe.kernels.segments import Segments, pick
from survframe.kernels.sorting import Ranks
from survframe.kernels.threads import both
from survframe.statistics.discrimination.masses import Ipcw, IpcwArea, exact_ends
from survframe.statistics.ranking.pairs import earlier_mass, earlier_wins, later_wins, pull_of
from survframe.statistics.weights import PETO


def dynamic_curve(weights: Ipcw, ranks: Ranks, times: Segments, cuts: Ints) -> Floats:
    """The IPCW AUC at each group's cuts. A pair joins at its event and leaves with its partner."""
    timeline = weights.cohort.timeline
    groups, case, other = timeline.groups, weights.case, weights.competing

    def outranking() -> Floats:
        passed = earlier_mass(timeline, case)
        return np.subtract(passed, earlier_wins(timeline, ranks, case).wins, out=passed)

    change, outranked = both(
        lambda: later_wins(timeline, ranks, timeline.weight).wins, outranking, len(timeline)
    )
    change *= case
    change -= outranked * timeline.weight if len(timeline.weight) else outranked
    followed, last = cuts < times.broadcast(groups.ends), cuts - 1
    controls = pick(weights.at_risk, cuts, followed, 0.0)
    # The changes add up to 0. Summing from the nearer end keeps the digits of a small total.
    wins, from_end = both(
        lambda: pick(groups.cumsum(change), last, cuts > 0, 0.0),
        lambda: pick(groups.cumsum(change, backward=True), cuts, followed, 0.0),
        len(timeline),
    )
    np.negative(from_end, out=wins, where=controls < times.broadcast(timeline.size / 2))
    if len(other):
        late = pick(weights.inverse, cuts, followed, np.nan)
        lasting = case * earlier_wins(timeline, ranks, other).wins + other * outranked
        wins = late * wins + groups.cumsum(lasting)[last]
        controls = late * controls + groups.cumsum(other)[last]
    controls *= groups.cumsum(case).take(last)
    wins /= controls
    return exact_ends(wins)


def static_curve(area: IpcwArea, control_cut: Ints, times: Segments, cuts: Ints) -> Floats:
    """The IPCW AUC at each group's cuts, against the one set of controls at `control_cut`."""
    groups, case = area.weights.cohort.timeline.groups, area.weights.case
    placements = blank(groups.total)
    controls = area.at(control_cut, control_cut, placements)[0].controls
    wins, cases = groups.cumsum(case * placements)[cuts - 1], groups.cumsum(case)[cuts - 1]
    return exact_ends(wins / (cases * times.broadcast(controls)))


def recursive_curve(timeline: Timeline, ranks: Ranks, *, as_published: bool) -> Floats:
    """Chambless and Diao's recursion (CD1), just after each entry."""
    groups = timeline.groups
    each = timeline.factor(*PETO) / groups.broadcast(timeline.size)  # S(t-) / n(t)
    drop = pull_of(timeline, each.copy(), groups.ends)
    past = pull_of(timeline, np.ones(len(timeline)), groups.ends) if as_published else drop
    later, lower = both(
        lambda: later_wins(timeline, ranks, timeline.weight).wins,
        lambda: earlier_wins(timeline, ranks, past).wins,
        len(timeline),
    )
    earlier = earlier_mass(timeline, past)
    outranked = np.where(earlier > 0, 1 - lower / earlier, 0.0)
    terms = drop * (each * later - outranked * earlier_mass(timeline, drop))
    risk = groups.cumsum(drop)
    return exact_ends(groups.cumsum(terms) / (risk * (1 - risk)))
