"""The area under the ROC curve of any case and control masses."""

from dataclasses import replace

import numpy as np

from survframe.cached import memoized
from survframe.estimators.censoring import Masses
from survframe.estimators.sample import AtHorizon, Sample
from survframe.estimators.scores import Score
from survframe.inference.estimate import Estimate, snap_rounding
from survframe.inputs.distinct import DistinctScores
from survframe.kernels import mann_whitney
from survframe.kernels.arrays import NO_FLOATS, Floats, Matrix, empty
from survframe.kernels.gather import gather
from survframe.kernels.segments import Segments


def area_of_masses(parts: Segments, case: Floats, control: Floats) -> Floats:
    """The area for masses that are added up by distinct score."""
    masses = Masses(case, control, NO_FLOATS, np.zeros(parts.count), parts.ends, parts.ends)
    alone, order = np.ones(parts.total + 1, np.int8), np.arange(parts.total, dtype=np.int32)
    wins, cases, controls = np.zeros((3, parts.count))
    mann_whitney.count_wins(parts.offsets, alone, order, *masses, wins, cases, controls, NO_FLOATS)
    return snap_rounding(wins / (cases * controls))


def ipcw_area(at: AtHorizon, score: Score) -> Estimate:
    """The share in order of the pairs of a case and a control, within strata."""
    (wins, cases, controls), placements = count_wins(at, score, place=at.sample.with_errors)
    by_group = at.sample.risk_sets.strata_by_group
    pairs = by_group.sum(np.where(at.followed, cases * controls, 0.0))
    area, influence = (
        snap_rounding(by_group.sum(np.where(at.followed, wins, 0.0)) / pairs),
        NO_FLOATS,
    )
    if at.sample.with_errors:
        scale, slabs = by_group.spread(1 / pairs) * at.followed, at.sample.risk_sets.slabs
        centres = (slabs.each(by_group.spread(area)), slabs.each(cases), slabs.each(controls))
        mann_whitney.centre_placements(
            slabs.offsets, *at.masses.for_each(slabs), *centres, slabs.each(scale), placements
        )
        # One thread finds the influence, so another is free to count the subjects.
        influence, _ = at.sample.cohort.side_by_side(
            lambda: at.influence_of_sum(placements, NO_FLOATS, out=placements),
            lambda: (at.subjects, at.one_sided),
        )
    return at.estimate(area, influence)


def count_wins(at: AtHorizon, score: Score, *, place: bool) -> tuple[Matrix, Floats]:
    """Each stratum's wins, cases and controls. If asked, each record's placement too."""
    distinct, cases, competing, late = _by_score(
        score, at.sample.given is not None, at.counts_competing
    )
    strata = at.sample.risk_sets.strata
    if at.masses.late is not at.sample.risk_sets.weight:
        late = gather(at.masses.late, distinct.order)
    slabs, placements = distinct.slabs, empty(strata.total * place)
    masses = at.masses._replace(case=cases, control=competing, late=late).for_each(slabs)
    sums = np.zeros((3, slabs.count))
    if not slabs.are_whole:
        mann_whitney.sum_masses(slabs.offsets, distinct.order, *masses, sums[1], sums[2])
        sums[1:] = slabs.carried(sums[1]), slabs.carried(sums[2])
    mann_whitney.count_wins(
        slabs.offsets,
        distinct.run_starts,
        distinct.order,
        *masses,
        sums[0],
        sums[1],
        sums[2],
        placements,
    )
    if slabs.are_whole:
        return sums, placements
    by_stratum = slabs.by_segment
    return np.stack([by_stratum.sum(sums[0]), *sums[1:, by_stratum.ends - 1]]), placements


@memoized
def _by_score(
    score: Score, is_given: bool, competing: bool
) -> tuple[DistinctScores, Floats, Floats, Floats]:
    """The masses that all horizons share, in the order of the score."""
    sample = Sample(score.cohort, score if is_given else None)
    distinct, censoring = score.sort(meanwhile=lambda: sample.censoring.cases), sample.censoring
    # Only the order is needed, and the masses can take the room of the sorted scores.
    distinct = DistinctScores(replace(distinct.ordering, values=NO_FLOATS))
    masses = (
        censoring.cases,
        censoring.competing if competing else NO_FLOATS,
        censoring.risk_sets.weight,
    )
    return distinct, *(gather(x, distinct.order) if len(x) else x for x in masses)  # type: ignore[return-value]
