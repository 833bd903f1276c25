"""Frames to try things on.

The real data come from R's `survival` package (Terry Therneau; LGPL 2 or later). The NOTICE file
beside them gives their sources.
"""

from pathlib import Path

import numpy as np
import polars as pl

from survframe.inputs.options import number, whole

__all__ = ["gbsg", "lung", "mgus2", "rotterdam", "simulate", "veteran"]


def _read(name: str) -> pl.DataFrame:
    return pl.read_csv(
        Path(__file__).with_name(f"{name}.csv").read_bytes(), infer_schema_length=None
    )


def lung() -> pl.DataFrame:
    """228 patients with advanced lung cancer, from the North Central Cancer Treatment Group.

    `time` is in days, `status` is 1 for a death, and `sex` is 1 for men and 2 for women.

    Examples
    --------
    >>> survframe.datasets.lung().shape
    (228, 10)
    """
    return _read("lung")


def veteran() -> pl.DataFrame:
    """137 men in the Veterans' Administration trial of two treatments for lung cancer.

    `time` is in days, and `status` is 1 for a death. `celltype` keeps R's order of levels.

    Examples
    --------
    >>> survframe.datasets.veteran().shape
    (137, 8)
    """
    cells = pl.Enum(["squamous", "smallcell", "adeno", "large"])
    return _read("veteran").cast({"celltype": cells})


def rotterdam() -> pl.DataFrame:
    """2,982 patients with primary breast cancer, from the Rotterdam tumour bank.

    `rtime` and `recur` follow them to a recurrence, and `dtime` and `death` to death, in days.
    `size` is in three bands; in `gbsg` it is in millimetres.

    Examples
    --------
    >>> survframe.datasets.rotterdam().shape
    (2982, 15)
    """
    return _read("rotterdam").cast({"size": pl.Enum(["<=20", "20-50", ">50"])})


def gbsg() -> pl.DataFrame:
    """686 patients with node-positive breast cancer, from the German Breast Cancer Study Group.

    `rfstime` is in days, and `status` is 1 for a recurrence or death. Unlike `rotterdam`, it
    has `size` in millimetres, and tumours of `grade` 1.

    Examples
    --------
    >>> survframe.datasets.gbsg().shape
    (686, 11)
    """
    return _read("gbsg")


def mgus2() -> pl.DataFrame:
    """1,384 patients of the Mayo Clinic with monoclonal gammopathy of undetermined significance.

    `ptime` and `pstat` follow them to a plasma cell malignancy, and `futime` and `death` to death,
    in months. Death competes with that progression.

    Examples
    --------
    `ptime` ends with follow-up if there is no progression, so it is the time of the first event.
    Its cause is 1 for progression, 2 for death before it, and 0 for neither.

    >>> import polars as pl
    >>> cause = pl.when(pl.col("pstat") == 1).then(1).otherwise(2 * pl.col("death"))
    >>> mgus = survframe.datasets.mgus2().with_columns(time="ptime", cause=cause)
    >>> mgus["cause"].value_counts().sort("cause").rows()
    [(0, 409), (1, 115), (2, 860)]
    """
    return _read("mgus2")


def simulate(
    n: int, *, effect: float = 1.0, censoring: float = 0.3, groups: int = 3, seed: int = 0
) -> pl.DataFrame:
    """Draw `time`, `status`, `score` and `group` from a proportional hazards model.

    Parameters
    ----------
    n
        The number of rows.
    effect
        The log hazard ratio of the score, which is standard normal.
    censoring
        The expected share of rows that are censored, at independent exponential times.
    groups
        The number of groups, which differ only by chance.
    seed
        The same seed gives the same frame.

    Examples
    --------
    >>> survframe.datasets.simulate(1000).columns
    ['time', 'status', 'score', 'group']
    """
    whole("n", n, 0)
    whole("groups", groups, 1)
    whole("seed", seed, 0)
    number("effect", effect, -20, 20, ends=True)
    if censoring != 0:
        number("censoring", censoring, 0, 1)
    random = np.random.default_rng(seed)
    score = random.standard_normal(n)
    event = random.exponential(np.exp(-effect * score))
    end = random.exponential(1 / _censoring_rate(effect, censoring), n) if censoring else np.inf
    return pl.DataFrame(
        {
            "time": np.minimum(event, end),
            "status": (event <= end).astype(np.int64),
            "score": score,
            "group": random.integers(groups, size=n),
        }
    )


def _censoring_rate(effect: float, share: float) -> float:
    from scipy import optimize, special  # noqa: PLC0415 - slow to import, and seldom needed

    scores = special.ndtri((np.arange(2000) + 0.5) / 2000)

    def excess(log_rate: float) -> float:
        return float(special.expit(log_rate - effect * scores).mean()) - share

    return float(np.exp(optimize.brentq(excess, -700, 700)))
