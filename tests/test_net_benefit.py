"""The decision curve."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given

from survframe import SurvframeError
from tests.slow import horizon as slow
from tests.slow.horizon import COHORT, FIVE, FROM_R, assert_columns, close, some_of


def test_five_rows_by_hand(surv):
    # Three of the five are treated, and a third of those have the event.
    assert_columns(
        surv(FIVE).net_benefit("time", "status", "risk", times=3, thresholds=0.5),
        {"net_benefit": 3 / 5 * (1 / 3 - 2 / 3), "treat_all": 7 / 15 - 8 / 15},
    )


@given(slow.tied_cohorts(), some_of("frequency"))
def test_follows_the_definition(frame, options):
    call = {"times": [2, 6], "thresholds": [0.5, 0, 0.25, 0.9], "by": "stratum", **options}
    result = frame.surv.net_benefit("time", "status", {2: "risk", 6: "risk"}, **call)
    for row, rows in slow.by_stratum(result, frame, **options):
        t, p = row["time"], row["risk_threshold"]
        known = (rows.time >= t).any() or slow.survival(rows, t) == 0
        for name, treated in (("net_benefit", rows["risk"] >= p), ("treat_all", rows.w > 0)):
            alive = slow.survival(rows.only(treated), t)
            expected = treated.mean() * (1 - alive - alive * p / (1 - p)) if known else None
            assert row[name] == close(expected)


def test_agrees_with_survfit(surv):
    result = surv(COHORT).net_benefit("time", "status", {10: "risk"}, thresholds=[0.7, 0.2, 0.5])
    assert_columns(result, FROM_R["net_benefit"])


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32])
def test_a_binary_outcome_counts_true_and_false_positives_at_every_percent(dtype):
    percent, event = (COHORT["risk"] * 100).round().to_numpy(), COHORT["status"].to_numpy()
    frame = pl.DataFrame({"status": event, "risk": pl.Series(percent / 100, dtype=dtype)})
    expected = [np.mean((percent >= k) * np.where(event, 1, k / (k - 100))) for k in range(1, 100)]
    assert_columns(frame.surv.net_benefit(None, "status", "risk"), {"net_benefit": expected})


def test_identities(surv):
    slow.assert_identities(surv, "net_benefit", "risk", times=[4, 10], thresholds=[0.2, 0.6])


@pytest.mark.parametrize("thresholds", [1, -0.1, [], [0.5, np.nan]], ids=str)
def test_unusable_thresholds_are_refused(thresholds):
    with pytest.raises(SurvframeError, match="thresholds"):
        COHORT.lazy().surv.net_benefit("time", "status", "risk", times=4, thresholds=thresholds)


def test_the_error_is_the_jackknife(surv):
    result = surv(COHORT).net_benefit("time", "status", "risk", times=10, thresholds=[0, 0.4, 0.7])
    for row in result.iter_rows(named=True):
        p = row["risk_threshold"]

        def benefit(rows, p=p):
            alive = slow.survival(rows.only(rows["risk"] >= p), 10)
            return rows.mean(rows["risk"] >= p) * (1 - alive - alive * p / (1 - p))

        assert row["se"] == close(
            slow.error_by_derivatives(slow.Rows.of(COHORT), benefit) * (119 / 120) ** 0.5, 1e-5
        )
        assert row["conf_high"] == close(row["net_benefit"] + 1.959964 * row["se"], 1e-6)
