"""What a statistic is, and the rows of result that it gives."""

import dataclasses
import functools
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import pyarrow as pa

from survframe.errors import ColumnError, DataError, OptionError
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.options import number, refuse, several
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.time import BINARY, Horizon
from survframe.kernels.arrays import Floats
from survframe.kernels.segments import Segments

FLOAT, COUNT, TEXT = pa.float64(), pa.int64(), pa.large_string()

Fields = dict[Hashable, Any]
"""Result columns and their Arrow types. One that repeats an input's values has that `Column`."""


def floats(*names: str) -> Fields:
    return dict.fromkeys(names, FLOAT)


INTERVAL = floats("se", "conf_low", "conf_high")
CURVE_END: Fields = {"n_missing": COUNT, "note": TEXT}
SUMMARY_END: Fields = {"n": COUNT, "n_events": COUNT, **CURVE_END}
HORIZON_END: Fields = {"n_cases": COUNT, "n_controls": COUNT, **SUMMARY_END}

MOST_ESTIMATES = 10_000_000
MOST_POINTS = 200_000_000

_OPTIONAL = {"thresholds", "cuts", "top"}
_LISTS = {"weight", "method", *_OPTIONAL}
_TIMES = ("tau", "controls_after")


def with_interval(name: str, *, main: bool = False) -> Fields:
    """An estimate and its interval, whose columns bear its name unless it is the `main` one."""
    return floats(name, *(f"{'' if main else f'{name}_'}{part}" for part in INTERVAL))


def check_name_is_free(key: Column, fields: Fields) -> None:
    if key.name in fields:
        raise ColumnError(f"{key} has the name of a column of the result. Rename it.")


@dataclass(frozen=True)
class ResultRows:
    """The rows of a result for all groups and one score, weight, method and horizon.

    `columns` hold one value, or one for each group; NaN is null. A curve has several rows a
    group: `rows` divides them, and `points` hold a value for each.
    """

    columns: Mapping[Any, Any]
    rows: Segments | None = None
    points: Mapping[Any, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Options(ABC):
    """A method with its options, which have the names of its arguments."""

    takes_binary: ClassVar[bool] = False
    """Whether `time` may be None, for a plain binary outcome."""
    takes_curves: ClassVar[bool] = False

    times: tuple[Horizon, ...] = field(default=(), hash=False)  # There can be thousands.
    conf_level: float = 0.95

    @classmethod
    def of(cls, roles: ColumnRoles, arguments: Mapping[str, Any]) -> Self:
        given = {name: arguments[name] for name in _options_of(cls) if name in arguments}
        for name in _LISTS.intersection(given):
            given[name] = (
                () if given[name] is None and name in _OPTIONAL else several(name, given[name])
            )
        given |= {"censoring": "columns"} if roles.has("censoring") else {}
        number("conf_level", given.get("conf_level", 0.95), 0, 1)
        times, scale = given.pop("times", None), roles.scale
        limits = {name: given[name] for name in _TIMES if given.get(name) is not None}
        curves = [curve for _, curve in roles.curves.values()]
        if curves and not cls.takes_curves:
            raise OptionError(
                f"{curves[0].columns[0]} is a curve, but this method needs one score for each row. "
                "Give one of its times as a column."
            )
        # A mean over time must be told how far to go, unless each risk has its horizon.
        has_default = "times" in arguments and not limits.keys() & {"tau"}
        named = next((x.grid for x in curves if "tau" not in given or x.stands_alone), ())
        if not roles.has("time"):
            refuse(
                "with time=None, which means a binary outcome",
                times=bool(curves) or times,
                competing=roles.coding.has_competing,
                **limits,
            )
            return cls(**given, times=(BINARY,))
        given |= {name: scale.horizon(name, limit) for name, limit in limits.items()}
        horizons = named * has_default if times is None else scale.horizons("times", times)
        return cls(**given, times=tuple(horizons))

    @property
    def horizons(self) -> list[Horizon]:
        return [*self.times, *filter(None, (getattr(self, name, None) for name in _TIMES))]

    def as_given(self) -> dict[str, Any]:
        options = {name: getattr(self, name) for name in _options_of(type(self))}
        options |= {name: limit.given for name in _TIMES if (limit := options.get(name))}
        options |= {name: None for name in _OPTIONAL if options.get(name) == ()}
        options["times"] = [x.given for x in self.times if x.given is not None]
        return {name: value for name, value in options.items() if name != "times" or value}

    @abstractmethod
    def fields(self, roles: ColumnRoles) -> Fields:
        """Check the options against the columns, and give the result's own columns."""

    def refuse_large(self, rows: float, limit: int = MOST_POINTS) -> None:
        """Refuse a result that has so many rows at each of several horizons."""
        if len(self.times) > 1 and rows * len(self.times) > limit:
            raise DataError(
                f"{len(self.times):,} horizons of {rows:,.0f} rows each pass the limit of "
                f"{limit:,} for one result. Give fewer `times` or groups or, for a curve, points."
            )


@functools.cache
def _options_of(kind: Any) -> list[str]:
    return [option.name for option in dataclasses.fields(kind)]


class Statistic(Options):
    """A method that gives rows for each group."""

    takes_counts: ClassVar[bool] = True
    """Whether identical rows can be merged into one with a frequency."""

    @abstractmethod
    def compute(self, cohort: Cohort) -> Sequence[ResultRows]:
        """Give the result, in the order of each group's rows."""


@dataclass(frozen=True, kw_only=True)
class RowStatistic(Options):
    """A method that adds columns of floats to its input."""

    name: str | None = None

    @abstractmethod
    def add(self, everyone: Cohort, cohort: Cohort) -> Sequence[Floats]:
        """Give a value for each row of `everyone`. `cohort` is those that have an outcome."""
