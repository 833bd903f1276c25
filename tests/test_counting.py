"""Long columns of few values are counted and not sorted. That must change no result."""

import numpy as np
import polars as pl
import pytest

from survframe.inputs import merging, time_order
from survframe.kernels import counting, sorting
from tests.calls import EVERY, call, cohort
from tests.frames import assert_same
from tests.slow.designs import study
from tests.test_designs import DESIGNS, status_of

ROWS = 2 * counting.FEWEST_ROWS + 9_000
RANDOM = np.random.default_rng(0)
GRADED = cohort(ROWS).with_columns(pl.col("time") // 4 + 1, pl.col("score").round())
# A tenth of the scores tie, some of them at 0 and -0.
NOISE = RANDOM.normal(size=ROWS)
DAYS = study(ROWS, days=40).with_columns(
    score=np.where(RANDOM.random(ROWS) < 0.1, NOISE.round(1), NOISE)
)


@pytest.fixture
def both_ways(monkeypatch):
    def compare(run):
        counted = run()
        for module in (counting, sorting, time_order, merging):
            monkeypatch.setattr(module, "FEWEST_ROWS", 10**9)
        assert_same(counted, run(), 1e-6)

    return compare


@pytest.mark.parametrize("method", EVERY)
def test_every_method(both_ways, method):
    both_ways(lambda: call(GRADED.surv, method, by=pl.col("site") == "north"))


@pytest.mark.parametrize("options", [{}, *DESIGNS.values(), {"frequency": "weight"}], ids=str)
@pytest.mark.parametrize("score", ["score", "other"])
def test_concordance(both_ways, options, score):
    options = {"weight": ["n", "S/G"], "variance": "full", "cluster": False, "tau": 30} | options
    both_ways(lambda: DAYS.surv.concordance("time", status_of(options), score, **options))


@pytest.mark.parametrize(
    "time",
    [
        pl.col("time") / 30.44,
        pl.duration(days="time"),
        (pl.col("time") - 1.0)
        * pl.when(pl.col("time") == 1).then(pl.col("score").sign()).otherwise(1),
        pl.col("time") * (1 + 1e-13 * pl.col("stratum")),
        pl.when(pl.int_range(pl.len()) > ROWS // 2).then(pl.col("score").abs()).otherwise("time"),
    ],
    ids=["months", "durations", "both zeros", "near ties", "tied only at first"],
)
@pytest.mark.parametrize("method", ["kaplan_meier", "concordance"])
def test_times_of_any_kind(both_ways, time, method):
    columns = ["score"] * (method == "concordance")
    both_ways(lambda: getattr(DAYS.surv, method)(time, "status", *columns))


def test_merged_rows_keep_their_keys_gaps_and_counts(both_ways):
    frame = GRADED.with_columns(
        pl.when(pl.col("subject") % 50 > 0).then(pl.col("time", "status")),
        count=pl.when(pl.col("subject") % 7 > 0).then(
            pl.col("count") * (pl.col("site") != "quiet")
        ),
    )
    both_ways(
        lambda: frame.surv.rank_test(
            "time", "status", "arm", by="site", frequency="count", detail=True
        )
    )


def test_a_tally_keeps_every_value_apart():
    values = RANDOM.integers(-(2**62), 2**62, 30_000).repeat(2)
    found = counting.tally(values, 10**6)
    assert (found.values[found.places[found.codes]] == values).all()
    assert counting.tally(values, 29_999) is None
