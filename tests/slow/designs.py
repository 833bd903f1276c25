"""Literal definitions under every study design. Weights may be complex, for their derivatives."""

import functools
from dataclasses import dataclass

import numpy as np
import polars as pl


def study(rows=60, seed=0, days=12):
    """Tied times and scores, two causes, late entry for most rows, weights, clusters and strata."""
    random = np.random.default_rng(seed)
    score = random.normal(size=rows).round(1)
    ends = random.exponential([2.5, 1, 2.5], (rows, 3)) * np.exp(np.outer(score, [0, -0.7, 0]))
    time = np.ceil(ends.min(axis=1) * days).astype(np.int64)
    other = (score / 2 + random.normal(size=rows)).round(1)
    return pl.DataFrame(
        {
            "time": time,
            "cause": ends.argmin(axis=1),
            "status": (ends.argmin(axis=1) > 0).astype(np.int64),
            "start": random.integers(0, np.minimum(time, days // 2)) * (random.random(rows) < 0.6),
            "score": score,
            "other": other,
            "risk": (0.9 / (1 + np.exp(0.5 - score))).round(2) + 0.01,
            "old": (0.9 / (1 + np.exp(0.5 - other / 2))).round(2) + 0.01,
            "weight": random.integers(1, 4, rows) * 1.0,
            "family": random.integers(0, rows // 2, rows),
            "stratum": random.integers(0, 2, rows),
        }
    )


@dataclass(frozen=True)
class Study:
    frame: pl.DataFrame
    options: dict

    def column(self, option, default):
        name = self.options.get(option)
        return self.frame[name].to_numpy() if name else np.broadcast_to(default, len(self.frame))

    def __post_init__(self):
        status = "cause" if "competing" in self.options else "status"
        vars(self).update(
            time=self.frame["time"].to_numpy(),
            cause=self.frame[status].to_numpy(),
            start=self.column("start", -1),
            stratum=self.column("strata", 0),
            w=self.column("case_weight", 1.0),
            cluster=self.column("cluster", np.arange(len(self.frame))),
            inverses={},
        )

    def strata(self):
        return [self.stratum == label for label in np.unique(self.stratum)]

    def passing(self, t):
        return (self.start <= t) & ((self.time > t) | ((self.time == t) & (self.cause == 0)))

    def inverse(self, w, own):
        """1 / G before each row's time, and a function that gives it for those who pass a time."""
        if (key := (w.tobytes(), own.tobytes())) not in self.inverses:
            self.inverses[key] = self._inverse(w, own)
        return self.inverses[key]

    def _inverse(self, w, own):
        survival, after, before = 1.0, {}, np.zeros(len(w), w.dtype)
        for u in np.unique(self.time[own]):
            at_risk = w[own & (self.start < u) & (u <= self.time)].sum()
            before[own & (self.time == u)] = w[own].sum() * survival / at_risk
            survival *= 1 - w[own & (self.time == u) & (self.cause > 0)].sum() / at_risk
            after[u] = survival

        def passing(t):
            survival = [1.0, *(s for u, s in after.items() if u <= t)][-1]
            return w[own].sum() * survival / w[own & self.passing(t)].sum()

        if "start" in self.options:
            return before, passing
        if not np.iscomplexobj(w):
            return before, passing

        # Without late entry, errors let log G move as the hazard of censoring does.
        @functools.cache
        def moved(t):
            steps = (
                w[own & (self.time == u) & (self.cause == 0)].sum()
                / w[own & (self.time >= u)].sum()
                for u in after
                if u < t
            )
            return np.exp(1j * np.imag(sum(steps)))

        before, fixed = self.inverse(w.real, own)
        return before * [moved(t) for t in self.time], lambda t: fixed(t) * moved(t)

    def masses(self, w, own, t):
        end = self.options.get("controls_after", t)
        before, passing = self.inverse(w, own)
        case = w * before * (self.cause == 1) * (self.time <= t)
        if not (own & self.passing(end)).any():
            return case, 0 * case
        other = (self.cause == 2) & (self.time <= end) & ("controls" not in self.options)
        return case, w * (before * other + passing(end) * (own & self.passing(end)))

    def score(self, t):
        return self.frame["score"].to_numpy()

    def auc(self, w, t, score=None):
        x = (score or self.score)(t)
        order = (x[:, None] > x) + (x[:, None] == x) / 2
        masses = [self.masses(w, own, t) for own in self.strata()]
        return sum(a @ order @ b for a, b in masses) / sum(a.sum() * b.sum() for a, b in masses)

    def integrated_auc(self, w, times, score=None):
        risks = [sum(self.masses(w, own, t)[0].sum() for own in self.strata()) for t in times]
        return np.diff(risks, prepend=0) @ [self.auc(w, t, score) for t in times] / risks[-1]

    def mean(self, w, t, if_case, if_control):
        case, control = self.masses(w, self.stratum == 0, t)
        return (case @ if_case + control @ if_control) / w.sum()

    def wolbers(self, w, weight, tau, fixed, score=None):
        won = pairs = 0
        for own in self.strata():
            exact = Study(self.frame, {"start": None} | self.options)
            g = exact.inverse(self.w if fixed else w, own)[0] if weight == "S/G" else own * 1.0
            for i in np.flatnonzero(own & (self.cause == 1) & (self.time <= tau)):
                later = own & self.passing(self.time[i]) & (self.start < self.time[i])
                earlier = own & (self.cause == 2) & (self.time <= self.time[i])
                x = (score or self.score)(self.time[i])
                mass = w[i] * g[i] * w * (later * g[i] + earlier * g)
                won, pairs = won + mass @ ((x[i] > x) + (x[i] == x) / 2), pairs + mass.sum()
        return won / pairs

    def judged(self, estimate, sample_variance=True):
        """An estimate and its error, from its derivative in each cluster's weights."""
        labels = np.unique(self.cluster)
        slopes = [estimate(self.w * (1 + 1e-20j * (self.cluster == x))).imag * 1e20 for x in labels]
        factor = len(labels) / (len(labels) - 1) if sample_variance else 1
        return estimate(self.w * 1.0), np.sqrt(np.square(slopes).sum() * factor)
