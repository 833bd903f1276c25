"""Pooling the groups of a result."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

from survframe import SurvframeError, datasets
from tests.frames import assert_same
from tests.slow.horizon import COHORT, FROM_R, assert_columns

SITES = COHORT.with_columns(site=pl.col("cluster") % 3, era=pl.int_range(pl.len()) // 60)
METAFOR = json.loads((Path(__file__).parent / "reference/pooling.json").read_text())
OUTCOME = ("time", "status")
METHODS = ("smoothed", "reml", "dl")
TEST = ("q", "p_value", "i_squared", "tau_squared", "prediction_low", "prediction_high")


def report_of(metric, estimates, errors, n=1000, events=500):
    columns = {"site": range(len(estimates)), "metric": metric, "estimate": estimates}
    return pl.DataFrame(columns | {"se": errors, "n": n, "n_events": events}, strict=False)


def studies(count, groups, rows):
    place = pl.int_range(pl.len())
    return datasets.simulate(count * groups * rows, seed=1).with_columns(
        study=place // (groups * rows), site=place % groups, clinic=place // groups % 5
    )


def brier_result(estimates, errors):
    """A result as it would be read back from a file, with these values in it."""
    rows = COHORT.surv.brier("time", "status", "risk", times=4, by="cluster").head(len(estimates))
    return rows.with_columns(
        brier=pl.Series(estimates, dtype=pl.Float64), se=pl.Series(errors, dtype=pl.Float64)
    )


def test_two_groups_by_hand(surv):
    assert_columns(
        surv(brier_result([0.1, 0.5], [0.1, 0.1])).heterogeneity(method="dl"),
        {"estimate": 0.3, "q": 8, "df": 1, "i_squared": 7 / 8, "tau_squared": 0.07, "se": 0.2},
    )


@given(st.lists(st.tuples(st.floats(0.05, 0.95), st.floats(0.01, 0.3)), min_size=2, max_size=8))
def test_an_auc_is_pooled_on_the_logit_scale(groups):
    auc, se = np.array(groups).T
    result = COHORT.surv.auc("time", "status", "score", times=4, by="cluster").head(len(auc))
    y, w = special.logit(auc), (auc * (1 - auc) / se) ** 2
    q, df = w @ (y - np.average(y, weights=w)) ** 2, len(y) - 1
    between = max(0, (q - df) / (w.sum() - w @ w / w.sum()))
    w = 1 / (1 / w + between)
    centre, margin = np.average(y, weights=w), stats.norm.ppf(0.9) / np.sqrt(w.sum())
    assert_columns(
        result.with_columns(auc=auc, se=se).surv.heterogeneity(method="dl", conf_level=0.8),
        {
            "estimate": special.expit(centre),
            "conf_low": special.expit(centre - margin),
            "conf_high": special.expit(centre + margin),
            "q": q,
            "tau_squared": between,
        },
    )


def test_agrees_with_metafor(surv):
    harrell = surv(datasets.veteran()).concordance("time", "status", "diagtime", by="celltype")
    assert_columns(surv(harrell).heterogeneity(method="dl"), FROM_R["pooled_concordance"])
    slopes = surv(datasets.gbsg()).cox("rfstime", "status", "nodes", by="grade")
    assert_columns(surv(slopes).heterogeneity(method="dl"), FROM_R["pooled_coef"], 1e-6)


def test_groups_without_a_usable_error_are_left_out_and_counted(surv):
    full = surv(brier_result([0.1, None, 0.5, 0.2, 0.3], [0.1, None, 0.1, 0, None])).heterogeneity(
        method="dl"
    )
    usable = surv(brier_result([0.1, 0.5], [0.1, 0.1])).heterogeneity(method="dl")
    assert_same(full.drop("note"), usable.drop("note").with_columns(n_left_out=3))
    assert "an error of 0" in full["note"].item()


@pytest.mark.parametrize(("errors", "estimate"), [([0.1, 0], 0.25), ([0, 0], None)])
def test_fewer_than_two_groups_have_no_test(errors, estimate):
    pooled = brier_result([0.25, 0.5], errors).surv.heterogeneity(method="dl")
    assert_columns(pooled, {"estimate": estimate, "q": None, "p_value": None, "i_squared": None})
    assert pooled["note"][0]


def test_keys_kept_apart_equal_separate_calls(surv):
    result = SITES.surv.auc("time", "status", ["score", "other"], times=[4, 10], by=["era", "site"])
    pooled = surv(result).heterogeneity(by="era")
    labels = [(score, time) for score in ("score", "other") for time in (4, 10)]
    for era in (0, 1):
        part = pooled.filter(era=era).drop("era")
        assert_same(part, surv(result.filter(era=era)).heterogeneity())
        assert part.select("score", "time").rows() == labels


def test_a_report_pools_each_metric_as_its_own_method_does():
    call = {"times": 10, "by": "site"}
    report = SITES.surv.report("time", "status", "score", risk="risk", **call).surv.heterogeneity()
    for metric, column in (("auc", "score"), ("brier", "risk")):
        own = getattr(SITES.surv, metric)("time", "status", column, **call).surv.heterogeneity()
        assert_columns(report.filter(metric=metric), own.select("estimate", "se", "q").to_dict())


def test_results_without_groups_or_errors_are_refused():
    with pytest.raises(SurvframeError, match="by"):
        SITES.surv.auc("time", "status", "score", times=4).surv.heterogeneity()
    with pytest.raises(SurvframeError, match="roc"):
        SITES.surv.roc("time", "status", "score", times=4, by="site").surv.heterogeneity()


@pytest.mark.parametrize("name", METAFOR)
def test_reml_agrees_with_metafor(surv, name):
    given = METAFOR[name]
    pooled = surv(report_of(name, given["y"], given["se"])).heterogeneity(method="reml")
    assert_columns(pooled, given["expected"], 1e-6)


@given(st.lists(st.tuples(st.floats(-2, 2), st.floats(0.01, 1)), min_size=2, max_size=8))
def test_reml_maximises_the_restricted_likelihood(groups):
    y, se = np.array(groups).T

    def deviance(between):
        w = 1 / (se**2 + between)
        return np.log(w.sum()) - np.log(w).sum() + w @ (y - np.average(y, weights=w)) ** 2

    found = report_of("slope", y, se).surv.heterogeneity(method="reml")["tau_squared"].item()
    best = optimize.minimize_scalar(deviance, bounds=(0, 20)).fun
    assert deviance(found) <= min(best, deviance(0)) + 1e-6


@pytest.mark.parametrize("method", METHODS)
def test_observed_expected_is_pooled_on_the_log_scale(method):
    result = report_of("observed_expected", [0.5, 2.0], [0.05, 0.2])
    pooled = result.surv.heterogeneity(method=method)
    assert_columns(pooled, {"estimate": 1, "tau_squared": 2 * np.log(2) ** 2 - 0.01}, 1e-4)
    assert (pooled["conf_low"] * pooled["conf_high"]).item() == pytest.approx(1)


def test_large_groups_with_equal_errors_give_students_interval(surv):
    y = np.array([0.1, 0.2, 0.3, 0.4])
    pooled = surv(report_of("ipa", y, 0.05, 10**12, 10**6)).heterogeneity()
    low, high = stats.ttest_1samp(y, 0).confidence_interval()
    between = y.var(ddof=1) - 0.05**2
    reach = stats.t.ppf(0.975, 2) * np.sqrt(between + stats.sem(y) ** 2)
    expected = {"conf_low": low, "conf_high": high, "q": 20, "p_value": stats.chi2.sf(20, 3)}
    assert_columns(
        pooled, expected | {"tau_squared": between, "prediction_low": 0.25 - reach}, 1e-6
    )


@pytest.mark.parametrize(
    ("groups", "rows", "cluster"), [(4, 200, None), (60, 40, None), (8, 100, "clinic")]
)
def test_a_true_null_is_kept(groups, rows, cluster):
    result = studies(400, groups, rows).surv.concordance(
        *OUTCOME, "score", by=["study", "site"], cluster=cluster
    )
    p = result.surv.heterogeneity(by="study")["p_value"]
    assert not p.null_count()
    assert 0.02 <= (p < 0.05).mean() <= 0.085


def test_a_real_difference_is_found():
    rows = studies(50, 4, 200).with_columns(
        score=pl.when(site=0).then(pl.col("score").shuffle(0)).otherwise("score")
    )
    result = rows.surv.concordance(*OUTCOME, "score", by=["study", "site"])
    assert (result.surv.heterogeneity(by="study")["p_value"] < 0.05).mean() > 0.9


def test_few_cases_give_no_test_however_many_events_follow():
    rows = studies(1, 200, 100)
    horizon = rows.filter(status=1)["time"].sort()[1200]
    pooled = rows.surv.auc(*OUTCOME, "score", times=horizon, by="site").surv.heterogeneity()
    assert_columns(pooled, dict.fromkeys(TEST))
    assert "too few events" in pooled["note"].item()
    assert pooled["estimate"].item() > 0.6


def test_a_biased_estimate_from_many_small_groups_has_no_interval():
    pooled = studies(1, 100, 50).surv.cox(*OUTCOME, "score", by="site").surv.heterogeneity()
    assert_columns(pooled, {"conf_low": None, "conf_high": None, "prediction_low": None})
    assert pooled["p_value"].item() > 0.05
    assert "for an interval" in pooled["note"].item()


def test_a_tiny_group_does_not_spoil_large_ones():
    result = report_of(
        "harrell", [0.7, 0.72, 0.69, 1], [0.01, 0.012, 0.01, 0], [900] * 3 + [2], [450] * 3 + [1]
    )
    pooled = result.surv.heterogeneity()
    assert_same(pooled[TEST], result.head(3).surv.heterogeneity()[TEST])
    assert pooled.select("n_left_out", "note").row(0) == (
        1,
        "groups with very few events are left out",
    )


def test_one_imprecise_coefficient_does_not_hide_the_others():
    result = report_of("coef", [0.2, 0.2, 0.2, 0.8, 0.8, 0.8, 3], [0.1] * 6 + [1.5])
    pooled = result.surv.heterogeneity()
    assert pooled["p_value"].item() < 1e-6
    assert pooled["estimate"].item() == pytest.approx(0.5, abs=0.02)


def test_without_counts_only_a_concordance_shows_its_size():
    tested, untested = (
        report_of(metric, [0.7, 0.72, 0.69], 0.01).drop("n", "n_events").surv.heterogeneity()
        for metric in ("harrell", "slope")
    )
    assert tested["q"].item() == pytest.approx(14 / 3)
    assert untested["p_value"].item() is None
    assert "keep the result's counts" in untested["note"].item()


def test_survival_is_pooled_by_the_numbers_at_risk():
    rows = studies(1, 5, 400)
    pooled = rows.surv.kaplan_meier(*OUTCOME, times=0.5, by="site").surv.heterogeneity()
    whole = rows.surv.kaplan_meier(*OUTCOME, times=0.5)["survival"].item()
    assert pooled["estimate"].item() == pytest.approx(whole, abs=0.003)
    assert pooled["p_value"].item() > 0.05


@pytest.mark.parametrize("method", METHODS)
def test_a_result_may_be_sorted_saved_and_read_back(method):
    rows = studies(1, 4, 200)
    for result in (
        rows.surv.report(*OUTCOME, "score", times=0.5, by="site"),
        rows.surv.cox(*OUTCOME, "score", by="site"),
    ):
        expected = result.surv.heterogeneity(method=method)["estimate", *TEST].sort("estimate")
        saved = result.sort("se").write_csv()
        read = pl.read_csv(io.StringIO(saved)).surv.heterogeneity(method=method)
        assert_same(read["estimate", *TEST].sort("estimate"), expected)
        read = pd.read_csv(io.StringIO(saved)).surv.heterogeneity(method=method)
        assert sorted(read["estimate"]) == pytest.approx(expected["estimate"].to_list())
        assert result.clear().surv.heterogeneity(by="site", method=method).is_empty()


@pytest.mark.parametrize(
    ("method", "key"),
    [
        *(("gonen_heller", key) for key in ("weight", "score", "time", "method", "reference")),
        *(
            ("concordance", key)
            for key in ("time", "method", "term", "metric", "reference", "n_controls")
        ),
        *(("cox", key) for key in ("weight", "score", "time", "method", "metric")),
    ],
)
def test_a_key_stays_a_key(method, key):
    def call(name):
        rows = studies(2, 2, 100).rename({"time": "days"})
        return getattr(rows.surv, method)(
            "days", "status", "clinic", by=["study", pl.col("site").alias(name)]
        )

    assert_same(call(key).surv.heterogeneity(), call("site").surv.heterogeneity())
    assert call(key).surv.heterogeneity(by=key)["n_groups"].to_list() == [2, 2]


def test_a_text_key_named_weight_is_never_taken_for_a_time_weight():
    rows = studies(2, 2, 100).with_columns(weight=pl.format("class {}", "site"))
    result = rows.surv.gonen_heller(*OUTCOME, "score", by=["study", "weight"])
    assert result.surv.heterogeneity()["n_groups"].to_list() == [4]
    with pytest.raises(SurvframeError, match="rename"):
        rows.surv.cox(*OUTCOME, "score", by=["study", "weight"]).surv.heterogeneity()
    result = rows.surv.cox(*OUTCOME, "score", weight=["n", "S"], by="study")
    assert result.surv.heterogeneity()["weight"].to_list() == ["n", "S"]


def test_labels_stay_labels_when_other_columns_are_dropped():
    result = SITES.surv.concordance(*OUTCOME, ["score", "other"], by="site")
    kept = result.drop("p_value", "concordant", "discordant", "^tied_.*$")
    assert_same(kept.surv.heterogeneity(), result.surv.heterogeneity())


def test_only_equal_contrasts_are_pooled():
    stage = pl.when(site=0).then(pl.max_horizontal("clinic", 1)).otherwise("clinic").clip(0, 2)
    rows = studies(1, 3, 200).with_columns(stage=pl.format("s{}", stage))
    pooled = rows.surv.cox(*OUTCOME, "stage", by="site").surv.heterogeneity()
    counts = pooled.sort("reference").select("reference", "n_groups").rows()
    assert counts == [("s0", 2), ("s0", 2), ("s1", 1)]


def test_an_unknown_metric_or_method_is_refused():
    with pytest.raises(SurvframeError, match="'C index', whose scale is not known"):
        report_of("C index", [0.6, 0.7], 0.01).surv.heterogeneity()
    with pytest.raises(SurvframeError, match="`method` is 'ml'"):
        report_of("auc", [0.6, 0.7], 0.01).surv.heterogeneity(method="ml")


def test_events_after_tau_do_not_count():
    rows = studies(1, 8, 300)
    tau = rows.filter(status=1)["time"].sort()[24]
    pooled = rows.surv.concordance(*OUTCOME, "score", by="site", tau=tau).surv.heterogeneity()
    assert pooled["p_value"].item() is None
    assert "too few events" in pooled["note"].item()


@pytest.mark.parametrize("method", ["concordance", "auc", "cox", "kaplan_meier"])
@pytest.mark.parametrize("clusters", [2, 3, 5])
def test_few_clusters_in_a_group_allow_no_test(surv, method, clusters):
    rows = studies(1, 8, 300).with_columns(clinic=pl.int_range(pl.len()) // 8 % clusters)
    at = {"times": rows["time"].median()} if method in ("auc", "kaplan_meier") else {}
    columns = OUTCOME if method == "kaplan_meier" else (*OUTCOME, "score")
    result = getattr(rows.surv, method)(*columns, by="site", cluster="clinic", **at)
    pooled = surv(result).heterogeneity().row(0, named=True)
    assert (pooled["p_value"] is None) == (clusters < 5)
    assert clusters == 5 or "too few clusters" in pooled["note"]


def test_one_group_with_few_clusters_is_left_out():
    clinic = pl.col("clinic") * (pl.col("site") > 0) + pl.col("clinic") % 2 * 10
    result = studies(1, 8, 300).surv.concordance(*OUTCOME, "score", by="site", cluster=clinic)
    pooled = result.surv.heterogeneity()
    assert pooled["n_left_out"].item() == 1
    assert_same(pooled[TEST], result.tail(7).surv.heterogeneity()[TEST])


def test_a_report_pools_its_differences_of_concordance():
    rows, by = datasets.lung(), {"by": "sex"}
    report = rows.surv.report(*OUTCOME, "age", reference="ph_ecog", **by)
    own = rows.surv.compare_concordance(*OUTCOME, "age", "ph_ecog", **by)
    names = ["estimate", "se", "p_value"]
    assert_same(report.surv.heterogeneity()[names], own.surv.heterogeneity()[names])


def test_a_group_cannot_count_twice(surv):
    result = SITES.surv.concordance(*OUTCOME, "score", by="site")
    stacked = pl.concat(result.with_columns(model=pl.lit(name)) for name in "ab")
    with pytest.raises(SurvframeError, match=r"3 rows of the result repeat.*`by`"):
        surv(stacked).heterogeneity()
    apart = stacked.surv.heterogeneity(by="model")
    assert_same(apart.drop("model").head(1), result.surv.heterogeneity())
