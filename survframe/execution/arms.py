"""A rank test in pieces. Its sums add up, once each piece knows the curve at its start."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from survframe.execution.conclusion import Concluded, counts_of
from survframe.execution.cuts import Rows, join, take
from survframe.execution.job import Job, rows_of
from survframe.execution.messages import Inbox, Message, report, send
from survframe.execution.slabs import as_cohort, past
from survframe.inputs.cohort import Cohort
from survframe.inputs.labels import read_labels
from survframe.inputs.risk_sets import RiskSets
from survframe.kernels.rank_test import compare_arms
from survframe.kernels.records import NEW_TIME
from survframe.kernels.sorting import factorize
from survframe.measures.rank_test import ArmSums, RankTest, count_arms


def send_arms(job: Job, cohort: Cohort) -> Iterator[Message]:
    (arms, by_group), rows = cohort.split("between"), rows_of(cohort, job.target)
    count_arms(cohort, by_group)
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
            test.weight_of_time(risk_sets, "prentice")[count - 1],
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
            weight = test.weight_of_time(_risk_sets(job, join([earlier, rows])), name)[2:]
            sums = ArmSums.zeros(1, arms.count)
            compare_arms(*(*risk_sets.layout, cut, *records, weight, *sums))
            yield report(job.number, **{name: (rows["between"][arms.examples], sums)})


def _risk_sets(job: Job, rows: Rows) -> RiskSets:
    return as_cohort(job.query.roles, rows | {"frequency": rows["weight"]}).risk_sets


def conclude_test(job: Job, inbox: Inbox) -> Concluded:
    """A digest has the arms and their counts, and the pieces have the sums."""
    column, (digests, labels) = job.query.roles.one("between"), zip(*inbox["arms"], strict=True)
    table, rows = {column.slot: pa.chunked_array(labels)}, join(digests)
    codes = read_labels(column, table[column.slot]).array
    cohort = replace(as_cohort(job.query.roles, rows | {column.slot: codes}), table=table)
    cohort = replace(cohort, n_missing=counts_of(inbox)["n_missing"])
    test, arms, results = job.query.statistic, cohort.split("between"), []
    assert isinstance(test, RankTest)
    ids, first = np.unique(rows["between"], return_index=True)
    arm, width = arms[0].of(first), max(arms[0].count, 1)
    for weight in test.weight:
        sums = ArmSums.zeros(1, width)
        for own, some in inbox[weight]:
            places = arm[ids.searchsorted(own)]
            pairs = (places[:, None] * width + places).ravel()
            for total, part, cells in zip(sums, some, (places, places, pairs, places), strict=True):
                total[:, cells] += part
        results.append(test.conclude(cohort, arms, weight, sums))
    return cohort, results
