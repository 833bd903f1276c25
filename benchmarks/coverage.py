"""How often each interval holds the truth, and each test rejects a true null.

Every replicate is a group of one frame. The truth is the same call on a very large sample.
Run: python -m benchmarks.coverage
"""

import argparse
import inspect
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from scipy import special

import survframe
from benchmarks.measure import header, row
from survframe.measures.classification import RATES

HORIZON = 0.6
BOOTSTRAP = {"n_boot": 200}
AT = {"times": HORIZON}
CAUSES = {"event": 1, "competing": 2}
STUDY = CAUSES | {"start": "entry", "case_weight": "sampling", "cluster": False}

# Each design: the rate of censoring, whether to round, and the option that it needs.
DESIGNS = {
    "light": (0.15, False, {}),
    "heavy": (1.4, False, {}),
    "ties": (0.4, True, {}),
    "weights": (0.4, False, {"case_weight": "sampling"}),
    "clusters": (0.4, False, {"cluster": "family"}),
}


def draw(design, n, replicates, seed):
    rate, rounded, options = DESIGNS[design]
    random, rows = np.random.default_rng(seed), n * replicates
    size = 3 if "cluster" in options else 1
    family = np.arange(rows) // n * n + np.arange(rows) % n // size

    def normal():
        """Standard normal, with half of the variance shared within a family."""
        return (random.normal(size=rows)[family] + random.normal(size=rows)) / np.sqrt(2)

    score, noise, end = normal(), normal(), random.exponential(1 / rate, rows)
    other, twin = (0.6 * score + 0.8 * normal() for _ in range(2))
    hazard = -np.log(special.ndtr(normal()))
    if rounded:
        score, other, twin, noise = ((2 * x).round() / 2 for x in (score, other, twin, noise))
    event = hazard * np.exp(-0.7 * score)
    if rounded:
        event, end = (np.ceil(x * 10) / 10 for x in (event, end))
    return pl.DataFrame(
        {
            "replicate": np.arange(rows) // n,
            "time": np.minimum(event, end),
            "status": event <= end,
            "score": score,
            "other": other,
            "noise": noise,
            "twin": twin,
            "risk": -np.expm1(-HORIZON * np.exp(0.7 * score)),
            "old_risk": -np.expm1(-HORIZON * np.exp(0.4 * other)),
            "twin_risk": -np.expm1(-HORIZON * np.exp(0.4 * twin)),
            "arm": random.integers(3, size=rows),
            "sampling": random.lognormal(0, 0.5, rows),
            "family": family,
            "cause": (event <= end) * random.choice([1, 2], rows, p=[0.6, 0.4]),
        }
    )


def draw_cohort(rows, random):
    """Everyone from the origin, followed to an event of one of two causes. `risk` is true."""
    score = random.normal(size=rows)
    other = 0.6 * score + 0.8 * random.normal(size=rows)
    hazard, rival = 0.5 * np.exp(0.7 * score), 0.5 * np.exp(0.3 * score)
    total = hazard + rival
    return pl.DataFrame(
        {
            "replicate": np.zeros(rows, int),
            "time": random.exponential(1 / total),
            "status": np.where(random.random(rows) < hazard / total, 1, 2),
            "score": score,
            "other": other,
            "risk": -np.expm1(-HORIZON * total) * hazard / total,
            "old_risk": -np.expm1(-HORIZON * 0.45 * np.exp(0.4 * other)),
        }
    )


def draw_study(n, replicates, seed):
    """Those of a cohort who live to enter: all who have the event in view, and half the rest."""
    random, rows = np.random.default_rng(seed), 3 * n * replicates
    entry = random.uniform(-0.5, 0.5, rows).clip(0)
    end = pl.Series(random.exponential(1 / 0.4, rows))
    return (
        draw_cohort(rows, random)
        .with_columns(
            time=pl.min_horizontal("time", end),
            status=pl.col("status") * (pl.col("time") <= end),
            entry=entry,
        )
        .with_columns(sampling=pl.when(status=1).then(1.0).otherwise(2.0))
        .filter(pl.col("entry") < pl.col("time"), pl.col("sampling") * random.random(rows) < 1)
        .head(n * replicates)
        .with_columns(replicate=pl.int_range(pl.len()) // n)
    )


@dataclass(frozen=True)
class Check:
    """An interval for `estimate`, or with no estimate a test whose null is true."""

    method: str
    columns: tuple
    estimate: str | None = None
    options: dict = field(default_factory=dict)
    prefix: str = ""
    where_given: bool = False
    keep: pl.Expr = field(default_factory=lambda: pl.lit(True))
    status: str = "status"

    def takes(self, design):
        parameters = inspect.signature(getattr(survframe.Surv, self.method)).parameters
        return design.keys() <= parameters.keys() and not (
            design and self.options.get("variance") == "score"
        )

    def run(self, frame, design, **more):
        options = self.options | design | more
        method = getattr(frame.surv, self.method)
        return method("time", self.status, *self.columns, by="replicate", **options).filter(
            self.keep
        )

    def truth(self, population, design):
        if self.method in ("calibration", "calibration_curve"):  # The risks are true.
            return pl.col("predicted")
        if "top" in self.options and population["score"].n_unique() < 100:
            # A coarse score's errors take the threshold as fixed, so the truth is the rate there.
            scores = population["score"].unique().to_list()
            rates = self.run(population, design, top=None, thresholds=scores)
            return pl.col("threshold").replace_strict(rates["threshold"], rates[self.estimate])
        no_errors = {"n_boot": 0, "cluster": None} if "n_boot" in self.options else {}
        return self.estimate and self.run(population, design, **no_errors)[self.estimate].item()

    def rate(self, result, truth):
        """In percent. A replicate that has no interval counts as a miss."""
        if self.estimate is None:
            return 100 * (result["p_value"] >= 0.05).sum() / len(result)
        low, high = (pl.col(f"{self.prefix}conf_{end}") for end in ("low", "high"))
        if self.method == "median_survival":  # A limit that is never reached is an open end.
            high = high.fill_null(np.inf)
        if self.where_given:
            result = result.filter(low.is_not_null())
        return 100 * result.select(((low <= truth) & (high >= truth)).sum() / pl.len()).item()


SCORE, PAIR, RISK, RISKS = ("score",), ("score", "other"), ("risk",), ("risk", "old_risk")
UNO = {"weight": "S/G", "tau": 1}


def curve(log_hazard, shape=0.0, times=4):
    """Weibull risks at some times up to 1. They cross unless the `shape` is the same for all."""
    grid = np.arange(1, times + 1) / times
    hazards = ((log_hazard + np.exp(shape) * np.log(time)).exp() for time in grid)
    return survframe.Curve([1 - (-hazard).exp() for hazard in hazards], grid, kind="risk")


TRUE_CURVE = curve(0.7 * pl.col("score"), times=10)
CROSSING = curve(0.7 * pl.col("score"), 0.3 * pl.col("other"))
OLD_CURVE = curve(0.4 * pl.col("other"))


def up_to_1(method, *curves, estimate=None):
    return Check(method, curves, estimate, {"tau": 1})


def concordance(**options):
    return Check("concordance", SCORE, "concordance", options)


def one_of(method, columns, name, **more):
    return Check(method, columns, name, AT, f"{name}_", **more)


def classification(name, **cut):
    return Check("classification", SCORE, name, AT | cut, f"{name}_")


def bootstrapped(method, **options):
    return Check("auc", SCORE, "auc", AT | BOOTSTRAP | {"method": method} | options)


INTERVALS = {
    "concordance": concordance(),
    'weight="S"': concordance(weight="S", tau=1),
    'weight="S/G"': concordance(**UNO),
    'weight="I"': concordance(weight="I", tau=1),
    'variance="full"': concordance(**UNO, variance="full"),
    "compare_concordance": Check("compare_concordance", PAIR, "difference"),
    "gonen_heller": Check("gonen_heller", SCORE, "concordance"),
    "royston_d": Check("royston_d", SCORE, "royston_d"),
    "kaplan_meier": Check("kaplan_meier", (), "survival", AT),
    "cumulative_incidence": Check(
        "cumulative_incidence", (), "incidence", AT | CAUSES, status="cause"
    ),
    "median_survival": Check("median_survival", (), "median"),
    "cox": Check("cox", SCORE, "hazard_ratio"),
    'cox, weight="S"': Check("cox", SCORE, "hazard_ratio", {"weight": "S"}),
    "auc": Check("auc", SCORE, "auc", AT),
    "compare_auc": Check("compare_auc", PAIR, "difference", AT),
    "integrated_auc": Check("integrated_auc", SCORE, "integrated_auc", {"tau": 1}),
    **{name: classification(name, thresholds=0.5) for name in RATES},
    **{f"{name}, top 20%": classification(name, top=0.2) for name in RATES[1:]},
    "brier": Check("brier", RISK, "brier", AT),
    "compare_brier": Check("compare_brier", RISKS, "difference", AT),
    "ipa": one_of("brier", RISK, "ipa"),
    "net_benefit": Check("net_benefit", RISK, "net_benefit", AT | {"thresholds": 0.3}),
    "calibration, 10 bins": Check("calibration", RISK, "observed", AT),
    "calibration, bins with an interval": Check(
        "calibration", RISK, "observed", AT, where_given=True
    ),
    "calibration_curve": Check("calibration_curve", RISK, "observed", AT),
    "observed_expected": one_of("calibration_summary", RISK, "observed_expected"),
    "slope": one_of("calibration_summary", RISK, "slope"),
    "nri": one_of("reclassification", RISKS, "nri"),
    "nri_cases": one_of("reclassification", RISKS, "nri_cases"),
    "nri_controls": one_of("reclassification", RISKS, "nri_controls"),
    "idi": one_of("reclassification", RISKS, "idi"),
}
# Harrell's C depends on the censoring, and two more weights have no meaning with competing events.
ALL_AT_ONCE = {
    name: replace(check, status="status")
    for name, check in INTERVALS.items()
    if check.takes(STUDY)
    and name
    not in ("concordance", 'weight="S"', 'weight="I"', "calibration, bins with an interval")
} | {"compare_concordance": Check("compare_concordance", PAIR, "difference", UNO)}
FEW = {
    f"{name}, {side}": (INTERVALS[name], side)
    for name, sides in {
        "concordance": ["events"],
        "compare_concordance": ["events"],
        "auc": ["cases", "controls"],
        "compare_auc": ["cases", "controls"],
    }.items()
    for side in sides
}
TESTS = {
    "concordance": Check("concordance", ("noise",)),
    'variance="score"': Check("concordance", ("noise",), options={"variance": "score"}),
    "compare_concordance": Check("compare_concordance", ("other", "twin")),
    "rank_test": Check("rank_test", ("arm",)),
    'rank_test, "peto"': Check("rank_test", ("arm",), options={"weight": "peto"}),
    "Gray's test": Check("rank_test", ("arm",), options=CAUSES, status="cause"),
    "obrien_test": Check("obrien_test", ("noise",)),
    "cox": Check("cox", ("noise",)),
    "compare_auc": Check("compare_auc", ("other", "twin"), options=AT),
    "compare_brier": Check("compare_brier", ("old_risk", "twin_risk"), options=AT),
}
CURVES = {
    "Antolini's C": Check("concordance", (CROSSING,), "concordance"),
    "integrated_auc": up_to_1("integrated_auc", CROSSING, estimate="integrated_auc"),
    "compare_integrated_auc": up_to_1(
        "compare_integrated_auc", CROSSING, OLD_CURVE, estimate="difference"
    ),
    "integrated_brier": up_to_1("integrated_brier", CROSSING, estimate="integrated_brier"),
    "compare_integrated_brier": up_to_1(
        "compare_integrated_brier", CROSSING, OLD_CURVE, estimate="difference"
    ),
    "d_calibration": Check("d_calibration", (TRUE_CURVE,)),
}
BOOTSTRAPS = {
    'concordance, censoring="cox"': concordance(**UNO, **BOOTSTRAP, censoring="cox"),
    'auc, censoring="cox"': bootstrapped("ipcw", censoring="cox"),
    '"vl1"': bootstrapped("vl1"),
    '"vl2", "cd2", "hlp"': bootstrapped("vl2"),
    '"vl2" by Cox': bootstrapped("vl2", risk_model="cox"),
    '"cd1"': bootstrapped("cd1"),
    '"hlp_km"': bootstrapped("hlp_km"),
    "integrated_auc": Check("integrated_auc", SCORE, "integrated_auc", {"tau": 1} | BOOTSTRAP),
}


def table(title, checks, sizes, replicates, population_size=3_000_000):
    rates = {name: [] for name in checks}
    for seed, (design, (*_, options)) in enumerate(DESIGNS.items()):
        population = draw(design, population_size, 1, [seed])
        frames = [draw(design, n, replicates, [seed, n]) for n in sizes]
        for name, check in checks.items():
            if check.takes(options):
                truth = check.truth(population, options)
                rates[name].append([check.rate(check.run(x, options), truth) for x in frames])
            else:
                rates[name].append([])
    header(f"{title}, n = {' / '.join(map(str, sizes))}", "", *DESIGNS)
    for name, cells in rates.items():
        row(name, *(" / ".join(map(show, cell)) or "-" for cell in cells))


def show(rate, low=93.5, high=96.5):
    return f"{rate:.1f}" if low <= round(rate, 1) <= high else f"**{rate:.1f}**"


def with_few(counts, replicates):
    """The intervals that are given, with so many cases, controls or events in about 200 rows."""
    rates = {}
    for seed, (design, (*_, options)) in enumerate(DESIGNS.items()):
        population = draw(design, 1_000_000, 1, [seed])
        for count in counts:
            for name, (check, side) in FEW.items():
                horizon = _horizon_with(population, count / 200, side)
                key = "tau" if side == "events" else "times"
                at = replace(check, options=check.options | {key: horizon}, where_given=True)
                n = round(count / population.select(_count(side, horizon).mean()).item())
                exact = _count(side, horizon).sum().over("replicate") == count
                rows = draw(design, n, replicates, [seed, count]).filter(exact)
                rate = at.rate(at.run(rows, options), at.truth(population, options))
                rates.setdefault(name, {}).setdefault(design, []).append(rate)
    header(f"Intervals that hold the truth, from {' / '.join(map(str, counts))}", "", *DESIGNS)
    for name, cells in rates.items():
        row(name, *(" / ".join(show(x, 92, 100) for x in cell) for cell in cells.values()))


def all_at_once(n, replicates):
    """Competing events, late entry and a sample that favours events, against the whole cohort."""
    cohort = draw_cohort(4_000_000, np.random.default_rng(0))
    studies = draw_study(n, replicates, 1)
    header(f"Every design at once, n = {n}", "", "Cohort", "Bias", "Spread", "Mean se", "Coverage")
    for name, check in ALL_AT_ONCE.items():
        truth, result = check.truth(cohort, CAUSES), check.run(studies, STUDY)
        error = result.select(pl.col(check.estimate) - truth).to_series()
        row(
            name,
            f"{truth:.4f}" if isinstance(truth, float) else "-",
            *(f"{x:.4f}" for x in (error.mean(), error.std(), result[f"{check.prefix}se"].mean())),
            show(check.rate(result, truth)),
        )


def _count(side, horizon):
    is_case = pl.col("status") & (pl.col("time") <= horizon)
    return ~is_case & (pl.col("time") >= horizon) if side == "controls" else is_case


def _horizon_with(population, share, side):
    """The time at which that share of the rows are cases, or controls."""
    if side == "controls":
        return population["time"].quantile(1 - share)
    return population.filter("status")["time"].sort()[int(share * len(population))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.coverage", description=__doc__)
    tables = ["intervals", "tests", "curves", "few", "designs", "bootstrap"]
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--sizes", nargs="+", type=int, default=[100, 300, 1000])
    parser.add_argument("--replicates", type=int, default=4000)
    options = parser.parse_args()
    if "intervals" in options.tables:
        table("Intervals that hold the truth", INTERVALS, options.sizes, options.replicates)
    if "tests" in options.tables:
        table("Tests that keep a true null", TESTS, options.sizes, options.replicates)
    if "curves" in options.tables:
        table("Predicted curves", CURVES, options.sizes, options.replicates, 1_000_000)
    if "few" in options.tables:
        with_few([2, 5, 10, 20], options.replicates * 5)
    if "designs" in options.tables:
        all_at_once(max(options.sizes), options.replicates)
    if "bootstrap" in options.tables:
        table(
            "Bootstrap intervals that hold the truth",
            BOOTSTRAPS,
            options.sizes,
            options.replicates // 8,
        )
