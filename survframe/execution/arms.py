"""A rank test in pieces. Its sums add up, once each piece knows the curve at its start."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy import special

from survframe.execution.conclusion import Concluded, counts_of
from survframe.execution.cuts import Rows, join, take
from survframe.execution.job import Job, rows_of
from survframe.execution.messages import Inbox, Message, report, send
from survframe.execution.slabs import as_cohort, past
from survframe.inference.reasons import no_events, note
from survframe.inputs.cohort import Cohort
from survframe.inputs.labels import read_labels
from survframe.inputs.risk_sets import RiskSets
from survframe.kernels.rank_test import compare_arms
from survframe.kernels.records import NEW_TIME
from survframe.kernels.sorting import factorize
from survframe.measures.rank_test import _count_arms, _covariance, _tempered, _test


def send_arms(job: Job, cohort: Cohort) -> Iterator[Message]:
    (arms, by_group), rows = cohort.split("between"), rows_of(cohort, job.target)
    _count_arms(cohort, by_group)
    arm = arms.of(np.arange(len(cohort)))
    yield from job.to_slabs(follow_curves, rows, arm)
    kinds = factorize(2 * arm.astype(np.int64) + rows["status"])
    digest = take(rows, kinds.examples) | {"frequency": kinds.sum(rows["frequency"])}
    labels = cohort.table[cohort.roles.one("between").slot].take(cohort.places(kinds.examples))
    yield report(job.number, arms=(digest, labels.combine_chunks()))


def follow_curves(piece: int, inbox: Inbox) -> Iterator[Message]:
    """Tell every piece how far the curves fall in this one. A shared time is the first piece's."""
    (job,) = inbox["job"]
    rows = join([*inbox.pop("rows"), *inbox["others"]], ["time", "status", "weight", "between"])
    home, size = job.times.edges.searchsorted(rows["time"]), rows["weight"].sum()
    rows, count = take(rows, home >= piece), np.count_nonzero(home == piece)
    if not count:
        return
    test, risk_sets = job.query.statistic, _risk_sets(job, rows)
    if count < len(risk_sets):
        falls = (
            risk_sets.survival_before()[count],
            test._weight_of_time(risk_sets, "prentice")[count - 1],
        )
        yield from (send(x, score_arms, falls=falls) for x in job.pieces[piece + 1 :])
    rows = take(rows, risk_sets.order) | {"time": (risk_sets.run_starts[:-1] == NEW_TIME).cumsum()}
    cut = np.minimum(risk_sets.until(test.tau), count)
    yield send(piece, score_arms, own=(job, rows, size, cut))


def score_arms(piece: int, inbox: Inbox) -> Iterator[Message]:
    for job, rows, size, cut in inbox["own"]:
        test, risk_sets = job.query.statistic, _risk_sets(job, rows)
        arms, at_risk = factorize(rows["between"]), risk_sets.size[0]
        survival, modified = np.prod([(1.0, 1.0), *inbox["falls"]], axis=0)
        arm = risk_sets.arrange(arms.codes)
        records = (risk_sets.run_starts, risk_sets.status, arm, risk_sets.weight)
        for name in test.weight:
            share, left = (modified, at_risk + 1) if name == "prentice" else (survival, at_risk)
            earlier = past(size, at_risk, left / share - left)
            weight = test._weight_of_time(_risk_sets(job, join([earlier, rows])), name)[2:]
            observed, expected, magnitude = sums = np.zeros((3, 1, arms.count))
            overlap = np.zeros((1, arms.count**2))
            compare_arms(
                *(*risk_sets.layout, cut, *records, weight, observed, expected, overlap, magnitude)
            )
            yield report(job.number, **{name: (rows["between"][arms.examples], sums, overlap)})


def _risk_sets(job: Job, rows: Rows) -> RiskSets:
    return as_cohort(job.query.roles, rows | {"frequency": rows["weight"]}).risk_sets


def conclude_test(job: Job, inbox: Inbox) -> Concluded:
    """The test of a digest has the arms and their counts. It is given the true sums."""
    column, (digests, labels) = job.query.roles.one("between"), zip(*inbox["arms"], strict=True)
    table, rows = {column.slot: pa.chunked_array(labels)}, join(digests)
    codes = read_labels(column, table[column.slot]).array
    cohort = replace(as_cohort(job.query.roles, rows | {column.slot: codes}), table=table)
    arms, results = cohort.split("between")[0], []
    ids, first = np.unique(rows["between"], return_index=True)
    arm, width = arms.of(first), max(arms.count, 1)
    for result in job.target.measure.compute(cohort):
        sums, overlap = np.zeros((3, 1, width)), np.zeros((width, width))
        for own, some, shared in inbox[result.columns["weight"]]:
            places = arm[ids.searchsorted(own)]
            sums[..., places] += some
            overlap[np.ix_(places, places)] += shared.reshape(len(own), -1)
        observed, expected, magnitude = sums
        covariance = _covariance(overlap, width)
        statistic, df = _test(observed - expected, covariance, magnitude)
        tempered = _tempered(statistic, observed, expected, covariance, magnitude)
        reasons = (
            *no_events(cohort),
            (np.array([width < 2]), "only one arm"),
            (df == 0, "no event that counts has two arms at risk"),
        )
        found = {
            "statistic": statistic,
            "df": df,
            "p_value": special.chdtrc(df, tempered),
            "note": note(*reasons),
            "observed": observed[0, : arms.count],
            "expected": expected[0, : arms.count],
            "n_missing": counts_of(inbox)["n_missing"],
        }
        columns, points = (
            {name: found.get(name, values) for name, values in part.items()}
            for part in (result.columns, result.points)
        )
        results.append(replace(result, columns=columns, points=points))
    return cohort, results
