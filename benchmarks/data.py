"""Inputs for the benchmarks."""

import numpy as np
import polars as pl

import survframe

GROUPS = 10_000
YEAR, HORIZON = 365, 182.5
HORIZONS = list(np.linspace(0.1, 1.9, 10) * YEAR)
GRID = list(np.linspace(0.1, 1.9, 100) * YEAR)
MOST_CURVES = 100_000
COVARIATES = ["score", "other", "x2", "x3", "x4", "x5"]


def outcomes(rows, seed):
    """A score, and continuous times in days, of which 30% are censored."""
    return survframe.datasets.simulate(rows, seed=seed).with_columns(pl.col("time") * YEAR)


def cohort(rows, seed=2027):
    """Outcomes, and the columns that every option needs."""
    random = np.random.default_rng([seed, 1])  # With the seed alone, it would draw the score again.
    frame = outcomes(rows, seed)
    score = frame["score"].to_numpy()
    other = 0.8 * score + 0.6 * random.normal(size=rows)
    groups = min(GROUPS, max(rows // 10, 1))
    shares = random.lognormal(size=groups)
    uneven = random.choice(groups, rows, p=shares / shares.sum())
    return frame.with_columns(
        **{name: random.normal(size=rows) for name in COVARIATES[2:]},
        other=other,
        risk=-np.expm1(-HORIZON / YEAR * np.exp(np.minimum(score, 4))),
        old_risk=-np.expm1(-HORIZON / YEAR * np.exp(np.minimum(0.8 * other, 4))),
        arm=random.integers(2, size=rows),
        stratum=random.integers(8, size=rows),
        subject=random.integers(rows // 4, size=rows),
        sampling=random.uniform(0.5, 2, rows),
        entry=pl.col("time") * random.uniform(0, 0.5, rows),
        uneven=uneven,
        lopsided=np.where(random.random(rows) < 0.95, -1, uneven),
        cause=pl.col("status") * random.choice([1, 2], rows, p=[0.6, 0.4]),
        day=pl.col("time").ceil(),
        **(_curves(score, other) if rows <= MOST_CURVES else {}),
    )


def _curves(score, other):
    """Two models' chances of survival. Those of the first cross."""
    score, other, years = score[:, None], other[:, None], np.divide(GRID, YEAR)
    hazards = {
        "curve": np.exp(score) * years ** np.exp(0.2 * other),
        "old_curve": np.exp(0.8 * other) * years,
    }
    return {name: pl.Series(np.exp(-hazard)) for name, hazard in hazards.items()}


def whole_days(frame):
    return frame.with_columns(pl.col("time").ceil(), pl.col("^entry$").floor())


def graded(frame):
    """Whole days and scores to two places."""
    return whole_days(frame).with_columns(pl.col("score").round(2))


def awkward(frame):
    """Columns that are hard on sorts."""
    time, score, is_first = pl.col("time"), pl.col("score"), pl.int_range(pl.len()) == 0
    nanoseconds = (time * 86_400e9).cast(pl.Int64) + 1_800_000_000 * 10**9
    return {
        "sorted by time": frame.sort("time"),
        "both reversed": frame.with_columns(pl.col("time", "score").sort(descending=True)),
        "constant time": frame.with_columns(time=1.0),
        "constant score": frame.with_columns(score=1.0),
        "scores crowded near 1": frame.with_columns(
            score=pl.when(is_first).then(0.0).otherwise(1 - 1e-11 * score.exp())
        ),
        "one huge outlier": frame.with_columns(
            score=pl.when(is_first).then(1e300).otherwise(score)
        ),
        "epoch nanoseconds": frame.with_columns(time=nanoseconds),
    }
