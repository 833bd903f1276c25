"""The Kaplan-Meier curve and its median."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.slow import ranking as slow
from tests.slow.ranking_checks import (
    Call,
    assert_columns,
    assert_matches_r,
    cases_from_r,
    each,
    eager,
    options,
    sample,
)
from tests.strategies import cohorts

curve, median = Call("kaplan_meier"), Call("median_survival")
CALLS = each(
    curve,
    Call("kaplan_meier", start="start", times=[0, 3, 7.5, 1_000]),
    Call("median_survival", start="start"),
)
FIVE = pl.DataFrame({"time": [1, 2, 2, 3, 4], "status": [1, 1, 0, 1, 0]})


def test_curve_by_hand(surv):
    survival = np.array([0.8, 0.6, 0.3, 0.3])
    expected = {
        "time": [1, 2, 3, 4],
        "n_risk": [5, 4, 2, 1],
        "n_events": [1, 1, 1, 0],
        "n_censored": [0, 1, 0, 1],
        "survival": survival,
        "se": survival * np.cumsum([1 / 20, 1 / 12, 1 / 2, 0]) ** 0.5,
    }
    assert_columns(curve(surv(FIVE)), expected)


def test_curve_is_unknown_after_follow_up_unless_it_reached_zero(surv):
    result = curve(surv(FIVE), times=[4.5, 0, 4])
    assert_columns(result, {"time": [0, 4, 4.5], "survival": [1, 0.3, None]})
    assert "followed" in result["note"][2]
    assert_columns(curve(surv(FIVE.with_columns(status=1)), times=9), {"survival": 0})


@given(
    cohorts(zeros=False),
    options("start", "frequency", weights=None),
    st.none() | st.lists(st.sampled_from([0, 1, 2.5, 4, 6, 8, 9]), min_size=1, unique=True),
)
def test_curve_matches_the_definition(frame, chosen, times):
    rows = slow.repeated(frame, chosen.get("frequency"))
    expected = slow.kaplan_meier(rows, times, chosen.get("start"))
    assert_columns(curve(eager(frame), times=times, **chosen), expected)


def test_long_curve_matches_the_definition():
    frame = sample(40_000)
    expected = slow.kaplan_meier(frame, start="start")
    assert_columns(curve(eager(frame), start="start"), expected)


@cases_from_r("kaplan_meier")
def test_curve_matches_r(surv, case):
    assert_matches_r(surv, "kaplan_meier", case)


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ([1, 1, 1, 1], 3),
        ([1, 1, 0, 1], 5),
        ([1, 1, 0, 0], 5),
        ([0, 1, 1, 0], 4),
        ([1, 0, 0, 0], None),
    ],
)
def test_median_by_hand(surv, status, expected):
    frame = pl.DataFrame({"time": [1, 2, 4, 8], "status": status})
    assert_columns(median(surv(frame)), {"median": expected})


@given(cohorts(zeros=False), options("start", "frequency", weights=None))
def test_median_matches_the_definition(frame, chosen):
    rows = slow.repeated(frame, chosen.get("frequency"))
    steps = slow.kaplan_meier(rows, start=chosen.get("start"))
    time, survival = steps["time"], steps["survival"].round(12)
    reaches, passes = [*time[survival <= 0.5], np.nan][0], [*time[survival < 0.5], time[-1]][0]
    assert_columns(median(eager(frame), **chosen), {"median": (reaches + passes) / 2})


@cases_from_r("median_survival")
def test_median_matches_r(surv, case):
    assert_matches_r(surv, "median_survival", case)


def test_durations_come_back_as_durations(surv):
    frame = surv(pl.DataFrame({"time": [timedelta(days) for days in (1, 2, 3, 4)], "status": 1}))
    assert median(frame)["median"][0] == timedelta(2.5)
    at = curve(frame, times=timedelta(1.5))
    assert at.select("time", "survival").row(0) == (timedelta(1.5), 0.75)


@CALLS
def test_identities(surv, call):
    call.obeys_the_identities(surv)


def test_split_follow_up(surv):
    Call("kaplan_meier", times=[1, 4, 9.5]).ignores_split_follow_up(surv, but=["n_censored"])
    median.ignores_split_follow_up(surv)


def test_thread_count(monkeypatch):
    Call("kaplan_meier", by="group", start="start").ignores_the_thread_count(monkeypatch)
