"""The net reclassification and integrated discrimination improvements."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survframe.estimators.sample import AtHorizon
from survframe.estimators.scores import Predictions, Score
from survframe.inputs.options import number
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.arrays import Indices
from survframe.kernels.windows import count_reached
from survframe.measures.base import Fields, with_interval
from survframe.measures.measure import AtHorizons, Judged


@dataclass(frozen=True, kw_only=True)
class Reclassification(AtHorizons):
    cuts: tuple[float, ...] = ()

    def check(self, roles: ColumnRoles) -> None:
        for cut in self.cuts:
            number("cuts", cut, 0, 1)

    def outputs(self) -> Fields:
        return (
            with_interval("nri")
            | with_interval("nri_cases")
            | with_interval("nri_controls")
            | with_interval("idi")
        )

    def compare(self, settings: Sequence[AtHorizon], predictions: Sequence[Predictions]) -> Judged:
        at, arrange = settings[0], settings[0].sample.risk_sets.arrange
        new, old = (prediction.score_at(at.horizon) for prediction in predictions)
        gain = arrange(np.subtract(new.values, old.values, dtype=np.float64))
        # Without cuts, each risk is a class of its own.
        move = np.sign(arrange(self._classes(new) - self._classes(old)) if self.cuts else gain)
        cases, controls = at.among_cases(move), at.among_controls(-move)
        idi = at.among_cases(gain) - at.among_controls(gain)
        return {"nri": cases + controls, "nri_cases": cases, "nri_controls": controls, "idi": idi}

    def _classes(self, risk: Score) -> Indices:
        cuts = risk.as_precise(np.unique(np.array(self.cuts, float)))
        return count_reached(risk.values.astype(np.float64, copy=False), cuts)
