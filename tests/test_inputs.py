"""The rules that hold for every method: statuses, times, missing values, keys and errors."""

import pickle
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import survframe
from survframe import ColumnError, DataError, OptionError
from tests.frames import assert_same

FRAME = pl.DataFrame(
    {
        "time": [1, 2, 2, 3, 4, 5, 6, 7],
        "status": [1, 1, 0, 1, 0, 1, 1, 0],
        "score": [8, 5, 6, 7, 2, 3, 4, 1],
    }
)
COLUMNS = ("time", "status", "score")
# Of 7 + 6 + 4 + 2 + 1 pairs, the event at time 2 loses two and that at time 5 loses one.
RIGHT = 17 / 20


def recoded(event, censored, dtype=None):
    values = [event if status else censored for status in FRAME["status"]]
    return FRAME.with_columns(status=pl.Series(values, dtype=dtype))


def estimate(accessor, **options):
    return accessor.concordance(*COLUMNS, **options)["concordance"].item()


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (recoded(True, False), {}),
        (recoded(1.0, 0.0), {}),
        (recoded(2, 1), {"event": 2}),
        (recoded(2.0, 1.0), {"event": "2"}),
        (recoded(0, 1), {"event": 0}),
        (recoded(False, True), {"event": False}),
        (recoded(" Dead", "ALIVE "), {"event": "dead"}),
        (recoded("TRUE", "false"), {"event": True}),
        (recoded("dead", "alive", pl.Categorical), {"event": "DEAD "}),
        (recoded("dead", "alive", pl.Enum(["lost", "alive", "dead"])), {"event": "dead"}),
        (
            FRAME.with_columns(status=pl.Series([1, 2, 0, 1, 9, 2, 1, 0])),
            {"event": [1, 2], "censored": [0, 9]},
        ),
    ],
)
def test_statuses_as_users_code_them(surv, frame, options):
    assert estimate(surv(frame), **options) == RIGHT


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, 2] * 4, {}, r"holds 1, 2\. .* needs `event=`"),
        ([1, 2] * 4, {"event": True}, "which of these values"),
        (["dead", "alive"] * 4, {}, "'alive', 'dead'"),
        ([0, 1, 2, 0] * 2, {"event": 1}, "nothing says what .*2.*as censored overstates risks"),
        (["dead", "alive"] * 4, {"event": "died"}, "'alive', 'dead'"),
        (["dead", "alive", "?", "dead"] * 2, {"event": "dead", "censored": "alive"}, r"what '\?'"),
        (["dead", "", "alive", "dead"] * 2, {"event": "dead"}, "missing in 2 rows.*fill"),
        ([1.0, float("nan"), 0.0, 1.0] * 2, {}, "missing in 2 rows.*fill"),
    ],
)
def test_ambiguous_statuses_are_refused(surv, values, options, message):
    with pytest.raises(DataError, match=message):
        estimate(surv(FRAME.with_columns(status=pl.Series(values))), **options)


def test_no_status_means_no_censoring_and_allows_negative_times(surv):
    frame = FRAME.with_columns(pl.col("time") - 5)
    expected = estimate(surv(FRAME.with_columns(status=1)))
    assert surv(frame).concordance("time", None, "score")["concordance"].item() == expected


NUMERIC = [pl.Int8, pl.UInt8, pl.Int16, pl.UInt32, pl.UInt64, pl.Float32, pl.Decimal(12, 3)]


@pytest.mark.parametrize("dtype", NUMERIC)
def test_every_numeric_dtype(surv, dtype):
    frame = FRAME.with_columns(w=2, f=1, key=1, entry=0).cast(dtype)
    options = {"case_weight": "w", "frequency": "f", "by": "key", "cluster": "score"}
    assert estimate(surv(frame), start="entry", tau=6, **options) == RIGHT


@pytest.mark.parametrize("dtype", [pl.Int128, pl.Float16])
def test_dtypes_of_polars_alone(dtype):
    assert estimate(FRAME.cast(dtype).surv) == RIGHT


def test_pandas_columns_of_objects_and_categories():
    frame = FRAME.to_pandas()
    assert estimate(frame.astype(object).surv) == RIGHT
    assert estimate(frame.map(Decimal).surv) == RIGHT
    assert estimate(frame.astype({"status": "category"}).surv) == RIGHT
    with pytest.raises(ColumnError, match=r"`score`.*mixes types"):
        estimate(frame.assign(score=[1, "n/a"] * 4).surv)


@pytest.mark.parametrize("kind", ["polars", "pandas"])
def test_integers_are_exact_past_the_precision_of_floats(kind):
    frame = FRAME.with_columns(
        pl.col("time") + 2**60, pl.col("score").cast(pl.UInt64) + (2**63 - 4)
    )
    frame = frame if kind == "polars" else frame.to_pandas()
    assert estimate(frame.surv) == RIGHT
    assert estimate(frame.surv, tau=2**60 + 1) == 1
    assert list(frame.surv.kaplan_meier("time", "status")["time"])[-1] == 2**60 + 7


def test_near_times_are_one_time_unless_both_are_whole(surv):
    def events(times):
        frame = pl.DataFrame({"time": times})
        return surv(frame).kaplan_meier("time", None)["n_events"].to_list()

    assert events([0.1 + 0.2, 0.3, 0.3 + 1e-9]) == [2, 1]
    assert events([1e12, 1e12 + 1, 1e12 + 2]) == [1, 1, 1]
    assert events([1e12, 1e12 + 0.5, 1e12 + 1]) == [2, 1]


def test_a_run_of_near_times_spans_no_more_than_the_tolerance():
    origin, tolerance = 1.8e9, 0.18
    time = origin + 0.05 + 0.1 * np.arange(600)
    frame = pl.DataFrame({"time": time, "entry": origin - 0.5})
    curve = frame.surv.kaplan_meier("time", None, start="entry")
    assert np.ptp(np.diff(curve["time"])) < 1e-5
    assert curve["n_events"].to_list() == [2] * 300
    at = frame.surv.kaplan_meier("time", None, start="entry", times=origin + 30)
    assert at["survival"].item() == pytest.approx(0.5, abs=2 * tolerance / 60)
    spells = frame.with_columns(entry=pl.col("time") - 0.25)
    assert spells.surv.kaplan_meier("time", None, start="entry")["n_risk"].max() <= 4


@pytest.mark.parametrize(
    ("origin", "dtype"), [(9 * 10**9, pl.Int64), (10**12, pl.Int64), (10**12, pl.Float64)]
)
def test_a_horizon_between_large_whole_times_counts_no_later_one(origin, dtype):
    frame = pl.DataFrame({"time": origin + np.arange(4)}).cast(dtype)
    curve = frame.surv.kaplan_meier("time", None, times=[origin + 0.5, origin + 1.0])
    assert curve["survival"].to_list() == [0.75, 0.5]


@pytest.mark.parametrize("huge", [10**400, -(10**5000), Decimal("sNaN")], ids=range(3))
@pytest.mark.parametrize(
    ("method", "option"),
    [
        *(("auc", option) for option in ("times", "conf_level", "n_boot", "event", "higher")),
        ("concordance", "tau"),
        ("incident_auc", "bandwidth"),
        ("rank_test", "rho"),
    ],
)
def test_numbers_that_no_float_holds_are_refused(method, option, huge):
    options = {"times": 3} if method == "auc" else {}
    with pytest.raises(OptionError, match=f"`{option}`"):
        getattr(FRAME.surv, method)(*COLUMNS, **options | {option: huge})


def test_a_horizon_past_all_integers():
    assert FRAME.surv.kaplan_meier("time", None, times=10**300).row(0)[0] == 1e300


@pytest.mark.parametrize(
    "times", [range(10**15), np.broadcast_to(1.0, 10**10), pl.int_range(10_001, eager=True)]
)
def test_too_many_horizons_are_refused_unread(times):
    for call in (FRAME.surv.auc, FRAME.surv.with_risk):
        with pytest.raises(OptionError, match="more than 10,000"):
            call(*COLUMNS, times=times)


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64, pl.Decimal(6, 2)])
def test_a_horizon_counts_a_time_that_looks_equal(dtype):
    frame = FRAME.with_columns((pl.col("time") * 0.1).cast(dtype))
    expected = FRAME.surv.kaplan_meier("time", "status", times=[1, 3, 6]).drop("time")
    assert_same(
        frame.surv.kaplan_meier("time", "status", times=[0.1, 0.3, 0.6]).drop("time"), expected
    )


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_durations(surv, unit):
    frame = FRAME.with_columns(time=pl.duration(days="time", time_unit=unit))
    result = surv(frame).auc(*COLUMNS, times=[timedelta(days=3), np.timedelta64(36, "h")])
    assert result["time"].to_list() == [timedelta(hours=36), timedelta(days=3)]
    assert_same(result.drop("time"), surv(FRAME).auc(*COLUMNS, times=[1.5, 3]).drop("time"))
    assert surv(frame).median_survival("time", "status")["median"].item() == timedelta(days=5)
    with pytest.raises(OptionError, match="timedelta"):
        surv(frame).auc(*COLUMNS, times=3)


@pytest.mark.parametrize(
    ("column", "values", "options", "message"),
    [
        ("time", [float("inf")] * 8, {}, "infinite time"),
        ("time", [-1] * 8, {}, "negative time"),
        ("time", [None] + [1] * 7, {}, "`time`.* missing in 1 rows"),
        ("w", [-1] * 8, {"case_weight": "w"}, "not negative"),
        ("w", [float("inf")] * 8, {"case_weight": "w"}, "finite"),
        ("w", [2**53] * 8, {"frequency": "w"}, "adds up to more"),
        ("w", [0.5] * 8, {"frequency": "w"}, "only a method with `case_weight`"),
        ("entry", [2] * 8, {"start": "entry", "cluster": False}, "not before .* in 3 rows"),
        ("entry", [1 - 1e-13] * 8, {"start": "entry", "cluster": False}, "within rounding"),
        ("site", ["North", "north"] * 4, {"strata": "site"}, "differ only in letter case"),
    ],
)
def test_bad_values_name_their_cause(surv, column, values, options, message):
    with pytest.raises(DataError, match=message):
        estimate(surv(FRAME.with_columns(pl.Series(column, values))), **options)


@pytest.mark.parametrize(
    ("frame", "options", "error", "message"),
    [
        (FRAME.rename({"score": "Score "}), {}, ColumnError, "Did you mean 'Score '"),
        (pl.DataFrame({"time;status;score": ["1;1;8"]}), {}, ColumnError, "wrong separator"),
        (FRAME.with_columns(time=date(2020, 1, 1)), {}, ColumnError, r"pl.col\('time'\) - "),
        (FRAME.cast({"score": pl.Date}), {}, ColumnError, "`score`.* must hold numbers"),
        (FRAME.with_columns(n=1), {"by": "n"}, ColumnError, "name of a column of the result"),
        (FRAME, {"weight": "score"}, OptionError, "counts is `frequency`"),
        (FRAME, {"higher": "better"}, OptionError, "'risk', 'survival'"),
        (FRAME, {"conf_level": 95}, OptionError, "below 1"),
        (FRAME, {"tau": float("nan")}, OptionError, "`tau`"),
        (FRAME, {"n_boot": 100}, OptionError, "`n_boot` cannot"),
        (FRAME, {"censored": 0}, OptionError, "needs `event`"),
        (FRAME, {"event": 1, "censored": 1.0}, OptionError, "once"),
        (FRAME, {"start": "score"}, OptionError, "cluster=False"),
        (FRAME, {"start": "score", "weight": "uno"}, OptionError, "`start`"),
        (FRAME, {"variance": "score", "cluster": "score"}, OptionError, "`cluster` cannot"),
    ],
)
def test_bad_calls_raise_before_any_data_is_read(frame, options, error, message):
    with pytest.raises(error, match=message) as caught:
        frame.lazy().surv.concordance(*COLUMNS, **options)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), survframe.SurvframeError)


@pytest.mark.parametrize("method", ["kaplan_meier", "median_survival", "cox", "aalen"])
def test_competing_events_are_sent_to_the_methods_that_take_them(method):
    columns = COLUMNS if method in ("cox", "aalen") else COLUMNS[:2]
    with pytest.raises(OptionError, match=f"`{method}`.*`cumulative_incidence`.*`with_risk`"):
        getattr(FRAME.surv, method)(*columns, event=1, competing=2)


def test_missing_rows_are_left_out_and_counted(surv):
    extra = pl.DataFrame(
        {"time": [None, 3.0, 3.0], "status": [None, 1, 1], "score": [None, float("nan"), 9.0]}
    )
    frame = pl.concat([FRAME, extra], how="vertical_relaxed").with_columns(
        site=pl.Series(["a", " a"] * 4 + ["a", "a", " "])
    )
    result = surv(frame).concordance(*COLUMNS, strata="site")
    assert result.select("concordance", "n", "n_events", "n_missing").row(0) == (RIGHT, 8, 5, 3)


def test_infinite_scores_rank_and_zeros_of_either_sign_tie():
    frame = FRAME.with_columns(pl.col("score").cast(float).replace({8: np.inf, 1: -np.inf}))
    assert estimate(frame.surv) == RIGHT
    assert estimate(FRAME.with_columns(score=pl.Series([0.0, -0.0] * 4)).surv) == 0.5


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (pl.Series(["b", None, "B", "a"]), ["B", "a", "b", None]),
        (pl.Series(["b", "", None, "a"]), ["a", "b", None]),
        (pl.Series(["b", None, "c", "a"], dtype=pl.Categorical), ["a", "b", "c", None]),
        (pl.Series(["a", None, "c", "a"], dtype=pl.Enum(["c", "b", "a"])), ["c", "a", None]),
        (pl.Series([2.5, float("nan"), None, -1.0]), [-1.0, 2.5, None]),
        (pl.Series([10**15, None, -3, 7]), [-3, 7, 10**15, None]),
        (pl.Series([True, None, False, True]), [False, True, None]),
        (pl.Series([date(2021, 1, 1), None] * 2), [date(2021, 1, 1), None]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*taken as two groups")
def test_keys_are_sorted_with_null_last_and_keep_their_dtype(keys, expected):
    frame = FRAME.with_columns(key=pl.concat([keys, keys]))
    for kind in (frame, frame.lazy()):
        result = kind.surv.median_survival("time", "status", by="key").lazy().collect()
        assert result["key"].to_list() == expected
        assert result["key"].dtype == keys.dtype


def test_pandas_keys_of_its_own_types_and_index_levels():
    frame = FRAME.to_pandas().assign(
        band=lambda df: pd.cut(df["score"], [0, 4, 8, 12]),
        month=pd.PeriodIndex(["2021-02", "2020-11"] * 4, freq="M"),
        level=pd.Categorical(["low", "high", None, "low"] * 2, ["low", "unused", "high"]),
    )
    for key in ("band", "month", "level"):
        result = frame.set_index(key).surv.concordance(*COLUMNS, by=key)
        sizes = frame.groupby(key, observed=True, dropna=False).size()
        assert result[key].dtype == frame[key].dtype
        assert pd.Index(result[key]).equals(sizes.index)
        assert list(result["n"]) == list(sizes)
        assert isinstance(result.index, pd.RangeIndex)


def test_pandas_with_repeated_labels_and_integer_names_is_not_changed():
    frame = FRAME.to_pandas().set_axis([0, 1, 2], axis=1).set_axis(["x"] * 8)
    frame[7] = 1
    before = frame.copy()
    assert frame.surv.concordance(0, 1, 2, by=7)[[7, "score", "concordance"]].values.tolist() == [
        [1, "2", RIGHT]
    ]
    added = frame.surv.with_influence(0, 1, 2)
    assert list(added.index) == ["x"] * 8
    assert list(added["influence"]) == FRAME.surv.with_influence(*COLUMNS)["influence"].to_list()
    pd.testing.assert_frame_equal(frame, before)


def test_names_that_look_like_patterns_are_names(surv):
    frame = FRAME.rename({"time": "^t.*$", "status": "*", "score": "^.*$"})
    frame = frame.hstack([pl.Series("^k$", [1] * 8)])
    result = surv(frame).concordance("^t.*$", "*", "^.*$", by="^k$")
    assert result.row(0)[:4] == (1, "^.*$", "n", RIGHT)


def test_expressions_and_selectors():
    frame = FRAME.with_columns(begin=10, end=pl.col("time") + 10, score2=-pl.col("score"))
    for kind in (frame, frame.lazy()):
        result = kind.surv.concordance(
            pl.col("end") - pl.col("begin"), pl.col("status") == 1, pl.selectors.starts_with("sc")
        )
        assert result.lazy().select("score", "concordant").collect().rows() == [
            ("score", 17),
            ("score2", 3),
        ]
    table = survframe.surv(frame.to_arrow())
    assert table.concordance("time", "status", pc.negate(pc.field("score2")))[2][0].as_py() == RIGHT


@pytest.mark.skipif(not hasattr(pd, "col"), reason="pandas 2 has no expressions")
def test_pandas_expressions():
    result = FRAME.to_pandas().surv.concordance("time", pd.col("status") > 0, -pd.col("score"))
    assert result[["score", "discordant"]].values.tolist() == [["score", 17]]


def test_chunked_and_sliced_columns():
    frame = FRAME.with_columns(
        pl.col("status").replace_strict({0: "no", 1: "yes"}, return_dtype=pl.Categorical),
        key=pl.Series(list("ba") * 4),
    )
    expected = frame.surv.concordance(*COLUMNS, by="key", event="yes")
    pieces = pl.concat([frame[5:], frame[:3], frame[3:3], frame[3:], frame[:2]], rechunk=False)[
        3:11
    ]
    assert_same(pieces.surv.concordance(*COLUMNS, by="key", event="yes"), expected)
    # Each chunk numbers its keys in its own way.
    chunks = [part.to_arrow() for part in (frame[:3], frame[3:])]
    table = pa.concat_tables(c.set_column(3, "key", pc.dictionary_encode(c[3])) for c in chunks)
    result = survframe.surv(table).concordance(*COLUMNS, by="key", event="yes")
    assert_same(pl.from_arrow(result).cast({"key": pl.String}), expected)


@pytest.mark.parametrize("dtype", [pa.decimal32(8, 0), pa.decimal64(12, 0), pa.decimal64(12, 2)])
def test_narrow_decimals(dtype):
    table = FRAME.with_columns(key=1).cast(pl.Decimal(8, 0)).to_arrow()
    table = table.cast(pa.schema([(name, dtype) for name in table.column_names]))
    result = survframe.surv(table).concordance(*COLUMNS, by="key", strata="key")
    assert result.select(["key", "concordance"]).to_pylist() == [{"key": 1, "concordance": RIGHT}]


def test_views_and_dictionaries_that_hold_null():
    def result(labels):
        table = FRAME.to_arrow().append_column("x", labels)
        return survframe.surv(table).concordance(*COLUMNS, strata="x")

    text = pa.array(["a", None, "b", "a", "b", "b", None, "a"])
    halves = [half.dictionary_encode(null_encoding="encode") for half in (text[:4], text[4:])]
    assert result(pa.chunked_array(halves)) == result(text)
    assert result(text.cast(pa.binary()).cast(pa.binary_view())) == result(text)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (pa.array([pa.MonthDayNano([0, 1, 0])] * 8), "of type month_day_nano_interval"),
        (pc.run_end_encode(pa.array([1] * 8)), "run_end_decode"),
    ],
)
def test_arrow_types_that_cannot_be_read_are_named(values, message):
    table = survframe.surv(FRAME.to_arrow().append_column("x", values))
    for role in ("by", "case_weight", "start"):
        with pytest.raises(ColumnError, match=message):
            estimate(table, **{role: "x"})


def test_an_added_column_replaces_another_only_by_name(surv):
    with pytest.raises(ColumnError, match="already has a column 'score'"):
        surv(FRAME).with_risk("time", "status", "score")
    assert surv(FRAME).with_risk("time", "status", "score", name="score").columns == FRAME.columns


def test_other_objects_are_refused():
    with pytest.raises(survframe.SurvframeError, match="is a list"):
        survframe.surv([1])


def test_large_decimals_are_exact():
    ids = (pl.int_range(8) // 2 + 10**18).cast(pl.Decimal(38, 0))
    frame = FRAME.with_columns((pl.col("time", "score") + 2**60).cast(pl.Decimal(38, 0)), id=ids)
    expected = FRAME.surv.concordance(*COLUMNS, cluster=pl.int_range(8) // 2)
    assert_same(frame.surv.concordance(*COLUMNS, cluster="id"), expected)
    assert frame.surv.median_survival("time", "status", by="id")["n"].to_list() == [2] * 4


@pytest.mark.parametrize("narrow", ["entry", "time"])
@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float16])
def test_floats_of_two_widths_meet_at_the_same_time(narrow, dtype):
    frame = pl.DataFrame({"entry": [0.0, 0.1], "time": [0.1, 0.5]}).cast({narrow: dtype})
    assert frame.surv.kaplan_meier("time", None, start="entry", times=0.1)["n_risk"].item() == 1


def test_results_can_be_finer_than_a_column_of_seconds():
    frame = pd.DataFrame({"time": np.array([1, 2], "m8[s]")})
    assert frame.surv.median_survival("time", None)["median"].item() == timedelta(seconds=1.5)
    times = [timedelta(seconds=1.2), timedelta(seconds=1.7), np.timedelta64(146_000, "D")]
    assert list(frame.surv.kaplan_meier("time", None, times=times)["survival"]) == [0.5, 0.5, 0]
    with pytest.raises(OptionError, match="timedelta"):
        frame.surv.kaplan_meier("time", None, times=np.timedelta64(3, "M"))


def test_thresholds_of_huge_scores_are_the_scores():
    frame = pl.DataFrame({"status": [0, 1], "score": pl.Series([1, 2**63], dtype=pl.UInt64)})
    assert frame.surv.roc(None, "status", "score")["threshold"].to_list() == [np.inf, 2**63, 1]


def test_expressions_get_names_that_tell_them_apart():
    score = pl.col("score")
    result = FRAME.surv.concordance("time", "status", [1 - score, score * 2, -score])
    assert result["score"].to_list() == ["score", "score_2", "score_3"]


@pytest.mark.parametrize(
    ("kind", "score", "message"),
    [
        ("polars", FRAME["score"], "is a Series, but must name"),
        ("polars", pl.col("score").head(3), "cannot be evaluated"),
        ("pandas", np.arange(8), "is a ndarray, but must name"),
        ("pandas", pl.col("score"), "use pd.col"),
        ("pandas", pd.Grouper(key="time", freq="ME"), "pd.Grouper.*to_period"),
        ("pandas", lambda frame: frame.absent, "cannot be evaluated"),
    ],
)
def test_what_is_no_column_is_named(kind, score, message):
    with pytest.raises(ColumnError, match=message):
        (FRAME if kind == "polars" else FRAME.to_pandas()).surv.concordance("time", "status", score)


def test_numpy_values_serve_as_options():
    options = {"cluster": np.False_, "n_boot": np.int64(0), "by": np.array(["key"])}
    assert estimate(FRAME.with_columns(key=1).surv, tau=np.float32(9), **options) == RIGHT


def test_pandas_intervals_sparse_columns_and_views():
    frame = FRAME.to_pandas().assign(
        band=pd.cut([1, 9] * 4, [0, 5, 10]),
        view=pd.arrays.ArrowExtensionArray(pa.array(["b", "a"] * 4, pa.string_view())),
    )
    assert list(frame.surv.cox("time", "status", "band")["term"]) == ["band_(5, 10]"]
    frame = frame.astype({"band": "interval", "score": "Sparse[int]"})
    result = frame.surv.concordance(*COLUMNS, by=["view", "band"])
    assert result["view"].tolist() == ["a", "b"]
    assert result["band"].tolist() == [pd.Interval(5, 10), pd.Interval(0, 5)]
