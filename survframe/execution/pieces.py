"""One cohort in pieces: an exact plan for engines whose workers cannot hold all of its rows.

The pieces read the rows (`intake`) and pass them along the statistic's route (`routes`), through
slabs of time and bands of score. What they report is small, and gives the result.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa

from survframe.execution.assembly import Result, assemble
from survframe.execution.influences import add_up_subjects
from survframe.execution.intake import read_rows, run_groups, scatter, with_labels
from survframe.execution.job import targets
from survframe.execution.messages import Exchange, Inbox, Message, deliver, opened
from survframe.execution.query import Query
from survframe.execution.routes import route_of

MOST_PIECES = 256
"""Each piece writes to every other, so their number is bounded."""
FEWEST_ROWS = 750_000
"""Pieces smaller than this are not worth their messages."""


@dataclass(frozen=True)
class Plan:
    """An engine calls `scatter` on its partitions, `chains` on that, and `result` on them all."""

    query: Query
    count: int
    fewest_rows: int = field(default_factory=lambda: FEWEST_ROWS)

    def scatter(self, table: pa.Table) -> Iterator[Message]:
        return scatter(self.query, self.count, table)

    def chains[Mail](self, mail: Mail, exchange: Exchange[Mail]) -> Iterator[Mail]:
        """The last messages for each row of the result."""
        for number in range(len(targets(self.query))):
            arguments = (self.query, number, self.count, self.fewest_rows)
            sent = exchange(mail, self.count, partial(deliver, [read_rows], arguments))
            for step in route_of(self.query).steps:
                is_small = step is add_up_subjects and not self.query.roles.has("cluster")
                task = partial(deliver, [step, run_groups], ())
                sent = exchange(sent, 1 if is_small else self.count, task)
            yield sent

    @staticmethod
    def result(messages: Iterable[Message]) -> tuple[Query, Result]:
        """The query with the types that the columns turned out to have, and its result.

        That holds the values of keys and arms, not their rows.
        """
        groups: dict[int, dict[int, list[bytes]]] = defaultdict(lambda: defaultdict(list))
        for message in messages:
            groups[message.offset][message.piece].append(message.body)
        found: list[tuple[Query, Result]] = []
        for _, bodies in sorted(groups.items()):
            inboxes = [opened(bodies[number]) for number in sorted(bodies)]
            found += inboxes.pop(0)["whole"] if "whole" in inboxes[0] else ()
            with np.errstate(all="ignore"):
                found += [_concluded(inboxes)] if inboxes else ()
        query = found[0][0]
        return query, {x: pa.concat_arrays([some[x] for _, some in found]) for x in query.schema}


def _concluded(inboxes: list[Inbox]) -> tuple[Query, Result]:
    query, keys = inboxes[0]["job"][0].query, inboxes[0]["job"][0].keys
    cohorts, rows = zip(*(route_of(query).conclude(x["job"][0], x) for x in inboxes), strict=True)
    result = assemble(query.schema, cohorts[0], [x for some in rows for x in some])
    # A group whose frequencies are all 0 would not exist among the repeated rows.
    exists = not keys or any(x["n"] + x["n_missing"] for x in inboxes[0]["counts"])
    count = len(result["note"]) * exists
    result = {name: x[:count] for name, x in with_labels(query, result, cohorts[0].table).items()}
    return query, {name: pa.repeat(key[0], count) for name, key in keys.items()} | result
