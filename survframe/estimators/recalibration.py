"""The observed risk as a smooth function of x, the log of the predicted cumulative hazard."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from survframe.cached import cached
from survframe.estimators.cox_fit import CoxFit
from survframe.estimators.quantiles import at_places
from survframe.estimators.sample import AtHorizon
from survframe.inference.estimate import Estimate, variance_of
from survframe.inference.reasons import Reason, not_followed
from survframe.inputs.cohort import Cohort
from survframe.kernels import recalibration as curves
from survframe.kernels.arrays import Floats, Ints, Mask, Matrix
from survframe.kernels.segments import Segments

_CONSTANT = "the risks do not vary, other than by being 0 or 1"
_DIVERGED = "the spline fit did not converge to finite coefficients"


def log_hazard_of(risk: Floats) -> Floats:
    x = np.negative(risk)
    np.negative(np.log1p(x, out=x), out=x)
    return np.log(x, out=x)


@dataclass(frozen=True, eq=False)
class Recalibration(ABC):
    """A line in x, which gives the slope, and a restricted cubic spline, which gives the curve.

    `x` has a value for each record. One that is infinite has no say, and keeps its risk of 0 or 1.
    """

    at: AtHorizon
    x: Floats
    knots: Matrix

    @classmethod
    def of(cls, at: AtHorizon, x: Floats) -> Self:
        """Fit on an x for each row."""
        cohort = at.sample.cohort
        return cls(at, cohort.risk_sets.arrange(x), _knots(cohort, x))

    @property
    @abstractmethod
    def slope(self) -> Estimate: ...

    @property
    @abstractmethod
    def coef(self) -> Matrix:
        """Each group's coefficients of the spline's three terms."""

    @property
    @abstractmethod
    def reasons(self) -> list[Reason]:
        """Why a group may have no fitted risks."""

    @property
    @abstractmethod
    def lacks_shape(self) -> tuple[Mask, Mask]:
        """The groups with infinite coefficients, and those with one x, fit only their own risks."""

    @abstractmethod
    def influences(self) -> list[Floats]:
        """The influence of the records on each of `coef`."""

    @property
    def groups(self) -> Segments:
        return self.at.sample.risk_sets.groups

    def spline(self, coef: Matrix) -> Floats:
        return curves.spline(self.groups, self.x, self.knots, coef)

    def fitted(self) -> Floats:
        return curves.risks(self.x, self.spline(self.coef))

    def curve(self, points: Segments, x: Floats) -> Estimate:
        """The curve at some x of each group, with its pointwise error."""
        log_hazard = curves.spline(points, x, self.knots, self.coef)
        terms = [curves.spline(points, x, self.knots, unit) for unit in self._units]
        is_infinite, is_constant = map(points.spread, self.lacks_shape)
        observed = Estimate(curves.risks(x, log_hazard)).null_where(
            *((points.spread(holds), text) for holds, text in self.reasons),
            (is_infinite, _DIVERGED),
            (is_constant & (np.abs(terms[1]) > 1e-9), _CONSTANT),
        )
        if not self.at.sample.with_errors:
            return observed
        cohort, influences = self.at.sample.cohort, self.influences()
        variances = [variance_of(cohort, influence) for influence in influences]
        variance = np.zeros(len(x))
        for i, own in enumerate(variances):
            variance += points.broadcast(own) * terms[i] ** 2
            for j in range(i):
                crossed = variance_of(cohort, influences[i] + influences[j]) - own - variances[j]
                variance += points.broadcast(crossed) * terms[i] * terms[j]
        derivative = np.exp(log_hazard - np.exp(log_hazard))
        return observed.with_error(derivative * np.sqrt(np.maximum(variance, 0)))

    @property
    def _units(self) -> list[Matrix]:
        """The coefficients that pick each term."""
        return [np.tile(unit, (self.groups.count, 1)) for unit in np.eye(3)]


class AtTheHorizon(Recalibration):
    """The fit with the least Brier score. It takes only masses, and so serves every design."""

    def _fit(self, start: Matrix, terms: int) -> curves.Fit:
        at = self.at
        return curves.fit(self.groups, self.x, at.is_case, at.mass, self.knots, start, terms)

    @cached
    def _flat(self) -> Matrix:
        """A start that is as good for risks that are far off as for any others."""
        flat, mass = np.zeros((self.groups.count, 3)), self.at.mass
        share = self.groups.dot(mass, self.at.is_case) / self.groups.sum(mass)
        flat[:, 0] = log_hazard_of(np.fmin(np.fmax(share, 1e-9), 1 - 1e-9))
        return flat

    @cached
    def _line(self) -> curves.Fit:
        return self._fit(self._flat, 2)

    @cached
    def _spline(self) -> curves.Fit:
        is_finite = self._line.state == curves.FINITE
        return self._fit(np.where(is_finite[:, None], self._line.coef, self._flat), 3)

    @property
    def slope(self) -> Estimate:
        line, at = self._line, self.at
        slope = Estimate(line.coef[:, 1])
        if at.sample.with_errors:
            slope = self._linearised(line, [1])[0].but(value=slope.value)
        return slope.null_where(
            *at.one_sided,
            (~line.free[:, 1], _CONSTANT),
            (line.state != curves.FINITE, "the best fit is a step, whose slope is infinite"),
        )

    @property
    def coef(self) -> Matrix:
        return self._spline.coef

    @property
    def reasons(self) -> list[Reason]:
        failed = self._spline.state == curves.FAILED
        return [
            *self.at.one_sided,
            (~self._spline.free[:, 0], "every risk is 0 or 1"),
            (failed, _DIVERGED),
        ]

    @property
    def lacks_shape(self) -> tuple[Mask, Mask]:
        return self._spline.state != curves.FINITE, ~self._spline.free[:, 1]

    def influences(self) -> list[Floats]:
        return [term.influence() for term in self._linearised(self._spline, [0, 1, 2])]

    def _linearised(self, fit: curves.Fit, terms: list[int]) -> list[Estimate]:
        """The sandwich: means that are 0 at the fit, and move as these coefficients do."""
        at, free = self.at, fit.free & (fit.state == curves.FINITE)[:, None]
        hessian = np.where(free[:, :, None] & free[:, None], fit.hessian, np.eye(3))
        size = np.where(fit.state == curves.FINITE, at.sample.risk_sets.group_size, np.nan)
        bread = np.linalg.inv(hessian) * free[:, None] * size[:, None, None]
        residuals = curves.residuals(self.spline(fit.coef), at.is_case)
        return [at.mean(self.spline(bread[:, term]) * residuals) for term in terms]


class ByCox(Recalibration):
    """Cox models of the follow-up to the horizon, which take the hazards to be proportional."""

    @cached
    def _rows(self) -> Ints | None:
        """The rows that have a say, unless all do."""
        is_finite = np.isfinite(self.x)
        return None if is_finite.all() else np.unique(self.at.sample.risk_sets.order[is_finite])

    @cached
    def _cohort(self) -> Cohort:
        cohort = self.at.sample.cohort
        return cohort if self._rows is None else cohort.take(self._rows)

    @cached
    def _terms(self) -> Matrix:
        x, risk_sets = self.x, self._cohort.risk_sets
        if self._rows is not None:
            by_row = np.empty(len(self.at.sample.cohort))
            by_row[self.at.sample.risk_sets.order] = x
            x = risk_sets.arrange(by_row[self._rows])
        units = self._units[1:]
        return np.stack([curves.spline(risk_sets.groups, x, self.knots, unit) for unit in units])

    @cached
    def _cut(self) -> Ints:
        return self._cohort.risk_sets.passing(self.at.horizon)

    def _fit(self, terms: int) -> CoxFit:
        counted = self._cohort.risk_sets.before(self._cut).astype(np.float64)
        return CoxFit.of(self._cohort, self._terms[:terms].copy, time_weight=counted)

    @cached
    def _spline(self) -> CoxFit:
        return self._fit(2)

    @cached
    def _unfit(self) -> list[Reason]:
        at = self.at
        return [
            *at.no_cases,
            not_followed(at.sample.cohort, at.horizon),
            (
                self.groups.sum(at.is_case & np.isfinite(self.x)) == 0,
                "all events have risks 0 or 1",
            ),
        ]

    def _on_all_records(self, influence: Floats) -> Floats:
        if self._rows is None:
            return influence
        risk_sets, by_row = self.at.sample.risk_sets, np.zeros(len(self.at.sample.cohort))
        by_row[self._rows] = self._cohort.risk_sets.by_row(influence)
        return risk_sets.arrange(by_row) * (risk_sets.weights > 0)

    @property
    def slope(self) -> Estimate:
        line, cohort = self._fit(1), self.at.sample.cohort
        own = line.estimate(0)
        slope = Estimate.lazy(own.value, cohort, lambda: self._on_all_records(own.influence()))
        is_robust = cohort.roles.has("case_weight") or cohort.roles.has("cluster")
        return slope.but(alone=None if is_robust else own.alone).null_where(
            *self._unfit, line.reason(), (line.aliased[:, 0], _CONSTANT)
        )

    @cached
    def coef(self) -> Matrix:
        fit = self._spline
        intercept = fit.log_hazard_at(self._cut) - (fit.coef * fit.means).sum(axis=1)
        return np.column_stack([intercept, fit.coef])

    @property
    def reasons(self) -> list[Reason]:
        return [*self._unfit, self._spline.reason("the spline fit")]

    @property
    def lacks_shape(self) -> tuple[Mask, Mask]:
        return self._spline.reason()[0], self._spline.aliased[:, 0]

    def influences(self) -> list[Floats]:
        """The baseline moves as Breslow's does, both by itself and with the coefficients."""
        fit, risk_sets = self._spline, self._cohort.risk_sets
        groups, blocks, weights = risk_sets.groups, risk_sets.blocks, risk_sets.weights
        relative = weights * np.exp(fit.predictor())
        at_risk = blocks.strata.cumsum(blocks.records.sum(relative), backward=True)
        is_counted = blocks.is_event & risk_sets.before(self._cut)[blocks.records.starts]
        inverse = np.where(is_counted, 1 / at_risk, 0.0)
        hazard = np.where(fit.reason()[0], np.nan, blocks.strata.dot(blocks.mass, inverse))
        exposed = relative * blocks.records.spread(blocks.strata.cumsum(blocks.mass * inverse**2))
        own = [weights * blocks.records.spread(inverse) - exposed]
        own += [fit.estimate(term).influence() for term in range(2)]
        slopes = [1 / hazard, *(-groups.dot(exposed, term) / hazard for term in self._terms)]
        intercept = groups.combine(zip(slopes, own, strict=True))
        return [self._on_all_records(influence) for influence in (intercept, *own[1:])]


def _knots(cohort: Cohort, x: Floats) -> Matrix:
    """Harrell's: the 10th, 50th and 90th percentiles, or the fifth from each end below 100 rows."""
    groups, counts = cohort.groups, cohort.repeats
    if not (is_finite := np.isfinite(x)).all():
        rows = np.flatnonzero(is_finite)
        x, groups, counts = x[rows], groups.take(rows), counts[rows] if len(counts) else counts
    n = groups.sum(counts).round(6) if len(counts) else groups.segments.sizes
    outer = np.where((n < 100) & (n > 9), 4.0, 0.1 * (n - 1))
    places = np.stack([outer, 0.5 * (n - 1), n - 1 - outer])
    return np.ascontiguousarray(at_places(x, groups, counts, places).T)
