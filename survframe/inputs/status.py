"""Read a status column as events, censorings and competing events."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from difflib import get_close_matches
from typing import Any, Self

import numpy as np
import pyarrow as pa

from survframe.errors import DataError, OptionError
from survframe.inputs.columns import Column, is_numeric, is_text
from survframe.inputs.labels import encode, gist, one_form
from survframe.inputs.numbers import Values, any_of, to_numpy
from survframe.inputs.options import is_number, listed, quoted, several
from survframe.kernels.arrays import Array
from survframe.kernels.columns import equal, greatest
from survframe.kernels.records import CENSORED, COMPETING, EVENT

_MISSING = 127
_PLAUSIBLE_VALUES = 8
_MOST_VALUES = 10_000
_ALIKE = 0.8  # A value this like an absent competing one may be what the user meant to type.


def _token(value: Any) -> Hashable:
    """What a status means: True, 1, 1.0 and ' 1' are all one value. None is a missing one."""
    text = one_form(str(value)).casefold()
    if value is None or not text or (text == "nan" and not isinstance(value, str)):
        return None
    try:
        number = Decimal({"true": "1", "false": "0"}.get(text, text))
    except InvalidOperation:
        return text
    return number if number.is_finite() else text


@dataclass(frozen=True)
class Coding:
    """What the user said of the status values."""

    named: dict[Hashable, int]
    is_boolean: bool = False

    @classmethod
    def parse(cls, event: object, censored: object, competing: object) -> Self:
        named: dict[Hashable, int] = {}
        options = [("event", event, EVENT), ("censored", censored, CENSORED)]
        for argument, given, code in [*options, ("competing", competing, COMPETING)]:
            for value in () if given is None else several(argument, given):
                if event is None:
                    raise OptionError(f"`{argument}` needs `event`. Say which status is the event.")
                plain = is_number(value) or isinstance(value, str | bool | np.bool_)
                if not plain or (token := _token(value)) is None:
                    raise OptionError(
                        f"`{argument}` holds {quoted(value)}. Give values of the status column."
                    )
                if named.setdefault(token, code) != code:
                    raise OptionError(
                        f"`{argument}` holds {value!r:.60}, which already has another meaning. "
                        "Name each status value once."
                    )
        return cls(named, isinstance(event, bool | np.bool_))

    @property
    def has_competing(self) -> bool:
        return COMPETING in self.named.values()

    def check(self, column: Column) -> None:
        kind = column.value_type
        if not (is_numeric(kind) or is_text(kind) or pa.types.is_boolean(kind)):
            raise column.wrong_type(
                "booleans, numbers or text",
                "For the date of an event, pass whether it is not null.",
            )

    def read(self, column: Column, data: pa.ChunkedArray) -> Values:
        if not (self.named or is_text(column.value_type)):
            array, missing = to_numpy(data)
            if (zeros := _zeros_if_binary(array)) is not None:
                return Values(zeros.view(np.int8), missing)
        encoded = encode(data if is_text(column.value_type) else _plain_numbers(data))
        used = np.zeros(len(encoded.values) + 1, bool)
        used[encoded.indices] = True
        found = np.flatnonzero(used[:-1])
        if len(found) > _MOST_VALUES:
            raise DataError(
                f"{column} holds {len(found):,} distinct values, too many for a status. "
                "The order of the columns is time, then status."
            )
        codes = np.full(len(used), _MISSING, np.int8)
        codes[found] = self.decode(column, encoded.values.take(found).to_pylist())
        status = codes.take(encoded.indices)
        return Values(status, any_of(status == _MISSING) if _MISSING in codes[used] else None)

    def decode(self, column: Column, values: Iterable[object]) -> list[int]:
        """The code of each distinct value that the column holds."""
        tokens = {value: _token(value) for value in values}
        found = {token: value for value, token in tokens.items() if token is not None}
        everything = listed(sorted(found.values()))  # type: ignore[type-var]
        named = self.named or {Decimal(1): EVENT}
        is_binary = found.keys() <= {0, 1}
        if found and not is_binary and (self.is_boolean or not self.named):
            raise DataError(
                f"{column} holds {everything}. A status that is not boolean or 0/1 needs "
                "`event=`, to say which of these values is the event."
                + (" Or are time and status swapped?" if len(found) > _PLAUSIBLE_VALUES else "")
            )
        left = found.keys() - named.keys()
        # Once the censorings are named, only a 0 can safely be taken for one more.
        is_unclear = len(left) > 1 or (left - {0} and CENSORED in named.values())
        unseen = [
            t for t in named.keys() - found.keys() if isinstance(t, str) and named[t] == COMPETING
        ]
        is_unclear = is_unclear or any(get_close_matches(str(t), unseen, 1, _ALIKE) for t in left)
        if is_unclear or {gist(str(t)) for t in left} & {gist(str(t)) for t in named}:
            unnamed = listed(value for token, value in found.items() if token in left)
            raise DataError(
                f"{column} holds {everything}, and nothing says what {unnamed} "
                f"{'mean' if len(left) > 1 else 'means'}. Name each value: in `event=`; in "
                "`censored=` if the event could still come later; or, with a method that has it, "
                "in `competing=` if it rules the event out. Counting a competing event as censored "
                "overstates risks, and suits only a question about hazards, as in `cox`."
                + ("" if EVENT in map(named.get, found) else " None of them matches `event`.")
                + (" A value of `competing` matches none of them." if unseen else "")
            )
        return [_MISSING if t is None else named.get(t, CENSORED) for t in tokens.values()]


def read_flags(column: Column, data: pa.ChunkedArray) -> Values:
    """Read true and false, written in any way that a status may be."""
    try:
        status, missing = Coding({}).read(column, data)
    except DataError:
        odd = (
            value for value in encode(data).values.to_pylist() if _token(value) not in (0, 1, None)
        )
        raise DataError(
            f"{column} holds {next(odd)!r:.60}, but must be boolean or 0/1. "
            "Give a comparison that is true for the rows that you mean."
        ) from None
    return Values(status == EVENT, missing)


def _plain_numbers(data: pa.ChunkedArray) -> pa.ChunkedArray:
    array, missing = to_numpy(data)
    return pa.chunked_array([pa.array(array, mask=missing)])


def _zeros_if_binary(array: Array) -> Array | None:
    """Say which values are 0, unless some are neither 0 nor 1."""
    zeros = equal(array, 0)
    if array.dtype.kind == "f":
        is_binary = np.count_nonzero(zeros) + np.count_nonzero(equal(array, 1)) == len(array)
    else:
        is_binary = greatest(array.view(f"u{array.itemsize}")) <= 1
    return zeros if is_binary else None
