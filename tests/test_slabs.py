"""Long scans are cut into slabs, which threads share. That must change no result."""

import threading

import numpy as np
import polars as pl
import pytest

from survframe.inputs import time_order
from survframe.kernels import columns, segments, threads
from survframe.kernels.threads import in_parallel
from tests.calls import EVERY, call, cohort
from tests.frames import assert_same
from tests.slow.designs import study
from tests.test_designs import DESIGNS, status_of

RANDOM = np.random.default_rng(0)
STUDY = study(900, days=150).with_columns(
    tied=pl.col("score").round(1),
    mostly_zero=pl.col("score").clip(1),
    exact=pl.col("time") + RANDOM.random(900),
    nearly=pl.col("time") * (1 + 1e-12 * RANDOM.integers(0, 9, 900)),
    dominant=pl.col("time").clip(100),
)


@pytest.fixture
def both_ways(monkeypatch):
    def compare(run):
        whole = run()
        monkeypatch.setattr(segments, "SLAB_ROWS", 23)
        monkeypatch.setattr(segments, "_LONG_SUM", 100)
        monkeypatch.setattr(time_order, "_LONG", 0)
        monkeypatch.setattr(columns, "_LONG", 0)
        monkeypatch.setattr(threads, "_ROWS_WORTH_A_THREAD", 5)
        monkeypatch.setenv("SURVFRAME_THREADS", "5")
        shared = run()
        assert_same(whole, shared, 1e-9)
        monkeypatch.setenv("SURVFRAME_THREADS", "1")
        assert shared.equals(run())

    return compare


@pytest.mark.parametrize("method", EVERY)
def test_every_method(both_ways, method):
    both_ways(lambda: call(cohort(300).surv, method, by="site"))


@pytest.mark.parametrize("options", [{}, *DESIGNS.values()], ids=str)
@pytest.mark.parametrize("time", ["time", "exact", "nearly", "dominant"])
@pytest.mark.parametrize(
    ("method", "own"),
    [("concordance", {"weight": ["n", "S/G"], "tau": 120}), ("auc", {"times": 100})],
)
def test_pairs(both_ways, options, time, method, own):
    names = time, status_of(options), ["score", "tied", "mostly_zero"]
    both_ways(lambda: getattr(STUDY.surv, method)(*names, **own | {"cluster": False} | options))


@pytest.mark.parametrize("start", [None, "start"])
@pytest.mark.parametrize("time", ["time", "exact"])
def test_counting_in_bits_equals_adding_weights(time, start):
    rows = 300_000
    frame = study(rows, days=900).with_columns(
        pl.col("score").cast(pl.Float32),
        exact=pl.col("time") + RANDOM.random(rows),
        graded=pl.col("score").round(1),
        one=1,
    )
    names, options = (
        (time, "status", ["score", "other", "graded"]),
        {"start": start, "cluster": False},
    )
    assert_same(
        frame.surv.concordance(*names, **options),
        frame.surv.concordance(*names, frequency="one", **options),
        1e-9,
    )


def test_a_waiting_thread_takes_inner_tasks(monkeypatch):
    monkeypatch.setenv("SURVFRAME_THREADS", "2")
    meeting = threading.Barrier(2, timeout=60)
    inner = [meeting.wait, meeting.wait]
    _, met = in_parallel([lambda: None, lambda: in_parallel(inner, 10**6)], 10**6)
    assert sorted(met) == [0, 1]


def test_an_inner_failure_reaches_the_caller(monkeypatch):
    monkeypatch.setenv("SURVFRAME_THREADS", "3")
    with pytest.raises(ZeroDivisionError):
        in_parallel([lambda: 1, lambda: in_parallel([lambda: 2, lambda: 1 / 0], 10**6)], 10**6)
