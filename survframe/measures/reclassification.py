"""The net reclassification and integrated discrimination improvements."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survframe.estimators.sample import AtHorizon
from survframe.estimators.scores import Predictions
from survframe.inputs.options import number
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.arrays import Array, Floats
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
        at, (new, old) = settings[0], predictions
        new_risk, old_risk = new.risk_at(at.horizon), old.risk_at(at.horizon)
        gain = new_risk - old_risk
        move = np.sign(self._classes(at, new, new_risk) - self._classes(at, old, old_risk))
        cases, controls = at.among_cases(move), 0 - at.among_controls(move)
        idi = at.among_cases(gain) - at.among_controls(gain)
        return {"nri": cases + controls, "nri_cases": cases, "nri_controls": controls, "idi": idi}

    def _classes(self, at: AtHorizon, prediction: Predictions, risk: Floats) -> Array:
        """Without cuts, each risk is a class of its own."""
        cuts = prediction.score_at(at.horizon).as_precise(np.unique(np.array(self.cuts, float)))
        return cuts.searchsorted(risk, "right") if self.cuts else risk
