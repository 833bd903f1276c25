"""Observed against predicted risk, in bins and in a few numbers."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tests.frames import assert_same
from tests.slow import horizon as slow
from tests.slow.horizon import CAUSES, COHORT, FIVE, FROM_R, assert_columns, close, some_of


def test_five_rows_by_hand(surv):
    # The median risk, 0.5, goes below its edge.
    assert_columns(
        surv(FIVE).calibration("time", "status", "risk", times=3, bins=2),
        {"size": [3, 2], "predicted": [1.1 / 3, 0.7], "observed": [0.5, 0.5], "se": [8**-0.5] * 2},
    )
    summary = surv(FIVE).calibration_summary("time", "status", "risk", times=3)
    assert summary["observed_expected"][0] == close(7 / 15 / 0.5)


@given(
    slow.tied_cohorts(),
    st.sampled_from([("status", {}), ("cause", CAUSES)]),
    st.sampled_from([3, 1, 2, 10, 50]),
    some_of("frequency"),
)
def test_bins_follow_the_definition(frame, outcome, bins, options):
    call = {"times": 4, "bins": bins, "by": "stratum", **outcome[1], **options}
    result = frame.surv.calibration("time", outcome[0], "risk", **call)
    for (stratum,), part in result.drop_nulls("bin").group_by("stratum"):
        rows = slow.Rows.of(frame.filter(stratum=stratum), outcome[0], **options)
        risk = rows["risk"]
        edges = np.sort(risk)[(len(risk) - 1) * np.arange(1, bins) // bins]
        label = (risk[:, None] > edges).sum(axis=1)
        members = [rows.only(label == k) for k in np.unique(label)]
        known = rows.time.max() >= 4 or slow.survival(rows, 4) == 0
        expected = {
            "bin": np.arange(len(members)) + 1,
            "size": [one.w.sum() for one in members],
            "predicted": [one.mean(risk) for one in members],
            "observed": [slow.incidence(one, 4) if known else None for one in members],
        }
        assert_columns(part, expected)


@pytest.mark.parametrize(
    ("name", "status", "coding"),
    [("kaplan_meier_bins", "status", {}), ("aalen_johansen_bins", "cause", CAUSES)],
)
def test_bins_agree_with_survfit(surv, name, status, coding):
    result = surv(COHORT).calibration("time", status, "risk", times=4, bins=4, **coding)
    assert_columns(result, FROM_R[name])


def test_a_binary_outcome_has_shares_with_binomial_errors():
    result = COHORT.surv.calibration(None, "status", "risk", bins=1)
    share = COHORT["status"].mean()
    assert_columns(result, {"observed": share, "se": np.sqrt(share * (1 - share) / 120)})


def test_a_bin_whose_follow_up_ends_early_keeps_its_last_risk_with_a_note():
    frame = pl.DataFrame(
        {"time": [9, 9, 1, 2], "status": [0, 0, 1, 0], "risk": [0.1, 0.1, 0.5, 0.5]}
    )
    result = frame.surv.calibration("time", "status", "risk", times=5, bins=2)
    assert result["observed"].to_list() == [0, 0.5]
    assert "ends before the horizon" in result["note"][1]


# Hmisc moves the outer knots of the spline below 100 rows.
@pytest.mark.parametrize("size", [120, 70, 30])
def test_summary_agrees_with_coxph_and_hmisc(size):
    call = COHORT.head(size).surv.calibration_summary
    expected = FROM_R["calibration_summary"][str(size)]
    expected = {name: expected[name] for name in ("observed_expected", "slope", "slope_se", "ici")}
    assert_columns(call("time", "status", "risk", times=10, recalibration="cox"), expected, 1e-7)


def test_summary_intervals_are_log_for_the_ratio_and_plain_for_the_slope():
    result = COHORT.surv.calibration_summary("time", "status", "risk", times=10, conf_level=0.8)
    z = stats.norm.ppf([0.1, 0.9])
    ratio, se, *limits = result.select("^observed_expected.*$").row(0)
    assert limits == close(ratio * np.exp(z * se / ratio))
    slope, se, *limits = result.select("^slope.*$").row(0)
    assert limits == close(slope + z * se)


@pytest.mark.parametrize("risk", [pl.lit(0.4), pl.col("risk").round()], ids=["constant", "certain"])
def test_risks_without_a_slope_keep_their_ratio(risk):
    frame = COHORT.with_columns(risk=risk)
    row = frame.surv.calibration_summary("time", "status", "risk", times=10).row(0, named=True)
    observed = slow.incidence(slow.Rows.of(frame), 10)
    assert row["observed_expected"] == close(observed / frame["risk"].mean())
    assert (row["slope"], row["slope_se"]) == (None, None)
    assert row["note"]


@pytest.mark.parametrize("method", ["calibration", "calibration_curve", "calibration_summary"])
def test_each_horizon_reads_its_own_risks(method):
    call = getattr(COHORT.surv, method)
    each = [call("time", "status", "old", times=4), call("time", "status", "risk", times=10)]
    together = call("time", "status", {10: "risk", 4: "old"})
    assert_same(together.drop("score"), pl.concat(each).drop("score"))


@pytest.mark.parametrize("method", ["calibration", "calibration_curve", "calibration_summary"])
def test_identities(surv, method):
    slow.assert_identities(surv, method, "risk", times=[4, 10])


@pytest.mark.parametrize(
    "design", [{}, {"case_weight": "weight"}, {"event": 1, "competing": 2}], ids=str
)
def test_rows_that_alone_were_censored_early_have_no_risk(design):
    random, rows = np.random.default_rng(0), 4_000
    is_high = np.arange(rows) % 2 == 0
    time, end = random.exponential(np.where(is_high, 0.4, 4)), np.where(is_high, 0.2, 9)
    status = (time < end) * random.choice([1, 1, 1 + ("competing" in design)], rows)
    frame = pl.DataFrame(
        {"time": np.minimum(time, end), "status": status, "risk": np.where(is_high, 0.9, 0.2)}
    )
    frame = frame.with_columns(weight=random.integers(1, 3, rows))
    call = {"time": "time", "status": "status", "risk": "risk", "times": 1, **design}
    bins = frame.surv.calibration(**call, bins=2)
    curve = frame.surv.net_benefit(**call, thresholds=[0.5, 0.95])
    assert bins["observed"].is_null().to_list() == [False, True]
    assert curve["net_benefit"].to_list() == [None, 0]
    assert "unlike the others" in bins["note"][1]
    assert "unlike the others" in curve["note"][0]
    assert frame.head(12).surv.calibration(**call, bins=2)["observed"].null_count() == 0


def test_rounding_in_the_sum_of_weights_moves_no_edge():
    rng = np.random.default_rng(0)
    for _ in range(20):
        tenths = np.append(10, rng.integers(10, 20, 199))
        frame = pl.DataFrame(
            {"time": 2, "status": 1, "risk": np.arange(200) / 200, "w": tenths / 10}
        )
        places = np.arange(1, 20) * (tenths.sum() - 10) // 200
        ends = tenths.cumsum().searchsorted(10 * places, "right") + 1
        result = frame.surv.calibration("time", "status", "risk", times=1, bins=20, case_weight="w")
        assert result["size"].cum_sum().to_list() == [*ends, 200]
