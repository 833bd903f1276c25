"""Calibration in pieces. Bands of risk find each row's bin, and slabs of time each bin's curve."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from survframe.estimators.early_ends import flag_early_ends, with_any_event
from survframe.estimators.sample import Sample
from survframe.execution.conclusion import Concluded, counts_of, digested, estimates
from survframe.execution.cuts import Rows, join, split
from survframe.execution.influences import scanned, to_subjects
from survframe.execution.job import Job, rows_of
from survframe.execution.messages import Inbox, Message, report, send
from survframe.execution.slabs import Slab, as_cohort, past, slabs_of
from survframe.inference.estimate import Estimate, are_few, side_by_side
from survframe.inference.reasons import no_rows, not_followed, note
from survframe.inputs.cohort import Cohort
from survframe.inputs.distinct import DistinctScores
from survframe.inputs.time import BINARY
from survframe.kernels.partition import Partition
from survframe.kernels.records import CENSORED
from survframe.kernels.segments import Segments
from survframe.kernels.sorting import factorize
from survframe.measures.base import ResultRows

MOST_BINS = 100
"""Every slab scans every bin."""


def send_risks(job: Job, cohort: Cohort) -> Iterator[Message]:
    rows, cut = rows_of(cohort, job.target), job.scores["risk"]
    has_weights = cohort.roles.has("case_weight")
    rows["case_weight"] = cohort["case_weight"] if has_weights else np.ones(len(cohort))
    least = rows["case_weight"].min(initial=np.inf)
    yield report(job.number, heaviest=rows["case_weight"].max(initial=0))
    for band, own in enumerate(split(rows, cut.place(rows["risk"])[1], cut.count)):
        yield send(band, weigh_bands, rows=own, least=least)


def weigh_bands(piece: int, inbox: Inbox) -> Iterator[Message]:
    """Tell every band how many times the rows of this one count towards the quantiles."""
    (job,), rows = inbox["job"], join(inbox.pop("rows"))
    least = {"time": 0, "case_weight": min(inbox["least"]), "frequency": 1}
    weights = {name: np.append(rows[name], value) for name, value in least.items()}
    repeats = as_cohort(job.query.roles, weights).repeats[:-1]
    masses = np.bincount(job.scores["risk"].place(rows["risk"])[0], repeats, 2 * len(job.pieces))
    yield from (send(band, find_bins, masses=masses) for band in job.pieces)
    del rows["case_weight"]
    yield send(piece, find_bins, job=job, rows=rows, repeats=repeats)


def find_bins(piece: int, inbox: Inbox) -> Iterator[Message]:
    """A risk is past each quantile whose place is below it. Some bins stay empty."""
    (job,), (rows,), masses = inbox["job"], inbox.pop("rows"), np.sum(inbox["masses"], axis=0)
    n, bins = masses.sum().round(6), np.zeros(0, np.int16)
    if len(rows["risk"]):
        count = int(min(job.target.measure.bins, n))
        levels = DistinctScores.of(rows["risk"], Partition.whole(len(rows["risk"])))
        runs, mass = job.scores["risk"].place(levels.values)[0], levels.mass(inbox["repeats"][0])
        by_run = Segments.of_sizes(np.bincount(runs))
        below = np.append(0, masses.cumsum())[runs] + by_run.shift(by_run.cumsum(mass), 0.0)
        places = np.floor(np.arange(1, count) * (n - 1) / count) + 1e-6  # For rounding.
        bins = places.searchsorted(below).astype(np.int16)[levels.of_row]
    yield from job.to_slabs(scan_bins, rows | {"bin": bins}, bins)
    yield send(piece, scan_bins, job=job)


def scan_bins(piece: int, inbox: Inbox) -> Iterator[Message]:
    (job,), rows, others = inbox["job"], join(inbox.pop("rows")), join(inbox["others"])
    yield report(job.number, survival=_survival(slabs_of(job, rows, others)))
    found, bins = [], (split(x, x["bin"], MOST_BINS) for x in (rows, others))
    for number, (own, its_others) in enumerate(zip(*bins, strict=True)):
        if slabs := slabs_of(job, own, its_others):
            found += [scanned(slab, number) for slab in slabs]
            sums = {"risk": own["risk"] @ own["weight"], "survival": _survival(slabs)}
            digest = join([slab.digest() for slab in slabs])
            yield report(job.number, digest=digest, **{f"{x} {number}": sums[x] for x in sums})
    yield from to_subjects(job, piece, found)


def _survival(slabs: list[Slab]) -> dict[int, float]:
    """The share that each slab leaves free of any event by the horizon."""
    return {
        x.number: 1 - Sample(with_any_event(x.cohort)).incidence(x.target.horizon).value.item()
        for x in slabs
    }


def _product(shares: Iterable[dict[int, float]]) -> float:
    """Pieces that share a slab count it once."""
    return float(np.prod([*{slab: x for some in shares for slab, x in some.items()}.values()]))


def conclude_bins(job: Job, inbox: Inbox) -> Concluded:
    cohort, (measure, horizon, models) = digested(job, inbox), job.target
    columns = measure.label(job.target) | counts_of(inbox) | {"note": note(no_rows(cohort))}
    bins = factorize(cohort["bin"].astype(np.int64))
    listing = Segments.of_sizes(np.array([bins.count]))
    if not bins.count:
        return cohort, [
            ResultRows(columns, listing, dict.fromkeys(("bin", "size"), listing.places()))
        ]
    binned, numbers = replace(cohort, groups=bins), cohort["bin"][bins.examples]
    size, (ended, why) = binned.risk_sets.size, not_followed(cohort, horizon)
    observed = side_by_side([_observed(job, inbox, number) for number in numbers])
    left = size * [_product(inbox[f"survival {number}"]) for number in numbers]
    points = {
        "bin": listing.places() + 1,
        "size": binned.n,
        "predicted": np.array([sum(inbox[f"risk {number}"]) for number in numbers]) / size,
        "observed": flag_early_ends(
            observed.null_where((listing.spread(ended), why)),
            Sample(_censored_alike(job, cohort, inbox)).at(BINARY),
            listing,
            ~binned.risk_sets.knows(horizon),
            lambda: left,
        ),
    }
    return cohort, measure.rows_of(models, [ResultRows(columns, listing, points)])


def _observed(job: Job, inbox: Inbox, number: int) -> Estimate:
    (risk,) = estimates(job, inbox, number=number)
    _, *sizes = np.sum(inbox[f"clusters {number}"] or [[0, 0, 0]], axis=0)[:, None]
    return risk.with_error(risk.error()).noting_few(are_few(*sizes))


def _censored_alike(job: Job, digest: Cohort, inbox: Inbox) -> Cohort:
    """Three rows that have, at time 1, the G that the cohort has at the horizon."""
    risk_sets, survival = digest.risk_sets, _product(inbox["survival"])
    passing = risk_sets.record_at(risk_sets.at_risk(), risk_sets.passing(job.target.horizon), 0.0)
    last: Rows = {
        "time": np.ones(1, np.int64),
        "status": np.array([CENSORED], np.int8),
        "weight": passing,
    }
    events = passing[0] / survival - passing[0] if survival else 0.0
    rows = join([past(risk_sets.size[0], passing[0], events), last])
    heaviest = np.full(3, max(inbox["heaviest"]))
    weights = {"case_weight": heaviest, "frequency": rows["weight"] / heaviest}
    return as_cohort(job.query.roles, rows | weights)
