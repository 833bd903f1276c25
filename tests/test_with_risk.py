"""Predictions in each study design, and out of fold."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from survframe import datasets
from survframe.errors import ColumnError, DataError, OptionError
from survframe.kernels.absolute_risk import advance
from tests.frames import assert_same

FROM_R = json.loads((Path(__file__).parent / "reference/absolute_risk.json").read_text())
ID = pl.col("id")
MGUS = datasets.mgus2().with_columns(
    cause=pl.when(pl.col("pstat") == 1).then(1).otherwise(2 * pl.col("death")),
    weight=1 + ID % 3 / 2,
    entry=pl.col("ptime") * (ID % 4) // 5,
    site=ID % 2,
    count=ID % 7 % 3,
    centre=ID % 11 % 3,
)
MODEL = ("ptime", "cause", ["age", "sex"])
COMPETING = {"event": 1, "competing": 2, "times": [60, 240]}
DESIGN = {"strata": "site", "start": "entry", "case_weight": "weight"}
CALLS = [
    {"event": [1, 2]},
    {"event": [1, 2], "model": "aalen", "times": 60},
    {"event": [1, 2], **DESIGN},
    COMPETING,
    COMPETING | DESIGN,
]


def added(result):
    return result.select(pl.selectors.matches("^(risk|score|fold)"))


def predict(frame, **options):
    return added(frame.surv.with_risk(*MODEL, **options))


def test_tied_causes_share_a_step_and_a_risk_set(surv):
    frame = pl.DataFrame({"time": [1, 1, 2, 3], "cause": [1, 2, 1, 0], "x": 0.0})
    result = surv(frame).with_risk("time", "cause", "x", event=1, competing=2, times=2)
    half = 1 - np.exp(-1 / 2)
    assert result["risk"].to_list() == pytest.approx([half / 2 + (1 - half) * half] * 4)


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("competing", COMPETING | {"ties": "breslow"}),
        ("all", COMPETING | DESIGN | {"ties": "breslow"}),
        ("one_cause", {"event": 1, "censored": [0, 2], "times": [60, 240], **DESIGN}),
        ("score", {"event": 1, "censored": [0, 2], **DESIGN}),
    ],
)
def test_predictions_are_those_of_r(surv, case, options):
    result = added(surv(MGUS).with_risk(*MODEL, **options))[:6]
    np.testing.assert_allclose(result.to_numpy(), FROM_R[case], rtol=1e-6)


@given(st.integers(0, 999), st.sampled_from([1, 17, 300, 4000]), st.sampled_from([1, 8, 100]))
def test_the_tree_gives_the_literal_sum_however_extreme_the_predictors(seed, size, spread):
    random = np.random.default_rng(seed)
    steps = random.normal(-np.log(size), 1 + seed % 4, (2, size))
    if seed % 3:
        steps[random.integers(2, size=size), np.arange(size)] = -np.inf
    predictors = random.normal(0, spread, (2, 40))
    risk, survival, rows = np.zeros(40), np.ones(40), np.arange(40, dtype=np.int32)
    for begin, end in np.array([[[0], [size // 3]], [[size // 3], [size]]]):
        advance(np.array([0, 40]), rows, *predictors, *steps, begin, end, risk, survival)
    x, y = np.exp(predictors[:, :, None] + steps[:, None])
    before = np.pad((x + y).cumsum(axis=1), ((0, 0), (1, 0)))[:, :-1]
    literal = (np.exp(-before) * -np.expm1(-x - y) * (x / (x + y))).sum(axis=1)
    np.testing.assert_allclose(risk, literal, rtol=1e-10, atol=1e-300)


def test_the_two_causes_and_survival_add_up_to_one():
    first, second = (
        predict(MGUS, **DESIGN, times=240, event=a, competing=b)["risk"]
        for a, b in ((1, 2), (2, 1))
    )
    alone = [predict(MGUS, **DESIGN, times=240, event=a, censored=[0, 3 - a]) for a in (1, 2)]
    survival = (1 - alone[0]["risk"]) * (1 - alone[1]["risk"])
    np.testing.assert_allclose(first + second + survival, 1, rtol=1e-11)


def test_a_group_without_competing_events_has_the_plain_risk():
    frame = MGUS.filter((pl.col("cause") < 2) | (pl.col("site") == 0))
    result = predict(frame, **COMPETING, by="site").filter(frame["site"] == 1)
    assert_same(result, predict(frame.filter(site=1), event=1, times=[60, 240]))


@pytest.mark.parametrize("folds", [None, 3])
@pytest.mark.parametrize("options", CALLS)
def test_groups_are_separate_calls_and_a_frequency_is_repeated_rows(options, folds):
    frame = MGUS.with_columns(half=ID > 700).sample(fraction=1, shuffle=True, seed=1)
    options = options | {"folds": folds} | ({"times": 60} if "times" in options else {})
    counted = frame.surv.with_risk(*MODEL, **options, by="half", frequency="count").sort("id")
    rows = np.arange(len(MGUS)).repeat(MGUS["count"])
    parts = MGUS[rows].filter(ID <= 700), MGUS[rows].filter(ID > 700)
    assert_same(added(counted[rows]), pl.concat(predict(x, **options) for x in parts), 1e-7)


@pytest.mark.parametrize("lacking", [["ptime", "cause"], ["weight"], ["entry"]])
def test_a_target_needs_only_its_covariates_and_a_stratum_that_was_followed(lacking):
    blank = MGUS[:3].with_columns(pl.col(lacking).shift(3), site=pl.Series([1, 9, None]))
    brief = MGUS.filter(pl.col("ptime").is_between(61, 99)).with_columns(site=5, cause=0)
    frame = pl.concat([blank, MGUS, brief], how="vertical_relaxed")
    result, expected = (predict(x, **COMPETING, **DESIGN) for x in (frame, MGUS))
    assert_same(result[[0, 3]], expected[[0, 0]])
    assert result[[1, 2, -1]].rows() == [(None, None), (None, None), (0, None)]
    assert predict(frame, event=[1, 2], **DESIGN)["score"].null_count() == 0


@pytest.mark.parametrize("causes", [{"event": [1, 2]}, {"event": 1, "competing": 2}])
def test_there_is_no_risk_past_a_time_when_nobody_is_at_risk(causes):
    apart = MGUS.filter((pl.col("ptime") <= 30) | (pl.col("entry") >= 50))
    with pytest.warns(UserWarning, match="nobody was at risk for a while"):
        risks = predict(apart, **causes, start="entry", times=[30, 40, 60])
    assert risks.null_count().row(0) == (0, len(apart), len(apart))
    both = pl.concat([apart.with_columns(site=0), MGUS.with_columns(site=1)])
    risks = predict(both, **causes, start="entry", strata="site", times=60)
    assert risks["risk"].is_null().equals(both["site"] == 0)


def test_there_is_no_risk_before_the_first_entry():
    late = MGUS.filter(pl.col("entry") > 20)
    with pytest.warns(UserWarning, match="nobody had entered"):
        assert predict(late, event=[1, 2], start="entry", times=9)["risk"].is_null().all()


@pytest.mark.parametrize("level", ["A", "Z"])
@pytest.mark.parametrize("cause", [0, 1, 2])
def test_a_level_without_events_of_a_cause_nulls_nobody(level, cause):
    rare = MGUS.filter(pl.col("ptime") > 70, cause=cause)[:4].with_columns(sex=pl.lit(level))
    result = predict(pl.concat([rare, MGUS]), **COMPETING)
    assert result.null_count().row(0) == (0, 4 * (cause == 0))  # Those were lost before 240.
    assert (result["risk_240"][:4].to_list() == [0] * 4) == (cause == 2)
    assert_same(result[4:], predict(MGUS, **COMPETING), 0.1 if cause else 1e-7)


def test_a_split_between_two_infinite_hazards_is_null():
    rare = MGUS[[0] * 4].with_columns(
        ptime=pl.Series([0.2, 0.4, 0.6, 0.8]), cause=pl.Series([1, 2, 1, 0]), sex=pl.lit("Z")
    )
    tied = MGUS.with_columns(pl.col("ptime").clip(2))  # Both causes now start at one time.
    for rest, nulls in ((MGUS, 0), (tied, 4)):
        result = predict(pl.concat([rare, rest], how="vertical_relaxed"), **COMPETING)
        assert result[:4].null_count().row(0) == (nulls, nulls)
        assert_same(result[4:], predict(rest, **COMPETING), 1e-6)


@pytest.mark.parametrize("options", CALLS)
def test_a_fold_gets_what_training_on_the_others_gives(surv, options, monkeypatch):
    monkeypatch.setattr("survframe.inference.resampling._ROWS_IN_A_BATCH", 2000)
    frame = MGUS.with_columns(pl.when(ID > 5).then("centre"))
    result = added(surv(frame).with_risk(*MODEL, **options, folds="centre"))
    assert set(result[:5].null_count().row(0)) == {5}
    for centre in range(3):
        expected, own = predict(frame, **options, train=pl.col("centre") != centre), frame["centre"]
        assert_same(result.filter(own == centre), expected.filter(own == centre))


def test_a_number_deals_each_status_evenly_and_says_how(surv):
    frame = MGUS.unique(["ptime", "cause", "age", "sex"], keep="first", maintain_order=True)
    result = surv(frame).with_risk(*MODEL, **COMPETING, folds=4, seed=3)
    sizes = result.group_by("cause", "fold").len().group_by("cause").agg("len")["len"]
    assert (sizes.list.max() - sizes.list.min()).max() == 1
    assert (result["fold"].dtype, set(result["fold"])) == (pl.Int64, {1, 2, 3, 4})
    again = predict(frame.with_columns(result["fold"]), **COMPETING, folds="fold")
    assert_same(added(result).drop("fold"), again.drop("fold"))
    assert not result["fold"].equals(predict(frame, **COMPETING, folds=4)["fold"])


def test_rows_without_an_outcome_get_a_fold_and_move_no_other():
    blank = MGUS[:9].with_columns(pl.col("ptime", "cause").shift(9))
    result = predict(pl.concat([blank, MGUS]), **COMPETING, folds=3)
    assert result.null_count().row(0) == (0, 0, 0)
    assert_same(result[9:], predict(MGUS, **COMPETING, folds=3))


@pytest.mark.parametrize("time", [pl.col("time"), (4 * pl.col("time")).ceil()])
def test_noise_has_a_concordance_of_a_half_out_of_fold(time):
    noise = datasets.simulate(100_000, effect=0, groups=1000).with_columns(time)
    rows = noise.surv.with_risk("time", "status", "score", folds=5, by="group", name="new")
    result = rows.surv.concordance("time", "status", "new", strata="fold", by="group")
    assert result["concordance"].mean() == pytest.approx(0.5, abs=0.005)


def test_a_small_table_of_identical_rows_is_not_dealt():
    coarse = MGUS.with_columns(pl.col("ptime") // 100, age=0)
    with pytest.warns(UserWarning, match="so many rows are identical"):
        assert predict(coarse, event=[1, 2], folds=5).null_count().row(0) == (1384, 1384)


@pytest.mark.parametrize("folds", [None, 3, "centre"])
@pytest.mark.parametrize("by", [None, "site"])
@pytest.mark.parametrize("options", CALLS)
def test_frames_without_a_fit_give_nulls(options, by, folds):
    some, blank = MGUS[:30], pl.col("ptime", "cause").shift(30)
    for frame in (
        some.clear(),
        some.with_columns(blank),
        some.with_columns(pl.col("age").shift(30)),
    ):
        result = predict(frame, **options, by=by, folds=folds)
        assert result.to_series().null_count() == len(frame)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"competing": 2}, "Give `times`"),
        ({"model": "aalen", "times": 9, "competing": 2}, "`competing` cannot"),
        *(({"model": "aalen", "times": 9, k: v}, f"`{k}` cannot") for k, v in DESIGN.items()),
        ({"folds": 1}, "`folds` is 1"),
        ({"folds": 2.5}, "`folds` is 2.5"),
        ({"folds": 3, "train": "site"}, "`train` cannot"),
        ({"folds": 3, "name": "fold"}, "`name` is 'fold'"),
        ({"folds": "centre", "seed": 1}, "`seed` cannot"),
    ],
)
def test_options_without_a_meaning_are_refused(options, words):
    with pytest.raises(OptionError, match=words):
        MGUS.lazy().surv.with_risk(*MODEL, event=1, **options)


def test_dealt_folds_replace_no_column():
    with pytest.raises(ColumnError, match="already has a column 'fold'"):
        predict(MGUS.with_columns(fold=1), **COMPETING, folds=3, name="new")


def test_too_many_fits_are_refused():
    with pytest.raises(DataError, match="fewer `folds`"):
        datasets.simulate(50_000).surv.with_risk("time", "status", "score", folds="time", name="x")
