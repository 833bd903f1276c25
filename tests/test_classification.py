"""Sensitivity, specificity, predictive values and lift."""

import polars as pl
import pytest

from survframe import OptionError, datasets
from tests.frames import assert_same
from tests.slow import horizon as slow
from tests.slow.horizon import COHORT, FIVE, assert_columns

OUTCOME = ("time", "status")


def test_five_rows_by_hand(surv):
    # Of the cases, 1 of 7/3 reaches 3. Of the two controls, each of mass 4/3, one does.
    expected = {
        "share": 0.6,
        "sensitivity": 3 / 7,
        "specificity": 0.5,
        "ppv": 3 / 7,
        "npv": 0.5,
        "lift": 45 / 49,
    }
    assert_columns(surv(FIVE).classification(*OUTCOME, "score", times=3, thresholds=3), expected)


def test_the_rates_are_the_points_of_the_roc_curve():
    curve = COHORT.surv.roc(*OUTCOME, "score", times=10).slice(1).reverse()
    rates = COHORT.surv.classification(*OUTCOME, "score", times=10, thresholds=curve["threshold"])
    assert_columns(rates, {"sensitivity": curve["tpr"], "specificity": 1 - curve["fpr"]})


def test_top_keeps_equal_scores_together(surv):
    rates = surv(FIVE).classification(*OUTCOME, "score", times=3, top=[0.1, 0.2, 0.5, 0.6, 1])
    assert_columns(rates, {"threshold": [None, 5, 5, 3, 1], "share": [0, 0.2, 0.2, 0.6, 1]})
    assert rates["ppv"][0] is None
    assert rates["note"][0] == "no case or control reaches the threshold"


@pytest.mark.parametrize("option", ["thresholds", "top"])
def test_a_reversed_score_gives_the_same_rates(option):
    up = COHORT.surv.classification(*OUTCOME, "score", times=10, **{option: 0.3})
    value = {option: 0.3 if option == "top" else -0.3}
    down = COHORT.surv.classification(
        *OUTCOME, -pl.col("score"), times=10, higher="survival", **value
    )
    assert_same(down.with_columns(-pl.col("threshold")), up)


def test_identities(surv):
    slow.assert_identities(surv, "classification", "score", times=[4, 10], thresholds=[0, 0.5])


@pytest.mark.parametrize("options", [{}, {"top": 0.1, "thresholds": 1}, {"top": 5}])
def test_one_of_thresholds_and_top_is_needed(options):
    with pytest.raises(OptionError, match="top"):
        COHORT.surv.classification(*OUTCOME, "score", times=4, **options)


@pytest.mark.parametrize("cut", [{"top": [0.3, 0.6]}, {"thresholds": [0, 0.5]}])
def test_each_rate_is_pooled_at_each_cut(cut):
    sites = COHORT.with_columns(site=pl.col("cluster") % 3)
    result = sites.surv.classification(*OUTCOME, "score", times=10, by="site", **cut)
    label, (cuts,) = "top" if "top" in cut else "threshold", cut.values()
    for rate in ("sensitivity", "ppv"):
        pooled = result.surv.heterogeneity(method="dl").filter(metric=rate)
        assert pooled.select(label, "pooled_from").rows() == [(x, "classification") for x in cuts]
        long = (
            result.sort(label)
            .head(3)
            .select("site", metric=pl.lit(rate), estimate=rate, se=f"{rate}_se")
        )
        assert_columns(
            pooled.head(1), long.surv.heterogeneity(method="dl").select("estimate", "q").to_dict()
        )


def test_errors_at_a_top_share_are_the_spread_between_samples():
    samples = datasets.simulate(500_000).with_columns(run=pl.int_range(pl.len()) // 500)
    result = samples.surv.classification(*OUTCOME, "score", times=0.5, top=0.2, by="run")
    for rate in ("sensitivity", "specificity", "ppv", "npv", "lift"):
        assert result[f"{rate}_se"].mean() == pytest.approx(result[rate].std(), rel=0.07)


def test_the_threshold_of_a_coarse_score_is_taken_as_fixed():
    rows = datasets.simulate(500).with_columns(pl.col("score").round())
    top = rows.surv.classification(*OUTCOME, "score", times=0.5, top=0.35)
    fixed = rows.surv.classification(*OUTCOME, "score", times=0.5, thresholds=top["threshold"])
    assert_same(top.drop("top"), fixed)


def test_a_rate_of_0_or_1_has_the_exact_binomial_interval(surv):
    # Of 30 cases, 10 reach 30 and all reach 5. Of 10 controls, none and 5 do.
    frame = pl.DataFrame({"score": range(40), "status": [0] * 10 + [1] * 30})
    rates = surv(frame).classification(None, "status", "score", thresholds=[0, 5, 30])
    ten, five = 0.025 ** (1 / 10), 0.025 ** (1 / 5)
    assert_columns(rates[2], {"ppv_conf_low": ten, "ppv_conf_high": 1, "ppv_se": 0})
    assert_columns(rates[2], {"specificity_conf_low": ten, "specificity_conf_high": 1})
    assert_columns(rates[1], {"sensitivity_conf_low": 0.025 ** (1 / 30), "npv_conf_low": five})
    assert rates["note"][1:].is_null().all()
    assert rates["sensitivity_conf_low"][0] is None  # Everyone is positive.
    flipped = surv(frame).classification(None, "status", "score", thresholds=4, higher="survival")
    assert_columns(flipped, {"ppv_conf_low": 0, "ppv_conf_high": 1 - five})
