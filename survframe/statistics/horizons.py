"""What the statistics at a horizon share: the horizons, their risk columns, and thinning."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from survframe.errors import OptionError
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.inputs.options import listed, refuse, several, whole
from survframe.inputs.reader import MOST_ROWS
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import Floats, Ints, Mask
from survframe.kernels.risk_sets import COMPETING, EVENT
from survframe.kernels.segments import Segments
from survframe.statistics.base import FLOAT, Fields, Reason, no_events
from survframe.statistics.intervals import ENOUGH

# The reader puts a binary outcome's events at time 0, and its other rows at time 1.
_BINARY = Horizon(np.nan, 0.5, 0.5)


def horizons_of(design: Design, times: object) -> tuple[Horizon, ...]:
    if not design.has("time"):
        refuse(
            "with time=None, which means a binary outcome",
            times=times,
            competing=design.coding.has_competing,
        )
        return (_BINARY,)
    if times is None:
        raise OptionError("`times` is needed. Give the horizon at which to judge, or several.")
    return design.scale.horizons("times", times)


def time_field(design: Design, times: object) -> Fields:
    horizons_of(design, times)
    return {"time": design.scale.type_at(times) if design.has("time") else FLOAT}


def nobody_past(cohort: Cohort, cut: Ints) -> Reason:
    has_time = cohort.design.has("time")
    text = "nobody is followed past the horizon" if has_time else "every row is an event"
    return cut == cohort.weighted.timeline.groups.ends, text


def no_cases(cohort: Cohort, cut: Ints) -> Reason:
    timeline = cohort.weighted.timeline
    groups = timeline.groups
    if groups.count == 1:
        none = np.array([not (timeline.status[: cut[0]] == EVENT).any()])
    else:
        events = np.flatnonzero(timeline.status == EVENT)
        none = events.searchsorted(cut) == events.searchsorted(groups.starts)
    return none, "no events by the horizon"


class Sides(NamedTuple):
    """How many cases and controls each group has, and the subjects on its smaller side."""

    n_cases: Floats
    n_controls: Floats
    few: Floats

    @classmethod
    def at(cls, cohort: Cohort, cut: Ints, control_cut: Ints, *, event_free: bool = False) -> Self:
        rows, other = cohort.weighted, None if event_free else COMPETING
        sides = ((cut, EVENT, False), (control_cut, other, True))
        counts = subjects = [rows.count_rows(x, early, late=late) for x, early, late in sides]
        if rows.design.has("cluster") or rows.design.has("case_weight"):
            subjects = [rows.count_subjects(x, y, late=late, most=ENOUGH) for x, y, late in sides]
        return cls(counts[0], counts[1], np.minimum(*subjects))

    @property
    def counts(self) -> dict[str, Floats]:
        return {"n_cases": self.n_cases, "n_controls": self.n_controls}


def undefined_at(cohort: Cohort, cut: Ints, control_cut: Ints | None = None) -> list[Reason]:
    """Why a group may lack cases or controls."""
    past = nobody_past(cohort, cut if control_cut is None else control_cut)
    return [*no_events(cohort), no_cases(cohort, cut), past]


@dataclass(frozen=True)
class RiskLayout:
    """Which of an argument's columns is the risk of which model at which horizon.

    A model has a horizon for each of its columns, or None for a lone column at the one horizon.
    No models at all means that every column is such a model.
    """

    models: tuple[tuple[Hashable, ...] | None, ...] = ()

    @classmethod
    def split(cls, given: Any) -> tuple[Self, Any]:
        """Separate the horizons of `{horizon: column}` from its columns."""
        models = given if isinstance(given, list) else [given]
        if not any(isinstance(model, Mapping) for model in models):
            return cls(), given
        keys = tuple(tuple(model) if isinstance(model, Mapping) else None for model in models)
        columns = [m.values() if isinstance(m, Mapping) else [m] for m in models]
        return cls(keys), [column for model in columns for column in model]

    def times(self, given: object) -> object:
        """The option `times`, or else the horizons that the first model names."""
        if given is None:
            return next((keys for keys in self.models if keys), None)
        return several("times", given)

    def resolve(self, design: Design, role: str, times: object) -> list[dict[Horizon, Column]]:
        """For each model, its column at each horizon."""
        horizons, columns = horizons_of(design, times), design[role]
        models = self.models or (None,) * len(columns)
        if sum(1 if keys is None else len(keys) for keys in models) != len(columns):
            raise OptionError(f"`{columns[0].argument}` must have one column for each horizon.")
        remaining = iter(columns)
        return [_by_horizon(design, horizons, keys, remaining) for keys in models]


def _by_horizon(
    design: Design,
    horizons: tuple[Horizon, ...],
    keys: tuple[Hashable, ...] | None,
    columns: Iterator[Column],
) -> dict[Horizon, Column]:
    if keys is None:
        column = next(columns)
        if len(horizons) > 1:
            raise OptionError(
                f"{column} is the risk by one horizon, but `times` has {len(horizons):,}. "
                "Give {horizon: column}, with a column for each."
            )
        return dict.fromkeys(horizons, column)
    given = {design.scale.horizon("risk", key): next(columns) for key in keys}
    if given.keys() != set(horizons):
        raise OptionError(
            f"`risk` or `reference` has columns for the horizons {listed(keys)}, which are not "
            "those of `times`. Give one column for each horizon."
        )
    return {horizon: given[horizon] for horizon in horizons}


def check_points(points: int | None) -> None:
    if points is not None:
        whole("points", points, 2, MOST_ROWS)


def thin(curves: Segments, points: int | None, hidden: Mask) -> tuple[Segments, Ints]:
    """Choose evenly spaced points of each curve that is not hidden, with both its ends."""
    sizes = np.where(hidden, 0, curves.sizes)
    kept = Segments.of_sizes(sizes if points is None else np.minimum(sizes, points))
    places = kept.places()
    if points is not None:
        places = places * kept.broadcast(sizes - 1) // kept.broadcast(np.maximum(kept.sizes - 1, 1))
    return kept, places + kept.broadcast(curves.starts)


def any_reason(reasons: list[Reason]) -> Mask:
    return np.logical_or.reduce([holds for holds, _ in reasons])  # type: ignore[no-any-return]
