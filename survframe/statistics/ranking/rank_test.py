"""Weighted log-rank tests of two or more arms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from survframe.errors import DataError, OptionError
from survframe.inputs.cohort import Cohort
from survframe.inputs.design import Design
from survframe.inputs.options import flag, number, refuse
from survframe.inputs.time import Time
from survframe.inputs.timeline import Timeline
from survframe.kernels.arrays import NO_FLOATS, Floats, Indices, Ints, Matrix
from survframe.kernels.moments import invert
from survframe.kernels.rank_test import compare_arms
from survframe.kernels.risk_sets import EVENT
from survframe.kernels.segments import Partition, Segments
from survframe.kernels.threads import both
from survframe.statistics.base import (
    COUNT,
    FLOAT,
    SUMMARY_END,
    TEXT,
    Fields,
    Piece,
    Statistic,
    check_name_is_free,
    floats,
    no_events,
    note,
    unless,
)
from survframe.statistics.weights import (
    TIME_WEIGHTS,
    check_tau,
    check_weights,
    collapsed,
    cut_at_tau,
    time_weight,
)

MOST_ARMS = 2_000
MOST_CELLS = 200_000_000
# Each named test, and the weight of concordance that is made of the same curves.
_FAMILIES = {
    "logrank": "I",
    "gehan": "n",
    "peto": "S",
    "prentice": "n",
    "tarone-ware": "n",
    "fleming-harrington": "S",
}


@dataclass(frozen=True)
class RankTest(Statistic):
    weights: tuple[str, ...]
    rho: float | None
    gamma: float | None
    tau: Time | None
    detail: bool

    def fields(self, design: Design) -> Fields:
        check_weights(self.weights, design, (*_FAMILIES, *TIME_WEIGHTS))
        check_tau(design, self.tau)
        flag("detail", self.detail)
        if "fleming-harrington" not in self.weights:
            refuse("without weight='fleming-harrington'", rho=self.rho, gamma=self.gamma)
        elif self.rho is None and self.gamma is None:
            raise OptionError("weight='fleming-harrington' needs `rho`, `gamma` or both.")
        for name, power in (("rho", self.rho), ("gamma", self.gamma)):
            number(name, 0 if power is None else power, 0, np.inf, ends=True)
        test: Fields = {"weight": TEXT, "statistic": FLOAT, "df": COUNT, "p_value": FLOAT}
        if not self.detail:
            return test | SUMMARY_END
        fields, arm = test | floats("observed", "expected") | SUMMARY_END, design.one("between")
        check_name_is_free(arm, fields)
        return {arm.name: arm} | fields

    def compute(self, cohort: Cohort) -> Sequence[Piece]:
        timeline, split = both(
            lambda: cohort.timeline, lambda: cohort.split("between"), len(cohort) // 10
        )
        arms, nesting = split
        width = _count_arms(cohort, nesting)
        arm = timeline.arrange(arms.codes)
        if nesting.count > 1:
            arm -= timeline.groups.spread(nesting.starts.astype(np.int32))
        cut, pieces = cut_at_tau(cohort, self.tau), []
        for weight in self.weights:
            weights = self._weight_of_time(timeline, weight)
            observed, expected, statistic, df = _test(timeline, arm, width, weights, cut)
            lost = collapsed(timeline, _FAMILIES.get(weight, weight), cut)
            statistic = unless([lost], statistic)
            reasons = (
                *no_events(cohort),
                lost,
                (nesting.sizes < 2, "only one arm"),
                (df == 0, "no event that counts has two arms at risk"),
            )
            columns: dict[str, object] = {
                "weight": weight,
                "statistic": statistic,
                "df": df,
                "p_value": special.chdtrc(df, statistic),
                **cohort.counts,
                "note": note(*reasons),
            }
            if self.detail:
                pieces.append(_by_arm(cohort, columns, arms, nesting, observed, expected))
            else:
                pieces.append(Piece(columns))
        return pieces

    def _weight_of_time(self, timeline: Timeline, name: str) -> Floats:
        if name in ("logrank", "I"):
            return NO_FLOATS
        if name in TIME_WEIGHTS or name == "gehan":
            return time_weight(timeline, "n" if name == "gehan" else name)
        if name == "tarone-ware":
            return np.sqrt(timeline.at_risk())
        if name == "prentice":
            blocks = timeline.blocks
            kept = np.where(blocks.is_event, 1 - blocks.mass / (blocks.at_risk + 1), 1.0)
            return blocks.entries.spread(blocks.strata.cumprod(kept))
        survival = timeline.survival_before()
        if name == "peto":
            return survival
        weights: Floats = survival ** float(self.rho or 0) * (1 - survival) ** float(
            self.gamma or 0
        )
        return weights


def _count_arms(cohort: Cohort, nesting: Segments) -> int:
    width = int(nesting.sizes.max(initial=1))
    if width > MOST_ARMS or nesting.count * width**2 > MOST_CELLS:
        raise DataError(
            f"{cohort.design.one('between')} has {width:,} arms in a group. The limits are "
            f"{MOST_ARMS:,} arms, and {MOST_CELLS:,} for groups times arms squared. "
            "For a continuous score, use `concordance` or `obrien_test`."
        )
    return width


def _test(
    timeline: Timeline, arm: Indices, width: int, weights: Floats, cut: Ints
) -> tuple[Matrix, Matrix, Floats, Ints]:
    count = timeline.groups.count
    observed, expected, magnitude = np.zeros((3, count, width))
    overlap = np.zeros((count, width * width))
    layout = (timeline.groups.offsets, timeline.nesting.offsets, timeline.strata.offsets, cut)
    rows = (timeline.marks, timeline.status, arm, timeline.weight, weights)
    compare_arms(*(*layout, *rows, observed, expected, overlap, magnitude))

    diagonal = np.arange(width)
    shared = overlap.reshape(count, width, width)
    covariance = -(shared + shared.transpose(0, 2, 1))
    covariance[:, diagonal, diagonal] = 0
    covariance[:, diagonal, diagonal] = variances = -covariance.sum(axis=2)
    # The arms' scores add up to 0, so one is left out: the largest, which would swamp the rest.
    floor = 1e-11 * magnitude
    floor[np.arange(count), variances.argmax(axis=1)] = np.inf
    inverse, scores = invert(covariance, floor), observed - expected
    df = np.count_nonzero(inverse[:, diagonal, diagonal], axis=1)
    statistic = np.einsum("gi,gij,gj->g", scores, inverse, scores)
    return observed, expected, np.where(df > 0, statistic, np.nan), df


def _by_arm(
    cohort: Cohort,
    columns: dict[str, object],
    arms: Partition,
    nesting: Segments,
    observed: Matrix,
    expected: Matrix,
) -> Piece:
    exists = np.arange(observed.shape[1]) < nesting.sizes[:, None]
    copies = cohort.frequency if len(cohort.frequency) else np.ones(len(cohort))
    points = {
        cohort.design.one("between").name: cohort.places(arms.examples),
        "observed": observed[exists],
        "expected": expected[exists],
        "n": arms.sum(copies),
        "n_events": arms.sum(copies * (cohort["status"] == EVENT)),
    }
    return Piece({name: columns[name] for name in columns.keys() - points.keys()}, nesting, points)
