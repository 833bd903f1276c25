import numpy as np
import polars as pl
import pytest
from hypothesis import given
from scipy import special, stats

from survframe.errors import OptionError
from survframe.inference.estimate import FEW_SUBJECTS
from tests.frames import assert_same
from tests.slow import ranking as slow
from tests.slow.ranking_checks import (
    WEIGHTS,
    WEIGHTS_WITH_START,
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

concordance = Call("concordance", "score")
CALLS = each(
    Call("concordance", ["score", "other"], weight=WEIGHTS),
    Call("concordance", "score", weight=WEIGHTS, variance="full", strata="stratum", tau=9),
    Call("concordance", "score", weight="S/G", case_weight="weight", cluster="cluster"),
    Call("concordance", "score", weight=WEIGHTS_WITH_START, start="start", variance="score"),
    Call("concordance", "score", weight="S", start="start", cluster=False, variance="full"),
)
FIVE = pl.DataFrame({"time": [1, 2, 2, 3, 4], "status": [1, 1, 0, 1, 0], "score": [4, 2, 3, 1, 1]})


def test_counts_by_hand(surv):
    # The event at 2 meets the censoring at 2. That leaves G = 2/3 for the event at 3.
    expected = {
        "concordant": [6, 6, 6, 4 / 5 + 2 / 4],
        "discordant": [1, 1, 1, 1 / 4],
        "tied_score": [1, 3 / 2, 9 / 4, 1 / 2],
        "concordance": [6.5 / 8, 6.75 / 8.5, 7.125 / 9.25, 1.55 / 2.05],
    }
    assert_columns(concordance(surv(FIVE), weight=["n", "S", "S/G", "I"]), expected)


def test_an_event_at_tau_counts(surv):
    assert concordance(surv(FIVE), tau=2)["concordance"][0] == pytest.approx(6 / 7)
    assert concordance(surv(FIVE), tau=1.99)["concordance"][0] == 1


@given(
    cohorts(),
    options("tau", "strata", "cluster", "start", "case_weight", "frequency", "higher"),
)
@pytest.mark.parametrize("variance", ["jackknife", "full"])
def test_matches_the_definition(variance, frame, chosen):
    result = concordance(eager(frame), variance=variance, **chosen)
    expected = slow.concordance(frame, variance=variance, **chosen)[0]
    assert_columns(result, expected)
    assert (result["note"][0] in (None, FEW_SUBJECTS)) == (result["conf_low"][0] is not None)


@given(cohorts(), options("tau", "strata", "start", "frequency", "higher"))
def test_score_variance_matches_the_definition(frame, chosen):
    result = concordance(eager(frame), variance="score", **chosen)
    assert_columns(result, slow.concordance(frame, variance="score", **chosen)[0])


@cases_from_r("concordance")
def test_matches_r(surv, case):
    assert_matches_r(surv, "concordance", case)


def test_interval_is_on_the_logit_scale(surv):
    result = concordance(surv(sample()), conf_level=0.8)
    c, se = result.select("concordance", "se").row(0)
    low, high = special.expit(stats.norm.interval(0.8, special.logit(c), se / (c * (1 - c))))
    p = 2 * stats.norm.sf(abs(c - 0.5) / se)
    assert_columns(result, {"conf_low": low, "conf_high": high, "p_value": p})


def test_named_weights_keep_their_label(surv):
    named = concordance(surv(sample()), weight=["uno", "harrell"])
    assert named["weight"].to_list() == ["uno", "harrell"]
    assert_same(
        named.drop("weight"), concordance(eager(sample()), weight=["S/G", "n"]).drop("weight")
    )


def test_infinite_scores_rank_and_zeros_tie(surv):
    extreme = FIVE.with_columns(score=pl.Series([np.inf, -0.0, 0.0, -np.inf, -np.inf]))
    plain = FIVE.with_columns(score=pl.Series([3, 2, 2, 1, 1]))
    assert_same(concordance(surv(extreme)), concordance(eager(plain)))


def test_uncensored_and_untied_is_kendalls_tau(surv):
    frame = sample(500, days=10**9, digits=9)
    tau = stats.kendalltau(frame["time"], frame["score"]).statistic
    assert_columns(surv(frame).concordance("time", None, "score"), {"concordance": (1 - tau) / 2})


@CALLS
def test_identities(surv, call):
    call.obeys_the_identities(surv)


@pytest.mark.parametrize("variance", ["jackknife", "full"])
def test_split_follow_up(surv, variance):
    call = Call("concordance", "score", weight=WEIGHTS_WITH_START, cluster="id", variance=variance)
    # Under "S" the counts grow with the number of rows.
    call.ignores_split_follow_up(surv, but=("n", *slow.COUNTS))


def test_scale_of_case_weights(surv):
    call = Call("concordance", "score", weight=WEIGHTS, strata="stratum", variance="full")
    call.ignores_the_scale_of_case_weights(surv, ["concordance", "se"])


@each(
    Call("concordance", ["score", "other"], weight=["n", "S/G"], variance="full"),
    Call("concordance", "score", by="group", strata="stratum", start="start", cluster="cluster"),
)
def test_thread_count(monkeypatch, call):
    call.ignores_the_thread_count(monkeypatch)


@pytest.mark.parametrize("rows", [2_000, 60_000])
def test_many_distinct_scores(rows):
    frame = sample(rows, digits=9).filter(pl.col("weight") > 0)
    x, w = frame["score"].to_numpy(), frame["weight"].to_numpy()
    wins, pairs = np.zeros((2, len(frame)))
    for at in slow.risk_sets(frame, w, start="start"):
        alive = at.at_risk & ~at.dead
        for own, partners, sign in ((at.dead, alive, 1), (alive, at.dead, -1)):
            order = np.argsort(sign * x[partners])
            below = np.append(0, w[partners][order].cumsum()) / at.n
            for side in ("left", "right"):
                wins[own] += (
                    below[(sign * x[partners])[order].searchsorted(sign * x[own], side)] / 2
                )
            pairs[own] += below[-1]
    c = w @ wins / (w @ pairs)
    se = np.linalg.norm(w * (wins - c * pairs)) / (w @ pairs / 2)
    chosen = {"weight": "I", "case_weight": "weight", "start": "start", "cluster": False}
    assert_columns(concordance(eager(frame), **chosen), {"concordance": c, "se": se})


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"start": "start"}, "cluster"),
        ({"start": "start", "cluster": False, "weight": "uno", "censoring": "cox"}, "start"),
        ({"event": 1, "competing": 2, "weight": "S"}, "competing"),
        ({"event": 1, "competing": 2, "variance": "score"}, "competing"),
        ({"variance": "score", "case_weight": "weight"}, "case_weight"),
        ({"variance": "score", "cluster": "cluster"}, "cluster"),
        ({"weight": "count"}, "frequency"),
        ({"n_boot": 10}, "n_boot"),
    ],
)
def test_refuses(chosen, message):
    with pytest.raises(OptionError, match=message):
        concordance(sample().lazy().surv, **chosen)
