"""Count pairs: slabs send their rows to bands of score, which answer with each row's wins."""

from collections.abc import Iterator

import numpy as np

from survframe.estimators.pairs import Counts
from survframe.execution.cuts import by_piece, join
from survframe.execution.influences import to_subjects
from survframe.execution.messages import Inbox, Message, report, send
from survframe.execution.slabs import KINDS, Slab, kind_of, outer_pairs, slabs_of
from survframe.kernels.arrays import Floats


def pair_slabs(piece: int, inbox: Inbox) -> Iterator[Message]:
    """Weigh the rows by time, and count the pairs within each slab."""
    (job,) = inbox["job"]
    own = slabs_of(job, join(inbox.pop("rows")), join(inbox["others"]))
    yield from (report(job.number, digest=slab.digest()) for slab in own)
    yield send(piece, scan_bands, job=job)
    if not own:
        return
    sides, growths = join([x.sides() for x in own]), [(x.number, x.growth) for x in own]
    for slot, cut in job.scores.items():
        inner, tallies = zip(*(slab.inner_pairs(slot) for slab in own), strict=True)
        scores = np.concatenate([slab.rows[slot] for slab in own])
        runs, bands = cut.place(scores)
        rows = sides | {"score": scores}
        dealt = cut.deal(rows, runs, bands, rows["kind"], ["events", "partners"])
        for band, rows_and_others in enumerate(dealt):
            yield send(band, scan_bands, **{slot: (piece, *rows_and_others)}, growths=growths)
        numbered = list(zip((slab.number for slab in own), tallies, strict=True))
        yield send(piece, scan_bands, **{f"inner {slot}": numbered})
        yield send(piece, find_influences, **{f"inner {slot}": (inner, bands)})
    yield send(piece, find_influences, slabs=[slab.unscanned() for slab in own])


def scan_bands(piece: int, inbox: Inbox) -> Iterator[Message]:
    """Count the pairs between slabs, and tell each slab how its rows fared."""
    (job,) = inbox["job"]
    target, scale = job.target, job.scale(x for some in inbox["growths"] for x in some)
    factors = kind_of(job).factors(target.measure, scale)
    yield send(piece, find_influences, job=job, factors=factors)
    for slot in job.scores if inbox["growths"] else ():
        homes, own, others = zip(*inbox.pop(slot), strict=True)
        ends = np.cumsum([len(part["kind"]) for part in own])
        rows = join([*own, *others])
        rows = kind_of(job).ordered(rows, factors[rows["kind"] // KINDS])
        is_tied = job.times.is_tied(rows["kind"] // KINDS)
        outcomes, tallies = outer_pairs(job.query.roles, target, rows, ends[-1], is_tied)
        tallies += sum(factors[slab] * x for some in inbox[f"inner {slot}"] for slab, x in some)
        yield report(job.number, **{slot: tallies})
        for home, part in zip(homes, np.split(outcomes, ends[:-1], axis=1), strict=True):
            yield send(home, find_influences, **{slot: (piece, tallies, part)})


def find_influences(piece: int, inbox: Inbox) -> Iterator[Message]:
    """Centre each row's wins on the share of all pairs that are in order."""
    (job,), (factors,) = inbox["job"], inbox["factors"]
    own: list[Slab] = inbox["slabs"][0] if inbox["slabs"] else []
    terms: list[list[Floats]] = [[] for _ in own]
    for slot in job.scores if own else ():
        _, tallies, parts = zip(*sorted(inbox[slot], key=lambda reply: reply[0]), strict=True)
        ((inner, bands),) = inbox[f"inner {slot}"]
        counts, outer = Counts(*np.sum(tallies, axis=0)[:3]), np.empty((2, len(bands)))
        outer[:, by_piece(bands)] = np.concatenate(parts, axis=1)
        ends = np.cumsum([len(slab.rows["time"]) for slab in own])
        for index, part in enumerate(np.split(outer, ends[:-1], axis=1)):
            won, pairs = part + factors[own[index].number] * inner[index]
            terms[index].append(
                own[index].by_record((won - counts.concordance * pairs) / counts.total)
            )
    found = [(slab, slab.influences(some)) for slab, some in zip(own, terms, strict=True)]
    yield from to_subjects(job, piece, found)
