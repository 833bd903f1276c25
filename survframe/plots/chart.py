"""A line, or a cloud of points, for each group and score, and the key to them."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import cm, colormaps, colors, transforms
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from survframe.errors import DataError
from survframe.kernels.arrays import Floats, Ints
from survframe.plots import canvas, text, thinning
from survframe.plots.result import Result, first_rows

MOST_NAMED = 2 * len(canvas.COLOURS)
_MOST_CURVES = 500
_MOST_INTERVALS = 4
MOST_INSIDE = 6
_MOST_MARKED = 25
_NOT_SERIES = ("threshold", "top", "bin", "size")


class Series(NamedTuple):
    name: str
    rows: Ints
    style: dict[str, Any]
    marker: str


def split(result: Result, along: str | None, drawn: int = 0) -> list[Series]:
    """Part the rows into curves, each in the order of `along`. `drawn` colours are taken."""
    labels = [name for name in result.kind.labels if name not in (along, *_NOT_SERIES)]
    if result.kind.method == "ranks":
        labels = [name for name in labels if name != "time"]
    columns = result.varying(result.keys + labels)
    codes = result.codes(*columns)
    count = int(codes.max()) + 1
    if count > _MOST_CURVES:
        raise DataError(
            f"The result has {count:,} curves, and a picture holds {_MOST_CURVES}. Filter it, "
            f"or use fewer values of {', '.join(map(repr, columns))}."
        )
    order = np.lexsort((codes,) if along is None else (result.numbers(along), codes))
    parts = np.split(order, np.cumsum(np.bincount(codes))[:-1])
    names = result.names(columns or (result.keys + labels)[:1], first_rows(codes))
    is_empty = np.bincount(codes, ~np.isnan(result.numbers(result.kind.estimate))) == 0
    return [
        Series(
            f"{name} (no estimate)".lstrip() if empty else name,
            rows,
            _style(number, count, drawn),
            canvas.MARKERS[(number + drawn) % len(canvas.MARKERS)],
        )
        for number, (name, rows, empty) in enumerate(zip(names, parts, is_empty, strict=True))
    ]


def _style(number: int, count: int, drawn: int) -> dict[str, Any]:
    if count > MOST_NAMED:
        return {"color": colormaps["viridis"](0.9 * number / (count - 1)), "linewidth": 0.8}
    lap, colour = divmod(number + drawn, len(canvas.COLOURS))
    return {"color": canvas.COLOURS[colour], "linewidth": 1.5, "linestyle": ("-", "--")[lap % 2]}


class Chart:
    def __init__(
        self, result: Result, ax: Axes | None, along: str | None, size: tuple[float, float]
    ) -> None:
        drawn = 0 if ax is None else sum(line.get_gid() == "estimate" for line in ax.lines)
        self.series = split(result, along, drawn)
        self.count = len(self.series)
        longest = max(len(series.name) for series in self.series)
        beside = 0.7 + 0.07 * longest if self.count > MOST_INSIDE else 0
        self.ax = canvas.axes(ax, size[0] + beside, size[1])
        self._limits = result.limits()

    def lines(self, x: Floats, y: Floats, *, steps: bool = False, marks: bool = False) -> None:
        for series in self.series:
            columns = (column[series.rows] for column in (x, y, *self._limits))
            self.line(series, *columns, steps=steps, marks=marks)

    def line(self, series: Series, *columns: Floats, steps: bool, marks: bool) -> None:
        """Draw x and y with their limits: as bars if the points are few and `marks`, or a band."""
        kept = thinning.of_line(*columns[:2])
        x, y, low, high = (column[kept] for column in columns)
        marked = len(x) == 1 or (marks and len(x) <= _MOST_MARKED)
        self.ax.plot(
            x,
            y,
            drawstyle="steps-post" if steps and not marked else "default",
            marker=series.marker if marked else "",
            markersize=4.5 if self.count <= MOST_NAMED else 2,
            label=text.literal(series.name),
            gid="estimate",
            **series.style,
        )
        if self.count > _MOST_INTERVALS or np.isnan(low).all():
            return
        shared = {"color": series.style["color"], "gid": "interval"}
        if marked:
            self.ax.vlines(x, low, high, linewidth=1, alpha=0.6, **shared)
        else:
            if steps:  # A step needs its right end, also where the next has no limits.
                low, high = (
                    np.where(np.isnan(v), np.append(np.nan, v[:-1]), v) for v in (low, high)
                )
            step: Any = "post" if steps else None
            self.ax.fill_between(x, low, high, step=step, linewidth=0, alpha=0.16, **shared)

    def clouds(self, x: Floats, y: Floats) -> None:
        is_dense = len(x) > 2000
        for series in self.series:
            rows = series.rows[thinning.of_cloud(x[series.rows], y[series.rows])]
            self.ax.plot(
                x[rows],
                y[rows],
                linestyle="",
                marker=series.marker,
                markersize=2 if is_dense else 4,
                markeredgewidth=0,
                alpha=0.65,
                color=series.style["color"],
                rasterized=is_dense,
                label=text.literal(series.name),
                gid="estimate",
            )

    def dodge(self) -> None:
        """Shift the curves a little apart, so that error bars at one time all show."""
        bars = [bar for bar in self.ax.collections if isinstance(bar, LineCollection)]
        if len(bars) != self.count:
            return
        lines = [line for line in self.ax.lines if line.get_gid() == "estimate"][-self.count :]
        for number, artists in enumerate(zip(lines, bars, strict=True)):
            inches = 0.05 * (number - (self.count - 1) / 2)
            shift = transforms.ScaledTranslation(inches, 0, self.ax.figure.dpi_scale_trans)
            for artist in artists:
                artist.set_transform(self.ax.transData + shift)

    def diagonal(self) -> None:
        self.ax.axline((0, 0), slope=1, **canvas.REFERENCE)
        self.ax.set_aspect("equal")

    def finish(self, x: str, y: str, corner: str = "best") -> Axes:
        canvas.titles(self.ax, x, y)
        lines = [line for line in self.ax.lines if line.get_gid() == "guide"]
        if self.count > MOST_NAMED:
            self._colour_bar()
        else:
            lines = [line for line in self.ax.lines if line.get_gid() == "estimate"] + lines
        names = [str(line.get_label()) for line in lines]
        # Matplotlib makes up a name for a line that has none.
        names = ["All" if name.startswith("_child") else name for name in names]
        if len(lines) > 1 or any(name.endswith("(no estimate)") for name in names):
            is_beside = MOST_INSIDE < self.count <= MOST_NAMED
            beside = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
            canvas.legend(self.ax, lines, names, **(beside if is_beside else {"loc": corner}))
        return self.ax

    def _colour_bar(self) -> None:
        shades = colors.ListedColormap([series.style["color"] for series in self.series])
        scale = cm.ScalarMappable(colors.Normalize(-0.5, self.count - 0.5), shades)
        bar = self.ax.figure.colorbar(scale, cax=self.ax.inset_axes((1.03, 0, 0.03, 1)))
        ticks = np.linspace(0, self.count - 1, 10).round().astype(int).tolist()
        names = [text.literal(self.series[tick].name) for tick in ticks]
        bar.set_ticks(ticks, labels=names, fontsize="small")
        bar.ax.invert_yaxis()
