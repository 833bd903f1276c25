"""The same jobs in other packages. Each takes a dict of columns and gives one number."""

import importlib
import importlib.util
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.data import COVARIATES, GRID, HORIZON, HORIZONS, YEAR
from benchmarks.measure import apart, seconds

SKSURV_TIES = 2e-3  # Its weights differ where an event ties with a censoring.


@dataclass(frozen=True)
class Python:
    """`job(module, columns)`. A peer that estimates something else is timed but not compared."""

    name: str
    job: object
    tolerance: float | None = 1e-6

    @property
    def package(self):
        return self.name.partition(".")[0]

    def exists(self):
        return importlib.util.find_spec(self.package) is not None

    def time(self, frame, limit):
        columns = {name: frame[name].to_numpy(writable=True) for name in frame.columns}
        columns["status"] = columns["status"].astype(np.int32)
        module = importlib.import_module(self.name.rpartition(".")[0])

        def run():
            function = getattr(module, self.name.rpartition(".")[2])
            return seconds(lambda: float(self.job(function, columns)), warm=len(frame) <= 10_000)

        return apart(run, limit=limit, method="fork")


@dataclass(frozen=True)
class R:
    """An R expression over the data frame `d`."""

    name: str
    code: str
    tolerance: float | None = 1e-4

    def exists(self):
        return shutil.which("Rscript") is not None

    def time(self, frame, limit):
        with tempfile.TemporaryDirectory() as folder:
            for name in frame.select(pl.exclude(pl.Array)).columns:
                frame[name].cast(float).to_numpy().tofile(Path(folder) / name)
            script = Path(__file__).with_name("peer.R")
            command = [
                "Rscript",
                script,
                folder,
                self.name.split()[1].partition("::")[0],
                self.code,
            ]
            try:
                done = subprocess.run(command, capture_output=True, timeout=limit + 5, check=True)
            except subprocess.SubprocessError:
                return None
        return tuple(map(float, done.stdout.split()[-2:]))


def _outcome(d, rows=slice(None)):
    return importlib.import_module("survival").r.Surv(d["time"][rows], d["status"][rows])


def _structured(d):
    return np.rec.fromarrays([d["status"] > 0, d["time"]], names="event,time")


def _matrix(d, names=COVARIATES):
    return np.column_stack([d[name] for name in names])


def _first(values):
    return np.ravel(values)[0]


def fit(answer=lambda fit: fit.concordance, scores=("score",), entry=False, **options):
    """PyPI's `survival`, with options whose value is a column where it names one."""

    def job(concordancefit, d):
        survival = importlib.import_module("survival").r
        outcome = survival.Surv(d["entry"], d["time"], d["status"]) if entry else _outcome(d)
        x = d[scores[0]] if len(scores) == 1 else _matrix(d, scores)
        chosen = {name: d.get(value, value) for name, value in options.items()}
        return _first(answer(concordancefit(outcome, x, reverse=True, timefix=False, **chosen)))

    return Python("survival.r.concordancefit", job)


def _loop_over_groups(concordancefit, d):
    order = np.argsort(d["uneven"], kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(d["uneven"][order])) + 1)
    fits = [
        concordancefit(_outcome(d, rows), d["score"][rows], reverse=True, timefix=False)
        for rows in groups
        if len(rows) > 1
    ]
    return np.nanmean([fit.concordance for fit in fits])


def _in_r(options=""):
    code = f"concordancefit(Surv(d$time, d$status), d$score, reverse=TRUE, timefix=FALSE{options})"
    return R("R survival::concordancefit", f"{code}$concordance")


def _score(column, metric, value):
    model = f"list(d${column}), Hist(time, status) ~ 1, d, null.model=FALSE"
    times = HORIZON if metric == "Brier" else f"seq(0.1, 1.9, length.out=10) * {YEAR}"
    code = f"Score({model}, times={times}, metrics='{metric}')${metric}$score${value}[1]"
    return R("R riskRegression::Score", code)


def incidence(time):
    return R("R cmprsk::cuminc", f"tail(cuminc(d${time}, d$cause)[[1]]$est, 1)")


def gray(time):
    return R("R cmprsk::cuminc", f"cuminc(d${time}, d$cause, d$arm)$Tests[1, 1]")


HARRELL = [
    fit(),
    _in_r(),
    Python(
        "lifelines.utils.concordance_index", lambda f, d: f(d["time"], -d["score"], d["status"])
    ),
    Python(
        "sksurv.metrics.concordance_index_censored",
        lambda f, d: f(d["status"] > 0, d["time"], d["score"])[0],
    ),
    Python("fast_cindex.cindex", lambda f, d: f(d["time"], -d["score"], d["status"])),
]
UNO = [
    fit(timewt="S/G"),
    Python(
        "survival.validation.uno_c_index",
        lambda f, d: f(d["time"], d["status"], d["score"]).c_index,
        1e-3,
    ),
    _in_r(", timewt='S/G'"),
]
GROUPED = [Python("survival.r.concordancefit", _loop_over_groups)]
LOG_RANK = [
    Python("survival.r.survdiff", lambda f, d: f(_outcome(d), group=d["arm"]).chisq, 1e-2),
    Python(
        "survival.validation.logrank_test",
        lambda f, d: f(d["time"], d["status"], d["arm"].astype(np.int32), timefix=False).statistic,
        1e-4,
    ),
]
KAPLAN_MEIER = [
    Python("survival.r.survfit", lambda f, d: f(_outcome(d)).surv[10], 1e-4),
    Python(
        "survival.surv_analysis.survfitkm",
        lambda f, d: f(d["time"], d["status"], timefix=False).surv[10],
    ),
]
MEDIAN = [
    Python(KAPLAN_MEIER[1].name, lambda f, d: f(d["time"], d["status"], timefix=False) and 0, None)
]
COX = [
    Python(
        "survival.r.coxph",
        lambda f, d: _first(f(f"Surv(time, status) ~ {' + '.join(COVARIATES)}", d).coefficients),
        1e-5,
    ),
    Python(
        "survival.r.coxph_fit",
        lambda f, d: _first(f(_matrix(d), _outcome(d), resid=False).coefficients),
    ),
]
AALEN = [
    Python("survival.r.aareg", lambda f, d: f("Surv(time, status) ~ score + x2", d) and 0, None)
]
GONEN_HELLER = [
    Python("survival.validation.gonen_heller_concordance", lambda f, d: f(d["score"]) and 0, None)
]
OBRIEN = [R("R survival::survobrien", "nrow(survobrien(Surv(time, status) ~ score, data=d))", None)]
AUC = [
    Python(
        "survival.validation.cumulative_dynamic_auc",
        lambda f, d: f(d["time"], d["status"], d["score"], HORIZONS).auc[0],
        1e-4,
    ),
    Python(
        "sksurv.metrics.cumulative_dynamic_auc",
        lambda f, d: f(_structured(d), _structured(d), d["score"], HORIZONS)[0][0],
        SKSURV_TIES,
    ),
    _score("score", "AUC", "AUC"),
]
ONE_AUC = [
    Python(
        "survival.validation.time_dependent_auc",
        lambda f, d: f(d["time"], d["status"], d["score"], HORIZON).auc,
        None,
    )
]
NEIGHBOURS, PLUG_IN = (
    [
        R(
            "R survivalROC::survivalROC",
            f"survivalROC(d$time, d$status, d$score, {options})$AUC",
            None,
        )
    ]
    for options in (
        f"predict.time={HORIZON}, span=0.25 * nrow(d)^-0.2",
        f"predict.time={HORIZON}, method='KM'",
    )
)
BRIER = [
    Python(
        "survival.validation.brier",
        lambda f, d: f(d["time"], d["status"], [HORIZON], [d["risk"]], timefix=False).brier[0],
    ),
    Python(
        "sksurv.metrics.brier_score",
        lambda f, d: f(_structured(d), _structured(d), 1 - d["risk"], HORIZON)[1][0],
        SKSURV_TIES,
    ),
    _score("risk", "Brier", "Brier"),
]
INTEGRATED_BRIER = [
    Python(
        "sksurv.metrics.integrated_brier_score",
        lambda f, d: f(_structured(d), _structured(d), d["curve"], GRID),
        SKSURV_TIES,
    )
]
_CPH = f"cph(Surv(time, status) ~ {' + '.join(COVARIATES)}, d, x=TRUE, y=TRUE)"
VALIDATE = [R("R rms::validate", f"0.5 + validate({_CPH}, B=200)['Dxy', 'index.orig'] / 2")]
CALIBRATION = [
    Python(
        "survival.validation.calibration_plot",
        lambda f, d: f(d["time"], d["status"], 1 - d["risk"], HORIZON, 10).ici,
        None,
    )
]
NET_BENEFIT = [
    Python(
        "survival.validation.decision_curve_analysis",
        lambda f, d: f(
            d["risk"], d["time"], d["status"], HORIZON, np.arange(1, 100) / 100
        ).net_benefit[0],
        None,
    )
]
