"""Dicts of arrays, Arrow streams, DuckDB relations, and rows that are counted as they stream."""

import re
from datetime import timedelta
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import survframe
from survframe.accessors import counted
from survframe.execution.query import Query
from survframe.kernels.compile import _COMPILERS
from tests.calls import EVERY, RESULTS, call, cohort
from tests.frames import Caller, assert_same, to_duckdb, to_polars

FRAME = cohort()
COLUMNS = ("time", "status", "score")
EXPECTED = FRAME.surv.concordance(*COLUMNS)


@pytest.mark.parametrize("method", EVERY)
def test_every_method_on_a_dict(method):
    arrays = {column.name: column.to_numpy() for column in FRAME}
    result = call(survframe.surv(arrays), method, by="site").fill_nan(None)
    assert_same(result, call(FRAME.surv, method, by="site"))


@pytest.mark.parametrize(
    "score",
    [
        FRAME["score"],
        FRAME["score"].to_list(),
        [int(x) if x is not None and x % 1 == 0 else x for x in FRAME["score"]],
        FRAME["score"].to_arrow(),
        FRAME["score"].to_pandas().set_axis(range(400, 0, -1)),
        FRAME["score"].to_pandas().astype(pd.CategoricalDtype(ordered=True)),
        np.ma.array(FRAME["score"].fill_null(9).to_numpy(), mask=FRAME["score"].is_null()),
        FRAME.select("score", "other").to_numpy(order="c")[:, 0],
    ],
)
def test_arrays_of_any_kind(score):
    arrays = {"time": FRAME["time"].to_list(), "status": FRAME["status"], "score": score}
    assert_same(survframe.surv(arrays).concordance(*COLUMNS), EXPECTED)


def test_days_of_numpy_and_a_matrix():
    matrix = np.asfortranarray(np.arange(800, dtype=np.float32).reshape(400, 2))
    arrays = FRAME.to_dict() | {"time": FRAME["time"].to_numpy().astype("m8[D]"), "matrix": matrix}
    result = survframe.surv(arrays).with_influence(*COLUMNS)
    assert result["matrix"].dtype == pl.Array(pl.Float32, 2)
    np.testing.assert_array_equal(result["matrix"].to_numpy(), matrix)
    assert result["time"][0] == timedelta(FRAME["time"][0])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"t": [1, 2], "x": [1]}, "'t' has 2 and 'x' has 1"),
        ({"t": [1, 2], "x": 1}, "'x' must be an array"),
        ({"t": np.zeros((2, 2, 2))}, "two dimensions"),
        ({"t": [1, "a"]}, "mixes types"),
        ({0: [1]}, "by text"),
        (pl.Series([1]), "Give a frame"),
    ],
)
def test_what_is_no_table_is_refused(arrays, message):
    with pytest.raises(survframe.SurvframeError, match=message):
        survframe.surv(arrays)


def test_a_stream_is_read_once_for_all_calls():
    accessor = survframe.surv(FRAME.to_arrow().to_reader(32))
    for _ in range(2):
        result = accessor.concordance(*COLUMNS)
        assert isinstance(result, pa.Table)
        assert_same(to_polars(result), EXPECTED)


@pytest.fixture
def connection(tmp_path):
    FRAME.write_parquet(tmp_path / "cohort.parquet")
    with duckdb.connect(tmp_path / "study.db") as writer:
        writer.from_parquet(str(tmp_path / "cohort.parquet")).create("cohort")
    with duckdb.connect(tmp_path / "study.db", read_only=True) as reader:
        yield reader


@pytest.mark.parametrize(
    "key", ["arm::ENUM('c', 'a', 'b')", "md5(arm)::UUID", "count::HUGEINT", "count::DECIMAL(4, 1)"]
)
def test_results_join_with_the_callers_relation(connection, key):
    rows = connection.sql(f'SELECT *, {key} AS "a ""key" FROM cohort')
    result = survframe.surv(rows).concordance(*COLUMNS, by='a "key')
    assert result.types[0] == rows.types[-1]
    sizes = rows.aggregate('"a ""key" AS key, count(score) AS size').order("key")
    assert result.select("#1, n").fetchall() == sizes.fetchall()
    assert result.join(sizes, '"a ""key" = key').shape[0] == sizes.shape[0]
    added = survframe.surv(rows).with_influence(*COLUMNS)
    assert added.types[:-1] == rows.types
    assert added.select("* EXCLUDE influence").fetchall() == rows.fetchall()
    assert connection.sql("SHOW TABLES").fetchall() == [("cohort",)]


def test_two_results_join(connection):
    accessor = survframe.surv(connection.table("cohort"))
    first, second = (accessor.auc(*COLUMNS, times=time, by="arm") for time in (20, 60))
    assert first.join(second, "arm").shape[0] == 3


def test_only_named_columns_are_read_and_only_once(connection):
    rows = connection.from_arrow(FRAME.to_arrow().to_reader(32))
    rows = rows.select("*, error(arm)::INT AS unread")
    assert_same(to_polars(survframe.surv(rows).concordance(*COLUMNS)), EXPECTED)


def test_intervals_and_expressions(connection):
    accessor = survframe.surv(connection.table("cohort"))
    span = duckdb.SQLExpression("to_days(time::INT - 1) + INTERVAL 24 HOURS")
    result = accessor.auc(span, "status", -duckdb.ColumnExpression("score"), times=timedelta(30))
    expected = FRAME.surv.auc(*COLUMNS, times=30, higher="survival")["auc"].item()
    assert result.select("time, auc").fetchall() == [(timedelta(30), pytest.approx(expected))]
    with pytest.raises(survframe.DataError, match="months or years"):
        accessor.kaplan_meier(duckdb.SQLExpression("to_months(time::INT)"), "status")
    with pytest.raises(survframe.ColumnError, match="cannot be evaluated"):
        accessor.kaplan_meier(duckdb.SQLExpression("days + 1"), "status")
    with pytest.raises(survframe.ColumnError, match="cannot tell apart"):
        survframe.surv(to_duckdb(FRAME.rename({"arm": "N"}))).concordance(*COLUMNS, by="N")


@pytest.fixture
def sizes(monkeypatch):
    """The rows of each computation, and whether it takes counts. A few rows are taken for many."""
    found, run = [], Query.run
    monkeypatch.setattr(counted, "_FEWEST_ROWS", 100)
    monkeypatch.setattr(counted, "_ONE_IN", 4)

    def noted(query, table):
        found.append((len(table["time"]), query.takes_counts))
        return run(query, table)

    monkeypatch.setattr(Query, "run", noted)
    return found


STREAMING = ["duckdb", "lazy"]
TIED = FRAME[np.arange(900) // 6]


@pytest.mark.parametrize("kind", STREAMING)
@pytest.mark.parametrize("method", RESULTS)
def test_counted_rows_give_the_same_result(sizes, kind, method):
    assert_same(
        call(Caller(kind)(TIED), method, by="site"), call(TIED.surv, method, by="site"), 1e-7
    )
    rows, takes_counts = sizes[0]
    assert rows <= 150 if takes_counts else rows == 900


def test_rows_are_merged_only_while_that_pays(sizes):
    rows = counted.CountedRows(FRAME.clear())
    for batch in FRAME.iter_slices(50):
        rows.add(batch)
    assert rows.finish().equals(FRAME)
    rows = counted.CountedRows(FRAME.clear())
    for batch in pl.concat([TIED, FRAME.tail(250)]).iter_slices(50):
        rows.add(batch)
    assert sorted(rows.finish()["copies"]) == [1] * 250 + [6] * 150


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_more_plans_at_once_than_threads(sizes, engine):
    rows = TIED.lazy().map_batches(pl.DataFrame.clone).sort("time")
    times = range(1, 2 * pl.thread_pool_size() + 2)
    results = pl.collect_all([rows.surv.auc(*COLUMNS, times=time) for time in times], engine=engine)
    assert_same(pl.concat(results), TIED.surv.auc(*COLUMNS, times=times))


def test_warm_up_compiles_every_kernel():
    survframe.warm_up()
    sources = (path.read_text("utf-8") for path in Path(survframe.__file__).parent.rglob("*.py"))
    kernels = sum(len(re.findall(r"^@(kernel|scan)$", text, re.MULTILINE)) for text in sources)
    assert sum(one.cache_info().currsize for one in _COMPILERS) == kernels > 0
