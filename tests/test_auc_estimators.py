"""The estimators of Viallon-Latouche, Chambless-Diao and Heagerty-Lumley-Pepe."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from survframe import SurvframeError, datasets
from survframe.estimators import neighbours
from tests.frames import assert_same
from tests.slow import horizon as slow
from tests.slow.horizon import COHORT, FIVE, FROM_R, assert_columns, close, some_of

FROM_RISK = ["vl1", "vl2", "cd2"]
METHODS = [*FROM_RISK, "cd1", "hlp", "hlp_km"]
OPTIONS = ("case_weight", "frequency", "higher")


def test_five_rows_by_hand(surv):
    # The risks add up to 2.5, and their products with the mid-rank quantiles to 1.43.
    result = surv(FIVE).auc("time", "status", "score", times=3, method=FROM_RISK, risk="risk")
    km, moment = 7 / 15, 1.43 / 5
    vl1, vl2 = (moment - km**2 / 2) / (km * (1 - km)), (moment - 1 / 8) * 4
    assert_columns(result, {"auc": [vl1, vl2, vl2]})


@pytest.mark.parametrize("model", ["nne", "cox", "aalen"])
@given(slow.tied_cohorts(), some_of(*OPTIONS, as_published=True), st.sampled_from([None, 0, 0.3]))
def test_risk_models_follow_the_definition(model, frame, options, span):
    published, span = "as_published" in options, span if model == "nne" else None
    if published:
        options.pop("case_weight", None)  # No published form has weights.
    methods = FROM_RISK + ["hlp"] * (model == "nne")
    call = {"method": methods, "risk_model": model, "span": span, "by": "stratum", **options}
    result = frame.surv.auc("time", "status", "score", times=4, **call)
    for (stratum,), part in result.group_by("stratum"):
        rows = slow.Rows.of(frame.filter(stratum=stratum), **options)
        x = rows.score()
        if not rows.has_both(4):
            assert part["auc"].null_count() == len(part)
        elif (risk := slow.modelled_risk(rows, x, 4, model, span, published)) is not None:
            expected = [slow.from_risk(m, rows, x, 4, risk, published) for m in methods]
            assert part["auc"].to_list() == close(expected, 1e-6)


@given(slow.tied_cohorts(), some_of(*OPTIONS))
def test_own_risks_follow_the_definition(frame, options):
    risks = {5: "old", 3: "risk"}
    call = {"method": FROM_RISK, "risk": risks, "by": "stratum", **options}
    result = frame.surv.auc("time", "status", "score", **call)
    for row, rows in slow.by_stratum(result, frame, **options):
        t, expected = row["time"], None
        if rows.has_both(t):
            expected = slow.from_risk(row["method"], rows, rows.score(), t, rows[risks[t]])
        assert row["auc"] == close(expected)


@given(slow.tied_cohorts(), some_of(*OPTIONS, as_published=True), st.sampled_from([None, [2, 5.5]]))
def test_cd1_follows_the_definition(frame, options, times):
    call = {"method": "cd1", "times": times, "by": "stratum", **options}
    result = frame.surv.auc("time", "status", "score", **call)
    for row, rows in slow.by_stratum(result, frame, **options):
        t, expected = row["time"], None
        if t and rows.has_both(t):
            expected = slow.cd1(rows, rows.score(), t, "as_published" in options)
        assert row["auc"] == close(expected)


@given(slow.tied_cohorts(), some_of(*OPTIONS))
def test_hlp_km_follows_the_definition(frame, options):
    call = {"method": "hlp_km", "times": [2, 5], "by": "stratum", **options}
    result = frame.surv.auc("time", "status", "score", **call)
    for row, rows in slow.by_stratum(result, frame, **options):
        t, expected = row["time"], None
        if rows.has_both(t):
            expected = np.trapezoid(*slow.plug_in_roc(rows, rows.score(), t)[1:])
        assert row["auc"] == close(expected)


def test_published_forms_agree_with_survival_roc(surv):
    options = {"span": 0.1, "as_published": True, "higher": "survival", "times": [30, 100]}
    result = surv(datasets.veteran()).auc(
        "time", "status", "karno", method=["hlp", "hlp_km"], **options
    )
    assert_columns(result, {"auc": list(FROM_R["survival_roc"].values())})


def test_default_forms_depend_on_ranks_alone():
    frame = COHORT.with_columns(bent=pl.col("score").exp(), turned=-pl.col("score"))
    plain, bent, turned = (
        frame.surv.auc("time", "status", name, times=10, method=["vl2", "cd1", "hlp"])["auc"]
        for name in ("score", "bent", "turned")
    )
    assert bent.to_list() == close(plain.to_list())
    assert turned.to_list() == close((1 - plain).to_list())


@pytest.mark.parametrize("factor", [1e-9, 1e9])
@pytest.mark.parametrize("model", ["nne", "cox", "aalen"])
def test_units_of_weights_and_scores_change_nothing(model, factor):
    call = {"times": 10, "method": METHODS, "risk_model": model, "n_boot": 5}
    plain, scaled = (
        COHORT.surv.auc(
            "time", "status", pl.col("score") * k, case_weight=pl.col("weight") * k, **call
        )
        for k in (1, factor)
    )
    assert_same(scaled, plain, 1e-6)


def test_an_estimate_above_one_is_kept_without_an_interval():
    frame = COHORT.with_columns(risk=0.99)
    call = {"times": 4, "method": "vl1", "risk": "risk", "n_boot": 20}
    row = frame.surv.auc("time", "status", "score", **call).row(0, named=True)
    assert row["auc"] > 1
    assert row["conf_low"] is None
    assert "outside" in row["note"]


def test_a_cox_fit_that_diverges_is_null():
    call = {"times": 10, "method": "cd2", "risk_model": "cox"}
    row = COHORT.surv.auc("untied", "status", -pl.col("untied").rank().cast(float), **call)
    assert row["auc"][0] is None
    assert "converge" in row["note"][0]


def test_without_the_bootstrap_the_note_names_the_option():
    result = COHORT.surv.auc("time", "status", "score", times=10, method=METHODS)
    assert result["se"].is_null().all()
    assert result["note"].str.contains("n_boot").all()


@pytest.mark.parametrize(
    "options",
    [{}, {"case_weight": "weight"}, {"frequency": "count"}, {"cluster": "cluster"}],
    ids=str,
)
def test_bootstrap_error_is_near_the_analytic_one(options):
    # Without censoring CD1 is the IPCW estimate, so both errors are of one quantity.
    frame = pl.concat([COHORT] * 4).with_columns(cluster=pl.int_range(pl.len()) % 120)
    call = {"times": 6, "method": ["ipcw", "cd1"], "n_boot": 600, **options}
    for result in (
        frame.surv.auc("time", None, "score", **call),
        frame.surv.compare_auc("time", None, "score", "other", **call),
    ):
        assert result["se"][1] == pytest.approx(result["se"][0], rel=0.1)


def test_bootstrap_repeats_with_its_seed():
    first, again, other = (
        COHORT.surv.auc("time", "status", "score", times=10, method="hlp", n_boot=20, seed=seed)
        for seed in (3, 3, 4)
    )
    assert first.equals(again)
    assert first["se"][0] != other["se"][0]


def test_comparison_is_the_difference_of_separate_calls():
    call = {"times": [4, 10], "method": METHODS, "risk_model": "cox", "case_weight": "weight"}
    new, old = (COHORT.surv.auc("time", "status", x, **call)["auc"] for x in ("score", "other"))
    paired = COHORT.surv.compare_auc("time", "status", "score", "other", **call)
    assert_columns(paired, {"auc": new, "reference_auc": old, "difference": new - old})


@pytest.mark.parametrize(
    "options",
    [
        {"method": METHODS, "n_boot": 4},
        {"method": METHODS, "as_published": True, "risk_model": "aalen"},
        {"method": "cd2", "risk_model": "cox", "cluster": "cluster", "n_boot": 4},
    ],
)
def test_identities(surv, options):
    slow.assert_identities(surv, "auc", "score", times=10, **options)


@pytest.mark.parametrize(
    ("method", "options"), [("auc", {"method": ["hlp", "hlp_km"]}), ("predictiveness", {})]
)
def test_interpolation_keeps_groups_apart_and_reads_frequencies(monkeypatch, method, options):
    monkeypatch.setattr(neighbours, "EXACT_LEVELS", 100)
    frame = datasets.simulate(6000).with_columns(
        site=pl.int_range(pl.len()).clip(upper_bound=5900) // 2950,
        count=pl.int_range(pl.len()) % 3,
    )

    def call(rows, **more):
        horizon = frame["time"].median()
        return getattr(rows.surv, method)(
            "time", "status", "score", times=horizon, **options, **more
        )

    repeated = frame[np.repeat(np.arange(len(frame)), frame["count"])]
    each = [call(part) for part in repeated.partition_by("site")]
    assert_same(call(frame, by="site", frequency="count").drop("site"), pl.concat(each))


@pytest.mark.parametrize("weights", [{}, {"case_weight": "weight"}], ids=str)
def test_interpolated_windows_are_near_the_exact_ones(monkeypatch, weights):
    rng, n = np.random.default_rng(5), 12_000
    score = rng.normal(size=n)
    event, censoring = rng.exponential(np.exp(-score)), rng.exponential(2, n)
    frame = pl.DataFrame(
        {
            "time": np.minimum(event, censoring),
            "status": event <= censoring,
            "score": score,
            "weight": rng.uniform(0.5, 2, n),
        }
    )

    def measure():
        call = {"times": 0.7, "method": ["hlp", "hlp_km"], **weights}
        auc = frame.surv.auc("time", "status", "score", **call)["auc"]
        return auc, frame.surv.predictiveness("time", "status", "score", times=0.7)["risk"]

    auc, risk = measure()
    monkeypatch.setattr(neighbours, "EXACT_LEVELS", n)
    exact_auc, exact_risk = measure()
    assert 0 < (auc - exact_auc).abs().max() < 1e-4
    assert 0 < (risk - exact_risk).abs().max() < 0.01


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"method": "cd3", "times": 4}, "method"),
        ({"method": "cd2"}, "times"),
        ({"method": "cd1", "times": 4, "risk_model": "cox"}, "risk_model"),
        ({"method": "cd2", "times": 4, "risk_model": "cox", "span": 0.1}, "span"),
        ({"method": "cd2", "times": 4, "risk_model": "cox", "risk": "risk"}, "risk_model"),
        ({"method": "hlp", "times": 4, "controls_after": 9}, "controls_after"),
        ({"method": "hlp", "times": 4, "span": 1.5}, "span"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused_at_the_call(options, named):
    with pytest.raises(SurvframeError, match=named):
        COHORT.lazy().surv.auc("time", "status", "score", **options)
