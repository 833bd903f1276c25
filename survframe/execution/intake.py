"""The first steps in pieces: share out the rows, agree on cuts from a sample, and read them.

With `by`, the sample also cuts the keys into ranges. A huge group is then a cohort in pieces, and
the other groups of a range run whole, in one piece.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survframe.execution.assembly import Result
from survframe.execution.copies import counted
from survframe.execution.cuts import Cut, split
from survframe.execution.job import Job, scores_of, targets
from survframe.execution.messages import Inbox, Message, report, send, shifted
from survframe.execution.query import Query
from survframe.execution.routes import route_of
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column, Table, decoded
from survframe.inputs.labels import partition, read_labels
from survframe.inputs.reader import COPIES, read
from survframe.kernels.arrays import Mask
from survframe.kernels.sorting import cross
from survframe.measures.rank_test import MOST_ARMS

_SAMPLED = 256
_STANDS_FOR = "stands_for"
_MOST_COVARIANCES = 2**25
"""Each piece of a rank test reports one for every two arms."""


def scatter(query: Query, count: int, table: pa.Table) -> Iterator[Message]:
    """Share out some rows evenly, and show a sample of them to every piece."""
    table = counted(pa.table([*map(decoded, table.columns)], table.column_names))
    size, roles = len(table), query.roles
    chosen = np.random.default_rng(size).choice(size, min(size, _SAMPLED), replace=False)
    stands_for = np.full(len(chosen), size // max(len(chosen), 1))
    # The rules for these columns look at all of their values.
    for column in roles["status"] * bool(roles.coding.named) + roles["between"] * roles.has("by"):
        values = table[column.slot].combine_chunks()
        each = pc.index_in(values.unique()[:MOST_ARMS], values).to_numpy()
        chosen, stands_for = np.append(chosen, each), np.append(stands_for, 0 * each)
    sample = _packed(table.take(chosen).append_column(_STANDS_FOR, pa.array(stands_for)))
    for piece in range(count):
        start, stop = (size * place // count for place in (piece, piece + 1))
        yield send(piece, read_rows, rows=_packed(table[start:stop]), sample=sample)


def _packed(table: pa.Table) -> bytes:
    """A pickled slice would hold the whole of its table."""
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as stream:
        stream.write_table(table)
    return bytes(sink.getvalue())


def _joined(parts: Iterable[bytes]) -> pa.Table:
    """Join tables in the types that hold them all. An empty one has no say."""
    tables = [pa.ipc.open_stream(part).read_all() for part in parts]
    table = pa.concat_tables([*filter(len, tables)] or tables[:1], promote_options="permissive")
    return table.combine_chunks()


def _columns(table: pa.Table) -> Table:
    columns = dict(zip(table.column_names, table.columns, strict=True))
    return columns | ({COPIES: table[COPIES].fill_null(1)} if COPIES in columns else {})


def read_rows(
    piece: int, inbox: Inbox, query: Query, number: int, most: int, fewest_rows: int
) -> Iterator[Message]:
    sample, own = _joined(inbox["sample"]), _joined(inbox.pop("rows"))
    own = own.cast(pa.schema(map(sample.field, own.column_names)), safe=False)
    query = query.retyped(_columns(sample))
    count = int(np.clip(sample[_STANDS_FOR].to_numpy().sum() // fewest_rows, 1, most))
    if query.roles.has("by"):
        return _by_group(piece, query, number, count, sample, own)
    return _start(piece, query, number, count, sample, own, {})


def _start(
    piece: int, query: Query, number: int, count: int, shown: pa.Table, own: pa.Table, keys: Result
) -> Iterator[Message]:
    """Set one cohort on its route."""
    target, route = targets(query)[number], route_of(query)

    def usable(table: pa.Table) -> Cohort:
        cohort = read(query.roles, _columns(table), query.statistic.horizons)[1]
        return cohort.complete_cases(*target.columns)

    sample = usable(shown).positive_weight
    stands_for, risk_sets = shown[_STANDS_FOR].to_numpy()[sample.selection], sample.risk_sets
    count = min(count, _MOST_COVARIANCES // (sample.split("between")[0].count ** 2 or 1) or 1)
    times = Cut.of(risk_sets.time, stands_for[risk_sets.order], count)
    scores = {name: Cut.of(x, stands_for, count) for name, x in scores_of(sample, target).items()}
    job, cohort = Job(query, number, times, scores, keys), usable(own)
    yield report(number, counts=cohort.counts, **({} if piece else {"job": job}))
    yield from route.start(job, cohort.positive_weight)
    if piece < count:
        yield send(piece, route.steps[0], job=job)


def _by_group(
    piece: int, query: Query, number: int, count: int, sample: pa.Table, own: pa.Table
) -> Iterator[Message]:
    """Pieces number the groups differently, but in the same order, so they agree on the cut."""
    roles, size = query.roles, len(sample)
    read(roles, _columns(sample), query.statistic.horizons)  # Only to check what groups share.
    labels = {
        key: read_labels(
            key, pa.chunked_array(sample[key.slot].chunks + own[key.slot].chunks, key.type)
        )
        for key in roles["by"]
    }
    groups = reduce(cross, map(partition, labels.values())).of(np.arange(size + len(own)))
    cut = Cut.of(groups[:size], sample[_STANDS_FOR].to_numpy(), count)
    edges, starts, repeats = np.unique(cut.edges, return_index=True, return_counts=True)
    is_huge, groups, shown = repeats > 1, groups[size:], groups[:size]
    alone = Query.of(query.statistic, replace(roles, columns={**roles.columns, "by": ()}))
    for group, start, more in zip(edges[is_huge], starts[is_huge], repeats[is_huge], strict=True):
        first = int(np.argmax(shown == group))
        keys: Result = {
            key.name: sample[key.slot]
            .take(pa.array([first], pa.int64(), mask=_at(missing, first)))
            .chunk(0)
            for key, (_, missing) in labels.items()
        }
        rows = sample.filter(shown == group), own.filter(groups == group)
        yield from shifted(_start(piece, alone, number, int(more) + 1, *rows, keys), int(start))
    if number:  # Whole groups get all their rows of the result at once.
        return
    rest = np.flatnonzero(~np.isin(groups, edges[is_huge]))
    for home, part in enumerate(split({"": rest}, cut.edges.searchsorted(groups[rest]), count)):
        about = {"query": query} if home == piece else {}
        yield from shifted([send(0, run_groups, rows=_packed(own.take(part[""])), **about)], home)


def _at(missing: Mask | None, row: int) -> Mask | None:
    return None if missing is None else missing[row : row + 1]


def run_groups(piece: int, inbox: Inbox) -> Iterator[Message]:
    """Report the result of whole groups, ahead of any huge group that starts in this piece."""
    (query,), table = inbox["query"], _columns(_joined(inbox.pop("rows")))
    yield report(-1, whole=(query, with_labels(query, query.run(table), table)))


def with_labels(query: Query, result: Result, table: Table) -> Result:
    """A result with the values of its keys and arms, in place of their rows."""
    return result | {
        name: table[kind.slot].take(result[name]).combine_chunks()
        for name, kind in query.schema.items()
        if isinstance(kind, Column)
    }
