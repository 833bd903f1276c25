"""A cohort in pieces gives what it gives whole. The engine here is a list."""

from datetime import timedelta

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import survframe
from survframe.accessors.arrow import ArrowSurv
from survframe.execution.pieces import Plan
from survframe.execution.routes import can_cut
from tests.frames import assert_same


class InPieces(ArrowSurv):
    def __init__(self, frame, count=5):
        super().__init__(frame.to_arrow())
        self.count = count

    def _execute(self, query, sources):
        assert can_cut(query)
        plan, table = Plan(query, self.count, fewest_rows=1), pa.table(sources)
        third = len(table) // 3
        mail = [x for rows in (table[:0], table[:third], table[third:]) for x in plan.scatter(rows)]
        chains = plan.chains(mail, lambda mail, _, task: task(reversed(mail)))
        return pl.from_arrow(pa.table(plan.result([x for chain in chains for x in chain])[1]))


def cohort(rows=400, seed=0):
    random = np.random.default_rng(seed)
    score = random.normal(size=rows)
    return pl.DataFrame(
        {
            "time": 3 * random.exponential(np.exp(-score)),
            "status": random.integers(0, 3, rows).clip(0, 1),
            "cause": random.integers(0, 3, rows),
            "score": score,
            "other": np.where(random.random(rows) < 0.1, np.nan, score + random.normal(size=rows)),
            "risk": random.random(rows).round(2),
            "late": np.where(random.random(rows) < 0.1, np.nan, random.random(rows)),
            "sampling": random.exponential(size=rows) * (random.random(rows) < 0.9),
            "count": random.integers(0, 4, rows),
            "family": random.integers(0, 60, rows),
            "arm": random.choice(["b", "a", "c", " "], rows),
            "site": random.choice(
                [1, 2, 3, 4, 5, np.nan], rows, p=np.array([1, 20, 1, 1, 1, 12]) / 36
            ),
        }
    )


time, score, row = pl.col("time"), pl.col("score"), pl.int_range(pl.len())
SHAPES = {
    "continuous": {},
    "tied": {"time": time.ceil().cast(int), "score": score.round().cast(int)},
    "constant score": {"score": 1.0, "risk": 0.5},
    "one dominant time": {"time": pl.when(row % 5 > 0).then(2.0).otherwise(time)},
    "rounding": {"time": time.ceil() * (1 + (row % 3 - 1) * 1e-15)},
    "perfect": {"score": -time},
    "all events": {"status": 1, "cause": 1},
    "no events": {"status": 0},
    "few events": {"status": row % 70 == 1},
    "few clusters": {
        "family": pl.format(
            "{}{}", row % 3, pl.when(row % 2 > 0).then(pl.lit(" ")).otherwise(pl.lit(""))
        )
    },
    "one heavy weight": {"sampling": pl.when(row % 100 == 7).then(500.0).otherwise("sampling")},
    "no scores": {"score": pl.lit(None, float), "risk": pl.lit(None, float)},
    "a bin ends early": {
        "time": pl.when(pl.col("risk") < 0.4).then(time % 1).otherwise(time),
        "status": pl.when(pl.col("risk") < 0.4).then(0).otherwise("status"),
    },
}
DESIGNS = [
    {},
    {"case_weight": "sampling", "frequency": "count"},
    {"case_weight": "sampling", "frequency": "count", "cluster": "family"},
]
TESTS = ["logrank", "gehan", "peto", "prentice", "tarone-ware", "fleming-harrington", "S/G"]
CALLS = [
    lambda surv, **x: surv.concordance(
        "time", "status", "score", weight=["n", "S", "S/G", "I"], **x
    ),
    lambda surv, **x: surv.concordance("time", "status", ["score", "other"], tau=2, **x),
    lambda surv, **x: surv.compare_concordance(
        "time", "status", "score", reference="other", weight="S/G", tau=3, **x
    ),
    lambda surv, **x: surv.auc("time", "status", "score", times=[0, 2, 3.5, 1e4], **x),
    lambda surv, **x: surv.auc("time", "cause", "score", event=1, competing=2, times=2, **x),
    lambda surv, **x: surv.compare_auc("time", "status", "score", reference="other", times=2, **x),
    lambda surv, **x: surv.brier("time", "status", "risk", times=2, **x),
    lambda surv, **x: surv.brier("time", "cause", "risk", event=1, competing=2, times=3, **x),
    lambda surv, **x: surv.brier("time", "status", {1: "risk", 2: "late"}, **x),
    lambda surv, **x: surv.kaplan_meier("time", "status", times=[0, 1, 2, 2.001, 9, 1e4], **x),
    lambda surv, **x: surv.cumulative_incidence(
        "time", "cause", event=1, competing=2, times=[2, 5, 1e4], **x
    ),
    lambda surv, **x: surv.calibration("time", "status", {2: "risk", 9: "late"}, bins=3, **x),
    lambda surv, **x: surv.calibration(
        "time", "cause", "risk", event=1, competing=2, times=3, bins=5, **x
    ),
    lambda surv, case_weight=None, cluster=None, **x: surv.rank_test(
        "time", "status", "arm", weight=TESTS, rho=1, gamma=0.5, detail=True, **x
    ),
    lambda surv, case_weight=None, cluster=None, **x: surv.rank_test(
        "time", "status", "family", tau=2, **x
    ),
]


@pytest.mark.parametrize(
    ("shape", "design"),
    [*((x, DESIGNS[2]) for x in SHAPES), *zip(SHAPES, DESIGNS[:2] * 2, strict=False)],
)
def test_pieces_give_the_result_of_the_whole(shape, design):
    frame = cohort().with_columns(**SHAPES[shape])
    for call in CALLS:
        assert_same(call(InPieces(frame), **design), call(frame.surv, **design))


@given(
    st.integers(0, 25),
    st.integers(1, 6),
    st.integers(),
    st.sampled_from(DESIGNS),
    st.sampled_from(CALLS),
)
def test_tiny_cohorts_have_the_same_notes(rows, count, seed, design, call):
    frame = cohort(rows, abs(seed)).with_columns(**SHAPES["tied"] if seed % 2 else {})
    assert_same(call(InPieces(frame, count), **design), call(frame.surv, **design))


@pytest.mark.parametrize("by", ["site", ["site", "arm"]])
def test_huge_groups_are_cut_and_the_others_run_whole(by):
    frame = cohort().with_columns(arm=pl.when(row % 9 > 0).then(pl.lit("a")).otherwise("arm"))
    for call in CALLS if by == "site" else CALLS[1:2]:
        assert_same(*(call(x, by=by, **DESIGNS[2]) for x in (InPieces(frame, 9), frame.surv)))


@pytest.mark.parametrize("rows", [0, 1, 400])
def test_a_huge_group_that_stands_for_nobody(rows):
    frame = cohort(rows).with_columns(count=(pl.col("site") != 2).cast(int))
    assert_same(*(CALLS[1](x, by="site", frequency="count") for x in (InPieces(frame), frame.surv)))


def test_durations_text_and_a_binary_outcome():
    frame = cohort().with_columns(
        days=pl.duration(days=time.ceil().cast(int)),
        state=pl.col("status").replace_strict({0: "on", 1: "Off"}),
        side=row % 2 == 0,
        padded=pl.when(row % 2 == 0).then(pl.col("arm") + " ").otherwise("arm"),
    )
    options = {"times": timedelta(days=2), "event": "off", "higher": "survival"}
    for call in (
        lambda surv: surv.auc("days", "state", "score", cluster=["family", "side"], **options),
        lambda surv: surv.auc(None, "status", "score"),
        lambda surv: surv.brier(None, "status", "risk"),
        lambda surv: surv.concordance("time", None, "score"),
        lambda surv: surv.calibration(None, "status", "risk"),
        lambda surv: surv.rank_test("days", "status", "padded", weight="peto"),
    ):
        assert_same(call(InPieces(frame)), call(frame.surv))


def test_statuses_are_checked_across_pieces():
    states = pl.when(row == 0).then(pl.lit("lost")).when(row == 1999).then(pl.lit("moved"))
    frame = cohort(2000).with_columns(status=states.otherwise(pl.lit("dead")))
    with pytest.raises(survframe.DataError, match="nothing says what"):
        InPieces(frame).concordance("time", "status", "score", event="dead")
