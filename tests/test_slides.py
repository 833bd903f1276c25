"""Identities between the estimators, and the bias of one under the wrong model."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from scipy import integrate, optimize

from tests.slow import horizon as slow
from tests.slow.horizon import CAUSES, COHORT, assert_columns, close, some_of

OPTIONS = some_of("case_weight", "frequency", "higher")
MODELS = [{"risk_model": model} for model in ("nne", "cox", "aalen")] + [
    {"risk": dict.fromkeys([2, 4, 10], "old")}
]


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_vl2_equals_cd2(model):
    call = {"times": [2, 4, 10], "case_weight": "weight", **model}
    vl2, cd2 = (
        COHORT.surv.auc("time", "status", "score", method=m, **call) for m in ("vl2", "cd2")
    )
    assert vl2["auc"].null_count() == 0
    assert_columns(vl2, {"auc": cd2["auc"]})


def test_published_vl2_exceeds_cd2_by_half_a_rank():
    call = {"times": 10, "method": ["vl2", "cd2"], "risk": "risk", "as_published": True}
    vl2, cd2 = COHORT.surv.auc("time", "status", "score", **call)["auc"]
    assert vl2 - cd2 == close(1 / (2 * 120 * (1 - COHORT["risk"].mean())))


@pytest.mark.parametrize(
    "options",
    [
        {"method": ["ipcw", "hlp", "hlp_km"], "case_weight": "weight", "higher": "survival"},
        {"method": ["hlp", "cd2"], "as_published": True, "risk_model": "aalen"},
        *({"method": ["vl2", "cd2"], "frequency": "count", **model} for model in MODELS),
        {"censoring": "cox", "controls_after": 12},
        {"status": "cause", **CAUSES},
        {"status": "cause", "controls": "event_free", "censoring": "cox", **CAUSES},
        {"time": None, "times": None, "method": ["ipcw", "hlp"]},
    ],
    ids=str,
)
def test_the_area_under_roc_equals_auc(options):
    call = {"time": "time", "status": "status", "score": "score", "times": [2, 4, 10]} | options
    curves = COHORT.surv.roc(**call).partition_by("method", "time")
    areas = [np.trapezoid(curve["tpr"], curve["fpr"]) for curve in curves]
    assert_columns(COHORT.surv.auc(**call), {"auc": areas})


@given(slow.tied_cohorts(), OPTIONS)
def test_without_censoring_ipcw_and_cd1_equal_the_binary_auc(frame, options):
    binary = frame.surv.auc(None, pl.col("time") <= 4, "score", **options)
    timed = frame.surv.auc("time", None, "score", times=4, method=["ipcw", "cd1"], **options)
    assert timed["auc"].to_list() == close([binary["auc"][0]] * 2)
    assert timed["se"][0] == close(binary["se"][0])


@given(slow.tied_cohorts(), some_of("frequency", "higher", "start"))
def test_the_incident_auc_averages_to_harrell(frame, options):
    curve = frame.surv.incident_auc("time", "status", "score", **options).drop_nulls("auc")
    rows = slow.Rows.of(frame, **options)
    pairs = [
        rows.ending(u, 1).sum() * (rows.at_risk(u) - rows.ending(u, 1)).sum() for u in curve["time"]
    ]
    harrell = frame.surv.concordance("time", "status", "score", cluster="cluster", **options)
    expected = np.average(curve["auc"], weights=pairs) if pairs else None
    assert harrell["concordance"][0] == close(expected)


@pytest.mark.parametrize("options", [{}, {"times": [4, 10]}, {"times": 10, "censoring": "cox"}])
def test_a_constant_score_gives_a_half(surv, options):
    frame = surv(COHORT.with_columns(score=7.0))
    result = frame.auc("time", "status", "score", case_weight="weight", **options)
    assert set(result["auc"].drop_nulls()) == {0.5}


def test_cox_risks_are_biased_when_the_effect_grows_with_time():
    # The cumulative hazard is (exp(3 x t^2 / 2) - 1) / (3 x), with x exponential.
    share = (np.arange(4000) + 0.5) / 4000
    grid = -3 * np.log1p(-share)

    def risk(t):
        return -np.expm1(-np.expm1(grid * t**2 / 2) / grid)

    *quartiles, end = (
        optimize.brentq(lambda t, p=p: risk(t).mean() - p, 0.1, 2) for p in (0.25, 0.5, 0.75, 0.8)
    )
    truth = [
        integrate.trapezoid(r[::-1].cumsum() / r.sum(), (1 - r)[::-1].cumsum() / (1 - r).sum())
        for r in map(risk, quartiles)
    ]
    rng, shape = np.random.default_rng(8), 200 * 500
    x = rng.exponential(size=shape)
    time = np.sqrt(2 * np.log1p(3 * x * rng.exponential(size=shape)) / (3 * x))
    frame = pl.DataFrame(
        {"time": time.clip(max=end), "status": time < end, "x": x, "run": np.arange(shape) // 500}
    )
    call = {"times": quartiles, "by": "run"}
    cox, ipcw = (
        100 * (frame.surv.auc("time", "status", "x", **call, **how)["auc"].to_numpy())
        for how in ({"method": "cd2", "risk_model": "cox"}, {})
    )
    # The mean of 200 runs has an error of at most 0.25.
    assert cox.reshape(-1, 3).mean(axis=0) - 100 * np.array(truth) == pytest.approx(
        [6.8, -2.3, -9.0], abs=0.6
    )
    assert ipcw.reshape(-1, 3).mean(axis=0) == pytest.approx(100 * np.array(truth), abs=0.6)
