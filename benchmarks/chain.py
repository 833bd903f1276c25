"""Project how far threads can speed up a call, from the CPU time of each of its tasks."""

import os
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

from survframe.kernels import threads


@dataclass
class Task:
    """CPU seconds: its own, of other tasks on its thread, and of the chains that it waited for."""

    own: float = 0.0
    others: float = 0.0
    waited: float = 0.0


def chain_and_work(call, count):
    """The CPU seconds of a call's longest chain of tasks with so many threads, and of all."""
    run, finish = threads._Batch.run, threads._Crew.finish
    local, tasks, chains = threading.local(), [], {}

    @contextmanager
    def timed():
        stack, began = vars(local).setdefault("stack", [Task()]), time.thread_time()
        stack.append(task := Task())
        yield task
        took = time.thread_time() - began
        stack.pop()
        task.own = took - task.others
        stack[-1].others += took
        tasks.append(task)

    def timed_run(batch, *arguments):
        with timed() as task:
            run(batch, *arguments)
        chains.setdefault(batch, []).append(task.own + task.waited)

    def timed_finish(crew, batch, most):
        finish(crew, batch, most)
        local.stack[-1].waited += max(chains.pop(batch))

    with (
        mock.patch.dict(os.environ, SURVFRAME_THREADS=str(count)),
        mock.patch.object(threads._Batch, "run", timed_run),
        mock.patch.object(threads._Crew, "finish", timed_finish),
        timed() as whole,
    ):
        call()
    return whole.own + whole.waited, sum(task.own for task in tasks)
