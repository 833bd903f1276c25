"""The job of notebooks/external_validation.ipynb, against the values of reference/validation.R."""

import json
from pathlib import Path

import polars as pl
import pytest

from survframe.datasets import gbsg, rotterdam

OUTCOME, TIMES = ("years", "status"), [1, 3, 5]
BASIC = ["over_20", "over_50", "grade_3", "log_nodes"]
MODELS = {"basic": BASIC, "full": [*BASIC, "log_pgr", "age", "meno", "hormon"]}
RISKS = {name: {time: f"{name}_{time}" for time in TIMES} for name in MODELS}
R = json.loads((Path(__file__).parent / "reference" / "validation.json").read_text())["values"]


@pytest.fixture(scope="module")
def cohorts():
    train = (
        rotterdam()
        .filter(pl.col("nodes") > 0)
        .with_columns(
            years=pl.when(recur=1).then("rtime").otherwise("dtime") / 365.25,
            status=pl.max_horizontal("recur", "death"),
            over_20=pl.col("size") != "<=20",
            over_50=pl.col("size") == ">50",
            train=True,
        )
    )
    test = gbsg().with_columns(
        years=pl.col("rfstime") / 365.25,
        over_20=pl.col("size") > 20,
        over_50=pl.col("size") > 50,
        train=False,
    )
    return pl.concat([train.drop("size"), test.drop("size")], how="diagonal").with_columns(
        grade_3=pl.col("grade") == 3, log_nodes=pl.col("nodes").log(), log_pgr=pl.col("pgr").log1p()
    )


@pytest.fixture
def scored(surv, cohorts):
    for name, covariates in MODELS.items():
        for times in (None, TIMES):
            options = {"times": times, "train": "train", "name": name}
            cohorts = surv(cohorts).with_risk(*OUTCOME, covariates, **options)
    return surv(cohorts.filter(train=False))


def assert_as_in_r(found, metric, score):
    expected = [row for row in R if (row["metric"], row["score"]) == (metric, score)]
    for column, name in zip(found, ("estimate", "se"), strict=True):
        assert column.to_list() == pytest.approx([row[name] for row in expected], abs=1e-8)


def test_estimates_and_errors(scored):
    report = scored.report(*OUTCOME, list(MODELS), risk=list(RISKS.values()))
    for score in MODELS:
        for metric in ("harrell", "uno", "auc", "brier"):
            found = report.filter(score=score, metric=metric)
            assert_as_in_r(found["estimate", "se"], metric, score)


def test_paired_differences(scored):
    pair = (*OUTCOME, "full", "basic")
    results = {
        "harrell": scored.compare_concordance(*pair),
        "uno": pl.concat(scored.compare_concordance(*pair, weight="uno", tau=t) for t in TIMES),
        "auc": scored.compare_auc(*pair, times=TIMES),
        "brier": scored.compare_brier(*OUTCOME, RISKS["full"], RISKS["basic"]),
    }
    for metric, result in results.items():
        assert_as_in_r(result["difference", "se"], metric, "difference")
