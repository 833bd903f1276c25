"""The bootstrap and cross-validation. The replicates or folds of a batch are more groups."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from survframe.errors import DataError
from survframe.inference.estimate import root
from survframe.inference.reasons import Reason
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.lists import Lists
from survframe.kernels.arrays import Array, Floats, Ints, zeros
from survframe.kernels.partition import Partition
from survframe.kernels.resampling import draw
from survframe.kernels.segments import Segments
from survframe.kernels.sorting import cross, factorize, nest, refine, sort
from survframe.kernels.threads import in_parallel

MOST_REPLICATES = 1_000_000
MOST_DRAWS = 20_000_000_000
MOST_REFITTED = 2_000_000_000
_MOST_BIAS = 0.02
_COARSE = (
    "so many rows are identical that folds which keep them together would bias the result, so "
    "give `folds` a column of random labels, with one row a subject"
)
_ROWS_IN_A_BATCH = 100_000
_BATCHES_IN_A_STEP = 8
_SECONDS_BEFORE_PROGRESS = 3


def bootstrap[T](
    cohort: Cohort,
    columns: Sequence[Column],
    statistic: Callable[[Cohort], T],
    n_boot: int,
    seed: int,
) -> Iterator[T]:
    """A statistic of each batch of replicates. `columns` are those that it reads."""
    population = _Population.of(cohort, columns)
    if (draws := population.copies.sum() * n_boot) > MOST_DRAWS:
        raise DataError(
            f"The bootstrap would draw {draws:,.0f} rows; the limit is {MOST_DRAWS:,}. "
            "Lower `n_boot`, or use a sample of the rows."
        )
    seeds = np.random.SeedSequence(int(seed)).generate_state(n_boot, np.uint64).view(np.int64)
    size = max(1, _ROWS_IN_A_BATCH // max(len(cohort), 1))

    def run(first: int, last: int) -> T:
        return statistic(population.replicates(seeds[first:last]))

    return _in_batches(run, [*range(0, n_boot, size), n_boot])


def cross_validate[T](
    cohort: Cohort, targets: Cohort, folds: Array, statistic: Callable[[Cohort, Cohort], T]
) -> Iterator[T]:
    """A statistic of each batch of folds: of the cohort outside them, and the targets inside.

    `folds` has a label for each row of the table.
    """
    cells, by_group = nest(targets.groups, factorize(folds[targets.selection]))
    group, labels = by_group.ids(), folds[targets.places(cells.examples)]
    inside, everyone, groups = cells.order(), cohort.groups.order(), cohort.groups.segments
    starts, sizes = groups.starts[group], groups.sizes[group]
    if (total := (sizes + 1).sum()) > MOST_REFITTED:
        raise DataError(
            f"The fits of all folds would take {total:,} rows; the limit is {MOST_REFITTED:,}. "
            "Give fewer `folds`."
        )

    def run(first: int, last: int) -> T:
        copies = Segments.of_sizes(sizes[first:last])
        rows = everyone[copies.places() + copies.spread(starts[first:last])].astype(np.int64)
        is_outside = folds[cohort.places(rows)] != copies.spread(labels[first:last])
        own = inside[slice(*cells.segments.offsets[[first, last]])].astype(np.int64)
        return statistic(
            _regrouped(cohort.take(rows[is_outside]), copies.ids()[is_outside], last - first),
            _regrouped(targets.take(own), cells.of(own) - first, last - first),
        )

    batch = (sizes.cumsum() - sizes) // _ROWS_IN_A_BATCH
    return _in_batches(run, [*np.unique(batch, return_index=True)[1].tolist(), cells.count])


def deal(
    cohort: Cohort, targets: Cohort, rows: int, count: int, seed: int
) -> tuple[Floats, Reason]:
    """A fold, from 1, for each target among the table's rows, and why some groups get none.

    Each status is dealt in turn, and apart from them the targets that are not in the cohort.
    """
    roles, folds = cohort.roles, np.full(rows, np.nan)

    def hand_out(some: Cohort, alike: Partition, status: Array) -> None:
        groups = some.groups.take(alike.examples)
        luck = np.random.PCG64(int(seed)).random_raw(int(groups.segments.sizes.max(initial=0)))
        places, turns = groups.segments.places(), np.empty(alike.count)
        order = sort(luck.view(np.int64)[places], refine(groups, status[alike.examples])).order
        turns[order] = places % count + 1
        folds[some.selection] = alike.broadcast(turns)

    outcomes = refine(cohort.groups, cohort["time"], cohort["status"])
    patterns = refine(cohort.groups, *(cohort[column] for column in roles["covariates"]))
    design = (*roles["strata"], *roles["start"], *roles["case_weight"])
    alike = refine(cross(outcomes, patterns), *(cohort[column] for column in design))
    hand_out(cohort, alike, cohort["status"])
    rest = targets.take(np.flatnonzero(np.isnan(folds[targets.selection])))
    alone = refine(rest.groups, *(rest[column] for column in roles["covariates"]))
    hand_out(rest, alone, np.zeros(len(rest)))

    is_coarse = _bias_of_dealing(cohort, alike, outcomes, patterns, count) > _MOST_BIAS
    folds[targets.selection] += targets.groups.broadcast(np.where(is_coarse, np.nan, 0))
    return folds, (is_coarse, _COARSE)


def _bias_of_dealing(
    cohort: Cohort, alike: Partition, outcomes: Partition, patterns: Partition, count: int
) -> Floats:
    """About how far C falls in each group because rows that are alike by chance share a fold.

    A fold that takes whole cells from a table of outcomes by covariates leaves the opposite
    association to the others. That matters if the table is both well filled and small.
    """
    groups, copies = cohort.groups.take(alike.examples), _copies(cohort, alike)
    cells = groups.segments.sizes
    filled = 1 / cells**3.0
    for margin in (outcomes.take(alike.examples), patterns.take(alike.examples)):
        filled *= groups.sum(margin.segments.sizes[margin.of(np.arange(alike.count))] - 1)
    repeated = 1 - groups.sum(copies) / groups.sum(copies**2)
    bias: Floats = np.minimum(filled, repeated) * np.sqrt(count / cells) / 3
    return bias


def _copies(cohort: Cohort, alike: Partition) -> Floats:
    return alike.sum(cohort.copies)


def _in_batches[T](run: Callable[[int, int], T], cuts: list[int]) -> Iterator[T]:
    """Run from each cut to the next, a few at a time, and show the progress if that is slow."""
    warnings.filterwarnings("ignore", "IProgress not found")  # A notebook need not have widgets.
    from tqdm.auto import tqdm  # noqa: PLC0415 - in a notebook, the import loads widgets

    if len(cuts) == 2:  # A lone batch has no progress to show.
        yield run(*cuts)
        return
    with tqdm(total=cuts[-1], delay=_SECONDS_BEFORE_PROGRESS, leave=False, disable=None) as bar:
        for begin in range(0, len(cuts) - 1, _BATCHES_IN_A_STEP):
            step = cuts[begin : begin + _BATCHES_IN_A_STEP + 1]
            yield from in_parallel([partial(run, *x) for x in pairwise(step)], _ROWS_IN_A_BATCH)
            bar.update(step[-1] - step[0])


def repeated(cohort: Cohort, times: int) -> Cohort:
    """A cohort as it stands, with the groups that so many replicates of it have."""
    replicate, rows = np.divmod(np.arange(times * len(cohort)), len(cohort))
    count = cohort.groups.count
    return _regrouped(cohort.take(rows), replicate * count + cohort.groups.of(rows), count * times)


def _regrouped(cohort: Cohort, codes: Array, count: int) -> Cohort:
    groups = Partition(codes.astype(np.int32), count, len(codes))
    return replace(cohort, groups=groups, n_missing=np.zeros(count))


class Moments:
    """The running mean and spread of some outputs over replicates, skipping what is no number."""

    def __init__(self, size: int) -> None:
        self.replicates = 0
        self.count, self._mean, self._squares = np.zeros((3, size))

    def add(self, batch: Floats) -> None:
        values = batch.reshape(-1, len(self.count))
        known = np.isfinite(values)
        added = known.sum(axis=0)
        mean = np.where(known, values, 0.0).sum(axis=0) / np.maximum(added, 1)
        share = added / np.maximum(self.count + added, 1)
        self._squares += (np.where(known, values - mean, 0.0) ** 2).sum(axis=0)
        self._squares += (mean - self._mean) ** 2 * self.count * share
        self._mean += (mean - self._mean) * share
        self.count += added
        self.replicates += len(values)

    @property
    def mean(self) -> Floats:
        """Null unless at least half of the replicates had an estimate."""
        return np.where((2 * self.count >= self.replicates) & (self.count > 0), self._mean, np.nan)

    @property
    def error(self) -> Floats:
        enough = ~np.isnan(self.mean) & (self.count > 1)
        return np.where(enough, root(self._squares / (self.count - 1)), np.nan)


@dataclass(frozen=True)
class _Population:
    """The units that are drawn: clusters, or sets of identical rows.

    Their order depends on their values alone, so neither the order of the rows, nor other groups,
    nor writing repeats as a frequency changes a draw.
    """

    cohort: Cohort
    groups: Segments
    copies: Floats

    @classmethod
    def of(cls, cohort: Cohort, columns: Sequence[Column]) -> _Population:
        roles = cohort.roles
        if roles.has("cluster"):
            clusters, groups = cohort.clusters
            return cls(cohort, groups, np.ones(clusters.count))
        design = [
            column
            for role in ("start", "case_weight", "strata", "censoring")
            for column in roles[role]
        ]
        alike = cohort.groups
        for key in ("time", "status", *columns, *design):
            values = cohort[key]  # type: ignore[index]
            for one in values.every_column() if isinstance(values, Lists) else [values]:
                alike = refine(alike, one)
        copies = _copies(cohort, alike)
        units = cohort.take(alike.examples)
        return cls(units, units.groups.segments, copies)

    def replicates(self, seeds: Ints) -> Cohort:
        """One cohort whose groups are those of each replicate in turn."""
        cohort, counts = self.cohort, zeros(len(seeds) * len(self.copies)).reshape(len(seeds), -1)
        draw(self.groups.offsets, self.groups.cumsum(self.copies), seeds, counts)
        if cohort.roles.has("cluster"):
            counts = counts.take(cohort.clusters[0].codes, axis=1)
            counts *= cohort.frequency if len(cohort.frequency) else 1
        cells, count = np.flatnonzero(counts != 0), cohort.groups.count
        replicate = cells // max(len(cohort), 1)
        rows = cells - replicate * len(cohort)
        drawn = cohort.take(rows).with_columns(frequency=counts.take(cells))
        return _regrouped(drawn, replicate * count + cohort.groups.of(rows), count * len(seeds))
