"""Predicted against observed risk, in bins."""

from dataclasses import dataclass, replace

import numpy as np

from survframe.estimators.sample import AtHorizon, Sample
from survframe.estimators.scores import Predictions, Score
from survframe.inference.reasons import no_rows, not_followed, note
from survframe.inputs.distinct import DistinctScores
from survframe.inputs.options import whole
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.gather import gather, invert
from survframe.kernels.segments import Partition, Segments
from survframe.measures.base import COUNT, CURVE_END, FLOAT, Fields, ResultRows, with_interval
from survframe.measures.measure import AtHorizons, Judged


@dataclass(frozen=True, kw_only=True)
class Calibration(AtHorizons):
    main = "observed"
    ending = CURVE_END

    bins: int = 10

    def check(self, roles: ColumnRoles) -> None:
        whole("bins", self.bins, 1, 1_000_000)

    def outputs(self) -> Fields:
        return {"bin": COUNT, "size": COUNT, "predicted": FLOAT} | with_interval(
            "observed", main=True
        )

    def judge(self, at: AtHorizon, prediction: Predictions) -> Judged:
        cohort, risk = at.sample.cohort, prediction.score_at(at.horizon)
        bins, listing = self._bins(risk)
        self.refuse_large(bins.count)
        binned = replace(cohort, groups=bins)
        observed, known = Sample(binned).incidence(at.horizon), binned.risk_sets.knows(at.horizon)
        # Asking about whole groups costs another sort, and is needless if every bin gets there.
        ended = [] if known.all() else [not_followed(cohort, at.horizon)]
        observed = observed.null_where(*((listing.spread(holds), text) for holds, text in ended))
        kept = ~known, "the bin's follow-up ends before the horizon, and its last risk is kept"
        weighted = risk.values * cohort.weight if len(cohort.weight) else risk.values
        points = {
            "bin": listing.places() + 1,
            "size": binned.n,
            "predicted": bins.sum(weighted) / binned.risk_sets.size,
            "observed": observed.noting(kept),
        }
        return ResultRows({"note": note(no_rows(cohort))}, listing, points)

    def _bins(self, risk: Score) -> tuple[Partition, Segments]:
        """Cut each group at its quantiles. A risk equal to an edge goes below it."""
        cohort = risk.cohort
        levels, n = DistinctScores.of(risk.values, cohort.groups), cohort.n
        parts = levels.parts
        # More bins than rows would only repeat edges.
        counts = np.minimum(self.bins, n).astype(np.int64)
        tops = Segments.of_sizes(counts)
        group = tops.ids()
        places = np.floor((tops.places() + 1) * tops.spread(n - 1) / tops.spread(counts))
        rising = parts.cumsum(levels.mass(cohort.frequency))
        last_levels = np.unique(levels.search(rising, places, group))
        bins = Segments(levels.rows.offsets[np.append(0, last_levels + 1)])
        codes = gather(bins.ids(), invert(levels.order))
        return Partition(codes, bins.count, len(cohort)), parts.among(last_levels)
