"""What a model predicts, described without its data."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from survframe.errors import OptionError
from survframe.inputs.columns import Column
from survframe.inputs.options import MOST_HORIZONS, listed, quoted
from survframe.inputs.time import NO_HORIZON, Horizon, Scale
from survframe.kernels.records import TIME_TOLERANCE


class Layout(NamedTuple):
    """Which of an argument's columns make one prediction and, for a curve, how to read them.

    One that was given as {horizon: column} `is_mapping`.
    """

    columns: range
    times: tuple[object, ...] = ()
    kind: str = "risk"
    between: str = "linear"
    name: str | None = None
    is_mapping: bool = False

    def read(self, columns: tuple[Column, ...], scale: Scale) -> Prediction:
        own, argument = columns[self.columns.start : self.columns.stop], columns[0].argument
        named = argument if self.is_mapping else f"{argument}.times"
        grid = tuple(scale.horizon(named, time) for time in self.times)
        if self.is_mapping and len(own) == len(grid):
            order = sorted(range(len(grid)), key=grid.__getitem__)
            own, grid = tuple(own[i] for i in order), tuple(grid[i] for i in order)
        times = [horizon.value for horizon in grid]
        if len(own) not in (1, len(grid)) or (self.is_mapping and len(own) != len(set(grid))):
            raise OptionError(
                f"`{argument}` has {len(own):,} columns and {len(set(grid)):,} different times. "
                "Give one column for each time."
            )
        rises = all(earlier < later for earlier, later in pairwise([*times, math.inf]))
        if grid and not self.is_mapping and not (rises and times[0] >= 0):
            raise OptionError(
                f"The curve of `{argument}` has the `times` {listed(self.times)}. They must be "
                "finite, and rise from 0 or later."
            )
        return Prediction(own, grid, self)


@dataclass(frozen=True, eq=False)
class Prediction:
    """One column, or a curve: a column for each time of a `grid`, or one column of lists."""

    columns: tuple[Column, ...]
    grid: tuple[Horizon, ...]
    layout: Layout

    @property
    def stands_alone(self) -> bool:
        """Whether each horizon has a column of risks, with its own label and its own gaps."""
        return self.layout.is_mapping and self.columns[0].slot.startswith(
            ("risk", "reference_risk")
        )

    def columns_at(self, horizon: Horizon) -> tuple[Column, ...]:
        """The columns that a row needs, to be judged at a horizon or else at all of them."""
        if not self.stands_alone or horizon is NO_HORIZON:
            return self.columns
        return (self.columns[self.place(horizon)[0]],)

    def label_at(self, horizon: Horizon) -> str:
        return self.layout.name or self.columns_at(horizon)[0].label

    def place(self, horizon: Horizon) -> tuple[int, bool]:
        """The last time of the grid up to a horizon, or -1, and whether it is the horizon."""
        latest = horizon.value + TIME_TOLERANCE * abs(horizon.value)
        place = bisect_right(self.grid, latest, key=lambda time: time.value) - 1
        nearest = self.grid[place].value
        return place, math.isclose(nearest, horizon.value, rel_tol=TIME_TOLERANCE)

    def check_horizons(self, argument: str, horizons: Sequence[Horizon]) -> None:
        """Refuse horizons at which it has no value."""
        column, last = self.columns[0], len(self.grid) - 1
        if len(horizons) > MOST_HORIZONS:
            raise OptionError(
                f"The curve has {len(horizons):,} times, but one call judges at most "
                f"{MOST_HORIZONS:,} horizons. Give `times`."
            )
        for horizon in horizons if self.grid else ():
            place, is_on_grid = self.place(horizon)
            if self.layout.is_mapping and argument == "times" and not is_on_grid:
                raise OptionError(
                    f"`{column.argument}` has columns for the horizons "
                    f"{listed(time.given for time in self.grid)}, but `times` has "
                    f"{quoted(horizon.given)}. Give a column for it, or a survframe.Curve."
                )
            if place == last and not is_on_grid:
                raise OptionError(
                    f"`{argument}` asks for {quoted(horizon.given)}, but the curve of {column} "
                    f"ends at {quoted(self.grid[-1].given)}. Use an earlier time."
                )

    def require_curve(self, purpose: str) -> None:
        if not self.grid:
            raise OptionError(
                f"{self.columns[0]} is the risk by one horizon, but {purpose} needs a curve. "
                "Give a survframe.Curve, or {horizon: column}."
            )

    def check_risks(self, horizons: Sequence[Horizon]) -> None:
        if not self.grid and len(horizons) > 1:
            raise OptionError(
                f"{self.columns[0]} is the risk by one horizon, but `times` has "
                f"{len(horizons):,}. Give {{horizon: column}}, or a survframe.Curve."
            )


class Model(NamedTuple):
    """A model's scores, and its risks if it has any. Risks alone serve as scores too."""

    score: Prediction
    risk: Prediction | None = None

    @property
    def risks(self) -> Prediction | None:
        """Its risks or else, if its score is a curve, that."""
        return self.risk or (self.score if self.score.grid else None)

    def columns_at(self, horizon: Horizon) -> list[Column]:
        return [column for one in filter(None, self) for column in one.columns_at(horizon)]


def models_of(
    predictions: Mapping[str, Sequence[Prediction]], score: str, risk: str
) -> list[Model]:
    scores, risks = predictions.get(score, ()), predictions.get(risk, ())
    if scores and risks and len(scores) != len(risks):
        raise OptionError(
            f"`{risk}` describes {len(risks)} models and `{score}` {len(scores)}. Give one entry "
            "for each score: a column, a curve, or {horizon: column}."
        )
    if scores and not risks:
        return [Model(one) for one in scores]
    return [Model(*pair) for pair in zip(scores or risks, risks, strict=True)]
