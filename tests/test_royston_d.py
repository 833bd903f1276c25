"""Royston and Sauerbrei's D."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from scipy import stats

from tests.slow import horizon as slow
from tests.slow.horizon import COHORT, assert_columns, close

FROM_R = json.loads((Path(__file__).parent / "reference" / "recalibration.json").read_text())
SCALE = np.sqrt(8 / np.pi)


def by_definition(frame):
    score = frame["score"].to_numpy()
    blom = stats.norm.ppf((stats.rankdata(score, "ordinal") - 3 / 8) / (len(score) + 1 / 4))
    normal = frame.with_columns(z=blom).with_columns(pl.col("z").mean().over("score"))
    return normal.surv.cox("time", "status", "z").select(pl.col("coef", "se") * SCALE).row(0)


def test_three_rows_by_hand(surv):
    # The scores are 0, z and -z. With u = exp(b z), the best fit has u^4 = 2 u^2 + 2 u + 3.
    frame = pl.DataFrame({"time": [1, 2, 3], "status": [1, 1, 0], "score": [5, 9, 2]})
    likelihood = np.polynomial.Polynomial([3, 2, 2, 0, -1])
    u = max(root.real for root in likelihood.roots() if not root.imag)
    b = np.log(u) / stats.norm.ppf(21 / 26)
    expected = {"royston_d": SCALE * b, "r_squared": b**2 / (b**2 + np.pi**2 / 6)}
    assert_columns(surv(frame).royston_d("time", "status", "score"), expected, 1e-7)


def test_it_agrees_with_r(surv):
    assert_columns(
        surv(COHORT).royston_d("time", "status", "score", as_published=True),
        FROM_R["royston_d"],
        1e-7,
    )


@given(slow.tied_cohorts())
def test_it_follows_the_definition(frame):
    found = frame.surv.royston_d("time", "status", "score", as_published=True)
    if found["royston_d"][0] is None:
        assert found["note"][0]
    else:
        assert [*found.select("royston_d", "se").row(0)] == close(by_definition(frame), 1e-7)


@pytest.mark.parametrize("most", [3, 300])
def test_frequencies_hold_as_many_ranks_as_repeated_rows(most):
    frame = COHORT.with_columns(count=np.random.default_rng(0).integers(1, most, len(COHORT)))
    found = frame.surv.royston_d("time", "status", "score", frequency="count", as_published=True)
    repeated = frame[np.arange(len(frame)).repeat(frame["count"])]
    assert [*found.select("royston_d", "se").row(0)] == close(by_definition(repeated))


@pytest.mark.parametrize(
    "cuts", [None, [-1, 0.3, 1], [1.2]], ids=["continuous", "graded", "binary"]
)
def test_the_error_of_a_strong_score_is_its_spread(cuts):
    random, rows = np.random.default_rng(0), 400_000
    score = random.normal(size=rows)
    if cuts:
        level = np.searchsorted(cuts, score)
        score = (np.bincount(level, score) / np.bincount(level))[level]
    time, end = random.exponential(np.exp(-1.5 * score)), random.exponential(5, rows)
    frame = pl.DataFrame(
        {
            "time": np.minimum(time, end),
            "status": time < end,
            "score": score,
            "run": np.arange(rows) // 400,
        }
    )
    found = frame.surv.royston_d("time", "status", "score", by="run")
    assert found["se"].mean() == pytest.approx(found["royston_d"].std(), rel=0.05)


def test_only_the_order_of_the_score_counts():
    scores = ["score", pl.col("score").exp().alias("up"), (-pl.col("score")).alias("down")]
    own, up, down = COHORT.surv.royston_d("time", "status", scores)["royston_d"]
    assert [up, down] == close([own, -own])


def test_a_constant_score_has_none():
    row = COHORT.with_columns(score=1).surv.royston_d("time", "status", "score").row(0, named=True)
    assert (row["royston_d"], row["r_squared"]) == (None, None)
    assert row["note"] == "the score does not vary"


def test_identities(surv):
    slow.assert_identities(surv, "royston_d", "score")
