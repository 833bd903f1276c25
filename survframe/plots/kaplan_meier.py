"""Curves of survival and of cumulative incidence, with the numbers at risk beneath."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Annotation
from matplotlib.ticker import MaxNLocator

from survframe.inference.metrics import METRICS
from survframe.kernels.arrays import Floats
from survframe.plots import canvas, text
from survframe.plots.canvas import WIDE, Size
from survframe.plots.chart import Chart, Series
from survframe.plots.palette import MOST_NAMED
from survframe.plots.result import Result

_MOST_CENSORED = 150
_MOST_COLUMNS = 8
_LINE = 11  # Points between the rows of the table.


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

    def at_risk(self, times: Floats) -> Floats:
        after = self.left()[-1] if len(self.time) else 0
        # A tick such as 3 * 0.1 lies just past the time that it stands for.
        places = self.time.searchsorted(times - 1e-12 * np.abs(times))
        return np.append(self.n_risk, after)[places]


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
    # A table that is on the Axes already keeps its times, and gains rows.
    cells = [x for x in ax.texts if isinstance(x, Annotation) and x.get_gid() == "at_risk"]
    shown = np.unique([cell.xy[0] for cell in cells])
    times = _table_times(curves, is_closed, result.whole.numbers("time"), shown)
    if len(times) and chart.count <= MOST_NAMED and "n_risk" in result:
        ax.set_xticks(shown if cells else times)
        _table(chart, curves, times, len({cell.xyann[1] for cell in cells}))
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
    curves: list[Curve], is_closed: bool, in_all_panels: Floats, shown: Floats
) -> Floats:
    """Times at which every number at risk is known, among those `shown` if there are any."""
    times = [curve.time for curve in curves if len(curve.time)]
    if not times:
        return np.empty(0)
    if is_closed:
        first, last = min(0, np.nanmin(in_all_panels)), np.nanmax(in_all_panels)
        if any(curve.left()[-1] for curve in curves if len(curve.time)):  # It was cut short.
            last = max(time[-1] for time in times)
        else:  # Nobody is at risk at the later times of a longer curve.
            last = shown.max(initial=last)
        ticks = np.asarray(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(first, last))
        ticks = shown if len(shown) else ticks
        return np.extract((first <= ticks) & (ticks <= last), ticks)
    are_horizons = not all(curve.is_whole() for curve in curves) or len(times[0]) <= _MOST_COLUMNS
    if are_horizons and all(np.array_equal(time, times[0]) for time in times):
        step = -(-len(times[0]) // _MOST_COLUMNS)
        return np.intersect1d(times[0], shown) if len(shown) else times[0][::step]
    return np.empty(0)


def _table(chart: Chart, curves: list[Curve], times: Floats, n_earlier: int) -> None:
    def write(words: str, x: float, line: int, shift: float = 0, **style: Any) -> None:
        # Hung from the axis title, so that it clears a title of any size.
        chart.ax.annotate(
            text.literal(words),
            (x, 0),
            (shift, -4 - _LINE * line),
            xycoords=("data" if style["ha"] == "center" else "axes fraction", chart.ax.xaxis.label),
            textcoords="offset points",
            annotation_clip=False,
            va="top",
            fontsize=8.5,
            **style,
        )

    counts = [[f"{count:,.0f}" for count in curve.at_risk(times)] for curve in curves]
    clear = -6 - 2.5 * max(len(row[0]) for row in counts)
    if not n_earlier:
        write("Number at risk", 0, 0, ha="left", fontweight="bold")
    for line, (series, row) in enumerate(zip(chart.series, counts, strict=True), 1 + n_earlier):
        gid = None if series.name else "unnamed"
        write(series.name, 0, line, clear, ha="right", color=series.style["color"], gid=gid)
        for time, count in zip(times, row, strict=True):
            write(count, time, line, ha="center", gid="at_risk")
