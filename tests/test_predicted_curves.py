"""Predicted curves: how they are read, and the measures that take them."""

import json
import tracemalloc
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import survframe
from survframe import ColumnError, Curve, DataError, OptionError
from tests.frames import assert_same
from tests.slow.designs import Study, study
from tests.slow.horizon import assert_columns, close
from tests.slow.predicted import antolini, d_calibration, integrated_brier, ranking, risk_by
from tests.test_designs import designs, status_of

GRID, NAMES, OUTCOME = [2, 4.5, 7], ["r0", "r1", "r2"], ("time", "status")
CURVE = Curve(NAMES, GRID, kind="risk")
R = json.loads((Path(__file__).parent / "reference" / "predicted_curves.json").read_text())


def crossing(rows=50, seed=0):
    steps = np.random.default_rng(seed).integers(0, 5, (rows, 3)) / 16
    return study(rows, seed).with_columns(pl.DataFrame(steps.cumsum(axis=1), NAMES))


FRAME = crossing(200)
MATRIX = FRAME.select(NAMES).to_numpy(order="c")
STUDIES = st.builds(crossing, st.just(40), st.integers(0, 10**6))
CALLS = {
    "concordance": {"weight": ["n", "S/G"]},
    "auc": {},
    "roc": {"times": 3},
    "brier": {"times": [1, 4.5]},
    "calibration": {"times": 6, "bins": 3},
    "classification": {"times": 4.5, "thresholds": 0.25},
    "integrated_auc": {"tau": 9},
    "integrated_brier": {"tau": 6},
    "d_calibration": {"detail": True, "bins": 4},
    "report": {"times": 4.5},
}


def judged(accessor, curve, method, **more):
    return getattr(accessor, method)(*OUTCOME, curve, **CALLS[method] | more).drop("score")


def test_antolini_by_hand(surv):
    # At 1 the first row outranks both others. At 2 the second has fallen behind the third.
    frame = pl.DataFrame(
        {"time": [1, 2, 3], "status": [1, 1, 0], "a": [0.5, 0.7, 0.9], "b": [0.5, 0.6, 0.4]}
    )
    result = surv(frame).concordance(*OUTCOME, Curve(["a", "b"], [1, 2]))
    assert_columns(result, {"concordance": 2 / 3, "concordant": 2, "discordant": 1})
    assert result["score"].item() == "a"


def test_integrated_brier_by_hand(surv):
    # Both risks are t / 2. The first row's error is (t / 2)^2 up to 1, and then (1 - t / 2)^2.
    frame = pl.DataFrame({"time": [1, 3], "status": [1, 0], "risk": [1.0, 1.0]})
    result = surv(frame).integrated_brier(*OUTCOME, {2: "risk"}, tau=2)
    assert_columns(result, {"integrated_brier": (1 / 12 + 1 / 3) / 2, "null_brier": 1 / 8})


@settings(max_examples=40)
@given(STUDIES, designs(), st.sampled_from(["n", "S/G"]), st.sampled_from(["jackknife", "full"]))
def test_antolini_follows_the_definition(frame, options, weight, variance):
    options = {"cluster": False} | options
    call = {"weight": weight, "tau": 9, "variance": variance}
    found = frame.surv.concordance("time", status_of(options), CURVE, **call | options)
    if "later origin" not in (found["note"][0] or ""):
        slow, risks = Study(frame, options), frame.select(NAMES).to_numpy()
        value, se = slow.judged(
            lambda w: antolini(slow, w, risks, GRID, weight, 9, variance == "jackknife"), False
        )
        assert_columns(found, {"concordance": value, "se": se})


@settings(max_examples=25)
@given(
    STUDIES,
    designs(),
    st.sampled_from(["linear", "step"]),
    st.sampled_from([{"tau": 6}, {"times": [1, 3, 4.5, 7]}]),
)
def test_the_integrated_brier_score_follows_the_definition(frame, options, between, span):
    options.pop("strata", None)
    curve = Curve(NAMES, GRID, kind="risk", between=between)
    found = frame.surv.integrated_brier("time", status_of(options), curve, **span, **options)
    if "later origin" not in (found["note"][0] or ""):
        slow, risks = Study(frame, options), frame.select(NAMES).to_numpy()
        value, se = slow.judged(lambda w: integrated_brier(slow, w, risks, GRID, between, **span))
        assert_columns(found, {"integrated_brier": value, "se": se})


@settings(max_examples=25)
@given(STUDIES, designs({"controls_after": 7}))
def test_the_integrated_auc_of_a_curve_follows_the_definition(frame, options):
    found = frame.surv.integrated_auc("time", status_of(options), CURVE, tau=6, **options)
    if "later origin" not in (found["note"][0] or ""):
        slow, risks = Study(frame, options), frame.select(NAMES).to_numpy()
        times = np.unique(slow.time[(slow.cause == 1) & (slow.time <= 6)])
        value, se = slow.judged(
            lambda w: slow.integrated_auc(w, times, lambda t: ranking(risks, GRID, t))
        )
        assert_columns(found, {"integrated_auc": value, "se": se})


@given(
    st.builds(crossing, st.just(150), st.integers(0, 10**6)), st.sampled_from(["linear", "step"])
)
def test_d_calibration_follows_the_definition(frame, between):
    curve = Curve(NAMES, GRID, kind="risk", between=between)
    found = frame.surv.d_calibration(*OUTCOME, curve, bins=8, detail=True)
    assert_columns(found, d_calibration(frame, frame.select(NAMES).to_numpy(), GRID, between, 8))


def test_haiders_test_by_hand():
    # The row censored at a risk of 1/4 gives a third of itself to the lower bin.
    frame = pl.DataFrame({"time": [1, 1, 3], "status": [1, 0, 1], "risk": [1.0] * 3})
    found = frame.surv.d_calibration(*OUTCOME, {4: "risk"}, bins=2, as_published=True, detail=True)
    assert_columns(
        found, {"observed": [4 / 3, 5 / 3], "expected": [1.5, 1.5], "statistic": [1 / 27] * 2}
    )


def test_d_calibration_holds_its_level_and_finds_a_wrong_hazard():
    random, rows, grid = np.random.default_rng(0), 300_000, np.arange(1, 6)
    rate = np.exp(random.normal(-1.5, 0.7, rows))
    event, end = np.ceil(random.exponential(1 / rate)), np.ceil(random.exponential(4, rows))
    frame = pl.DataFrame(
        {"time": np.minimum(event, end), "status": event <= end, "run": np.arange(rows) // 300}
    )
    right, wrong = (
        frame.surv.d_calibration(
            *OUTCOME, Curve(np.outer(rate * x, grid), grid, kind="cumulative_hazard"), by="run"
        )["p_value"]
        .lt(0.05)
        .mean()
        for x in (1, 1.5)
    )
    assert 0.035 < right < 0.065
    assert wrong > 0.9


def test_a_falling_risk_is_held_with_a_note():
    held, fallen = (
        FRAME.surv.d_calibration(*OUTCOME, Curve(x, GRID, kind="risk"))
        for x in (["r0", "r1", "r1"], ["r0", "r1", "r0"])
    )
    assert_same(held.drop("note"), fallen.drop("note"))
    assert (held["note"].item(), "falls" in fallen["note"].item()) == (None, True)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("concordance", {"variance": "score"}),
        ("concordance", {"weight": ["S", "I"], "strata": "stratum", "frequency": "weight"}),
        ("concordance", {"weight": "S/G", "censoring": ["other"]}),
        ("integrated_auc", {"tau": 9, "method": ["ipcw", "cd1"]}),
        ("with_influence", {}),
    ],
)
def test_curves_that_never_cross_are_one_score(method, options):
    curve = Curve([pl.col("risk") * x for x in (0.3, 0.5, 1)], GRID, kind="risk")
    assert_same(*(getattr(FRAME.surv, method)(*OUTCOME, x, **options) for x in (curve, "risk")))


@pytest.mark.parametrize("method", CALLS)
def test_every_way_to_give_a_curve_gives_the_same(surv, method):
    expected = judged(FRAME.surv, CURVE, method, by="stratum")
    frame = FRAME.with_columns(
        array=pl.Series(MATRIX),
        narrow=pl.Series(1 - MATRIX.astype(np.float32)),
        lists=pl.concat_list(NAMES),
    )
    frame = pl.concat([frame[:70], frame[70:71], frame[71:]], rechunk=False)
    curves = [
        Curve("array", GRID, kind="risk"),
        Curve("narrow", GRID),
        Curve("lists", np.array(GRID), kind="risk"),
    ]
    if surv.kind not in ("lazy", "duckdb"):
        curves += [
            Curve(np.asfortranarray(1 - MATRIX), GRID),
            Curve(MATRIX.tolist(), GRID, kind="risk"),
        ]
    for curve in curves:
        assert_same(judged(surv(frame), curve, method, by="stratum"), expected)


@pytest.mark.parametrize("method", CALLS)
def test_order_repeats_groups_and_gaps(method):
    frame = FRAME.with_columns(curve=pl.concat_list(NAMES))
    curve = Curve("curve", GRID, kind="risk")
    repeated = frame[np.arange(len(frame)).repeat(frame["weight"].cast(int))].sample(
        fraction=1, shuffle=True, seed=1
    )
    assert_same(
        judged(frame.surv, curve, method, frequency="weight"),
        judged(repeated.surv, curve, method),
        1e-7,
    )
    gaps = frame[:3].with_columns(
        curve=pl.Series([None, [0.1, None, 0.2], [0.1, 0.2, np.nan]]), stratum=pl.lit(1, pl.Int64)
    )
    both = judged(pl.concat([gaps, frame]).surv, curve, method, by="stratum").filter(stratum=1)
    alone = judged(frame.filter(stratum=1).surv, curve, method)
    assert_same(both.drop("stratum", "n_missing"), alone.drop("n_missing"), 1e-7)
    assert set(both["n_missing"]) == {3}
    assert judged(frame.clear().surv, curve, method, by="stratum").is_empty()
    assert set(judged(gaps.surv, curve, method)["n_missing"]) == {3}


@pytest.mark.parametrize("between", ["linear", "step"])
@pytest.mark.parametrize("time", [1, 2, 3, 7])
def test_a_curve_is_read_at_a_horizon(between, time):
    curve = Curve(-np.log1p(-MATRIX), GRID, kind="cumulative_hazard", between=between, name="x")
    frame = FRAME.with_columns(x=risk_by(MATRIX, GRID, between, time))
    assert_same(*(frame.surv.brier(*OUTCOME, x, times=time) for x in (curve, "x")))


def test_values_rank_as_given_where_risks_would_tie():
    frame = pl.DataFrame({"time": [1, 2, 3], "status": [1, 1, 0]})
    curve = Curve(np.array([[1e-30], [1e-25], [1e-20]]), [2])
    assert frame.surv.concordance(*OUTCOME, curve)["concordance"].item() == 1
    assert frame.surv.auc(*OUTCOME, curve)["auc"].item() == 1
    assert frame.surv.roc(*OUTCOME, curve)["threshold"][1:].to_list() == [1, 1, 1]


def test_a_mapping_is_a_curve_of_risks():
    mapping = {7: "r2", 2: "r0", 4.5: "r1"}
    for method in ("concordance", "auc", "integrated_brier", "report"):
        assert_same(judged(FRAME.surv, mapping, method), judged(FRAME.surv, CURVE, method))
    with pytest.raises(OptionError, match="`times` has 3"):
        FRAME.surv.auc(*OUTCOME, mapping, times=3)


def test_durations_give_the_same():
    days = FRAME.with_columns(time=pl.duration(days="time"))
    curve = Curve(NAMES, [timedelta(days=x) for x in GRID], kind="risk")
    assert_same(
        days.surv.integrated_brier(*OUTCOME, curve, tau=timedelta(days=6)),
        FRAME.surv.integrated_brier(*OUTCOME, CURVE, tau=6),
    )
    assert_same(
        judged(days.surv, curve, "d_calibration"), judged(FRAME.surv, CURVE, "d_calibration")
    )


def test_a_model_of_censoring_weights_each_horizon_as_brier_does():
    call = {"censoring": ["other"], "case_weight": "weight"}
    each = FRAME.surv.brier(*OUTCOME, CURVE, times=[1, 3, 5], **call)["brier"]
    mean = FRAME.surv.integrated_brier(*OUTCOME, CURVE, times=[1, 3, 5], **call)
    assert mean["integrated_brier"].item() == close(each.to_numpy() @ [0.25, 0.5, 0.25])
    steps = Curve(NAMES, GRID, kind="risk", between="step")
    each = FRAME.surv.brier(*OUTCOME, steps, times=np.arange(0.25, 6, 0.5), **call)["brier"]
    assert FRAME.surv.integrated_brier(*OUTCOME, steps, tau=6, **call)[
        "integrated_brier"
    ].item() == close(each.mean())


def test_the_bootstrap_of_a_curve_ignores_its_form_and_the_order():
    call = {"tau": 6, "n_boot": 20}
    by_columns = FRAME.surv.integrated_auc(*OUTCOME, CURVE, **call)
    by_array = FRAME.reverse().surv.integrated_auc(
        *OUTCOME, Curve(MATRIX[::-1], GRID, kind="risk"), **call
    )
    assert by_array["se"].item() == close(by_columns["se"].item())


@pytest.mark.parametrize("method", ["concordance", "integrated_auc", "integrated_brier"])
def test_a_comparison_is_the_difference_of_its_parts(method):
    other, call = Curve(["old", "risk"], [3, 8], kind="risk", name="other"), {"tau": 6}
    each = getattr(FRAME.surv, method)(*OUTCOME, [CURVE, other], **call)
    paired = getattr(FRAME.surv, f"compare_{method}")(*OUTCOME, [CURVE, other], other, **call)
    assert each["score"].to_list() == ["r0", "other"]
    assert_columns(paired, {"difference": [each[method][0] - each[method][1], 0]})
    assert 0 < paired["se"][0] < each["se"].sum()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_array_column_is_not_copied(dtype):
    frame, grid = study(20_000), np.linspace(0.1, 20, 400)
    values = np.exp(-np.outer(frame["risk"], grid)).astype(dtype)
    frame = frame.with_columns(curve=pl.Series(values))
    frame = pl.concat([frame[:9_000], frame[9_000:]], rechunk=False)
    for method, options in {"concordance": {}, "integrated_brier": {"tau": 15}}.items():
        getattr(frame.head(50).surv, method)(*OUTCOME, Curve("curve", grid), **options)
        pool = pa.proxy_memory_pool(former := pa.default_memory_pool())
        POOLS.append(pool)
        pa.set_memory_pool(pool)
        tracemalloc.start()
        getattr(frame.surv, method)(*OUTCOME, Curve("curve", grid), **options)
        peak = tracemalloc.get_traced_memory()[1] + pool.max_memory()
        tracemalloc.stop()
        pa.set_memory_pool(former)
        assert peak < values.nbytes / 2


POOLS = []  # A pool must outlive whatever it has allocated.


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[0.9, 0.8], None, [0.9]], "1 values in row 2"),
        ([[0.9, 0.8], [], [0.9, 0.1]], "0 values in row 1"),
        ([None, [0.9, None], [90.0, 80.0]], r"holds 90\.0 in row 2"),
        ([[0.9, -0.1], [0.9, 0.8], [0.9, 0.8]], "in row 0"),
    ],
)
def test_a_bad_curve_is_refused_with_its_row(surv, rows, message):
    frame = pl.DataFrame({"time": [1, 2, 3], "status": [1, 1, 0], "curve": rows})
    with pytest.raises(DataError, match=message):
        surv(frame).concordance(*OUTCOME, Curve("curve", [1, 2]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x.brier(*OUTCOME, CURVE, times=8), OptionError, "ends at 7"),
        (lambda x: x.integrated_brier(*OUTCOME, CURVE, tau=8), OptionError, "`tau` asks for 8"),
        (lambda x: x.integrated_brier(*OUTCOME, CURVE), OptionError, "either `tau`"),
        (lambda x: x.integrated_brier(*OUTCOME, CURVE, times=3), OptionError, "two or more"),
        (lambda x: x.integrated_brier(*OUTCOME, "risk", tau=3), OptionError, "needs a curve"),
        (lambda x: x.d_calibration(*OUTCOME, "risk"), OptionError, "needs a curve"),
        (lambda x: x.concordance(*OUTCOME, CURVE, higher="survival"), OptionError, "`higher`"),
        (lambda x: x.brier(*OUTCOME, CURVE, censoring="cox"), OptionError, "list of the columns"),
        (
            lambda x: x.brier("time", "cause", Curve(NAMES, GRID), event=1, competing=2),
            OptionError,
            "kind='risk'",
        ),
        (lambda x: x.royston_d(*OUTCOME, CURVE), OptionError, "one score for each row"),
        (lambda x: x.report(*OUTCOME, CURVE, reference="score"), OptionError, "its own risk"),
        (lambda x: x.auc(*OUTCOME, Curve(NAMES, [1, 3, 2])), OptionError, "rise from 0"),
        (lambda x: x.auc(*OUTCOME, Curve(NAMES, [1, 2])), OptionError, "3 columns and 2"),
        (lambda x: x.auc(*OUTCOME, Curve("r0", [1, 2])), ColumnError, "a list of 2 values"),
        (lambda x: x.auc(*OUTCOME, Curve(MATRIX.T, GRID)), DataError, "transposing"),
        (lambda x: x.auc(*OUTCOME, Curve(MATRIX[:9], GRID)), ColumnError, "9 rows"),
        (lambda x: x.auc(*OUTCOME, pl.concat_list(NAMES)), ColumnError, "survframe.Curve"),
        (lambda x: x.auc(*OUTCOME, Curve(pl.lit("[1 1]"), [1, 2])), ColumnError, "Use Parquet"),
        (lambda x: x.auc(*OUTCOME, MATRIX), ColumnError, "survframe.Curve"),
        (lambda x: x.cox(*OUTCOME, CURVE), OptionError, "`covariates` cannot be a curve"),
        (lambda x: x.gonen_heller(*OUTCOME, CURVE), OptionError, "cannot be a curve"),
        (lambda x: x.incident_auc(*OUTCOME, CURVE), OptionError, "one score for each row"),
        (lambda x: Curve(NAMES, GRID, kind="hazard"), OptionError, "cumulative_hazard"),
    ],
)
def test_what_cannot_be_read_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call(FRAME.surv)


def test_a_lazy_frame_takes_no_array():
    with pytest.raises(ColumnError, match="as a column"):
        survframe.surv(FRAME.lazy()).auc(*OUTCOME, Curve(MATRIX, GRID))


def test_values_from_r():
    rows, grid = survframe.datasets.veteran(), np.array([10, 30, 60, 100, 200, 400])
    karno, age = (rows[name].to_numpy()[:, None] for name in ("karno", "age"))
    hazards = np.exp((60 - karno) / 30) * (grid / 120) ** (age / 60)
    curve = Curve(hazards, grid, kind="cumulative_hazard", between="step")
    assert_columns(rows.surv.concordance(*OUTCOME, curve), R["antolini"])
    assert_columns(rows.surv.concordance(*OUTCOME, curve, strata="trt"), R["antolini_in_strata"])
    assert_columns(rows.surv.integrated_brier(*OUTCOME, curve, tau=400), R["integrated_brier"])


@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 3e-16), (np.float32, 2e-7)])
def test_rounding_past_the_ends_is_undone(dtype, error):
    exact = np.column_stack([MATRIX[:, :2], np.ones(len(MATRIX))]).astype(dtype)
    exact[7, 1] = np.nan
    shift = np.arange(len(exact))[:, None] % 2 * error * (1.0 * (exact == 1) - (exact == 0))
    rounded = (exact + shift).astype(dtype)
    frame = FRAME.with_columns(pl.DataFrame(rounded, NAMES))
    for method in ("concordance", "report", "d_calibration"):
        expected = judged(FRAME.surv, Curve(exact, GRID, kind="risk"), method)
        for curve in (CURVE, Curve(rounded, GRID, kind="risk")):
            assert_same(judged(frame.surv, curve, method), expected)
    assert np.nanmin(rounded) < 0 < 1 < np.nanmax(rounded)


@pytest.mark.parametrize(
    "form",
    [
        pl.Series,
        pl.DataFrame,
        pd.DataFrame,
        lambda x: pd.DataFrame(x.T, index=GRID),
        lambda x: pd.Series(list(x)),
        lambda x: pd.Series(list(x)).to_numpy(),
        lambda x: pa.array(list(x)),
        lambda x: [tuple(row) for row in x],
        lambda x: np.ma.masked_equal(np.nan_to_num(x, nan=0.99), 0.99),
    ],
)
def test_values_in_any_container(form):
    values = np.where(np.arange(MATRIX.size).reshape(MATRIX.shape) == 9, np.nan, MATRIX)
    found, expected = (
        FRAME.surv.concordance(*OUTCOME, Curve(x, GRID)) for x in (form(values), values)
    )
    assert_same(found, expected)


def test_a_flat_array_is_a_curve_of_one_time():
    curves = [Curve(MATRIX[:, 1], [4.5], kind="risk"), {4.5: "r1"}]
    assert_same(*(FRAME.surv.brier(*OUTCOME, x).drop("score") for x in curves))


def test_a_square_table_with_a_row_for_each_time():
    table = pd.DataFrame([[0.5, 0.7, 0.9], [0.4, 0.6, 0.8], [0.3, 0.5, 0.7]], [1.0, 2.0, 3.0])
    frame = pd.DataFrame({"time": table.index, "status": 1})
    for values in (table, table.T):
        assert frame.surv.concordance(*OUTCOME, Curve(values, table.index))["discordant"][0] == 0


def test_subjects_labelled_in_another_order_are_refused():
    frame = FRAME.to_pandas().sample(frac=0.5, random_state=0)
    table = pd.DataFrame(MATRIX).loc[frame.index]
    assert frame.surv.concordance(*OUTCOME, Curve(table, GRID))["n"].item() == len(frame)
    for rows, values in ((frame, table.sort_index()), (FRAME, pd.DataFrame(MATRIX)[::-1])):
        with pytest.raises(DataError, match="another order"):
            rows.surv.concordance(*OUTCOME, Curve(values, GRID))


def test_a_grid_may_have_more_times_than_a_call_has_horizons():
    frame, grid = FRAME[:30], np.arange(1, 10_002) / 1_000
    curve = Curve(np.exp(-np.outer(frame["risk"], grid)), grid)
    assert_same(*(frame.surv.auc(*OUTCOME, x, times=5).drop("score") for x in (curve, "risk")))
    with pytest.raises(OptionError, match="Give `times`"):
        frame.surv.auc(*OUTCOME, curve)


def test_two_arrays_are_told_apart():
    found = FRAME.surv.compare_concordance(*OUTCOME, Curve(MATRIX, GRID), Curve(MATRIX**2, GRID))
    assert found.select("score", "reference").row(0) == ("curve", "reference")


@pytest.mark.parametrize("method", ["integrated_brier", "integrated_auc"])
@pytest.mark.parametrize("option", ["tau", "times"])
def test_few_rows_at_the_end_do_not_widen_a_mean_over_time(method, option):
    frame = survframe.datasets.simulate(500, seed=1)
    grid = frame["time"].sort()[[100, 200, 300, 400, 498]].to_numpy()
    curve = Curve(np.exp(-np.outer(frame["score"].exp(), grid)), grid)
    span = {option: grid[-1] if option == "tau" else grid}
    row = getattr(frame.surv, method)(*OUTCOME, curve, **span).row(0, named=True)
    assert row["n_controls"] <= 2
    assert row["conf_high"] - row["conf_low"] == pytest.approx(3.92 * row["se"], rel=0.05)


def test_a_curve_prints_in_one_line():
    assert repr(Curve("values", np.arange(1.0, 2001), name="forest")) == (
        "Curve(2,000 times from 1.0 to 2000.0, kind='survival', between='linear', name='forest')"
    )


def test_curves_given_in_the_wrong_way_are_told_the_right_one():
    with pytest.raises(OptionError, match=r"give a list of curves, and label each"):
        FRAME.surv.concordance(*OUTCOME, {"first": CURVE, "second": CURVE})
    with pytest.raises(ColumnError, match=r"give survframe\.Curve\(values, times\)"):
        FRAME.surv.concordance(*OUTCOME, np.array([np.exp] * len(FRAME)))
    with pytest.raises(OptionError, match=r"`score\.times` is 2\.0, but the time is a duration"):
        FRAME.surv.concordance(pl.duration(days="time"), "status", Curve(NAMES, np.array(GRID)))


@pytest.mark.parametrize("method", ["concordance", "integrated_auc"])
def test_a_grid_in_another_unit_is_noted(surv, method):
    # Each site keeps its time in another unit, and the curve's is the first.
    sites = [
        FRAME.with_columns(pl.col("time") * factor, site=site)
        for site, factor in enumerate([1.0, 365.0, 1 / 365])
    ]
    notes = [
        getattr(surv(rows), method)(*OUTCOME, CURVE, tau=rows["time"].median())["note"][0]
        for rows in sites
    ]
    assert notes[0] is None
    assert notes[1].startswith("nearly all events are after the curve's last time")
    assert notes[2].startswith("follow-up ends in the first tenth")
    assert surv(pl.concat(sites)).concordance(*OUTCOME, CURVE, by="site")["note"].to_list() == notes
