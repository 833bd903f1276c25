"""The figure, its panels and their keys. The look is set on each artist, never in rcParams."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.legend import Legend

from survframe.errors import OptionError
from survframe.plots import text


class Size(NamedTuple):
    """The inches that a picture needs within its axes."""

    width: float
    height: float

    def among_panels(self) -> Size:
        return Size(min(0.72 * self.width, 3.1), 0.72 * self.height)


WIDE, SQUARE = Size(4.9, 3.2), Size(3.6, 3.6)
REFERENCE: dict[str, Any] = {
    "color": "0.5",
    "linewidth": 0.8,
    "linestyle": "--",
    "zorder": 1,
    "gid": "reference",
}
_GAP = 0.15


def given_axes(ax: Any) -> list[Axes]:
    axes = [] if ax is None else list(np.array(ax, object).flat)
    if not all(isinstance(one, Axes) for one in axes):
        raise OptionError(
            f"`ax` is a {type(ax).__name__}. Give one matplotlib Axes, one for each panel, or None."
        )
    return axes


class Sheet(NamedTuple):
    """The Axes of a picture. `figure` is None if it is the caller's, who then lays it out."""

    axes: list[Axes]
    figure: Figure | None = None
    columns: int = 1

    def finish(self, titles: list[str], sizes: list[Size]) -> None:
        size = Size(*np.max(sizes, axis=0))
        for ax, title in zip(self.axes, titles, strict=True):
            ax.spines[["top", "right"]].set_visible(False)
            if title:
                ax.set_title(text.wrapped(title, size.width), loc="center", fontsize="medium")
        if len(self.axes) > 1:
            _share_limits(self.axes)
        if self.figure:
            key = self._keep_one_key(self.figure) if len(self.axes) > 1 else None
            self._name_rows_once()
            self._fit(self.figure, size, key)

    def _keep_one_key(self, figure: Figure) -> Legend | None:
        entries: dict[str, Any] = {}
        for number, ax in enumerate(self.axes):
            if box := ax.get_legend():
                names = [name.get_text() for name in box.get_texts()]
                entries |= dict(zip(names, box.legend_handles, strict=True))
                box.remove()
            for bar in list(ax.child_axes) if number != self.columns - 1 else ():
                bar.remove()
        if not entries:
            return None
        columns = max(1, 40 * self.columns // (8 + max(map(len, entries))))
        place = {"loc": "outside upper center", "ncols": columns}
        return legend(figure.legend, [*entries.values()], [*entries], **place)

    def _name_rows_once(self) -> None:
        """A forest plot with the rows of its left neighbour needs no names for them."""
        names = [
            [label.get_text() for label in ax.get_yticklabels()] if ax.yaxis_inverted() else None
            for ax in self.axes
        ]
        for number, ax in enumerate(self.axes):
            if number % self.columns and names[number] and names[number] == names[number - 1]:
                ax.tick_params(labelleft=False)
                ax.set_ylabel("")

    def _fit(self, figure: Figure, size: Size, key: Legend | None) -> None:
        """Size the figure so that the Axes keep their room, however long the words around them."""
        rows = -(-len(self.axes) // self.columns)
        figure.set_size_inches(1.4 * self.columns * size.width, 1.4 * rows * size.height)
        around = np.zeros((rows * self.columns, 4))
        for number, ax in enumerate(self.axes):
            ax.set_aspect("auto")  # The size is square already, and a fixed one upsets the layout.
            outer: Any = ax.get_tightbbox(for_layout_only=True)
            around[number] = np.abs(outer.extents - ax.bbox.extents) / figure.dpi
        grid = around.reshape(rows, self.columns, 4)
        width: float = self.columns * (size.width + _GAP) + grid[..., ::2].max(axis=0).sum()
        height: float = rows * (size.height + _GAP) + grid[..., 1::2].max(axis=1).sum()
        if key:
            box = key.get_window_extent()
            width, height = max(width, box.width / figure.dpi), height + box.height / figure.dpi
        figure.set_size_inches(width, height)


@contextmanager
def sheet(given: list[Axes], count: int, columns: int) -> Iterator[Sheet]:
    if given:
        yield Sheet(given)
        return
    from matplotlib import pyplot  # noqa: PLC0415 - a caller with Axes may be avoiding it

    columns = 2 if count == 4 else min(count, columns if count <= 24 else 5)
    figure = pyplot.figure(layout="constrained")
    grid = figure.add_gridspec(-(-count // columns), columns, hspace=0.1 if count < 13 else None)
    try:
        yield Sheet([figure.add_subplot(grid[number]) for number in range(count)], figure, columns)
    except BaseException:
        pyplot.close(figure)
        raise


def _share_limits(axes: list[Axes]) -> None:
    """Panels of one quantity have one scale, or they would mislead."""
    for name in "xy":
        alike: dict[tuple[str, str], list[Axes]] = {}
        for ax in axes:
            axis = getattr(ax, f"{name}axis")
            if not axis.get_inverted():
                alike.setdefault((axis.get_label_text(), axis.get_scale()), []).append(ax)
        for own in alike.values():
            drawn = [ax for ax in own if np.isfinite(ax.dataLim.extents).all()] or own
            limits = np.array([getattr(ax, f"get_{name}lim")() for ax in drawn])
            for ax in own:
                ax.set(**{f"{name}lim": (limits.min(), limits.max())})


def rise_from_zero(ax: Axes, top: float | None = None) -> None:
    """Start the y axis at 0. By default it ends above all that the Axes hold by now."""
    ax.autoscale(axis="y")
    ax.set_ylim(0, top)


def titles(ax: Axes, x: str, y: str, size: Size) -> Size:
    ax.set_xlabel(text.wrapped(x, size.width + 0.4))
    ax.set_ylabel(text.wrapped(y, size.height + 0.4))
    return size


def legend(
    add: Callable[..., Legend], handles: Sequence[Artist], names: Sequence[str], **place: Any
) -> Legend:
    """Add a legend, whose names are already `literal`."""
    box = add(handles, [""] * len(names), frameon=False, fontsize="small", **place)
    # Named afterwards, as some versions drop an entry that starts with an underscore.
    for entry, name in zip(box.get_texts(), names, strict=True):
        entry.set_text(name)
    return box


class _RatioTicks(ticker.Locator):
    """Round numbers for a log axis of any span."""

    def __call__(self) -> Sequence[float]:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        if high < 2.5 * low:
            return ticker.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
        steps = (1, 1.5, 2, 3, 5, 7) if high < 7 * low else (1, 2, 5) if high < 150 * low else (1,)
        return ticker.LogLocator(subs=steps, numticks=6).tick_values(low, high)

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return (v0, v1) if 0 < v0 < v1 < np.inf else (0.5, 2)


def plain_log_ticks(axis: Axis) -> None:
    axis.set_major_locator(_RatioTicks())
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(ticker.NullLocator())
