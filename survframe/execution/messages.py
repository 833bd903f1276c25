"""The messages that pieces of a cohort send each other. An engine only delivers them."""

import io
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa

Mail = TypeVar("Mail")
"""Messages as an engine holds them, not yet computed."""


class Message(NamedTuple):
    """For a piece, at a step. Until that step it is passed on unopened."""

    piece: int
    step: str
    body: bytes


Inbox = dict[str, list[Any]]
Step = Callable[..., Iterator[Message]]
"""A function of a piece's number and its inbox, which it may empty to spare memory."""
Task = Callable[[Iterable[Message]], list[Message]]


class Exchange(Protocol[Mail]):
    def __call__(self, mail: Mail, count: int, task: Task, /) -> Mail:
        """Shuffle messages by piece, into about `count` parts, and run a task on each."""


class _Packer(pickle.Pickler):
    def reducer_override(self, part: Any) -> Any:
        """Send a constant array, such as weights of 1, as one number."""
        is_column = isinstance(part, np.ndarray) and part.ndim == 1 and len(part) > 1
        if is_column and part[0] == part[-1] and (part == part[0]).all():
            return np.full, (len(part), part[0])
        return NotImplemented


def send(piece: int, step: Callable[..., object], **parts: object) -> Message:
    _Packer(body := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(parts)
    return Message(piece, step.__name__, body.getvalue())


def deliver(step: Step, arguments: Sequence[object], messages: Iterable[Message]) -> list[Message]:
    """Run a step for each piece that has messages for it."""
    due: dict[int, list[bytes]] = defaultdict(list)
    sent: list[Message] = []
    for message in messages:
        if message.step == step.__name__:
            due[message.piece].append(message.body)
        else:
            sent.append(message)
    with np.errstate(all="ignore"):  # What is undefined becomes NaN, and then null.
        for piece, bodies in due.items():
            sent += step(piece, opened(bodies), *arguments)
    pa.default_memory_pool().release_unused()  # Or a worker would count it as in use.
    return sent


def opened(bodies: Sequence[bytes]) -> Inbox:
    """The parts by name, in an order that is the same if an engine runs the task again."""
    inbox: Inbox = defaultdict(list)
    for body in sorted(bodies):
        for name, part in pickle.loads(body).items():
            inbox[name].append(part)
    return inbox
