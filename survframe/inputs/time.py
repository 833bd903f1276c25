"""Read times and horizons onto one scale: float64 or int64."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from fractions import Fraction
from numbers import Integral
from typing import Any, Self

import numpy as np
import pyarrow as pa

from survframe.errors import DataError, OptionError
from survframe.inputs.columns import Column, is_numeric, is_text, is_whole
from survframe.inputs.numbers import Values, parsed, too_many_digits, widened, with_nan, without_nan
from survframe.inputs.options import is_number, quoted, several
from survframe.kernels.arrays import Array, Floats
from survframe.kernels.columns import greatest
from survframe.kernels.records import TIME_TOLERANCE

Time = float | np.floating[Any] | np.integer[Any] | timedelta | np.timedelta64

_NANOSECONDS = {
    "W": 604_800 * 10**9,
    "D": 86_400 * 10**9,
    "h": 3_600 * 10**9,
    "m": 60 * 10**9,
    "s": 10**9,
    "ms": 10**6,
    "us": 10**3,
    "ns": 1,
}
_LARGEST = 2**63 - 1
_INFINITY_IN_BITS = np.float64(np.inf).view(np.uint64)
_MOST_ROUNDING = 1e-6


@dataclass(frozen=True, order=True)
class Horizon:
    """A time that the user gave. Times up to `before` precede it; those up to `through` count."""

    value: float
    before: float
    through: float
    given: Any = field(default=None, compare=False)


NO_HORIZON = Horizon(math.inf, math.inf, math.inf)
BINARY = Horizon(math.nan, 0.5, 0.5)
"""The reader puts a binary outcome's events at time 0, and its other rows at time 1."""


@dataclass(frozen=True)
class Scale:
    """The type in which times are compared and reported."""

    type: pa.DataType
    is_float32: bool = False
    is_untyped: bool = False

    @classmethod
    def of(cls, *columns: Column) -> Self:
        kinds = [_checked(column) for column in columns]
        kinds = [kind for kind in kinds if not pa.types.is_null(kind)]
        units = [kind.unit for kind in kinds if pa.types.is_duration(kind)]
        if units and len(units) < len(kinds):
            raise columns[-1].wrong_type(
                f"the same kind of time as {columns[0]}", "Use two durations or two numbers."
            )
        if units:  # Never coarser than milliseconds, so that a horizon or a median can be finer.
            return cls(pa.duration(min([*units, "ms"], key=_NANOSECONDS.__getitem__)))
        fractional = [kind for kind in kinds if not is_whole(kind)]
        if kinds and not fractional:
            return cls(pa.int64())
        is_float32 = bool(fractional) and all(map(pa.types.is_float32, fractional))
        return cls(pa.float64(), is_float32, is_untyped=not kinds)

    @property
    def is_duration(self) -> bool:
        return bool(pa.types.is_duration(self.type))

    @property
    def is_float(self) -> bool:
        return bool(pa.types.is_floating(self.type))

    def read(
        self, column: Column, data: pa.ChunkedArray, horizons: Sequence[Horizon], *, signed: bool
    ) -> Values:
        data = parsed(column, data)
        if is_text(column.value_type) and is_whole(data.type):
            raise too_many_digits(column)
        try:
            array, missing = widened(with_nan(data.cast(self.type) if self.is_duration else data))
        except pa.ArrowInvalid as error:
            raise _too_long(column) from error
        if array.dtype == np.uint64 or (
            pa.types.is_decimal(data.type) and not self.is_float and array.dtype.kind == "f"
        ):
            raise _too_long(column)
        if pa.types.is_floating(data.type) and data.type.bit_width < 64 and not self.is_float32:
            # Among wider times, a narrow 0.1 must be their 0.1.
            array = array.astype(data.type.to_pandas_dtype()).astype(str)
        array = array.astype(np.float64 if self.is_float else np.int64, copy=False)
        if greatest(array.view(np.uint64)) >= _INFINITY_IN_BITS:  # So are NaN and negatives.
            array, missing = without_nan(Values(array, missing))
            self._check_range(column, array, signed=signed)
        is_wide = self.is_float and not self.is_float32
        return Values(_unrounded(array, horizons) if is_wide else array, missing)

    def _check_range(self, column: Column, array: Array, *, signed: bool) -> None:
        lowest = array.min(initial=0)
        if self.is_float and not (math.isfinite(lowest) and math.isfinite(array.max(initial=0))):
            raise DataError(
                f"{column} holds an infinite time. Censor such rows at the end of their follow-up."
            )
        if lowest < 0 and not signed:
            raise DataError(
                f"{column} holds a negative time in {np.count_nonzero(array < 0):,} of its rows, "
                f"such as {self.show(lowest)}. Follow-up starts at 0: mend or drop such rows, or "
                "give `start` if it starts earlier."
            )

    def show(self, value: Any) -> str:
        if not self.is_duration:
            return str(value)
        return f"{int(value) * _NANOSECONDS[self.type.unit] / _NANOSECONDS['D']:g} days"

    def amount(self, argument: str, given: Any) -> Any:
        """Express a time that the user gave in the column's unit, exactly."""
        has_unit = isinstance(given, np.timedelta64) and _unit(given)[0] in _NANOSECONDS
        is_duration = has_unit or isinstance(given, timedelta)
        if self.is_duration and is_duration and given == given:
            return Fraction(_nanoseconds(given), _NANOSECONDS[self.type.unit])
        if self.is_untyped and is_duration:  # No time is known yet, so none is compared with it.
            return _nanoseconds(given) / 1e9
        if not self.is_duration and is_number(given) and not math.isnan(given):
            return int(given) if isinstance(given, Integral) else float(given)
        wanted = (
            "a duration, so it must be a timedelta, such as timedelta(days=365)"
            if self.is_duration
            else "a number, so it must be a number in the same unit"
        )
        raise OptionError(f"`{argument}` is {quoted(given)}, but the time is {wanted}.")

    def horizon(self, argument: str, given: object) -> Horizon:
        horizon = self.horizon_at(self.amount(argument, given), given)
        if self.is_float and isinstance(given, np.float32 | np.float16) and horizon.value % 1 > 0:
            # It stands for every time that rounds to it.
            below, above = (float(np.nextafter(given, type(given)(end))) for end in ("-inf", "inf"))
            value = horizon.value
            return replace(horizon, before=(below + value) / 2, through=(value + above) / 2)
        return horizon

    def horizon_at(self, value: Any, given: object = None) -> Horizon:
        if self.is_float:
            near = float(np.float32(value)) if self.is_float32 else float(value)
            low, high = _within_tolerance(near)
            return Horizon(float(value), math.nextafter(low, -math.inf), high, given)
        capped = max(-_LARGEST, min(value, _LARGEST))
        # Integers are exact, so only the rounding of the horizon itself is forgiven.
        slack = (
            min(TIME_TOLERANCE * abs(capped), _MOST_ROUNDING) if isinstance(capped, float) else 0
        )
        shown = math.floor(capped) if self.is_duration else value
        if abs(shown) > _LARGEST:
            shown = float(shown)
        return Horizon(shown, math.ceil(capped - slack) - 1, math.floor(capped + slack), given)

    def horizons(self, argument: str, given: object) -> tuple[Horizon, ...]:
        """Read one horizon or several, in rising order."""
        return tuple(sorted({self.horizon(argument, one) for one in several(argument, given)}))

    def type_at(self, horizons: Sequence[Horizon]) -> pa.DataType:
        """The type that holds these horizons as they were given, or else the times observed."""
        exact = all(isinstance(h.value, int) and abs(h.value) <= _LARGEST for h in horizons)
        return self.type if exact else pa.float64()


def _unrounded(times: Floats, horizons: Sequence[Horizon]) -> Floats:
    """Take a time that is exactly a horizon's float32, as 0.699999988079071 is, for the horizon."""
    given = {horizon.value for horizon in horizons}
    meant = {
        float(narrow): value
        for value in given
        if (narrow := np.float32(value)) % 1 > 0
        and float(narrow) not in given
        and math.isclose(float(str(narrow)), value, rel_tol=TIME_TOLERANCE)
    }
    if not meant or not (found := np.isin(times, list(meant))).any():
        return times
    rounded, values = np.array(sorted(meant.items())).T
    times = times.copy()
    times[found] = values[rounded.searchsorted(times[found])]
    return times


def _too_long(column: Column) -> DataError:
    return DataError(f"{column} holds times past 2^63 units. Use an origin or a longer unit.")


def _checked(column: Column) -> pa.DataType:
    kind = column.value_type
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        name = f"{column.name!r:.60}"
        raise column.wrong_type(
            "the time since follow-up began, not a date",
            f"Subtract the date of entry: pl.col({name}) - pl.col('entry') in polars, or "
            f"df.assign(time=df[{name}] - df['entry']) in pandas.",
        )
    if not (is_numeric(kind) or is_text(kind) or pa.types.is_duration(kind)):
        raise column.wrong_type("numbers or durations")
    return kind


def _unit(duration: np.timedelta64) -> tuple[str, int]:
    return np.datetime_data(duration.dtype)


def _nanoseconds(duration: timedelta | np.timedelta64) -> int:
    if isinstance(duration, np.timedelta64):
        unit, multiple = _unit(duration)
        return int(duration.astype(np.int64)) * multiple * _NANOSECONDS[unit]
    seconds = duration.days * 86_400 + duration.seconds
    return (seconds * 10**6 + duration.microseconds) * 10**3 + getattr(duration, "nanoseconds", 0)


def _within_tolerance(value: float) -> tuple[float, float]:
    """The least and the greatest time that equal a value."""
    if math.isinf(value):
        return value, value
    slack = TIME_TOLERANCE * abs(value)
    if slack >= 1:  # The whole numbers on either side are other times.
        below, above = math.ceil(value) - 1, math.floor(value) + 1
        return math.nextafter(below, value), math.nextafter(above, value)
    return value - slack, value + slack
