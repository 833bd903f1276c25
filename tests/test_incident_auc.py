"""The AUC of incident cases."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from survframe import SurvframeError
from tests.slow import horizon as slow
from tests.slow.horizon import COHORT, FIVE, assert_columns, close, some_of

OPTIONS = some_of("frequency", "higher", "start", controls_after=6)
TIMES = st.sampled_from([None, [1, 2.5, 4, 6]])


def test_five_rows_by_hand(surv):
    result = surv(FIVE).incident_auc("time", "status", "score")
    assert_columns(result, {"time": [1, 3, 4], "auc": [2.5 / 4, 1 / 2, 1]})


@pytest.mark.parametrize("bandwidth", [None, 1.5, 2])
@given(slow.tied_cohorts(), OPTIONS, TIMES)
def test_rank_form_follows_the_definition(bandwidth, frame, options, times):
    call = {"times": times, "bandwidth": bandwidth, "by": "stratum", **options}
    result = frame.surv.incident_auc("time", "status", "score", **call)
    after = options.get("controls_after")
    for row, rows in slow.by_stratum(result, frame, **options):
        events = rows.event_times(after or np.inf)
        if times is None:
            assert list(result.filter(stratum=row["stratum"])["time"].drop_nulls()) == list(events)
        near = [u for u in events if abs(u - row["time"]) <= (bandwidth or 0)]
        aucs = {u: slow.incident_auc(rows, rows.score(), u, controls_after=after) for u in near}
        each = [
            auc for u, auc in aucs.items() if auc is not None for _ in rows.w[rows.ending(u, 1) > 0]
        ]
        assert row["auc"] == close(np.mean(each) if each else None)
        assert (row["note"] is None) == bool(each)


@given(slow.tied_cohorts(), OPTIONS, TIMES)
def test_cox_form_follows_the_definition(frame, options, times):
    call = {"times": times, "method": "cox", "by": "stratum", **options}
    result = frame.surv.incident_auc("time", "status", "score", **call)
    for (stratum,), part in result.drop_nulls("time").group_by("stratum"):
        rows = slow.Rows.of(frame.filter(stratum=stratum), **options)
        x, after = rows.score(), options.get("controls_after")
        if (slope := slow.cox(rows, x)[1]) is not None:
            expected = [slow.incident_auc(rows, x, t, slope, after) for t in part["time"]]
            assert part["auc"].to_list() == close(expected, 1e-6)


@pytest.mark.parametrize("method", ["rank", "cox"])
def test_splitting_follow_up_into_intervals_changes_nothing(method):
    late = COHORT.filter(pl.col("time") > 5).with_columns(start=5)
    early = COHORT.with_columns(
        start=0,
        time=pl.col("time").clip(upper_bound=5),
        status=pl.col("status") * (pl.col("time") <= 5),
    )
    split = pl.concat([early, late]).surv.incident_auc(
        "time", "status", "score", start="start", method=method
    )
    whole = COHORT.surv.incident_auc("time", "status", "score", method=method)
    assert split["auc"].to_list() == close(whole["auc"].to_list(), 1e-7)


@pytest.mark.parametrize(("drift", "fewest"), [(1, 11), (3, 1), (5, 1), (8, 1)])
def test_a_drift_shared_by_everyone_gives_the_same_auc_or_a_note(drift, fewest):
    # A drift cancels within each risk set, but the later hazards come to dwarf the earlier ones.
    days = COHORT.with_columns(start=pl.int_ranges(pl.col("time").clip(upper_bound=12)))
    days = days.explode("start", empty_as_null=False).with_columns(
        time=pl.col("start") + 1, status=pl.col("status") * (pl.col("time") == pl.col("start") + 1)
    )
    level, drifting = (
        days.surv.incident_auc("time", "status", score, start="start", method="cox")
        for score in ("score", pl.col("score") + drift * pl.col("start"))
    )
    known = drifting["auc"].is_not_null()
    assert known.sum() >= fewest
    assert drifting["note"].is_null().to_list() == known.to_list()
    assert drifting["auc"].filter(known).to_list() == close(
        level["auc"].filter(known).to_list(), 1e-6
    )


@pytest.mark.parametrize("times", [None, [4, 7]])
def test_bandwidth_reaches_float_times_at_exactly_that_distance(times):
    tenths = COHORT.with_columns(pl.col("time") * 0.1).surv.incident_auc(
        "time", "status", "score", bandwidth=0.3, times=times and [t / 10 for t in times]
    )
    whole = COHORT.surv.incident_auc("time", "status", "score", bandwidth=3, times=times)
    assert tenths["auc"].to_list() == close(whole["auc"].to_list())


@pytest.mark.parametrize(
    "options", [{"bandwidth": 2}, {"times": [2, 6], "bandwidth": 1, "controls_after": 10}]
)
def test_identities(surv, options):
    slow.assert_identities(surv, "incident_auc", "score", method=["rank", "cox"], **options)


@pytest.mark.parametrize("options", [{"bandwidth": -1}, {"bandwidth": 2, "method": "cox"}])
def test_a_useless_bandwidth_is_refused(options):
    with pytest.raises(SurvframeError, match="bandwidth"):
        COHORT.lazy().surv.incident_auc("time", "status", "score", **options)
