"""The Brier score."""

from survframe.estimators.sample import AtHorizon
from survframe.estimators.scores import Predictions
from survframe.measures.base import Fields, floats, with_interval
from survframe.measures.measure import AtHorizons, Judged


class Brier(AtHorizons):
    main = "brier"

    def outputs(self) -> Fields:
        return with_interval("brier", main=True) | floats("null_brier") | with_interval("ipa")

    def judge(self, at: AtHorizon, prediction: Predictions) -> Judged:
        brier = at.mean((at.is_case - prediction.risk_at(at.horizon)) ** 2)
        null = at.null_loss
        ipa = (1 - brier / null).null_where(*at.one_sided)
        return {"brier": brier, "null_brier": null.value, "ipa": ipa}
