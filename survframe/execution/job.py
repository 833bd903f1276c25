"""What the pieces of one cohort agree on, and the form in which its rows travel."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from survframe.estimators.scores import Predictions
from survframe.execution.assembly import Result
from survframe.execution.cuts import Cut, Rows
from survframe.execution.messages import Message, Step, send
from survframe.execution.query import Query
from survframe.inputs.cohort import Cohort
from survframe.inputs.labels import one_form
from survframe.inputs.time import NO_HORIZON
from survframe.kernels.arrays import Array, Floats
from survframe.measures.calibration import Calibration
from survframe.measures.judging import Target
from survframe.measures.measure import Measure


@dataclass(frozen=True)
class Job:
    """What every piece knows of one row of the result. `keys` name its group of `by`."""

    query: Query
    number: int
    times: Cut
    scores: dict[str, Cut]
    keys: Result

    @property
    def target(self) -> Target:
        return targets(self.query)[self.number]

    @property
    def pieces(self) -> range:
        return range(self.times.count)

    def scale(self, growths: Iterable[tuple[int, float]]) -> Floats:
        """1 / G at the start of each slab."""
        factors = np.ones(2 * self.times.count)
        for slab, growth in growths:
            factors[slab + 1] = growth
        return factors.cumprod()

    def to_slabs(self, step: Step, rows: Rows, label: Array | int = 0) -> Iterator[Message]:
        """Send rows to their slabs, with stand-ins for the others of each status and `label`."""
        time = self.times.snap(rows["time"], self.query.roles.scale)
        kinds = 3 * label + (rows["status"] + 1)
        dealt = self.times.deal(rows | {"time": time}, *self.times.place(time), kinds, ["weight"])
        for piece, (own, others) in enumerate(dealt):
            yield send(piece, step, rows=own, others=others)


def targets(query: Query) -> list[Target]:
    measure: Any = query.statistic
    if not isinstance(measure, Measure):
        return [Target(measure, NO_HORIZON, ())]
    return [target for models in query.roles.models for target in measure.targets(models)]


def scores_of(cohort: Cohort, target: Target) -> Rows:
    """The values that bands are cut by."""
    if isinstance(target.measure, Calibration):
        return {"risk": Predictions(cohort, target.models[0]).score_at(target.horizon).values}
    return {column.slot: cohort[column] for column in target.columns}


def rows_of(cohort: Cohort, target: Target) -> Rows:
    rows = {slot: cohort[slot] for slot in ("time", "status")} | scores_of(cohort, target)
    for name, values in (("weight", cohort.weight), ("frequency", cohort.frequency)):
        rows[name] = values if len(values) else np.ones(len(cohort))
    return rows | {x: _ids(cohort, x) for x in ("cluster", "between") if cohort.roles.has(x)}


def _ids(cohort: Cohort, role: str) -> Array:
    """A number for each label that is the same in every piece: its own, or else a hash."""
    columns = cohort.roles[role]
    if not len(cohort) or (len(columns) == 1 and pa.types.is_signed_integer(columns[0].type)):
        return cohort[columns[0]].astype(np.int64)
    parts = cohort.split(role)[0]
    examples = cohort.places(parts.examples)
    labels = zip(*(cohort.table[x.slot].take(examples).to_pylist() for x in columns), strict=True)
    hashes = b"".join(
        hashlib.blake2b(repr([*map(_spelling, label)]).encode(), digest_size=8).digest()
        for label in labels
    )
    return np.frombuffer(hashes, np.int64)[parts.of(np.arange(len(cohort)))]


def _spelling(label: object) -> object:
    if isinstance(label, float):
        return label + 0.0
    return one_form(label) if isinstance(label, str) else label
