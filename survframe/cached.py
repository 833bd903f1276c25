"""Results that are computed once, even if several threads ask at the same time."""

import functools
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from threading import Lock
from typing import Any

is_shared: ContextVar[bool] = ContextVar("survframe_is_shared", default=False)
"""Whether other threads may be at work on the same call. If not, no lock is needed."""


def _once[T](holder: object, key: Hashable, compute: Callable[..., T], *arguments: object) -> T:
    store: dict[Any, Any] = holder.__dict__
    if not is_shared.get():
        store[key] = compute(holder, *arguments)
    else:
        # A lock for each result: `functools.cached_property` would queue unrelated threads.
        with store.setdefault(lock := (None, key), Lock()):
            if key not in store:
                store[key] = compute(holder, *arguments)
        store.pop(lock, None)
    return store[key]  # type: ignore[no-any-return]


class cached[T]:  # noqa: N801
    """A property that is computed once."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        return _once(instance, self.compute.__name__, self.compute)


def memoized[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Keep a function's results on its first argument, which they must not refer to."""

    @functools.wraps(function)
    def call(holder: object, *arguments: Hashable) -> T:
        store: dict[Any, T] = holder.__dict__
        key = (function, *arguments)
        return store[key] if key in store else _once(holder, key, function, *arguments)

    return call  # type: ignore[return-value]
