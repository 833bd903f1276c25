"""Every method and costly option, with the peers that do the same job."""

from dataclasses import dataclass, field

from benchmarks import peers
from benchmarks.data import COVARIATES, GRID, HORIZON, HORIZONS, MOST_CURVES, YEAR
from survframe import Curve


@dataclass(frozen=True)
class Case:
    """`answer` is the column and row of the number that peers must agree with."""

    method: str
    columns: tuple = ("score",)
    options: dict = field(default_factory=dict)
    peers: list = field(default_factory=list)
    answer: tuple = ("concordance", 0)
    most_rows: int = 10**9
    outcome: tuple = ("time", "status")

    def __call__(self, frame, **more):
        method = getattr(frame.surv, self.method)
        return method(*self.outcome, *self.columns, **self.options, **more)


AT = {"times": HORIZON}
CAUSES = {"event": 1, "competing": 2}
RISK, RISKS, PAIR = ("risk",), ("risk", "old_risk"), ("score", "other")


def concordance(rivals, **options):
    return Case("concordance", options=options, peers=rivals)


def auc(rivals=(), **options):
    return Case("auc", options=AT | options, peers=list(rivals), answer=("auc", 0))


def incidence(time, **options):
    rivals = [] if options else [peers.incidence(time)]
    answer = ("incidence", -1)
    return Case(
        "cumulative_incidence", (), CAUSES | options, rivals, answer, outcome=(time, "cause")
    )


def of_curves(method, rivals=(), **options):
    curves = (Curve("curve", GRID), Curve("old_curve", GRID))[: 1 + method.startswith("compare")]
    return Case(method, curves, options, list(rivals), (method, 0), MOST_CURVES)


def gray(time):
    rivals = [peers.gray(time)]
    return Case("rank_test", ("arm",), CAUSES, rivals, ("statistic", 0), outcome=(time, "cause"))


CASES = {
    "concordance": concordance(peers.HARRELL),
    'weight="S/G"': concordance(peers.UNO, weight="S/G"),
    "strata": concordance([peers.fit(strata="stratum")], strata="stratum"),
    "cluster": concordance([peers.fit(cluster="subject")], cluster="subject"),
    "start": concordance([peers.fit(entry=True)], start="entry", cluster=False),
    "case_weight": concordance([peers.fit(weights="sampling")], case_weight="sampling"),
    'variance="full"': concordance([], weight="S/G", variance="full"),
    'censoring="cox"': concordance([], weight="S/G", censoring="cox"),
    "Wolbers' C": Case(
        "concordance", options=CAUSES | {"weight": "S/G"}, outcome=("time", "cause")
    ),
    "100 scores": Case(
        "concordance",
        ((COVARIATES * 17)[:100],),
        {},
        [peers.fit(scores=(COVARIATES * 17)[:100])],
        most_rows=10**6,
    ),
    "compare_concordance": Case("compare_concordance", PAIR, {}, [peers.fit(scores=PAIR)]),
    "with_influence": Case("with_influence", peers=[peers.fit(influence=1)], answer=None),
    "ranks": Case("ranks", peers=[peers.fit(ranks=True)], answer=None),
    "time_weights": Case("time_weights", (), {"weight": "S/G"}),
    "gonen_heller": Case("gonen_heller", peers=peers.GONEN_HELLER),
    "royston_d": Case("royston_d"),
    "kaplan_meier": Case("kaplan_meier", (), {}, peers.KAPLAN_MEIER, ("survival", 10)),
    "median_survival": Case("median_survival", (), {}, peers.MEDIAN),
    "rank_test": Case("rank_test", ("arm",), {}, peers.LOG_RANK, ("statistic", 0)),
    "cumulative_incidence": incidence("time"),
    "cumulative_incidence, whole days": incidence("day"),
    "cumulative_incidence, every design": incidence(
        "time", start="entry", cluster="subject", case_weight="sampling"
    ),
    "Gray's test": gray("time"),
    "Gray's test, whole days": gray("day"),
    "obrien_test": Case("obrien_test", peers=peers.OBRIEN),
    "cox, 6 terms": Case("cox", (COVARIATES,), {}, peers.COX, ("coef", 0)),
    "with_risk, 6 terms": Case("with_risk", (COVARIATES,), AT | {"name": "new"}, peers.COX, None),
    "with_risk, 5 folds": Case("with_risk", (COVARIATES,), AT | {"name": "new", "folds": 5}),
    "with_risk, competing": Case(
        "with_risk", (COVARIATES,), AT | CAUSES | {"name": "new"}, outcome=("time", "cause")
    ),
    "validate, 6 terms": Case(
        "validate", (COVARIATES,), AT, peers.VALIDATE, ("apparent", 0), most_rows=10**4
    ),
    "aalen, 2 terms": Case("aalen", (["score", "x2"],), {}, peers.AALEN),
    "auc": auc(peers.ONE_AUC),
    "auc, 10 horizons": auc(peers.AUC, times=HORIZONS),
    "auc, whole curve": auc(times=None),
    'auc, "vl2" by Cox': auc(method="vl2", risk_model="cox"),
    'auc, "cd1"': auc(method="cd1"),
    'auc, "hlp"': auc(peers.NEIGHBOURS, method="hlp"),
    'auc, "hlp_km"': auc(peers.PLUG_IN, method="hlp_km"),
    "bootstrap, 20 draws": Case(
        "integrated_auc", options={"tau": YEAR, "n_boot": 20}, most_rows=10**6
    ),
    "roc": Case("roc", options=AT),
    "compare_auc": Case("compare_auc", PAIR, AT),
    "integrated_auc": Case("integrated_auc", options={"tau": YEAR}),
    "classification": Case("classification", options=AT | {"thresholds": 0.5}),
    "classification, 3 top shares": Case("classification", options=AT | {"top": [0.01, 0.05, 0.2]}),
    "incident_auc": Case("incident_auc"),
    "predictiveness": Case("predictiveness", options=AT),
    "explained_variation": Case("explained_variation", options=AT),
    "calibration": Case("calibration", RISK, AT, peers.CALIBRATION),
    "calibration_curve": Case("calibration_curve", RISK, AT),
    "calibration_summary": Case("calibration_summary", RISK, AT),
    "brier": Case("brier", RISK, AT, peers.BRIER, ("brier", 0)),
    "compare_brier": Case("compare_brier", RISKS, AT),
    "Antolini's C, 100 times": of_curves("concordance"),
    "integrated_auc, 100 times": of_curves("integrated_auc", tau=GRID[-1]),
    "compare_integrated_auc, 100 times": of_curves("compare_integrated_auc", tau=GRID[-1]),
    "integrated_brier, 100 times": of_curves(
        "integrated_brier", peers.INTEGRATED_BRIER, times=GRID
    ),
    "integrated_brier, exact": of_curves("integrated_brier", tau=GRID[-1]),
    "compare_integrated_brier, exact": of_curves("compare_integrated_brier", tau=GRID[-1]),
    "d_calibration, 100 times": of_curves("d_calibration"),
    "reclassification": Case("reclassification", RISKS, AT),
    "net_benefit": Case("net_benefit", RISK, AT, peers.NET_BENEFIT),
    "report": Case("report", options=AT | {"risk": "risk"}),
}
