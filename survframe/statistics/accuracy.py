"""The Brier score and reclassification: means over cases and controls, weighted for censoring."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.inputs.options import number
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import Floats, Ints
from survframe.statistics import intervals
from survframe.statistics.base import (
    INTERVAL,
    SUMMARY_END,
    Fields,
    Piece,
    Reason,
    floats,
    no_rows,
    note,
    unless,
)
from survframe.statistics.horizons import no_cases, nobody_past, undefined_at
from survframe.statistics.masses import Ipcw
from survframe.statistics.predicted import OfPredictions, as_precise_as, named, with_interval


class Mean(NamedTuple):
    value: Floats
    influence: Floats


@dataclass(frozen=True)
class _Outcomes:
    """Each entry's mass as a case and as a control at a horizon."""

    weights: Ipcw
    cut: Ints
    case: Floats
    control: Floats

    @classmethod
    def at(cls, cohort: Cohort, horizon: Horizon) -> Self:
        weights, timeline = Ipcw(cohort.weighted), cohort.weighted.timeline
        cut = timeline.cut(horizon.through)
        return cls(weights, cut, *weights.masses(cut, cut).write(timeline.groups))

    def read(self, column: Column) -> Floats:
        return self.weights.cohort.timeline.arrange(self.weights.cohort[column])

    def loss(self, column: Column) -> Floats:
        risk = self.read(column)
        loss: Floats = self.case * (1 - risk) ** 2 + self.control * risk**2
        return loss

    def mean(self, terms: Floats) -> Mean:
        """The mean over everyone of terms that carry their masses."""
        timeline = self.weights.cohort.timeline
        groups, weight = timeline.groups, timeline.weight
        terms = terms / groups.broadcast(timeline.size)
        mean = groups.sum(terms)
        influence = self.weights.influence(terms, mean, self.cut)
        influence -= groups.broadcast(mean / timeline.size) * (weight if len(weight) else 1.0)
        return Mean(mean, influence)

    def mean_among(self, mass: Floats, values: Floats) -> Mean:
        """The mean of values among the cases or the controls."""
        groups = self.weights.cohort.timeline.groups
        total = groups.sum(mass)
        mean = groups.dot(mass, values) / total
        terms = mass * (values - groups.broadcast(mean)) / groups.broadcast(total)
        return Mean(mean, self.weights.influence(terms, np.zeros(groups.count), self.cut))


def _no_brier(cohort: Cohort, cut: Ints) -> list[Reason]:
    # With a binary outcome nobody is censored, so the score exists even if all are events.
    return [no_rows(cohort), *([nobody_past(cohort, cut)] if cohort.design.has("time") else [])]


@dataclass(frozen=True)
class Brier(OfPredictions):
    ipa_error: bool = False

    def fields(self, design: Design) -> Fields:
        estimates = floats("brier") | INTERVAL | floats("null_brier", "ipa")
        return self.labels(design) | estimates | SUMMARY_END

    def judge(self, cohort: Cohort, horizon: Horizon, columns: Sequence[Column]) -> Piece:
        outcomes, timeline = _Outcomes.at(cohort, horizon), cohort.weighted.timeline
        loss, reasons = outcomes.mean(outcomes.loss(columns[0])), _no_brier(cohort, outcomes.cut)
        brier, se = unless(reasons, loss.value), outcomes.weights.error(loss.influence)
        risk = unless(reasons, timeline.groups.sum(outcomes.case) / timeline.size)
        no_skill = [no_cases(cohort, outcomes.cut), nobody_past(cohort, outcomes.cut)]
        null = risk * (1 - risk)
        ipa = unless(no_skill, 1 - brier / null)
        result = {
            "brier": brier,
            **intervals.on_logit_scale(brier, se, self.conf_level),
            "null_brier": null,
            "ipa": ipa,
            "note": note(*reasons, *no_skill, *intervals.no_interval(brier, se)),
        }
        if self.ipa_error:
            slope = timeline.groups.broadcast((1 - ipa) * (1 - 2 * risk))
            influence = slope * outcomes.mean(outcomes.case).influence - loss.influence
            interval = intervals.plain(
                ipa, outcomes.weights.error(influence) / null, self.conf_level
            )
            return Piece(result | named("ipa", ipa, interval))
        return Piece(result)


@dataclass(frozen=True)
class BrierDifference(OfPredictions):
    def fields(self, design: Design) -> Fields:
        estimates = floats("brier", "reference_brier", "difference") | INTERVAL | floats("p_value")
        return self.labels(design) | estimates | SUMMARY_END

    def judge(self, cohort: Cohort, horizon: Horizon, columns: Sequence[Column]) -> Piece:
        outcomes, timeline = _Outcomes.at(cohort, horizon), cohort.weighted.timeline
        losses, reasons = [outcomes.loss(x) for x in columns], _no_brier(cohort, outcomes.cut)
        brier, reference = (unless(reasons, timeline.groups.sum(x) / timeline.size) for x in losses)
        se = outcomes.weights.error(outcomes.mean(losses[0] - losses[1]).influence)
        return Piece(
            {
                "brier": brier,
                "reference_brier": reference,
                **intervals.contrast(brier - reference, unless(reasons, se), self.conf_level),
                "note": note(*reasons, intervals.no_spread(se)),
            }
        )


@dataclass(frozen=True)
class Reclassification(OfPredictions):
    cuts: tuple[float, ...] = ()

    def fields(self, design: Design) -> Fields:
        for cut in self.cuts:
            number("cuts", cut, 0, 1)
        names = ("nri", "nri_cases", "nri_controls", "idi")
        estimates = floats(*(column for name in names for column in with_interval(name)))
        return self.labels(design) | estimates | SUMMARY_END

    def judge(self, cohort: Cohort, horizon: Horizon, columns: Sequence[Column]) -> Piece:
        outcomes = _Outcomes.at(cohort, horizon)
        new, old = (outcomes.read(column) for column in columns)
        gain = new - old
        moves = np.sign(gain)
        if self.cuts:
            cuts = np.unique(np.array(self.cuts, float))
            classes = [
                np.searchsorted(as_precise_as(column, cuts), risk, "right")
                for column, risk in zip(columns, (new, old), strict=True)
            ]
            moves = np.sign(classes[0] - classes[1]).astype(float)
        cases, controls = (
            outcomes.mean_among(outcomes.case, moves),
            outcomes.mean_among(outcomes.control, -moves),
        )
        gains = (
            outcomes.mean_among(outcomes.case, gain),
            outcomes.mean_among(outcomes.control, -gain),
        )
        parts = {
            "nri": (cases, controls),
            "nri_cases": (cases,),
            "nri_controls": (controls,),
            "idi": gains,
        }

        reasons, lacking = undefined_at(cohort, outcomes.cut), []
        result: dict[str, object] = {}
        for name, means in parts.items():
            value, influence = (np.add.reduce(x) for x in zip(*means, strict=True))
            value, se = unless(reasons, value), outcomes.weights.error(influence)
            result |= named(name, value, intervals.plain(value, se, self.conf_level))
            lacking.append(intervals.no_spread(se))
        return Piece(result | {"note": note(*reasons, *lacking)})
