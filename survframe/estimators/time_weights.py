"""The weights of time, under all their names."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from survframe.errors import OptionError
from survframe.inference.reasons import COLLAPSE, Reason
from survframe.inputs.options import choice
from survframe.inputs.risk_sets import RiskSets
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.arrays import NO_FLOATS, Array, Floats, Ints, empty
from survframe.kernels.weight_influence import through_censoring_hazard, through_risk_sets


class Powers(NamedTuple):
    """A pair at time t counts (N S(t-))^survival / n(t)^at_risk, which is W(t) / n(t)."""

    survival: int
    at_risk: int


HARRELL, PETO, UNO, EVEN = Powers(0, 0), Powers(1, 1), Powers(2, 2), Powers(0, 1)

TIME_WEIGHTS = {
    "n": HARRELL,
    "SG": HARRELL,
    "harrell": HARRELL,
    "S": PETO,
    "n/G": PETO,
    "S/G": UNO,
    "n/G2": UNO,
    "uno": UNO,
    "I": EVEN,
}


def check_weights(
    names: tuple[str, ...], roles: ColumnRoles, choices: Collection[str] = TIME_WEIGHTS
) -> None:
    hint = (
        " It weights time. A column of counts is `frequency`, and sampling weights need a "
        "method that has `case_weight`."
    )
    for name in names:
        choice("weight", name, choices, hint)
        if roles.has("start") and ("G" in name or name == "uno"):
            raise OptionError(
                f"`weight` is {name!r}, which needs the censoring curve G, and that is not "
                "defined with `start`. Use 'n', 'S' or 'I'."
            )


def time_weight(risk_sets: RiskSets, name: str) -> Floats:
    """W(t), at the first record of each block."""
    at_risk, factor = risk_sets.at_risk(), risk_sets.factor(*TIME_WEIGHTS[name])
    return at_risk * factor if len(factor) else at_risk


def weight_of_events(risk_sets: RiskSets, name: str) -> Floats:
    """W(t) at each event, and 0 at other records."""
    blocks = risk_sets.blocks
    weights = time_weight(risk_sets, name).take(blocks.records.starts)
    return blocks.records.spread(np.where(blocks.is_event, weights, 0.0))


def collapsed(risk_sets: RiskSets, name: str, cut: Ints) -> Reason:
    """The groups in which a weight made of S would be 0 for events before the cut."""
    lost = np.zeros(risk_sets.strata_by_group.count, bool)
    if risk_sets.has_late_entry and TIME_WEIGHTS[name].survival:
        events = risk_sets.event_starts()
        later = events.searchsorted(cut) > events.searchsorted(risk_sets.collapse, "right")
        lost = risk_sets.strata_by_group.sum(later) > 0
    return lost, COLLAPSE


def influence_of_sum(
    risk_sets: RiskSets,
    cut: Ints,
    mass: Floats,
    values: Array,
    powers: Powers | None,
    *,
    mean: bool = False,
    out: Floats | None = None,
) -> Floats:
    """The influence on each stratum's sum of `mass * values`, or on its `mean`.

    Each mass holds an estimated weight of time: its own before the cut, and else that of the cut.
    With `powers` the derivative is exact. Without, the weight is 1 / G, and moves as in R's Score.
    `out` may be `mass` itself.
    """
    values, influence = (
        np.ascontiguousarray(values, np.float64),
        empty(len(mass)) if out is None else out,
    )
    totals, size = risk_sets.strata.dot(mass, values), np.where(risk_sets.size, risk_sets.size, 1.0)
    per_row = totals / size * ((powers.survival if powers else 0) - mean)
    at_risk = risk_sets.at_risk() if len(risk_sets.weight) else NO_FLOATS
    records = (
        risk_sets.strata.offsets,
        cut,
        risk_sets.run_starts,
        risk_sets.status,
        risk_sets.weight,
    )
    sums = (at_risk, mass, values, totals, per_row, 1 / size**mean, influence)
    if powers is None:
        through_censoring_hazard(*records, *sums)
    else:
        through_risk_sets(*records, *sums, *powers)
    return influence
