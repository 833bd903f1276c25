"""The weights of time, under all their names."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from survframe.errors import OptionError
from survframe.inference.reasons import COLLAPSE, GAP, Reason
from survframe.inputs.options import choice
from survframe.inputs.risk_sets import RiskSets
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.arrays import Array, Floats, Ints, empty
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
    is_wolbers = roles.coding.has_competing and choices is TIME_WEIGHTS
    for name in names:
        choice("weight", name, choices, hint)
        if is_wolbers and TIME_WEIGHTS[name] in (PETO, EVEN):
            raise OptionError(
                f"`weight` is {name!r}, which has no agreed meaning with `competing`. "
                "Use 'n' or 'S/G'."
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
    """The groups in which late entry leaves a weight made of S undefined before the cut."""
    lost, is_uno = np.zeros(risk_sets.strata_by_group.count, bool), TIME_WEIGHTS[name] == UNO
    if risk_sets.has_late_entry and TIME_WEIGHTS[name].survival:
        events, since = risk_sets.event_starts(), risk_sets.gap if is_uno else risk_sets.collapse
        has_later = events.searchsorted(cut) > events.searchsorted(since, "right")
        lost = risk_sets.strata_by_group.sum(has_later) > 0
    return lost, GAP if is_uno else COLLAPSE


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
    """The influence on each group's sum of `mass * values`, or on its `mean`.

    Each mass holds an estimated weight of time: its own before the cut, and else that of the cut.
    With `powers` the derivative is exact. Without, the weight is 1 / G, and moves as in R's Score.
    `out` may be `mass` itself.
    """
    terms, by_group = empty(len(mass)) if out is None else out, risk_sets.strata_by_group
    is_filled = terms is mass and not len(values)
    totals = risk_sets.strata.dot(mass, values, None if is_filled else terms)
    scale = risk_sets.share_of_row if mean else np.ones(len(totals))
    per_row = by_group.spread(by_group.sum(totals)) * -scale if mean else np.zeros(len(totals))
    if powers:
        per_row += powers.survival * totals / np.where(risk_sets.size, risk_sets.size, 1)
    records = (
        risk_sets.strata.offsets,
        cut,
        risk_sets.run_starts,
        risk_sets.status,
        risk_sets.weight,
    )
    sums = (risk_sets.weighted_at_risk(), totals, per_row, scale, terms)
    if powers is None:
        through_censoring_hazard(*records, *sums)
    else:
        through_risk_sets(*records, *sums, *powers)
    return terms
