import polars as pl
import pytest
from hypothesis import given

from survframe.datasets import lung
from tests.slow import ranking as slow
from tests.slow.ranking_checks import Call, assert_columns, eager, options, sample
from tests.strategies import cohorts

TERMS = ["score", "other"]
gonen_heller = Call("gonen_heller", TERMS)


def by_definition(fit, smooth=False):
    estimate, se = slow.gonen_heller(fit.x, fit.coef, fit.covariance, smooth)
    return {"concordance": estimate, "se": se}


def test_by_hand(surv):
    # The hazard ratio is 1 / sqrt(2). Two pairs differ by it, and the third is a tie.
    frame = pl.DataFrame({"time": [1, 2, 3], "status": 1, "x": [1, 0, 1]})
    expected = {"concordance": (2 / (1 + 0.5**0.5) + 0.5) / 3}
    assert_columns(surv(frame).gonen_heller("time", "status", "x"), expected)


@given(cohorts(min_rows=8), options("frequency", weights=None))
def test_matches_the_definition(frame, chosen):
    fit = slow.cox(slow.repeated(frame, chosen.get("frequency")), TERMS)
    # At a coefficient of 0 the estimate has a kink, and rounding picks the slope.
    if fit is not None and abs(fit.coef).min() > 1e-6:
        assert_columns(gonen_heller(eager(frame), **chosen), by_definition(fit), 1e-5)


@pytest.mark.parametrize("effect", [1, 12])
def test_many_distinct_predictors_match_the_definition(effect):
    frame = sample(600, days=10**6, digits=6)
    frame = frame.with_columns(time=pl.col("time") * (-(effect - 1) * pl.col("score")).exp())
    frame = frame.with_columns(pl.col("time").rank("dense") // 20)
    expected = by_definition(slow.cox(frame, TERMS))
    assert_columns(gonen_heller(eager(frame)), expected, 1e-6)


def test_error_is_close_to_the_published_smoothed_one(surv):
    expected = by_definition(slow.cox(lung(), ["age", "sex"]), smooth=True)
    assert_columns(surv(lung()).gonen_heller("time", "status", ["age", "sex"]), expected, 0.01)


def test_a_term_that_orders_all_events_gives_no_estimate(surv):
    result = gonen_heller(surv(sample().with_columns(other=pl.col("time"))))
    assert_columns(result, {"concordance": None, "se": None})
    assert "converge" in result["note"][0]


def test_identities(surv):
    Call("gonen_heller", ["score", "group"]).obeys_the_identities(surv)


def test_thread_count(monkeypatch):
    Call("gonen_heller", TERMS, by="group").ignores_the_thread_count(monkeypatch)
