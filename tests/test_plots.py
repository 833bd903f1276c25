import io
import pickle
import sys
from datetime import date, timedelta

import matplotlib as mpl
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot as plt
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import survframe
from survframe.datasets import lung, simulate
from survframe.measures.kinds import Kind
from survframe.plots import thinning
from tests import calls
from tests.frames import KINDS, assert_same

OUTCOME = ("time", "status")
MODELS = ["score", "old"]
NEW, OLD = ({t: f"{x}_{t}" for t in (1, 2)} for x in MODELS)
YEAR = {"times": 365}
CALLS = {
    "concordance": (["age"], {}, "Concordance", ""),
    "compare_concordance": (["age", "risk"], {}, "Difference in concordance, against risk", ""),
    "gonen_heller": (["age"], {}, "Concordance", ""),
    "integrated_auc": (["age"], {"tau": 365}, "Integrated AUC", ""),
    "auc": (["age"], YEAR, "AUC at time 365", ""),
    "compare_auc": (["age", "risk"], YEAR, "Difference in AUC at time 365, against risk", ""),
    "brier": (["risk"], YEAR, "Brier score at time 365", ""),
    "compare_brier": (
        ["risk", "old"],
        YEAR,
        "Difference in Brier score at time 365, against old",
        "",
    ),
    "royston_d": (["age"], {}, "Royston's D", ""),
    "cox": (["age"], {}, "Hazard ratio", ""),
    "median_survival": ([], {}, "Median survival", ""),
    "kaplan_meier": ([], {}, "Time", "Survival probability"),
    "incident_auc": (["age"], {}, "Time", "Incident AUC"),
    "roc": (["age"], YEAR, "False positive rate", "True positive rate at time 365"),
    "predictiveness": (["age"], YEAR, "Quantile of the score", "Risk by time 365"),
    "calibration": (["risk"], YEAR, "Predicted risk by time 365", "Observed risk"),
    "net_benefit": (["risk"], YEAR, "Risk threshold", "Net benefit at time 365"),
    "time_weights": ([], {}, "Event time", "Share of the weight"),
    "ranks": (["age"], {}, "Rank at baseline", "Rank among those at risk"),
    "aalen": (["age"], {}, "Time", "Cumulative coefficient"),
}


@pytest.fixture(scope="module")
def rows():
    frame = lung().surv.with_risk(*OUTCOME, ["age", "sex"], times=365)
    return frame.with_columns(old=pl.col("risk") * 0.9)


@pytest.fixture(autouse=True)
def _closed_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def centres():
    """Five centres over six months, with two scores and their risks."""
    place = pl.int_range(pl.len())
    frame = simulate(3000).with_columns(
        centre=pl.format("c{}", place % 5),
        month=pl.date(2024, place % 6 + 1, 1),
        old=pl.col("score") + pl.col("score").reverse(),
    )
    return frame.with_columns(
        (1 - (-t * pl.col(x).exp()).exp()).alias(f"{x}_{t}") for x in MODELS for t in (1, 2)
    )


def report(frame, **options):
    return frame.surv.report(*OUTCOME, "score", risk="score_1", times=1, **options)


def call(frame, method, **options):
    columns, own = CALLS[method][:2]
    return getattr(survframe.surv(frame), method)(*OUTCOME, *columns, **own | options)


def drawn(ax, gid="estimate"):
    return ax.findobj(lambda artist: artist.get_gid() == gid)


def words(texts):
    return [text.get_text() for text in texts]


def legend(ax):
    return words((ax.get_legend() or ax.figure.legends[0]).get_texts())


def rendered(ax):
    """The figure as SVG, in which plain text stays text and mathematics does not."""
    with mpl.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(out := io.StringIO(), format="svg")
    return out.getvalue()


@pytest.mark.parametrize("method", CALLS)
def test_axes_are_titled_and_settings_left_alone(rows, method):
    before = dict(mpl.rcParams)
    ax = call(rows, method, by="sex").surv.plot()
    assert (ax.get_xlabel(), ax.get_ylabel()) == CALLS[method][2:]
    assert "sex = 2" in rendered(ax)
    assert dict(mpl.rcParams) == before


@pytest.mark.parametrize("method", CALLS)
def test_groups_without_an_estimate_can_be_drawn(rows, method):
    for frame in (
        rows.with_columns(status=pl.col("status") * (pl.col("sex") - 1)),
        rows.with_columns(status=0),
        rows.with_columns(time=pl.lit(None, pl.Int64), status=pl.lit(None, pl.Int64)),
    ):
        assert "sex = 1" in rendered(call(frame, method, by="sex").surv.plot())


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_frame_gives_the_same_picture(kind):
    frame = lung().with_columns(
        pl.duration(days="time").alias("time"),
        arm=pl.when(pl.col("sex") == 1).then(pl.lit("men")),
    )
    ax = survframe.surv(call(KINDS[kind](frame), "kaplan_meier", by="arm")).plot()
    men = lung().filter(sex=1).surv.kaplan_meier(*OUTCOME)
    assert ax.get_xlabel() == "Time (days)"
    assert legend(ax) == ["arm = men", "arm = null"]
    assert_allclose(drawn(ax)[0].get_xydata(), [(0, 1), *men["time", "survival"].rows()])


def test_forest_shows_each_estimate_and_interval_by_its_label(rows):
    result = rows.surv.concordance(*OUTCOME, ["age", "risk"], by="sex")
    ax = result.surv.plot()
    assert words(ax.get_yticklabels()) == ["sex = 1", "sex = 2"]
    assert legend(ax) == ["age", "risk"]
    assert ax.yaxis_inverted()
    assert drawn(ax, "reference")[0].get_xdata()[0] == 0.5
    assert words(drawn(ax, "numbers"))[0] == "0.554 (0.494 to 0.613)"
    for score, marks, bars in zip(legend(ax), drawn(ax), drawn(ax, "interval"), strict=True):
        own = result.filter(score=score)
        assert_allclose(marks.get_xdata(), own["concordance"])
        assert marks.get_ydata().round().tolist() == [0, 1]
        assert_allclose(np.array(bars.get_segments())[..., 0], own["conf_low", "conf_high"])


def test_forest_keeps_the_order_of_rows_and_marks_nulls(rows):
    result = call(rows, "concordance", by="inst").sort("concordance", nulls_last=True)
    ax = result.surv.plot()
    assert words(ax.get_yticklabels()) == [f"inst = {i or 'null'}" for i in result["inst"]]
    assert words(drawn(ax, "numbers"))[-1] == "no estimate"


def test_rows_named_alike_are_not_drawn_over_each_other(rows):
    ax = call(rows, "concordance", by="sex").drop("sex").surv.plot()
    assert drawn(ax)[0].get_ydata().tolist() == [0, 1]


def test_hazard_ratios_are_on_a_log_axis(rows):
    fit = rows.surv.cox(*OUTCOME, ["age", "sex"])
    ax = fit.surv.plot()
    assert ax.get_xscale() == "log"
    assert_allclose(drawn(ax)[0].get_xdata(), fit["hazard_ratio"])
    assert drawn(ax, "reference")[0].get_xdata()[0] == 1


@pytest.mark.parametrize("how", [{"panel": False}, {"ax": Figure().add_subplot()}])
def test_a_report_on_one_axes_has_a_reference_for_each_metric(centres, how):
    ax = report(centres).surv.plot(**how)
    labels = words(ax.get_yticklabels())
    marks = {
        labels[round(s[:, 1].mean())]: s[0, 0] for s in drawn(ax, "reference")[0].get_segments()
    }
    assert marks["Harrell's C"] == 0.5
    assert marks["Calibration slope, time 1"] == 1
    assert "Brier score, time 1" not in marks


def test_a_limit_never_reached_is_an_arrow(rows):
    result = call(rows, "median_survival", by="inst")
    ax = result.surv.plot()
    is_open = pl.col("conf_low").is_not_null() & pl.col("conf_high").is_null()
    assert len(drawn(ax, "open")) == result.filter(is_open).height > 0
    assert words(drawn(ax, "numbers"))[1] == "285 (197 to not reached)"


def test_pooled_estimate_comes_with_its_test(rows):
    ax = call(rows, "concordance", by="inst").surv.heterogeneity(method="dl").surv.plot()
    assert ax.get_xlabel() == "Pooled concordance"
    assert words(drawn(ax, "numbers"))[0] == "0.548 (0.482 to 0.612); I² = 25%, p = 0.168"
    assert len(drawn(ax, "pooled")) == len(drawn(ax, "prediction")) == 1


@pytest.mark.parametrize(
    ("method", "title", "null"),
    [
        ("gonen_heller", "Pooled concordance", 0.5),
        ("compare_brier", "Pooled difference in Brier score at time 365, against old", 0),
        ("auc", "Pooled AUC at time 365", 0.5),
        ("cox", "Pooled hazard ratio", 1),
    ],
)
@pytest.mark.parametrize("key", ["metric", "arm"])
def test_a_pooled_result_says_what_was_pooled(rows, method, title, null, key):
    frame = rows.with_columns((pl.col("age") % 2).alias(key))
    ax = call(frame, method, by=[key, "sex"]).surv.heterogeneity(by=key).surv.plot()
    assert ax.get_xlabel().replace("\n", " ") == title
    assert words(ax.get_yticklabels())[::2] == [f"{key} = 0", f"{key} = 1"]
    assert drawn(ax, "reference")[0].get_xdata()[0] == null


def test_an_indicator_is_named_with_its_reference(rows):
    frame = rows.with_columns(arm=pl.col("sex").replace_strict({1: "m", 2: "f"}))
    ax = frame.surv.cox(*OUTCOME, ["age", "arm"]).surv.plot()
    assert words(ax.get_yticklabels()) == ["age", "arm_m, against f"]
    assert frame.surv.cox(*OUTCOME, "arm").surv.plot().get_xlabel() == "Hazard ratio, against f"


@pytest.mark.parametrize("unit", [1, 0.001])
def test_numbers_at_risk_are_those_of_the_data(unit):
    frame = lung().with_columns((pl.col("time") // 100 * 100 * unit).round(6))
    ax = frame.surv.kaplan_meier(*OUTCOME, by="sex").surv.plot()
    expected = [
        str(frame.filter(pl.col("time") >= round(tick, 6), sex=sex).height)
        for sex in (1, 2)
        for tick in ax.get_xticks()
    ]
    assert words(drawn(ax, "at_risk")) == expected
    assert [line.get_drawstyle() for line in drawn(ax)] == ["steps-post"] * 2
    assert len(drawn(ax, "interval")) == 2


@pytest.mark.parametrize("is_first", [True, False])
def test_numbers_at_risk_follow_the_ticks_and_the_limits(is_first):
    ax = Figure().add_subplot()
    steps = [lung().surv.kaplan_meier(*OUTCOME).surv.plot, lambda ax: ax.set_xticks([0, 365, 730])]
    for step in steps[:: -1 if is_first else 1]:
        step(ax)
    assert words(drawn(ax, "at_risk")) == ["228", "65", "13"]
    ax.set_xlim(0, 400)
    assert words(drawn(pickle.loads(pickle.dumps(ax.figure)).axes[0], "at_risk")) == ["228", "65"]


def test_numbers_at_risk_are_left_out_where_the_result_lacks_them():
    cut = lung().surv.kaplan_meier(*OUTCOME).filter(pl.col("time") < 500)
    for result in (cut, lung().surv.kaplan_meier(*OUTCOME, times=[180, 365])):
        ax = result.surv.plot()
        ax.set_xticks([365, 730])
        assert words(drawn(ax, "at_risk")) == ["65"]


def test_equal_models_share_a_line_and_only_their_points_are_apart(rows):
    ax = (
        rows.with_columns(twin="age")
        .surv.auc(*OUTCOME, ["age", "twin"], times=[90, 365])
        .surv.plot()
    )
    lines, points = (
        [x.get_transform().transform(x.get_xydata()) for x in drawn(ax, gid)]
        for gid in ("estimate", "points")
    )
    assert_allclose(*lines)
    assert (points[0][:, 0] < points[1][:, 0]).all()


def test_the_index_that_pandas_saves_is_no_key(rows):
    saved = rows.surv.concordance(*OUTCOME, "age", by="sex").to_pandas().to_csv()
    for read in (pd.read_csv, pl.read_csv):
        assert Kind.of([*read(io.StringIO(saved)).columns]).keys == ("sex",)


def test_band_covers_the_step_before_survival_reaches_zero():
    curve = pl.DataFrame({"time": [1, 2, 3, 9]}).surv.kaplan_meier("time", None)
    assert drawn(curve.surv.plot(), "interval")[0].get_paths()[0].vertices[:, 0].max() == 9


def test_small_differences_get_more_digits(rows):
    result = call(rows.with_columns(old=pl.col("risk") * 0.999), "compare_brier")
    assert "0.000 " not in words(drawn(result.surv.plot(), "numbers"))[0]


def test_survival_at_horizons_is_points_and_not_steps():
    ax = lung().surv.kaplan_meier(*OUTCOME, times=[180, 365]).surv.plot()
    assert drawn(ax)[0].get_drawstyle() == "default"
    assert drawn(ax)[0].get_xdata().tolist() == [180, 365]
    assert words(drawn(ax, "at_risk")) == ["160", "65"]


def test_numbers_at_risk_are_not_guessed_under_late_entry():
    ax = lung().surv.kaplan_meier(*OUTCOME, start=pl.col("time") // 200 * 90).surv.plot()
    assert drawn(ax)[0].get_drawstyle() == "steps-post"
    assert not drawn(ax, "at_risk")


@pytest.mark.parametrize(
    ("method", "x", "y"),
    [
        ("roc", "fpr", "tpr"),
        ("predictiveness", "quantile", "risk"),
        ("calibration", "predicted", "observed"),
        ("net_benefit", "risk_threshold", "net_benefit"),
        ("time_weights", "time", "share"),
        ("ranks", "baseline_rank", "rank"),
        ("incident_auc", "time", "auc"),
        ("aalen", "time", "coef"),
    ],
)
def test_curves_hold_the_values_of_the_result(rows, method, x, y):
    result = call(rows, method, by="sex")
    last = result.filter(sex=2, **({"term": "age"} if method == "aalen" else {}))
    assert_allclose(drawn(result.surv.plot())[-1].get_xydata(), last[x, y].to_numpy())


def test_several_horizons_make_a_curve(rows):
    result = rows.surv.auc(*OUTCOME, ["age", "risk"], times=[90, 180, 365])
    ax = result.reverse().surv.plot()
    assert legend(ax) == ["risk", "age"]
    assert_allclose(drawn(ax)[1].get_xydata(), result.filter(score="age")["time", "auc"])
    assert ax.get_ylim()[1] > result["conf_high"].max()


def test_columns_of_one_model_make_one_brier_curve(rows):
    frame = rows.with_columns(new_180=pl.col("risk") / 2, new_365="risk", early=0.2)
    models = [{180: "new_180", 365: "new_365"}, {180: "early", 365: "old"}]
    result = frame.surv.brier(*OUTCOME, models)
    ax = result.surv.plot()
    assert legend(ax) == ["new", "early/old"]
    assert_allclose(drawn(ax)[1].get_ydata(), result["brier"][2:])


def test_decision_curve_has_both_default_policies(rows):
    result = call(rows, "net_benefit")
    ax = result.surv.plot()
    assert legend(ax) == ["risk", "Treat all", "Treat none"]
    assert_allclose(drawn(ax, "guide")[0].get_ydata(), result["treat_all"])
    assert ax.get_ylim()[0] > -0.1


@pytest.mark.parametrize("method", ["concordance", "kaplan_meier", "roc"])
def test_labels_are_drawn_as_typed(rows, method):
    names = {1: r"_from $5 to $\nope", 2: "$x^$"}
    frame = rows.with_columns(pl.col("sex").replace_strict(names).alias("_$a$"))
    picture = rendered(call(frame, method, by="_$a$").surv.plot())
    assert all(name in picture for name in [*names.values(), "_$a$"])


def test_keys_of_other_types_are_readable():
    frame = lung().to_pandas()
    frame["band"] = pd.cut(frame["age"], [0, 60, 90])
    frame["month"] = pd.Period("2024-01")
    frame.loc[frame["sex"] == 2, "month"] = pd.Period("2024-02")
    ax = call(frame, "concordance", by=["month", "band"]).surv.plot(x=False)
    assert words(ax.get_yticklabels())[0] == "month = 2024-01, (0, 60]"
    dated = lung().with_columns(day=date(2024, 1, 1), span=timedelta(hours=5))
    assert "day = 2024-01-01" in rendered(call(dated, "concordance", by="day").surv.plot())
    assert "span = 5 hours" in rendered(call(dated, "concordance", by="span").surv.plot())


@pytest.mark.parametrize("key", ["auc", "median", "survival", "concordance"])
def test_a_key_may_be_named_like_another_estimate(rows, key):
    kind = Kind.of(call(rows.rename({"sex": key}), "cox", by=key).columns)
    assert (kind.method, kind.keys) == ("cox", (key,))


def test_several_cuts_give_gains_and_lift_against_the_share(rows):
    result = rows.surv.classification(*OUTCOME, "age", **YEAR, top=[0.2, 0.5, 0.8], by="sex")
    panels = result.surv.plot()
    for ax, rate in zip(panels, ("sensitivity", "lift"), strict=True):
        second = result.filter(sex=2)
        assert ax.get_ylabel() == f"{rate.title()} at time 365"
        assert_allclose(drawn(ax)[1].get_xydata(), second.select("share", rate))
        limits = np.array(drawn(ax, "interval")[1].get_segments())[:, :, 1]
        assert_allclose(limits, second.select(f"{rate}_conf_low", f"{rate}_conf_high"))
    assert legend(panels[0]) == ["sex = 1", "sex = 2"]
    assert result.surv.plot(Figure().add_subplot()).get_ylabel() == "Sensitivity at time 365"
    precision = result.select("sex", "top", "share", "^ppv.*$").surv.plot()
    assert precision.get_ylabel() == "Positive predictive value"


def test_drawing_twice_on_given_axes_adds_to_them(rows):
    ax = Figure().add_subplot()
    for score in ("age", "risk"):
        assert rows.surv.roc(*OUTCOME, score, **YEAR).surv.plot(ax) is ax
    assert legend(ax) == ["age", "risk"]
    assert len({line.get_color() for line in drawn(ax)}) == 2
    assert not plt.get_fignums()


@pytest.mark.parametrize("method", ["cumulative_incidence", "time_weights", "net_benefit"])
@pytest.mark.parametrize("order", [1, -1])
def test_no_curve_is_cut_off_by_the_scale_of_another(rows, method, order):
    rare = rows.with_columns(status=pl.col("status") * (pl.int_range(pl.len()) % 10 == 0))
    columns, options = (["risk"], YEAR) if method == "net_benefit" else ([], {})
    ax = Figure().add_subplot()
    for frame in (rare, rows)[::order]:
        getattr(frame.surv, method)(*OUTCOME, *columns, **options).surv.plot(ax)
    highest = max(np.nanmax(line.get_ydata()) for line in drawn(ax))
    assert highest < ax.get_ylim()[1] < 1.2 * highest


@pytest.mark.parametrize(("times", "order"), [(None, 1), (None, -1), ([100, 200, 300], 1)])
def test_a_second_curve_adds_a_row_to_the_numbers_at_risk(rows, times, order):
    ax, parts = Figure().add_subplot(), [rows.filter(pl.col("time") < 500), rows][::order]
    for part in parts:
        part.surv.kaplan_meier(*OUTCOME, times=times).surv.plot(ax)
    assert words(ax.texts).count("Number at risk") == 1
    cells = drawn(ax, "at_risk")
    heights = sorted({cell.xyann[1] for cell in cells}, reverse=True)
    for height, part in zip(heights, parts, strict=True):
        found = {x.xy[0]: int(x.get_text()) for x in cells if x.xyann[1] == height}
        assert found == {time: (part["time"] >= time).sum() for time in ax.get_xticks()}


def test_curves_of_one_name_or_of_none_are_numbered(rows):
    survival, roc, mixed = Figure().subplots(3)
    for part in rows.partition_by("sex"):
        call(part, "kaplan_meier").surv.plot(survival)
        call(part, "roc").surv.plot(roc)
    assert legend(survival) == words(drawn(survival, "unnamed")) == ["Curve 1", "Curve 2"]
    assert legend(roc) == ["age (1)", "age (2)"]
    for by in (None, "sex"):
        call(rows, "kaplan_meier", by=by).surv.plot(mixed)
    assert legend(mixed) == ["All", "sex = 1", "sex = 2"]


def test_a_flaring_band_does_not_push_rare_risks_into_a_corner(rows):
    curve = rows.surv.calibration_curve(*OUTCOME, "risk", **YEAR).with_columns(
        pl.col("predicted", "observed", "conf_low") / 10, conf_high=0.9
    )
    assert curve["observed"].max() < curve.surv.plot().get_xlim()[1] < 0.11
    bins = call(rows, "calibration")
    assert bins.surv.plot().get_ylim()[1] >= bins["conf_high"].max()


def test_a_last_month_without_an_estimate_shows_as_a_gap(centres):
    young = centres.filter((pl.col("month") < date(2024, 6, 1)) | (pl.col("time") < 0.5))
    result = young.surv.auc(*OUTCOME, "score", times=1, by="month")
    assert result["auc"][-1] is None
    assert result.surv.plot().get_xlim()[1] > mpl.dates.date2num(date(2024, 6, 1))


def test_a_forest_is_not_drawn_over_another(rows):
    ax = rows.surv.concordance(*OUTCOME, "age").surv.plot()
    with pytest.raises(survframe.OptionError, match="Stack the results"):
        rows.surv.concordance(*OUTCOME, "risk").surv.plot(ax)
    assert words(ax.get_yticklabels()) == ["age"]


def test_fifty_groups_stay_legible():
    frame = simulate(3000, groups=50)
    ax = frame.surv.concordance(*OUTCOME, "score", by="group").surv.plot()
    ax.figure.draw_without_rendering()
    assert (
        ax.get_yticklabels()[0]
        .get_window_extent()
        .count_overlaps([label.get_window_extent() for label in ax.get_yticklabels()])
        == 1
    )
    ax = frame.surv.kaplan_meier(*OUTCOME, by="group").surv.plot()
    assert len({line.get_color() for line in drawn(ax)}) == 50
    assert words(ax.child_axes[0].get_yticklabels())[::9] == ["group = 0", "group = 49"]


def test_thousands_of_estimates_are_ranked_and_of_curves_refused():
    frame = simulate(20_000, groups=2000)
    with pytest.raises(survframe.DataError, match=r"2,000 curves.*'group'"):
        frame.surv.kaplan_meier(*OUTCOME, by="group").surv.plot()
    assert not plt.get_fignums()
    result = frame.surv.concordance(*OUTCOME, "score", by="group")
    points = drawn(result.surv.plot())[0].get_xydata()
    ranked = points[np.argsort(points[:, 1]), 0]
    assert_allclose(ranked, result["concordance"].sort(descending=True, nulls_last=True))


def test_long_curves_are_thinned():
    frame = simulate(200_000)
    for result in (frame.surv.kaplan_meier(*OUTCOME), frame.surv.roc(*OUTCOME, "score", times=1)):
        assert len(drawn(result.surv.plot())[0].get_xdata()) < 7000
    assert len(drawn(frame.surv.ranks(*OUTCOME, "score").surv.plot())[0].get_xdata()) < 40_000


def test_thinning_keeps_ends_spikes_and_gaps():
    x, y = np.linspace(0, 1, 100_000), np.zeros(100_000)
    y[[123, 50_001, 70_007]] = 5, -5, np.nan
    assert {0, 123, 50_001, 70_007, 99_999} <= set(thinning.of_line(x, y))
    assert {123, 50_001} <= set(thinning.of_cloud(x, y))


def test_what_has_no_picture_is_refused(rows):
    for frame, message in (
        (rows, "not those of an estimate or a curve"),
        (rows.surv.rank_test(*OUTCOME, "sex"), "with the arms in `by`"),
        (rows.surv.rank_test(*OUTCOME, "sex", detail=True), "with the arms in `by`"),
        (rows.surv.obrien_test(*OUTCOME, "age"), "the score's `concordance`"),
        (rows.surv.explained_variation(*OUTCOME, "age", **YEAR), "that of `predictiveness`"),
    ):
        with pytest.raises(survframe.ColumnError, match=message):
            frame.surv.plot()
    result = call(rows, "concordance")
    with pytest.raises(survframe.DataError, match="no rows"):
        result.clear().surv.plot()
    with pytest.raises(survframe.ColumnError, match="cannot be drawn"):
        result.with_columns(concordance=pl.lit("high")).surv.plot()
    with pytest.raises(survframe.OptionError, match="`ax` is a Figure"):
        result.surv.plot(Figure())


@pytest.mark.parametrize(
    "method", sorted(calls.RESULTS.keys() - {"rank_test", "obrien_test", "explained_variation"})
)
def test_every_result_draws_a_panel_for_each_group(method):
    result = calls.call(calls.cohort().surv, method, by="site")
    if "metric" in result.columns:
        result = result.filter(metric="auc")
    axes = result.surv.plot(panel="site")
    assert words(ax.title for ax in axes[:5]) == [
        f"site = {name}" for name in ("East", "north", "quiet", "south", "null")
    ]
    assert np.isfinite(axes[1].dataLim.extents).all()


def test_a_report_has_a_panel_for_each_metric_and_a_colour_for_each_model(centres):
    result = centres.surv.report(*OUTCOME, MODELS, risk=["score_1", "old_1"], times=1, by="centre")
    axes = result.surv.plot()
    assert axes.shape == (8,)
    assert legend(axes[0]) == MODELS
    assert [ax.get_xscale() == "log" for ax in axes] == [False] * 5 + [True, False, False]
    assert axes[3].get_xlabel() == "Brier score at time 1"
    for ax, rows in zip(axes, result.partition_by("metric"), strict=True):
        assert_allclose(drawn(ax)[1].get_xdata(), rows.filter(score="old")["estimate"])
        assert drawn(ax)[1].get_color() == drawn(axes[0])[1].get_color() != drawn(ax)[0].get_color()


def test_a_metric_without_a_horizon_is_named_so(centres):
    axes = centres.surv.report(*OUTCOME, "score", times=[1, 2]).surv.plot()
    assert [words(ax.get_yticklabels()) for ax in axes[:2]] == [["all times"], ["time 1", "time 2"]]


def test_a_report_with_a_reference_draws_differences_against_zero(centres):
    result = report(centres, reference="old", reference_risk="old_1")
    axes = result.surv.plot()
    assert axes[0].get_xlabel().startswith("Difference in Harrell's C")
    assert_allclose([drawn(ax)[0].get_xdata()[0] for ax in axes], result["difference"])
    assert {(drawn(ax, "reference")[0].get_xdata()[0], ax.get_xscale()) for ax in axes} == {
        (0, "linear")
    }


@pytest.mark.parametrize(
    ("method", "columns", "options", "metrics"),
    [
        ("calibration_summary", [NEW], {}, ["observed_expected", "slope"]),
        ("reclassification", [NEW, OLD], {}, ["nri", "nri_cases", "nri_controls", "idi"]),
        ("classification", ["score"], {"top": 0.2}, ["sensitivity", "specificity", "ppv"]),
    ],
)
def test_estimates_side_by_side_get_a_panel_each(centres, method, columns, options, metrics):
    result = getattr(centres.surv, method)(*OUTCOME, *columns, times=1, by="centre", **options)
    pooled = result.surv.heterogeneity()
    for ax, name in zip(result.surv.plot(pooled=True), metrics, strict=False):
        assert_allclose(drawn(ax)[0].get_xdata(), result[name])
        limits = np.array(drawn(ax, "interval")[0].get_segments())[..., 0]
        assert_allclose(limits, result[f"{name}_conf_low", f"{name}_conf_high"])
        centre = drawn(ax, "pooled")[0].get_xy()[1, 0]
        assert_allclose(centre, pooled.filter(metric=name)["estimate"])


def test_a_calibration_summary_pools_as_its_rows_of_a_report_do(surv, centres):
    summary = surv(centres).calibration_summary(*OUTCOME, "score_1", times=1, by="centre")
    rows = report(centres, by="centre").filter(pl.col("metric").str.contains("slope|expected"))
    expected = rows.surv.heterogeneity().with_columns(
        score=pl.lit("score_1"), pooled_from=pl.lit("calibration_summary")
    )
    expected = expected.select("score", "time", pl.exclude("score", "time"))
    assert_same(survframe.surv(summary).heterogeneity(), expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("pooled", "method"), [(True, "smoothed"), ("reml", "reml")])
def test_a_forest_ends_with_the_diamond_and_its_prediction(centres, kind, pooled, method):
    result = survframe.surv(KINDS[kind](centres)).concordance(*OUTCOME, MODELS, by="centre")
    ax = survframe.surv(result).plot(pooled=pooled)
    assert words(ax.get_yticklabels())[4:] == ["c4", "Pooled", "Prediction interval"]
    expected = centres.surv.concordance(*OUTCOME, MODELS, by="centre")
    expected = expected.surv.heterogeneity(method=method)
    for number, score in enumerate(MODELS):
        row, diamond = expected.filter(score=score), drawn(ax, "pooled")[number]
        assert_allclose([diamond.get_xy()[:3, 0]], row["conf_low", "estimate", "conf_high"])
        assert mpl.colors.same_color(diamond.get_facecolor(), drawn(ax)[number].get_color())
        bar = drawn(ax, "prediction")[number].get_segments()[0]
        assert_allclose([bar[:, 0]], row["prediction_low", "prediction_high"])


def test_panels_are_pooled_apart_and_hazard_ratios_as_logs(centres):
    frame = centres.with_columns(half=pl.when(pl.col("month").dt.month() < 4).then(1))
    fits = frame.surv.cox(*OUTCOME, "score", by=["half", "centre"])
    diamonds = [drawn(ax, "pooled")[0] for ax in fits.surv.plot(pooled=True, panel="half")]
    expected = fits.surv.heterogeneity(by="half")["estimate"].exp()
    assert_allclose([diamond.get_xy()[1, 0] for diamond in diamonds], expected)


@pytest.mark.parametrize(
    "month", [pl.col("month"), pl.col("month").cast(pl.Datetime("ns", "Asia/Tokyo"))]
)
def test_a_date_goes_along_the_axis(centres, month):
    result = centres.surv.concordance(*OUTCOME, "score", by=["centre", month])
    ax = result.reverse().surv.plot()
    assert legend(ax) == [f"centre = c{number}" for number in (4, 3, 2, 1, 0)]
    last = result.filter(centre="c0")
    assert_allclose(drawn(ax)[-1].get_xdata(), mpl.dates.date2num(last["month"].to_list()))
    assert_allclose(drawn(ax)[-1].get_ydata(), last["concordance"])
    assert "Mar" in rendered(ax)
    assert len(result.surv.plot(x=False).get_yticklabels()) == 30


def test_months_as_text_are_joined_in_order_and_other_text_is_not(centres):
    month = pl.col("month").dt.strftime("%Y-%m")
    ax = centres.surv.concordance(*OUTCOME, "score", by=month).reverse().surv.plot()
    assert words(ax.get_xticklabels()) == [f"2024-0{number}" for number in range(1, 7)]
    assert drawn(ax)[0].get_linestyle() == "-"
    ax = centres.surv.concordance(*OUTCOME, "score", by="centre").surv.plot(x="centre")
    assert drawn(ax)[0].get_linestyle() == "None"


def test_an_estimate_without_a_date_is_owned_up_to(centres):
    month = pl.when(pl.col("month").dt.month() > 1).then("month")
    ax = centres.surv.concordance(*OUTCOME, "score", by=month).surv.plot()
    assert ax.get_xlabel() == "month (1 at null left out)"


def test_panels_share_their_colours_and_their_scale(centres):
    result = centres.surv.concordance(*OUTCOME, MODELS, by=["centre", "month"])
    result = result.filter((pl.col("centre") != "c1") | (pl.col("score") == "old"))
    axes = result.surv.plot(panel="centre")
    assert drawn(axes[1])[0].get_color() == drawn(axes[0])[1].get_color()
    assert len({ax.get_ylim() for ax in axes}) == 1
    own = Figure().subplots(5)
    assert list(result.surv.plot(own, panel="centre")) == list(own)


def test_what_has_no_colour_has_dashes(centres):
    result = centres.surv.auc(*OUTCOME, MODELS, times=[1, 2], by="group")
    for color, colours, dashes in ((None, 2, 3), ("group", 3, 2)):
        ax = result.surv.plot(color=color)
        assert len({line.get_color() for line in drawn(ax)}) == colours
        assert len({line.get_linestyle() for line in drawn(ax)}) == dashes
        assert set(legend(ax)) == {*MODELS, "group = 0", "group = 1", "group = 2"}


def test_validate_sets_apparent_against_corrected(centres):
    result = centres.head(300).surv.validate(*OUTCOME, MODELS, times=1, n_boot=5)
    axes = result.surv.plot()
    assert words(axes[0].get_yticklabels()) == ["Apparent", "Corrected"]
    values = [[line.get_xdata()[0] for line in drawn(ax)] for ax in axes]
    assert_allclose(values, result["apparent", "estimate"])


def test_d_calibration_sets_observed_against_expected(centres):
    result = centres.surv.d_calibration(*OUTCOME, NEW, detail=True)
    ax = result.surv.plot()
    assert_allclose([bar.get_height() for bar in drawn(ax, "observed")], result["observed"])
    assert_allclose(np.array(drawn(ax, "expected")[0].get_segments())[:, 0, 1], result["expected"])
    tests = centres.surv.d_calibration(*OUTCOME, NEW, by="centre")
    assert_allclose(drawn(tests.surv.plot())[0].get_xdata(), tests["p_value"])


def test_a_decision_curve_ends_where_no_model_helps(centres):
    frame = centres.with_columns(rare=1 - (-0.02 * pl.col("score").exp()).exp())
    result = frame.surv.net_benefit(*OUTCOME, "rare", times=0.02)
    end = result.surv.plot().get_xlim()[1]
    assert end < 0.5
    beyond = result.filter(pl.col("risk_threshold") > end)["net_benefit"]
    assert beyond.max() < 0.02 * result["net_benefit"].max()
    assert result.head(60).surv.plot().get_xlim()[1] > 0.6


@pytest.mark.parametrize("method", ["calibration_curve", "calibration_summary"])
def test_long_labels_stay_within_the_figure(centres, method):
    frame = centres.with_columns(pl.col("centre") + " $University Hospital of the North$")
    result = getattr(frame.surv, method)(*OUTCOME, "score_1", times=1, by="centre")
    ax = np.ravel(result.surv.plot())[0]
    assert "c4 $University Hospital of the North$" in rendered(ax)
    ax.figure.draw_without_rendering()
    whole, (width, height) = ax.figure.get_tightbbox(), ax.figure.get_size_inches()
    assert min(whole.x0, whole.y0, width - whole.x1, height - whole.y1) > -0.02
    assert ax.bbox.width / ax.figure.dpi > 2


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("concordance", {"x": "age"}, "`x` is 'age'.*'sex'"),
        ("concordance", {"panel": True}, "`panel` is True"),
        ("concordance", {"x": "sex", "color": "sex"}, "cannot also be"),
        ("concordance", {"x": "sex", "pooled": True}, "`x` cannot be used with `pooled`"),
        ("concordance", {"pooled": "fixed"}, "`pooled` is 'fixed'"),
        ("concordance", {"panel": "sex", "ax": Figure().add_subplot()}, "has 2 panels"),
        ("roc", {"x": "sex"}, "their own axes"),
        ("kaplan_meier", {"color": "time"}, "varies along a curve"),
    ],
)
def test_choices_that_cannot_be_honoured_are_refused(rows, method, options, message):
    with pytest.raises(survframe.OptionError, match=message):
        call(rows, method, by="sex").surv.plot(**options)
    assert not plt.get_fignums()


def test_missing_matplotlib_names_the_extra(rows, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(survframe.SurvframeError, match=r"survframe\[plot\]"):
        call(rows, "concordance").surv.plot()
