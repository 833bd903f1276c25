"""The Brier score, and the difference of two."""

from collections.abc import Sequence
from dataclasses import dataclass

from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import Ints
from survframe.statistics import intervals
from survframe.statistics.accuracy.outcomes import Outcomes
from survframe.statistics.accuracy.predicted import (
    OfPredictions,
    named,
)
from survframe.statistics.base import (
    HORIZON_END,
    INTERVAL,
    Fields,
    Piece,
    Reason,
    floats,
    no_rows,
    note,
    unless,
)
from survframe.statistics.horizons import no_cases, nobody_past


def _no_brier(cohort: Cohort, cut: Ints) -> list[Reason]:
    # With a binary outcome nobody is censored, so the score exists even if all are events.
    return [no_rows(cohort), *([nobody_past(cohort, cut)] if cohort.design.has("time") else [])]


@dataclass(frozen=True)
class Brier(OfPredictions):
    ipa_error: bool = False

    def fields(self, design: Design) -> Fields:
        estimates = floats("brier") | INTERVAL | floats("null_brier", "ipa")
        return self.labels(design) | estimates | HORIZON_END

    def judge(self, cohort: Cohort, horizon: Horizon, columns: Sequence[Column]) -> Piece:
        outcomes, timeline = Outcomes.at(cohort, horizon), cohort.weighted.timeline
        loss, reasons = outcomes.mean(outcomes.loss(columns[0])), _no_brier(cohort, outcomes.cut)
        brier, se = unless(reasons, loss.value), outcomes.weights.error(loss.influence)
        risk = unless(reasons, timeline.groups.sum(outcomes.case) / timeline.size)
        no_skill = [no_cases(cohort, outcomes.cut), nobody_past(cohort, outcomes.cut)]
        null, few = risk * (1 - risk), outcomes.sides.few
        ipa = unless(no_skill, 1 - brier / null)
        result = {
            "brier": brier,
            **intervals.on_logit_scale(brier, se, self.conf_level, few),
            **outcomes.sides.counts,
            "null_brier": null,
            "ipa": ipa,
            "note": note(
                *reasons, *no_skill, intervals.too_few(few), *intervals.no_interval(brier, se)
            ),
        }
        if self.ipa_error:
            slope = timeline.groups.broadcast((1 - ipa) * (1 - 2 * risk))
            influence = slope * outcomes.mean(outcomes.case).influence - loss.influence
            interval = intervals.plain(
                ipa, outcomes.weights.error(influence) / null, self.conf_level, few
            )
            return Piece(result | named("ipa", ipa, interval))
        return Piece(result)


@dataclass(frozen=True)
class BrierDifference(OfPredictions):
    def fields(self, design: Design) -> Fields:
        estimates = floats("brier", "reference_brier", "difference") | INTERVAL | floats("p_value")
        return self.labels(design) | estimates | HORIZON_END

    def judge(self, cohort: Cohort, horizon: Horizon, columns: Sequence[Column]) -> Piece:
        outcomes, timeline = Outcomes.at(cohort, horizon), cohort.weighted.timeline
        losses, reasons = [outcomes.loss(x) for x in columns], _no_brier(cohort, outcomes.cut)
        brier, reference = (unless(reasons, timeline.groups.sum(x) / timeline.size) for x in losses)
        se = outcomes.weights.error(outcomes.mean(losses[0] - losses[1]).influence)
        few = outcomes.sides.few
        return Piece(
            {
                **outcomes.sides.counts,
                "brier": brier,
                "reference_brier": reference,
                **intervals.contrast(brier - reference, unless(reasons, se), self.conf_level, few),
                "note": note(*reasons, intervals.too_few(few), intervals.no_spread(se)),
            }
        )
