"""The correction for optimism."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from survframe import OptionError
from survframe.datasets import veteran
from survframe.inference import resampling
from tests.frames import assert_same
from tests.slow.designs import study
from tests.slow.horizon import assert_columns, close

FRAME, TERMS = study(150), ["score", "other", "weight"]
DESIGNS = [
    {},
    {"strata": "stratum"},
    {"start": "start", "case_weight": "weight"},
    {"event": 1, "competing": 2},
]


def report(fitted, judged, design):
    """The literal definition: fit with `with_risk`, and judge with `report`."""
    status, competes = ("cause", True) if "competing" in design else ("status", False)
    rows = pl.concat([fitted.with_columns(train=True), judged.with_columns(train=False)])
    fit = {"time": "time", "status": status, "covariates": TERMS, "train": "train", **design}
    rows = rows.surv.with_risk(**fit, times=[3, 6])
    risk = {3: "risk_3", 6: "risk_6"}
    rows = rows if competes else rows.surv.with_risk(**fit, name="predictor")
    options = design | {"risk": risk, "recalibration": "horizon" if competes else "cox"}
    options |= {"cluster": False} if "start" in design else {}
    return rows.filter(train=False).surv.report(
        "time", status, risk if competes else "predictor", **options
    )


@pytest.mark.parametrize("design", DESIGNS, ids=lambda design: "+".join(design))
def test_it_follows_the_definition(monkeypatch, design):
    draws, replicates = [], resampling._Population.replicates

    def spy(self, seeds):
        drawn = replicates(self, seeds)
        for group in range(len(seeds)):
            own = drawn.groups.codes == group
            draws.append(FRAME[drawn.rows[own].repeat(drawn.frequency[own].astype(int))])
        return drawn

    monkeypatch.setattr(resampling._Population, "replicates", spy)
    status = "cause" if "competing" in design else "status"
    found = FRAME.surv.validate("time", status, TERMS, times=[3, 6], n_boot=3, **design)
    apparent = report(FRAME, FRAME, design)
    gaps = [report(x, x, design)["estimate"] - report(x, FRAME, design)["estimate"] for x in draws]
    assert [len(draw) for draw in draws] == [150] * 3
    assert_same(found.select("metric", "time"), apparent.select("metric", "time"))
    assert found["apparent"].to_numpy() == pytest.approx(apparent["estimate"].to_numpy(), abs=1e-6)
    assert found["optimism"].to_numpy() == pytest.approx(np.mean(gaps, axis=0), abs=1e-6)
    assert found["estimate"].to_list() == close((found["apparent"] - found["optimism"]).to_list())


def test_noise_is_found_out():
    random, rows = np.random.default_rng(0), 6_000
    frame = pl.DataFrame(random.normal(size=(rows, 5))).with_columns(
        time=random.exponential(size=rows),
        status=random.random(rows) < 0.7,
        run=np.arange(rows) // 200,
    )
    means = frame.surv.validate("time", "status", frame.columns[:5], by="run", n_boot=30).mean()
    assert means["apparent"].item() > 0.54
    assert means["estimate"].item() == pytest.approx(0.515, abs=0.02)


def test_order_repeats_and_groups_change_nothing(surv):
    call = {"time": "time", "status": "status", "covariates": TERMS[:2], "times": 6, "n_boot": 8}
    repeated = FRAME[np.arange(len(FRAME)).repeat(FRAME["weight"].cast(int))].reverse()
    both = surv(FRAME).validate(**call, frequency="weight", by="stratum")
    assert_same(
        both.filter(stratum=1).drop("stratum"),
        repeated.filter(stratum=1).surv.validate(**call),
        1e-6,
    )


def test_what_cannot_be_fitted_is_null_with_its_reason():
    found = FRAME.with_columns(status=0).surv.validate("time", "status", TERMS, times=6, n_boot=3)
    assert found["estimate"].is_null().all()
    assert set(found["note"]) == {"no events"}
    late = FRAME.surv.validate("time", "status", TERMS, times=999, n_boot=3).filter(metric="brier")
    assert late.select("estimate", "note").row(0) == (None, "nobody is followed past the horizon")
    with pytest.raises(OptionError, match="`times`"):
        FRAME.surv.validate("time", "cause", TERMS, event=1, competing=2)


def test_the_draws_of_rms_give_its_values(monkeypatch):
    values = json.loads((Path(__file__).parent / "reference" / "predicted_curves.json").read_text())
    counts = np.array([list(draw) for draw in values["draws"]], float)

    def draw(self, seeds):
        own = counts[:, self.cohort.rows]
        replicate, rows = np.nonzero(own)
        drawn = self.cohort.take(rows).with_columns(frequency=own[replicate, rows])
        return resampling._regrouped(drawn, replicate, len(seeds))

    monkeypatch.setattr(resampling._Population, "replicates", draw)
    terms = ["karno", "age", "diagtime", "trt"]
    found = veteran().surv.validate("time", "status", terms, times=999, n_boot=5)
    found = found.filter(pl.col("metric").is_in(["harrell", "slope"]))
    assert_columns(found, values["validate"], 1e-5)  # rms stops its fits of the slope early.
