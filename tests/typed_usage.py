"""What a user's type checker must accept and refuse. mypy checks this file; nothing runs it."""

from datetime import timedelta
from typing import assert_type

import numpy as np
import pandas as pd
import polars as pl

import survframe
from survframe import surv

T, E, X = "time", "status", "score"


def results_keep_their_kind(eager: pl.DataFrame, lazy: pl.LazyFrame, other: pd.DataFrame) -> None:
    assert_type(surv(eager).concordance(T, E, X), pl.DataFrame)
    assert_type(surv(lazy).kaplan_meier(T, E), pl.LazyFrame)
    assert_type(surv(other).cox(T, E, [X]), pd.DataFrame)
    assert_type(surv({T: np.ones(2), E: [1, 0]}).kaplan_meier(T, E), pl.DataFrame)
    assert_type(surv(pl.col(X)).concordance(T, E, weight="uno"), pl.Expr)
    assert_type(survframe.scorer("integrated_brier", tau=1), survframe.Scorer)


def numpy_scalars_pass(frame: pl.DataFrame) -> None:
    rows, five, half = surv(frame), np.int64(5), np.float32(0.5)
    rows.concordance(T, E, X, weight=["n", "uno"], tau=five, conf_level=half)
    rows.auc(T, E, X, times=np.arange(3), method=("ipcw", "cd1"), n_boot=five, seed=five, span=half)
    rows.auc(T, E, X, times=[timedelta(1), np.timedelta64(1, "D")], censoring=["age"])
    rows.rank_test(T, E, "arm", weight="fleming-harrington", rho=five, detail=np.True_)
    rows.net_benefit(T, E, X, times=half, thresholds=[half])
    rows.with_risk(T, E, [X], times=five, folds=five)
    rows.d_calibration(T, E, survframe.Curve(np.ones((2, 2)), [half, five]), bins=five)


def misspelt_options_fail(frame: pl.DataFrame) -> None:
    rows = surv(frame)
    rows.concordance(T, E, X, weight="unno")  # type: ignore[arg-type]
    rows.concordance(T, E, X, weight=["n", "logrank"])  # type: ignore[list-item]
    rows.concordance(T, E, X, censoring="age")  # type: ignore[arg-type]
    rows.auc(T, E, X, times=1, method="rank")  # type: ignore[arg-type]
    rows.auc(T, E, X, times=1, n_boot=0.5)  # type: ignore[arg-type]
    rows.rank_test(T, E, "arm", weight="log-rank")  # type: ignore[arg-type]
    survframe.scorer("accuracy")  # type: ignore[arg-type]
    survframe.xgboost_metric("antolini")  # type: ignore[arg-type]
