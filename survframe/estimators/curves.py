"""The predicted curves of some rows, read at horizons and over the times of events."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from survframe.cached import cached
from survframe.inputs.cohort import Cohort
from survframe.inputs.lists import Lists
from survframe.inputs.predictions import Prediction
from survframe.inputs.time import Horizon
from survframe.kernels.arrays import Array, Floats, Indices, empty
from survframe.kernels.gather import gather


@dataclass(frozen=True, eq=False)
class Curves:
    """Each reading has a value for each row, or for each of the `rows` that it is given."""

    cohort: Cohort
    prediction: Prediction

    @property
    def times(self) -> list[float]:
        return [time.value for time in self.prediction.grid]

    @property
    def is_linear(self) -> bool:
        return self.prediction.layout.between == "linear"

    def values(
        self, places: Sequence[int], rows: Indices | None = None, *, as_risks: bool = False
    ) -> Iterator[Floats]:
        """The values at some places of the grid, as they were given or else as risks."""
        columns, is_survival = self.prediction.columns, self.prediction.layout.kind == "survival"
        lists: object = self.cohort[columns[0]] if len(columns) == 1 else None
        if isinstance(lists, Lists):
            lists = lists if rows is None else lists[rows]
            if as_risks and is_survival:
                return lists.columns(places, complement=True)
            each = lists.columns(places)
        else:
            given = (self.cohort[columns[place]] for place in places)
            each = (values if rows is None else gather(values, rows) for values in given)
        return map(self.risk, each) if as_risks else each

    def ranking(self, values: Floats) -> Floats:
        """Values in the order of their risks. Turning them into risks would round some to ties."""
        return -values if self.prediction.layout.kind == "survival" else values

    def risk(self, values: Floats) -> Floats:
        kind = self.prediction.layout.kind
        if kind == "survival":
            return np.subtract(1, values, out=empty(len(values)))
        return values if kind == "risk" else -np.expm1(-values)

    def risks(self, horizons: Sequence[Horizon], rows: Indices | None = None) -> Iterator[Floats]:
        """The risks by rising horizons. Each time of the grid is read once."""
        needed = [
            (place, place + (self.is_linear and not is_on_grid))
            for place, is_on_grid in map(self.prediction.place, horizons)
        ]
        places = sorted({*chain(*needed)} - {-1})
        ahead = zip(places, self.values(places, rows, as_risks=True), strict=True)
        known, times = {-1: np.zeros(len(self.cohort if rows is None else rows))}, [*self.times, 0]
        for horizon, (low, high) in zip(horizons, needed, strict=True):
            while high not in known:
                known = {place: known[place] for place in known if place >= low}
                known.update([next(ahead)])
            if high == low:
                yield known[low]
            else:
                share = max(horizon.value - times[low], 0) / (times[high] - times[low] or 1)
                yield known[low] + (known[high] - known[low]) * share

    @cached
    def cuts(self) -> Array:
        """For each time of the grid, where the records that it ranks begin in each stratum.

        An event is ranked by the first time that is not before it, or else by the last. The
        strata's ends follow.
        """
        risk_sets = self.cohort.risk_sets
        inner = (risk_sets.until(time) for time in self.prediction.grid[:-1])
        return np.stack([risk_sets.strata.starts, *inner, risk_sets.strata.ends])
