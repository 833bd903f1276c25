"""An estimate with its influence. Arithmetic on estimates is the delta method."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from survframe.cached import memoized
from survframe.inference.reasons import Reason, holding, null_where
from survframe.inputs.cohort import Cohort
from survframe.kernels.arrays import NO_FLOATS, Array, Floats, Mask, empty

# Our estimates lie within about 1 of 0, so an error below this is rounding.
_ROUNDING = 1e-14

FEW = 4.5
FEW_SUBJECTS = "the error rests on the equivalent of under five clusters or subjects"
"""Pooling looks for these words in a result, as its counts do not show them."""

Number = Floats | float


class Part(NamedTuple):
    """A slope times an influence: `values` themselves, or a linear function of them.

    Parts that share that function add up their values first, so it runs once.
    """

    slope: Number
    values: Array
    influence_of: Callable[[Array], Floats] | None = None


@dataclass
class Estimate:
    """A value for each group, NaN where it is undefined, and the reasons for that.

    `parts` add up to the influence of each record of `cohort`. With no cohort they are errors from
    independent sources, and with no parts there is no analytic error. `subjects` is how many the
    error rests on, where that can be few. `alone` gives another error, for use outside arithmetic.
    """

    value: Floats
    parts: tuple[Part, ...] | None = None
    cohort: Cohort | None = None
    reasons: tuple[Reason, ...] = ()
    subjects: Floats | None = None
    alone: Callable[[], Floats | None] | None = None
    compared: tuple[Floats, Floats] | None = None

    __array_ufunc__ = None  # An array on the left leaves the arithmetic to us.

    @classmethod
    def lazy(cls, value: Floats, cohort: Cohort, influence: Callable[[], Floats]) -> Self:
        return cls(value, (Part(1.0, NO_FLOATS, lambda _: influence()),), cohort)

    def but(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        changed = object.__new__(type(self))  # Several times as quick as `replace`.
        changed.__dict__ = self.__dict__ | changes
        return changed

    def with_error(self, se: Floats | None) -> Self:
        """The same estimate, with an error in place of its influence."""
        plain = self.but(parts=None if se is None else (Part(1.0, se),), cohort=None, alone=None)
        if se is None or self.cohort is None or not self.cohort.roles.has("cluster"):
            return plain
        return plain.noting_few(has_few_clusters(self.cohort))

    def noting_few(self, few: Mask) -> Self:
        """Note an error that rests on few clusters. The reason for a missing interval says more."""
        assert self.parts is not None
        has_interval = (self.parts[0].values > 0) & (self.subjects is None or self.subjects >= 2)
        return self.noting((few & has_interval, FEW_SUBJECTS))

    def settled(self, *, sample_variance: bool = False) -> Self:
        """The same estimate with its own error, which frees the memory of its influence."""
        return self.with_error(self.error(sample_variance=sample_variance))

    def null_where(self, *reasons: Reason) -> Self:
        """Make it undefined where a reason holds. These reasons go before any that it has."""
        if not (reasons := holding(reasons)):
            return self
        return self.but(value=null_where(reasons, self.value), reasons=reasons + self.reasons)

    def noting(self, *reasons: Reason) -> Self:
        return self.but(reasons=self.reasons + new) if (new := holding(reasons)) else self

    def zero_where(self, chosen: Mask) -> Self:
        """Make a term of a sum exactly 0 for some groups, even if it is undefined there."""
        reasons = holding((holds & ~chosen, text) for holds, text in self.reasons)
        parts = self.parts and tuple(
            x._replace(slope=np.where(chosen, 0.0, x.slope)) for x in self.parts
        )
        return self.but(value=np.where(chosen, 0.0, self.value), parts=parts, reasons=reasons)

    def against(self, reference: Estimate) -> Estimate:
        """The paired difference, which keeps both values."""
        return (self - reference).but(compared=(self.value, reference.value))

    def map(self, value: Floats, slope: Number) -> Estimate:
        """A function of this estimate, given its value and its derivative."""
        return _chain(value, (self, slope))

    def __add__(self, other: Estimate | Number) -> Estimate:
        return _chain(self.value + _value(other), (self, 1.0), (other, 1.0))

    def __sub__(self, other: Estimate | Number) -> Estimate:
        return _chain(self.value - _value(other), (self, 1.0), (other, -1.0))

    def __mul__(self, other: Estimate | Number) -> Estimate:
        return _chain(self.value * _value(other), (self, _value(other)), (other, self.value))

    def __truediv__(self, other: Estimate | Number) -> Estimate:
        ratio = self.value / _value(other)
        return _chain(ratio, (self, 1 / _value(other)), (other, -ratio / _value(other)))

    def __rsub__(self, other: Number) -> Estimate:
        return self.map(other - self.value, -1.0)

    def __pow__(self, power: float) -> Estimate:
        return self.map(self.value**power, power * self.value ** (power - 1))

    __radd__, __rmul__ = __add__, __mul__

    def influence(self) -> Floats:
        """w times the derivative in w, for each record."""
        assert self.cohort is not None
        assert self.parts is not None
        combine = self.cohort.risk_sets.groups.combine
        shared: dict[Callable[[Array], Floats] | None, list[tuple[Number, Array]]] = {}
        for slope, values, influence_of in self.parts:
            shared.setdefault(influence_of, []).append((slope, values))
        terms = shared.pop(None, [])
        for influence_of, parts in shared.items():
            slope, values = parts[0] if len(parts) == 1 else (1.0, combine(parts))
            terms.append((slope, influence_of(values)))  # type: ignore[misc]
        is_whole = len(terms) == 1 and isinstance(terms[0][0], float) and terms[0][0] == 1
        return terms[0][1] if is_whole else combine(terms)

    def error(self, *, sample_variance: bool = False) -> Floats | None:
        """The jackknife error. A `sample_variance` has the divisor K - 1, for K subjects."""
        if self.alone is not None:
            return self.alone()
        if self.parts is None:
            return None
        if self.cohort is None:
            return root(reduce(np.add, [(part.slope * part.values) ** 2 for part in self.parts]))
        variance = variance_of(self.cohort, self.influence())
        return root(variance * _bessel(self.cohort) if sample_variance else variance)


def _value(operand: Estimate | Number) -> Number:
    return operand.value if isinstance(operand, Estimate) else operand


def _chain(value: Floats, *operands: tuple[Estimate | Number, Number]) -> Estimate:
    """The chain rule, given the derivative in each operand."""
    parts: dict[object, Part] = {}
    reasons: tuple[Reason, ...] = ()
    cohort, subjects, is_analytic = None, None, True
    for operand, derivative in operands:
        if not isinstance(operand, Estimate):
            continue
        cohort, is_analytic = operand.cohort, is_analytic and operand.parts is not None
        reasons += operand.reasons
        if operand.subjects is not None:
            subjects = (
                operand.subjects
                if subjects is None or subjects is operand.subjects
                else np.minimum(operand.subjects, subjects)
            )
        for slope, values, influence_of in operand.parts or ():
            key = (id(values), influence_of)
            slope = slope * derivative + parts[key].slope if key in parts else slope * derivative
            parts[key] = Part(slope, values, influence_of)
    return Estimate(
        value,
        tuple(parts.values()) if is_analytic else None,
        cohort,
        reasons and holding(reasons),
        subjects,
    )


def add_up(terms: Iterable[Estimate]) -> Estimate:
    """A sum that holds one influence at a time, however many terms it has."""

    def add(total: Estimate, term: Estimate) -> Estimate:
        total += term
        return total if total.parts is None else total.but(parts=(Part(1.0, total.influence()),))

    return reduce(add, terms)


def side_by_side(points: Sequence[Estimate]) -> Estimate:
    """Estimates that have their errors, as the points of each group in turn."""

    def join(arrays: Iterable[Array]) -> Array:
        return np.stack(list(arrays), axis=1).ravel()

    nowhere = np.zeros(len(points[0].value), bool)
    reasons = [{text: holds for holds, text in holding(point.reasons)} for point in points]
    texts = dict.fromkeys(text for own in reasons for text in own)
    joined = Estimate(
        join(point.value for point in points),
        reasons=tuple((join(own.get(text, nowhere) for own in reasons), text) for text in texts),
        subjects=None if points[0].subjects is None else points[0].subjects.repeat(len(points)),
    )
    errors = [error for point in points if (error := point.error()) is not None]
    return joined.with_error(join(errors) if errors else None)


def root(variance: Floats) -> Floats:
    se = np.sqrt(variance)
    se[se < _ROUNDING] = 0.0
    return se


def variance_of(cohort: Cohort, influence: Floats) -> Floats:
    """Sum the squared influence of each group's subjects, given that of its records."""
    risk_sets, frequency = cohort.risk_sets, cohort.frequency
    if cohort.roles.has("cluster"):
        clusters, by_group = cohort.clusters
        totals = clusters.take(risk_sets.order).sum(influence)
        return by_group.dot(totals, totals)
    if risk_sets.has_late_entry:
        squares = risk_sets.by_row(influence) ** 2
        return cohort.groups.sum(squares / frequency if len(frequency) else squares)
    each = influence / risk_sets.arrange(frequency) if len(frequency) else influence
    return risk_sets.groups.dot(influence, each)


def count_independent(cohort: Cohort) -> Floats:
    """How many clusters each group has, or else rows."""
    return cohort.clusters[1].sizes.astype(float) if cohort.roles.has("cluster") else cohort.n


@memoized
def _bessel(cohort: Cohort) -> Floats:
    count = count_independent(cohort)
    return np.where(count > 1, count / (count - 1), 0.0)


@memoized
def has_few_clusters(cohort: Cohort) -> Mask:
    """Whether, at their sizes, a group's clusters are worth under `FEW` equal ones."""
    if not cohort.roles.has("cluster"):
        return np.zeros(cohort.groups.count, bool)
    clusters, by_group = cohort.clusters
    sizes = clusters.sum(cohort.copies)
    return are_few(by_group.sum(sizes), by_group.dot(sizes, sizes))


def are_few(sizes: Floats, squares: Floats) -> Mask:
    return sizes**2 < FEW * squares


def snap_rounding(shares: Floats) -> Floats:
    """Clear the rounding from shares of 0, a half or 1."""
    gap = np.multiply(shares, 2, out=empty(shares.size).reshape(shares.shape))
    np.abs(np.subtract(gap, np.rint(gap), out=gap), out=gap)
    if not np.count_nonzero(near := gap < 2e-13):
        return shares
    np.copyto(gap, shares)
    gap[near] = np.rint(2 * shares[near]) / 2 + 0.0
    return gap
