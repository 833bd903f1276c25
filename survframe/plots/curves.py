"""The pictures of curves."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from survframe.inference.metrics import METRICS
from survframe.kernels.arrays import Floats
from survframe.plots import canvas, estimates
from survframe.plots.canvas import REFERENCE
from survframe.plots.chart import MOST_INSIDE, Chart, split
from survframe.plots.result import Result

_WIDE, _SQUARE = (5.6, 3.8), (4.3, 4.2)
_UNIT = (-0.02, 1.02)
_MOST_HISTOGRAMS = 4


def over_time(result: Result, ax: Axes | None) -> Axes:
    chart = Chart(result, ax, "time", _WIDE)
    time, value = result.numbers("time"), result.numbers(result.kind.estimate)
    jumps = np.abs(np.diff(value[chart.series[0].rows]))
    # Unsmoothed, the incident AUC is the rank of one event, and a line would be a scribble.
    if estimates.is_incident(result) and len(jumps) > 25 and np.mean(jumps > 0.1) > 0.25:
        chart.clouds(time, value)
    else:
        chart.lines(time, value, marks=True)
        chart.dodge()
    if not np.isnan(reference := estimates.references(result)[0]):
        chart.ax.axhline(reference, **REFERENCE)
    return chart.finish(result.titled("Time"), estimates.title(result))


def roc(result: Result, ax: Axes | None) -> Axes:
    chart = Chart(result, ax, None, _SQUARE)
    chart.lines(result.numbers("fpr"), result.numbers("tpr"))
    chart.diagonal()
    chart.ax.update_datalim([(0, 0), (1, 1)])
    chart.ax.margins(0.02)
    y = result.by_horizon("True positive rate", "at")
    return chart.finish("False positive rate", y, "lower right")


def classification(result: Result, ax: Axes | None) -> Axes | Any:
    """The gains curve beside that of lift. On given Axes, or with fewer rates, the first alone."""
    if ax is not None or result.kind.estimate != "sensitivity" or "lift" not in result:
        return _against_share(result, ax)
    panels = canvas.panels(2, *_SQUARE)
    _against_share(result, panels[0])
    _against_share(Result(result.table, replace(result.kind, estimate="lift")), panels[1])
    # One key serves both, and stands where it hides neither.
    has_room = len(split(result, "share")) <= MOST_INSIDE
    if key := panels[int(has_room)].get_legend():
        key.remove()
    return panels


def _against_share(result: Result, ax: Axes | None) -> Axes:
    chart, rate = Chart(result, ax, "share", _SQUARE), METRICS[result.kind.estimate]
    chart.lines(result.numbers("share"), result.numbers(rate.name), marks=True)
    if rate.name == "sensitivity":
        chart.ax.axline((0, 0), slope=1, **REFERENCE)
    elif rate.null is not None:
        chart.ax.axhline(rate.null, **REFERENCE)
    chart.ax.set_xlim(left=0)
    return chart.finish(METRICS["share"].title, result.by_horizon(rate.title, "at"))


def predictiveness(result: Result, ax: Axes | None) -> Axes:
    chart = Chart(result, ax, "quantile", _WIDE)
    chart.lines(result.numbers("quantile"), result.numbers("risk"))
    chart.ax.set(xlim=(0, 1), ylim=_UNIT)
    return chart.finish("Quantile of the score", result.by_horizon("Risk"))


def calibration(result: Result, ax: Axes | None) -> Axes:
    chart = Chart(result, ax, "predicted", _SQUARE)
    predicted, is_smooth = result.numbers("predicted"), result.kind.method == "calibration_curve"
    chart.lines(predicted, result.numbers("observed"), marks=not is_smooth)
    chart.diagonal()
    # Rare events would sit in one corner of the unit square.
    top = min(1.02, 1.05 * max(*chart.ax.dataLim.max, 1e-6))
    chart.ax.set(xlim=(0, top), ylim=(0, top))
    if is_smooth:
        _histograms(chart, predicted, result.numbers("share"))
    return chart.finish(result.by_horizon("Predicted risk"), "Observed risk", "upper left")


def _histograms(chart: Chart, x: Floats, share: Floats) -> None:
    """Show where the rows lie, along the foot of the picture, unless the curves are many."""
    if chart.count > _MOST_HISTOGRAMS:
        return
    for series in chart.series:
        own = share[series.rows]
        chart.ax.fill_between(
            x[series.rows],
            0.12 * own / np.fmax.reduce(own, initial=1e-300),
            step="mid",
            transform=chart.ax.get_xaxis_transform(),
            color=series.style["color"],
            alpha=0.35,
            linewidth=0,
            gid="histogram",
        )


def net_benefit(result: Result, ax: Axes | None) -> Axes:
    chart = Chart(result, ax, "risk_threshold", _WIDE)
    threshold, benefit, of_all = map(result.numbers, ("risk_threshold", "net_benefit", "treat_all"))
    chart.lines(threshold, benefit)
    first = of_all[chart.series[0].rows]
    is_shared = all(np.array_equal(first, of_all[s.rows], equal_nan=True) for s in chart.series)
    guide: dict[str, Any] = REFERENCE | {"gid": "guide", "linewidth": 1}
    if is_shared:
        chart.ax.plot(threshold[chart.series[0].rows], first, label="Treat all", **guide)
    else:
        chart.ax.plot([], [], label="Treat all", **guide)
        for series in chart.series:
            style = REFERENCE | {"color": series.style["color"]}
            chart.ax.plot(threshold[series.rows], of_all[series.rows], **style)
    guide.update(linestyle=":", color="0.2")
    chart.ax.axhline(0, label="Treat none", **guide)
    # Treating all falls without bound, and only what lies above treating none matters.
    if (top := np.fmax.reduce(np.fmax(benefit, of_all))) > 0:
        chart.ax.set_ylim(-0.15 * top, 1.08 * top)
    return chart.finish("Risk threshold", result.by_horizon("Net benefit", "at"), "upper right")


def time_weights(result: Result, ax: Axes | None) -> Axes:
    chart = Chart(result, ax, "time", _WIDE)
    chart.lines(result.numbers("time"), result.numbers("share"))
    chart.ax.set_ylim(bottom=0)
    return chart.finish(result.titled("Event time"), "Share of the weight")


def ranks(result: Result, ax: Axes | None) -> Axes:
    chart = Chart(result, ax, None, _SQUARE)
    chart.clouds(result.numbers("baseline_rank"), result.numbers("rank"))
    chart.diagonal()
    ticks = np.linspace(-1, 1, 5)
    chart.ax.set(xlim=(-1.05, 1.05), ylim=(-1.05, 1.05), xticks=ticks, yticks=ticks)
    return chart.finish("Rank at baseline", "Rank among those at risk", "lower right")


def aalen(result: Result, ax: Axes | None) -> Axes:
    chart = Chart(result, ax, "time", _WIDE)
    chart.lines(result.numbers("time"), result.numbers("coef"), steps=True, marks=True)
    chart.ax.axhline(0, **REFERENCE)
    return chart.finish(result.titled("Time"), "Cumulative coefficient")
