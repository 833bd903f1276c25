"""The ROC curve at a horizon."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from survframe import SurvframeError
from tests.slow import horizon as slow
from tests.slow.horizon import COHORT, FIVE, assert_columns, some_of


def test_five_rows_by_hand(surv):
    assert_columns(
        surv(FIVE).roc("time", "status", "score", times=3),
        {
            "threshold": [np.inf, 5, 3, 2, 1],
            "tpr": [0, 0, 3 / 7, 1, 1],
            "fpr": [0, 0, 0.5, 0.5, 1],
        },
    )


@given(
    slow.tied_cohorts(),
    st.sampled_from(["ipcw", "hlp", "hlp_km"]),
    some_of("case_weight", "frequency", "higher"),
)
def test_points_follow_the_definition(frame, method, options):
    result = frame.surv.roc("time", "status", "score", times=4, method=method, **options)
    rows = slow.Rows.of(frame, **options)
    x = rows.score()
    if not rows.has_both(4):
        assert result["tpr"].to_list() == [None]
        return
    if method == "hlp_km":
        cuts, tpr, fpr = slow.plug_in_roc(rows, x, 4)
    elif method == "hlp":
        risk = slow.neighbour_risk(rows, x, 4)
        cuts, tpr, fpr = slow.roc(x, rows.w * risk, rows.w * (1 - risk))
    else:
        cuts, tpr, fpr = slow.roc(x, *slow.masses(rows, 4))
    assert_columns(result, {"threshold": rows.sign * cuts, "tpr": tpr, "fpr": fpr})


def test_binary_outcome(surv):
    assert_columns(
        surv(FIVE).roc(None, "status", "score"),
        {"tpr": [0, 0, 2 / 3, 1, 1], "fpr": [0, 0.5, 0.5, 0.5, 1]},
    )


def test_integer_scores_are_their_own_thresholds():
    frame = FIVE.with_columns(pl.col("score").cast(pl.UInt8))
    curve = frame.surv.roc("time", "status", "score", times=3, higher="survival")
    assert curve["threshold"].to_list() == [-np.inf, 1, 2, 3, 5]


@pytest.mark.parametrize("points", [2, 7, 1000])
def test_thinning_keeps_points_of_the_curve_and_both_ends(points):
    full, thin = (
        COHORT.surv.roc("time", "status", "score", times=10, points=k).rows()
        for k in (None, points)
    )
    assert len(thin) == min(points, len(full))
    assert thin == [row for row in full if row in thin]
    assert (thin[0], thin[-1]) == (full[0], full[-1])


def test_identities(surv):
    methods = ["ipcw", "cd2", "hlp_km"]
    slow.assert_identities(surv, "roc", "score", times=[4, 10], method=methods, points=6)


@pytest.mark.parametrize("method", ["vl1", "cd1"])
def test_estimators_without_a_curve_are_refused(method):
    with pytest.raises(SurvframeError, match=method):
        COHORT.lazy().surv.roc("time", "status", "score", times=4, method=method)
