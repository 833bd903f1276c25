"""The net reclassification and integrated discrimination improvements."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.inputs.options import number
from survframe.inputs.time import Horizon
from survframe.statistics import intervals
from survframe.statistics.accuracy.outcomes import Outcomes
from survframe.statistics.accuracy.predicted import (
    OfPredictions,
    as_precise_as,
    named,
    with_interval,
)
from survframe.statistics.base import (
    HORIZON_END,
    Fields,
    Piece,
    floats,
    note,
    unless,
)
from survframe.statistics.horizons import undefined_at


@dataclass(frozen=True)
class Reclassification(OfPredictions):
    cuts: tuple[float, ...] = ()

    def fields(self, design: Design) -> Fields:
        for cut in self.cuts:
            number("cuts", cut, 0, 1)
        names = ("nri", "nri_cases", "nri_controls", "idi")
        estimates = floats(*(column for name in names for column in with_interval(name)))
        return self.labels(design) | estimates | HORIZON_END

    def judge(self, cohort: Cohort, horizon: Horizon, columns: Sequence[Column]) -> Piece:
        outcomes = Outcomes.at(cohort, horizon)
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

        reasons, lacking = (
            undefined_at(cohort, outcomes.cut),
            [intervals.too_few(outcomes.sides.few)],
        )
        result: dict[str, object] = {**outcomes.sides.counts}
        for name, means in parts.items():
            value, influence = (np.add.reduce(x) for x in zip(*means, strict=True))
            value, se = unless(reasons, value), outcomes.weights.error(influence)
            result |= named(
                name, value, intervals.plain(value, se, self.conf_level, outcomes.sides.few)
            )
            lacking.append(intervals.no_spread(se))
        return Piece(result | {"note": note(*reasons, *lacking)})
