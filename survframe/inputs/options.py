"""Checks of plain options."""

import math
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np

from survframe.errors import OptionError

MOST_HORIZONS = 10_000
_MOST_LISTED = 12


def quoted(value: object) -> str:
    """Quote a value for a message. Python refuses to write out the largest integers."""
    if isinstance(value, np.number) and is_number(value):
        return str(value)
    is_huge = isinstance(value, int | Fraction) and not _fits_float(value)
    return "too large a number" if is_huge else f"{value!r:.60}"


def listed(values: Iterable[object]) -> str:
    """Quote values for a message."""
    items = list(values)
    shown = ", ".join(map(quoted, items[:_MOST_LISTED]))
    more = len(items) - _MOST_LISTED
    return f"{shown} and {more:,} more" if more > 0 else shown


def several(argument: str, value: object, most_times: int = MOST_HORIZONS) -> tuple[Any, ...]:
    """Read an option that takes one value or a collection of them."""
    if isinstance(value, np.ndarray):
        value = value.flat
    is_one = isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable)
    stop = most_times + 1 if argument == "times" else None
    values = (value,) if is_one else tuple(islice(value, stop))  # type: ignore[call-overload]
    if len(values) == stop:
        raise OptionError(
            f"`times` has more than {most_times:,} values, the limit for one call. "
            "Give a coarser grid, such as quantiles of the times."
        )
    if not values:
        raise OptionError(f"`{argument}` is empty. Give at least one value.")
    return values


def several_or_none(argument: str, value: object) -> tuple[Any, ...] | None:
    return None if value is None else several(argument, value)


def choice(argument: str, value: object, choices: Collection[str], hint: str = "") -> None:
    if not isinstance(value, str) or value not in choices:
        raise OptionError(f"`{argument}` is {quoted(value)}. Use one of {listed(choices)}.{hint}")


def is_number(value: object) -> bool:
    is_real = isinstance(value, Real | Decimal) and not isinstance(value, bool | np.timedelta64)
    return is_real and _fits_float(value)


def _fits_float(value: Any) -> bool:
    try:
        float(value)
    except OverflowError, ValueError:
        return False
    return True


def number(argument: str, value: Any, low: float, high: float, *, ends: bool = False) -> None:
    """Require a finite number between two others, which count if `ends`."""
    finite = is_number(value) and math.isfinite(value)
    if not (finite and (low <= value <= high if ends else low < value < high)):
        bounds = {"at least": low, "at most": high} if ends else {"above": low, "below": high}
        named = [f"{word} {x:g}" for word, x in bounds.items() if math.isfinite(x)]
        wanted = " and ".join(named) or "finite"
        raise OptionError(f"`{argument}` is {quoted(value)}. Use a number that is {wanted}.")


def whole(argument: str, value: Any, low: int, high: float = math.inf) -> None:
    if not (is_number(value) and isinstance(value, Integral) and low <= int(value) <= high):
        wanted = "up" if high == math.inf else f"to {high:,}"
        raise OptionError(
            f"`{argument}` is {quoted(value)}. Use a whole number from {low} {wanted}."
        )


def flag(argument: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise OptionError(f"`{argument}` is {quoted(value)}. Use True or False.")


def refuse(reason: str, **given: object) -> None:
    """Refuse the first of these options that was given."""
    for argument, value in given.items():
        if value is not None and value is not False and value is not np.False_:
            raise OptionError(f"`{argument}` cannot be used {reason}.")
