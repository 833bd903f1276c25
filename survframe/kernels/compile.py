"""The decorators that compile kernels."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import numba

from survframe.kernels.arrays import Floats, Ints
from survframe.kernels.threads import over_segments

P = ParamSpec("P")
R = TypeVar("R")

_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


@functools.cache
def _digest() -> str:
    digest = hashlib.sha256(str(numba.config.BOUNDSCHECK).encode())
    for path in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only kernels call."""
    compiler = numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
    return cast("Callable[P, R]", compiler(function))


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function at its first call, for the one signature that its annotations give."""

    @functools.cache
    def compiled() -> Any:
        signature = tuple(
            _SCALARS.get(annotation) or annotation.__metadata__[0]
            for name, annotation in function.__annotations__.items()
            if name != "return"
        )
        # Numba names its cache files after the function, and watches only that function's file.
        function.__qualname__ = f"{function.__name__}_{_digest()}"
        dispatcher: Any = numba.njit(**_OPTIONS)(function)
        with contextlib.suppress(RuntimeError):  # No folder is writable.
            dispatcher.enable_caching()
        dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return compiled()(*arguments)

    return cast("Callable[P, R]", call)


def scan(
    function: Callable[Concatenate[int, int, Ints, P], None],
) -> Callable[Concatenate[Ints, P], None]:
    """Compile a kernel over the segments `first` to `last`, and share them among the threads."""
    compiled: Callable[..., None] = kernel(function)

    @functools.wraps(function)
    def call(offsets: Ints, *arguments: Any) -> None:
        over_segments(offsets, lambda first, last: compiled(first, last, offsets, *arguments))

    return cast("Callable[Concatenate[Ints, P], None]", call)


@helper
def or_one(values: Floats, index: int) -> float:
    """Read an optional weight."""
    return values[index] if len(values) else 1.0
