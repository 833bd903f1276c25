"""Who is a case and who a control, and what follows when either are few."""

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

from survframe import OptionError, datasets
from tests.frames import assert_same
from tests.slow.horizon import COHORT, assert_columns

OUTCOME = ("time", "status")
LUNG = datasets.lung()
AT_A_HORIZON = {
    "auc": ("score",),
    "roc": ("score",),
    "compare_auc": ("score", "other"),
    "brier": ("risk",),
    "compare_brier": ("risk", "old"),
    "reclassification": ("risk", "old"),
    "explained_variation": ("score",),
    "predictiveness": ("score",),
}


@pytest.mark.parametrize("method", AT_A_HORIZON)
@pytest.mark.parametrize("spared", [0, 1])
def test_follow_up_that_ends_at_the_horizon_changes_nothing(surv, method, spared):
    is_cut = (pl.col("time") > 10) & (pl.col("time").rank("ordinal", descending=True) > spared)
    capped = COHORT.with_columns(
        time=pl.when(is_cut).then(10).otherwise("time"), status=pl.col("status") * ~is_cut
    )
    results = [
        getattr(surv(frame), method)(*OUTCOME, *AT_A_HORIZON[method], times=10)
        for frame in (capped, COHORT)
    ]
    assert results[0]["note"].is_null().all()
    assert_same(*(result.drop("n_events", strict=False) for result in results))


def test_cases_and_controls_are_counted(surv):
    frame = pl.DataFrame({"time": [1, 2, 3, 3, 3, 4], "status": [1, 0, 1, 0, 2, 1], "x": range(6)})
    options = {"event": 1, "competing": 2}
    for controls, expected in (("non_cases", 3), ("event_free", 2)):
        at = surv(frame).auc(*OUTCOME, "x", times=3, controls=controls, **options)
        curve = surv(frame).auc(*OUTCOME, "x", controls=controls, **options).filter(time=3)
        for result in (at, curve):
            assert result.select("n_cases", "n_controls").row(0) == (2, expected)


def test_one_case_or_control_has_an_error_but_no_interval(surv):
    one_event = LUNG.with_columns(status=pl.col("time") <= 5)
    one_partner = LUNG.with_columns(time=pl.int_range(228) // 227, status=1)
    one_family = LUNG.with_columns(family=pl.int_range(228) * (pl.col("time") > 60))
    for result in (
        surv(LUNG).auc(*OUTCOME, "age", times=[5, 1020]),
        surv(LUNG).compare_auc(*OUTCOME, "age", "sex", times=1020),
        surv(one_event).concordance(*OUTCOME, "age"),
        surv(one_partner).concordance(*OUTCOME, "age"),
        surv(one_family).auc(*OUTCOME, "age", times=60, cluster="family"),
    ):
        assert (result["se"] > 0).all()
        assert result.select(pl.col("^conf_.*|p_value$").is_null().all()).min_horizontal().item()
        assert result["note"].str.contains("two independent subjects").all()


@pytest.mark.parametrize("horizon", [11, 13, 60, 65, 200, 740])
def test_few_cases_or_controls_widen_the_interval(horizon):
    auc = LUNG.surv.auc(*OUTCOME, "age", times=horizon).row(0, named=True)
    gap = LUNG.surv.compare_auc(*OUTCOME, "age", "sex", times=horizon).row(0, named=True)
    k = min(auc["n_cases"], auc["n_controls"])
    law = stats.t(k - 1, scale=np.sqrt(k / (k - 1))) if k < 20 else stats.norm()
    margin = law.ppf(0.975) * auc["se"] / (auc["auc"] * (1 - auc["auc"]))
    assert auc["conf_low"] == pytest.approx(special.expit(special.logit(auc["auc"]) - margin))
    assert gap["conf_high"] == pytest.approx(min(gap["difference"] + law.ppf(0.975) * gap["se"], 1))
    assert gap["p_value"] == pytest.approx(2 * law.sf(abs(gap["difference"]) / gap["se"]))


def test_unequal_weights_are_worth_fewer_cases():
    frame = LUNG.with_columns(weight=pl.when(pl.col("time") == 5).then(3).otherwise(1))
    c = frame.surv.concordance(*OUTCOME, "age", tau=13, case_weight="weight").row(0, named=True)
    k = 9**2 / 15
    law = stats.t(k - 1, scale=np.sqrt(k / (k - 1)))
    assert c["p_value"] == pytest.approx(2 * law.sf(abs(c["concordance"] - 0.5) / c["se"]))


def test_concordance_counts_only_the_events_up_to_tau():
    c = LUNG.surv.concordance(*OUTCOME, "age", tau=13).row(0, named=True)
    law = stats.t(6, scale=np.sqrt(7 / 6))
    assert c["p_value"] == pytest.approx(2 * law.sf(abs(c["concordance"] - 0.5) / c["se"]))


def test_a_tau_past_follow_up_is_noted(surv):
    for result in (
        surv(LUNG).concordance(*OUTCOME, "age", tau=1000, by="sex"),
        surv(LUNG).compare_concordance(*OUTCOME, "age", "ph_ecog", tau=1000, by="sex"),
    ):
        assert result["note"][0] is None
        assert "C over less time" in result["note"][1]


@pytest.mark.parametrize("method", ["brier", "calibration", "calibration_summary", "net_benefit"])
def test_one_risk_is_refused_at_several_horizons(method):
    with pytest.raises(OptionError, match="horizon: column"):
        getattr(COHORT.lazy().surv, method)(*OUTCOME, "risk", times=[4, 10])


def test_a_curve_that_dies_before_later_rows_enter_is_null_from_there(surv):
    frame = pl.DataFrame(
        {
            "start": [0, 0, 5, 5, 5, 5],
            "time": [1, 2, 6, 7, 8, 9],
            "status": [1, 1, 1, 1, 0, 1],
            "x": [0, 1, 1, 0, 1, 0],
        }
    )
    curve = surv(frame).kaplan_meier(*OUTCOME, start="start", times=[1, 2, 7, 50])
    assert_columns(curve, {"survival": [0.5, None, None, None]})
    later = frame.slice(1)
    results = {
        "survival": curve.slice(1),
        "median": surv(later).median_survival(*OUTCOME, start="start"),
        "concordance": surv(frame).concordance(
            *OUTCOME, "x", start="start", cluster=False, weight="S"
        ),
        "statistic": surv(frame).rank_test(*OUTCOME, "x", start="start", weight="peto"),
        "rank": surv(frame).ranks(*OUTCOME, "x", start="start", weight="S"),
    }
    for name, result in results.items():
        assert result[name].is_null().all(), name
        assert result["note"].str.contains("later origin").all(), name


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"method": "vl2", "seed": 1}, "seed"),
        ({"method": "vl2", "cluster": "cluster"}, "cluster"),
        ({"method": "hlp_km", "as_published": True}, "as_published"),
        ({"method": "cd2", "risk": "risk", "as_published": True}, "as_published"),
    ],
)
def test_an_option_with_no_effect_is_refused(options, named):
    with pytest.raises(OptionError, match=named):
        COHORT.surv.auc(*OUTCOME, "score", times=4, **options)


@pytest.mark.parametrize("end", [0.1, 0.7])
@pytest.mark.parametrize("types", [[], [pl.Float32], [pl.Float32, pl.Float64]])
@pytest.mark.parametrize("number", [float, np.float32])
def test_float32_does_not_move_the_horizon(surv, end, types, number):
    times = [end / 2, end / 2, end, end, end, end, 2 * end]
    rows = pl.DataFrame({"time": times, "status": [1, 1, 1, 0, 0, 0, 0], "score": range(7)})
    for kind in types:
        rows = rows.cast({"time": kind})
    result = surv(rows).auc(*OUTCOME, "score", times=number(end))
    assert_columns(result, {"n_cases": 3, "n_controls": 4})


def test_a_time_near_the_horizon_is_not_taken_for_a_float32():
    rows = pl.DataFrame({"time": [0.1, 0.3 + 1e-8, 0.5, 1], "status": 1, "score": range(4)})
    result = rows.surv.auc(*OUTCOME, "score", times=[0.3, 0.5 - 1e-9])
    assert result["n_cases"].to_list() == [1, 2]
