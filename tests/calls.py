"""One call of every method, on a frame that suits them all."""

import numpy as np
import polars as pl

import survframe

OUTCOME = ("time", "status")
TIMES = [20, 60]
RISK, OLD_RISK = (dict.fromkeys(TIMES, name) for name in ("risk", "old_risk"))
CURVE = survframe.Curve(["old_risk", "risk"], TIMES, kind="risk")

SUMMARIES = {
    "concordance": ([["score", "other"]], {"weight": ["uno", "n"], "tau": 90}),
    "compare_concordance": (["score", "other"], {"cluster": "subject"}),
    "gonen_heller": ([["score", "arm"]], {}),
    "royston_d": ([["score", "other"]], {}),
    "median_survival": ([], {}),
    "rank_test": (["arm"], {"weight": ["peto", "logrank"], "detail": True}),
    "obrien_test": (["score"], {"strata": "arm"}),
    "cox": ([["score", "arm"]], {"case_weight": "sampling"}),
    "auc": (["score"], {"times": TIMES, "method": ["ipcw", "vl2", "cd1"], "n_boot": 5}),
    "compare_auc": (["score", "other"], {"times": TIMES}),
    "integrated_auc": (["score"], {"tau": 60}),
    "compare_integrated_auc": ([CURVE, "other"], {"tau": 60}),
    "integrated_brier": ([CURVE], {"tau": 60}),
    "compare_integrated_brier": ([CURVE, OLD_RISK], {"times": TIMES}),
    "d_calibration": ([CURVE], {"bins": 3}),
    "explained_variation": (["score"], {"times": TIMES, "risk_model": "cox"}),
    "calibration_summary": ([RISK], {"times": TIMES}),
    "brier": ([RISK], {"times": TIMES, "frequency": "count"}),
    "compare_brier": ([RISK, OLD_RISK], {"times": TIMES}),
    "reclassification": ([RISK, OLD_RISK], {"times": TIMES}),
    "classification": (["score"], {"times": TIMES, "top": [0.2, 0.5]}),
    "validate": ([["score", "arm"]], {"times": TIMES, "n_boot": 5}),
    "report": (["score"], {"times": TIMES, "risk": RISK}),
}
CURVES = {
    "ranks": (["score"], {}),
    "time_weights": ([], {"weight": "S/G"}),
    "kaplan_meier": ([], {}),
    "cumulative_incidence": ([], {"case_weight": "sampling", "cluster": "subject"}),
    "aalen": ([["score", "arm"]], {}),
    "roc": (["score"], {"times": TIMES}),
    "incident_auc": (["score"], {"method": ["rank", "cox"]}),
    "predictiveness": (["score"], {"times": TIMES}),
    "calibration": ([RISK], {"times": TIMES, "bins": 4}),
    "calibration_curve": ([RISK], {"times": TIMES, "points": 5}),
    "net_benefit": ([RISK], {"times": TIMES, "thresholds": [0.2, 0.5]}),
}
ADDITIONS = {
    "with_influence": (["score"], {}),
    "with_risk": ([["score", "arm"]], {"times": TIMES}),
}
RESULTS = SUMMARIES | CURVES
EVERY = RESULTS | ADDITIONS


def call(accessor, method, **more):
    columns, options = EVERY[method]
    return getattr(accessor, method)(*OUTCOME, *columns, **options | more)


def cohort(rows=400, seed=0):
    """Whole days, graded scores with gaps, and sites of which one is null and one has no event."""
    random = np.random.default_rng(seed)
    frame = survframe.datasets.simulate(rows, seed=seed)
    score = frame["score"].to_numpy().round(1)
    site = random.choice(
        ["north", "south", "East", "quiet", ""], rows, p=[0.4, 0.3, 0.1, 0.05, 0.15]
    )
    return frame.select(
        time=(pl.col("time") * 80).ceil().cast(pl.Int64),
        status=pl.col("status") * pl.Series(site != "quiet"),
        score=pl.Series(np.where(random.random(rows) < 0.03, np.nan, score)).fill_nan(None),
        other=pl.Series((score + random.normal(size=rows)).round()),
        risk=pl.Series((1 / (1 + np.exp(-score))).round(2)),
        old_risk=pl.Series(random.integers(1, 10, rows) / 10),
        arm=pl.Series(random.choice(["a", "b", "c"], rows)),
        subject=pl.Series(random.integers(0, rows // 2 + 1, rows)),
        sampling=pl.Series(random.integers(1, 4, rows) / 2),
        count=pl.Series(random.integers(0, 4, rows)),
        site=pl.Series(site, dtype=pl.String).replace("", None),
    )
