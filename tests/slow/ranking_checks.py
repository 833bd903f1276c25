"""Data, option strategies and identities that the tests of the rank statistics share."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import strategies as st

from survframe import datasets
from tests.frames import Caller, assert_same
from tests.slow.ranking import repeated

WEIGHTS = ["n", "SG", "S", "n/G", "S/G", "n/G2", "I"]
WEIGHTS_WITH_START = ["n", "S", "I"]
CHOICES = {
    "tau": st.sampled_from([4, 6.5, 2, 8]),
    "strata": st.just("stratum"),
    "cluster": st.just("cluster"),
    "start": st.just("start"),
    "case_weight": st.just("weight"),
    "frequency": st.just("count"),
    "higher": st.just("survival"),
    "variance": st.just("full"),
}
REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "ranking.json").read_text())

eager = Caller("polars")


@st.composite
def options(draw, *names, weights=WEIGHTS):
    """Any legal mix of the named options."""
    drawn = {name: draw(CHOICES[name]) for name in names if draw(st.booleans())}
    if weights:
        legal = [name for name in weights if "start" not in drawn or "G" not in name]
        drawn["weight"] = draw(st.sampled_from(legal))
    if "start" in drawn and "cluster" in names:
        drawn.setdefault("cluster", False)
    return drawn


def sample(n=90, days=20, digits=1, seed=0):
    """A seeded frame with the columns of `tests.strategies.cohorts`, and a row number."""
    rng = np.random.default_rng(seed)
    score = rng.normal(size=n).round(digits)
    death = rng.exponential(np.exp(-0.6 * score))
    loss = rng.exponential(2 * np.exp(-0.4 * score))
    time = np.ceil(np.minimum(death, loss) * days / 2).astype(np.int64)
    columns = {
        "id": np.arange(n),
        "time": time,
        "status": (death < loss).astype(np.int64),
        "score": score,
        "other": (score / 2 + rng.normal(size=n)).round(digits),
        "group": rng.choice(["a", "b", "c"], n),
        "stratum": rng.integers(0, 2, n),
        "cluster": rng.integers(0, n // 4, n),
        "weight": rng.choice([0.0, 0.3, 1.0, 1.9, 3.25], n),
        "count": rng.integers(0, 4, n),
        "start": rng.integers(0, time) * rng.integers(0, 2, n),
    }
    return pl.DataFrame(columns)


def assert_columns(result, expected, tolerance=1e-9):
    """Compare the named columns. NaN or None in `expected` stands for null."""
    for name, values in expected.items():
        wanted = np.atleast_1d(np.array(values, float))
        found = result[name].cast(pl.Float64)
        assert found.is_null().to_list() == np.isnan(wanted).tolist(), name
        np.testing.assert_allclose(
            found.to_numpy(), wanted, rtol=tolerance, atol=tolerance / 100, err_msg=name
        )


def cases_from_r(method):
    def label(case):
        return " ".join([case["data"], *(f"{k}={v}" for k, v in dict(case["options"]).items())])

    return pytest.mark.parametrize("case", REFERENCE[method], ids=label)


def assert_matches_r(surv, method, case, tolerance=1e-8):
    name = case["data"]
    frame = (
        pl.DataFrame(REFERENCE[name], strict=False)
        if name == "seeded"
        else getattr(datasets, name)()
    )
    result = getattr(surv(frame), method)(*case["columns"], **dict(case["options"]))
    assert_columns(result, case["expected"], tolerance)


class Call:
    """A method with its arguments after time and status, and the identities that it obeys."""

    def __init__(self, method, *columns, **options):
        self.method, self.columns, self.options = method, columns, options

    def __call__(self, accessor, **more):
        method = getattr(accessor, self.method)
        return method("time", "status", *self.columns, **(self.options | more))

    def __repr__(self):
        return " ".join([self.method, *self.options])

    def obeys_the_identities(self, surv):
        self.ignores_row_order(surv)
        self.treats_frequency_as_repeats(surv)
        self.treats_groups_as_separate_calls(surv)

    def ignores_row_order(self, surv):
        frame = sample()
        result = self(surv(frame.sample(fraction=1, shuffle=True, seed=1)))
        assert_same(result, self(eager(frame)))
        # Null equals null, so a call that gives no result would obey every identity here.
        assert result["note"].is_null().any()

    def treats_frequency_as_repeats(self, surv):
        frame = sample()
        assert_same(self(surv(frame), frequency="count"), self(eager(repeated(frame, "count"))))

    def treats_groups_as_separate_calls(self, surv):
        parts = {
            "a": sample(seed=1),
            "b: no events": sample(12).with_columns(status=pl.col("status") * 0),
            "c: all missing": sample(8).with_columns(pl.col("time", "status").shift(8)),
            "d: one row": sample().filter(pl.col("status") == 1, pl.col("weight") > 0).head(1),
            "e: some missing": sample(seed=2).with_columns(pl.col("score", "group").shift(5)),
            None: sample(60, seed=3),
        }
        key = {name: pl.lit(name, pl.String).alias("key") for name in parts}
        frame = pl.concat(part.with_columns(key[name]) for name, part in parts.items())
        apart = pl.concat(self(eager(parts[name])).select(key[name], pl.all()) for name in parts)
        together = self(surv(frame.sample(fraction=1, shuffle=True, seed=1)), by="key")
        assert_same(together.cast(apart.schema), apart)

    def ignores_split_follow_up(self, surv, but=("n",)):
        frame = sample()
        cut = pl.col("time") // 2
        early = frame.filter(cut > 0).with_columns(start=0, time=cut, status=0)
        split = pl.concat([early, frame.with_columns(start=cut)], how="vertical_relaxed")
        assert_same(self(surv(split), start="start").drop(but), self(eager(frame)).drop(but))

    def ignores_the_scale_of_case_weights(self, surv, columns):
        frame = sample()
        expected = self(eager(frame), case_weight="weight").select(columns)
        for scale in (1e-9, 1e9):
            scaled = surv(frame.with_columns(pl.col("weight") * scale))
            assert_same(self(scaled, case_weight="weight").select(columns), expected, 1e-7)

    def ignores_the_thread_count(self, monkeypatch):
        frame, results = eager(sample(5_000, days=500, digits=6)), []
        monkeypatch.setattr("survframe.kernels.threads._ROWS_WORTH_A_THREAD", 1_000)
        for threads in ("1", "3"):
            monkeypatch.setenv("SURVFRAME_THREADS", threads)
            results.append(self(frame))
        assert_same(*results)


def each(*calls):
    return pytest.mark.parametrize("call", calls, ids=repr)
