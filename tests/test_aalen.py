"""Aalen's additive model, and its predicted risks."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given

from survframe import SurvframeError, datasets
from tests.slow import horizon as slow
from tests.slow.horizon import COHORT, FROM_R, assert_columns, close, some_of

BOTH = ["score", "other"]
ARMS = pl.DataFrame(
    {"time": [1, 4, 5, 2, 2, 6], "status": [1, 0, 0, 1, 1, 0], "arm": list("aaabbb")}
)


def test_two_arms_give_the_nelson_aalen_hazard_and_its_difference(surv):
    result = surv(ARMS).aalen("time", "status", "arm")
    assert_columns(result, {"time": [1, 1, 2, 2], "coef": [1 / 3, -1 / 3, 1 / 3, 1 / 3]})
    assert result["term"][0] == "intercept"
    risk = surv(ARMS).with_risk("time", "status", "arm", model="aalen", times=2)
    assert_columns(risk, {"risk": 1 - np.exp(-np.repeat([1 / 3, 2 / 3], 3))})


@pytest.mark.parametrize("covariates", [["score"], BOTH])
@given(slow.tied_cohorts(), some_of("frequency"))
def test_follows_the_definition_until_the_fit_stops(covariates, frame, options):
    result = frame.surv.aalen("time", "status", covariates, by="stratum", **options)
    for (stratum,), part in result.group_by("stratum"):
        rows = slow.Rows.of(frame.filter(stratum=stratum), **options)
        fit = slow.aalen(rows, [rows[name] for name in covariates])
        expected = {"time": np.repeat(list(fit), len(covariates) + 1), "coef": list(fit.values())}
        assert_columns(part.drop_nulls("coef"), expected)


@given(slow.tied_cohorts())
def test_risks_follow_the_definition(frame):
    result = frame.surv.with_risk(
        "time", "status", BOTH, model="aalen", times=[3, 6], by="stratum", name="p"
    )
    for _, part in result.group_by("stratum"):
        rows = slow.Rows.of(part)
        for t in (3, 6):
            risk = slow.aalen_risk(rows, [rows[name] for name in BOTH], t)
            known = risk is not None and (rows.time.max() >= t or slow.survival(rows, t) == 0)
            assert part[f"p_{t}"].to_list() == close(risk.clip(0) if known else [None] * len(part))


def test_agrees_with_aareg(surv):
    result = surv(datasets.lung()).aalen("time", "status", ["age", "sex"], times=[90, 365, 700])
    assert_columns(result, {"coef": FROM_R["aalen"]})


def test_the_fit_stops_when_a_level_runs_out():
    veteran, covariates = datasets.veteran(), ["celltype", "karno"]
    assert veteran.surv.aalen("time", "status", covariates)["time"].max() == 186
    last, later = (veteran.surv.aalen("time", "status", covariates, times=t) for t in (186, 300))
    assert later["coef"].to_list() == last["coef"].to_list()
    assert (last["note"][0], "stopped" in later["note"][0]) == (None, True)


def test_a_horizon_after_all_follow_up_has_a_note():
    result = ARMS.surv.aalen("time", "status", "arm", times=500)
    assert result["note"].null_count() == 0


@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e8, 0), (1, 1e6)])
def test_risks_do_not_depend_on_the_units_of_a_covariate(scale, shift):
    plain, moved = (
        frame.surv.with_risk("time", "status", BOTH, model="aalen", times=10, name="p")["p"]
        for frame in (COHORT, COHORT.with_columns(pl.col("score") * scale + shift))
    )
    assert moved.to_list() == close(plain.to_list(), 1e-7)


def test_a_fit_on_training_rows_predicts_for_all(surv):
    frame = COHORT.with_columns(train=pl.col("cluster") < 10)
    coef = frame.filter("train").surv.aalen("time", "status", BOTH, times=10)["coef"].to_numpy()
    hazard = coef[0] + frame.select(BOTH).to_numpy() @ coef[1:]
    call = {"model": "aalen", "times": 10, "train": "train", "name": "p"}
    result = surv(frame).with_risk("time", "status", BOTH, **call)
    assert_columns(result, {"p": 1 - np.exp(-hazard.clip(0))})


@pytest.mark.parametrize("options", [{}, {"times": [4, 10]}])
def test_identities(surv, options):
    slow.assert_identities(surv, "aalen", BOTH, **options)


def test_risks_need_a_horizon():
    with pytest.raises(SurvframeError, match="times"):
        ARMS.lazy().surv.with_risk("time", "status", "arm", model="aalen")
