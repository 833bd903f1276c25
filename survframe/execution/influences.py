"""Add up the slabs' sums, and their rows' influences by subject."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from survframe.execution.cuts import Rows, join, split
from survframe.execution.job import Job
from survframe.execution.messages import Inbox, Message, report, send
from survframe.execution.slabs import Influences, PairSlab, Slab, kind_of, slabs_of
from survframe.kernels.arrays import Matrix
from survframe.kernels.sorting import factorize

Found = tuple[Slab, Influences]


def scan_slabs(piece: int, inbox: Inbox) -> Iterator[Message]:
    """Find the sums that need no pairs."""
    (job,) = inbox["job"]
    own = slabs_of(job, join(inbox.pop("rows")), join(inbox["others"]))
    yield from (report(job.number, digest=slab.digest()) for slab in own)
    yield from to_subjects(job, piece, [scanned(slab) for slab in own])


def scanned(slab: Slab, bin: int = 0) -> Found:
    return slab, slab.influences(slab.terms())._replace(growth=slab.growth, bin=bin)


def to_subjects(job: Job, piece: int, found: list[Found]) -> Iterator[Message]:
    """Send influences to their clusters. Without any, a few rows have the same sums of products."""
    has_clusters = job.query.roles.has("cluster")
    if has_clusters or not piece:
        yield send(piece, add_up_subjects, job=job)
    sent: dict[int, list[Any]] = defaultdict(list)
    for slab, influences in found:
        size, columns = slab.rows["frequency"], influences.columns.T
        if has_clusters:
            rows = {"columns": columns, "size": size, "cluster": slab.rows["cluster"]}
            mixed = rows["cluster"].view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
            parts = split(rows, mixed.view(np.int64) % len(job.pieces), len(job.pieces))
        else:
            parts = [{"columns": reduced(columns / np.sqrt(size)[:, None])}]
        summary = influences._replace(columns=np.zeros((0, 0))), slab.rows["weight"].sum()
        for index, part in enumerate(parts):
            sent[index].append((*summary, part))
    yield from (send(index, add_up_subjects, slabs=some) for index, some in sent.items())


def reduced(rows: Matrix) -> Matrix:
    """No more rows than columns, with the same sums of products."""
    return np.asarray(np.linalg.qr(np.nan_to_num(rows), mode="r")) if len(rows) else rows


def add_up_subjects(piece: int, inbox: Inbox) -> Iterator[Message]:
    """Complete the influences with what the other slabs found, and add them up by cluster."""
    (job,) = inbox["job"]
    bins: dict[int, list[Any]] = defaultdict(list)
    for slab in (slab for some in inbox.pop("slabs", ()) for slab in some):
        bins[slab[0].bin].append(slab)
    for number, slabs in bins.items():
        sums = _sums(job, *zip(*slabs, strict=True))
        yield report(job.number, **{f"{name} {number}": x for name, x in sums.items()})


def _sums(
    job: Job, summaries: Sequence[Influences], weights: Sequence[float], parts: Sequence[Rows]
) -> dict[str, object]:
    scale, size = job.scale((x.slab, x.growth) for x in summaries), sum(weights)
    totals, drifts = np.zeros((2, len(scale), len(summaries[0].totals)))
    for x in summaries:
        totals[x.slab] += scale[x.slab] * x.totals
    later = totals[:0:-1].cumsum(axis=0)[::-1]
    for x in summaries:  # Pieces that share a slab agree on this, as its rows tie.
        drifts[x.slab + 1] = scale[x.slab] * x.drift[:-1] + later[x.slab] * x.drift[-1]
    means = totals.sum(axis=0) / size
    drifts, unit = (
        drifts.cumsum(axis=0) - (0 if kind_of(job).is_centred else means),
        np.eye(len(means)),
    )
    influence = np.concatenate(
        [
            part["columns"] @ np.vstack([scale[x.slab] * unit, later[x.slab], drifts[x.slab]])
            for x, part in zip(summaries, parts, strict=True)
        ]
    ) / (1 if issubclass(kind_of(job), PairSlab) else size)
    sums: dict[str, object] = {"means": means}
    if job.query.roles.has("cluster") and len(influence):
        rows = join(parts, ["cluster", "size"])
        clusters = factorize(rows["cluster"])
        influence = np.stack([clusters.sum(x.copy()) for x in influence.T], axis=1)
        sizes = clusters.sum(rows["size"])
        sums["clusters"] = [clusters.count, sizes.sum(), sizes @ sizes]
    return sums | {"influence": reduced(influence)}
