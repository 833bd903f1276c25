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


def steps(rows, covariates):
    """Each step until too few rows are left: its time, a solution, and the risk set's design."""
    design = np.column_stack([np.ones(len(rows.w)), *(rows[name] for name in covariates)])
    for u in rows.event_times():
        there = rows.time >= u
        if there.sum() < 3 * (np.linalg.matrix_rank(design[there]) - 1):
            return
        yield u, np.linalg.lstsq(design[there], rows.ending(u, 1)[there] > 0)[0], design[there]


def spans(design, vectors):
    return np.isclose(vectors @ np.linalg.pinv(design) @ design, vectors).all(axis=1)


@pytest.mark.parametrize("covariates", [["score"], BOTH])
@given(slow.tied_cohorts(), some_of("frequency"))
def test_each_term_follows_the_definition_while_it_can_be_estimated(covariates, frame, options):
    result = frame.surv.aalen("time", "status", covariates, by="stratum", **options)
    for (stratum,), part in result.group_by("stratum"):
        total, expected = 0, {"time": [], "coef": []}
        for u, step, design in steps(
            slow.Rows.of(frame.filter(stratum=stratum), **options), covariates
        ):
            total, known = total + step, spans(design, np.eye(len(step)))
            expected["time"] += [u] * known.sum()
            expected["coef"] += list(total[known])
        assert_columns(part.drop_nulls("coef"), expected)


@given(slow.tied_cohorts())
def test_risks_follow_the_definition(frame):
    result = frame.surv.with_risk(
        "time", "status", BOTH, model="aalen", times=[3, 6], by="stratum", name="p"
    )
    for _, part in result.group_by("stratum"):
        rows = slow.Rows.of(part)
        x, fit = np.insert(part[BOTH].to_numpy(), 0, 1, axis=1), list(steps(rows, BOTH))
        for t in (3, 6):
            used, hazard = [step for step in fit if step[0] <= t], np.zeros(len(x))
            for _, step, design in used:
                hazard += np.where(spans(design, x), x @ step, np.nan)
            followed = rows.time.max() >= t or slow.survival(rows, t) == 0
            if not (fit and followed and len(used) == sum(u <= t for u in rows.event_times())):
                hazard[:] = np.nan
            risk = pl.Series(1 - np.exp(-hazard.clip(0))).fill_nan(None)
            assert part[f"p_{t}"].to_list() == close(risk.to_list())


def test_agrees_with_aareg(surv):
    result = surv(datasets.lung()).aalen("time", "status", ["age", "sex"], times=[90, 365, 700])
    assert_columns(result, {"coef": FROM_R["aalen"]})


def test_a_level_that_runs_out_keeps_its_last_value_and_the_rest_go_on():
    veteran, covariates = datasets.veteran(), ["celltype", "karno"]
    last, later = (veteran.surv.aalen("time", "status", covariates, times=t) for t in (186, 300))
    is_adeno = (later["term"] == "celltype_adeno").to_list()
    assert (later["coef"] == last["coef"]).to_list() == is_adeno
    assert later["note"].str.contains("stopped").fill_null(False).to_list() == is_adeno


@pytest.mark.parametrize("rare", "Rz")
def test_only_the_rows_of_a_level_that_ran_out_have_no_risk(surv, rare):
    more = {"time": [6, 7, 8, 9, 10, 0.5], "status": [0, 1, 0, 0, 0, 1], "arm": [*"aaabb", rare]}
    frame = pl.concat([ARMS, pl.DataFrame(more, strict=False)], how="vertical_relaxed")
    result = surv(frame).with_risk("time", "status", "arm", model="aalen", times=7)
    risks = {"a": 1 - np.exp(-1 / 6 - 1 / 2), "b": 1 - np.exp(-2 / 5), rare: None}
    assert result["risk"].to_list() == close([risks[arm] for arm in frame["arm"]])


def test_past_a_stop_there_are_coefficients_but_no_risks():
    frame = pl.DataFrame({"time": range(1, 7), "status": 1, "x": [3, 1, 4, 1, 5, 9]})
    last, later = (frame.surv.aalen("time", "status", "x", times=t) for t in (4, 5))
    assert later["coef"].equals(last["coef"])
    assert "stopped" in later["note"][0]
    with pytest.warns(UserWarning, match="stopped before the horizon"):
        risk = frame.surv.with_risk("time", "status", "x", model="aalen", times=[4, 5])
    assert (risk["risk_4"].null_count(), risk["risk_5"].null_count()) == (0, 6)
    curve = frame.surv.predictiveness("time", "status", "x", times=5, risk_model="aalen")
    assert curve["risk"].is_null().all()
    assert "ends earlier" in curve["note"][0]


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
