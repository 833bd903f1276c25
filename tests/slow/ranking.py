"""The rank statistics and the Cox model, one risk set at a time.

Options name columns, as in the library. Derivatives in a row's weight are taken by a complex step,
so no variance here shares a formula with the code under test.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special, stats

STEP = 1e-30
COUNTS = ("concordant", "discordant", "tied_score", "tied_time", "tied_both")


def repeated(frame, frequency):
    if frequency is None:
        return frame
    return frame[np.repeat(np.arange(len(frame)), frame[frequency].to_numpy())]


def column(frame, name, default):
    return frame[name].to_numpy() if name else np.full(len(frame), default)


def signs(x):
    return (x[:, None] > x).astype(float) - (x[:, None] < x)


class RiskSet(NamedTuple):
    time: float
    stratum: np.ndarray
    at_risk: np.ndarray
    dead: np.ndarray
    n: float
    d: float
    total: float
    survival: float
    censoring: float
    prentice: float

    def ends_early(self, time):
        return self.d == self.n and (time[self.stratum] > self.time).any()

    def weight(self, name, rho=0, gamma=0):
        n, s, g, total = self.n, self.survival, self.censoring, self.total
        return {
            "n": lambda: n,
            "SG": lambda: total * s * g,
            "S": lambda: total * s,
            "n/G": lambda: n / g,
            "S/G": lambda: total * s / g,
            "n/G2": lambda: n / g**2,
            "I": lambda: 1.0,
            "logrank": lambda: 1.0,
            "gehan": lambda: n,
            "tarone-ware": lambda: n**0.5,
            "peto": lambda: s,
            "prentice": lambda: self.prentice,
            "fleming-harrington": lambda: s**rho * (1 - s) ** gamma,
        }[name]()


def risk_sets(frame, w, strata=None, start=None, tau=None):
    """The risk set of each stratum's event times. Rows without weight are in none."""
    time, event = frame["time"].to_numpy(), frame["status"].to_numpy() == 1
    labels, entry = column(frame, strata, 0), column(frame, start, -np.inf)
    for label in np.unique(labels):
        rows = (labels == label) & (w.real > 0)
        s = g = prentice = 1.0
        for t in np.unique(time[rows]):
            at_risk = rows & (entry < t) & (t <= time)
            dead = at_risk & (time == t) & event
            n, d, spared = w[at_risk].sum(), w[dead].sum(), w[at_risk & ~dead].sum()
            prentice *= 1 - d / (n + 1)
            if dead.any() and (tau is None or t <= tau):
                yield RiskSet(t, rows, at_risk, dead, n, d, w[rows].sum(), s, g, prentice)
            s *= spared / n
            if spared:
                g *= w[at_risk & (time > t)].sum() / spared


def unless_collapsed(sets, weight):
    """A curve that is 0 while events still come is no curve, so it gives no weights."""
    needs_curve = weight in ("S", "n/G", "S/G", "n/G2", "peto", "fleming-harrington")
    return [] if needs_curve and any(at.survival == 0 for at in sets) else sets


def count_pairs(x, w, sets, weight):
    counts = np.zeros(5, w.dtype)
    for at in sets:
        factor, order = at.weight(weight) / at.n, signs(x)
        mass = factor * np.outer(w * at.dead, w * (at.at_risk & ~at.dead))
        tied = factor * np.triu(np.outer(w * at.dead, w * at.dead), 1)
        counts[:3] += mass[order > 0].sum(), mass[order < 0].sum(), mass[order == 0].sum()
        counts[3:] += tied[order != 0].sum(), tied[order == 0].sum()
    return counts


def share_concordant(counts):
    total = counts[:3].sum()
    return (counts[0] + counts[2] / 2) / total if total.real > 0 else np.nan


def nudges(w):
    for row in range(len(w)):
        yield w * (1 + 1j * STEP * (np.arange(len(w)) == row))


def root_sum_of_squares(frame, influence, cluster):
    labels = frame[cluster].to_numpy() if cluster else np.arange(len(frame))
    totals = [influence[labels == label].sum(axis=0) for label in np.unique(labels)]
    return np.sqrt(np.square(totals).sum(axis=0))


def concordance(
    frame,
    score="score",
    weight="n",
    variance="jackknife",
    higher="risk",
    cluster=None,
    case_weight=None,
    frequency=None,
    **layout,
):
    """The result's columns, and the influence of each row once repeats are written out."""
    frame = repeated(frame, frequency)
    x = frame[score].to_numpy() * (1 if higher == "risk" else -1)
    w = column(frame, case_weight, 1.0)
    sets = unless_collapsed(list(risk_sets(frame, w, **layout)), weight)
    counts = count_pairs(x, w, sets, weight)
    estimate = share_concordant(counts)
    result = dict(zip(COUNTS, counts, strict=True), concordance=estimate, se=np.nan)
    result |= {"n": len(frame), "n_events": frame["status"].sum()}
    if np.isnan(estimate):
        return result, np.full(len(frame), np.nan)
    influence = np.empty(len(frame))
    for row, nudged in enumerate(nudges(w)):
        moved = risk_sets(frame, nudged, **layout) if variance == "full" else sets
        influence[row] = share_concordant(count_pairs(x, nudged, moved, weight)).imag / STEP
    result["se"] = root_sum_of_squares(frame, influence, cluster)
    if variance == "score":
        spread = sum(
            at.d * (at.weight(weight) / at.n) ** 2 * np.mean(signs(x[at.at_risk]).sum(axis=1) ** 2)
            for at in sets
        )
        result["se"] = np.sqrt(spread) / (2 * counts[:3].sum())
    return result, influence


def ranks(frame, weight="n", higher="risk", case_weight=None, **layout):
    order = signs(frame["score"].to_numpy() * (1 if higher == "risk" else -1))
    w = column(frame, case_weight, 1.0)
    rows = [
        (
            at.time,
            order[i] @ (w * at.at_risk) / at.n,
            order[i] @ (w * at.stratum) / at.total,
            at.weight(weight),
            w[i],
        )
        for at in risk_sets(frame, w, **layout)
        for i in np.flatnonzero(at.dead)
        if at.weight(weight) > 0
    ]
    names = ("time", "rank", "baseline_rank", "time_weight", "case_weight")
    return pl.DataFrame(rows, schema=dict.fromkeys(names, pl.Float64), orient="row")


def obrien(frame, higher="risk", frequency=None, **layout):
    frame = repeated(frame, frequency)
    x = frame["score"].to_numpy() * (1 if higher == "risk" else -1)
    score = information = 0.0
    for at in risk_sets(frame, np.ones(len(frame)), **layout):
        logits = special.logit((stats.rankdata(x[at.at_risk]) - 0.5) / at.n)
        score += (logits - logits.mean())[at.dead[at.at_risk]].sum()
        information += at.d * logits.var()
    return score**2 / information if information > 1e-20 else np.nan


def rank_test(frame, between, weight, rho=0, gamma=0, frequency=None, **layout):
    frame = repeated(frame, frequency)
    labels = frame[between].to_numpy()
    arms = labels[:, None] == np.unique(labels)
    observed, expected = np.zeros((2, arms.shape[1]))
    covariance = np.zeros((arms.shape[1],) * 2)
    sets = list(risk_sets(frame, np.ones(len(frame)), **layout))
    for at in sets:
        size, shares = at.weight(weight, rho, gamma), arms[at.at_risk].mean(axis=0)
        observed += size * arms[at.dead].sum(axis=0)
        expected += size * at.d * shares
        spread = at.d * (at.n - at.d) / max(at.n - 1, 1)
        covariance += size**2 * spread * (np.diag(shares) - np.outer(shares, shares))
    df, statistic, tempered, under = 0, np.nan, np.nan, 1 - 1e-10
    if covariance.any():
        df, gap = np.linalg.matrix_rank(covariance, rtol=1e-12), observed - expected
        statistic = gap @ np.linalg.pinv(covariance, rtol=1e-12) @ gap
        for arm in np.flatnonzero(
            (observed > expected) & (expected < 0.1 * expected.sum() * under)
        ):
            variance, excess = covariance[arm, arm], observed[arm] - expected[arm]
            if expected[arm] ** 2 < 5 * variance * under:
                count, mean = np.array([observed[arm], expected[arm]]) * expected[arm] / variance
                fair = stats.norm.isf(stats.gamma.cdf(mean, [count, count + 1]).mean())
                gap -= (
                    covariance[arm] / variance * np.clip(excess - fair * variance**0.5, 0, excess)
                )
        tempered = min(statistic, gap @ np.linalg.pinv(covariance, rtol=1e-12) @ gap)
    if not unless_collapsed(sets, weight):
        statistic = tempered = np.nan
    test = {"statistic": statistic, "df": df, "p_value": stats.chi2.sf(tempered, df)}
    return test, {"observed": observed, "expected": expected}


def kaplan_meier(frame, times=None, start=None):
    time, event = frame["time"].to_numpy(), frame["status"].to_numpy() == 1
    sets, rows, before = list(risk_sets(frame, np.ones(len(frame)), start=start)), [], -np.inf
    for t in np.unique(time) if times is None else sorted(times):
        past = [at for at in sets if at.time <= t]
        survival = np.prod([1 - at.d / at.n for at in past])
        if (survival > 0 and t > time.max()) or any(at.ends_early(time) for at in past):
            survival = np.nan
        se = np.nan
        if survival > 0:
            se = survival * np.sqrt(sum(at.d / (at.n * (at.n - at.d)) for at in past))
        left, before = (before < time) & (time <= t), t
        n_risk = ((column(frame, start, -np.inf) < t) & (t <= time)).sum()
        rows.append((t, n_risk, (left & event).sum(), (left & ~event).sum(), survival, se))
    names = ("time", "n_risk", "n_events", "n_censored", "survival", "se")
    return dict(zip(names, np.transpose(rows), strict=True))


def denominators(at, w, ties):
    """Each tied event's mass, and how much of every row is still at risk for it."""
    count = at.dead.sum()
    for turn in range(count):
        gone = turn / count if ties == "efron" else 0
        yield w[at.dead].sum() / count, w * (at.at_risk - gone * at.dead)


def partial_likelihood(x, w, sets, coef, ties, weight):
    predictor, value = x @ coef, 0.0
    gradient, information = np.zeros(len(coef), w.dtype), np.zeros((len(coef),) * 2, w.dtype)
    for at in sets:
        size = at.weight(weight)
        value += size * (w * at.dead) @ predictor
        gradient += size * (w * at.dead) @ x
        for mass, present in denominators(at, w, ties):
            risk = present * np.exp(predictor)
            mean = risk @ x / risk.sum()
            value -= size * mass * np.log(risk.sum())
            gradient -= size * mass * mean
            information += size * mass * ((x - mean).T * risk) @ (x - mean) / risk.sum()
    return value, gradient, information


class Fit(NamedTuple):
    coef: np.ndarray
    covariance: np.ndarray
    log_likelihood: float
    x: np.ndarray
    w: np.ndarray
    sets: list
    ties: str
    weight: str

    def hazard(self, keep):
        """The baseline's cumulative hazard over the risk sets that `keep` accepts."""
        return sum(
            mass / (present @ np.exp(self.x @ self.coef))
            for at in filter(keep, self.sets)
            for mass, present in denominators(at, self.w, self.ties)
        )

    def influence(self):
        model = (self.sets, self.coef, self.ties, self.weight)
        slopes = [partial_likelihood(self.x, w, *model)[1].imag / STEP for w in nudges(self.w)]
        return np.array(slopes) @ self.covariance


def cox(frame, covariates, ties="efron", weight="I", case_weight=None, **layout):
    """None if the likelihood has no single, finite maximum."""
    x, w = frame.select(covariates).to_numpy().astype(float), column(frame, case_weight, 1.0)
    sets, coef = (
        unless_collapsed(list(risk_sets(frame, w, **layout)), weight),
        np.zeros(len(covariates)),
    )
    for _ in range(60):
        value, gradient, information = partial_likelihood(x, w, sets, coef, ties, weight)
        if np.linalg.eigvalsh(information)[0] < 1e-9:
            return None
        step = np.linalg.solve(information, gradient)
        if np.abs(step).max() < 1e-10:
            return Fit(coef + step, np.linalg.inv(information), value, x, w, sets, ties, weight)
        step /= max(1, np.abs(step).max())
        while partial_likelihood(x, w, sets, coef + step, ties, weight)[0] < value - 1e-9:
            step /= 2
        coef = coef + step
    return None


def gonen_heller(x, coef, covariance, smooth):
    """The estimate and its error. Without `smooth`, the kernel's width is taken to 0."""
    n, predictor = len(x), x @ coef
    gaps, pairs, others = predictor[:, None] - predictor, n * (n - 1) / 2, 1 - np.eye(n)
    width = predictor.std(ddof=1) * n ** (-1 / 3) / 2

    def kernel(moved):
        side = special.ndtr(moved / width) if smooth else (np.sign(gaps.round(12)) + 1) / 2
        return others * (side / (1 + np.exp(-moved)) + (1 - side) / (1 + np.exp(moved)))

    excess = others * (kernel(gaps) - kernel(gaps).sum() / (2 * pairs))
    sampling = ((excess.sum(axis=1) ** 2).sum() - (excess**2).sum()) / pairs**2
    slopes = [kernel(gaps + 1j * STEP * (term[:, None] - term)).imag.sum() for term in x.T]
    gradient = np.array(slopes) / (2 * pairs * STEP)
    estimate = (others * special.expit(np.abs(gaps))).sum() / (2 * pairs)
    return estimate, np.sqrt(max(sampling, 0) + gradient @ covariance @ gradient)


def conditional_concordance(frame, higher="risk", case_weight=None, frequency=None, **layout):
    """Pairs weighted by each member's own G. None if the model of censoring has no fit."""
    frame = repeated(frame, frequency)
    flipped = frame.with_columns(
        time=pl.col("time") - pl.col("status") / 2, status=1 - pl.col("status")
    )
    fit = cox(flipped, ["score"], case_weight=case_weight, strata=layout.get("strata"))
    if fit is None:
        return None
    x, counts = frame["score"].to_numpy() * (1 if higher == "risk" else -1), np.zeros(5)
    for at in risk_sets(frame, fit.w, **layout):
        hazard = fit.hazard(lambda u, at=at: u.time < at.time and (u.stratum == at.stratum).all())
        exposure = np.where(at.at_risk, hazard * np.exp(fit.x @ fit.coef), 0)
        counts += count_pairs(x, fit.w * np.exp(exposure), [at], "n")
    return dict(zip(COUNTS, counts, strict=True), concordance=share_concordant(counts))
