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
