"""What must hold for every method, on awkward frames too."""

import inspect
import pickle

import numpy as np
import polars as pl
import pytest

import survframe
from tests.calls import ADDITIONS, CURVES, EVERY, RESULTS, SUMMARIES, call, cohort
from tests.frames import assert_same

FRAME = cohort()
AWKWARD = {
    "empty": FRAME.clear(),
    "one row": FRAME.drop_nulls()[:1],
    "two rows": FRAME.drop_nulls()[:2],
    "all censored": FRAME.with_columns(status=0),
    "all events at once": FRAME.with_columns(status=1, time=20),
    "all alike": FRAME.with_columns(score=1.0, other=1.0, risk=0.5, old_risk=0.5, arm=pl.lit("a")),
    "no scores": FRAME.with_columns(pl.col("score", "risk", "arm").shift(len(FRAME))),
    "no outcomes": FRAME.with_columns(pl.col("time", "status").shift(len(FRAME))),
    "no weight": FRAME.with_columns(sampling=0.0, count=0),
    "certain risks": FRAME.with_columns(pl.col("risk").round()),
    "perfect": FRAME.with_columns(score=-pl.col("time"), risk=1 / (1 + pl.col("time"))),
}


def test_the_table_of_calls_is_complete():
    public = {name for name in dir(survframe.Surv) if not name.startswith("_")}
    assert public == {*EVERY, "heterogeneity", "plot"}
    for name in public:
        assert ">>>" in inspect.getdoc(getattr(survframe.Surv, name))


@pytest.mark.parametrize("method", EVERY)
def test_every_kind_of_frame_agrees(surv, method):
    assert_same(call(surv(FRAME), method, by="site"), call(FRAME.surv, method, by="site"))


@pytest.mark.parametrize("method", RESULTS)
def test_results_start_with_keys_and_end_with_counts(method):
    columns = call(FRAME.surv, method, by=["site", "count"]).columns
    ending = ["n", "n_events", "n_missing", "note"][0 if method in SUMMARIES else 2 :]
    assert columns[:2] == ["site", "count"]
    assert columns[-len(ending) :] == ending
    assert not {"group", "surv"} & set(columns)


@pytest.mark.parametrize("method", RESULTS)
def test_groups_are_separate_calls_in_any_order_of_rows(method):
    parts = FRAME.sort("site", nulls_last=True).partition_by("site")
    expected = pl.concat(call(part.surv, method) for part in parts)
    shuffled = FRAME.sample(fraction=1, shuffle=True, seed=1)
    assert_same(call(shuffled.surv, method, by="site").drop("site"), expected, 1e-7)


@pytest.mark.parametrize("method", sorted(RESULTS.keys() - {"ranks"}))
def test_a_frequency_is_repeated_rows(method):
    repeated = FRAME[np.arange(len(FRAME)).repeat(FRAME["count"])]
    result = call(FRAME.surv, method, by="site", frequency="count")
    assert_same(result, call(repeated.surv, method, by="site", frequency=None), 1e-7)


@pytest.mark.parametrize("by", [None, "site"])
@pytest.mark.parametrize("name", AWKWARD)
def test_what_is_undefined_is_null_with_a_note(name, by):
    frame = AWKWARD[name]
    for method in EVERY:
        result = call(frame.surv, method, by=by)
        assert result.schema == call(frame.lazy().surv, method, by=by).collect_schema(), method
        values = result.select(pl.selectors.float().exclude("threshold"))
        assert all(column.drop_nulls().is_finite().all() for column in values), method
        if method in ADDITIONS:
            assert result.select(frame.columns).equals(frame)
            continue
        assert result.height or by, method
        if method != "report":  # Its ICI has no interval.
            unexplained = result.filter(pl.col("note").is_null()).drop("note", by or "note")
            unexplained = unexplained.drop({"cox": "reference", "validate": "time"}.get(method, []))
            assert not unexplained.null_count().sum_horizontal().item(), method


@pytest.mark.parametrize("name", ["empty", "all censored", "no scores"])
def test_pandas_dtypes_do_not_depend_on_values(name):
    for method in RESULTS:
        dtypes = [call(x.to_pandas().surv, method).dtypes for x in (AWKWARD[name], FRAME)]
        assert dtypes[0].to_dict() == dtypes[1].to_dict(), method


@pytest.mark.parametrize("scale", [1e-100, 1e100])
@pytest.mark.parametrize(
    "method",
    [m for m in EVERY if "case_weight" in inspect.signature(getattr(survframe.Surv, m)).parameters],
)
def test_the_scale_of_case_weights_changes_no_estimate(method, scale):
    scaled = ["concordant", "discordant", "tied_score", "tied_time", "tied_both", "log_likelihood"]
    results = [
        call(FRAME.surv, method, case_weight=weight).drop(
            *scaled, "time_weight", "case_weight", strict=False
        )
        for weight in ("sampling", pl.col("sampling") * scale)
    ]
    assert_same(*results, 1e-7)


def test_weights_of_wildly_different_sizes_leave_the_heavy_rows():
    heavy = pl.col("arm") == "a"
    weight = pl.when(heavy).then(1e100).otherwise(1e-100)
    for method, options in (("concordance", {}), ("cox", {"ties": "breslow"})):
        results = [
            getattr(frame.surv, method)("time", "status", "other", case_weight=weight, **options)
            for frame in (FRAME, FRAME.filter(heavy))
        ]
        estimates = pl.selectors.by_name("concordance", "coef", "se", require_all=False)
        assert_same(*(result.select(estimates) for result in results), 1e-7)


@pytest.mark.parametrize("method", EVERY)
def test_a_plan_pickles(method):
    plan = pickle.loads(pickle.dumps(call(FRAME.lazy().surv, method, by="site")))
    assert_same(plan.collect(), call(FRAME.surv, method, by="site"))


@pytest.mark.parametrize("method", EVERY)
def test_threads_change_nothing(method, monkeypatch):
    monkeypatch.setenv("SURVFRAME_THREADS", "1")
    expected = call(FRAME.surv, method, by="site")
    monkeypatch.setenv("SURVFRAME_THREADS", "5")
    monkeypatch.setattr("survframe.kernels.threads._ROWS_WORTH_A_THREAD", 0)
    assert call(FRAME.surv, method, by="site").equals(expected)


@pytest.mark.parametrize("method", CURVES)
def test_a_group_without_points_keeps_a_row(method):
    frame = FRAME.with_columns(pl.when(pl.col("site") != "north").then(pl.col("time", "status")))
    north = call(frame.surv, method, by="site").filter(site="north")
    assert set(north["note"]) == {"no usable rows"}
    assert set(north["n_missing"]) == {FRAME.filter(site="north").height}


@pytest.mark.parametrize("method", RESULTS)
def test_a_key_may_have_any_name_that_the_result_lacks(method):
    expected = call(FRAME.surv, method, by="site")
    names = {"n", "n_events", "weight", "method", "times", "auc", "p_value", "concordant", "ici"}
    for name in names - set(expected.columns):
        result = call(FRAME.rename({"site": name}).surv, method, by=name)
        assert result.equals(expected.rename({"site": name}))
