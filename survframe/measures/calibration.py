"""Predicted against observed risk, in bins."""

from dataclasses import dataclass, replace

import numpy as np

from survframe.estimators.early_ends import flag_early_ends, survivors_of
from survframe.estimators.quantiles import positions_of
from survframe.estimators.sample import AtHorizon, Sample
from survframe.estimators.scores import Predictions, Score
from survframe.inference.estimate import Estimate
from survframe.inference.reasons import COLLAPSE, no_rows, not_followed, note
from survframe.inputs.options import whole
from survframe.inputs.roles import ColumnRoles
from survframe.kernels.gather import gather, invert
from survframe.kernels.partition import Partition
from survframe.kernels.segments import Segments
from survframe.kernels.sorting import sort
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
        survivors = survivors_of(
            binned,
            binned.risk_sets.size,
            observed.value,
            lambda rows: Sample(rows).incidence(at.horizon).value,
        )
        # Asking about whole groups costs another sort, and is needless if every bin gets there.
        ended = [] if known.all() else [not_followed(cohort, at.horizon)]
        observed = observed.null_where(*((listing.spread(holds), text) for holds, text in ended))
        weight, gaps = cohort.weight, at.unknown if cohort.roles.has("start") else []
        if gaps:
            weight = at.sample.risk_sets.by_row(at.baseline_weights)
        weighted = risk.values * weight if len(weight) else risk.values
        mean = bins.sum(weighted) / (bins.sum(weight) if len(weight) else binned.n)
        predicted = Estimate(mean).null_where(*((listing.spread(x), text) for x, text in gaps))
        risk_sets = binned.risk_sets
        observed = observed.null_where((risk_sets.collapse < risk_sets.until(at.horizon), COLLAPSE))
        points = {
            "bin": listing.places() + 1,
            "size": binned.n,
            "predicted": predicted.value,
            "observed": flag_early_ends(
                observed.noting(*predicted.reasons), at, listing, ~known, survivors
            ),
        }
        return ResultRows({"note": note(no_rows(cohort))}, listing, points)

    def _bins(self, risk: Score) -> tuple[Partition, Segments]:
        """Cut each group at its quantiles. A risk equal to an edge goes below it."""
        cohort = risk.cohort
        ordering = sort(risk.values, cohort.groups)
        n = cohort.groups.sum(cohort.repeats).round(6) if len(cohort.repeats) else cohort.n
        # More bins than rows would only repeat edges.
        counts = np.minimum(self.bins, n).astype(np.int64)
        tops = Segments.of_sizes(counts)
        group = tops.ids()
        places = np.floor((tops.places() + 1) * tops.spread(n - 1) / tops.spread(counts))
        edges = positions_of(ordering, cohort.repeats, places, group)
        edges[tops.ends[counts > 0] - 1] = ordering.segments.ends[counts > 0] - 1
        bins = Segments(np.unique(np.append(0, ordering.search(ordering.values[edges], group))))
        codes = gather(bins.ids(), invert(ordering.order))
        return Partition(codes, bins.count, len(cohort)), ordering.segments.among(bins.starts)
