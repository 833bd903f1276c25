"""What each library's frames bring of their own: types, metadata and lifetimes."""

import gc
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure

import survframe
from tests.calls import cohort
from tests.frames import KINDS, assert_same

FRAME = cohort()
TABLE = FRAME.to_arrow()
COLUMNS = ("time", "status", "score")


@pytest.mark.parametrize("kind", ["polars", "lazy", "pandas"])
def test_del_frees_a_frame_that_was_used(kind):
    FRAME.surv.concordance(*COLUMNS, by="site")  # Compiling leaves cycles of its own.
    frame = KINDS[kind](FRAME.clone())
    reference = weakref.ref(frame)
    gc.disable()
    try:
        frame.surv.concordance(*COLUMNS, by="site")
        del frame
        assert reference() is None
    finally:
        gc.enable()


def test_a_key_of_more_than_two_gigabytes():
    labels = ["x" * 100_000 + arm for arm in "abc"]
    chunk = pa.array(labels * 10)  # The chunks share memory.
    rows = np.arange(720 * len(chunk))
    table = pa.table({"time": rows % 3 + 1, "key": pa.chunked_array([chunk] * 720)})
    result = survframe.surv(table).median_survival("time", None, by="key")
    assert result["key"].type == pa.string()
    assert result["key"].to_pylist() == labels
    assert result["median"].to_pylist() == [1, 2, 3]


def in_chunks(array, convert):
    return pa.chunked_array([convert(array[start : start + 100]) for start in range(0, 400, 100)])


SITE, COUNT = (TABLE[name].combine_chunks() for name in ("site", "count"))
KEYS = {
    "string_view": ("site", lambda: in_chunks(SITE, lambda x: x.cast(pa.string_view()))),
    "binary_view": ("site", lambda: SITE.cast(pa.binary()).cast(pa.binary_view())),
    "null level": ("site", lambda: in_chunks(SITE, lambda x: x.dictionary_encode("encode"))),
    "decimal64": ("count", lambda: COUNT.cast(pa.decimal128(20)).cast(pa.decimal64(12))),
}


@pytest.mark.parametrize("kind", KEYS)
def test_arrow_keys_keep_their_type_and_values(kind):
    name, make = KEYS[kind]
    key = make()
    result = survframe.surv(TABLE.append_column("key", key)).concordance(*COLUMNS, by="key")
    expected = FRAME.surv.concordance(*COLUMNS, by=name)
    spelled = dict(zip(FRAME[name], key.to_pylist(), strict=True))
    assert result["key"].type == key.type
    assert result["key"].to_pylist() == [spelled[value] for value in expected[name]]
    assert_same(pl.from_arrow(result.drop_columns("key")), expected.drop(name))


def test_an_arrow_interval_is_refused_as_a_key():
    key = pa.array([pa.MonthDayNano([0, days, 0]) for days in FRAME["count"]])
    with pytest.raises(survframe.ColumnError, match="month_day_nano_interval"):
        survframe.surv(TABLE.append_column("key", key)).concordance(*COLUMNS, by="key")


def test_added_columns_keep_arrow_metadata_and_repeated_names():
    field = pa.field("arm", pa.int64(), metadata={"unit": "days"})
    table = TABLE.append_column(field, TABLE["time"]).replace_schema_metadata({"study": "one"})
    result = survframe.surv(table).with_influence(*COLUMNS)
    assert result.drop_columns("influence").equals(table, check_metadata=True)
    with pytest.raises(survframe.ColumnError, match="several columns have that name"):
        survframe.surv(table).concordance(*COLUMNS, by="arm")


def test_a_plot_of_a_128_bit_key():
    result = FRAME.cast({"count": pl.Int128}).surv.concordance(*COLUMNS, by="count")
    expected = result.cast({"count": pl.Int64})
    labels = [
        [label.get_text() for label in one.surv.plot(ax=Figure().subplots()).get_yticklabels()]
        for one in (result, expected)
    ]
    assert labels[0] == labels[1] != []


def test_pandas_categories_order_keys_always_and_scores_only_if_ordered():
    frame = FRAME.to_pandas().astype({"arm": pd.CategoricalDtype(["c", "a", "b"])})
    assert list(frame.surv.concordance(*COLUMNS, by="arm")["arm"]) == ["c", "a", "b"]
    with pytest.raises(survframe.ColumnError, match="order"):
        frame.surv.concordance("time", "status", "arm")
    with pytest.raises(survframe.ColumnError, match="order"):
        frame.surv.compare_concordance(*COLUMNS, "arm")
    ordered, codes = (
        frame.assign(arm=arm).surv.concordance("time", "status", "arm")
        for arm in (frame["arm"].cat.as_ordered(), frame["arm"].cat.codes)
    )
    pd.testing.assert_frame_equal(ordered, codes)


def test_a_repeated_call_is_checked_anew_for_other_types_and_frames():
    frame = pl.DataFrame({"time": [1, 2, 3], "status": [1, 1, 0], "x": [3, 2, 1]})
    call = ("time", "status", "x")
    times = [frame.surv.auc(*call, times=time)["time"].dtype for time in (2, 2.0, 2)]
    assert times == [pl.Int64, pl.Float64, pl.Int64]
    assert frame.surv.auc(*call, times=1)["auc"].item() == 1
    assert frame.with_columns(x=-pl.col("x")).surv.auc(*call, times=1)["auc"].item() == 0
    with pytest.raises(survframe.OptionError):
        frame.surv.auc(*call, times=True)
    with pytest.raises(survframe.ColumnError):
        frame.cast({"time": pl.Date}).surv.auc(*call, times=1)
