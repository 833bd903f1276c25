"""Dask and Spark give what polars gives."""

import os
import shutil
import subprocess
import sys
from datetime import timedelta

import dask.dataframe as dd
import distributed
import pandas as pd
import polars as pl
import pytest
from pyspark.sql import SparkSession, functions

import survframe
from tests.calls import ADDITIONS, RESULTS, call, cohort
from tests.frames import assert_same

pytestmark = [
    pytest.mark.engines,
    pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas"),
    pytest.mark.filterwarnings("ignore::ResourceWarning"),
]
FRAME = cohort()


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
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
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
