"""The bootstrap's own rules."""

import polars as pl

from tests.slow.horizon import COHORT


def test_an_error_needs_half_of_the_replicates():
    # A draw holds both the one case and the one control in about two fifths of the replicates.
    frame = pl.DataFrame({"time": [1, 9] + [2] * 30, "status": [1] + [0] * 31, "x": range(32)})
    rare, usual = (
        rows.surv.auc("time", "status", "x", times=5, method="cd1", n_boot=1000).row(0, named=True)
        for rows in (frame, pl.concat([frame] * 2))
    )
    assert rare["auc"] is not None
    assert rare["se"] is None
    assert usual["se"] is not None


def test_the_progress_bar_stays_out_of_a_log(capsys, monkeypatch):
    monkeypatch.setattr("survframe.inference.resampling._SECONDS_BEFORE_PROGRESS", 0)
    result = COHORT.surv.auc("time", "status", "score", times=4, method="cd1", n_boot=20)
    assert result["se"].item() > 0
    assert capsys.readouterr().err == ""
