"""The Brier score, and the difference of two."""

import polars as pl
import pytest
from hypothesis import given

from survframe import SurvframeError
from tests.frames import assert_same
from tests.slow import horizon as slow
from tests.slow.horizon import CAUSES, COHORT, FIVE, FROM_R, assert_columns, close, some_of

OPTIONS = some_of("case_weight", "frequency", "cluster")


def test_five_rows_by_hand(surv):
    brier, null = (0.04 + 4 / 3 * (0.36 + 0.36 + 0.04)) / 5, 7 / 15 * 8 / 15
    assert_columns(
        surv(FIVE).brier("time", "status", "risk", times=3),
        {"brier": brier, "null_brier": null, "ipa": 1 - brier / null},
    )


@pytest.mark.parametrize(("status", "coding"), [("status", {}), ("cause", CAUSES)])
@given(slow.tied_cohorts(), OPTIONS)
def test_estimates_and_errors_follow_the_definition(status, coding, frame, options):
    risks, references = {5.5: "risk", 2: "old"}, {2: "risk", 5.5: "old"}
    call = {"by": "stratum", **coding, **options}
    alone = frame.surv.brier("time", status, risks, **call)
    paired = frame.surv.compare_brier("time", status, risks, references, **call)
    for (row, rows), pair in zip(
        slow.by_stratum(alone, frame, status, **options), paired.to_dicts(), strict=True
    ):
        t = row["time"]
        if not (rows.time > t).any():
            assert (row["brier"], row["se"], pair["difference"], pair["se"]) == (None,) * 4
            continue
        brier, influence = slow.brier(rows, rows[risks[t]], t)
        reference, theirs = slow.brier(rows, rows[references[t]], t)
        null = slow.incidence(rows, t) * (1 - slow.incidence(rows, t))
        assert [row["brier"], row["se"]] == close([brier, slow.error(rows, influence)])
        assert [row["null_brier"], row["ipa"]] == close([null, 1 - brier / null if null else None])
        assert pair["difference"] == close(brier - reference)
        assert pair["se"] == close(slow.error(rows, influence - theirs))


@pytest.mark.parametrize(
    ("name", "status", "coding"), [("one_cause", "status", {}), ("competing", "cause", CAUSES)]
)
def test_agrees_with_risk_regression(surv, name, status, coding):
    frame, options = surv(COHORT), coding
    risk, old = (dict.fromkeys([4, 10], name) for name in ("risk", "old"))
    assert_columns(frame.brier("time", status, risk, **options), FROM_R[name]["brier"])
    paired = frame.compare_brier("time", status, risk, old, **options)
    assert_columns(paired, FROM_R[name]["compare_brier"])


def test_weighted_error_is_near_that_from_numerical_derivatives():
    # The analytic term for G is that of a continuous hazard, so the two are not equal.
    frame = COHORT.head(50)
    expected = slow.error_by_derivatives(
        slow.Rows.of(frame, case_weight="weight"), lambda rows: slow.brier(rows, rows["risk"], 6)[0]
    )
    found = frame.surv.brier("time", "status", "risk", times=6, case_weight="weight")["se"][0]
    assert found == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_rescaling_case_weights_changes_nothing(factor):
    plain, scaled = (
        COHORT.surv.brier("time", "status", "risk", times=10, case_weight=pl.col("weight") * k)
        for k in (1, factor)
    )
    assert_same(scaled, plain)


def test_a_binary_outcome_gives_the_mean_squared_error(surv):
    loss = (COHORT["status"] - COHORT["risk"]) ** 2
    result = surv(COHORT).brier(None, "status", "risk")
    assert_columns(result, {"brier": loss.mean(), "se": loss.std() / 120**0.5})


def test_several_models_equal_separate_calls_on_their_own_rows():
    frame = COHORT.with_columns(old=pl.when(pl.col("cluster") > 2).then("old"))
    each = [frame.surv.brier("time", "status", name, times=10) for name in ("risk", "old")]
    assert_same(frame.surv.brier("time", "status", ["risk", "old"], times=10), pl.concat(each))


@pytest.mark.parametrize(
    ("method", "columns"), [("brier", ["risk"]), ("compare_brier", ["risk", "old"])]
)
def test_identities(surv, method, columns):
    slow.assert_identities(surv, method, *columns, times=[4, 10], case_weight="weight")


def test_a_risk_that_is_no_probability_raises(surv):
    with pytest.raises(SurvframeError, match="score"):
        surv(COHORT).brier("time", "status", "score", times=4)


def test_risks_for_other_horizons_are_refused():
    with pytest.raises(SurvframeError, match="horizon"):
        COHORT.lazy().surv.brier("time", "status", {4: "risk"}, times=10)


def test_rounding_past_0_or_1_is_undone():
    frame = pl.DataFrame({"time": [1, 3], "status": [1, 0], "risk": [1 + 1e-7, -1e-16]})
    assert frame.surv.brier("time", "status", "risk", times=2)["brier"].item() == 0


def test_a_comparison_before_the_first_event_says_so(surv):
    rows = {"time": [5, 6, 7, 8], "status": [0, 1, 0, 1], "new": [0.1] * 4, "old": [0.3] * 4}
    result = surv(pl.DataFrame(rows)).compare_brier("time", "status", "new", "old", times=3)
    assert result.select("difference", "note").row(0) == (close(-0.08), "no events by the horizon")
