"""Weighted log-rank tests of two or more arms, and Gray's test under competing risks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from survframe.errors import DataError, OptionError
from survframe.estimators.time_weights import TIME_WEIGHTS, check_weights, collapsed, time_weight
from survframe.inference.reasons import Reason, no_events, note, null_where
from survframe.inputs.cohort import Cohort
from survframe.inputs.options import choice, flag, number, refuse
from survframe.inputs.risk_sets import RiskSets
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import NO_FLOATS, Floats, Ints, Matrix
from survframe.kernels.moments import invert
from survframe.kernels.partition import Partition
from survframe.kernels.rank_test import compare_arms, compare_incidences
from survframe.kernels.records import EVENT
from survframe.kernels.segments import Segments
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
MOST_GRAY_STEPS = 100_000_000_000
# An arm is thin if it expects fewer events than this, and less than this share of them all.
# Small counts can be exactly at those limits, where rounding must not decide.
_THIN_EVENTS, _THIN_SHARE = 5 - 1e-9, 0.1 - 1e-11
# Each named test, and the weight of concordance that is made of the same curves.
_FAMILIES = {
    "logrank": "I",
    "gehan": "n",
    "peto": "S",
    "prentice": "n",
    "tarone-ware": "n",
    "fleming-harrington": "S",
}


class ArmSums(NamedTuple):
    """For each group: each arm's events, each pair's share of the variance, and their scale."""

    observed: Matrix
    expected: Matrix
    overlap: Matrix
    magnitude: Matrix

    @classmethod
    def zeros(cls, groups: int, arms: int) -> Self:
        return cls(*(np.zeros((groups, width)) for width in (arms, arms, arms**2, arms)))

    @property
    def covariance(self) -> Floats:
        arms = self.observed.shape[1]
        diagonal, shared = np.arange(arms), self.overlap.reshape(-1, arms, arms)
        covariance: Floats = -(shared + shared.transpose(0, 2, 1))
        covariance[:, diagonal, diagonal] = 0
        covariance[:, diagonal, diagonal] = -covariance.sum(axis=2)
        return covariance


@dataclass(frozen=True, kw_only=True)
class RankTest(Statistic):
    weight: tuple[str, ...]
    rho: float | None
    gamma: float | None
    tau: Horizon | None
    detail: bool

    def fields(self, roles: ColumnRoles) -> Fields:
        if roles.coding.has_competing:
            self._check_gray(roles)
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

    def _check_gray(self, roles: ColumnRoles) -> None:
        why = "with `competing`, as Gray's test is not defined for it"
        refuse(why, start=roles.has("start"), gamma=self.gamma)
        for name in self.weight:
            hint = " With `competing`, the test is Gray's, which has no other weights."
            choice("weight", name, ("logrank", "fleming-harrington"), hint)

    def compute(self, cohort: Cohort) -> Sequence[ResultRows]:
        arms, by_group = cohort.beside(lambda: cohort.split("between"), is_scan=True)
        risk_sets = cohort.risk_sets
        width = count_arms(cohort, by_group)
        arm = risk_sets.arrange(arms.codes)
        if by_group.count > 1:
            arm -= risk_sets.groups.spread(by_group.starts.astype(np.int32))
        cut, results = risk_sets.until(self.tau), []
        records = (risk_sets.run_starts, risk_sets.status, arm, risk_sets.weight)
        rows = (*risk_sets.layout, cut, *records)
        for weight in self.weight:
            sums = ArmSums.zeros(by_group.count, width)
            if cohort.roles.coding.has_competing:
                rho = 0.0 if weight == "logrank" else float(self.rho or 0)
                compare_incidences(*rows, rho, *sums[:3])
                lost = _no_variance(sums.covariance)
            else:
                compare_arms(*rows, self.weight_of_time(risk_sets, weight), *sums)
                lost = collapsed(risk_sets, _FAMILIES.get(weight, weight), cut)
            results.append(self.conclude(cohort, (arms, by_group), weight, sums, lost))
        return results

    def conclude(
        self,
        cohort: Cohort,
        arms: tuple[Partition, Segments],
        weight: str,
        sums: ArmSums,
        *lost: Reason,
    ) -> ResultRows:
        observed, expected, _, magnitude = sums
        statistic, df = _test(observed - expected, covariance := sums.covariance, magnitude)
        statistic = null_where(lost, statistic)
        tempered = _tempered(statistic, observed, expected, covariance, magnitude)
        reasons = (
            *no_events(cohort),
            *lost,
            (arms[1].sizes < 2, "only one arm"),
            (df == 0, "no event that counts has two arms at risk"),
        )
        columns: dict[str, object] = {
            "weight": weight,
            "statistic": statistic,
            "df": df,
            "p_value": special.chdtrc(df, tempered),
            **cohort.counts,
            "note": note(*reasons),
        }
        return (
            _by_arm(cohort, columns, *arms, observed, expected)
            if self.detail
            else ResultRows(columns)
        )

    def weight_of_time(self, risk_sets: RiskSets, name: str) -> Floats:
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


def count_arms(cohort: Cohort, by_group: Segments) -> int:
    width = int(by_group.sizes.max(initial=1))
    if width > MOST_ARMS or by_group.count * width**2 > MOST_CELLS:
        raise DataError(
            f"{cohort.roles.one('between')} has {width:,} arms in a group. The limits are "
            f"{MOST_ARMS:,} arms, and {MOST_CELLS:,} for groups times arms squared. "
            "For a continuous score, use `concordance` or `obrien_test`."
        )
    if cohort.roles.coding.has_competing and len(cohort) * width**2 > MOST_GRAY_STEPS:
        times = len(cohort.risk_sets.event_starts())
        if times * width**2 > MOST_GRAY_STEPS:
            raise DataError(
                f"{cohort.roles.one('between')} has {width:,} arms, and there are {times:,} times "
                f"of events. Gray's test takes at most {MOST_GRAY_STEPS:,} for those times arms "
                "squared. Merge arms, or round the times."
            )
    return width


def _no_variance(covariance: Floats) -> Reason:
    """Gray's estimate can be infinite or, with ties, negative."""
    is_finite = np.isfinite(covariance)
    spectrum = np.linalg.eigvalsh(np.where(is_finite, covariance, 0.0))
    fails = ~is_finite.all(axis=(1, 2)) | (spectrum[:, 0] < -1e-9 * spectrum[:, -1])
    return fails, "Gray's variance is undefined, as nearly all at risk have the event"


def _test(scores: Matrix, covariance: Floats, magnitude: Matrix) -> tuple[Floats, Ints]:
    # The arms' scores add up to 0, so one is left out: the largest, which would swamp the rest.
    floor = 1e-11 * magnitude
    floor[np.arange(len(floor)), covariance.diagonal(0, 1, 2).argmax(axis=1)] = np.inf
    inverse = invert(covariance, floor)
    df = np.count_nonzero(inverse.diagonal(0, 1, 2), axis=1)
    statistic = np.einsum("gi,gij,gj->g", scores, inverse, scores)
    return np.where(df > 0, statistic, np.nan), df


def _tempered(
    statistic: Floats, observed: Matrix, expected: Matrix, covariance: Floats, magnitude: Matrix
) -> Floats:
    """The statistic with each thin arm's excess cut to the normal score of its Poisson mid-p."""
    scores, variance = observed - expected, covariance.diagonal(0, 1, 2)
    thin = (scores > 0) & (expected < _THIN_SHARE * expected.sum(axis=1, keepdims=True))
    if not np.count_nonzero(thin := thin & (expected**2 < _THIN_EVENTS * variance)):
        return statistic
    # In units that make the variance equal the mean, weighted events are like a count.
    count, mean = (x[thin] * expected[thin] / variance[thin] for x in (observed, expected))
    tail = (special.gammainc(count, mean) + special.gammainc(count + 1, mean)) / 2
    fair = np.clip(-special.ndtri(tail) * np.sqrt(variance[thin]), 0, scores[thin])
    excess = np.zeros_like(scores)
    excess[thin] = np.nan_to_num((scores[thin] - fair) / variance[thin])
    scores -= np.einsum("gij,gj->gi", covariance, excess)
    return np.minimum(statistic, _test(scores, covariance, magnitude)[0])


def _by_arm(
    cohort: Cohort,
    columns: dict[str, object],
    arms: Partition,
    by_group: Segments,
    observed: Matrix,
    expected: Matrix,
) -> ResultRows:
    exists = np.arange(observed.shape[1]) < by_group.sizes[:, None]
    copies = cohort.copies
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
