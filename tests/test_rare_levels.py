"""Fits in which a level has no events, has the first ones, or is missing from some groups."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from survframe.errors import DataError
from tests.frames import assert_same
from tests.slow.ranking_checks import assert_columns, eager, sample

FROM_R = json.loads((Path(__file__).parent / "reference/rare_levels.json").read_text())
MODEL = ("time", "status", ["score", "group"])
INFINITE = "the coefficient is infinite"


def with_levels(*levels, **changes):
    """Three more rows for each level, without events unless they are changed."""
    rows = sample().sort("time").tail(40).head(3).with_columns(status=0).with_columns(**changes)
    added = [rows.with_columns(group=pl.lit(level)) for level in levels]
    return pl.concat([sample(), *added], how="vertical_relaxed")


@pytest.mark.parametrize("case", FROM_R)
def test_the_finite_terms_are_those_of_r(case):
    frame = pl.DataFrame(case["data"], strict=False)
    options = {"start": "start", "cluster": False} if frame["start"].max() else {}
    options |= {"case_weight": "weight"} if frame["weight"].n_unique() > 1 else {}
    terms = ["x", "site", "arm"]
    fit = frame.surv.cox("time", "status", terms, strata="stratum", ties=case["ties"], **options)
    assert fit.drop_nulls("coef")["term"].to_list() == case["term"]
    # Beside a runaway term, R's robust errors change with its tolerance.
    columns = ["coef"] if "case_weight" in options else ["coef", "se"]
    assert_columns(fit.drop_nulls("coef"), {name: case[name] for name in columns}, 1e-4)


@pytest.mark.parametrize("levels", ["z", "R", "Rxyz"])
@pytest.mark.parametrize(
    "options",
    [{}, {"strata": "stratum", "case_weight": "weight"}, {"start": "start", "cluster": "cluster"}],
)
def test_levels_without_events_change_no_other_term(levels, options):
    result = eager(with_levels(*levels)).cox(*MODEL, **options)
    expected = eager(sample()).cox(*MODEL, **options)[: 1 if "R" in levels else 3]
    assert_same(result[: len(expected)].select("coef", "se"), expected.select("coef", "se"), 1e-6)
    assert set(result["note"][len(expected) :]) == {INFINITE}


@pytest.mark.parametrize("levels", ["z", "R", "Rxyz"])
@pytest.mark.parametrize(("times", "name", "limit"), [(5, "risk", 0), (None, "score", -np.inf)])
def test_levels_without_events_change_no_other_prediction(surv, levels, times, name, limit):
    options = {"times": times, "name": name}
    expected = eager(sample()).with_risk(*MODEL, **options)[name].to_list()
    result = surv(with_levels(*levels)).with_risk(*MODEL, **options)
    assert_columns(result, {name: expected + [limit] * 3 * len(levels)}, 1e-6)


@pytest.mark.parametrize("level", "Rz")
def test_a_level_whose_events_come_first_has_its_own_baseline(level):
    frame = with_levels(level, status=1, time=pl.Series([0.1, 0.2, 0.3]), score=0.0)
    result = eager(frame).with_risk(*MODEL, times=[0.15, 5], name="p")
    later = eager(sample()).with_risk(*MODEL, times=5, name="p")["p"].to_list()
    early = [0] * len(later) + [1 - np.exp(-1 / 3)] * 3
    assert_columns(result, {"p_0.15": early, "p_5": later + [1] * 3}, 1e-6)


def test_a_late_entrant_who_dies_at_once_changes_no_other_term():
    late = with_levels("z", status=1, start=5.2, time=5.5).head(len(sample()) + 1)
    result, expected = (
        eager(frame).cox(*MODEL, start="start", cluster="id").select("coef", "se")
        for frame in (late, sample())
    )
    assert_same(result[:3], expected, 1e-6)
    assert result.row(3) == (None, None)


def test_a_risk_without_one_limit_is_null():
    # The level "z" is known to be safer than "y", but it never meets the others' events.
    first = with_levels("y", status=1, time=0.1)
    frame = pl.concat([first, with_levels("z", time=0.2).tail(3)], how="vertical_relaxed")
    risk = eager(frame).with_risk(*MODEL, times=5, name="p")["p"]
    assert risk.is_null().to_list() == (frame["group"] == "z").to_list()


def test_a_level_in_no_risk_set_is_no_reference_and_has_no_prediction():
    frame = eager(with_levels("R", time=0, score=999_999_999.0))
    result, columns = frame.cox(*MODEL), ["term", "reference", "coef", "se"]
    assert result.filter(term="group_R")["coef"].to_list() == [None]
    assert_same(result.drop_nulls("coef")[columns], eager(sample()).cox(*MODEL)[columns], 1e-7)
    assert frame.with_risk(*MODEL, times=5, name="p")["p"].null_count() == 3


@pytest.mark.parametrize("level", "Rz")
def test_gonen_heller_counts_pairs_with_an_infinite_ratio_as_certain(level):
    n, alone = len(sample()), eager(sample()).gonen_heller(*MODEL)["concordance"][0]
    result = eager(with_levels(level).head(n + 1)).gonen_heller(*MODEL)
    assert_columns(result, {"concordance": (alone * (n - 1) + 2) / (n + 1)}, 1e-7)
    assert 0 < result["se"][0] < 0.1


def test_gonen_heller_is_null_if_it_depends_on_two_infinite_levels():
    frame = sample().with_columns(status=pl.col("status") * (pl.col("group") == "a"))
    result = eager(frame).gonen_heller(*MODEL)
    assert result["concordance"][0] is None
    assert "infinite" in result["note"][0]


def test_a_binary_score_without_events_at_one_value_has_cox_risks():
    frame = pl.DataFrame({"time": [1, 2, 5, 5, 5], "status": [1, 1, 0, 0, 0], "x": [1, 1, 1, 0, 0]})
    result = frame.surv.predictiveness("time", "status", "x", times=3, risk_model="cox")
    assert_columns(result, {"risk": [0, 1 - np.exp(-1 / 3 - 1 / 2)]}, 1e-7)


def test_a_binary_score_without_censoring_at_one_value_has_a_model_of_censoring():
    # The control with x = 1 counts exp(1 / 3) times and ties with the case; the other counts once.
    frame = pl.DataFrame({"time": [1, 2, 5, 6], "status": [0, 1, 1, 1], "x": [1, 1, 1, 0]})
    result = frame.surv.auc("time", "status", "x", times=3, censoring="cox", n_boot=0)
    assert_columns(result, {"auc": (np.exp(1 / 3) / 2 + 1) / (np.exp(1 / 3) + 1)}, 1e-7)


def test_a_first_level_that_rounding_would_lose_is_no_reference():
    frame = sites(200_000, [3]).sort("time")
    lone = frame.head(1).with_columns(time=0.0, doctor=pl.lit("!"))
    result, expected = (
        part.surv.cox("time", "status", "doctor") for part in (pl.concat([lone, frame]), frame)
    )
    assert result["note"][0] == INFINITE
    assert_same(result[1:, :4], expected[:, :4], 1e-6)


@pytest.mark.parametrize("code", [1e6, 1e9])
def test_a_huge_value_with_no_hazard_changes_no_term(code):
    frame = with_levels("a", score=-code)
    result, expected = (eager(part).cox(*MODEL)[:, :4] for part in (frame, sample()))
    assert_same(result, expected, 1e-5)


def sites(rows, levels):
    """Each site has its own doctors, as many as `levels` says."""
    random, site = np.random.default_rng(0), np.arange(rows) % len(levels)
    doctor = [f"{s}-{random.integers(levels[s])}" for s in site]
    columns = {"time": random.exponential(size=rows), "x": random.normal(size=rows)}
    return pl.DataFrame(columns | {"status": 1, "site": site, "doctor": doctor})


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("cox", {"weight": ["I", "S"]}),
        ("gonen_heller", {}),
        ("aalen", {}),
        ("aalen", {"times": [0.5, 2]}),
        ("with_risk", {"times": 1}),
        ("with_risk", {"times": 1, "model": "aalen"}),
    ],
)
def test_groups_with_few_and_many_levels_are_separate_calls(method, options):
    frame = sites(1_000, [20, 1, 12, 3]).sort("site")
    together, *apart = (
        getattr(part.surv, method)("time", "status", ["doctor", "x"], by="site", **options)
        for part in (frame, *frame.partition_by("site"))
    )
    assert_same(together, pl.concat(apart), 1e-7)


def peak_memory(call):
    call()
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_the_limit_on_terms_and_the_memory_are_for_a_groups_own_levels():
    frame = sites(40_000, [90] + [6] * 199)
    assert peak_memory(lambda: frame.surv.cox("time", "status", "doctor", by="site")) < 2e7
    with pytest.raises(DataError, match="terms in a group"):
        frame.surv.cox("time", "status", "doctor")


def test_predicted_rows_need_no_matrix():
    frame = sites(40_000, [100]).with_columns(train=pl.int_range(pl.len()) < 1_000)
    assert (
        peak_memory(lambda: frame.surv.with_risk("time", "status", "doctor", train="train")) < 1e7
    )


def test_too_many_predictions_are_refused():
    frame = pl.DataFrame({"time": np.arange(200_001), "status": 1, "x": 0})
    with pytest.raises(DataError, match="1,000,000,000 predictions"):
        frame.surv.with_risk("time", "status", "x", times=list(range(1, 5_001)))


def newcomers(until, kind):
    """300 rows that all have events, and 100 of a new level that are censored together."""
    time = np.append(np.random.default_rng(0).exponential(size=300), [until] * 100)
    new = np.arange(400) >= 300
    return pl.DataFrame({"time": time, "status": ~new, "new": new}).cast({"new": kind})


@pytest.mark.parametrize("kind", [pl.Boolean, pl.String])
@pytest.mark.parametrize(("until", "expected"), [(0, None), (0.01, None), (3, 0.5 + 100 / 532)])
def test_gonen_heller_takes_a_level_for_immune_only_if_it_was_followed(kind, until, expected):
    result = newcomers(until, kind).surv.gonen_heller("time", "status", "new")
    assert_columns(result, {"concordance": expected}, 1e-6)
    assert expected or "followed too little" in result["note"][0]


@pytest.mark.parametrize("kind", [pl.Boolean, pl.String])
@pytest.mark.parametrize(("until", "expected"), [(0, None), (0.01, None), (2, 0)])
def test_a_level_is_safe_only_for_as_long_as_it_was_followed(surv, kind, until, expected):
    rows = newcomers(until, kind)
    both = pl.concat([rows.with_columns(site=0), newcomers(3, kind).with_columns(site=1)])
    risk = surv(both).with_risk("time", "status", "new", times=2, by="site")["risk"]
    assert risk[300:400].to_list() == [expected] * 100
    assert risk[700:].to_list() == [0] * 100
    assert risk[:300].is_between(0.8, 0.92).sum() == 300


def test_infinite_scores_keep_their_rows_in_the_concordance():
    first = with_levels("y", status=1, time=0.1)
    rows = pl.concat([first, with_levels("z").tail(3)], how="vertical_relaxed")
    rows = rows.surv.with_risk(*MODEL, name="p")
    assert rows["p"].tail(6).to_list() == [np.inf] * 3 + [-np.inf] * 3
    assert rows.surv.concordance("time", "status", "p")["n_missing"].item() == 0
