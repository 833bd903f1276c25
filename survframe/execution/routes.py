"""The statistics that can run in pieces, and the steps that each takes."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import pyarrow as pa

from survframe.execution import arms, bands, bins
from survframe.execution.conclusion import Concluded, conclude
from survframe.execution.influences import add_up_subjects, scan_slabs
from survframe.execution.job import Job, rows_of, targets
from survframe.execution.messages import Inbox, Message, Step
from survframe.execution.query import Query
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column, is_text
from survframe.measures.auc import Auc
from survframe.measures.brier import Brier
from survframe.measures.calibration import Calibration
from survframe.measures.concordance import Concordance
from survframe.measures.kaplan_meier import CumulativeIncidence, KaplanMeier
from survframe.measures.measure import Measure
from survframe.measures.rank_test import RankTest

_MOST_TARGETS_WITH_BY = 4
"""Each has its own shuffles, which are wasted if no group turns out to be huge."""


def _send_rows(job: Job, cohort: Cohort) -> Iterator[Message]:
    return job.to_slabs(route_of(job.query).steps[0], rows_of(cohort, job.target))


class Route(NamedTuple):
    """`start` sends the rows that a piece has read to the first step, which also gets the job."""

    steps: tuple[Step, ...]
    start: Callable[[Job, Cohort], Iterator[Message]] = _send_rows
    conclude: Callable[[Job, Inbox], Concluded] = conclude


_OF_PAIRS = Route((bands.pair_slabs, bands.scan_bands, bands.find_influences, add_up_subjects))
_ROUTES: dict[type, Route] = {
    **dict.fromkeys((Concordance, Auc), _OF_PAIRS),
    **dict.fromkeys(
        (Brier, KaplanMeier, CumulativeIncidence), Route((scan_slabs, add_up_subjects))
    ),
    RankTest: Route((arms.follow_curves, arms.score_arms), arms.send_arms, arms.conclude_test),
    Calibration: Route(
        (bins.weigh_bands, bins.find_bins, bins.scan_bins, add_up_subjects),
        bins.send_risks,
        bins.conclude_bins,
    ),
}


def route_of(query: Query) -> Route:
    return _ROUTES[type(query.statistic)]


def can_cut(query: Query) -> bool:
    statistic, roles = query.statistic, query.roles
    if type(statistic) not in _ROUTES or roles.has("strata") or roles.has("start"):
        return False
    if roles.has("by") and len(targets(query)) > _MOST_TARGETS_WITH_BY:
        return False
    if isinstance(statistic, RankTest):
        return not roles.coding.has_competing
    if not isinstance(statistic, Measure):
        return bool(statistic.times)  # A whole curve is as long as the distinct times.
    if isinstance(statistic, Concordance) and (
        statistic.variance != "jackknife" or roles.coding.has_competing
    ):
        return False
    return (
        all(one.is_analytic for one in statistic.each())
        and not getattr(statistic, "controls_after", None)
        and getattr(statistic, "bins", 0) <= bins.MOST_BINS
        and (
            not roles.curves or (isinstance(statistic, Brier | Calibration) and query.takes_counts)
        )
        and all(map(_reads_alike, roles["score"] + roles["reference"]))
    )


def _reads_alike(score: Column) -> bool:
    """Whether the number that a score is read as does not depend on the other rows."""
    kind = score.type
    return kind == score.value_type and not (is_text(kind) or kind in (pa.null(), pa.uint64()))
