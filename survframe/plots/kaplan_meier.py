"""Curves of survival and of cumulative incidence, with the numbers at risk beneath."""

from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from survframe.inference.metrics import METRICS
from survframe.kernels.arrays import Floats
from survframe.plots import canvas
from survframe.plots.at_risk import add_table
from survframe.plots.canvas import WIDE, Size
from survframe.plots.chart import Chart, Series
from survframe.plots.palette import MOST_NAMED
from survframe.plots.result import Result

_MOST_CENSORED = 150
_MOST_COLUMNS = 8


class Curve(NamedTuple):
    time: Floats
    estimate: Floats
    conf_low: Floats
    conf_high: Floats
    n_risk: Floats
    n_events: Floats
    n_competing: Floats
    n_censored: Floats
    origin: float

    def is_whole(self) -> bool:
        """Whether every step is here, as it is not with `times`."""
        n, known = np.maximum(self.n_risk, 1), ~np.isnan(self.estimate)
        survival = np.cumprod(np.append(1, 1 - (self.n_events + self.n_competing) / n))
        steps = np.cumsum(survival[:-1] * self.n_events / n)
        risen = np.abs(self.estimate - self.origin)
        if np.allclose(steps[known], risen[known], rtol=1e-6, atol=1e-12):
            return True
        # Case weights hide the steps, but then the counts must account for every row.
        left = self.left()
        adds_up = np.all((left >= 0) & (left < self.n_risk)) and np.all(
            left[:-1] <= self.n_risk[1:]
        )
        return bool(adds_up and len(left) > 2 and (left[-1] == 0 or self.is_closed()))

    def left(self) -> Floats:
        return self.n_risk - self.n_events - self.n_competing - self.n_censored

    def is_closed(self) -> bool:
        """Whether nobody enters late, so that the number at risk between two rows is known."""
        return bool(np.array_equal(self.left()[:-1], self.n_risk[1:]))

    def at_risk(self, until: float | None, times: Floats) -> Floats:
        """The counts at any times `until` one, or else only at those of its rows. NaN elsewhere."""
        after = self.left()[-1] if len(self.time) else 0
        # A tick such as 3 * 0.1 lies just past the time that it stands for.
        earliest = times - 1e-12 * np.abs(times)
        places = self.time.searchsorted(earliest)
        if until is None:
            is_known = np.isclose(np.append(self.time, np.nan)[places], times, 1e-12, 0)
        else:
            is_known = earliest <= until
        return np.where(is_known, np.append(self.n_risk, after)[places], np.nan)


def kaplan_meier(result: Result, ax: Axes) -> Size:
    name = result.kind.estimate
    level = float(name == "survival")
    columns = {x: result.numbers(name if x == "estimate" else x) for x in Curve._fields[:-1]}
    columns["n_competing"] = np.nan_to_num(columns["n_competing"])
    chart = Chart(result, ax, "time")
    rows = [series.rows[~np.isnan(columns["time"][series.rows])] for series in chart.series]
    curves = [Curve._make([*(column[own] for column in columns.values()), level]) for own in rows]
    is_whole = all(curve.is_whole() for curve in curves)
    is_closed = is_whole and all(curve.is_closed() for curve in curves)
    for series, curve in zip(chart.series, curves, strict=True):
        drawn = list(curve[:4])
        if is_whole and len(curve.time):
            origin = min(0, curve.time[0]) if is_closed else curve.time[0]
            drawn = [np.append(origin, curve.time), *(np.append(level, y) for y in drawn[1:])]
            if chart.count <= MOST_NAMED:
                _mark_censored(chart.ax, series, curve)
        chart.line(series, *drawn, steps=is_whole, marks=not is_whole)
    canvas.rise_from_zero(ax, 1.02 if name == "survival" else None)
    if chart.count <= MOST_NAMED and "n_risk" in result:
        times, until = _table_times(curves, is_closed, result.whole.numbers("time"))
        if len(times):
            add_table(ax, chart.series, [partial(x.at_risk, until) for x in curves], times)
    size = chart.finish(result.titled("Time"), METRICS[name].title, WIDE)
    _name_rows_as_the_legend_does(ax)
    return size


def _name_rows_as_the_legend_does(ax: Axes) -> None:
    """A curve without a name gets one only when another joins it."""
    if key := ax.get_legend():
        entries = zip(key.get_lines(), key.get_texts(), strict=False)
        names = {str(line.get_color()): name.get_text() for line, name in entries}
        for cell in (cell for cell in ax.texts if cell.get_gid() == "unnamed"):
            cell.set_text(names.get(str(cell.get_color()), ""))


def _mark_censored(ax: Axes, series: Series, curve: Curve) -> None:
    censored = curve.n_censored > 0
    if censored.sum() <= _MOST_CENSORED:
        x, y, colour = curve.time[censored], curve.estimate[censored], series.style["color"]
        ax.plot(x, y, "|", color=colour, markersize=5, markeredgewidth=0.8, gid="censored")


def _table_times(
    curves: list[Curve], is_closed: bool, in_all_panels: Floats
) -> tuple[Floats, float | None]:
    """Times at which every number at risk is known, and any time until which they all are."""
    times = [curve.time for curve in curves if len(curve.time)]
    if is_closed and times:
        first, last, until = min(0, np.nanmin(in_all_panels)), np.nanmax(in_all_panels), np.inf
        if any(curve.left()[-1] for curve in curves if len(curve.time)):  # It was cut short.
            until = last = max(time[-1] for time in times)
        ticks = np.asarray(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(first, last))
        return np.extract((first <= ticks) & (ticks <= last), ticks), until
    if not times or not all(np.array_equal(time, times[0]) for time in times):
        return np.empty(0), None
    are_horizons = not all(curve.is_whole() for curve in curves) or len(times[0]) <= _MOST_COLUMNS
    return times[0][:: -(-len(times[0]) // _MOST_COLUMNS)] if are_horizons else np.empty(0), None
