"""The table of numbers at risk, which follows the ticks of its axis."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Annotation
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import Bbox

from survframe.kernels.arrays import Floats
from survframe.plots import text
from survframe.plots.chart import Series

_LINE = 11  # Points between the rows.
_STYLE: dict[str, Any] = {
    "textcoords": "offset points",
    "annotation_clip": False,
    "va": "top",
    "fontsize": 8.5,
}


class Counts(Artist):
    """One row. It is written afresh at each draw, so the user may move the ticks or the limits."""

    zorder = Annotation.zorder  # After the axis, which places its title as it is drawn.

    def __init__(self, ax: Axes, line: int, at_risk: Callable[[Floats], Floats]) -> None:
        super().__init__()
        self._ax, self._line, self._at_risk = ax, line, at_risk
        self.set_clip_on(False)

    def get_children(self) -> list[Artist]:
        low, high = sorted(self._ax.get_xlim())
        ticks, slack = np.asarray(self._ax.get_xticks(), float), 1e-9 * (high - low)
        ticks = ticks[(low - slack <= ticks) & (ticks <= high + slack)]
        counts = zip(ticks, self._at_risk(ticks), strict=True)
        return [self._cell(time, count) for time, count in counts if not np.isnan(count)]

    def _cell(self, time: float, count: float) -> Annotation:
        place = _place(self._ax, "data", self._line, 0)
        cell = Annotation(f"{count:,.0f}", (time, 0), ha="center", gid="at_risk", **place)
        cell.set_figure(self._ax.figure)
        cell.axes = self._ax
        return cell

    def draw(self, renderer: Any) -> None:
        for cell in self.get_children() if self.get_visible() else ():
            cell.draw(renderer)

    def get_window_extent(self, renderer: Any = None) -> Bbox:
        boxes = [cell.get_window_extent(renderer) for cell in self.get_children()]
        return Bbox.union(boxes) if boxes else Bbox.null()


def add_table(
    ax: Axes, series: Sequence[Series], rows: Sequence[Callable[[Floats], Floats]], times: Floats
) -> None:
    """Add a row for each curve. Ticks that are already fixed stay, and else go to `times`."""
    if not isinstance(ax.xaxis.get_major_locator(), FixedLocator):
        ax.set_xticks(times)
    if not (earlier := sum(isinstance(artist, Counts) for artist in ax.artists)):
        place = _place(ax, "axes fraction", 0, 0)
        ax.annotate("Number at risk", (0, 0), ha="left", fontweight="bold", **place)
    clear = -6 - 2.5 * max(len(f"{at_risk(times[:1])[0]:,.0f}") for at_risk in rows)
    for line, (own, at_risk) in enumerate(zip(series, rows, strict=True), 1 + earlier):
        look: dict[str, Any] = {"color": own.style["color"], "gid": None if own.name else "unnamed"}
        place = _place(ax, "axes fraction", line, clear)
        ax.annotate(text.literal(own.name), (0, 0), ha="right", **look, **place)
        ax.add_artist(Counts(ax, line, at_risk))


def _place(ax: Axes, x_is: str, line: int, shift: float) -> dict[str, Any]:
    # Hung from the axis title, so that it clears a title of any size.
    return {"xytext": (shift, -4 - _LINE * line), "xycoords": (x_is, ax.xaxis.label), **_STYLE}
