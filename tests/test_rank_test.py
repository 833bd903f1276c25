import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from survframe.errors import OptionError
from tests.slow import ranking as slow
from tests.slow.ranking_checks import (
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

TESTS = ["logrank", "gehan", "peto", "prentice", "tarone-ware", "fleming-harrington"]
rank_test = Call("rank_test", "group")
CALLS = each(
    Call("rank_test", "group", weight=TESTS + WEIGHTS, rho=1, gamma=0.5, tau=9),
    Call("rank_test", "group", weight=["peto", "S"], strata="stratum", start="start", detail=True),
)


def test_by_hand(surv):
    # Arm a expects 1/2, 1/3 and 1/2 of the three events, with variances 1/4, 2/9 and 1/4.
    frame = pl.DataFrame({"time": [1, 2, 3, 4], "status": [1, 1, 1, 0], "group": list("abab")})
    result = rank_test(surv(frame), detail=True)
    assert result["group"].to_list() == ["a", "b"]
    expected = {"observed": [2, 1], "expected": [4 / 3, 5 / 3], "statistic": [8 / 13] * 2}
    assert_columns(result, expected | {"df": [1, 1], "n": [2, 2], "n_events": [2, 1]})


@given(
    cohorts(zeros=False),
    st.sampled_from(["group", "cluster"]),
    options("tau", "strata", "start", "frequency", weights=None),
    st.sampled_from([{"rho": 1}, {"gamma": 1}, {"rho": 0.5, "gamma": 2}]),
)
def test_matches_the_definition(frame, between, chosen, powers):
    call = Call("rank_test", between, **chosen)
    for weight in TESTS + [name for name in WEIGHTS if "start" not in chosen or "G" not in name]:
        own = {"weight": weight} | (powers if weight == "fleming-harrington" else {})
        test, arms = slow.rank_test(frame, between, **chosen, **own)
        result = call(eager(frame), detail=True, **own)
        assert_columns(result, arms)
        assert_columns(result[0], test, 1e-6)


def test_an_arm_that_expects_exactly_a_tenth_of_the_events_is_not_thin():
    # A tenth of those at risk are in arm b at each of the ten events, and it has two of them.
    arms = [[*"b", *"a" * 9] if time < 2 else [*"a" * 9, *"b"] for time in range(10)]
    rows = [(time + 1, int(k == 0), arm) for time in range(10) for k, arm in enumerate(arms[time])]
    frame = pl.DataFrame(rows, ["time", "status", "group"], orient="row")
    result = rank_test(frame.surv, detail=True)
    assert_columns(result, {"observed": [8, 2], "expected": [9, 1]})
    assert_columns(result[0], {"p_value": stats.chi2.sf(1 / 0.9, 1)})


@cases_from_r("rank_test")
def test_matches_r(surv, case):
    expected = dict(case["expected"])
    if "ph_ecog" in case["columns"]:  # One arm is a single row, for which R's is too small.
        del expected["p_value"]
    assert_matches_r(surv, "rank_test", case | {"expected": expected})


@pytest.mark.parametrize("lone", ["a", "z"])
def test_an_arm_of_one_row_is_as_surprising_as_its_rank(surv, lone):
    # The first of 1,000 rows is at one end or the other in 2 of 1,000 orders. Mid-p halves that.
    frame = pl.DataFrame({"time": range(1000), "status": 1, "group": [lone] + ["m"] * 999})
    assert_columns(rank_test(surv(frame)), {"statistic": 999, "p_value": 0.001}, 0.01)


@pytest.mark.parametrize("chosen", [{}, {"weight": "gehan"}, {"event": 1, "competing": 2}])
def test_an_arm_of_one_row_keeps_the_level(chosen):
    # Every rank of the lone row is as likely as another.
    place, row = pl.int_range(40_000) // 200, pl.int_range(40_000) % 200
    frame = pl.select(place=place, time=row, status=1, group=place == row)
    p = rank_test(eager(frame), by="place", **chosen)["p_value"]
    assert 0.02 <= (p < 0.05).mean() <= 0.06
    assert p.min() > 0.004


def test_arms_that_never_meet_lose_a_degree_of_freedom(surv):
    frame = sample().with_columns(arm=2 * pl.col("stratum") + pl.col("id") % 2)
    call = Call("rank_test", "arm")
    apart = call(eager(frame), by="stratum")["statistic"].sum()
    assert_columns(call(surv(frame), strata="stratum"), {"statistic": apart, "df": 2})


def test_one_arm_gives_no_test(surv):
    result = rank_test(surv(sample().with_columns(group=pl.lit("a"))))
    assert result.select("statistic", "p_value", "note").row(0) == (None, None, "only one arm")


def test_an_arm_of_frequency_zero_is_not_there(surv):
    frame = sample().with_columns(pl.col("count") * (pl.col("group") != "b"))
    result = rank_test(surv(frame), frequency="count", detail=True)
    assert result.select("group", "df").rows() == [("a", 1), ("c", 1)]


def test_many_arms_and_rows():
    frame = sample(5_000, days=60).with_columns(arm=pl.col("id") % 40)
    chosen = {"weight": "prentice", "strata": "stratum", "start": "start"}
    result = eager(frame).rank_test("time", "status", "arm", **chosen)
    assert_columns(result, slow.rank_test(frame, "arm", **chosen)[0])


@CALLS
def test_identities(surv, call):
    call.obeys_the_identities(surv)


def test_split_follow_up(surv):
    Call("rank_test", "group", weight=TESTS, rho=2, strata="stratum").ignores_split_follow_up(surv)


def test_thread_count(monkeypatch):
    Call("rank_test", "group", weight="peto", by="stratum").ignores_the_thread_count(monkeypatch)


@pytest.mark.parametrize(
    "chosen",
    [{"rho": 1}, {"rho": 0}, {"weight": TESTS[-1]}, {"weight": TESTS[-1], "rho": -1}],
    ids=str,
)
def test_refuses_powers_that_do_not_fit(chosen):
    with pytest.raises(OptionError, match="rho"):
        rank_test(sample().lazy().surv, **chosen)
