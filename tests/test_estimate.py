"""The layer beneath the measures: the delta method, and work that is done once."""

import gc
import weakref

import numpy as np
import polars as pl
import pytest

from survframe import DataError, datasets
from survframe.inference.estimate import Estimate
from survframe.inputs.risk_sets import RiskSets
from survframe.measures.brier import Brier
from tests.calls import EVERY, call, cohort
from tests.slow.horizon import COHORT


def test_arithmetic_is_the_delta_method():
    def formula(a, b):
        return 1 - (a * b + 2 * a) / (b - 0.5) ** 2

    values, errors = np.array([[0.3], [1.7]]), np.array([[0.1], [0.2]])
    result = formula(*(Estimate(x).with_error(se) for x, se in zip(values, errors, strict=True)))
    slopes = [formula(*(values + 1e-20j * step[:, None])).imag * 1e20 for step in np.eye(2)]
    assert result.value == pytest.approx(formula(*values))
    assert result.error() == pytest.approx(np.sqrt(((slopes * errors) ** 2).sum()))


def test_an_influence_can_be_asked_for_twice(monkeypatch):
    judge, influences = Brier.judge, []

    def twice(self, at, prediction):
        judged = judge(self, at, prediction)
        influences.extend(judged["ipa"].influence().copy() for _ in range(2))
        return judged

    monkeypatch.setattr(Brier, "judge", twice)
    COHORT.surv.brier("time", "status", "risk", times=4)
    assert influences[0].any()
    assert (influences[0] == influences[1]).all()


@pytest.mark.parametrize("method", ["brier", "auc"])
def test_censoring_is_estimated_once_for_all_horizons(method, monkeypatch):
    factor, calls = RiskSets.factor, []
    monkeypatch.setattr(RiskSets, "factor", lambda *given: calls.append(1) or factor(*given))
    monkeypatch.setenv("SURVFRAME_THREADS", "4")
    frame = datasets.simulate(70_000).with_columns(a=pl.col("score").tanh().abs(), b=0.5)
    times = np.linspace(0.1, 2, 20)
    models = ["a", "b"] if method == "auc" else [dict.fromkeys(times, name) for name in "ab"]
    assert len(getattr(frame.surv, method)("time", "status", models, times=times)) == 40
    assert len(calls) == 1


@pytest.mark.parametrize("method", EVERY)
def test_a_call_leaves_no_rows_to_the_garbage_collector(method, monkeypatch):
    build, built = RiskSets.build, []

    def watched(*given):
        built.append(weakref.ref(made := build(*given)))
        return made

    monkeypatch.setattr(RiskSets, "build", watched)
    frame = cohort()
    call(frame.surv, method)  # Compiling leaves cycles of its own.
    built.clear()
    gc.disable()
    try:
        call(frame.surv, method)
        assert built
        assert not any(reference() for reference in built)
    finally:
        gc.enable()


@pytest.mark.parametrize(("method", "by"), [("auc", "row"), ("roc", None)])
def test_too_large_a_result_is_refused(method, by):
    frame = datasets.simulate(30_000).with_row_index("row")
    with pytest.raises(DataError, match="fewer `times`"):
        getattr(frame.surv, method)("time", "status", "score", times=range(1, 10_000), by=by)
