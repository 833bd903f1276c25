"""The messages that pieces of a cohort send each other. An engine only delivers them."""

import io
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa


class Message(NamedTuple):
    """For a piece, at a step. Until that step it is passed on unopened.

    A group of `by` has the pieces from its `offset` on. Its steps number them from 0.
    """

    piece: int
    step: str
    body: bytes
    offset: int = 0


Inbox = dict[str, list[Any]]
Step = Callable[..., Iterator[Message]]
"""A function of a piece's number and its inbox, which it may empty to spare memory."""
Task = Callable[[Iterable[Message]], list[Message]]


class Exchange[Mail](Protocol):
    """`Mail` is messages as an engine holds them, not yet computed."""

    def __call__(self, mail: Mail, count: int, task: Task, /) -> Mail:
        """Shuffle messages by piece, into about `count` parts, and run a task on each."""


class _Packer(pickle.Pickler):
    def reducer_override(self, part: Any) -> Any:
        """Send a constant array, such as weights of 1, as one number."""
        is_column = isinstance(part, np.ndarray) and part.ndim == 1 and len(part) > 1
        if is_column and part[0] == part[-1] and (part == part[0]).all():
            return np.full, (len(part), part[0])
        return NotImplemented


def send(piece: int, step: Step | None, **parts: object) -> Message:
    _Packer(body := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(parts)
    return Message(piece, step.__name__ if step else "", body.getvalue())


def report(number: int, **parts: object) -> Message:
    """A message for whoever writes a row of the result."""
    return send(number, None, **parts)


def posted(messages: Iterable[Message], binary: pa.DataType) -> pa.Table:
    """Messages as an engine's rows, with bodies of its `binary` type."""
    types = zip(Message._fields, (pa.int64(), pa.string(), binary, pa.int64()), strict=True)
    return pa.Table.from_pylist([message._asdict() for message in messages], pa.schema(types))


def received(mail: pa.Table) -> Iterator[Message]:
    return map(Message, *(mail[name].to_pylist() for name in Message._fields), strict=True)


def shifted(messages: Iterable[Message], offset: int) -> Iterator[Message]:
    return (Message(x.piece + offset, x.step, x.body, x.offset + offset) for x in messages)


def deliver(
    steps: Sequence[Step], arguments: Sequence[object], messages: Iterable[Message]
) -> list[Message]:
    """Run some steps for each piece that has messages for them."""
    named = {step.__name__: step for step in steps}
    due: dict[tuple[str, int, int], list[bytes]] = defaultdict(list)
    sent: list[Message] = []
    for message in messages:
        if message.step in named:
            due[message.step, message.piece, message.offset].append(message.body)
        else:
            sent.append(message)
    with np.errstate(all="ignore"):  # What is undefined becomes NaN, and then null.
        for name, piece, offset in list(due):
            inbox = opened(due.pop((name, piece, offset)))
            sent += shifted(named[name](piece - offset, inbox, *arguments), offset)
    pa.default_memory_pool().release_unused()  # Or a worker would count it as in use.
    return sent


def opened(bodies: Iterable[bytes]) -> Inbox:
    """The parts by name, in an order that is the same if an engine runs the task again."""
    inbox: Inbox = defaultdict(list)
    for body in sorted(bodies):
        for name, part in pickle.loads(body).items():
            inbox[name].append(part)
    return inbox
