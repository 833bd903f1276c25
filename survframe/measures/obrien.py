"""O'Brien's test of a score."""

import numpy as np
from scipy import special

from survframe.estimators.sample import Sample
from survframe.estimators.scores import Predictions
from survframe.inference.reasons import no_events, note, null_where
from survframe.kernels.logit_ranks import logit_moments
from survframe.kernels.records import EVENT
from survframe.measures.base import Fields, floats
from survframe.measures.measure import Judged, Measure
from survframe.measures.ranks import scaled_ranks


class OBrienTest(Measure[Sample]):
    def outputs(self) -> Fields:
        return floats("statistic", "p_value")

    def judge(self, sample: Sample, prediction: Predictions) -> Judged:
        ranks, risk_sets = prediction.score.ranks, sample.risk_sets
        sums = np.zeros((2, risk_sets.strata.count))
        rows = (risk_sets.run_starts, risk_sets.status, ranks.rank, ranks.levels, risk_sets.weight)
        logit_moments(risk_sets.strata.offsets, *rows, sums[0], sums[1])
        expected, variance = map(risk_sets.strata_by_group.sum, sums)
        events, share = scaled_ranks(risk_sets, ranks, risk_sets.status == EVENT)
        logits = np.log(share / (1 - share))
        observed = risk_sets.groups.among(events.astype(np.int64)).dot(
            logits, risk_sets.weights[events]
        )
        reasons = [
            *no_events(sample.cohort),
            (variance <= 0, "the score does not vary in any risk set"),
        ]
        statistic = null_where(reasons, (observed - expected) ** 2 / variance)
        return {
            "statistic": statistic,
            "p_value": special.chdtrc(1, statistic),
            "note": note(*reasons),
        }
