"""Literal definitions of the statistics at a horizon, and the checks that their tests share.

Status is 0 for a censoring, 1 for the event and 2 for a competing event. Undefined is None.
"""

import json
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import strategies as st
from scipy.optimize import brentq

from tests.frames import assert_same
from tests.strategies import cohorts

FROM_R = json.loads((Path(__file__).parents[1] / "reference" / "horizon.json").read_text())
COHORT = pl.DataFrame(FROM_R["cohort"]).with_columns(
    weight=(pl.int_range(pl.len()) % 5) / 2,
    count=pl.int_range(pl.len()) * 7 % 4,
    cluster=pl.int_range(pl.len()) % 17,
)
CAUSES = {"event": 1, "competing": 2}

# Cases weigh 1 and 4/3, as G is 3/4 after time 2. They beat 1.5 and 1 of the two controls at 3.
FIVE = pl.DataFrame(
    {
        "time": [1, 2, 3, 4, 5],
        "status": [1, 0, 1, 1, 0],
        "score": [3.0, 5.0, 2.0, 3.0, 1.0],
        "risk": [0.8, 0.5, 0.4, 0.6, 0.2],
        "old": [0.5, 0.5, 0.5, 0.5, 0.2],
    }
)


def _scattered(size, seed):
    rng = np.random.default_rng(seed)
    values = {
        "time": range(1, 9),
        "status": [0, 1, 1],
        "score": np.arange(-4, 9) / 4,
        "other": [-1.5, 0, 0.25, 1],
        "group": list("abc"),
        "stratum": [0, 1],
        "cluster": range(5),
        "weight": [0, 0.5, 1, 2, 3.25],
        "count": range(4),
        "start": range(8),
    }
    frame = pl.DataFrame({name: rng.choice(among, size) for name, among in values.items()})
    return frame.with_columns(pl.col("start") % pl.col("time"))


def tied_cohorts():
    """Two strata, with a competing `cause` and two risks that reach 0 and 1."""
    # Left to Hypothesis, many cohorts are so degenerate that nothing at a horizon is defined.
    scattered = st.builds(_scattered, st.sampled_from([40, 24, 12]), st.integers(0, 10**6))
    return (scattered | cohorts()).map(
        lambda frame: frame.with_columns(
            cause=pl.col("status") * (1 + (pl.col("group") == "c")),
            risk=(pl.col("score") + 1) / 3,
            old=(pl.col("other") + 1.5) / 2.5,
        )
    )


def some_of(*names, **values):
    """Any subset of the options."""
    usual = {
        "case_weight": "weight",
        "frequency": "count",
        "cluster": "cluster",
        "start": "start",
        "higher": "survival",
    }
    given = {name: usual[name] for name in names} | values
    chosen = st.tuples(*(st.booleans() for _ in given))
    return chosen.map(
        lambda flags: {k: v for (k, v), keep in zip(given.items(), flags, strict=True) if keep}
    )


def close(expected, tolerance=1e-9):
    """Like `pytest.approx`, with nulls and text compared exactly."""
    if expected is None or isinstance(expected, str):
        return expected
    if isinstance(expected, list | tuple | np.ndarray):
        return [close(value, tolerance) for value in expected]
    return pytest.approx(expected, rel=tolerance, abs=tolerance)


def assert_columns(result, expected, tolerance=1e-9):
    for name, values in expected.items():
        assert result[name].to_list() == close(np.ravel(values).tolist(), tolerance), name


def assert_identities(surv, method, /, *columns, **options):
    """Groups, row order, missing rows, frequencies and durations change nothing they should not."""

    def call(frame, **more):
        given = options | more

        def at_each(name):
            return dict.fromkeys(given["times"], name) if name in ("risk", "old") else name

        given |= {"risk": at_each(given["risk"])} if "risk" in given else {}
        return getattr(surv(frame), method)("time", "status", *map(at_each, columns), **given)

    groups = {
        "a": COHORT.head(60),
        "b_no_events": COHORT.head(9).with_columns(status=0 * pl.col("status")),
        "c_ends_early": COHORT.filter(pl.col("time") < 4),
        "d_all_missing": COHORT.head(4).with_columns(
            pl.lit(None, pl.Float64).alias(name) for name in ("score", "other", "risk", "old")
        ),
        "e_one_row": COHORT.head(1),
        "f": COHORT.tail(60),
    }
    frame = pl.concat(rows.with_columns(site=pl.lit(site)) for site, rows in groups.items())
    grouped = call(frame.sample(fraction=1, shuffle=True, seed=1), by="site")
    assert grouped["site"].unique(maintain_order=True).to_list() == list(groups)
    for site, rows in groups.items():
        part = grouped.filter(site=site).drop("site")
        assert_columns(part, call(rows).to_dict(as_series=False))
    missing = grouped.filter(site="d_all_missing")
    assert set(missing["n_missing"]) == {4}
    assert missing["note"].null_count() == 0
    assert not any(column.is_nan().any() for column in grouped.select(pl.col(pl.Float64)))

    repeated = COHORT[np.repeat(np.arange(len(COHORT)), COHORT["count"])]
    assert_same(call(COHORT, frequency="count"), call(repeated), 1e-8)

    def in_days(value):
        return [in_days(x) for x in value] if isinstance(value, list) else timedelta(days=value)

    spans = {"times", "tau", "controls_after", "bandwidth"} & options.keys()
    timed = call(
        COHORT.with_columns(time=pl.duration(days="time")),
        **{name: in_days(options[name]) for name in spans},
    )
    assert_same(timed.with_columns(pl.col(pl.Duration).dt.total_days()), call(COHORT))


@dataclass(frozen=True)
class Rows:
    """Rows written out as often as their frequency says, without those of no weight."""

    frame: pl.DataFrame
    time: np.ndarray
    status: np.ndarray
    w: np.ndarray
    cluster: np.ndarray
    start: np.ndarray
    sign: int

    @classmethod
    def of(cls, frame, status="status", **options):
        if "frequency" in options:
            frame = frame[np.repeat(np.arange(len(frame)), frame[options["frequency"]])]
        if "case_weight" in options:
            frame = frame.filter(pl.col(options["case_weight"]) > 0)

        def read(option, default):
            return frame[options[option]].to_numpy() if option in options else default

        n = len(frame)
        return cls(
            frame,
            frame["time"].to_numpy(),
            frame[status].to_numpy(),
            read("case_weight", np.ones(n)),
            read("cluster", np.arange(n)),
            read("start", np.full(n, -1)),
            -1 if options.get("higher") == "survival" else 1,
        )

    def __getitem__(self, name):
        return self.frame[name].to_numpy()

    def score(self, name="score"):
        return self.sign * self[name]

    def only(self, chosen):
        return replace(self, w=self.w * chosen)

    def at_risk(self, u):
        return self.w * ((self.start < u) & (u <= self.time))

    def ending(self, u, *codes):
        return self.w * ((self.time == u) & np.isin(self.status, codes))

    def event_times(self, t=np.inf):
        return np.unique(self.time[(self.status == 1) & (self.time <= t) & (self.w > 0)])

    def mean(self, values):
        return self.w @ values / self.w.sum()

    def passing(self, t):
        return (self.time > t) | ((self.time == t) & (self.status == 0))

    def has_both(self, t, after=None):
        return len(self.event_times(t)) > 0 and self.passing(after or t).any()


def by_stratum(result, frame, status="status", **options):
    """Each row of a result that is grouped by `stratum`, with the rows behind it."""
    for row in result.iter_rows(named=True):
        yield row, Rows.of(frame.filter(stratum=row["stratum"]), status, **options)


def survival(rows, t):
    value = 1.0
    for u in np.unique(rows.time[rows.time <= t]):
        if ended := rows.ending(u, 1, 2).sum():
            value *= 1 - ended / rows.at_risk(u).sum()
    return value


def uncensored(rows, t):
    value = 1.0
    for u in np.unique(rows.time[(rows.time <= t) & (rows.status == 0)]):
        value *= 1 - rows.ending(u, 0).sum() / (rows.at_risk(u) - rows.ending(u, 1, 2)).sum()
    return value


def incidence(rows, t):
    return sum(
        survival(rows, u - 1e-6) * rows.ending(u, 1).sum() / rows.at_risk(u).sum()
        for u in rows.event_times(t)
    )


def wins(x):
    return (x[:, None] > x) + (x[:, None] == x) / 2


def area(x, case, control):
    if min(abs(case.sum()), abs(control.sum())) < 1e-12:
        return None
    return case @ wins(x) @ control / (case.sum() * control.sum())


def cox(rows, x):
    """A function from a time to each row's cumulative hazard, and the slope. Efron's ties."""

    def steps(beta):
        h = np.exp(beta * x)
        for u in rows.event_times():
            dying = rows.ending(u, 1)
            d = np.count_nonzero(dying)
            for k in range(d):
                yield u, dying / d, (rows.at_risk(u) - k / d * dying) * h

    def gradient(beta):
        return sum(share @ x - share.sum() * (h @ x) / h.sum() for _, share, h in steps(beta))

    if not gradient(-40) > 1e-9 > -1e-9 > gradient(40):
        return None, None
    beta = brentq(gradient, -40, 40, xtol=1e-13)
    jumps = [(u, share.sum() / h.sum()) for u, share, h in steps(beta)]
    return lambda t: np.exp(beta * x) * sum(jump * (u <= t) for u, jump in jumps), beta


def aalen(rows, covariates):
    """The cumulative coefficients at each event time until the fit stops."""
    design, total, found = np.column_stack([np.ones(len(rows.w)), *covariates]), 0, {}
    for u in rows.event_times():
        there = rows.time >= u
        root = np.sqrt(rows.w[there])
        x, y = design[there] * root[:, None], (rows.ending(u, 1) > 0)[there] * root
        if there.sum() < 3 * len(covariates) or np.linalg.matrix_rank(x) < x.shape[1]:
            break
        found[u] = total = total + np.linalg.lstsq(x, y)[0]
    return found


def aalen_risk(rows, covariates, t):
    if not (fit := aalen(rows, covariates)):
        return None
    coef = [np.zeros(len(covariates) + 1), *(b for u, b in fit.items() if u <= t)][-1]
    return 1 - np.exp(-coef[0] - coef[1:] @ np.array(covariates))


def masses(rows, t, controls="non_cases", controls_after=None, hazard=None):
    """The IPCW case and control masses. `hazard` is that of censoring, if it has a model."""
    end = controls_after or t
    until = np.minimum(rows.time, end) - 1e-6
    g = np.exp(-hazard(until)) if hazard else np.array([uncensored(rows, u) for u in until])
    control = rows.passing(end)
    if controls == "non_cases":
        control = control | (rows.status == 2)
    return rows.w * ((rows.status == 1) & (rows.time <= t)) / g, rows.w * control / g


def with_censoring(rows, terms, t):
    """Each row's influence on a sum of weighted terms, through G as well."""
    influence = terms.copy()
    for u in np.unique(rows.time[rows.time < t]):
        there, censored = rows.at_risk(u), rows.ending(u, 0)
        later = terms[rows.time > u].sum() / there.sum()
        influence += later * (censored - there * censored.sum() / there.sum())
    return influence


def error(rows, influence):
    totals = np.array([influence[rows.cluster == one].sum() for one in set(rows.cluster)])
    k = len(totals)
    return np.sqrt(totals @ totals * k / (k - 1)) if k > 1 else 0.0


def ipcw_auc(rows, x, t, controls="non_cases", controls_after=None):
    """The estimate and each row's influence on it."""
    if not rows.has_both(t, controls_after):
        return None, None
    a, b = (mass / mass.sum() for mass in masses(rows, t, controls, controls_after))
    auc = area(x, a, b)
    terms = a * (wins(x) @ b - auc) + b * (a @ wins(x) - auc)
    return auc, with_censoring(rows, terms, controls_after or t)


def quantiles(rows, x):
    return wins(x) @ rows.w / rows.w.sum()


def neighbour_risk(rows, x, t, span=None, as_published=False):
    n = len(x)
    half = int(n * (0.25 * n**-0.2 if span is None else span) + 0.5)
    if as_published:
        radius = np.sort(x)[np.minimum((x[:, None] > x).sum(axis=1) + half, n - 1)] - x
        near = np.abs(x[:, None] - x) <= radius[:, None]
    else:
        ranks = n * quantiles(rows, x)
        near = np.abs(ranks[:, None] - ranks) <= half + 1e-9
    risk = {x[i]: 1 - survival(rows.only(near[i]), t) for i in np.unique(x, return_index=True)[1]}
    return np.array([risk[value] for value in x])


def modelled_risk(rows, x, t, risk_model="nne", span=None, as_published=False):
    if risk_model == "nne":
        return neighbour_risk(rows, x, t, span, as_published)
    if risk_model == "cox":
        hazard, _ = cox(rows, x)
        return hazard and 1 - np.exp(-hazard(t))
    risk = aalen_risk(rows, [x], t)
    return risk if as_published or risk is None else risk.clip(0)


def from_risk(method, rows, x, t, risk, as_published=False):
    """The AUC by "vl1", "vl2", "cd2" or "hlp", given each row's risk."""
    if method in ("cd2", "hlp"):
        return area(x, rows.w * risk, rows.w * (1 - risk))
    q = quantiles(rows, x) + as_published / (2 * len(x))
    f = rows.mean(risk) if method == "vl2" else 1 - survival(rows, t)
    return (rows.mean(q * risk) - f**2 / 2) / (f * (1 - f)) if abs(f * (1 - f)) > 1e-12 else None


def cd1(rows, x, t, as_published=False):
    total = 0.0
    for u in rows.event_times(t):
        dying, there = rows.ending(u, 1), rows.at_risk(u)
        hazard, before = dying.sum() / there.sum(), survival(rows, u - 1e-6)
        earlier = rows.w * (rows.status == 1) if as_published else masses(rows, u)[0]
        total += area(x, dying, there - dying) * hazard * (1 - hazard) * before**2
        total -= (area(x, earlier * (rows.time < u), dying) or 0) * hazard * before * (1 - before)
    return total / (survival(rows, t) * (1 - survival(rows, t)))


def roc(x, case, control):
    cuts = [np.inf, *np.unique(x)[::-1]]
    tpr, fpr = ([mass[x >= c].sum() / mass.sum() for c in cuts] for mass in (case, control))
    return np.array(cuts), tpr, fpr


def plug_in_roc(rows, x, t):
    cuts, overall = np.array([np.inf, *np.unique(x)[::-1]]), survival(rows, t)
    share = np.array([rows.mean(x >= c) for c in cuts])
    alive = np.array([survival(rows.only(x >= c), t) for c in cuts])
    return cuts, (1 - alive) * share / (1 - overall), alive * share / overall


def incident_auc(rows, x, u, slope=None, controls_after=None):
    dying, there = rows.ending(u, 1), rows.at_risk(u)
    control = there - dying
    if controls_after is not None:
        control = rows.at_risk(controls_after + 1e-6) + rows.ending(controls_after, 0)
    if slope is None:
        return area(x, dying, control)
    case = there * np.exp(slope * x)
    return area(x, case / case.sum(), control) if there.any() else None


def brier(rows, risk, t):
    """The estimate and each row's influence on it."""
    case, control = masses(rows, t)
    terms = (case * (1 - risk) ** 2 + control * risk**2) / rows.w.sum()
    return terms.sum(), with_censoring(rows, terms, t) - terms.sum() * rows.w / rows.w.sum()


def mean_among(rows, mass, values, t):
    """A mean over the cases or the controls, and each row's influence on it."""
    mean = mass @ values / mass.sum()
    return mean, with_censoring(rows, mass * (values - mean) / mass.sum(), t)


def error_by_derivatives(rows, estimate):
    """The error from each row's w times the numerical derivative in w."""
    nudges = 1 + 1e-6 * np.eye(len(rows.w))
    slopes = (np.array([estimate(rows.only(nudge)) for nudge in nudges]) - estimate(rows)) / 1e-6
    return error(rows, slopes)
