"""Ranks in the risk set, the weights of time, and O'Brien's test."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from scipy import stats

from tests.frames import assert_same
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

ranks, obrien = Call("ranks", "score"), Call("obrien_test", "score")
COUNTED = (
    Call("time_weights", weight=WEIGHTS),
    Call("obrien_test", ["score", "other"], strata="stratum", start="start"),
)
CALLS = each(
    Call("ranks", ["score", "other"], weight=["n", "S/G"], tau=9),
    Call("ranks", "score", weight="S", strata="stratum", start="start", case_weight="weight"),
    *COUNTED,
)
FIVE = pl.DataFrame({"time": [1, 2, 2, 3, 4], "status": [1, 1, 0, 1, 0], "score": [4, 2, 3, 1, 1]})


def test_ranks_by_hand(surv):
    expected = {
        "time": [1, 2, 3],
        "rank": [4 / 5, 1 / 4, 0],
        "baseline_rank": [4 / 5, 0, -3 / 5],
        "time_weight": [5, 4, 2],
        "case_weight": [1, 1, 1],
    }
    assert_columns(ranks(surv(FIVE)), expected)


@given(cohorts(), options("tau", "strata", "start", "case_weight", "higher"))
def test_ranks_match_the_definition(frame, chosen):
    result, expected = ranks(eager(frame), **chosen), slow.ranks(frame, **chosen)
    if expected.is_empty():
        assert result.select(pl.col("rank").is_null(), pl.col("note").is_null()).rows() == [
            (True, False)
        ]
        return
    assert result["time"].is_sorted()
    order = [pl.col(name).round(9) for name in expected.columns]
    assert_same(result.select(expected.columns).sort(order), expected.sort(order))


def test_weighted_ranks_add_up_to_concordant_less_discordant():
    frame = eager(sample(40_000, days=4_000, digits=6))
    chosen = {"weight": "S/G", "strata": "stratum", "case_weight": "weight", "tau": 3_000}
    counts, rows = frame.concordance("time", "status", "score", **chosen), ranks(frame, **chosen)
    total = (rows["rank"] * rows["time_weight"] * rows["case_weight"]).sum()
    assert total == pytest.approx(counts["concordant"][0] - counts["discordant"][0], rel=1e-10)


def test_time_weights_by_hand(surv):
    expected = {
        "n_risk": [5, 4, 2],
        "survival": [1, 4 / 5, 3 / 5],
        "censoring": [1, 1, 2 / 3],
        "time_weight": [5, 4, 4.5],
        "share": np.array([5, 4, 4.5]) / 13.5,
    }
    assert_columns(surv(FIVE).time_weights("time", "status", weight="S/G"), expected)


@given(cohorts(), options("frequency"))
def test_time_weights_match_the_definition(frame, chosen):
    rows = slow.repeated(frame, chosen.get("frequency"))
    sets = list(slow.risk_sets(rows, np.ones(len(rows))))
    expected = {
        "time": [at.time for at in sets],
        "n_risk": [at.n for at in sets],
        "survival": [at.survival for at in sets],
        "censoring": [at.censoring for at in sets],
        "time_weight": [at.weight(chosen["weight"]) for at in sets],
    }
    result = eager(frame).time_weights("time", "status", **chosen)
    assert_columns(result, expected if sets else {"time": None, "time_weight": None})


def test_obrien_by_hand(surv):
    # The logits are -log 5, 0 and log 5 at the first event, and -log 3 and log 3 at the second.
    frame = pl.DataFrame({"time": [1, 2, 3], "status": 1, "score": [30, 2, 1]})
    statistic = np.log(15) ** 2 / (2 / 3 * np.log(5) ** 2 + np.log(3) ** 2)
    expected = {"statistic": statistic, "p_value": stats.chi2.sf(statistic, 1)}
    assert_columns(obrien(surv(frame)), expected)


@given(cohorts(), options("strata", "start", "frequency", "higher", weights=None))
def test_obrien_matches_the_definition(frame, chosen):
    assert_columns(obrien(eager(frame), **chosen), {"statistic": slow.obrien(frame, **chosen)})


@cases_from_r("obrien_test")
def test_obrien_matches_r(surv, case):
    assert_matches_r(surv, "obrien_test", case)


@pytest.mark.parametrize(
    ("rows", "days", "chosen"),
    [(2_000, 600, {"start": "start"}), (40_000, 6, {"strata": "stratum", "frequency": "count"})],
)
@pytest.mark.parametrize("floor", [-np.inf, 0.0], ids=["distinct", "half tied"])
def test_obriens_series_matches_the_definition(rows, days, chosen, floor):
    frame = sample(rows, days, digits=6).with_columns(pl.col("score").clip(floor))
    expected = {"statistic": slow.obrien(frame, **chosen)}
    assert_columns(obrien(eager(frame), **chosen), expected, 1e-8)


@pytest.mark.parametrize("chosen", [{}, {"start": "start"}])
@pytest.mark.parametrize("twins", [0, 2])
def test_obrien_is_exact_as_ties_come_and_go(chosen, twins):
    score = pl.when(pl.col("id") < twins).then(0.0).otherwise("score")
    frame = sample(900, 100, digits=12).with_columns(score=score)
    expected = {"statistic": slow.obrien(frame, **chosen)}
    assert_columns(obrien(eager(frame), **chosen), expected, 1e-9 if twins else 1e-11)


@CALLS
def test_row_order(surv, call):
    call.ignores_row_order(surv)


@CALLS
def test_groups(surv, call):
    call.treats_groups_as_separate_calls(surv)


@each(*COUNTED)
def test_frequency(surv, call):
    call.treats_frequency_as_repeats(surv)


def test_split_follow_up(surv):
    ranks.ignores_split_follow_up(surv, but=["baseline_rank"])
    obrien.ignores_split_follow_up(surv)


@each(Call("ranks", "score", by="group"), Call("obrien_test", "score", strata="stratum"))
def test_thread_count(monkeypatch, call):
    call.ignores_the_thread_count(monkeypatch)
