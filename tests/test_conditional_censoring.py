"""Concordance when censoring depends on the score, and its bootstrap."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given

from survframe.errors import OptionError
from survframe.estimators.conditional_pairs import _exponential
from tests.frames import assert_same
from tests.slow import ranking as slow
from tests.slow.ranking_checks import (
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

COX = {"weight": "S/G", "censoring": "cox"}
conditional = Call("concordance", "score", **COX)
CALLS = each(
    Call("concordance", "score", **COX, n_boot=10, seed=3),
    Call("concordance", "score", **COX, n_boot=10, strata="stratum", case_weight="weight", tau=9),
    Call("compare_concordance", "score", "other", **COX, n_boot=10, cluster="cluster"),
)


def test_by_hand(surv):
    # The one censoring has the mean score of the four at risk, so G is exp(-1/4) for everyone.
    frame = pl.DataFrame(
        {"time": [1, 2, 3, 4, 5], "status": [1, 0, 1, 1, 1], "score": [9, 2, 3, 1, 2]}
    )
    expected = {"concordant": 4 + 2 * np.exp(0.5), "discordant": np.exp(0.5), "se": None}
    result = conditional(surv(frame))
    assert_columns(result, expected)
    assert "n_boot" in result["note"][0]


@given(
    cohorts(min_rows=6),
    options("tau", "strata", "case_weight", "frequency", "higher", weights=None),
)
def test_matches_the_definition(frame, chosen):
    expected = slow.conditional_concordance(frame, **chosen)
    if expected is not None:
        assert_columns(conditional(eager(frame), **chosen), expected, 1e-6)


def test_the_polynomial_is_the_exponential():
    for reach in np.arange(81) / 2:
        z = np.linspace(0, reach, 200)
        np.testing.assert_allclose(np.polyval(_exponential(reach)[::-1], z), np.exp(z), rtol=3e-11)


def test_strong_dependence_matches_the_definition():
    frame = sample(400, digits=4)
    lost = (np.random.default_rng(1).exponential(8, 400) * np.exp(-2 * frame["score"])).ceil()
    frame = frame.with_columns(
        time=pl.min_horizontal("time", lost), status=pl.col("status") * (pl.col("time") <= lost)
    )
    expected = slow.conditional_concordance(frame, tau=12)
    assert_columns(conditional(eager(frame), tau=12), expected, 1e-7)


@cases_from_r("conditional")
def test_matches_pec(surv, case):
    assert_matches_r(surv, "concordance", case, 1e-5)


def test_without_censoring_it_is_harrells(surv):
    frame = sample().with_columns(status=1)
    harrell = eager(frame).concordance("time", "status", "score")
    columns = ["concordance", *slow.COUNTS]
    assert_same(conditional(surv(frame)).select(columns), harrell.select(columns))


def test_an_infinite_model_of_censoring_gives_no_estimate(surv):
    result = conditional(surv(sample().with_columns(score=pl.col("time"))))
    assert result["concordance"][0] is None
    assert "censoring" in result["note"][0]


def test_a_comparison_gives_each_score_its_own_model(surv):
    result = surv(sample()).compare_concordance("time", "status", "score", "other", **COX)
    new, old = eager(sample()).concordance("time", "status", ["score", "other"], **COX)[
        "concordance"
    ]
    assert_columns(result, {"reference_concordance": old, "difference": new - old})


def test_the_seed_decides_the_error():
    frame = eager(sample())
    first, again, other = (conditional(frame, n_boot=10, seed=x)["se"][0] for x in (1, 1, 2))
    assert first == again != other


@each(Call("concordance", "score"), Call("compare_concordance", "score", "other"))
@pytest.mark.parametrize("cluster", [None, "id"])
def test_bootstrap_is_near_the_jackknife_without_censoring(call, cluster):
    # Four copies of each row halve the error, unless they are drawn together.
    frame = eager(pl.concat([sample().with_columns(status=1)] * 4))
    jackknife = call(frame, cluster=cluster)["se"][0]
    bootstrap = call(frame, cluster=cluster, n_boot=400, **COX)["se"][0]
    assert bootstrap == pytest.approx(jackknife, rel=0.12)


@CALLS
def test_identities(surv, call):
    call.obeys_the_identities(surv)


def test_scale_of_case_weights(surv):
    call = Call("concordance", "score", **COX, n_boot=10)
    call.ignores_the_scale_of_case_weights(surv, ["concordance", "se"])


def test_thread_count(monkeypatch):
    call = Call("concordance", "score", **COX, n_boot=4, tau=1_000)
    call.ignores_the_thread_count(monkeypatch)


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"weight": "n"}, "S/G"),
        ({"variance": "full"}, "variance"),
        ({"start": "start", "cluster": False}, "start"),
        ({"n_boot": 1}, "n_boot"),
    ],
)
def test_refuses(chosen, message):
    with pytest.raises(OptionError, match=message):
        conditional(sample().lazy().surv, **chosen)
