"""Every measure against every study design."""

import inspect

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import survframe
from survframe import OptionError
from tests.calls import RESULTS
from tests.frames import assert_same
from tests.slow.designs import Study, study
from tests.slow.horizon import assert_columns, close

AT = {"times": 6}
CURVE = survframe.Curve(["old", "risk"], [4, 8], kind="risk")
MEASURES = {
    "concordance": (["score"], {"weight": ["n", "S/G"], "tau": 8}),
    "compare_concordance": (["score", "other"], {"weight": "S/G", "tau": 8}),
    "auc": (["score"], AT),
    "compare_auc": (["score", "other"], AT),
    "roc": (["score"], AT),
    "integrated_auc": (["score"], {"tau": 8}),
    "classification": (["score"], AT | {"top": [0.2, 0.5]}),
    "brier": (["risk"], AT),
    "compare_brier": (["risk", "old"], AT),
    "reclassification": (["risk", "old"], AT),
    "net_benefit": (["risk"], AT | {"thresholds": [0.2, 0.4]}),
    "calibration": (["risk"], AT | {"bins": 3}),
    "calibration_summary": (["risk"], AT),
    "calibration_curve": (["risk"], AT | {"points": 5}),
    "report": (["score"], AT | {"risk": "risk", "reference": "other", "reference_risk": "old"}),
    "integrated_brier": ([CURVE], {"tau": 7}),
    "compare_integrated_brier": ([CURVE, {8: "old"}], {"tau": 7}),
    "compare_integrated_auc": ([CURVE, "other"], {"tau": 7}),
    "kaplan_meier": ([], {"times": [3, 6]}),
    "cumulative_incidence": ([], {"times": [3, 6]}),
}
DESIGNS = {
    "start": {"start": "start"},
    "competing": {"event": 1, "competing": 2},
    "case_weight": {"case_weight": "weight"},
    "cluster": {"cluster": "family"},
    "strata": {"strata": "stratum"},
}
CALIBRATIONS = ("calibration", "calibration_summary", "calibration_curve")
FRAME = study(240).with_row_index("row")
COUNTS = pl.selectors.matches(r"^(n|n_.*|size|concordant|discordant|tied_.*)$")
ERRORS = pl.selectors.matches(r"(^|_)(se|conf_low|conf_high|p_value|note)$")


def takes(method, option):
    return option in inspect.signature(getattr(survframe.Surv, method)).parameters


def test_every_measure_that_takes_the_designs_is_tried_here():
    options = ("start", "competing", "case_weight")
    taking = {method for method in RESULTS if all(takes(method, option) for option in options)}
    assert taking - set(MEASURES) == {"validate"}  # It refits, and has tests of its own.


def run(frame, method, names, **more):
    columns, options = MEASURES[method]
    for name in names:
        options = options | DESIGNS[name]
    if "start" in names and takes(method, "cluster"):
        options = {"cluster": False} | options
    status = "cause" if "competing" in names else "status"
    return getattr(frame.surv, method)("time", status, *columns, **options | more)


def each_with(name, without=()):
    """Each measure with none, each one, and all of the other designs that it takes."""
    rest = [x for x in DESIGNS if x != name and x not in without]
    return pytest.mark.parametrize(
        ("method", "others"),
        [
            pytest.param(method, others, id="+".join([method, *others]))
            for method in MEASURES
            if takes(method, name) and method not in without
            for own in [tuple(x for x in rest if takes(method, x))]
            for others in dict.fromkeys([(), *zip(own), own])
        ],
    )


def greenwood(method, others):
    """With late entry, Greenwood's error differs from the robust one of weights or clusters."""
    return [ERRORS] if (method, others) == ("kaplan_meier", ("start",)) else []


def test_every_measure_takes_every_design():
    for method in MEASURES:
        lacking = {name for name in DESIGNS if not takes(method, name)} - {"strata"}
        assert lacking == {"roc": {"cluster"}, "kaplan_meier": {"competing"}}.get(method, set()), (
            method
        )


@each_with("case_weight")
def test_constant_weights_change_nothing(method, others):
    weighted = run(FRAME, method, others, case_weight=pl.lit(2.5) + 0 * pl.col("weight"))
    plain = run(FRAME, method, others)
    assert plain["note"].is_null().any()
    assert_same(*(x.drop(COUNTS, *greenwood(method, others)) for x in (weighted, plain)), 1e-6)


@each_with("case_weight")
def test_whole_weights_give_the_estimate_of_repeated_rows(method, others):
    repeated = FRAME[np.arange(len(FRAME)).repeat(FRAME["weight"].cast(int))]
    results = run(FRAME, method, others, case_weight="weight"), run(repeated, method, others)
    assert_same(*(result.drop(COUNTS, ERRORS) for result in results), 1e-6)


@each_with("cluster")
def test_clusters_of_one_change_nothing(method, others):
    results = run(FRAME, method, others, cluster="row"), run(FRAME, method, others)
    assert_same(*(result.drop(greenwood(method, others)) for result in results), 1e-6)


@each_with("cluster")
def test_rows_doubled_within_a_cluster_leave_the_error_alone(method, others):
    doubled, once = (
        run(x, method, others, cluster="family") for x in (pl.concat([FRAME] * 2), FRAME)
    )
    # Quantiles of doubled rows can move by a place.
    tolerance = 0.05 if method in ("calibration", "calibration_curve") else 1e-6
    errors = pl.selectors.matches(r"(^|_)se$")
    assert_same(doubled.select(errors), once.select(errors), tolerance)


@each_with("competing")
def test_an_absent_competing_code_changes_nothing(method, others):
    assert_same(run(FRAME, method, others, event=1, competing=2), run(FRAME, method, others), 1e-6)


# Splitting changes the sizes of strata, and quantiles.
@each_with("start", without=("strata", "case_weight", "report", *CALIBRATIONS))
def test_split_follow_up_changes_nothing(method, others):
    is_split = (pl.col("start") < 3.5) & (pl.col("time") > 3.5)
    whole = FRAME.cast({"start": float, "time": float})
    early = whole.filter(is_split).with_columns(time=3.5, status=0, cause=0).cast(whole.schema)
    late = whole.with_columns(start=pl.when(is_split).then(3.5).otherwise("start"))
    cluster = {"cluster": "family"} if takes(method, "cluster") else {}
    results = (
        run(x, method, ("start", *others), **cluster) for x in (pl.concat([early, late]), whole)
    )
    assert_same(*(result.drop(COUNTS) for result in results), 1e-6)


def designs(*more):
    chosen = st.lists(st.sampled_from([*DESIGNS.values(), *more]), max_size=6)
    return chosen.map(lambda parts: {name: value for part in parts for name, value in part.items()})


def status_of(options):
    return "cause" if "competing" in options else "status"


STUDIES = st.builds(study, st.just(40), st.integers(0, 10**6))
EVENT_FREE = DESIGNS["competing"] | {"controls": "event_free"}


@settings(max_examples=20)
@given(STUDIES, designs(EVENT_FREE, {"controls_after": 7}))
def test_the_auc_its_curve_and_its_integral_follow_the_definition(frame, options):
    slow, call = Study(frame, options), ("time", status_of(options), "score")
    found = frame.surv.integrated_auc(*call, tau=5, **options)
    if "later origin" in (found["note"][0] or ""):
        return
    times = np.unique(slow.time[(slow.cause == 1) & (slow.time <= 5)])
    value, se = slow.judged(lambda w: slow.integrated_auc(w, times))
    for result in (found, frame.surv.integrated_auc(*call, times=[0.5, *times], **options)):
        assert_columns(result, {"integrated_auc": value, "se": se})
    each = frame.surv.auc(*call, times=times, **options)
    assert each.select("auc", "se").row(-1) == tuple(
        close(slow.judged(lambda w: slow.auc(w, times[-1])))
    )
    curve = frame.surv.auc(*call, **options | {"cluster": None}).head(len(times))
    assert_columns(curve, each.select("time", "auc", "n_cases", "n_controls").to_dict())


@given(STUDIES, designs(), st.sampled_from(["n", "S/G"]), st.sampled_from(["jackknife", "full"]))
def test_wolbers_concordance_follows_the_definition(frame, options, weight, variance):
    options = {"cluster": False} | options | DESIGNS["competing"]
    found = frame.surv.concordance(
        "time", "cause", "score", weight=weight, tau=7, variance=variance, **options
    )
    if "later origin" not in (found["note"][0] or ""):
        slow = Study(frame, options)
        value, se = slow.judged(
            lambda w: slow.wolbers(w, weight, 7, variance == "jackknife"), False
        )
        assert_columns(found, {"concordance": value, "se": se})


@given(STUDIES, designs())
def test_means_under_the_masses_follow_the_definition(frame, options):
    options.pop("strata", None)
    slow, call = Study(frame, options), ("time", status_of(options))
    brier = frame.surv.brier(*call, "risk", times=5, **options)
    if "later origin" in (brier["note"][0] or ""):
        return
    risk, high = frame["risk"].to_numpy(), frame["score"].to_numpy() >= 0
    value, se = slow.judged(lambda w: slow.mean(w, 5, (1 - risk) ** 2, risk**2))
    assert_columns(brier, {"brier": value, "se": se})
    value, se = slow.judged(lambda w: slow.mean(w, 5, high, 0 * high) / slow.mean(w, 5, high, high))
    rates = frame.surv.classification(*call, "score", times=5, thresholds=0, **options)
    assert_columns(rates, {"ppv": value, "ppv_se": se})


def test_wolbers_concordance_by_hand(surv):
    # The event at 2 outranks the competing event before it and one of the two rows after it.
    frame = pl.DataFrame({"time": [1, 2, 3, 4], "cause": [2, 1, 0, 0], "score": [1, 2, 3, 0]})
    result = surv(frame).concordance("time", "cause", "score", event=1, competing=2)
    assert_columns(result, {"concordance": 2 / 3, "concordant": 2, "discordant": 1})


def test_a_gap_in_the_risk_set_gives_null(surv):
    frame = pl.DataFrame(
        {
            "start": [0, 0, 5, 5, 5],
            "time": [1, 2, 6, 7, 8],
            "status": [1, 0, 1, 1, 0],
            "x": [0.1, 0.2, 0.9, 0.5, 0.3],
        }
    )
    call = {"time": "time", "status": "status", "start": "start"}
    for name, result in {
        "auc": surv(frame).auc(score="x", times=7, **call),
        "brier": surv(frame).brier(risk="x", times=7, **call),
        "net_benefit": surv(frame).net_benefit(risk="x", times=7, thresholds=0.2, **call),
        "predicted": surv(frame).calibration(risk="x", times=7, bins=1, **call),
        "concordance": surv(frame).concordance(score="x", weight="S/G", cluster=False, **call),
    }.items():
        assert result[name].item() is None, name
        assert "later origin" in result["note"].item(), name
    assert surv(frame).auc(score="x", times=1.5, **call)["auc"].item() == 0


@pytest.mark.parametrize(
    "method", [x for x in MEASURES if takes(x, "censoring") and CURVE not in MEASURES[x][0]]
)
def test_censoring_given_the_judged_column_is_censoring_by_cox(method):
    columns, options = MEASURES[method]
    options = (
        {"weight": "S/G"}
        if "weight" in options
        else {"tau": None, "times": [3, 6]}
        if "tau" in options
        else {}
    )
    options |= {"n_boot": 20} if takes(method, "n_boot") else {}
    by_cox, by_list, plain = (
        run(FRAME, method, ["case_weight"], **more)
        for more in (
            options | {"censoring": "cox"},
            options | {"censoring": columns[:1]},
            options | {"n_boot": 0} if "n_boot" in options else {},
        )
    )
    first = next(
        name
        for name in by_cox.select(pl.selectors.float()).columns
        if not by_cox[name].equals(plain[name])
    )
    assert by_list[first].to_list() == close(by_cox[first].to_list())
    if not method.startswith("compare"):
        assert_same(by_cox, by_list)
    with pytest.raises(OptionError, match="start"):
        run(FRAME, method, ["start"], **options, censoring=["other"])


def test_censoring_that_depends_on_a_column_is_undone():
    random, rows = np.random.default_rng(1), 40_000
    site, score = random.random(rows) < 0.5, random.normal(size=rows)
    event, end = (
        random.exponential(np.exp(-score * site - site)),
        random.exponential(np.where(site, 0.5, 9)),
    )
    event, end = np.ceil(event * 5), np.ceil(end * 5)
    frame = pl.DataFrame(
        {"time": np.minimum(event, end), "status": event <= end, "event": event, "score": score}
    )
    frame = frame.with_columns(site=pl.Series(np.where(site, "north", "south")))
    truth = frame.surv.auc("event", None, "score", times=4)["auc"].item()
    naive, given_site = (
        frame.surv.auc("time", "status", "score", times=4, censoring=x)["auc"].item()
        for x in ("km", ["site"])
    )
    assert abs(given_site - truth) < 0.006 < 0.015 < abs(naive - truth)


def test_a_mistyped_competing_value_does_not_become_a_censoring():
    frame = pl.DataFrame({"time": [1, 2, 3], "cause": ["death", "relapse", "death"]})
    with pytest.raises(survframe.DataError, match="nothing says what 'death' means"):
        frame.surv.cumulative_incidence("time", "cause", event="relapse", competing="deth")
