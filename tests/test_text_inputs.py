"""Numbers, grades, flags and labels that arrive as text."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import survframe
from survframe import ColumnError, DataError
from tests.frames import assert_same
from tests.test_inputs import COLUMNS, FRAME, RIGHT, estimate, recoded

FULL = FRAME.with_columns(
    entry=pl.col("time") / 4, risk=pl.col("score") / 10, w=pl.col("score") % 3 + 0.5, f=2
).with_columns(pl.when(pl.col("time") != 4).then(pl.col("score", "risk", "w")))
GRADES = ["low", "unused", "mid", "high"]
GRADED = FRAME.with_columns(score=pl.Series([3, 2, None, 3, 0, 0, 2, 0]))


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_padded_and_blank_cells_are_numbers_and_gaps(surv, dtype):
    text = FULL.select(pl.all().cast(pl.String).fill_null("").str.pad_start(6).cast(dtype))
    text = text.cast({"score": pl.String})
    for method, column, options in [
        ("concordance", "score", {"start": "entry", "cluster": False, "case_weight": "w"}),
        ("brier", "risk", {"times": 3.0, "frequency": "f"}),
    ]:
        got, expected = (
            getattr(surv(frame), method)("time", "status", column, **options)
            for frame in (text, FULL)
        )
        assert_same(got, expected)
        assert got["n_missing"].item() > 0


def test_a_time_of_text_is_a_float(surv):
    result = surv(FRAME.cast({"time": pl.String})).median_survival("time", "status")
    assert (result["median"].dtype, result["median"].item()) == (pl.Float64, 5)


@pytest.mark.parametrize("odd", ["NA", "12,5", "1 000", "5%", "0x10", "2020-01-01"])
@pytest.mark.parametrize("column", ["time", "score", "w", "f"])
def test_what_is_no_number_is_named(column, odd):
    frame = FULL.with_columns(pl.Series(column, ["1"] * 7 + [odd]))
    with pytest.raises(DataError, match=f"'{column}'.*holds '{odd}'"):
        estimate(frame.surv, case_weight="w", frequency="f")


def test_an_unused_category_is_not_read():
    scores = pd.Categorical(FRAME["score"].cast(pl.String), ["NA", *"12345678"])
    table = FRAME.to_arrow().set_column(2, "score", pa.array(scores))
    assert survframe.surv(table).concordance(*COLUMNS)["concordance"][0].as_py() == RIGHT


def test_long_whole_numbers_do_not_tie(surv):
    def long(column, origin):
        return surv(FRAME.with_columns(pl.Series(column, [str(origin + x) for x in FRAME[column]])))

    assert estimate(long("score", 2**60)) == RIGHT
    for frame in (long("score", 2**70), long("time", 2**60)):
        with pytest.raises(DataError, match="more digits"):
            estimate(frame)


@pytest.mark.parametrize("higher", ["risk", "survival"])
def test_ordered_categories_are_scores_whose_thresholds_are_places(surv, higher):
    names = pl.col("score").replace_strict(dict(enumerate(GRADES)), return_dtype=pl.Enum(GRADES))
    for method, options in [("concordance", {}), ("roc", {"times": 3})]:
        got, expected = (
            getattr(surv(frame), method)(*COLUMNS, higher=higher, **options)
            for frame in (GRADED.with_columns(names), GRADED)
        )
        assert_same(got, expected)


def test_ordered_numbers_keep_their_order_and_if_it_rises_their_values():
    def ordered(levels):
        scores = pd.Categorical(FRAME["score"] * 10, levels, ordered=True)
        return FRAME.to_pandas().assign(score=scores).surv

    assert ordered(range(10, 90, 10)).roc(*COLUMNS, times=3)["threshold"][1] == 80
    assert estimate(ordered(range(80, 0, -10))) == 3 / 20


def test_grades_without_an_order_are_refused():
    frame = FRAME.with_columns(score=pl.Series(["low", "high"] * 4))
    with pytest.raises(DataError, match=r"pl.Enum.*ordered=True"):
        estimate(frame.surv)
    with pytest.raises(ColumnError, match=r"pl.Enum.*ordered=True"):
        estimate(frame.cast({"score": pl.Categorical}).surv)


def test_chunks_that_leave_the_order_unclear_are_refused():
    chunks = [
        pa.DictionaryArray.from_arrays([0, 1, 1, 0], levels, ordered=True)
        for levels in (["low", "high"], ["low", "mid", "high"])
    ]
    table = FRAME.to_arrow().set_column(2, "score", pa.chunked_array(chunks))
    with pytest.raises(DataError, match="order is unclear"):
        estimate(survframe.surv(table))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([*map(str, range(59)), "unknown"], "59 distinct numbers.*beside 'unknown'"),
        ([f"{x},5" for x in range(30)] * 2, "30 distinct numbers, such as '0,5'"),
        ([" 61", " 47", "102", " 55", " 70", " 47"], "5 distinct numbers"),
        (["0", "1", "2", "NA"] * 15, "beside 'NA'"),
        (["1", "1.0", "2"] * 20, "'1' and '1.0'"),
    ],
)
def test_a_covariate_of_numbers_as_text_is_refused_unless_categorical(values, message):
    frame = survframe.datasets.lung().head(len(values)).with_columns(x=pl.Series(values))
    with pytest.raises(DataError, match=f"{message}.*categorical"):
        frame.surv.cox("time", "status", "x")
    fit = frame.cast({"x": pl.Categorical}).surv.cox("time", "status", "x")
    assert len(fit) == len(set(values)) - 1


@pytest.mark.parametrize(
    "levels", [["1", "2", "3+"], ["0.5", "1.0", "2.0"], [f"0{x}" for x in range(25)], ["EU", "NA"]]
)
def test_few_numbers_and_codes_are_levels(levels):
    frame = survframe.datasets.lung().with_columns(x=pl.Series(np.resize(levels, 228)))
    assert len(frame.surv.cox("time", "status", "x")) == len(levels) - 1


@pytest.mark.parametrize(("yes", "no"), [(1, 0), (1.0, 0.0), ("TRUE", " false"), ("1", "0")])
def test_flags_in_any_spelling(surv, yes, no):
    frame = FRAME.with_columns(train=pl.Series([yes] * 6 + [no, None]))
    expected = FRAME.surv.with_risk(*COLUMNS, train=pl.int_range(8) < 6, name="p")["p"]
    assert np.allclose(surv(frame).with_risk(*COLUMNS, train="train", name="p")["p"], expected)
    assert estimate(surv(recoded(yes, no))) == RIGHT


@pytest.mark.parametrize("values", [[1.0, 0.3], [0, 2], ["true", "test"]])
def test_train_is_true_or_false(surv, values):
    with pytest.raises(DataError, match=f"`train`.* holds {values[1]!r}, but must be boolean"):
        surv(FRAME.with_columns(t=pl.Series(values * 4))).with_risk(*COLUMNS, train="t", name="p")


@pytest.mark.parametrize(
    ("forms", "dtype"),
    [
        (("plac\xe9bo", "place\u0301bo"), pl.String),
        (("B 1", "\uff22\xa0\uff11"), pl.Categorical),
        (("fit", "\ufb01t"), pl.String),
    ],
)
def test_unicode_forms_are_one_label_but_keys_stay(surv, forms, dtype):
    mixed, clean = (
        surv(FRAME.with_columns(x=pl.Series(["A", *pair, "A"] * 2, dtype=dtype)))
        for pair in (forms, [forms[0]] * 2)
    )
    assert_same(*(frame.rank_test("time", "status", "x") for frame in (mixed, clean)))
    assert_same(*(frame.gonen_heller("time", "status", "x") for frame in (mixed, clean)))
    for role in ("strata", "cluster"):
        assert_same(*(frame.concordance(*COLUMNS, **{role: "x"}) for frame in (mixed, clean)))
    assert len(mixed.concordance(*COLUMNS, by="x")) == 3
    assert estimate(surv(recoded(forms[1], "alive", dtype)), event=forms[0]) == RIGHT


@pytest.mark.parametrize(
    "twin",
    [
        "arm a.",
        "arm  a",
        "arma",
        "arm a\u200b",
        "\ufeffArm a",
        "arm a\0",
        "\x1b[31marm a\x1b[0m",
        "<b>arm a</b>",
        "**arm a**",
        '"arm a"',
    ],
)
def test_near_twins_are_refused_unless_categorical(twin):
    frame = FRAME.with_columns(x=pl.Series(["arm a", twin] * 4))
    with pytest.raises(DataError, match="differ only in"):
        frame.surv.rank_test("time", "status", "x")
    assert frame.cast({"x": pl.Categorical}).surv.rank_test("time", "status", "x")["df"][0] == 1
    with pytest.raises(DataError, match="nothing says what"):
        estimate(recoded("arm a", twin).surv, event="arm a")


def test_labels_that_only_look_alike_are_distinct():
    frame = FRAME.with_columns(x=pl.Series(["1 12", "11 2", "1.12", "112", "A+", "A-", "A", "A"]))
    assert frame.surv.rank_test("time", "status", "x", detail=True).height == 7


@pytest.mark.parametrize("read", [pl.read_csv, pd.read_csv])
def test_a_file_with_aligned_columns(read):
    rows = [f"{time:4},{status:2},{score:3}" for time, status, score in FRAME.rows()]
    frame = read(io.StringIO("\n".join(["time,status,score", *rows, "   9, 1,   "])))
    assert estimate(frame.surv) == RIGHT


@pytest.mark.parametrize(
    ("form", "levels"),
    [
        ("{}.5 kg", 30),
        ("{}.5kg", 30),
        ("{} mg/dl", 30),
        ("2{:03}-01-31", 30),
        ("{:04}", 150),
        ("P{}", 600),
    ],
)
def test_text_that_is_no_set_of_levels_is_refused(surv, form, levels):
    rows = survframe.datasets.simulate(600)
    rows = rows.with_columns(x=pl.Series([form.format(i % levels) for i in range(600)]))
    with pytest.raises(DataError, match="cast it to numbers"):
        surv(rows).cox("time", "status", "x")


def test_codes_with_enough_rows_are_levels():
    rows = survframe.datasets.simulate(1200)
    rows = rows.with_columns(x=pl.Series([f"{i % 110:04}" for i in range(1200)]))
    assert len(rows.surv.cox("time", "status", "x")) == 109


@pytest.mark.parametrize("form", ["{}", "G{}", "{}-5"])
def test_grades_in_the_order_of_text_are_refused(form):
    grades = [form.format(i) for i in range(1, 13)]
    rows = pd.DataFrame({"time": range(12, 0, -1), "score": pd.Categorical(grades, ordered=True)})
    with pytest.raises(DataError, match="order of text"):
        rows.surv.concordance("time", None, "score")
    rows["score"] = pd.Categorical(grades, grades, ordered=True)
    assert rows.surv.concordance("time", None, "score")["concordance"].item() == 1


@pytest.mark.parametrize("form", ["2025-11-{}", "{}/11/2025", "{}-Nov-25", "2025-11-{} 08:30:00"])
def test_a_time_of_unparsed_dates_is_told_to_parse_and_subtract(form):
    frame = pl.DataFrame({"left": [form.format(day) for day in (10, 20)], "status": [1, 0]})
    with pytest.raises(DataError, match=r"These are dates.*subtract the date of entry"):
        frame.surv.kaplan_meier("left", "status")


@pytest.mark.parametrize("twin", ["SMB ", "smb"])
def test_keys_that_look_alike_stay_apart_with_a_warning(twin):
    frame = pl.DataFrame({"time": [1, 2, 3, 4], "key": ["SMB", twin, "retail", None]})
    with pytest.warns(UserWarning, match=f"'SMB' and '{twin}', which are taken as two groups"):
        assert frame.surv.median_survival("time", None, by="key").height == 4
    assert (
        frame.cast({"key": pl.Categorical}).surv.median_survival("time", None, by="key").height == 4
    )
