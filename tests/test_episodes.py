"""Follow-up that is split into several rows."""

import numpy as np
import polars as pl
import pytest

import survframe
from tests.frames import assert_same

RANDOM, AT = np.random.default_rng(0), {"times": 4}
RISK, TIME = RANDOM.integers(1, 9, 90) / 10, RANDOM.integers(1, 9, 90)
WHOLE = pl.DataFrame(
    {
        "id": np.arange(90),
        "start": RANDOM.integers(0, TIME) * (RANDOM.random(90) < 0.3),
        "time": TIME,
        "status": RANDOM.random(90) < RISK,
        "risk": RISK,
    }
).with_columns(curve=pl.concat_list(pl.col("risk") / 2, "risk"))
CURVE = survframe.Curve("curve", [2, 4], kind="risk")


def split(frame, at):
    spans = (pl.col("start") < at) & (pl.col("time") > at)
    rows, at = frame.filter(spans), pl.lit(at, pl.Int64)
    pieces = rows.with_columns(start=at), rows.with_columns(time=at, status=False)
    return pl.concat([frame.filter(~spans), *pieces])


@pytest.mark.parametrize(
    ("method", "risk", "options"),
    [
        ("auc", "risk", AT),
        ("brier", CURVE, AT),
        ("integrated_auc", "risk", {"tau": 4}),
        ("integrated_brier", CURVE, {"times": [2, 4]}),
        ("classification", "risk", AT | {"top": 0.3}),
        ("net_benefit", "risk", AT),
        ("calibration", "risk", AT | {"bins": 3}),
        ("calibration_summary", "risk", AT),
        ("report", "risk", AT),
    ],
)
def test_a_split_at_the_horizon_changes_nothing(method, risk, options):
    whole, pieces = (
        getattr(x.surv, method)("time", "status", risk, start="start", cluster="id", **options)
        for x in (WHOLE, split(split(WHOLE, 2), 4))
    )
    rows = ["n", "n_controls"] if method == "report" else ["n"]  # Harrell's C counts rows.
    assert_same(pieces.drop(rows, strict=False), whole.drop(rows, strict=False))


def test_another_score_has_no_say_in_what_is_joined():
    pieces = split(WHOLE, 4).with_columns(changing=pl.col("time") * 1.0)
    both, alone = (
        x.surv.auc("time", "status", scores, start="start", cluster="id", **AT)
        for x, scores in [(pieces, ["risk", "changing"]), (WHOLE, "risk")]
    )
    assert_same(both.head(1).drop("n"), alone.drop("n"))


@pytest.mark.parametrize(
    ("status", "start", "risk", "controls"),
    [(False, 4, 0.5, 2), (False, 4, 0.6, 3), (False, 3, 0.5, 3), (True, 4, 0.5, 2)],
)
def test_only_a_censored_row_joins_its_like_that_follows_on(status, start, risk, controls):
    frame = pl.DataFrame(
        [(1, 0, 4, status, 0.5), (1, start, 6, True, risk), (2, 0, 2, True, 1), (3, 0, 7, True, 0)],
        {"id": int, "start": int, "time": int, "status": bool, "risk": float},
        orient="row",
    )
    found = frame.surv.auc("time", "status", "risk", start="start", cluster="id", **AT)
    assert (found["n_cases"][0], found["n_controls"][0]) == (1 + status, controls)


@pytest.mark.parametrize("method", ["auc", "brier"])
def test_counted_or_merged_rows_join_as_their_copies_do(method):
    sites = pl.concat([WHOLE.drop("curve").with_columns(pl.col("id") % 3)] * 600)
    pieces = split(split(sites, 2), 4)
    counted = pieces.group_by(pieces.columns, maintain_order=True).len()
    whole, *others = (
        getattr(x.surv, method)("time", "status", "risk", start="start", cluster="id", **options)
        for x, options in [(sites, AT), (pieces, AT), (counted, AT | {"frequency": "len"})]
    )
    for other in others:
        assert_same(other.drop("n"), whole.drop("n"))
