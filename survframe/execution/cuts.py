"""Cut rows into pieces by ranges of a value, and let a few rows stand in for many."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from survframe.inference.intervals import ENOUGH
from survframe.inputs.time import Horizon, Scale
from survframe.kernels.arrays import Array, Ints
from survframe.kernels.records import EVENT
from survframe.kernels.sorting import factorize

Rows = dict[str, Array]


def take(rows: Rows, chosen: Array | slice) -> Rows:
    return {name: values[chosen] for name, values in rows.items()}


def join(parts: Sequence[Rows], names: Iterable[str] = ()) -> Rows:
    return {name: np.concatenate([part[name] for part in parts]) for name in names or parts[0]}


def split(rows: Rows, piece: Array, count: int) -> list[Rows]:
    """The rows of each piece, in their order."""
    ordered = take(rows, by_piece(piece))
    ends = np.bincount(piece, minlength=count).cumsum()
    return [take(ordered, slice(*ends)) for ends in pairwise([0, *ends])]


def by_piece(piece: Array) -> Ints:
    return piece.astype(np.int16, copy=False).argsort(kind="stable")


@dataclass(frozen=True)
class Cut:
    """The edges between pieces. A value that is common is several edges.

    A run is the values between two edges, or else the one value of an edge. The first kind goes to
    one piece. The rows of the second tie, so all the pieces that touch it share them.
    """

    edges: Array

    @classmethod
    def of(cls, sample: Array, stands_for: Ints, count: int) -> Self:
        if not len(sample):
            return cls(np.zeros(count - 1, sample.dtype))
        order = sample.argsort()
        passed = stands_for[order].cumsum()
        return cls(sample[order][passed.searchsorted(np.arange(1, count) * passed[-1] // count)])

    @property
    def count(self) -> int:
        return len(self.edges) + 1

    def place(self, values: Array) -> tuple[Array, Array]:
        """The run of each value, and its piece."""
        first, last = self.edges.searchsorted(values), self.edges.searchsorted(values, "right")
        piece = first + np.arange(len(values)) % (last - first + 1)
        return (first + last).astype(np.int16), piece.astype(np.int16)

    def is_tied(self, runs: Array | int) -> Array:
        return np.isin(runs, self.place(self.edges)[0])

    def snap(self, times: Array, scale: Scale) -> Array:
        """Give an edge's time to those that equal it but for rounding."""
        if not (scale.is_float and len(self.edges)):
            return times
        windows = [scale.horizon_at(edge) for edge in self.edges]
        before, through = np.array([(x.before, x.through) for x in windows]).T
        near = through[:-1].searchsorted(times)
        return np.where((before[near] < times) & (times <= through[near]), self.edges[near], times)

    def deal(
        self, rows: Rows, run: Array, piece: Array, kind: Array, masses: Sequence[str]
    ) -> Iterator[tuple[Rows, Rows]]:
        """Each piece's own rows, and stand-ins with the masses of all the others.

        There is one for each `kind` below the piece, above it, and in each run that it shares.
        """
        width = 2 * self.count + 1
        key = (kind.astype(np.int64) * width + run) * self.count + piece
        cells, first = _merged(rows, key, masses)
        kinds, runs, pieces = kind[first].astype(np.int64), run[first], piece[first]
        limits = pairwise([0, *self.place(self.edges)[0], width - 3])
        for index, own in enumerate(split(rows, piece, self.count)):
            (low, high), is_other = next(limits), pieces != index
            key = kinds * width + runs.clip(low - 1, high + 1)
            yield own, _merged(take(cells, is_other), key[is_other], masses)[0]


def _merged(rows: Rows, key: Ints, masses: Sequence[str]) -> tuple[Rows, Ints]:
    """One row of each key, with the masses of all, and which row that is."""
    if not len(key):
        return rows, key
    parts = factorize(key)
    sums = {name: parts.sum(rows[name]) for name in masses}
    return take(rows, parts.examples) | sums, parts.examples


def digest(rows: Rows, horizons: Iterable[Horizon]) -> list[Rows]:
    """A few rows that give the counts, the notes and the number of subjects that these would.

    Those depend only on a row's status, and on where it is against the horizons, the first event
    and the last time.
    """
    time, status = rows["time"], rows["status"]
    first = time[status == EVENT].min(initial=time.max())
    passed = (time >= first).astype(np.int32) + (time > first) + (time == time.max())
    for horizon in horizons:
        passed += (time > horizon.before).astype(np.int8) + (time > horizon.through)
    cell = 3 * passed + status + 1
    return [_alike(take(rows, cell == one)) for one in np.flatnonzero(np.bincount(cell))]


def _alike(rows: Rows) -> Rows:
    """Rows with the same count, the same sums of weights and squares, and enough clusters."""
    count, weight = rows["frequency"].sum(), rows["weight"]
    mean = weight.sum() / count
    variance = np.average((weight / rows["frequency"] - mean) ** 2, weights=rows["frequency"])
    shown = np.unique(rows.get("cluster", np.zeros(1)), return_index=True)[1][:ENOUGH]
    frequency = np.append(np.ones(len(shown)), count - len(shown))
    each = np.full(len(frequency), max(mean - np.sqrt(variance / max(count - 1, 1)), mean * 1e-16))
    each[0] = mean + np.sqrt(variance * (count - 1))
    few = take(rows, np.append(shown, 0)) | {"frequency": frequency, "weight": each * frequency}
    return take(few, frequency > 0)
