"""Share work among threads.

Threads live for one call: a lasting pool hangs after a fork, an executor refuses work once the main
thread has ended, and Numba's own pool aborts when two threads enter it.
"""

import os
import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from functools import partial
from itertools import pairwise
from threading import Condition, Thread
from typing import Any, overload

import numba
import numpy as np

from survframe.cached import cached, is_shared
from survframe.errors import OptionError
from survframe.kernels.arrays import Ints

_ROWS_WORTH_A_THREAD = 60_000
_ROWS_IN_A_SPARE_TASK = 400_000
SCANS_IN_A_TASK = 4  # A lone scan is that much quicker, so it needs that many more rows.
_crew: ContextVar[_Crew | None] = ContextVar("survframe_crew", default=None)
_within: ContextVar[tuple[_Batch, ...]] = ContextVar("survframe_batches", default=())


class _Batch:
    """The tasks of one `in_parallel`. The `outer` batches wait for them."""

    def __init__(self, tasks: Sequence[Callable[[], Any]]) -> None:
        self.waiting, self.unfinished = deque(enumerate(tasks)), len(tasks)
        self.results: list[Any] = [None] * len(tasks)
        self.failures: list[BaseException] = []
        self.context, self.outer = copy_context(), _within.get()

    def run(self, number: int, task: Callable[[], Any]) -> None:
        _within.set((*self.outer, self))
        is_shared.set(True)
        try:
            stop_if_abandoned()
            self.results[number] = task()
        except BaseException as error:  # noqa: BLE001 - the caller raises it
            self.failures.append(error)


class _Crew:
    """Threads that take the tasks of any batch, so that none idles while another has too much."""

    def __init__(self) -> None:
        self.threads: list[Thread] = []
        self.batches: list[_Batch] = []
        self.is_dismissed = False

    @cached
    def changed(self) -> Condition:
        return Condition()

    def finish(self, batch: _Batch, most_threads: int) -> None:
        with self.changed:
            self.batches.append(batch)
            wanted = min(sum(each.unfinished for each in self.batches), most_threads) - 1
            hired = [Thread(target=self._serve) for _ in range(wanted - len(self.threads))]
            self.threads += hired
            self.changed.notify_all()
        for thread in hired:
            thread.start()
        self._serve(batch)

    def _serve(self, own: _Batch | None = None) -> None:
        while self._take_task(own):
            pass

    def _take_task(self, own: _Batch | None) -> bool:
        """A thread that waits for its `own` batch takes no other's, as it may hold their locks."""
        with self.changed:
            while not self.is_dismissed and (own is None or own.unfinished):
                open_ = (x for x in self.batches if x.waiting and own in (None, x, *x.outer))
                if batch := next(open_, None):
                    task = batch.waiting.popleft()
                    break
                self.changed.wait()
            else:
                return False
        batch.context.copy().run(batch.run, *task)
        with self.changed:
            batch.unfinished -= 1
            if not batch.unfinished:
                self.batches.remove(batch)
                self.changed.notify_all()
        return True

    def dismiss(self) -> None:
        if self.threads:
            with self.changed:
                self.is_dismissed = True
                self.changed.notify_all()


def with_crew[T](work: Callable[[], T]) -> T:
    """Keep the threads that some work starts until it ends, as each start takes time."""
    token = _crew.set(crew := _Crew())
    try:
        return work()
    finally:
        _crew.reset(token)
        crew.dismiss()


def available(rows: int) -> int:
    """How many threads to use for so many rows."""
    if rows < _ROWS_WORTH_A_THREAD:
        return 1
    setting = os.environ.get("SURVFRAME_THREADS") or str(numba.config.NUMBA_NUM_THREADS)
    if not setting.strip().isdecimal() or int(setting) < 1:
        raise OptionError(f"SURVFRAME_THREADS is {setting!r}. Set it to a whole number from 1 up.")
    return int(setting)


@overload
def in_parallel[T, U](tasks: tuple[Callable[[], T], Callable[[], U]], rows: int) -> tuple[T, U]: ...
@overload
def in_parallel[T](tasks: list[Callable[[], T]], rows: int) -> list[T]: ...
def in_parallel(tasks: Sequence[Callable[[], Any]], rows: int) -> Sequence[Any]:
    """Run tasks that each cover about so many rows, and return their results in order."""
    if len(tasks) < 2 or (threads := available(rows)) == 1:
        return [task() for task in tasks]
    if (crew := _crew.get()) is None:
        return with_crew(lambda: in_parallel([*tasks], rows))
    batch = _Batch(tasks)
    try:
        crew.finish(batch, threads)
    except BaseException as error:  # noqa: BLE001 - an interrupt, which the others must see
        batch.failures.append(error)
    if batch.failures:
        raise batch.failures[0]
    stop_if_abandoned()
    return batch.results


def stop_if_abandoned() -> None:
    """Raise if a task beside this one has failed. In the main thread, signals are handled too."""
    for batch in _within.get():
        if batch.failures:
            raise batch.failures[0]


def over_segments(offsets: Ints, work: Callable[[int, int], None]) -> None:
    """Call `work(first, last)` on runs of whole segments that hold about equally many rows."""
    count, rows = len(offsets) - 1, int(offsets[-1])
    if count == 1 or (threads := available(rows // SCANS_IN_A_TASK)) == 1:
        work(0, count)
        return
    # Spare tasks even out uneven work, but each costs a wait for the interpreter.
    tasks = threads * min(1 + rows // (threads * _ROWS_IN_A_SPARE_TASK), 4)
    inner = offsets.searchsorted([rows * task // tasks for task in range(1, tasks)])
    cuts = sorted({0, *inner.tolist(), count})
    in_parallel([partial(work, first, last) for first, last in pairwise(cuts)], rows)


def even_offsets(rows: int, most: int = sys.maxsize) -> Ints:
    """Cut rows that need no order into one segment a thread, or the `most` that pay."""
    threads = min(available(rows // SCANS_IN_A_TASK), max(most, 1))
    if threads == 1:
        return np.array([0, rows], np.int64)
    return np.arange(threads + 1) * rows // threads
