"""Resample within groups and by cluster. The replicates of a batch are more groups."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from survframe.errors import DataError
from survframe.inference.estimate import root
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.kernels.arrays import Array, Floats, Ints
from survframe.kernels.resampling import draw
from survframe.kernels.segments import Partition, Segments
from survframe.kernels.sorting import refine
from survframe.kernels.threads import in_parallel

T = TypeVar("T")

MOST_REPLICATES = 1_000_000
MOST_DRAWS = 20_000_000_000
_ROWS_IN_A_BATCH = 100_000
_BATCHES_IN_A_STEP = 8
_SECONDS_BEFORE_PROGRESS = 3


def bootstrap(
    cohort: Cohort,
    columns: Sequence[Column],
    statistic: Callable[[Cohort], T],
    n_boot: int,
    seed: int,
) -> Iterator[T]:
    """A statistic of each batch of replicates. `columns` are those that it reads."""
    from tqdm.auto import tqdm  # noqa: PLC0415 - in a notebook, the import loads widgets

    population = _Population.of(cohort, columns)
    if (draws := population.copies.sum() * n_boot) > MOST_DRAWS:
        raise DataError(
            f"The bootstrap would draw {draws:,.0f} rows; the limit is {MOST_DRAWS:,}. "
            "Lower `n_boot`, or use a sample of the rows."
        )
    seeds = np.random.SeedSequence(int(seed)).generate_state(n_boot, np.uint64).view(np.int64)
    size = max(1, _ROWS_IN_A_BATCH // max(len(cohort), 1))

    def run(first: int) -> T:
        return statistic(population.replicates(seeds[first : first + size]))

    with tqdm(total=n_boot, delay=_SECONDS_BEFORE_PROGRESS, leave=False, disable=None) as progress:
        for begin in range(0, n_boot, size * _BATCHES_IN_A_STEP):
            end = min(begin + size * _BATCHES_IN_A_STEP, n_boot)
            yield from in_parallel(
                [partial(run, i) for i in range(begin, end, size)], _ROWS_IN_A_BATCH
            )
            progress.update(end - begin)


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
    def error(self) -> Floats:
        """Null unless at least half of the replicates had an estimate."""
        enough = (2 * self.count >= self.replicates) & (self.count > 1)
        return np.where(enough, root(self._squares / (self.count - 1)), np.nan)


@dataclass(frozen=True)
class _Population:
    """The units that are drawn: clusters, or sets of identical rows.

    Their order depends on their values alone, so neither the order of the rows, nor other groups,
    nor writing repeats as a frequency changes a draw.
    """

    cohort: Cohort
    unit: Array
    groups: Segments
    copies: Floats

    @classmethod
    def of(cls, cohort: Cohort, columns: Sequence[Column]) -> "_Population":
        roles = cohort.roles
        if roles.has("cluster"):
            clusters, groups = cohort.clusters
            return cls(cohort, clusters.codes, groups, np.ones(clusters.count))
        design = [
            column
            for role in ("start", "case_weight", "strata", "censoring")
            for column in roles[role]
        ]
        keys = ("time", "status", *columns, *design)
        alike = refine(cohort.groups, *(cohort[key] for key in keys))  # type: ignore[index]
        copies = alike.sum(cohort.frequency if len(cohort.frequency) else np.ones(len(cohort)))
        units = cohort.take(alike.examples).with_columns(frequency=np.ones(alike.count))
        return cls(units, np.arange(alike.count), units.groups.segments, copies)

    def replicates(self, seeds: Ints) -> Cohort:
        """One cohort whose groups are those of each replicate in turn."""
        cohort, counts = self.cohort, np.zeros((len(seeds), len(self.copies)))
        draw(self.groups.offsets, self.groups.cumsum(self.copies), seeds, counts)
        counts = counts.take(self.unit, axis=1)
        if len(cohort.frequency):
            counts *= cohort.frequency
        replicate, rows = np.nonzero(counts)
        count = cohort.groups.count
        codes = (replicate * count + cohort.groups.of(rows)).astype(np.int32)
        drawn = cohort.take(rows).with_columns(frequency=counts[replicate, rows])
        groups = Partition(codes, count * len(seeds), len(rows))
        return replace(drawn, groups=groups, n_missing=np.zeros(groups.count))
