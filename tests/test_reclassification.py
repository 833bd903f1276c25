"""The net reclassification and integrated discrimination improvements."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given

from tests.slow import horizon as slow
from tests.slow.horizon import COHORT, FIVE, assert_columns, close, some_of


def test_five_rows_by_hand(surv):
    # The lighter case moves up and the heavier down. One control of two moves up.
    assert_columns(
        surv(FIVE).reclassification("time", "status", "risk", "old", times=3),
        {"nri_cases": -1 / 7, "nri_controls": -1 / 2, "nri": -9 / 14, "idi": 0.5 / 7 - 0.05},
    )


@given(slow.tied_cohorts(), some_of("frequency", cuts=[0.6, 0.25]))
def test_estimates_and_errors_follow_the_definition(frame, options):
    call = {"times": [2, 5], "by": "stratum", **options}
    risks = (dict.fromkeys([2, 5], name) for name in ("risk", "old"))
    result = frame.surv.reclassification("time", "status", *risks, **call)
    for row, rows in slow.by_stratum(result, frame, **options):
        t, new, old = row["time"], rows["risk"], rows["old"]
        if not rows.has_both(t):
            assert (row["nri"], row["idi"], row["idi_se"]) == (None, None, None)
            continue
        moves = np.sign(new - old)
        if "cuts" in options:
            moves = np.sign(sum(1 * (new >= cut) - (old >= cut) for cut in options["cuts"]))
        case, control = slow.masses(rows, t)
        sums = {
            "nri": [(case, moves), (control, -moves)],
            "nri_cases": [(case, moves)],
            "nri_controls": [(control, -moves)],
            "idi": [(case, new - old), (control, old - new)],
        }
        for name, parts in sums.items():
            means, influences = zip(*(slow.mean_among(rows, *x, t) for x in parts), strict=True)
            assert row[name] == close(sum(means))
            assert row[f"{name}_se"] == close(slow.error(rows, sum(influences)))


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32])
def test_a_risk_equal_to_a_cut_is_above_it(dtype):
    frame = pl.DataFrame({"status": [1, 0], "risk": [0.7, 0.1], "old": [0.6, 0.7]})
    frame = frame.cast({"risk": dtype, "old": dtype})
    assert frame.surv.reclassification(None, "status", "risk", "old", cuts=0.7)["nri"][0] == 2


def test_swapping_the_models_mirrors_the_intervals():
    forth, back = (
        COHORT.surv.reclassification("time", "status", *pair, times=10)
        for pair in (("risk", "old"), ("old", "risk"))
    )
    for name in ("nri", "nri_cases", "nri_controls", "idi"):
        assert back[f"{name}_conf_low"][0] == close(-forth[f"{name}_conf_high"][0])


def test_identities(surv):
    slow.assert_identities(surv, "reclassification", "risk", "old", times=[4, 10], cuts=[0.3, 0.6])
