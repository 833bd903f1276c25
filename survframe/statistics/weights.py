"""The weights of time, under all their names."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from survframe.errors import OptionError
from survframe.inputs.cohort import Cohort
from survframe.inputs.design import Design
from survframe.inputs.options import choice
from survframe.inputs.time import Time
from survframe.inputs.timeline import Timeline
from survframe.kernels.arrays import Floats, Ints
from survframe.statistics.base import COLLAPSE, Reason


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
    names: tuple[str, ...], design: Design, choices: Collection[str] = TIME_WEIGHTS
) -> None:
    hint = (
        " It weights time. A column of counts is `frequency`, and sampling weights need a "
        "method that has `case_weight`."
    )
    for name in names:
        choice("weight", name, choices, hint)
        if design.has("start") and ("G" in name or name == "uno"):
            raise OptionError(
                f"`weight` is {name!r}, which needs the censoring curve G, and that is not "
                "defined with `start`. Use 'n', 'S' or 'I'."
            )


def time_weight(timeline: Timeline, name: str) -> Floats:
    """W(t), at the first entry of each block."""
    at_risk, factor = timeline.at_risk(), timeline.factor(*TIME_WEIGHTS[name])
    return at_risk * factor if len(factor) else at_risk


def weight_of_events(timeline: Timeline, name: str) -> Floats:
    """W(t) at each event, and 0 at other entries."""
    blocks = timeline.blocks
    weights = time_weight(timeline, name).take(blocks.entries.starts)
    return blocks.entries.spread(np.where(blocks.is_event, weights, 0.0))


def collapsed(timeline: Timeline, name: str, cut: Ints) -> Reason:
    """The groups in which a weight made of S would be 0 for events before the cut."""
    lost = np.zeros(timeline.nesting.count, bool)
    if timeline.has_entries and TIME_WEIGHTS[name].survival:
        events = timeline.event_starts()
        later = events.searchsorted(cut) > events.searchsorted(timeline.collapse, "right")
        lost = timeline.nesting.sum(later) > 0
    return lost, COLLAPSE


def cut_at_tau(cohort: Cohort, tau: Time | None) -> Ints:
    """The first entry of each stratum that is past the limit of time."""
    if tau is None:
        return cohort.timeline.strata.ends
    return cohort.timeline.cut(cohort.design.scale.horizon("tau", tau).through)


def check_tau(design: Design, tau: Time | None) -> None:
    if tau is not None:
        design.scale.horizon("tau", tau)
