"""The predictiveness curve, and the variation that it explains."""

import numpy as np
import pytest
from hypothesis import given

from tests.slow import horizon as slow
from tests.slow.horizon import COHORT, FIVE, assert_columns, close, some_of


def test_five_rows_by_hand(surv):
    call = {"times": 3, "risk": "risk"}
    assert_columns(
        surv(FIVE).predictiveness("time", "status", "score", **call),
        {"quantile": [0.1, 0.3, 0.6, 0.9], "threshold": [1, 2, 3, 5], "risk": [0.2, 0.4, 0.7, 0.5]},
    )
    assert_columns(
        surv(FIVE).explained_variation("time", "status", "score", **call),
        {
            "mean_risk": 0.5,
            "explained_variation": 0.04 / 0.25,
            "total_gain": 0.16,
            "standardized_total_gain": 0.32,
        },
    )


@pytest.mark.parametrize("model", [{"span": 0.25}, {"risk_model": "cox"}, {"risk_model": "aalen"}])
@given(slow.tied_cohorts(), some_of("frequency", "higher"))
def test_curve_and_summaries_follow_the_definition(model, frame, options):
    call = {"times": 4, **model, **options}
    curve = frame.surv.predictiveness("time", "status", "score", **call)
    summary = frame.surv.explained_variation("time", "status", "score", **call)
    rows = slow.Rows.of(frame, **options)
    x = rows.score()
    if not rows.has_both(4):
        assert (curve["risk"].to_list(), summary["mean_risk"].to_list()) == ([None], [None])
    elif (risk := slow.modelled_risk(rows, x, 4, **model)) is not None:
        first, mean = np.unique(x, return_index=True)[1], risk.mean()
        points = {"quantile": slow.quantiles(rows, x), "threshold": rows["score"], "risk": risk}
        assert_columns(curve, {name: values[first] for name, values in points.items()}, 1e-6)
        gain, most = np.abs(risk - mean).mean(), mean * (1 - mean)
        expected = {
            "mean_risk": mean,
            "explained_variation": risk.var() / most if most else None,
            "total_gain": gain,
            "standardized_total_gain": gain / (2 * most) if most else None,
        }
        assert_columns(summary, expected, 1e-6)


def test_standardized_gain_is_the_largest_gap_between_the_rates():
    call = {"times": 10, "risk_model": "cox"}
    roc = COHORT.surv.roc("time", "status", "score", method="cd2", **call)
    summary = COHORT.surv.explained_variation("time", "status", "score", **call)
    assert summary["standardized_total_gain"][0] == close((roc["tpr"] - roc["fpr"]).max())


def test_a_binary_outcome_with_no_span_gives_each_score_its_share_of_events(surv):
    curve = surv(FIVE).predictiveness(None, "status", "score", span=0)
    assert curve["risk"].to_list() == [0, 1, 1, 0]


def test_each_horizon_reads_its_own_risks():
    result = COHORT.surv.explained_variation("time", "status", "score", risk={10: "risk", 4: "old"})
    means = [COHORT["old"].mean(), COHORT["risk"].mean()]
    assert_columns(result, {"time": [4, 10], "mean_risk": means})


@pytest.mark.parametrize(
    ("method", "options"),
    [("predictiveness", {"points": 5}), ("explained_variation", {"risk_model": "cox"})],
)
def test_identities(surv, method, options):
    slow.assert_identities(surv, method, "score", times=[4, 10], **options)
