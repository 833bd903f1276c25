"""The Cox model and its predictions."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from survframe.datasets import lung, simulate
from survframe.errors import OptionError
from tests.frames import assert_same
from tests.slow import ranking as slow
from tests.slow.ranking_checks import (
    Call,
    assert_columns,
    assert_matches_r,
    cases_from_r,
    each,
    eager,
    options,
    sample,
)
from tests.strategies import cohorts

TERMS = ["score", "other"]
TIES = st.sampled_from(["efron", "breslow"])
cox, predict = Call("cox", TERMS), Call("with_risk", TERMS, name="fitted")
CALLS = each(
    Call("cox", ["score", "group"]),
    Call("cox", TERMS, ties="breslow", strata="stratum", start="start"),
    Call("cox", TERMS, weight=["I", "S/G"], case_weight="weight"),
    Call("cox", TERMS, weight="S", start="start", cluster="cluster", strata="stratum"),
)
THREE = pl.DataFrame({"time": [1, 2, 3], "status": 1, "x": [1, 0, 1]})


def test_by_hand(surv):
    # With r the hazard ratio, the likelihood r / (2 r + 1) / (r + 1) peaks where 2 r^2 = 1.
    r = 0.5**0.5
    expected = {
        "hazard_ratio": r,
        "se": (2 * r / (2 * r + 1) ** 2 + r / (r + 1) ** 2) ** -0.5,
        "log_likelihood": np.log(r / (2 * r + 1) / (r + 1)),
    }
    assert_columns(surv(THREE).cox("time", "status", "x"), expected, 1e-6)


@given(cohorts(min_rows=6), TIES, options("strata", "start", "cluster", "case_weight", "frequency"))
def test_matches_the_definition(frame, ties, chosen):
    result, chosen = cox(eager(frame), ties=ties, **chosen), dict(chosen)
    rows, cluster = slow.repeated(frame, chosen.pop("frequency", None)), chosen.pop("cluster", None)
    fit = slow.cox(rows, TERMS, ties, **chosen)
    if fit is None:
        assert result.filter(pl.col("coef").is_null(), pl.col("note").is_not_null()).height
        return
    assert_columns(result, {"coef": fit.coef, "log_likelihood": [fit.log_likelihood] * 2}, 1e-6)
    if not (cluster or "case_weight" in chosen or chosen["weight"] != "I"):
        assert_columns(result, {"se": fit.covariance.diagonal() ** 0.5}, 1e-5)
    elif ties == "breslow":  # Efron's residuals are no exact derivative, so R is their check.
        se = slow.root_sum_of_squares(rows, fit.influence(), cluster)
        assert_columns(result, {"se": se}, 1e-5)


@cases_from_r("cox")
def test_matches_r(surv, case):
    if case["data"] == "seeded" and {"cluster", "case_weight", "weight"} & set(case["options"]):
        # R does not widen a robust interval that rests on few subjects.
        widened = ("conf_low", "conf_high", "p_value")
        case = case | {"expected": {k: v for k, v in case["expected"].items() if k not in widened}}
    assert_matches_r(surv, "cox", case, 1e-5)


def test_many_rows_match_the_definition():
    frame, chosen = sample(2_000), {"strata": "stratum", "start": "start", "ties": "efron"}
    fit = slow.cox(frame, TERMS, **chosen)
    expected = {"coef": fit.coef, "se": fit.covariance.diagonal() ** 0.5}
    assert_columns(cox(eager(frame), **chosen), expected, 1e-6)


@pytest.mark.parametrize(
    ("dtype", "levels"), [(pl.String, "bc"), (pl.Enum(["c", "unused", "a", "b"]), "ab")]
)
def test_categories_become_indicators_against_the_first_level(surv, dtype, levels):
    frame = sample().with_columns((pl.col("group") == x).alias(x) for x in levels)
    result = surv(frame.cast({"group": dtype})).cox("time", "status", "group")
    assert [term[-1] for term in result["term"]] == list(levels)
    by_hand = eager(frame).cox("time", "status", list(levels))
    assert_same(result.drop("term", "reference"), by_hand.drop("term", "reference"))


def test_reference_names_each_groups_first_level(surv):
    frame = sample().filter((pl.col("stratum") == 0) | (pl.col("group") != "a"))
    result = surv(frame).cox("time", "status", ["score", "group"], by="stratum")
    assert result.columns[1:3] == ["term", "reference"]
    assert result["reference"][:5].to_list() == [None, "a", "a", None, "b"]


@pytest.mark.parametrize(
    "extra",
    [pl.lit(0.1), pl.col("score") / 3 - pl.col("other") + 7, pl.col("stratum") * 0.3],
    ids=["constant", "collinear", "constant in each stratum"],
)
@pytest.mark.parametrize("cluster", [None, "cluster"])
def test_a_redundant_term_is_null_and_changes_no_other(surv, extra, cluster):
    frame, chosen = sample().with_columns(extra=extra), {"strata": "stratum", "cluster": cluster}
    result = surv(frame).cox("time", "status", [*TERMS, "extra"], **chosen)
    assert_same(result[:2], cox(eager(frame), **chosen), 1e-7)
    assert_columns(result[2], dict.fromkeys(["coef", "se", "conf_low", "p_value"]))
    assert "collinear" in result["note"][2]


def test_a_level_without_events_is_infinite_and_spares_the_rest(surv):
    frame = sample().with_columns(safe=(pl.col("status") == 0) & (pl.col("id") < 30))
    result = surv(frame).cox("time", "status", [*TERMS, "safe"])
    assert result.select("coef", "note").row(2) == (None, "the coefficient is infinite")
    without = cox(eager(frame.filter(~pl.col("safe"))))
    assert_same(result[:2].select("coef", "se"), without.select("coef", "se"), 1e-5)


@pytest.mark.parametrize("rows", [5, 300])
def test_a_term_that_orders_all_events_is_infinite(rows):
    frame = eager(pl.DataFrame({"time": range(1, rows + 1), "status": 1, "x": range(rows)}))
    result = frame.cox("time", "status", "x")
    assert result.select("coef", "note").row(0) == (None, "the coefficient is infinite")
    with pytest.warns(UserWarning, match="no predictions.*finite coefficients"):
        assert frame.with_risk("time", "status", "x")["score"].null_count() == rows


@pytest.mark.parametrize("rows", [10, 100, 700, 5_000])
def test_a_lone_row_that_dies_first_is_infinite(rows):
    # The first Newton step is about as large as the cohort, and can land where the slope is 0.
    frame = pl.DataFrame({"time": range(1, rows + 1), "status": 1, "x": [1] + [0] * (rows - 1)})
    result = eager(frame).cox("time", "status", "x")
    assert result.select("coef", "note").row(0) == (None, "the coefficient is infinite")


def test_terms_that_run_away_together_are_infinite():
    outcomes = {"time": [7, 5, 4, 1, 6], "status": [1, 1, 0, 1, 0], "start": [0, 2, 0, 0, 0]}
    terms = {"score": [1.0, 1, -0.25, 0.5, 2], "other": [-1.5, 1, 0, 1, -1.5]}
    frame = eager(pl.DataFrame(outcomes | terms | {"count": [6, 1, 4, 1, 1]}))
    result = cox(frame, start="start", frequency="count")
    assert result.select("coef", "note").rows() == [(None, "the coefficient is infinite")] * 2


def test_a_rare_term_with_a_large_effect_is_finite():
    row = np.arange(5_000)
    frame = pl.DataFrame({"time": row + 1, "status": row < 20, "x": np.isin(row, [0, 2])})
    expected = {"coef": slow.cox(frame, ["x"]).coef}
    assert_columns(eager(frame).cox("time", "status", "x"), expected, 1e-6)


@pytest.mark.parametrize("cluster", [None, "id"])
@pytest.mark.parametrize("slope", [-10, 1, 10])
def test_a_drift_that_all_rows_share_changes_nothing(slope, cluster):
    day = pl.col("day")
    days = sample().join(pl.DataFrame({"day": range(1, 100)}), how="cross")
    days = days.filter(day <= pl.col("time")).with_columns(
        start=day - 1,
        time=day,
        status=pl.col("status") * (day == pl.col("time")),
        other=pl.col("other") + slope * day,
    )
    result = cox(eager(days), start="start", cluster=cluster)
    expected = cox(eager(sample()), cluster=cluster)
    if cluster and slope == 10:  # Here the robust error has no digits left.
        assert_same(result.select("coef"), expected.select("coef"), 1e-6)
        assert result["se"].is_null().all()
        assert result["note"].str.contains("late entrants").all()
    else:
        assert_same(result.drop("n"), expected.drop("n"), 1e-6)


@pytest.mark.parametrize(("scale", "origin"), [(1e-12, 0), (1e12, 0), (1, 1e8), (-1, 0)])
def test_unit_and_origin_of_a_term(scale, origin):
    result = cox(eager(sample().with_columns(pl.col("score") * scale + origin)))
    expected = cox(eager(sample()))
    assert_columns(result, {"p_value": expected["p_value"]}, 1e-5)
    assert result["coef"][0] * scale == pytest.approx(expected["coef"][0])


def test_an_outlier_that_dies_first_drops_out_of_the_fit():
    outlier = sample().head(1).with_columns(time=0, status=1, score=1e4)
    result = cox(eager(pl.concat([outlier, sample()], how="vertical_relaxed")))
    assert_same(result.select("coef", "se"), cox(eager(sample())).select("coef", "se"), 1e-5)


@CALLS
def test_identities(surv, call):
    call.obeys_the_identities(surv)


def test_split_follow_up(surv):
    Call("cox", TERMS, weight=["I", "n"], cluster="id").ignores_split_follow_up(surv)


def test_scale_of_case_weights(surv):
    Call("cox", TERMS, weight=["I", "n"]).ignores_the_scale_of_case_weights(surv, ["coef", "se"])


@each(Call("cox", TERMS, by="group", cluster="cluster"), Call("cox", TERMS, strata="stratum"))
def test_thread_count(monkeypatch, call):
    call.ignores_the_thread_count(monkeypatch)


def test_a_robust_error_with_start_needs_the_subject():
    with pytest.raises(OptionError, match="cluster"):
        cox(sample().lazy().surv, start="start", case_weight="weight")


def test_predictions_by_hand(surv):
    r, x = 0.5**0.5, np.array([1, 0, 1])
    frame, hazard = surv(THREE), 1 / (2 * r + 1) + 1 / (r + 1)
    assert_columns(frame.with_risk("time", "status", "x"), {"score": (x - 2 / 3) * np.log(r)})
    expected = {"risk_0.5": [0, 0, 0], "risk_2": 1 - np.exp(-hazard * r**x)}
    assert_columns(frame.with_risk("time", "status", "x", times=[2, 0.5]), expected)


@given(cohorts(min_rows=12), TIES, st.integers(1, 5))
def test_risk_from_training_rows_matches_the_definition(frame, ties, horizon):
    frame = frame.with_columns(train=pl.col("cluster") < 4)
    training = frame.filter("train")
    fit = slow.cox(training, TERMS, ties)
    if fit is not None and training["time"].max() >= horizon:
        relative = np.exp(frame.select(TERMS).to_numpy() @ fit.coef)
        risk = -np.expm1(-fit.hazard(lambda at: at.time <= horizon) * relative)
        result = predict(eager(frame), ties=ties, times=horizon, train="train")
        assert_columns(result, {"fitted": risk}, 1e-6)


@cases_from_r("with_risk")
def test_risk_matches_r(surv, case):
    assert_matches_r(surv, "with_risk", case, 1e-7)


def test_a_prediction_needs_known_covariates_but_no_outcome(surv):
    new = pl.DataFrame({"score": [0.5, None, 0.5], "group": ["a", "a", "unseen"], "train": False})
    frame = pl.concat([new, sample().with_columns(train=True)], how="diagonal")
    result = surv(frame).with_risk("time", "status", ["score", "group"], times=5, train="train")
    assert result["risk"][:3].is_null().to_list() == [False, True, True]
    alone = eager(sample()).with_risk("time", "status", ["score", "group"], times=5)
    assert_columns(result[3:], {"risk": alone["risk"]})


@pytest.mark.parametrize("times", [None, 5])
def test_predictions_come_from_each_groups_own_fit(surv, times):
    frame = sample().with_columns(status=pl.col("status") * (pl.col("group") != "b"))
    apart = pl.concat(predict(eager(part), times=times) for part in frame.partition_by("group"))
    result = predict(surv(frame), times=times, by="group")
    assert_same(result, apart.sort("id"))
    assert result["fitted"].is_null().to_list() == (frame["group"] == "b").to_list()


def test_no_risk_past_the_end_of_follow_up():
    frame = sample().with_columns(status=pl.col("status") * (pl.col("time") < 20))
    with pytest.warns(UserWarning, match="nobody was followed"):
        assert predict(eager(frame), times=1_000)["fitted"].null_count() == len(frame)


def test_a_term_that_an_infinite_one_leaves_flat_is_null():
    times, kinds = [5, 5, 6, 6] + [7] * 6, list("ccbbcccaaa")
    frame = pl.DataFrame({"time": times, "status": [1, 1] + [0] * 8, "kind": kinds})
    assert frame.surv.cox("time", "status", "kind")["coef"].to_list() == [None, None]


def test_the_scale_of_weights_leaves_a_time_weighted_error_with_entries():
    options = {"start": pl.col("time") // 2, "cluster": False, "weight": "n"}
    light, heavy = (
        sample().surv.cox("time", "status", "score", case_weight=pl.lit(weight), **options)
        for weight in (1.0, 1e12)
    )
    assert_same(light.select("coef", "se"), heavy.select("coef", "se"), 1e-7)


def test_a_robust_error_of_one_patient_gives_no_interval(surv):
    rows = lung().with_row_index("id").with_columns(pl.col("ph_ecog").cast(str))
    fit = surv(rows).cox("time", "status", "ph_ecog", cluster="id")
    assert fit["p_value"].is_null().to_list() == [False, False, True]
    assert fit["se"].is_not_null().all()
    assert "under five" in fit["note"][2]
    assert fit["p_value"][0] == pytest.approx(2 * stats.norm.sf(fit["coef"][0] / fit["se"][0]))


def test_few_subjects_widen_a_robust_interval_by_hand():
    # Pairs that differ in x fail one after the other, so all six residuals are a half.
    pairs = {"time": [1, 2] * 6, "status": [1, 0] * 6, "x": [0, 1, 1, 0] * 3, "id": range(12)}
    rows = pl.DataFrame(pairs).with_columns(pair=pl.col("id") // 2)
    fit = rows.surv.cox("time", "status", "x", strata="pair", cluster="id").row(0, named=True)
    margin = stats.t.ppf(0.975, 5) * np.sqrt(6 / 5) * fit["se"]
    assert np.log(fit["conf_high"]) == pytest.approx(margin)


@pytest.mark.parametrize(("level", "clusters"), [(1, 60), (3, 60), (30, 3), (30, 5)])
def test_a_robust_test_holds_its_level(level, clusters):
    row = pl.int_range(pl.len())
    rows = simulate(60_000).with_columns(study=row // 60, x=row % 60 < level, id=row % clusters)
    p = rows.surv.cox("time", "status", "x", by="study", cluster="id")["p_value"]
    assert (p < 0.05).sum() < 70


@pytest.mark.parametrize("weight", ["I", "S"])
def test_a_term_of_four_clusters_keeps_the_level(weight):
    random, cluster = np.random.default_rng(0), np.arange(120_000) // 30
    time = random.exponential(size=len(cluster)) * random.lognormal(0, 0.5, 4000)[cluster]
    frame = pl.DataFrame(
        {"time": time, "status": 1, "arm": cluster % 2, "site": cluster, "trial": cluster // 4}
    )
    fits = frame.surv.cox("time", "status", "arm", cluster="site", by="trial", weight=weight)
    assert fits["p_value"].null_count() < 50
    assert 0.03 < (fits["p_value"] < 0.05).mean() < 0.07


def test_clusters_of_one_row_spend_no_subjects():
    frame = sample().head(25).with_row_index("row")
    weighted = Call("cox", TERMS, case_weight="weight")
    assert_same(weighted(eager(frame), cluster="row"), weighted(eager(frame)))
