"""The Aalen-Johansen curve and Gray's test, straight from their definitions."""

import numpy as np


def curves(frame, weight, start):
    """The times of exit, and survival and incidence at each. Status 1 is the event."""
    time, status = frame["time"].to_numpy(), frame["status"].to_numpy()
    times, survival, incidence, rows = np.unique(time), 1.0, 0.0, []
    for u in times:
        n = weight[(start < u) & (u <= time)].sum()
        incidence = incidence + survival * weight[(time == u) & (status == 1)].sum() / n
        stays = (start < u) & ((u < time) | ((u == time) & (status == 0)))
        survival = survival * weight[stays].sum() / n
        rows.append((survival, incidence))
    return times, *np.array(rows).T


def curve(frame, name, case_weight=None, cluster=None, start=None):
    """The error is from the derivative in each unit's log weight, by a complex step."""
    weight = frame[case_weight].to_numpy() if case_weight else np.ones(len(frame))
    unit = frame[cluster].to_numpy() if cluster else np.arange(len(frame))
    entry = frame[start].to_numpy() if start else np.zeros(len(frame))
    times, survival, incidence = curves(frame, weight, entry)
    column = 1 if name == "survival" else 2
    influence = [
        curves(frame, weight * (1 + 1e-20j * (unit == one)), entry)[column].imag * 1e20
        for one in np.unique(unit)
    ]
    se = np.linalg.norm(influence, axis=0)
    lost = (survival == 0) & (survival[:-1] == 0).any()
    return {
        "time": times,
        "n_risk": [((entry < u) & (u <= frame["time"].to_numpy())).sum() for u in times],
        name: np.where(lost, np.nan, survival if name == "survival" else incidence),
        "se": np.where(lost | ((survival == 0) & (name == "survival")), np.nan, se),
    }


def gray(frame, arms, rho, tau):
    """The scores of one stratum's arms, and their covariance."""
    time, status, arm = (frame[name].to_numpy() for name in ("time", "status", "group"))
    member, count = arm == np.array(arms)[:, None], len(arms)
    survival, incidence, pooled = np.ones(count), np.zeros(count), 0.0
    scores, later, exits = np.zeros(count), [], []
    for u in np.unique(time[time <= tau]):
        n, d1, d2 = (
            (member & rows).sum(axis=1)
            for rows in (time >= u, (time == u) & (status == 1), (time == u) & (status == 2))
        )
        h = np.where(n > 0, n / survival, 0)
        exposed, step = h * (1 - incidence), d1.sum() / h.sum()
        factor = max(1 - pooled, 0) ** rho
        scores += factor * (d1 - d1.sum() * exposed / exposed.sum())
        e = factor * (np.diag(h) - np.outer(h, h / h.sum()))
        matters = step and np.count_nonzero(n) > 1
        later.append(e * step / np.round(1 - pooled, 13) if matters else 0 * e)
        after = survival * (1 - (d1 + d2) / np.maximum(n, 1))
        for r in np.flatnonzero(n) if np.count_nonzero(n) > 1 else ():
            ties = 1 - (d1.sum() - 1) / (h.sum() * survival[r] - 1) if d1.sum() > 1 else 1
            other_ties = 1 - (d2[r] - 1) / (n[r] - 1) if d2[r] > 1 else 1
            q = (1 - pooled - step) / after[r] if after[r] else 0
            noise = step / h[r] * ties, d2[r] / h[r] ** 2 * other_ties
            exits.append((len(later), r, e[:, r], q, *noise))
        incidence += survival * d1 / np.maximum(n, 1)
        survival, pooled = after, pooled + step
    covariance = np.zeros((count, count))
    for place, r, e, q, of_events, of_others in exits:
        c = sum((x[:, r] for x in later[place:]), np.zeros(count))
        a = e + (1 - q) * c
        covariance += of_events * np.outer(a, a) + of_others * q**2 * np.outer(c, c)
    return scores, covariance
