"""numpy's passes over a column, shared among threads if it is very long."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from survframe.kernels.arrays import Array, Mask, empty
from survframe.kernels.threads import even_offsets, in_parallel

_LONG = 2_000_000


def least(values: Array) -> Any:
    """The least of the values and 0. It is NaN if any is."""
    return _reduce(np.minimum, values)


def greatest(values: Array) -> Any:
    return _reduce(np.maximum, values)


def equal(values: Array, value: int) -> Mask:
    found: Mask = empty(len(values), bool)
    if len(values) < _LONG:
        return np.equal(values, value, out=found)
    _in_shares(lambda own: np.equal(values[own], value, out=found[own]), len(values))
    return found


def _reduce(function: np.ufunc, values: Array) -> Any:
    if len(values) >= _LONG:
        values = np.array(
            _in_shares(lambda own: function.reduce(values[own], initial=0), len(values))
        )
    return function.reduce(values, initial=0)


def _in_shares(work: Callable[[slice], Any], rows: int) -> list[Any]:
    return in_parallel([partial(work, slice(*x)) for x in pairwise(even_offsets(rows))], rows)
