"""The pictures of curves."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from survframe.kernels.arrays import Floats
from survframe.plots.canvas import REFERENCE, SQUARE, WIDE, Size, rise_from_zero
from survframe.plots.chart import Chart
from survframe.plots.result import Result

_UNIT = (-0.02, 1.02)
_MOST_HISTOGRAMS = 4
_MOST_BARS = 5


def roc(result: Result, ax: Axes) -> Size:
    chart = Chart(result, ax, None)
    chart.lines(result.numbers("fpr"), result.numbers("tpr"))
    chart.diagonal()
    ax.update_datalim([(0, 0), (1, 1)])
    ax.margins(0.02)
    y = result.by_horizon("True positive rate", "at")
    return chart.finish("False positive rate", y, SQUARE, "lower right")


def predictiveness(result: Result, ax: Axes) -> Size:
    chart = Chart(result, ax, "quantile")
    chart.lines(result.numbers("quantile"), result.numbers("risk"))
    ax.set(xlim=(0, 1), ylim=_UNIT)
    return chart.finish("Quantile of the score", result.by_horizon("Risk"), WIDE)


def calibration(result: Result, ax: Axes) -> Size:
    chart = Chart(result, ax, "predicted")
    predicted, is_smooth = result.numbers("predicted"), result.kind.method == "calibration_curve"
    chart.lines(predicted, result.numbers("observed"), marks=not is_smooth)
    chart.diagonal()
    # Rare events would sit in one corner of the unit square, or of a band that flares at its end.
    bars = [
        bar.ravel()
        for x in ax.collections
        if isinstance(x, LineCollection)
        for bar in x.get_segments()
    ]
    top = min(1.02, 1.05 * np.nanmax(np.concatenate([[1e-6], _points(ax).ravel(), *bars])))
    ax.set(xlim=(0, top), ylim=(0, top))
    ax.locator_params(nbins=6)  # Small risks have long labels.
    if is_smooth:
        _histograms(chart, predicted, result.numbers("share"))
    return chart.finish(result.by_horizon("Predicted risk"), "Observed risk", SQUARE, "upper left")


def _points(ax: Axes) -> Floats:
    """The x and y of the curves, with those of earlier pictures on these Axes."""
    return np.vstack([x.get_xydata() for x in ax.lines if x.get_gid() in ("estimate", "guide")])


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


def d_calibration(result: Result, ax: Axes) -> Size:
    chart = Chart(result, ax, "bin")
    place, observed, expected = map(result.numbers, ("bin", "observed", "expected"))
    if chart.count > _MOST_BARS:
        chart.clouds(expected, observed)
        chart.diagonal()
        return chart.finish("Expected events in a bin", "Observed events", SQUARE, "upper left")
    width = 0.8 / chart.count
    for number, (_, label, rows, style) in enumerate(chart.series):
        x, colour = place[rows] + width * (number + 0.5) - 0.4, style["color"]
        hatch = {"--": "//", ":": "..", "-.": "xx"}.get(style.get("linestyle", "-"))
        ax.bar(x, observed[rows], width, color=colour, ec="white", hatch=hatch, gid="observed")
        ax.hlines(expected[rows], x - width / 2, x + width / 2, "black", gid="expected")
        ax.plot([], [], "s", color=colour, label=label, gid="estimate")
    ax.plot([], [], color="black", label="Expected", gid="guide")
    ax.xaxis.set_major_locator(ticker.MaxNLocator(12, integer=True))
    ax.margins(x=0.01)
    return chart.finish("Bin of predicted risk at the event, from low to high", "Events", WIDE)


def net_benefit(result: Result, ax: Axes) -> Size:
    chart = Chart(result, ax, "risk_threshold")
    threshold, benefit, of_all = map(result.numbers, ("risk_threshold", "net_benefit", "treat_all"))
    chart.lines(threshold, benefit)
    first = of_all[chart.series[0].rows]
    is_shared = all(np.array_equal(first, of_all[s.rows], equal_nan=True) for s in chart.series)
    guide: dict[str, Any] = REFERENCE | {"gid": "guide", "linewidth": 1}
    if is_shared:
        ax.plot(threshold[chart.series[0].rows], first, label="Treat all", **guide)
    else:
        ax.plot([], [], label="Treat all", **guide)
        for series in chart.series:
            style = REFERENCE | {"color": series.style["color"]}
            ax.plot(threshold[series.rows], of_all[series.rows], **style)
    guide.update(linestyle=":", color="0.2")
    ax.axhline(0, label="Treat none", **guide)
    # Treating all falls without bound, and only what lies above treating none matters.
    points = _points(ax)
    if (top := np.fmax.reduce(np.append(points[:, 1], of_all))) > 0:
        ax.set_ylim(-0.15 * top, 1.08 * top)
        if np.fmax.reduce(threshold) > 0.9:  # A narrower range was the caller's choice.
            last = points[points[:, 1] > 0.02 * top, 0].max(initial=0.02)
            ax.set_xlim(0, min(1, 1.15 * last + 0.01))
    return chart.finish(
        "Risk threshold", result.by_horizon("Net benefit", "at"), WIDE, "upper right"
    )


def time_weights(result: Result, ax: Axes) -> Size:
    chart = Chart(result, ax, "time")
    chart.lines(result.numbers("time"), result.numbers("share"))
    rise_from_zero(ax)
    return chart.finish(result.titled("Event time"), "Share of the weight", WIDE)


def ranks(result: Result, ax: Axes) -> Size:
    chart = Chart(result, ax, None)
    chart.clouds(result.numbers("baseline_rank"), result.numbers("rank"))
    chart.diagonal()
    ticks = np.linspace(-1, 1, 5)
    ax.set(xlim=(-1.05, 1.05), ylim=(-1.05, 1.05), xticks=ticks, yticks=ticks)
    return chart.finish("Rank at baseline", "Rank among those at risk", SQUARE, "lower right")


def aalen(result: Result, ax: Axes) -> Size:
    chart = Chart(result, ax, "time")
    chart.lines(result.numbers("time"), result.numbers("coef"), steps=True, marks=True)
    ax.axhline(0, **REFERENCE)
    return chart.finish(result.titled("Time"), "Cumulative coefficient", WIDE)
