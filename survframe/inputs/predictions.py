"""What a model predicts, described without its data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from survframe.errors import OptionError
from survframe.inputs.columns import Column
from survframe.inputs.options import listed
from survframe.inputs.time import NO_HORIZON, Horizon, Scale


@dataclass(frozen=True, eq=False)
class Prediction:
    """One column, or a column for each of some horizons."""

    columns: tuple[Column, ...]
    horizons: tuple[Horizon, ...] = ()

    def column_at(self, horizon: Horizon) -> Column:
        return self.columns[self.horizons.index(horizon) if horizon in self.horizons else 0]

    def check_risks(self, horizons: Sequence[Horizon]) -> None:
        column = self.columns[0]
        if not self.horizons and len(horizons) > 1:
            raise OptionError(
                f"{column} is the risk by one horizon, but `times` has {len(horizons):,}. "
                "Give {horizon: column}, with a column for each."
            )
        if self.horizons and set(self.horizons) != set(horizons):
            raise OptionError(
                f"`{column.argument}` has columns for the horizons "
                f"{listed(horizon.given for horizon in self.horizons)}, which are not those of "
                "`times`. Give one column for each horizon."
            )


class Layout(NamedTuple):
    """Which of an argument's columns make one prediction, and the times that the user gave it."""

    columns: slice
    times: tuple[object, ...] = ()

    def read(self, columns: tuple[Column, ...], scale: Scale) -> Prediction:
        own, argument = columns[self.columns], columns[0].argument
        horizons = tuple(scale.horizon(argument, time) for time in self.times)
        if len(own) != max(len(set(horizons)), 1):
            raise OptionError(f"`{argument}` must have one column for each horizon.")
        return Prediction(own, horizons)


class Model(NamedTuple):
    """A model's scores, and its risks if it has any. Risks alone serve as scores too."""

    score: Prediction
    risk: Prediction | None = None

    def columns_at(self, horizon: Horizon) -> list[Column]:
        """The columns that a row needs, to be judged at a horizon or else at all of them."""
        used = filter(None, self)
        return [
            column
            for one in used
            for column in (one.columns if horizon is NO_HORIZON else [one.column_at(horizon)])
        ]


def models_of(
    predictions: Mapping[str, Sequence[Prediction]], score: str, risk: str
) -> list[Model]:
    scores, risks = predictions.get(score, ()), predictions.get(risk, ())
    if scores and risks and len(scores) != len(risks):
        raise OptionError(
            f"`{risk}` describes {len(risks)} models and `{score}` {len(scores)}. Give one entry "
            "for each score: a column, or {horizon: column}."
        )
    if scores and not risks:
        return [Model(one) for one in scores]
    return [Model(*pair) for pair in zip(scores or risks, risks, strict=True)]
