"""The identities that tie concordance to the rank tests and the Cox model, and the lung example."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given

from survframe.datasets import lung
from tests.slow import ranking as slow
from tests.slow.ranking_checks import eager, options
from tests.strategies import cohorts


def surplus(result):
    return result["concordant"][0] - result["discordant"][0]


@given(cohorts(), options("tau", "strata", "frequency", weights=None))
@pytest.mark.parametrize(("weight", "test"), [("n", "gehan"), ("I", "logrank"), ("S/G", "S/G")])
def test_a_binary_score_gives_the_two_sample_statistic(weight, test, frame, chosen):
    frame = eager(frame.with_columns(arm=(pl.col("score") > 0).cast(pl.Int64)))
    pairs = frame.concordance("time", "status", "arm", weight=weight, **chosen)
    arms = frame.rank_test("time", "status", "arm", weight=test, detail=True, **chosen)
    statistic = ((arms["observed"] - arms["expected"]) * arms["arm"]).sum()
    assert surplus(pairs) == pytest.approx(statistic, abs=1e-9)


@given(cohorts(), options("tau", "strata", "start"))
def test_the_time_dependent_rank_gives_the_breslow_score_test(frame, chosen):
    result = eager(frame).concordance("time", "status", "score", variance="score", **chosen)
    layout = {name: value for name, value in chosen.items() if name != "weight"}
    w, score, information = np.ones(len(frame)), 0.0, 0.0
    below = (slow.signs(frame["score"].to_numpy()) + 1) / 2
    for at in slow.risk_sets(frame, w, **layout):
        rank = 2 * at.weight(chosen["weight"]) * (below @ at.at_risk / at.n)[:, None]
        _, slope, curvature = slow.partial_likelihood(rank, w, [at], np.zeros(1), "breslow", "I")
        score, information = score + slope.item(), information + curvature.item()
    assert surplus(result) == pytest.approx(score, abs=1e-9)
    pairs = result.select(pl.sum_horizontal(slow.COUNTS[:3])).item()
    if pairs:
        assert (2 * pairs * result["se"][0]) ** 2 == pytest.approx(information, abs=1e-9)


@pytest.mark.parametrize("kind", [pl.DataFrame.clone, pl.DataFrame.lazy], ids=["eager", "lazy"])
def test_the_patients_own_rating_improves_the_lung_model(kind):
    result = (
        kind(lung())
        .drop_nulls("pat_karno")
        .surv.with_risk("time", "status", ["age", "sex", "pat_karno"], name="large")
        .surv.with_risk("time", "status", ["age", "sex"], name="small")
        .surv.compare_concordance("time", "status", "large", "small")
        .select("concordance", "reference_concordance", "difference", "se", "n", "n_events")
    )
    expected = (0.639123, 0.599551, 0.039572, 0.019157, 225, 162)
    assert result.lazy().collect().row(0) == pytest.approx(expected, abs=5e-7)
