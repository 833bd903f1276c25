"""Weighted log-rank tests of two or more arms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from survframe.errors import DataError, OptionError
from survframe.estimators.time_weights import TIME_WEIGHTS, check_weights, collapsed, time_weight
from survframe.inference.reasons import no_events, note, null_where
from survframe.inputs.cohort import Cohort
from survframe.inputs.options import flag, number, refuse
from survframe.inputs.risk_sets import RiskSets
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import NO_FLOATS, Floats, Indices, Ints, Matrix
from survframe.kernels.moments import invert
from survframe.kernels.rank_test import compare_arms
from survframe.kernels.records import EVENT
from survframe.kernels.segments import Partition, Segments
from survframe.measures.base import (
    COUNT,
    FLOAT,
    SUMMARY_END,
    TEXT,
    Fields,
    ResultRows,
    Statistic,
    check_name_is_free,
    floats,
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


@dataclass(frozen=True, kw_only=True)
class RankTest(Statistic):
    weight: tuple[str, ...]
    rho: float | None
    gamma: float | None
    tau: Horizon | None
    detail: bool

    def fields(self, roles: ColumnRoles) -> Fields:
        check_weights(self.weight, roles, (*_FAMILIES, *TIME_WEIGHTS))
        flag("detail", self.detail)
        if "fleming-harrington" not in self.weight:
            refuse("without weight='fleming-harrington'", rho=self.rho, gamma=self.gamma)
        elif self.rho is None and self.gamma is None:
            raise OptionError("weight='fleming-harrington' needs `rho`, `gamma` or both.")
        for name, power in (("rho", self.rho), ("gamma", self.gamma)):
            number(name, 0 if power is None else power, 0, np.inf, ends=True)
        test: Fields = {"weight": TEXT, "statistic": FLOAT, "df": COUNT, "p_value": FLOAT}
        if not self.detail:
            return test | SUMMARY_END
        fields, arm = test | floats("observed", "expected") | SUMMARY_END, roles.one("between")
        check_name_is_free(arm, fields)
        return {arm.name: arm} | fields

    def compute(self, cohort: Cohort) -> Sequence[ResultRows]:
        arms, by_group = cohort.beside(lambda: cohort.split("between"))
        risk_sets = cohort.risk_sets
        width = _count_arms(cohort, by_group)
        arm = risk_sets.arrange(arms.codes)
        if by_group.count > 1:
            arm -= risk_sets.groups.spread(by_group.starts.astype(np.int32))
        cut, results = risk_sets.until(self.tau), []
        for weight in self.weight:
            weights = self._weight_of_time(risk_sets, weight)
            observed, expected, statistic, df = _test(risk_sets, arm, width, weights, cut)
            lost = collapsed(risk_sets, _FAMILIES.get(weight, weight), cut)
            statistic = null_where([lost], statistic)
            reasons = (
                *no_events(cohort),
                lost,
                (by_group.sizes < 2, "only one arm"),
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
                results.append(_by_arm(cohort, columns, arms, by_group, observed, expected))
            else:
                results.append(ResultRows(columns))
        return results

    def _weight_of_time(self, risk_sets: RiskSets, name: str) -> Floats:
        if name in ("logrank", "I"):
            return NO_FLOATS
        if name in TIME_WEIGHTS or name == "gehan":
            return time_weight(risk_sets, "n" if name == "gehan" else name)
        if name == "tarone-ware":
            return np.sqrt(risk_sets.at_risk())
        if name == "prentice":
            blocks = risk_sets.blocks
            kept = np.where(blocks.is_event, 1 - blocks.mass / (blocks.at_risk + 1), 1.0)
            return blocks.records.spread(blocks.strata.cumprod(kept))
        survival = risk_sets.survival_before()
        if name == "peto":
            return survival
        weights: Floats = survival ** float(self.rho or 0) * (1 - survival) ** float(
            self.gamma or 0
        )
        return weights


def _count_arms(cohort: Cohort, by_group: Segments) -> int:
    width = int(by_group.sizes.max(initial=1))
    if width > MOST_ARMS or by_group.count * width**2 > MOST_CELLS:
        raise DataError(
            f"{cohort.roles.one('between')} has {width:,} arms in a group. The limits are "
            f"{MOST_ARMS:,} arms, and {MOST_CELLS:,} for groups times arms squared. "
            "For a continuous score, use `concordance` or `obrien_test`."
        )
    return width


def _test(
    risk_sets: RiskSets, arm: Indices, width: int, weights: Floats, cut: Ints
) -> tuple[Matrix, Matrix, Floats, Ints]:
    count = risk_sets.groups.count
    observed, expected, magnitude = np.zeros((3, count, width))
    overlap = np.zeros((count, width * width))
    rows = (risk_sets.run_starts, risk_sets.status, arm, risk_sets.weight, weights)
    compare_arms(*(*risk_sets.layout, cut, *rows, observed, expected, overlap, magnitude))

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
    by_group: Segments,
    observed: Matrix,
    expected: Matrix,
) -> ResultRows:
    exists = np.arange(observed.shape[1]) < by_group.sizes[:, None]
    copies = cohort.frequency if len(cohort.frequency) else np.ones(len(cohort))
    points = {
        cohort.roles.one("between").name: cohort.places(arms.examples),
        "observed": observed[exists],
        "expected": expected[exists],
        "n": arms.sum(copies),
        "n_events": arms.sum(copies * (cohort["status"] == EVENT)),
    }
    return ResultRows(
        {name: columns[name] for name in columns.keys() - points.keys()}, by_group, points
    )
