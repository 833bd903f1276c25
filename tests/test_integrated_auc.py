"""The mean of the AUC over time."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from survframe import SurvframeError
from tests.frames import assert_same
from tests.slow import horizon as slow
from tests.slow.horizon import CAUSES, COHORT, FIVE, close, some_of


def test_five_rows_by_hand(surv):
    # Survival falls by 3/15 at time 1, where the AUC is 5/8, and by 4/15 at time 3.
    result = surv(FIVE).integrated_auc("time", "status", "score", tau=3)
    assert result["integrated_auc"][0] == close((3 * 5 / 8 + 4 * 17 / 28) / 7)


@given(
    slow.tied_cohorts(),
    st.sampled_from([("status", {}), ("cause", CAUSES)]),
    st.sampled_from([{"tau": 5}, {"times": [5, 1, 3.5]}]),
    some_of("case_weight", "frequency", "higher", controls_after=6),
)
def test_follows_the_definition(frame, outcome, grid, options):
    (status, coding), after = outcome, options.get("controls_after")
    call = {"by": "stratum", **coding, **grid, **options}
    result = frame.surv.integrated_auc("time", status, "score", **call)
    for row, rows in slow.by_stratum(result, frame, status, **options):
        expected = None
        if rows.has_both(5, after):
            times = sorted(grid.get("times", rows.event_times(5)))
            steps = np.diff([0, *(slow.incidence(rows, t) for t in times)])
            aucs = [slow.ipcw_auc(rows, rows.score(), t, controls_after=after)[0] for t in times]
            expected = np.average([auc or 0 for auc in aucs], weights=steps)
        assert row["integrated_auc"] == close(expected)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "cd1"},
        {"method": "hlp", "span": 0.2},
        {"method": "vl1", "risk_model": "cox"},
        {"method": "cd2", "risk": {4: "old", 10: "risk"}},
        {"censoring": "cox"},
    ],
    ids=str,
)
def test_every_estimator_is_weighted_by_the_fall_in_survival(options):
    call = {"times": [4, 10], **options}
    steps = -np.diff([slow.survival(slow.Rows.of(COHORT), t) for t in (0, 4, 10)])
    expected = np.average(COHORT.surv.auc("time", "status", "score", **call)["auc"], weights=steps)
    result = COHORT.surv.integrated_auc("time", "status", "score", **call)
    assert result["integrated_auc"][0] == close(expected)


def test_tau_equals_a_grid_of_every_time_with_its_error():
    call = {"method": ["ipcw", "cd1"], "n_boot": 20}
    assert_same(
        COHORT.surv.integrated_auc("time", "status", "score", tau=10, **call),
        COHORT.surv.integrated_auc("time", "status", "score", times=range(1, 11), **call),
    )


def test_bootstrap_error_at_one_horizon_is_near_the_analytic_one():
    resampled = COHORT.surv.integrated_auc("time", "status", "score", times=10, n_boot=600)
    assert resampled["se"][0] == pytest.approx(slow.FROM_R["one_cause"]["auc"]["se"][1], rel=0.1)


@pytest.mark.parametrize("options", [{"tau": 10, "n_boot": 4}, {"times": [4, 10], "method": "hlp"}])
def test_identities(surv, options):
    slow.assert_identities(surv, "integrated_auc", "score", **options)


@pytest.mark.parametrize("options", [{}, {"tau": 9, "times": 4}, {"tau": 9, "method": "hlp"}])
def test_needs_one_usable_grid(options):
    with pytest.raises(SurvframeError, match="times"):
        COHORT.lazy().surv.integrated_auc("time", "status", "score", **options)


def errors_to_the_limit(result):
    value, se, high = result.select("integrated_auc", "se", "conf_high").row(0)
    return (np.log(high / (1 - high)) - np.log(value / (1 - value))) * value * (1 - value) / se


def test_early_cases_count_for_more_so_all_are_worth_about_half():
    scores = np.random.default_rng(0).normal(size=(2, 100))
    frame = pl.DataFrame({"time": range(1, 101), "status": 1, "a": scores[0], "b": scores[1]})

    def widened(cases):
        weights = np.cumsum(1 / np.arange(cases, 0, -1))
        k = weights.sum() ** 2 / (weights**2).sum()
        return stats.t.isf(0.025, k - 1) * np.sqrt(k / (k - 1))

    full, thin = (frame.surv.integrated_auc("time", "status", "a", tau=t) for t in (60, 90))
    assert errors_to_the_limit(full) == pytest.approx(stats.norm.isf(0.025))
    assert errors_to_the_limit(thin) == pytest.approx(widened(90))
    pair = frame.surv.compare_integrated_auc("time", "status", "a", "b", tau=60)
    assert ((pair["conf_high"] - pair["difference"]) / pair["se"])[0] == pytest.approx(widened(60))


def test_a_time_at_which_no_stratum_has_a_pair_is_null_with_its_reason(surv):
    # At time 4, one stratum has no control left and the other no case yet.
    frame = pl.DataFrame(
        {
            "time": [1, 2, 3, 4, 1, 5, 6],
            "status": [1, 1, 1, 1, 0, 1, 0],
            "score": [4, 5, 1, 2, 0, 3, 6],
            "site": list("aaaabbb"),
            "weight": [0.8, 0.6, 0.5, 0.3, 0.3, 0.1, 0.1],
        }
    )
    call = {"time": "time", "status": "status", "score": "score"}
    call |= {"strata": "site", "case_weight": "weight"}
    why = "no stratum has both a case and someone followed past the horizon"
    curve = surv(frame).auc(**call)
    assert curve["note"].to_list() == [None, None, None, why, None]
    assert curve["auc"].is_null().to_list() == [False, False, False, True, False]
    assert surv(frame).auc(**call, times=4).select("auc", "note").row(0) == (None, why)
    mean = surv(frame).integrated_auc(**call, tau=5)
    assert mean.select("integrated_auc", "note").row(0) == (None, f"at some event time, {why}")
