"""Pooling the groups of a result."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from survframe import SurvframeError, datasets
from tests.frames import assert_same
from tests.slow.horizon import COHORT, FROM_R, assert_columns

SITES = COHORT.with_columns(site=pl.col("cluster") % 3, era=pl.int_range(pl.len()) // 60)


def brier_result(estimates, errors):
    """A result as it would be read back from a file, with these values in it."""
    rows = COHORT.surv.brier("time", "status", "risk", times=4, by="cluster").head(len(estimates))
    return rows.with_columns(
        brier=pl.Series(estimates, dtype=pl.Float64), se=pl.Series(errors, dtype=pl.Float64)
    )


def test_two_groups_by_hand(surv):
    assert_columns(
        surv(brier_result([0.1, 0.5], [0.1, 0.1])).heterogeneity(),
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
        result.with_columns(auc=auc, se=se).surv.heterogeneity(conf_level=0.8),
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
    assert_columns(surv(harrell).heterogeneity(), FROM_R["pooled_concordance"])
    slopes = surv(datasets.gbsg()).cox("rfstime", "status", "nodes", by="grade")
    assert_columns(surv(slopes).heterogeneity(), FROM_R["pooled_coef"], 1e-6)


def test_groups_without_a_usable_error_are_left_out_and_counted(surv):
    full = surv(brier_result([0.1, None, 0.5, 0.2, 0.3], [0.1, None, 0.1, 0, None])).heterogeneity()
    usable = surv(brier_result([0.1, 0.5], [0.1, 0.1])).heterogeneity()
    assert_same(full.drop("note"), usable.drop("note").with_columns(n_left_out=3))
    assert "an error of 0" in full["note"].item()


@pytest.mark.parametrize(("errors", "estimate"), [([0.1, 0], 0.25), ([0, 0], None)])
def test_fewer_than_two_groups_have_no_test(errors, estimate):
    pooled = brier_result([0.25, 0.5], errors).surv.heterogeneity()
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
