"""The cumulative/dynamic AUC by inverse probability of censoring weights."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from survframe import SurvframeError
from tests.frames import assert_same
from tests.slow import horizon as slow
from tests.slow.horizon import CAUSES, COHORT, FIVE, FROM_R, Rows, assert_columns, close, some_of

OUTCOMES = [("status", {}), ("cause", CAUSES), ("cause", CAUSES | {"controls": "event_free"})]
OPTIONS = ("case_weight", "frequency", "higher")


def controls_of(options):
    return {name: options[name] for name in ("controls", "controls_after") if name in options}


def test_five_rows_by_hand(surv):
    row = surv(FIVE).auc("time", "status", "score", times=3).row(0, named=True)
    assert row["auc"] == close((1.5 + 4 / 3) / (2 * 7 / 3))
    assert (row["n"], row["n_events"], row["n_missing"], row["note"]) == (5, 3, 0, None)


@pytest.mark.parametrize(("status", "coding"), OUTCOMES)
@given(slow.tied_cohorts(), some_of(*OPTIONS, "cluster", controls_after=6))
def test_estimate_and_error_follow_the_definition(status, coding, frame, options):
    options = options | coding
    call = {"times": [2, 4.5, 6], "by": "stratum", **options}
    alone = frame.surv.auc("time", status, "score", **call)
    paired = frame.surv.compare_auc("time", status, "score", "other", **call)
    for (row, rows), pair in zip(
        slow.by_stratum(alone, frame, status, **options), paired.to_dicts(), strict=True
    ):
        (auc, influence), (reference, theirs) = (
            slow.ipcw_auc(rows, rows.score(name), row["time"], **controls_of(options))
            for name in ("score", "other")
        )
        assert [row["auc"], pair["auc"], pair["reference_auc"]] == close([auc, auc, reference])
        if auc is None:
            assert (row["se"], pair["se"], pair["difference"]) == (None, None, None)
            assert row["note"]
        else:
            assert row["se"] == close(slow.error(rows, influence))
            assert pair["se"] == close(slow.error(rows, influence - theirs))
            assert pair["difference"] == close(auc - reference)


@given(slow.tied_cohorts(), st.sampled_from(OUTCOMES), some_of(*OPTIONS, controls_after=5))
def test_whole_curve_equals_each_horizon(frame, outcome, options):
    status, options = outcome[0], options | outcome[1]
    curve = frame.surv.auc("time", status, "score", by="stratum", **options)
    for (stratum,), points in curve.group_by("stratum"):
        part = frame.filter(stratum=stratum)
        times = Rows.of(part, status, **options).event_times(options.get("controls_after", 9))
        assert points["time"].drop_nulls().to_list() == list(times)
        if len(times):
            each = part.surv.auc("time", status, "score", times=times, **options)
            assert points["auc"].to_list() == close(each["auc"].to_list())


def test_whole_curve_is_null_if_the_risk_set_empties_before_its_static_controls(surv):
    rows = {"time": [2, 3, 12, 14], "status": [1, 0, 0, 0], "x": [2, 1, 0, 3], "in": [0, 0, 6, 6]}
    for times in (None, 2):
        result = surv(pl.DataFrame(rows)).auc(
            "time", "status", "x", start="in", controls_after=8, times=times
        )
        assert result["auc"].to_list() == [None]
        assert "nobody was at risk for a while" in result["note"][0]


@pytest.mark.parametrize("heavy", [1.0, 1e6, 1e12])
def test_a_heavy_stratum_that_has_ended_leaves_no_trace_in_the_curve(surv, heavy):
    frame = pl.DataFrame(
        {
            "time": [1, 3, 2, 5, 5, 4],
            "status": [1, 0, 1, 0, 0, 1],
            "x": [2, 1, 2, 1, 3, 2],
            "site": list("aabbbb"),
            "w": [heavy, heavy, 0.3, 0.7, 0.2, 0.3],
        }
    )
    call = {"time": "time", "status": "status", "score": "x", "strata": "site", "case_weight": "w"}
    assert surv(frame).auc(**call)["auc"][-1] == close(7 / 9)
    means = [surv(frame).integrated_auc(**call, **x) for x in ({"tau": 4}, {"times": [1, 2, 4]})]
    assert means[0]["integrated_auc"][0] == close(means[1]["integrated_auc"][0])


@given(slow.tied_cohorts(), st.sampled_from(OUTCOMES), some_of(*OPTIONS, controls_after=6))
def test_cox_censoring_follows_the_definition(frame, outcome, options):
    status, options = outcome[0], options | outcome[1]
    found = frame.surv.auc("time", status, "score", times=4, censoring="cox", **options)["auc"][0]
    rows = Rows.of(frame, status, **options)
    events_first = rows.time - 0.5 * (rows.status > 0)
    hazard, _ = slow.cox(
        replace(rows, time=events_first, status=1 * (rows.status == 0)), rows.score()
    )
    if not rows.has_both(4, options.get("controls_after")):
        assert found is None
    elif hazard:
        masses = slow.masses(rows, 4, hazard=hazard, **controls_of(options))
        assert found == close(slow.area(rows.score(), *masses), 1e-6)


@pytest.mark.parametrize(
    ("name", "status", "coding"), [("one_cause", "status", {}), ("competing", "cause", CAUSES)]
)
def test_agrees_with_risk_regression(surv, name, status, coding):
    frame, options = surv(COHORT), {"times": [4, 10], **coding}
    assert_columns(frame.auc("time", status, "score", **options), FROM_R[name]["auc"])
    paired = frame.compare_auc("time", status, "score", "other", **options)
    assert_columns(paired, FROM_R[name]["compare_auc"])


@pytest.mark.parametrize("time", ["untied", "time"])
def test_cox_censoring_agrees_with_risk_regression(time):
    result = COHORT.surv.auc(time, "status", "score", times=[4, 10], censoring="cox")
    assert_columns(result, {"auc": FROM_R["cox_censoring"][time]}, 1e-7)


def test_cox_censoring_without_any_censoring_is_the_plain_auc():
    call = {"time": "time", "status": None, "score": "score", "times": 10}
    assert COHORT.surv.auc(**call, censoring="cox")["auc"][0] == close(
        COHORT.surv.auc(**call)["auc"][0]
    )


def test_weighted_error_is_near_that_from_numerical_derivatives():
    # The analytic term for G is that of a continuous hazard, so the two are not equal.
    frame, options = COHORT.head(50), {"case_weight": "weight", "cluster": "cluster"}
    expected = slow.error_by_derivatives(
        Rows.of(frame, **options), lambda rows: slow.area(rows.score(), *slow.masses(rows, 6))
    )
    found = frame.surv.auc("time", "status", "score", times=6, **options)["se"][0]
    assert found == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("factor", [1e-9, 1e9])
@pytest.mark.parametrize("options", [{}, {"times": 10}, {"times": 10, "censoring": "cox"}])
def test_rescaling_case_weights_changes_nothing(factor, options):
    plain, scaled = (
        COHORT.surv.auc("time", "status", "score", case_weight=pl.col("weight") * k, **options)
        for k in (1, factor)
    )
    assert_same(scaled, plain, 1e-7)


@given(slow.tied_cohorts(), some_of(*OPTIONS, "cluster"))
def test_binary_outcome_is_the_mann_whitney_area(frame, options):
    result = frame.surv.auc(None, "status", "score", by="stratum", **options)
    timed = frame.with_columns(time=2 - pl.col("status"))
    for row, rows in slow.by_stratum(result, timed, **options):
        auc, influence = slow.ipcw_auc(rows, rows.score(), 1)
        se = None if auc is None else slow.error(rows, influence)
        assert [row["time"], row["auc"], row["se"]] == close([None, auc, se])


def test_intervals_are_logit_for_an_area_and_plain_for_a_difference():
    options, z = {"times": 10, "conf_level": 0.8}, stats.norm.ppf([0.1, 0.9])
    auc, se, *limits = COHORT.surv.auc("time", "status", "score", **options).row(0)[3:7]
    assert limits == close(special.expit(special.logit(auc) + z * se / (auc * (1 - auc))))
    paired = COHORT.surv.compare_auc("time", "status", "score", "other", **options)
    gap, se, *limits = paired.select("difference", "se", "conf_low", "conf_high").row(0)
    assert limits == close(gap + z * se)


def test_comparison_uses_the_rows_that_have_both_scores(surv):
    frame = COHORT.with_columns(
        score=pl.when(pl.col("cluster") != 1).then("score"),
        other=pl.when(pl.col("cluster") != 2).then("other").otherwise(np.nan),
    )
    found, expected = (
        surv(rows).compare_auc("time", "status", "score", "other", times=10)
        for rows in (frame, COHORT.filter(~pl.col("cluster").is_in([1, 2])))
    )
    assert_same(found, expected.with_columns(n_missing=14))


def test_a_score_against_itself_has_no_p_value():
    result = COHORT.surv.compare_auc("time", "status", "score", "risk", times=10)
    assert result.select("difference", "se", "conf_low", "p_value").row(0) == (0, 0, None, None)


def test_infinite_scores_rank():
    extremes = pl.col("score").replace({1.0: -np.inf, 3.0: np.inf})
    expected = FIVE.surv.auc("time", "status", "score", times=3)
    assert_same(FIVE.surv.auc("time", "status", extremes, times=3), expected)


@pytest.mark.parametrize(
    ("method", "columns", "options"),
    [
        ("auc", ["score"], {"times": [4, 10], "case_weight": "weight", "cluster": "cluster"}),
        ("auc", ["score"], {"times": 4, "censoring": "cox", "controls_after": 10}),
        ("auc", ["score"], {}),
        ("compare_auc", ["score", "other"], {"times": [4, 10]}),
    ],
)
def test_identities(surv, method, columns, options):
    slow.assert_identities(surv, method, *columns, **options)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"times": 4, "controls_after": 3}, "controls_after"),
        ({"times": 4, "controls": "event_free"}, "controls"),
        ({"times": 4, "n_boot": 20}, "n_boot"),
        ({"times": 4, "span": 0.1}, "span"),
        ({"times": 4, "risk": "risk"}, "risk"),
        ({"times": 4, "as_published": True}, "as_published"),
        ({"censoring": "cox"}, "times"),
        ({"cluster": "cluster"}, "cluster"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused_at_the_call(options, named):
    with pytest.raises(SurvframeError, match=named):
        COHORT.lazy().surv.auc("time", "status", "score", **options)
