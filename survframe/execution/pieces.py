"""One cohort in pieces: an exact plan for engines whose workers cannot hold all of its rows.

Rows go to slabs of time, which find their weights. A measure of pairs then sends them to bands of
score, which answer with each row's wins. The slabs turn those into influences, which are added up
by cluster. Last, the statistic's own formula runs on a digest of the rows, with these estimates.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survframe.estimators.pairs import Counts
from survframe.estimators.product_limit import ProductLimit
from survframe.estimators.sample import Sample
from survframe.estimators.scores import Predictions
from survframe.execution import slabs
from survframe.execution.assembly import Result, assemble
from survframe.execution.cuts import Cut, Rows, by_piece, digest, join, split, take
from survframe.execution.messages import Exchange, Inbox, Mail, Message, Step, deliver, opened, send
from survframe.execution.query import Query
from survframe.execution.slabs import KINDS, TALLIES, Influences, PairSlab, Slab, as_cohort
from survframe.inference.estimate import Estimate, Part, are_few, snap_rounding
from survframe.inference.metrics import METRICS
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column, decoded, is_text
from survframe.inputs.labels import one_form
from survframe.inputs.reader import COPIES, read
from survframe.inputs.time import NO_HORIZON
from survframe.kernels.arrays import Array, Floats, Mask, Matrix
from survframe.kernels.sorting import factorize
from survframe.measures.auc import Auc
from survframe.measures.base import ResultRows
from survframe.measures.brier import Brier
from survframe.measures.concordance import Concordance
from survframe.measures.kaplan_meier import CumulativeIncidence, KaplanMeier
from survframe.measures.measure import Measure, Target

MOST_PIECES = 256
"""Each piece writes to every other, so their number is bounded."""
FEWEST_ROWS = 250_000
"""Pieces smaller than this are not worth their messages."""
_SAMPLED, _PROBED = 256, 50_000


_SLABS: dict[type, type[Slab]] = {
    Concordance: slabs.ConcordanceSlab,
    Auc: slabs.AucSlab,
    Brier: slabs.MeanSlab,
    KaplanMeier: slabs.CurveSlab,
    CumulativeIncidence: slabs.CurveSlab,
}


def can_cut(query: Query) -> bool:
    statistic, roles = query.statistic, query.roles
    if type(statistic) not in _SLABS or any(map(roles.has, ("by", "strata", "start"))):
        return False
    if not isinstance(statistic, Measure):
        return bool(statistic.times)  # A whole curve is as long as the distinct times.
    if isinstance(statistic, Concordance) and (
        statistic.variance != "jackknife" or roles.coding.has_competing
    ):
        return False
    return (
        all(one.is_analytic for one in statistic.each())
        and not getattr(statistic, "controls_after", None)
        and (not roles.curves or (isinstance(statistic, Brier) and query.takes_counts))
        and all(map(_reads_alike, roles["score"] + roles["reference"]))
    )


def _reads_alike(score: Column) -> bool:
    """Whether the number that a score is read as does not depend on the other rows."""
    kind = score.type
    return kind == score.value_type and not (is_text(kind) or kind in (pa.null(), pa.uint64()))


@dataclass(frozen=True)
class Plan:
    """An engine calls `scatter` on its partitions, `chains` on that, and `result` on them all."""

    query: Query
    count: int
    fewest_rows: int = field(default_factory=lambda: FEWEST_ROWS)

    def scatter(self, table: pa.Table) -> Iterator[Message]:
        """Share out some rows evenly, and show a sample of them to every piece."""
        table = _counted(pa.table([*map(decoded, table.columns)], table.column_names))
        size = len(table)
        chosen = np.random.default_rng(size).choice(size, min(size, _SAMPLED), replace=False)
        stands_for = np.full(len(chosen), size // max(len(chosen), 1))
        if self.query.roles.coding.named:  # The rules of a status look at all of its values.
            each = pc.index_in(table["status"].unique(), table["status"].combine_chunks())
            chosen = np.append(chosen, each.to_numpy())
            stands_for = np.append(stands_for, np.zeros(len(each), np.int64))
        sample = _packed(table.take(chosen).append_column("stands_for", pa.array(stands_for)))
        for piece in range(self.count):
            start, stop = (size * place // self.count for place in (piece, piece + 1))
            yield send(piece, read_rows, rows=_packed(table[start:stop]), sample=sample)

    def chains(self, mail: Mail, exchange: Exchange[Mail]) -> Iterator[Mail]:
        """The last messages for each row of the result."""
        steps: list[tuple[Step, int]] = [(scan_slabs, self.count)]
        if issubclass(_SLABS[type(self.query.statistic)], PairSlab):
            steps += [(scan_bands, self.count), (find_influences, self.count)]
        steps.append((add_up_subjects, self.count if self.query.roles.has("cluster") else 1))
        for number in range(len(_targets(self.query))):
            sent = exchange(mail, self.count, partial(deliver, read_rows, (self, number)))
            for step, count in steps:
                sent = exchange(sent, count, partial(deliver, step, ()))
            yield sent

    @staticmethod
    def result(messages: Iterable[Message]) -> tuple[Query, Result]:
        """The result, and the query with the types that the columns turned out to have."""
        bodies: dict[int, list[bytes]] = defaultdict(list)
        for message in messages:
            bodies[message.piece].append(message.body)
        inboxes = [opened(bodies[number]) for number in sorted(bodies)]
        query = inboxes[0]["job"][0].query
        with np.errstate(all="ignore"):
            cohorts, rows = zip(*map(conclude, inboxes), strict=True)
            return query, assemble(query.schema, cohorts[0], [*chain(*rows)])


@dataclass(frozen=True)
class Job:
    """What every piece knows of one row of the result."""

    query: Query
    number: int
    times: Cut
    scores: dict[str, Cut]

    @property
    def target(self) -> Target:
        return _targets(self.query)[self.number]

    @property
    def kind(self) -> Any:
        return _SLABS[type(self.query.statistic)]

    @property
    def pieces(self) -> range:
        return range(self.times.count)

    def scale(self, growths: Iterable[tuple[int, float]]) -> Floats:
        """1 / G at the start of each slab."""
        factors = np.ones(2 * self.times.count)
        for slab, growth in growths:
            factors[slab + 1] = growth
        return factors.cumprod()


def _targets(query: Query) -> list[Target]:
    measure: Any = query.statistic
    if not isinstance(measure, Measure):
        return [Target(measure, NO_HORIZON, ())]
    return [target for models in query.roles.models for target in measure.targets(models)]


def _counted(table: pa.Table) -> pa.Table:
    """Merge identical rows, if the first rows show that there are some."""

    def merged(rows: pa.Table) -> pa.Table:
        counted = rows.group_by(rows.column_names, use_threads=False).aggregate([([], "count_all")])
        return counted.rename_columns({"count_all": COPIES})

    first = table[:_PROBED]
    return merged(table) if len(merged(first)) < 0.9 * len(first) else table


def _packed(table: pa.Table) -> bytes:
    """A pickled slice would hold the whole of its table."""
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as stream:
        stream.write_table(table)
    return bytes(sink.getvalue())


def _unpacked(parts: Iterable[bytes]) -> list[pa.Table]:
    return [pa.ipc.open_stream(part).read_all() for part in parts]


def _columns(tables: Sequence[pa.Table]) -> dict[str, pa.ChunkedArray]:
    """Join tables in the types that hold them all. An empty one has no say."""
    table = pa.concat_tables([*filter(len, tables)] or tables[:1], promote_options="permissive")
    columns = dict(zip(table.column_names, table.columns, strict=True))
    return columns | ({COPIES: table[COPIES].fill_null(1)} if COPIES in columns else {})


def read_rows(piece: int, inbox: Inbox, plan: Plan, number: int) -> Iterator[Message]:
    """Agree on types and cuts from the sample, and send each row to its slab."""
    shown = _columns(_unpacked(inbox["sample"]))
    query = plan.query.retyped(shown)
    target, roles = _targets(query)[number], query.roles

    def usable(table: dict[str, pa.ChunkedArray]) -> Cohort:
        return read(roles, table, query.statistic.horizons)[1].complete_cases(*target.columns)

    sample, stands_for = usable(shown).positive_weight, shown.pop("stands_for").to_numpy()
    count = int(np.clip(stands_for.sum() // plan.fewest_rows, 1, plan.count))
    stands_for, risk_sets = stands_for[sample.selection], sample.risk_sets
    times = Cut.of(risk_sets.time, stands_for[risk_sets.order], count)
    scores = {x.slot: Cut.of(sample[x], stands_for, count) for x in target.columns}
    job = Job(query, number, times, scores)

    own = _columns(_unpacked(inbox["rows"]))
    cohort = usable({x: own[x].cast(shown[x].type, safe=False) for x in own})
    yield send(number, conclude, counts=cohort.counts, **({} if piece else {"job": job}))
    rows = _rows(cohort.positive_weight, scores)
    rows["time"] = times.snap(rows["time"], roles.scale)
    dealt = times.deal(rows, *times.place(rows["time"]), "status", ["weight"])
    for index, (own_rows, others) in enumerate(dealt):
        yield send(index, scan_slabs, rows=own_rows, others=others)
    if piece < count:
        yield send(piece, scan_slabs, job=job)


def _rows(cohort: Cohort, slots: Iterable[str]) -> Rows:
    rows = {slot: cohort[slot] for slot in ("time", "status", *slots)}
    for name, values in (("weight", cohort.weight), ("frequency", cohort.frequency)):
        rows[name] = values if len(values) else np.ones(len(cohort))
    return rows | ({"cluster": _cluster_ids(cohort)} if cohort.roles.has("cluster") else {})


def _cluster_ids(cohort: Cohort) -> Array:
    """A number for each cluster that is the same in every piece: its own, or else a hash."""
    columns = cohort.roles["cluster"]
    if not len(cohort) or (len(columns) == 1 and pa.types.is_signed_integer(columns[0].type)):
        return cohort[columns[0]].astype(np.int64)
    clusters = cohort.clusters[0]
    examples = cohort.places(clusters.examples)
    labels = zip(*(cohort.table[x.slot].take(examples).to_pylist() for x in columns), strict=True)
    hashes = b"".join(
        hashlib.blake2b(repr([*map(_spelling, label)]).encode(), digest_size=8).digest()
        for label in labels
    )
    return np.frombuffer(hashes, np.int64)[clusters.of(np.arange(len(cohort)))]


def _spelling(label: object) -> object:
    if isinstance(label, float):
        return label + 0.0
    return one_form(label) if isinstance(label, str) else label


def _slabs(job: Job, inbox: Inbox) -> list[Any]:
    rows, others = join(inbox.pop("rows")), join(inbox["others"])
    runs, other_runs = (job.times.place(part["time"])[0] for part in (rows, others))
    return [
        job.kind(
            job.query.roles,
            job.target,
            int(run),
            bool(job.times.is_tied(int(run))),
            take(rows, runs == run),
            take(others, other_runs == run),
            rows["weight"][runs > run].sum() + others["weight"][other_runs > run].sum(),
        )
        for run in np.flatnonzero(np.bincount(runs))
    ]


def scan_slabs(piece: int, inbox: Inbox) -> Iterator[Message]:
    """Weigh the rows by time, and count the pairs within each slab."""
    (job,) = inbox["job"]
    own = _slabs(job, inbox)
    for slab in own:
        rows = slab.rows | {"time": slab.by_row(slab.cohort.risk_sets.time)}
        yield send(job.number, conclude, digest=join(digest(rows, job.target.measure.horizons)))
    if not issubclass(job.kind, PairSlab):
        found = [(x, x.influences(x.terms())._replace(growth=x.growth)) for x in own]
        yield from _to_subjects(job, piece, found)
        return
    yield send(piece, scan_bands, job=job)
    if not own:
        return
    sides, growths = join([x.sides() for x in own]), [(x.number, x.growth) for x in own]
    for slot, cut in job.scores.items():
        inner, tallies = zip(*(slab.inner_pairs(slot) for slab in own), strict=True)
        scores = np.concatenate([slab.rows[slot] for slab in own])
        runs, bands = cut.place(scores)
        dealt = cut.deal(sides | {"score": scores}, runs, bands, "kind", ["events", "partners"])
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
    factors = job.kind.factors(target.measure, scale)
    yield send(piece, find_influences, job=job, factors=factors)
    for slot in job.scores if inbox["growths"] else ():
        homes, own, others = zip(*inbox.pop(slot), strict=True)
        ends = np.cumsum([len(part["kind"]) for part in own])
        rows = join([*own, *others])
        rows = job.kind.ordered(rows, factors[rows["kind"] // KINDS])
        is_tied = job.times.is_tied(rows["kind"] // KINDS)
        outcomes, tallies = slabs.outer_pairs(job.query.roles, target, rows, ends[-1], is_tied)
        tallies += sum(factors[slab] * x for some in inbox[f"inner {slot}"] for slab, x in some)
        yield send(job.number, conclude, **{slot: tallies})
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
    yield from _to_subjects(job, piece, found)


def _to_subjects(job: Job, piece: int, found: list[tuple[Slab, Influences]]) -> Iterator[Message]:
    """Send influences to their clusters. Without any, a few rows have the same sums of products."""
    has_clusters = job.query.roles.has("cluster")
    if has_clusters or not piece:
        yield send(piece, add_up_subjects, job=job)
    for slab, influences in found:
        size, columns = slab.rows["frequency"], influences.columns.T
        if has_clusters:
            rows = {"columns": columns, "size": size, "cluster": slab.rows["cluster"]}
            mixed = rows["cluster"].view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
            parts = split(rows, mixed.view(np.int64) % len(job.pieces), len(job.pieces))
        else:
            parts = [{"columns": _reduced(columns / np.sqrt(size)[:, None])}]
        summary = influences._replace(columns=np.zeros((0, 0)))
        for index, part in enumerate(parts):
            yield send(index, add_up_subjects, slab=(summary, slab.rows["weight"].sum(), part))


def _reduced(rows: Matrix) -> Matrix:
    """No more rows than columns, with the same sums of products."""
    return np.asarray(np.linalg.qr(np.nan_to_num(rows), mode="r")) if len(rows) else rows


def add_up_subjects(piece: int, inbox: Inbox) -> Iterator[Message]:
    """Complete the influences with what the other slabs found, and add them up by cluster."""
    (job,) = inbox["job"]
    if not inbox["slab"]:
        return
    summaries, weights, parts = zip(*inbox["slab"], strict=True)
    scale, size = job.scale((x.slab, x.growth) for x in summaries), sum(weights)
    totals, drifts = np.zeros((2, len(scale), len(summaries[0].totals)))
    for x in summaries:
        totals[x.slab] += scale[x.slab] * x.totals
    later = totals[:0:-1].cumsum(axis=0)[::-1]
    for x in summaries:  # Pieces that share a slab agree on this, as its rows tie.
        drifts[x.slab + 1] = scale[x.slab] * x.drift[:-1] + later[x.slab] * x.drift[-1]
    means = totals.sum(axis=0) / size
    drifts, unit = drifts.cumsum(axis=0) - (0 if job.kind.is_centred else means), np.eye(len(means))
    influence = np.concatenate(
        [
            part["columns"] @ np.vstack([scale[x.slab] * unit, later[x.slab], drifts[x.slab]])
            for x, part in zip(summaries, parts, strict=True)
        ]
    ) / (1 if issubclass(job.kind, PairSlab) else size)
    if job.query.roles.has("cluster") and len(influence):
        rows = join(parts, ["cluster", "size"])
        clusters = factorize(rows["cluster"])
        influence = np.stack([clusters.sum(x.copy()) for x in influence.T], axis=1)
        sizes = clusters.sum(rows["size"])
        yield send(job.number, conclude, clusters=[clusters.count, sizes.sum(), sizes @ sizes])
    yield send(job.number, conclude, influence=_reduced(influence), means=means)


@dataclass(frozen=True, eq=False)
class _Known(Sample):
    """A digest, whose estimates are in turn those of the rows that it stands for."""

    known: Iterator[Estimate] = field(default_factory=lambda: iter(()))

    def estimate(
        self, value: Floats, values: Array, influence_of: Callable[[Array], Floats] | None = None
    ) -> Estimate:
        return next(self.known, Estimate(value, (Part(1.0, np.zeros(1)),)))


def conclude(inbox: Inbox) -> tuple[Cohort, Sequence[ResultRows]]:
    """Run the statistic on the digest, for its formula, counts and notes."""
    (job,) = inbox["job"]
    counts = {x: np.sum([each[x] for each in inbox["counts"]], axis=0) for x in inbox["counts"][0]}
    cohort = replace(_digested(job, inbox["digest"]), n_missing=counts["n_missing"])
    tallies = [sum(inbox[slot], np.zeros(len(TALLIES)))[:, None] for slot in job.scores]
    known = _estimates(job, inbox, tallies)
    subjects, *sizes = np.sum(inbox["clusters"] or [[cohort.n[0], 0, 0]], axis=0)[:, None]
    measure, horizon, models = job.target
    if isinstance(measure, KaplanMeier):
        return cohort, _curve(measure, cohort, known, are_few(*sizes))
    each = len(known) // len(models)
    settings = [
        measure.setting(_Known(cohort, known=iter(known[i * each : (i + 1) * each])), horizon)
        for i in range(len(models))
    ]
    predictions = [Predictions(cohort, model) for model in models]
    judged: Any = (
        measure.compare(settings, predictions)
        if len(models) > 1
        else measure.judge(settings[0], predictions[0])
    )
    columns = {**settings[0].counts, **judged, **dict(zip(TALLIES, tallies[0], strict=True))}
    for name, estimate in judged.items():
        if isinstance(estimate, Estimate):
            se = estimate.error()
            if METRICS[name].sample_variance:
                se = se * np.sqrt(np.where(subjects > 1, subjects / (subjects - 1), 0.0))
            columns[name] = estimate.with_error(se).noting_few(are_few(*sizes))
    rows = ResultRows(measure.label(job.target) | counts | columns)
    return cohort, measure.rows_of(models, [rows])


def _curve(
    statistic: KaplanMeier, cohort: Cohort, risks: list[Estimate], few: Mask
) -> list[ResultRows]:
    """Read the digest's curve, once it has the true values at the horizons."""
    curve = ProductLimit.of(cohort, of_incidence=statistic.of_incidence)
    for horizon, risk in zip(statistic.times, risks, strict=False):
        last = curve.records.searchsorted(cohort.risk_sets.until(horizon)).item() - 1
        # If everyone has had the event, the digest says so without rounding.
        if last >= 0 and curve.estimate[last] != statistic.of_incidence:
            curve.estimate[last : last + 1] = (
                risk.value if statistic.of_incidence else 1 - risk.value
            )
            curve.se[last : last + 1] = risk.error()
    return statistic.at_horizons(cohort, curve, few)


def _digested(job: Job, parts: list[Rows]) -> Cohort:
    none = dict.fromkeys(("time", "weight", "frequency", "cluster", *job.scores), np.zeros(0))
    rows = join(parts) if parts else none | {"status": np.zeros(0, np.int8)}
    return as_cohort(job.query.roles, rows | {"case_weight": rows["weight"] / rows["frequency"]})


def _estimates(job: Job, inbox: Inbox, tallies: list[Matrix]) -> list[Estimate]:
    """The estimates, with errors from independent sources that they share."""
    if not inbox["influence"]:
        return []
    loadings, values = _reduced(np.concatenate(inbox["influence"])), inbox["means"][0][:, None]
    if issubclass(job.kind, PairSlab):
        values = [Counts(*some[:3]).concordance for some in tallies]
    sources = [np.ones(1) for _ in loadings]
    return [
        Estimate(snap_rounding(value), tuple(map(Part, slopes, sources)))
        for value, slopes in zip(values, loadings.T, strict=True)
    ]
