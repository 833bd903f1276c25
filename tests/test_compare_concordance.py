import polars as pl
import pytest
from hypothesis import given
from scipy import stats

from survframe.errors import OptionError
from tests.frames import assert_same
from tests.slow import ranking as slow
from tests.slow.ranking_checks import (
    CHOICES,
    WEIGHTS,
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

compare = Call("compare_concordance", "score", "other")
CALLS = each(
    Call(compare.method, "score", "other", weight=WEIGHTS, variance="full", strata="stratum"),
    Call(compare.method, "score", "other", start="start", cluster="cluster", case_weight="weight"),
)


def test_by_hand(surv):
    # The reference swaps the last of three pairs, so the influences differ by -2/9, 1/9 and 1/9.
    frame = pl.DataFrame({"time": [1, 2, 3], "status": 1, "score": [3, 2, 1], "other": [3, 1, 2]})
    se = 6**0.5 / 9
    law = stats.t(1, scale=se * 2**0.5)  # Two events have a partner.
    expected = {"concordance": 1, "reference_concordance": 2 / 3, "difference": 1 / 3, "se": se}
    expected |= {"conf_low": 1 / 3 - law.isf(0.25), "conf_high": 1 / 3 + law.isf(0.25)}
    expected |= {"p_value": 2 * law.sf(1 / 3)}
    assert_columns(compare(surv(frame), conf_level=0.5), expected)


@given(cohorts(max_rows=16), options(*CHOICES))
def test_matches_the_definition(frame, chosen):
    (new, first), (old, second) = (slow.concordance(frame, x, **chosen) for x in compare.columns)
    rows = slow.repeated(frame, chosen.get("frequency"))
    expected = {"difference": None, "se": None}
    if new["concordance"] >= 0:
        expected["difference"] = new["concordance"] - old["concordance"]
        expected["se"] = slow.root_sum_of_squares(rows, first - second, chosen.get("cluster"))
    assert_columns(compare(eager(frame), **chosen), expected)


@cases_from_r("compare_concordance")
def test_matches_r(surv, case):
    assert_matches_r(surv, "compare_concordance", case)


def test_each_score_is_compared_on_the_rows_that_it_shares(surv):
    frame = sample().with_columns(pl.col("score").shift(4), pl.col("other").shift(-3))
    result = surv(frame).compare_concordance("time", "status", ["score", "id"], "other")
    assert result["n_missing"].to_list() == [7, 3]
    for row, score in enumerate(["score", "id"]):
        shared = eager(frame.drop_nulls([score, "other"]))
        alone = shared.compare_concordance("time", "status", score, "other")
        assert_same(result[row].drop("n_missing"), alone.drop("n_missing"))


def test_scores_in_the_same_order_have_no_p_value(surv):
    result = compare(surv(sample().with_columns(other=pl.col("score").exp())), weight="S/G")
    assert_columns(result, {"difference": 0, "se": 0, "conf_low": None, "p_value": None})
    assert "standard error is 0" in result["note"][0]


@CALLS
def test_identities(surv, call):
    call.obeys_the_identities(surv)


@CALLS
def test_thread_count(monkeypatch, call):
    call.ignores_the_thread_count(monkeypatch)


def test_split_follow_up(surv):
    call = Call(compare.method, "score", "other", weight=["n", "I"], cluster="id", strata="stratum")
    call.ignores_split_follow_up(surv)


def test_refuses_the_score_variance():
    with pytest.raises(OptionError, match="variance"):
        compare(sample().lazy().surv, variance="score")
