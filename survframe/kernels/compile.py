"""The decorators that compile kernels."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Concatenate, cast

import numba
import numpy as np

from survframe.errors import OptionError
from survframe.kernels.arrays import Array, Floats, Index, Ints
from survframe.kernels.intrinsics import python_raises
from survframe.kernels.threads import over_segments, stop_if_abandoned

_AHEAD = np.uint64(64)
_WORK_BITS = 27  # About a tenth of a second.
_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}
_COMPILERS: list[Callable[[], Any]] = []
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


@functools.cache
def _digest() -> str:
    digest = hashlib.sha256(str(numba.config.BOUNDSCHECK).encode())
    for path in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def helper[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only kernels call. It cannot allocate, so counts no references."""
    compiler = numba.njit(no_cpython_wrapper=True, forceinline=True, _nrt=False, **_OPTIONS)
    return cast("Callable[P, R]", compiler(function))


def summing_helper[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile a helper that may add in any order, and so several numbers at once."""
    compiler = numba.njit(no_cpython_wrapper=True, _nrt=False, fastmath={"reassoc"}, **_OPTIONS)
    return cast("Callable[P, R]", compiler(function))


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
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
        return _compile(function, signature)

    _COMPILERS.append(compiled)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        stop_if_abandoned()
        try:
            return compiled()(*arguments)
        except SystemError as error:  # A kernel that was `interrupted` left its cause pending.
            raise error.__cause__ or error from None

    return cast("Callable[P, R]", call)


def warm_up() -> None:
    """Compile every kernel into the cache now, as when building a container image."""
    for compiled in _COMPILERS:
        compiled()


def _compile(function: Callable[..., Any], signature: tuple[Any, ...]) -> Any:
    """Compile through the cache. One that is damaged is emptied, and one that fails is skipped."""
    if numba.config.DISABLE_JIT:
        raise OptionError("NUMBA_DISABLE_JIT is set, but survframe runs only compiled. Unset it.")
    dispatcher: Any = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(Exception):
        dispatcher.enable_caching()
        try:
            dispatcher.compile(signature)
        except Exception:  # noqa: BLE001 - unpickling can raise anything
            dispatcher.recompile()
            dispatcher.compile(signature)
    if not dispatcher.signatures:
        dispatcher = numba.njit(signature, **_OPTIONS)(function)
    dispatcher.disable_compile()
    return dispatcher


def scan[**P](
    function: Callable[Concatenate[int, int, Ints, P], None],
) -> Callable[Concatenate[Ints, P], None]:
    """Compile a kernel over the segments `first` to `last`, and share them among the threads."""
    compiled: Callable[..., None] = kernel(function)

    @functools.wraps(function)
    def call(offsets: Ints, *arguments: Any) -> None:
        if len(offsets) == 2:
            compiled(0, 1, offsets, *arguments)
            return
        over_segments(offsets, lambda first, last: compiled(first, last, offsets, *arguments))

    return cast("Callable[Concatenate[Ints, P], None]", call)


@helper
def span(begin: Index, end: Index) -> range:
    """An unsigned range. Its indices need no test for wrapping, so its loops can be vectorised."""
    return range(np.uint64(begin), np.uint64(end))


@helper
def coming(indices: Array, k: Index) -> Any:
    """The index that a loop now at `k` will need soon enough to prefetch."""
    return indices[min(np.uint64(k) + _AHEAD, np.uint64(len(indices) - 1))]


@helper
def or_one(values: Floats, index: Index) -> float:
    """Read an optional weight."""
    return values[index] if len(values) else 1.0


@helper
def interrupted(step: Index, work: int) -> bool:
    """Whether a long loop, whose steps each take so many operations, must return at once."""
    done = np.int64(step) * work
    return (done + work) >> _WORK_BITS != done >> _WORK_BITS and python_raises()
