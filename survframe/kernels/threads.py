"""Share work among threads.

Threads live for one call: a lasting pool hangs after a fork, an executor refuses work once the main
thread has ended, and Numba's own pool aborts when two threads enter it.
"""

import os
import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from functools import partial
from itertools import pairwise
from threading import Thread
from typing import Any, TypeVar, overload

import numba
import numpy as np

from survframe.errors import OptionError
from survframe.kernels.arrays import Ints

T = TypeVar("T")
U = TypeVar("U")

_ROWS_WORTH_A_THREAD = 30_000
_SCANS_IN_A_TASK = 8  # A lone scan is that much quicker, so it needs that many more rows.
_share: ContextVar[int] = ContextVar("survframe_threads", default=0)
_failures: ContextVar[tuple[list[BaseException], ...]] = ContextVar(
    "survframe_failures", default=()
)


def available(rows: int) -> int:
    """How many threads the running task should use for so many rows."""
    if rows < _ROWS_WORTH_A_THREAD:
        return 1
    if share := _share.get():
        return share
    setting = os.environ.get("SURVFRAME_THREADS") or str(numba.config.NUMBA_NUM_THREADS)
    if not setting.strip().isdecimal() or int(setting) < 1:
        raise OptionError(f"SURVFRAME_THREADS is {setting!r}. Set it to a whole number from 1 up.")
    return int(setting)


@overload
def in_parallel(tasks: tuple[Callable[[], T], Callable[[], U]], rows: int) -> tuple[T, U]: ...
@overload
def in_parallel(tasks: list[Callable[[], T]], rows: int) -> list[T]: ...
def in_parallel(tasks: Sequence[Callable[[], Any]], rows: int) -> Sequence[Any]:
    """Run tasks that each cover about so many rows, and return their results in order."""
    threads = available(rows)
    workers = min(threads, len(tasks))
    if workers <= 1:
        return [task() for task in tasks]
    results: dict[int, Any] = {}
    waiting = iter(list(enumerate(tasks)))
    failures: list[BaseException] = []

    def work() -> None:
        _share.set(threads // workers)
        _failures.set((*_failures.get(), failures))
        try:
            for number, task in waiting:
                stop_if_abandoned()
                results[number] = task()
        except BaseException as error:  # noqa: BLE001 - the caller raises it
            failures.append(error)

    others = [Thread(target=copy_context().run, args=(work,)) for _ in range(workers - 1)]
    try:
        for other in others:
            other.start()
        copy_context().run(work)
        for other in others:
            other.join()
    except BaseException as error:  # noqa: BLE001 - an interrupt, which the others must see
        failures.append(error)
    if failures:
        raise failures[0]
    return [results[number] for number in range(len(tasks))]


def stop_if_abandoned() -> None:
    """Raise if a task beside this one has failed. In the main thread, signals are handled too."""
    for failures in _failures.get():
        if failures:
            raise failures[0]


def over_segments(offsets: Ints, work: Callable[[int, int], None]) -> None:
    """Call `work(first, last)` on runs of whole segments that hold about equally many rows."""
    count, rows = len(offsets) - 1, int(offsets[-1])
    if count == 1 or (threads := available(rows // _SCANS_IN_A_TASK)) == 1:
        work(0, count)
        return
    inner = offsets.searchsorted([rows * part // (4 * threads) for part in range(1, 4 * threads)])
    cuts = sorted({0, *inner.tolist(), count})
    in_parallel([partial(work, first, last) for first, last in pairwise(cuts)], rows)


def even_offsets(rows: int, most: int = sys.maxsize) -> Ints:
    """Cut rows that need no order into one segment a thread, or the `most` that pay."""
    threads = min(available(rows // _SCANS_IN_A_TASK), max(most, 1))
    if threads == 1:
        return np.array([0, rows], np.int64)
    return np.arange(threads + 1) * rows // threads
