"""Dask and Spark give what polars gives."""

import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import polars as pl
import pytest
from dask import config
from pyspark.sql import SparkSession, functions

import survframe
from tests import test_pieces
from tests.calls import ADDITIONS, RESULTS, call, cohort
from tests.frames import assert_same

pytestmark = [
    pytest.mark.engines,
    pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas"),
    pytest.mark.filterwarnings("ignore::ResourceWarning"),
]
FRAME = cohort()
COLUMNS = ("time", "status", "score")


class Dask:
    def spread(self, frame):
        """Five partitions, of which the first is empty."""
        whole = frame.to_pandas()
        return dd.concat([dd.from_pandas(whole.iloc[:0]), dd.from_pandas(whole, npartitions=4)])

    def collect(self, frame):
        assert isinstance(frame, dd.DataFrame)
        result = frame.compute()
        assert list(result.dtypes.astype(str)) == list(frame.dtypes.astype(str))
        return pl.from_pandas(result)

    def negated(self, frame, name):
        return -frame[name]

    def failing(self, frame):
        spread = self.spread(frame)
        return spread.map_partitions(lambda _: 1 / 0, meta=spread.head(0, compute=False)._meta)


class Spark:
    def __init__(self, session):
        self.session = session

    def spread(self, frame):
        """Eight partitions for three distinct hashes, so some are empty."""
        return self.session.createDataFrame(frame.to_arrow()).repartition(
            8, functions.hash("time") % 2
        )

    def collect(self, frame):
        return pl.from_arrow(frame.toArrow())

    def negated(self, frame, name):
        return -functions.col(name)

    def failing(self, frame):
        return self.spread(frame).where(functions.raise_error("computed").isNull())


@pytest.fixture(scope="module")
def dask():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster, cluster.get_client():
        yield Dask()


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    if not shutil.which("java") and not os.environ.get("CI"):
        pytest.skip("Spark needs Java")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
            "spark.sql.shuffle.partitions": "4",
            "spark.sql.adaptive.enabled": "false",
            "spark.sql.execution.arrow.maxRecordsPerBatch": "25",
        }
        with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
            yield Spark(session)


@pytest.fixture(scope="module", params=["dask", "spark"])
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def accessor(engine):
    return survframe.surv(engine.spread(FRAME))


@pytest.mark.parametrize("by", [None, "site"])
@pytest.mark.parametrize("method", RESULTS)
def test_every_result_equals_that_of_polars(engine, accessor, method, by):
    assert_same(
        engine.collect(call(accessor, method, by=by)), call(FRAME.surv, method, by=by), 1e-7
    )


@pytest.mark.parametrize("by", [None, "site"])
@pytest.mark.parametrize("method", ADDITIONS)
def test_added_columns_equal_those_of_polars(engine, accessor, method, by):
    result, expected = (
        engine.collect(call(accessor, method, by=by)),
        call(FRAME.surv, method, by=by),
    )
    assert_same(result.sort(FRAME.columns), expected.sort(FRAME.columns), 1e-7)


@pytest.mark.parametrize("by", [None, "site"])
@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
def test_a_column_of_curves(engine, by, dtype):
    lists = pl.concat_list("old_risk", "risk").cast(pl.List(dtype))
    frame = FRAME.with_columns(curve=pl.when(pl.col("score").is_not_null()).then(lists))
    curve = survframe.Curve("curve", [20, 60], kind="risk")
    with config.set({"dataframe.convert-string": False}):  # Dask would turn arrays into text.
        spread = engine.spread(frame)
        result = engine.collect(survframe.surv(spread).report("time", "status", curve, by=by))
    assert_same(result, frame.surv.report("time", "status", curve, by=by), 1e-7)


def test_a_curve_is_no_array(accessor):
    with pytest.raises(survframe.ColumnError, match="as a column"):
        accessor.concordance("time", "status", survframe.Curve(np.ones((len(FRAME), 2)), [1, 2]))


@pytest.fixture
def in_pieces(monkeypatch):
    """Take the plan for large frames, however small the frame."""
    monkeypatch.setattr("survframe.execution.pieces.FEWEST_ROWS", 1)
    monkeypatch.setattr("survframe.accessors.dask._is_in_memory", lambda _: False)
    monkeypatch.setattr("survframe.accessors.dask._MANY_PARTITIONS", 1)
    monkeypatch.setattr("survframe.accessors.dask.MOST_PIECES", 4)
    monkeypatch.setattr("survframe.accessors.spark._count_pieces", lambda _: 4)


@pytest.mark.usefixtures("in_pieces")
@pytest.mark.parametrize(
    ("shape", "method", "options", "rows"),
    [
        ("constant score", "concordance", {"weight": "S/G"}, 400),
        ("one dominant time", "compare_auc", {"reference": "other", "times": 2}, 400),
        ("continuous", "calibration", {"times": 2, "bins": 3, "cluster": "family"}, 400),
        ("tied", "rank_test", {"weight": "peto", "detail": True, "by": "site"}, 400),
        ("continuous", "kaplan_meier", {"times": [1, 3]}, 0),
    ],
)
def test_one_cohort_in_pieces(engine, shape, method, options, rows):
    frame = test_pieces.cohort().with_columns(**test_pieces.SHAPES[shape]).head(rows)
    third = {"calibration": ["risk"], "rank_test": ["arm"], "kaplan_meier": []}
    columns = ("time", "status", *third.get(method, ["score"]))
    result, expected = (
        getattr(survframe.surv(x), method)(*columns, **options)
        for x in (engine.spread(frame), frame)
    )
    assert_same(engine.collect(result), expected)


def test_dask_cuts_only_what_may_be_large(tmp_path):
    in_memory = dd.from_pandas(FRAME.to_pandas(), npartitions=8)
    for part in range(8):
        FRAME.to_pandas()[part::8].to_parquet(tmp_path / f"{part}.parquet", index=False)
    for frame, is_cut in ((in_memory, False), (dd.read_parquet(tmp_path), True)):
        assert ("_scatter" in frame.surv.concordance(*COLUMNS).expr.tree_repr()) == is_cut


def test_spark_cuts_only_what_it_knows_to_be_large(spark):
    listed = spark.session.createDataFrame([(1.0, 1, 0.5)], COLUMNS)
    many = spark.session.range(10**8).selectExpr("id time", "id % 2 status", "id score")
    for frame, is_cut in ((listed, False), (spark.spread(FRAME), False), (many, True)):
        plan = survframe.surv(frame).concordance(*COLUMNS)._jdf.queryExecution().analyzed()
        assert ("FlatMapGroupsInArrow" in plan.toString()) == is_cut


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")
def test_dask_refuses_to_gather_what_a_worker_cannot_hold(monkeypatch):
    monkeypatch.setattr("survframe.accessors.dask._memory", lambda: 20_000)
    frame = dd.from_map(lambda rows: rows.to_pandas(), list(FRAME.iter_slices(100)))
    with pytest.raises(survframe.DataError, match="rows or more in one worker"):
        frame.surv.cox(*COLUMNS).compute(scheduler="sync")
    assert len(frame.surv.kaplan_meier("status", "status").compute(scheduler="sync")) == 2


def test_heterogeneity_keeps_the_order_of_scores(engine, accessor):
    def pooled(surv):
        result = call(surv, "concordance", by=["site", "arm"])
        return survframe.surv(result).heterogeneity(by="arm")

    assert_same(engine.collect(pooled(accessor)), pooled(FRAME.surv))


def test_nothing_is_computed_at_the_call(engine):
    result = call(survframe.surv(engine.failing(FRAME)), "concordance", by="site")
    assert list(result.columns) == call(FRAME.surv, "concordance", by="site").columns
    with pytest.raises(Exception, match=r"division by zero|computed"):
        engine.collect(result)


@pytest.mark.parametrize("by", [None, "site"])
@pytest.mark.parametrize("method", ["concordance", "ranks"])
def test_an_empty_frame(engine, method, by):
    result = call(survframe.surv(engine.spread(FRAME.clear())), method, by=by)
    assert_same(engine.collect(result), call(FRAME.clear().surv, method, by=by))


def test_missing_keys_of_any_spelling_are_one_group(engine):
    frame = FRAME.with_columns(
        text=pl.Series(["", None, " ", "x"] * 100),
        number=pl.Series([float("nan"), None, 0.0, -0.0, 1.5] * 80),
    )
    result = survframe.surv(engine.spread(frame)).median_survival(
        "time", "status", by=["text", "number"]
    )
    expected = frame.surv.median_survival("time", "status", by=["text", "number"])
    assert expected.height == 6
    assert_same(engine.collect(result), expected)


def test_durations_text_statuses_and_expressions(engine):
    frame = FRAME.with_columns(
        time=pl.duration(days="time"), status=pl.col("status").replace_strict({0: "on", 1: "Off"})
    )
    options = {"times": timedelta(days=30), "event": "off", "by": "site"}
    spread = engine.spread(frame)
    result = survframe.surv(spread).auc(
        "time", "status", engine.negated(spread, "score"), higher="survival", **options
    )
    expected = frame.surv.auc("time", "status", "score", **options)
    assert_same(engine.collect(result).drop("score"), expected.drop("score"))


def test_statuses_are_checked_across_workers(engine):
    frame = FRAME.with_columns(status=pl.when(status=1).then(pl.lit("dead")).otherwise("arm"))
    result = survframe.surv(engine.spread(frame)).kaplan_meier(
        "time", "status", event="dead", by="status"
    )
    with pytest.raises(Exception, match="nothing says what"):
        engine.collect(result)


def test_dask_takes_its_index_and_refuses_expressions_of_one_partition(dask):
    spread = dd.from_pandas(FRAME.to_pandas().set_index("arm"), npartitions=3)
    result = dask.collect(call(spread.surv, "median_survival", by="arm"))
    assert_same(result, call(FRAME.surv, "median_survival", by="arm"))
    with pytest.raises(survframe.ColumnError, match="Dask Series"):
        spread.surv.concordance("time", "status", lambda rows: rows["score"].rank())


def test_bad_names_raise_at_the_call(accessor):
    with pytest.raises(survframe.ColumnError, match="Did you mean 'score'"):
        accessor.concordance("time", "status", "Score")


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")
def test_dask_merges_identical_rows_before_gathering(monkeypatch):
    monkeypatch.setattr("survframe.inputs.reader.MOST_ROWS", 8 * len(FRAME))
    repeated = pl.concat([FRAME] * 40)
    result = dd.from_pandas(repeated.to_pandas(), npartitions=20).surv.concordance(
        "time", "status", "score"
    )
    expected = FRAME.surv.concordance("time", "status", "score", frequency=pl.lit(40))
    assert_same(pl.from_pandas(result.compute(scheduler="sync")), expected)


@pytest.mark.parametrize("known", [True, False])
def test_dask_categorical_keys(dask, known):
    whole = FRAME.to_pandas()
    spread = dd.from_pandas(whole, npartitions=4).astype({"site": "category"})
    if known:
        order = pd.CategoricalDtype(["south", "quiet", "north", "East", "unused"])
        whole = whole.astype({"site": order})
        spread = dd.from_pandas(whole, npartitions=4)
    result = call(spread.surv, "concordance", by="site").compute()
    assert result["site"].dtype == "category"
    expected = call(whole.surv, "concordance", by="site")
    assert_same(*(pl.from_pandas(x).cast({"site": pl.String}) for x in (result, expected)))


@pytest.mark.parametrize("imports", ["survframe, dask.dataframe", "dask.dataframe, survframe"])
def test_dask_gets_the_accessor_in_either_order_of_import(imports):
    code = f"import {imports}; assert hasattr(dask.dataframe.DataFrame, 'surv')"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("by", [None, "site"])
def test_numbers_as_text(engine, by):
    padding = pl.Series(["", " ", "0"]).gather(np.arange(len(FRAME)) % 3)
    frame = FRAME.with_columns(
        time=padding + pl.col("time").cast(str), score=pl.col("score").cast(str).fill_null(" ")
    )
    result = survframe.surv(engine.spread(frame)).auc(*COLUMNS, times=30, by=by)
    assert_same(engine.collect(result), FRAME.surv.auc(*COLUMNS, times=30, by=by))


def test_labels_are_checked_across_workers(engine):
    frame = FRAME.with_columns(ward=pl.col("arm").replace("b", "A"))
    result = survframe.surv(engine.spread(frame)).concordance(*COLUMNS, strata="ward", by="arm")
    with pytest.raises(Exception, match="letter case"):
        engine.collect(result)


def test_a_text_covariate_is_judged_by_all_its_rows(engine):
    def cox(frame):
        return survframe.surv(frame).cox("time", "status", "code", by="part")

    # Each part alone is too small for its numbers to pass for levels.
    row = pl.int_range(pl.len())
    levels = FRAME.head(48).with_columns(code=(row % 6).cast(str), part=row // 6)
    counts = ["part", "term", "n"]
    assert_same(engine.collect(cox(engine.spread(levels)))[counts], cox(levels)[counts])
    quantity = FRAME.with_columns(code=(row % 40).cast(str), part=row % 40)
    with pytest.raises(Exception, match="40 distinct numbers"):
        engine.collect(cox(engine.spread(quantity)))
    rows = survframe.datasets.simulate(1200).select("time", "status")
    common = rows.with_columns(code=pl.format("c{}", row % 120), part=row % 12)
    assert len(engine.collect(cox(engine.spread(common)))) == len(cox(common))
    with pytest.raises(Exception, match="120 distinct values"):
        engine.collect(cox(engine.spread(common.head(1000))))


def test_a_timestamp_is_a_key_and_no_time(engine):
    frame = FRAME.with_columns(day=datetime(2020, 1, 1, tzinfo=UTC) + pl.duration(days="count"))
    accessor = survframe.surv(engine.spread(frame))
    result = engine.collect(accessor.concordance(*COLUMNS, by="day"))
    assert_same(
        result.with_columns(pl.col("day").dt.convert_time_zone("UTC")),
        frame.surv.concordance(*COLUMNS, by="day"),
    )
    with pytest.raises(survframe.ColumnError, match="not a date"):
        accessor.concordance("day", "status", "score")


def test_added_columns_keep_the_order_of_rows_and_replace_in_place(engine):
    spread = engine.spread(FRAME)
    spread = spread.orderBy(FRAME.columns) if isinstance(engine, Spark) else spread
    result = survframe.surv(spread).with_influence(*COLUMNS, name="risk")
    expected = engine.collect(spread).surv.with_influence(*COLUMNS, name="risk")
    assert_same(engine.collect(result), expected)


@pytest.fixture(params=["p2p", "tasks", "disk"])
def compute(request, dask):
    """Compute with each way of shuffling."""
    with config.set({"dataframe.shuffle.method": request.param}):
        scheduler = {"scheduler": "sync"} if request.param == "disk" else {}
        yield lambda frame: frame.compute(**scheduler)


def assert_as_pandas(result, expected):
    pd.testing.assert_frame_equal(result.reset_index(drop=True), expected, check_categorical=False)
    for name in expected.select_dtypes("category"):
        assert list(result[name].cat.categories) == list(expected[name].cat.categories)


def in_one_partition(whole, **changes):
    """Change some rows of the second partition alone, and leave Dask's meta as it was."""

    def change(rows):
        late = (rows.index >= 150) & (rows.index < 200)
        changed = {name: rows[name].mask(late, f(rows[name])) for name, f in changes.items()}
        return rows.assign(**changed) if late.any() else rows

    spread = dd.from_pandas(whole, npartitions=4)
    return spread.map_partitions(change, meta=spread._meta), change(whole)


SINGLE_MACHINE = pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")


@SINGLE_MACHINE
@pytest.mark.parametrize("by", [None, "count"])
def test_dask_reads_what_partitions_hold_when_its_meta_is_stale(compute, by):
    spread, whole = in_one_partition(FRAME.to_pandas(), time=lambda x: x / 7, count=lambda x: x / 2)
    assert (spread["time"].dtype, whole["time"].dtype) == (np.int64, np.float64)
    result, expected = (call(frame.surv, "kaplan_meier", by=by) for frame in (spread, whole))
    assert_as_pandas(compute(result), expected)


@SINGLE_MACHINE
@pytest.mark.parametrize("inferred", [False, True])
def test_dask_categories_that_it_does_not_know(compute, inferred):
    def categorise(rows):
        return rows.astype(dict.fromkeys(["time", "status", "grade", "count", "site"], "category"))

    whole = FRAME.with_columns(pl.col("count") * 4, grade=pl.col("subject") % 3 + 9).to_pandas()
    whole = whole.sort_values("count", ascending=False, ignore_index=True)
    spread = dd.from_pandas(whole, npartitions=4)
    spread = spread.map_partitions(categorise) if inferred else categorise(spread)
    for by in (None, "count", "site"):
        result, expected = (
            frame.surv.cox("time", "status", "grade", event=1, by=by)
            for frame in (spread, categorise(whole))
        )
        assert "grade_10" in set(expected["term"])
        assert_as_pandas(compute(result), expected)


@SINGLE_MACHINE
@pytest.mark.parametrize("by", [None, "band", "half", "month", "flag"])
def test_dask_takes_the_dtypes_of_pandas(compute, by):
    whole = FRAME.to_pandas().astype({"score": "float16", "status": "float16"})
    band = pd.cut(whole["other"], [-10, -2, -1, 0, 2])
    whole = whole.assign(
        band=band,
        half=whole["sampling"].astype("float16"),
        month=pd.period_range("2020-01", periods=4, freq="M").take(whole["count"]),
        flag=(whole["score"] > 0).astype("boolean").mask(whole["score"].isna()),
    )
    result, expected = (
        frame.surv.concordance(*COLUMNS, event=1, by=by)
        for frame in (dd.from_pandas(whole, npartitions=4), whole)
    )
    assert_as_pandas(compute(result), expected)


@SINGLE_MACHINE
@pytest.mark.usefixtures("in_pieces")
def test_dask_labels_keep_their_dtypes_in_pieces():
    whole = test_pieces.cohort().to_pandas()
    whole = whole.assign(
        arm=whole["arm"].astype(pd.CategoricalDtype(["c", " ", "unused", "a", "b"])),
        band=pd.cut(whole["risk"], [0.1, 0.9, 1]),
        flag=(whole["risk"] > 0.05).astype("boolean").mask(whole["risk"] > 0.95),
        day=pd.to_datetime(whole["site"].clip(2, 2), unit="D", utc=True),
    )
    result, expected = (
        frame.surv.rank_test("time", "status", "arm", by=["band", "flag", "day"], detail=True)
        for frame in (dd.from_pandas(whole, npartitions=2), whole)
    )
    assert "_scatter" in result.expr.tree_repr()
    with config.set({"dataframe.shuffle.method": "disk"}):
        assert_as_pandas(result.compute(scheduler="sync"), expected)


@pytest.mark.usefixtures("dask")
def test_dask_ranks_by_categories_only_if_they_are_ordered():
    whole = FRAME.to_pandas()

    def concordance(ordered):
        graded = whole.astype({"arm": pd.CategoricalDtype(["c", "a", "b"], ordered)})
        spread = dd.from_pandas(graded, npartitions=4)
        spread["arm"] = spread["arm"].cat.as_unknown()
        return spread.surv.concordance("time", "status", "arm").compute()

    codes = whole.assign(arm=whole["arm"].map({"c": 0, "a": 1, "b": 2}))
    assert_as_pandas(concordance(True), codes.surv.concordance("time", "status", "arm"))
    with pytest.raises(survframe.ColumnError, match="order"):
        concordance(False)


@SINGLE_MACHINE
def test_dask_computes_a_key_and_a_status_once():
    spread, calls = dd.from_pandas(FRAME.to_pandas(), npartitions=4), []

    def counted(series):
        calls.append(series.name)
        return series

    site, status = (
        spread[name].map_partitions(counted, meta=spread[name]._meta) for name in ("site", "status")
    )
    with config.set({"dataframe.shuffle.method": "tasks"}):
        spread.surv.concordance("time", status, "score", event=1, by=site).compute(scheduler="sync")
    assert sorted(calls) == ["site"] * 4 + ["status"] * 4


def test_spark_evaluates_a_random_key_once(spark):
    spread = spark.session.createDataFrame(FRAME.to_arrow())
    fold = functions.when(functions.rand(1) < 0.5, "train").alias("fold")
    result = survframe.surv(spread).concordance(*COLUMNS, by=fold)
    expected = spark.collect(spread.select("*", fold)).surv.concordance(*COLUMNS, by="fold")
    assert_same(spark.collect(result), expected)


@pytest.mark.parametrize("adaptive", ["false", "true"])
@pytest.mark.parametrize("method", ["concordance", "with_influence"])
def test_spark_evaluates_a_status_once(spark, method, adaptive):
    calls = spark.session.sparkContext.accumulator(0)
    counted = functions.udf(lambda x: calls.add(1) or x, "long", useArrow=False)
    status = counted.asNondeterministic()("status")
    accessor = survframe.surv(spark.session.createDataFrame(FRAME.to_arrow()))
    spark.session.conf.set("spark.sql.adaptive.enabled", adaptive)
    try:
        getattr(accessor, method)("time", status, "score", event=1, by="site").collect()
    finally:
        spark.session.conf.set("spark.sql.adaptive.enabled", "false")
    assert calls.value == len(FRAME)


def test_spark_keeps_the_stage_before_a_single_task_parallel(spark):
    rows = spark.session.range(0, 40, 1, 4).selectExpr("id + 1 time", "id % 2 status", "id score")
    result = survframe.surv(rows).with_influence(*COLUMNS)
    assert spark.collect(result)["time"].to_list() == list(range(1, 41))
    assert "Coalesce" not in result._jdf.queryExecution().executedPlan().toString()


def test_spark_names_that_differ_in_case_alone(spark):
    frame = FRAME.rename({"site": "Method", "risk": "Influence"})
    accessor = survframe.surv(spark.spread(frame))
    with pytest.raises(survframe.ColumnError, match="'Method' and 'method'"):
        accessor.auc(*COLUMNS, times=30, by="Method")
    with pytest.raises(survframe.ColumnError, match="'Influence' and 'influence'"):
        accessor.with_influence(*COLUMNS)
    replaced = accessor.with_influence(*COLUMNS, name="influence")
    assert replaced.columns == frame.rename({"Influence": "influence"}).columns
    spark.session.conf.set("spark.sql.caseSensitive", "true")
    try:
        result = spark.collect(accessor.auc(*COLUMNS, times=30, by="Method"))
    finally:
        spark.session.conf.unset("spark.sql.caseSensitive")
    assert_same(result, frame.surv.auc(*COLUMNS, times=30, by="Method"))


def test_spark_keeps_odd_names_repeated_names_and_metadata(spark):
    spread = spark.spread(FRAME.rename({"site": "a.`b"})).withMetadata("risk", {"unit": "share"})
    spread = spread.select("*", "arm")
    result = survframe.surv(spread).with_influence(*COLUMNS, by="a.`b", name="x.y")
    assert result.columns == [*spread.columns, "x.y"]
    assert result.schema["risk"].metadata == {"unit": "share"}
    assert len(result.collect()) == len(FRAME)


@pytest.mark.parametrize("column", ["make_ym_interval(0, int(time))", "array(time)"])
def test_spark_refuses_types_that_it_cannot_hand_over(spark, column):
    with pytest.raises(survframe.ColumnError, match=r"Cast it|must hold numbers"):
        survframe.surv(spark.spread(FRAME)).kaplan_meier(functions.expr(column), "status")
