"""Cumulative incidence, Gray's test, and curves under every study design."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from survframe.errors import DataError, OptionError
from survframe.measures import rank_test
from tests.frames import assert_same
from tests.slow import incidence as slow
from tests.slow.ranking import repeated
from tests.slow.ranking_checks import Call, assert_columns, each, eager, options, sample
from tests.strategies import cohorts

CAUSES = {"event": 1, "competing": 2}
DESIGN = {"case_weight": "weight", "cluster": "cluster", "start": "start"}
REFERENCE = json.loads((Path(__file__).parent / "reference" / "incidence.json").read_text())
FIVE = pl.DataFrame({"time": [1, 2, 3, 4, 5], "status": [2, 1, 0, 1, 0]})

incidence, gray = Call("cumulative_incidence", **CAUSES), Call("rank_test", "group", **CAUSES)
survival = Call("kaplan_meier", event=[1, 2])
CURVES = each(incidence, survival, Call("median_survival", event=[1, 2]))
COUNTS = pl.selectors.matches("^n(_.*)?$")


def with_causes(frame):
    return frame.with_columns(pl.col("status") * (1 + (pl.col("other") > 0.1)))


def rows():
    return with_causes(sample()).filter(pl.col("weight") > 0)


def test_incidence_by_hand(surv):
    expected = {
        "n_risk": [5, 4, 3, 2, 1],
        "n_events": [0, 1, 0, 1, 0],
        "n_competing": [1, 0, 0, 0, 0],
        "n_censored": [0, 0, 1, 0, 1],
        "incidence": [0, 0.2, 0.2, 0.5, 0.5],
        # Until a row is censored, the incidence is a plain share.
        "se": np.sqrt([0, 0.032, 0.032, 0.065, 0.065]),
    }
    assert_columns(incidence(surv(FIVE)), expected)
    result = incidence(surv(FIVE), times=[0.5, 4.5, 6])
    assert_columns(result, {"incidence": [0, 0.5, None], "n_competing": [0, 1, 0]})
    assert "followed" in result["note"][2]


@pytest.mark.parametrize(("call", "name"), [(incidence, "incidence"), (survival, "survival")])
@given(cohorts(zeros=False), options(*DESIGN, "frequency", weights=None))
def test_curves_match_the_definition(call, name, frame, chosen):
    frame, design = with_causes(frame), {x: chosen[x] for x in DESIGN if chosen.get(x)}
    expected = slow.curve(repeated(frame, chosen.get("frequency")), name, **design)
    if name == "survival" and design.keys() == {"start"}:
        del expected["se"]  # It is Greenwood's, which is the jackknife's only without late entry.
    assert_columns(call(eager(frame), **chosen), expected)


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda case: case["method"])
def test_values_from_r(surv, case):
    method = getattr(surv(pl.DataFrame(REFERENCE["data"], strict=False)), case["method"])
    assert_columns(method(*case["columns"], **dict(case["options"])), case["expected"], 1e-8)


@CURVES
@pytest.mark.parametrize("start", [None, "start"])
def test_designs_that_change_nothing(call, start):
    frame = eager(rows().with_columns(tiny=1e-200, huge=1e200))
    plain = call(frame, start=start)
    assert_same(call(frame, start=start, cluster=False), plain)
    if start and call is not incidence:  # Greenwood's error then differs from the jackknife's.
        plain = call(frame, start=start, cluster="id")
    for design in ({"case_weight": "tiny"}, {"case_weight": "huge"}, {"cluster": "id"}):
        assert_same(call(frame, start=start, **design), plain)


@CURVES
def test_whole_weights_give_the_estimate_of_repeated_rows(call):
    estimate = pl.selectors.matches("^(time|survival|incidence|median)$")
    weighted = call(eager(rows()), case_weight="count", start="start")
    expected = call(eager(repeated(rows(), "count")), start="start")
    assert_same(weighted.select(estimate), expected.select(estimate))


@CURVES
def test_rows_doubled_within_a_cluster_leave_the_error_alone(call):
    doubled = call(eager(pl.concat([rows(), rows()])), **DESIGN)
    assert_same(doubled.drop(COUNTS), call(eager(rows()), **DESIGN).drop(COUNTS))


def test_without_competing_rows_incidence_is_the_rest_of_survival():
    frame = eager(sample())
    curve, absent = survival(frame, **DESIGN), incidence(frame, **DESIGN)
    assert_same(absent, Call("cumulative_incidence")(frame, **DESIGN))
    assert_columns(absent, {"incidence": 1 - curve["survival"], "se": curve["se"].fill_null(0)})


@pytest.mark.parametrize("call", [incidence, survival], ids=repr)
def test_one_cluster_gives_no_interval(call):
    frame = with_causes(sample(50_000, days=10**6)).with_columns(cluster=0)
    result = call(eager(frame), case_weight="weight", cluster="cluster")
    assert result["conf_low"].is_null().all()


def test_the_tail_of_a_long_curve_keeps_its_digits():
    frame = with_causes(sample(200_000, days=10**7)).with_columns(pl.col("weight") + 0.1, same=0.1)
    assert_same(survival(eager(frame), case_weight="same"), survival(eager(frame)), 1e-7)
    # Heavy rows that are censored before any event have no influence.
    early = frame.head(1_000).with_columns(time=pl.col("time") * 0, status=pl.col("status") * 0)
    both = pl.concat([early.with_columns(pl.col("weight") * 1e6), frame])
    found, expected = (incidence(eager(x), case_weight="weight") for x in (both, frame))
    assert_same(found[1:], expected, 1e-7)


def test_incidence_is_null_from_where_all_causes_empty_an_early_risk_set(surv):
    frame = pl.DataFrame(
        {"start": [0, 0, 0, 2, 3], "time": [1, 2, 2, 5, 6], "status": [1, 2, 1, 1, 0]}
    )
    result = incidence(surv(frame), start="start")
    assert_columns(result, {"incidence": [1 / 3, None, None, None]})
    assert "later origin" in result["note"][1]


@each(
    Call("cumulative_incidence", **CAUSES, **DESIGN),
    Call("cumulative_incidence", case_weight="weight", start="start", times=[0, 3, 7.5, 1_000]),
    Call("kaplan_meier", case_weight="weight"),
    Call("median_survival", **DESIGN),
    gray,
)
def test_identities(surv, call):
    call.obeys_the_identities(surv)


def test_follow_up_split_within_a_cluster(surv):
    call = Call("cumulative_incidence", cluster="id", case_weight="weight", times=[1, 4, 9.5])
    call.ignores_split_follow_up(surv, but=["n_censored"])


@each(
    Call("cumulative_incidence", **DESIGN, by="group"),
    Call("rank_test", "group", **CAUSES, by="cluster"),
)
def test_thread_count(monkeypatch, call):
    call.ignores_the_thread_count(monkeypatch)


def test_pooling_mirrors_that_of_survival():
    frame, at = eager(sample(3_000)), {"times": 6, "by": "group"}
    risk, rest = (call(frame, **at).surv.heterogeneity() for call in (incidence, survival))
    assert_columns(risk, {"estimate": 1 - rest["estimate"], "conf_low": 1 - rest["conf_high"]})
    assert risk["p_value"].item() == pytest.approx(rest["p_value"].item())


@pytest.mark.parametrize("call", [incidence, survival], ids=repr)
@pytest.mark.parametrize("design", [{}, {"case_weight": "weight"}, DESIGN], ids=str)
def test_plot(call, design):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    whole = call(eager(rows()), **design).surv.plot()
    (line,) = (x for x in whole.lines if x.get_drawstyle() == "steps-post")
    assert line.get_ydata()[0] == (call is survival)
    table = whole.findobj(lambda artist: artist.get_gid() == "at_risk")
    assert bool(table) == ("start" not in design)
    assert [int(x.get_text()) for x in table] == [(rows()["time"] >= x.xy[0]).sum() for x in table]
    points = call(eager(rows()), times=[2, 5, 9], **design).surv.plot()
    assert all(x.get_drawstyle() == "default" for x in points.lines)
    pyplot.close("all")


def test_gray_by_hand(surv):
    # The competing row stays in its arm's risk set, so the event has even odds of either arm.
    frame = pl.DataFrame({"time": [1, 2, 3, 3], "status": [2, 1, 0, 0], "group": list("aabb")})
    result = gray(surv(frame), detail=True)
    # The event gives a variance of 1/4, and the competing event adds (2 * 1/4)^2 / 2^2.
    expected = {"observed": [1, 0], "expected": [0.5, 0.5], "statistic": [0.25 / (5 / 16)] * 2}
    assert_columns(result, expected)


@given(
    cohorts(min_rows=8, max_rows=40, zeros=False),
    options("strata", "tau", "frequency", weights=None),
    st.sampled_from([0, 1, 0.5]),
)
def test_gray_matches_the_definition(frame, chosen, rho):
    frame = with_causes(frame)
    every, arms = repeated(frame, chosen.get("frequency")), sorted(set(frame["group"]))
    strata = every.partition_by("stratum") if "strata" in chosen else [every]
    with np.errstate(all="ignore"):
        parts = [slow.gray(part, arms, rho, chosen.get("tau", np.inf)) for part in strata]
    scores, covariance = (sum(part) for part in zip(*parts, strict=True))
    statistic = None
    if np.isfinite(covariance).all() and np.linalg.eigvalsh(covariance)[0] > -1e-9:
        inverse = np.linalg.pinv(covariance, 1e-10)
        statistic = scores @ inverse @ scores if np.abs(covariance).max() > 1e-12 else None
    result = gray(eager(frame), weight="fleming-harrington", rho=rho, **chosen)
    assert_columns(result, {"statistic": statistic})


def test_gray_is_null_where_its_variance_is_infinite():
    # The pooled incidence reaches 1 at time 2, while two arms are still at risk.
    frame = pl.DataFrame(
        {"time": [1, 2, 3, 3], "status": 1, "group": list("abbc"), "count": [4, 2, 1, 1]}
    )
    result = gray(eager(frame), frequency="count")
    assert result["p_value"].item() is None
    assert "variance" in result["note"].item()


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("start", {"start": "start"}),
        ("weight", {"weight": ["logrank", "peto"]}),
        ("gamma", {"weight": "fleming-harrington", "gamma": 1}),
    ],
)
def test_gray_refuses_what_it_does_not_define(name, more):
    with pytest.raises(OptionError, match=f"`{name}`.*Gray"):
        gray(eager(rows()), **more)


def test_gray_refuses_too_much_work(monkeypatch):
    monkeypatch.setattr(rank_test, "MOST_GRAY_STEPS", 20)
    with pytest.raises(DataError, match="Merge arms"):
        gray(eager(rows()))
