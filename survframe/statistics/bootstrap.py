"""Bootstrap errors for any estimate, resampling within groups and by cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from survframe.errors import DataError
from survframe.inputs.cohort import Cohort
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.inputs.options import refuse, whole
from survframe.kernels.arrays import Array, Floats, Ints
from survframe.kernels.resampling import draw
from survframe.kernels.segments import Partition, Segments
from survframe.kernels.sorting import refine
from survframe.kernels.threads import side_by_side
from survframe.statistics import intervals
from survframe.statistics.base import Reason

MOST_REPLICATES = 1_000_000
MOST_DRAWS = 20_000_000_000
_ROWS_IN_A_BATCH = 100_000
_BATCHES_IN_A_STEP = 8
_SECONDS_BEFORE_PROGRESS = 3

Estimator = Callable[[Cohort], Sequence[Floats]]


@dataclass(frozen=True)
class Bootstrap:
    n_boot: int = 0
    seed: int = 0

    def check(self, design: Design, *, needed: bool, alone: bool) -> None:
        """Some estimate lacks an analytic error if it is `needed`, and all do if it is `alone`."""
        whole("n_boot", self.n_boot, 0, MOST_REPLICATES)
        whole("seed", self.seed, 0)
        if self.n_boot:
            whole("n_boot", self.n_boot, 2, MOST_REPLICATES)
        if not needed:
            refuse(
                "here: the bootstrap serves only estimates that lack an analytic standard error",
                n_boot=self.n_boot > 0,
                seed=self.seed > 0,
            )
        elif not self.n_boot:
            refuse(
                "without `n_boot`, as only the bootstrap would use it",
                seed=self.seed > 0,
                cluster=alone and design.has("cluster"),
            )

    def reasons(self, se: Floats) -> list[Reason]:
        if not self.n_boot:
            return [(np.isnan(se), "no standard error: set n_boot to get one by bootstrap")]
        return [(np.isnan(se), "no standard error: most bootstrap replicates had no estimate")]

    def errors(
        self, cohort: Cohort, columns: Sequence[Column], estimate: Estimator, outputs: int = 1
    ) -> Floats:
        """The error of each output in each group. `columns` are those that `estimate` reads."""
        shape = (outputs, cohort.groups.count)
        if not self.n_boot or not len(cohort):
            return np.full(shape, np.nan)
        population = _Population.of(cohort, columns)
        if (draws := population.copies.sum() * self.n_boot) > MOST_DRAWS:
            raise DataError(
                f"The bootstrap would draw {draws:,.0f} rows; the limit is {MOST_DRAWS:,}. "
                "Lower `n_boot`, or use a sample of the rows."
            )
        seeds = np.random.SeedSequence(int(self.seed)).generate_state(self.n_boot, np.uint64)
        size = max(1, _ROWS_IN_A_BATCH // len(cohort))
        batches = [seeds[i : i + size].view(np.int64) for i in range(0, self.n_boot, size)]

        def run(batch: Ints) -> Callable[[], Floats]:
            return lambda: np.reshape(
                estimate(population.replicates(batch)), (outputs, len(batch), shape[1])
            )

        spread = _Spread(shape)
        with _progress_bar(self.n_boot) as progress:
            for first in range(0, len(batches), _BATCHES_IN_A_STEP):
                step = [run(batch) for batch in batches[first : first + _BATCHES_IN_A_STEP]]
                for values in side_by_side(step, _ROWS_IN_A_BATCH):
                    spread.add(values)
                    progress.update(values.shape[1])
        enough = (2 * spread.count >= self.n_boot) & (spread.count > 1)
        return np.where(enough, intervals.root(spread.squares / (spread.count - 1)), np.nan)


def _progress_bar(total: int) -> Any:
    from tqdm.auto import tqdm  # noqa: PLC0415 - in a notebook, the import loads widgets

    quiet = {"delay": _SECONDS_BEFORE_PROGRESS, "leave": False, "disable": None}
    return tqdm(desc="bootstrap", total=total, **quiet)  # type: ignore[call-overload]


class _Spread:
    """A running sum of squares about the mean that skips what is not a number."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.count, self.mean, self.squares = np.zeros((3, *shape))

    def add(self, values: Floats) -> None:
        known = np.isfinite(values)
        added = known.sum(axis=1)
        mean = np.where(known, values, 0.0).sum(axis=1) / np.maximum(added, 1)
        share = added / np.maximum(self.count + added, 1)
        self.squares += (np.where(known, values - mean[:, None], 0.0) ** 2).sum(axis=1)
        self.squares += (mean - self.mean) ** 2 * self.count * share
        self.mean += (mean - self.mean) * share
        self.count += added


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
        design = cohort.design
        if design.has("cluster"):
            clusters, groups = cohort.clusters
            return cls(cohort, clusters.codes, groups, np.ones(clusters.count))
        keys = ("time", "status", *columns, *design["case_weight"], *design["strata"])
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
