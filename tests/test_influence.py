import polars as pl
import pytest
from hypothesis import given

from survframe import SurvframeError
from tests.frames import assert_same
from tests.slow import ranking as slow
from tests.slow.ranking_checks import (
    CHOICES,
    Call,
    assert_columns,
    assert_matches_r,
    cases_from_r,
    eager,
    options,
    sample,
)
from tests.strategies import cohorts

influence = Call("with_influence", "score")


def test_by_hand(surv):
    # C = 2/3 of three pairs. The first row wins both of its two: (2 - 2 C) / 3.
    frame = pl.DataFrame({"time": [2, 1, 3], "status": 1, "score": [1, 3, 2]})
    assert_columns(influence(surv(frame)), {"influence": [-1 / 9, 2 / 9, -1 / 9]})


@given(cohorts(), options(*CHOICES))
def test_is_the_derivative_in_each_rows_weight(frame, chosen):
    result = slow.repeated(influence(eager(frame), **chosen), chosen.get("frequency"))
    assert_columns(result, {"influence": slow.concordance(frame, **chosen)[1]})


@cases_from_r("with_influence")
def test_matches_r(surv, case):
    assert_matches_r(surv, "with_influence", case)


@pytest.mark.parametrize("rows", [90, 40_000])
def test_squares_by_cluster_add_up_to_each_groups_variance(rows):
    frame = eager(sample(rows, digits=5))
    chosen = {"weight": "S/G", "variance": "full", "by": "group", "cluster": "cluster"}
    totals = influence(frame, **chosen).group_by("group", "cluster").agg(pl.col("influence").sum())
    se = totals.group_by("group").agg(se=pl.col("influence").pow(2).sum().sqrt()).sort("group")
    assert_same(se, frame.concordance("time", "status", "score", **chosen).select("group", "se"))


def test_rows_keep_their_places_among_groups_and_gaps(surv):
    frame = sample().with_columns(
        pl.col("score").shift(6), status=pl.col("status") * (pl.col("group") != "b")
    )
    chosen = {"weight": "S", "strata": "stratum", "start": "start", "case_weight": "weight"}
    apart = pl.concat(influence(eager(part), **chosen) for part in frame.partition_by("group"))
    result = influence(surv(frame), by="group", **chosen)
    assert_same(result, apart.sort("id"))
    undefined = frame["score"].is_null() | (frame["group"] == "b")
    assert result["influence"].is_null().to_list() == undefined.to_list()


def test_only_a_given_name_replaces_a_column(surv):
    frame = sample().with_columns(influence=0.0)
    with pytest.raises(SurvframeError, match="name"):
        influence(surv(frame))
    assert_same(influence(surv(frame), name="influence"), influence(eager(sample())))
