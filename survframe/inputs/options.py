"""Checks of plain options."""

import math
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from survframe.errors import OptionError

_MOST_LISTED = 12


def listed(values: Iterable[object]) -> str:
    """Quote values for a message."""
    items = list(values)
    shown = ", ".join(f"{item!r:.60}" for item in items[:_MOST_LISTED])
    more = len(items) - _MOST_LISTED
    return f"{shown} and {more:,} more" if more > 0 else shown


def several(argument: str, value: object) -> tuple[Any, ...]:
    """Read an option that takes one value or a collection of them."""
    if isinstance(value, np.ndarray):
        value = list(value.ravel())
    is_one = isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable)
    values = (value,) if is_one else tuple(value)  # type: ignore[arg-type]
    if not values:
        raise OptionError(f"`{argument}` is empty. Give at least one value.")
    return values


def several_or_none(argument: str, value: object) -> tuple[Any, ...] | None:
    return None if value is None else several(argument, value)


def choice(argument: str, value: object, choices: Collection[str], hint: str = "") -> None:
    if not isinstance(value, str) or value not in choices:
        raise OptionError(f"`{argument}` is {value!r:.60}. Use one of {listed(choices)}.{hint}")


def is_number(value: object) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool | np.timedelta64)


def number(argument: str, value: Any, low: float, high: float, *, ends: bool = False) -> None:
    """Require a finite number between two others, which count if `ends`."""
    finite = is_number(value) and math.isfinite(value)
    if not (finite and (low <= value <= high if ends else low < value < high)):
        wanted = f"from {low:g} to {high:g}" if ends else f"above {low:g} and below {high:g}"
        raise OptionError(f"`{argument}` is {value!r:.60}. Use a number {wanted}.")


def whole(argument: str, value: Any, low: int, high: float = math.inf) -> None:
    if not (is_number(value) and isinstance(value, Integral) and low <= int(value) <= high):
        wanted = "up" if high == math.inf else f"to {high:,}"
        raise OptionError(f"`{argument}` is {value!r:.60}. Use a whole number from {low} {wanted}.")


def flag(argument: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise OptionError(f"`{argument}` is {value!r:.60}. Use True or False.")


def refuse(reason: str, **given: object) -> None:
    """Refuse the first of these options that was given."""
    for argument, value in given.items():
        if value is not None and value is not False and value is not np.False_:
            raise OptionError(f"`{argument}` cannot be used {reason}.")
