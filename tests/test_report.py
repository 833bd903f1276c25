"""The validation table."""

import polars as pl
import pytest

from survframe import SurvframeError
from tests.frames import assert_same
from tests.slow import horizon as slow
from tests.slow.horizon import COHORT, FIVE, assert_columns, close

INTERVAL = ["se", "conf_low", "conf_high"]


def test_five_rows_by_hand(surv):
    # The events beat 2.5 of 4, 1 of 2 and 1 of 1. Uno weighs the second by (4/3)^2.
    result = surv(FIVE).report("time", "status", "score", times=3)
    assert result.select("metric", "time").rows() == [("harrell", None), ("uno", 3), ("auc", 3)]
    assert_columns(result, {"estimate": [4.5 / 7, (2.5 + 16 / 9) / (4 + 32 / 9), 17 / 28]})


@pytest.mark.parametrize("higher", ["risk", "survival"])
def test_each_row_equals_its_own_method(higher):
    own, risks = COHORT.surv, {4: "old", 10: "risk"}
    shared = {"time": "time", "status": "status", "frequency": "count", "conf_level": 0.8}
    ranked = shared | {"score": "score", "higher": higher}
    uno = pl.concat(own.concordance(**ranked, weight="uno", tau=t) for t in risks)
    brier = own.brier(**shared, risk=risks)
    summary = own.calibration_summary(**shared, risk=risks)
    expected = {
        "harrell": own.concordance(**ranked).select("concordance", *INTERVAL),
        "uno": uno.select("concordance", *INTERVAL),
        "auc": own.auc(**ranked, times=list(risks)).select("auc", *INTERVAL),
        "brier": brier.select("brier", *INTERVAL),
        "ipa": brier.select("ipa"),
        "observed_expected": summary.select("^observed_expected.*$"),
        "slope": summary.select("^slope.*$"),
        "ici": summary.select("ici"),
    }
    report = own.report(**ranked, risk=risks)
    assert report["metric"].unique(maintain_order=True).to_list() == list(expected)
    for metric, table in expected.items():
        columns = dict(zip(["estimate", *INTERVAL], table, strict=False))
        assert_columns(report.filter(metric=metric), columns)


def test_the_error_of_ipa_is_near_that_from_numerical_derivatives():
    def ipa(rows):
        risk = 1 - slow.survival(rows, 6)
        return 1 - slow.brier(rows, rows["risk"], 6)[0] / (risk * (1 - risk))

    frame = COHORT.head(50)
    report = frame.surv.report("time", "status", "score", times=6, risk="risk")
    expected = slow.error_by_derivatives(slow.Rows.of(frame), ipa)
    assert report.filter(metric="ipa")["se"][0] == close(expected, 0.002)


def test_without_a_horizon_there_is_only_harrell():
    assert COHORT.surv.report("time", "status", "score")["metric"].to_list() == ["harrell"]


def test_several_scores_equal_separate_calls():
    frame = COHORT.with_columns(old=pl.when(pl.col("cluster") > 2).then("old"))
    scores, risks = ["score", "other"], ["risk", "old"]
    each = [
        frame.surv.report("time", "status", score, times=10, risk=risk)
        for score, risk in zip(scores, risks, strict=True)
    ]
    assert_same(frame.surv.report("time", "status", scores, times=10, risk=risks), pl.concat(each))


def test_every_null_estimate_has_a_note():
    report = COHORT.surv.report(
        "time", "status", "score", risk=dict.fromkeys([0.5, 10, 500], "risk"), by="cluster"
    )
    notes = report.filter(pl.col("estimate").is_null())["note"]
    assert len(notes) > 0
    assert notes.null_count() == 0


def test_identities(surv):
    slow.assert_identities(surv, "report", "score", times=[4, 10], risk="risk")


def test_unos_c_says_when_follow_up_is_shorter_than_its_horizon():
    frame = pl.DataFrame({"time": [1, 2, 3, 4], "status": [1, 1, 1, 0], "score": [2, 3, 1, 0]})
    notes = frame.surv.report("time", "status", "score", times=[4, 9]).filter(metric="uno")["note"]
    assert notes.to_list() == [None, "nobody was followed this long, so this is C over less time"]


def test_a_reference_gives_the_paired_differences(surv):
    outcome, at = ("time", "status"), {"times": 10}
    table = surv(COHORT).report(
        *outcome, "score", risk="risk", reference="other", reference_risk="old", **at
    )
    alone = [
        COHORT.surv.report(*outcome, x, risk=r, **at)
        for x, r in (("score", "risk"), ("other", "old"))
    ]
    assert_columns(
        table, {"estimate": alone[0]["estimate"], "reference_estimate": alone[1]["estimate"]}
    )
    for metric, paired in {
        "harrell": COHORT.surv.compare_concordance(*outcome, "score", "other"),
        "uno": COHORT.surv.compare_concordance(*outcome, "score", "other", weight="uno", tau=10),
        "auc": COHORT.surv.compare_auc(*outcome, "score", "other", **at),
        "brier": COHORT.surv.compare_brier(*outcome, "risk", "old", **at),
    }.items():
        assert_columns(
            table.filter(metric=metric),
            paired.select("difference", "se", "conf_low", "p_value").to_dict(),
        )
    assert table.filter(pl.col("metric") != "ici")["p_value"].null_count() == 0


def test_a_reference_needs_risks_if_the_model_has_them():
    with pytest.raises(SurvframeError, match="reference_risk"):
        COHORT.surv.report("time", "status", "score", risk="risk", reference="other", times=10)
