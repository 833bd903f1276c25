"""How often `heterogeneity` keeps a true null, covers the truth, and finds a real difference.

Each pool is of fresh groups. The truth is the same call on a very large sample.
Run: python -m benchmarks.pooling
"""

import argparse

import numpy as np
import polars as pl
from scipy import special

from benchmarks.coverage import DESIGNS, HORIZON, draw
from benchmarks.measure import header, row

AT = {"times": HORIZON}
# Each metric: the method, its columns and options, and the name of its estimate.
CALLS = {
    "concordance": ("concordance", ["score"], {}, "concordance"),
    "compare_concordance": ("compare_concordance", ["score", "other"], {}, "difference"),
    "gonen_heller": ("gonen_heller", ["score"], {}, "concordance"),
    "auc": ("auc", ["score"], AT, "auc"),
    "compare_auc": ("compare_auc", ["score", "other"], AT, "difference"),
    "brier": ("brier", ["risk"], AT, "brier"),
    "compare_brier": ("compare_brier", ["risk", "old_risk"], AT, "difference"),
    "kaplan_meier": ("kaplan_meier", [], AT, "survival"),
    "cox": ("cox", ["score"], {}, "coef"),
    **{
        metric: ("report", ["score"], AT | {"risk": "risk"}, "estimate")
        for metric in ("uno", "ipa", "observed_expected", "slope")
    },
}
UNWEIGHTED = ("gonen_heller", "kaplan_meier", "report")


def estimates(name, frame, design):
    method, columns, options, _ = CALLS[name]
    call = getattr(frame.surv, method)
    result = call("time", "status", *columns, by="replicate", **options, **DESIGNS[design][2])
    return result.filter(metric=name) if method == "report" else result


def pool(result, groups):
    return result.surv.heterogeneity(by=(pl.col("replicate") // groups).alias("study"))


def percent(holds):
    """Among the pools that have an answer. Few answers say little, so they are not shown."""
    return f"{100 * holds.mean():.1f}" if holds.count() >= len(holds) / 2 else "null"


def equal_groups(name, design, groups, n, replicates, truth):
    """The test and the interval, for groups that do not differ."""
    step = max(1, 4_000_000 // (groups * n))
    frames = (
        draw(design, n, groups * min(step, replicates - done), [groups, n, done])
        for done in range(0, replicates, step)
    )
    pooled = pl.concat(pool(estimates(name, frame, design), groups) for frame in frames)
    covers = (pooled["conf_low"] <= truth) & (truth <= pooled["conf_high"])
    return f"{percent(pooled['p_value'] >= 0.05)} / {percent(covers)}"


def true_value(name, design):
    return estimates(name, draw(design, 3_000_000, 1, 0), design)[CALLS[name][3]].item()


def concordance_table(replicates):
    header("Concordance: test keeps a true null / interval covers", "groups x rows", *DESIGNS)
    truths = {design: true_value("concordance", design) for design in DESIGNS}
    for groups, n in ((3, 1000), (8, 300), (8, 20), (200, 40), (200, 20)):
        cells = (equal_groups("concordance", d, groups, n, replicates, truths[d]) for d in DESIGNS)
        row(f"{groups} x {n:,}", *cells)


def metric_table(replicates):
    shapes = ((8, 20), (8, 100), (40, 40), (20, 300))
    header("Each metric: test / interval", "", *(f"{groups} x {n}" for groups, n in shapes))
    for name in CALLS:
        for design in ("heavy",) if CALLS[name][0] in UNWEIGHTED else ("heavy", "clusters"):
            truth = true_value(name, design)
            cells = (equal_groups(name, design, *shape, replicates, truth) for shape in shapes)
            row(f"{name}, {design}", *cells)


def differing_table(replicates):
    """Move each group's estimate by a normal amount, which is then its true difference."""
    header(
        "Concordances that differ: test rejects / interval / prediction interval covers",
        "",
        *(f"SD {sd}" for sd in (0.01, 0.03, 0.06)),
    )
    truth, random = true_value("concordance", "light"), np.random.default_rng(0)
    for groups, n in ((3, 300), (8, 300), (40, 100), (200, 40)):
        result = estimates("concordance", draw("light", n, groups * replicates, 1), "light")
        cells = []
        for sd in (0.01, 0.03, 0.06):
            moved = result["concordance"] + random.normal(0, sd, len(result))
            pooled = pool(result.with_columns(moved), groups)
            covers = (pooled["conf_low"] <= truth) & (truth <= pooled["conf_high"])
            low, high = (
                special.ndtr((pooled[f"prediction_{end}"] - truth) / sd) for end in ("low", "high")
            )
            cells.append(" / ".join(map(percent, (pooled["p_value"] < 0.05, covers, high - low))))
        row(f"{groups} x {n}", *cells)


if __name__ == "__main__":
    tables = {
        "concordance": concordance_table,
        "metrics": metric_table,
        "differing": differing_table,
    }
    parser = argparse.ArgumentParser("python -m benchmarks.pooling", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--replicates", type=int, default=1000)
    options = parser.parse_args()
    for table in options.tables:
        tables[table](options.replicates)
