"""The smooth fit of the outcome on the risk: its slope, its gaps and its curve."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from matplotlib.figure import Figure
from scipy import optimize, special, stats

from survframe.errors import OptionError
from tests.frames import assert_same
from tests.slow import horizon as slow
from tests.slow.horizon import CAUSES, COHORT, assert_columns, close

FROM_R = json.loads((Path(__file__).parent / "reference" / "recalibration.json").read_text())
FITS = ["horizon", "cox"]
ROWS = COHORT.with_columns(
    row=pl.int_range(1, pl.len() + 1),
    count=pl.int_range(pl.len()) % 3 + 1,
    entry=pl.col("untied") * (pl.int_range(pl.len()) % 4) / 5,
)


def summary(frame, status="status", **options):
    return frame.surv.calibration_summary("untied", status, "risk", times=10, **options)


def curve(frame, status="status", **options):
    return frame.surv.calibration_curve("untied", status, "risk", times=10, points=5, **options)


def estimates(result):
    return result.select(pl.col(pl.Float64))


def link(risk):
    return np.log(-np.log1p(-np.asarray(risk)))


def classes(risks, events):
    """Ten rows at each risk, of which so many have the event."""
    outcome = (np.arange(10) < np.array(events)[:, None]).ravel()
    return pl.DataFrame({"risk": np.repeat(risks, 10), "status": outcome})


def log_normal(n, seed=0):
    """True risks by time 10, from a model whose hazards are not proportional."""
    random = np.random.default_rng(seed)
    x, end = random.normal(size=n), random.exponential(25, n)
    event = 10 * np.exp(random.normal(size=n) - x)
    columns = {"untied": np.minimum(event, end), "status": event <= end, "risk": special.ndtr(x)}
    return pl.DataFrame(columns)


def test_two_classes_by_hand(surv):
    frame = surv(classes([0.1, 0.5], [3, 6]))
    run = np.diff(link([0.1, 0.5])).item()
    observed = np.array([0.3, 0.6])
    se = np.sqrt(observed * (1 - observed) / 10)
    on_link = se / ((1 - observed) * -np.log1p(-observed))
    expected = {
        "slope": np.diff(link(observed)).item() / run,
        "slope_se": np.hypot(*on_link) / run,
        "ici": 0.15,
        "e50": 0.15,
        "e90": 0.2,
    }
    assert_columns(frame.calibration_summary(None, "status", "risk"), expected, 1e-7)
    low = -np.expm1(-np.exp(link(observed) + stats.norm.ppf(0.025) * on_link))
    expected = {"observed": observed, "se": se, "conf_low": low, "share": [0.5, 0.5]}
    assert_columns(frame.calibration_curve(None, "status", "risk", points=2), expected, 1e-7)


@pytest.mark.parametrize(
    ("name", "status", "coding"), [("any", "status", {}), ("competing", "cause", CAUSES)]
)
def test_the_fit_at_the_horizon_agrees_with_glm(name, status, coding):
    assert_columns(summary(ROWS, status, **coding), FROM_R[name]["summary"], 1e-6)
    assert_columns(curve(ROWS, status, **coding), FROM_R[name]["curve"], 1e-6)


def test_the_cox_fit_agrees_with_coxph():
    assert curve(ROWS, recalibration="cox")["observed"].to_list() == close(
        FROM_R["cox_curve"], 1e-6
    )
    clustered = summary(ROWS, recalibration="cox", cluster=pl.col("row") % 40)
    assert clustered["slope_se"][0] == close(FROM_R["cox_robust_se"], 1e-6)


@given(slow.tied_cohorts())
def test_the_slope_is_that_of_a_least_brier_score(frame):
    row = frame.surv.calibration_summary("time", "status", "risk", times=4).row(0, named=True)
    if row["slope"] is None:
        assert row["note"]
        return
    rows = slow.Rows.of(frame)
    inside = (rows["risk"] > 0) & (rows["risk"] < 1)
    x, (case, control) = link(rows["risk"][inside]), (m[inside] for m in slow.masses(rows, 4)[:2])

    def least(slope):
        def brier(intercept):
            risk = -np.expm1(-np.exp(np.minimum(np.add.outer(intercept, slope * x), 50)))
            return (1 - risk) ** 2 @ case + risk**2 @ control

        grid = np.linspace(-1, 1, 2001) * (5 + np.abs(slope * x).max())
        near = grid[brier(grid).argmin()]
        return optimize.minimize_scalar(brier, bounds=(near - 0.1, near + 0.1)).fun

    assert least(row["slope"]) <= min(least(row["slope"] + by) for by in (-0.01, 0.01)) + 1e-9


@pytest.mark.parametrize(
    ("method", "estimate", "se", "options", "tolerance"),
    [
        (summary, "observed_expected", "observed_expected_se", {}, 1e-4),
        (summary, "slope", "slope_se", {}, 5e-3),
        (summary, "slope", "slope_se", {"start": "entry"}, 1e-4),
        (curve, "observed", "se", {"start": "entry"}, 1e-4),
        (curve, "observed", "se", {"recalibration": "cox"}, 1e-4),
        (curve, "observed", "se", {"recalibration": "cox", "start": "entry"}, 1e-4),
    ],
)
def test_errors_are_the_jackknife_of_a_wrong_model(method, estimate, se, options, tolerance):
    # Without late entry G moves as its hazard does, which is not exactly the derivative.
    frame = ROWS.with_columns(pl.col("risk").round(1).clip(0, 0.9) ** 3)
    moved = frame.join(frame.select(moved="row"), how="cross").with_columns(
        weight=1 + 1e-6 * (pl.col("row") == pl.col("moved"))
    )
    own = method(frame, cluster="row", **options)
    each = method(moved, by="moved", case_weight="weight", **options)[estimate].to_numpy()
    influence = (each.reshape(len(frame), -1) - own[estimate].to_numpy()) / 1e-6
    assert own[se].to_list() == pytest.approx(np.sqrt((influence**2).sum(axis=0)), tolerance)


@pytest.mark.parametrize("certain", [False, True])
def test_true_risks_are_calibrated_without_proportional_hazards(certain):
    frame = log_normal(60_000)
    if certain:
        sure = pl.DataFrame({"untied": [1.0, 20.0], "status": [True, False], "risk": [1.0, 0.0]})
        frame = pl.concat([frame, *[sure] * 50])
    row = summary(frame).row(0, named=True)
    assert row["slope"] == pytest.approx(1, abs=0.025)
    assert row["ici"] < row["e90"] < 0.01
    assert summary(frame, recalibration="cox")["slope"][0] > 1.1


def test_intervals_hold_the_truth():
    frame = log_normal(400_000).with_columns(replicate=pl.int_range(pl.len()) // 400)
    slopes, points = summary(frame, by="replicate"), curve(frame, by="replicate")
    assert 0.93 < ((slopes["slope_conf_low"] < 1) & (slopes["slope_conf_high"] > 1)).mean() < 0.97
    assert (
        0.93 < points["predicted"].is_between(points["conf_low"], points["conf_high"]).mean() < 0.97
    )


@pytest.mark.parametrize("fit", FITS)
def test_certain_risks_have_no_say_and_stay_what_they_are(fit):
    complete = ROWS.filter(pl.col("status") == 1)
    sure = complete.head(6).with_columns(risk=pl.Series([0.0, 1.0] * 3))
    own, both = (
        summary(rows, recalibration=fit) for rows in (complete, pl.concat([sure, complete]))
    )
    assert_same(both.select("^slope.*$"), own.select("^slope.*$"))
    assert both["ici"][0] * both["n"][0] == close(own["ici"][0] * own["n"][0])
    assert curve(pl.concat([sure, complete]), recalibration=fit)["observed"][::4].to_list() == [
        0,
        1,
    ]


@pytest.mark.parametrize("shift", [-200, -15, 2])
def test_risks_that_are_far_off_keep_their_slope(shift):
    frame = ROWS.with_columns(risk=-np.expm1(-np.exp(link(ROWS["risk"]) / 4 + shift)))
    assert summary(frame)["slope"][0] == close(4 * summary(ROWS)["slope"][0], 1e-7)


def test_risks_that_separate_the_outcomes_have_no_slope():
    frame = classes([0.1, 0.2, 0.5, 0.6], [0, 0, 10, 10])
    row = frame.surv.calibration_summary(None, "status", "risk").row(0, named=True)
    assert (row["slope"], row["ici"], row["e90"]) == (None, None, None)
    assert "infinite" in row["note"]


def test_a_class_without_events_has_its_gap_but_no_curve_leads_to_it():
    frame = classes([0.1, 0.3, 0.6], [0, 4, 5]).surv
    assert frame.calibration_summary(None, "status", "risk")["ici"][0] == pytest.approx(0.1, 1e-4)
    points = frame.calibration_curve(None, "status", "risk", points=3)
    assert points["observed"].null_count() == 3
    assert "did not converge" in points["note"][0]


def test_a_constant_risk_has_one_point():
    frame = classes([0.2], [3]).surv
    expected = {"predicted": 0.2, "observed": 0.3, "se": np.sqrt(0.021), "share": 1}
    assert_columns(frame.calibration_curve(None, "status", "risk"), expected, 1e-7)
    assert frame.calibration_summary(None, "status", "risk")["ici"][0] == close(0.1)


def test_shares_are_of_the_nearest_rows():
    result = curve(ROWS, case_weight="count")
    nearest = np.abs(np.subtract.outer(ROWS["risk"].to_numpy(), result["predicted"].to_numpy()))
    mass = np.bincount(nearest.argmin(axis=1), ROWS["count"])
    assert result["share"].to_list() == close(mass / mass.sum())


@pytest.mark.parametrize("method", [summary, curve])
@pytest.mark.parametrize("design", [{}, {"start": "entry"}, {"status": "cause", **CAUSES}])
def test_weights_and_clusters(method, design):
    def run(frame, **options):
        return estimates(method(frame, **design, **options))

    assert_same(run(ROWS.with_columns(weight=0.3), case_weight="weight", cluster="row"), run(ROWS))
    repeated = run(ROWS[np.arange(len(ROWS)).repeat(ROWS["count"])])
    assert_same(run(ROWS, frequency="count"), repeated)
    values = pl.exclude("^.*(se|conf_low|conf_high)$")
    assert_same(run(ROWS, case_weight="count").select(values), repeated.select(values))
    tied = ROWS.with_columns(pl.col("risk").round(1))  # Doubling then moves no knot.
    assert_same(
        run(pl.concat([tied, tied]), cluster="row").select("^.*se$"), run(tied).select("^.*se$")
    )


@pytest.mark.parametrize("censoring", ["cox", ["other"]])
def test_the_bootstrap_holds_the_points_of_each_group_fixed(censoring):
    frame = log_normal(1200).with_columns(other=np.arange(1200) % 7, site=np.arange(1200) % 2)
    drawn = curve(frame, censoring=censoring, n_boot=100, by="site")
    analytic = curve(frame, by="site")
    assert_same(drawn.select("predicted", "share"), analytic.select("predicted", "share"))
    assert drawn["se"][1:4].to_list() == pytest.approx(analytic["se"][1:4].to_list(), 0.25)


@pytest.mark.parametrize(
    ("time", "options", "words"),
    [
        ("time", {"times": 4, **CAUSES}, "competing"),
        ("time", {"times": 4, "censoring": "cox"}, "censoring"),
        ("time", {"times": 4, "censoring": ["other"]}, "censoring"),
        (None, {}, "time=None"),
    ],
)
def test_the_cox_fit_is_refused_where_it_has_no_meaning(time, options, words):
    with pytest.raises(OptionError, match=f"`{words}` cannot be used with recalibration='cox'"):
        ROWS.surv.calibration_summary(time, "status", "risk", recalibration="cox", **options)


@pytest.mark.parametrize("method", ["calibration_summary", "calibration_curve"])
def test_identities_of_the_cox_fit(surv, method):
    slow.assert_identities(surv, method, "risk", times=[4, 10], recalibration="cox")


def test_the_picture_has_a_curve_a_band_and_a_histogram():
    result = curve(ROWS)
    ax = result.surv.plot(ax=Figure().subplots())
    (line,) = (line for line in ax.lines if line.get_gid() == "estimate")
    assert line.get_ydata().tolist() == close(result["observed"].to_list())
    band, histogram = ax.collections
    assert (band.get_gid(), histogram.get_gid()) == ("interval", "histogram")
    heights = np.unique(histogram.get_paths()[0].vertices[:, 1])[1:]
    assert list(heights / heights.max()) == close(
        np.unique(result["share"]) / result["share"].max()
    )
