"""A line, or a cloud of points, for each group and score, and the key to them."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import transforms
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from survframe.errors import DataError, OptionError
from survframe.inputs.options import listed
from survframe.kernels.arrays import Floats, Ints
from survframe.plots import canvas, text, thinning
from survframe.plots.palette import COLOURS, DASHES, MARKERS, MOST_NAMED, Palette
from survframe.plots.result import Result, first_rows, rows_of

_MOST_CURVES = 500
_MOST_INTERVALS = 4
_MOST_MARKED = 25


class Series(NamedTuple):
    """`label` is the name of its colour, for the legend."""

    name: str
    label: str
    rows: Ints
    style: dict[str, Any]


def series_columns(result: Result, along: str | None) -> list[str]:
    """The columns that tell one curve from another."""
    within = {along, "bin", "size"} | ({"time"} if result.kind.method == "ranks" else set())
    if along in (None, "share", "top", "threshold"):
        within |= {"top", "threshold"}
    keys = [key for key in result.keys if key != along]
    return result.varying(keys + [name for name in result.kind.labels if name not in within])


class Chart:
    """The rows of a curve are in the order of `along`, or of its places `x`."""

    def __init__(
        self, result: Result, ax: Axes, along: str | None, x: Floats | None = None
    ) -> None:
        self.ax, self._result, self._limits = ax, result, result.limits()
        columns = series_columns(result, along)
        if (count := result.count(*columns)) > _MOST_CURVES:
            raise DataError(
                f"The result has {count:,} curves, and a picture holds {_MOST_CURVES}. Filter it, "
                f"or use fewer values of {', '.join(map(repr, columns))}."
            )
        dashes, self._dash_names = self._choose_styles(columns, along)
        codes = result.codes(*columns)
        names = result.names(columns or self._coloured, first_rows(codes))
        has_value = np.bincount(codes, ~np.isnan(result.numbers(result.kind.estimate))) > 0
        x = result.numbers(along) if along and x is None else x
        self.count, self.series = count, []
        for name, rows, is_drawn in zip(names, rows_of(codes), has_value, strict=True):
            colour, dash = self._palette.codes[rows[0]], dashes[rows[0]]
            style = self._palette.style(colour) | {"linewidth": 1.5 if count <= MOST_NAMED else 0.8}
            if self._dash_names:
                style |= {"linestyle": DASHES[dash], "marker": MARKERS[dash]}
            label = self._palette.names[colour]
            if not is_drawn and (self._palette.codes == colour).sum() == len(rows):
                label += " (no estimate)" * (not result.panel)
            rows = rows if x is None else rows[np.argsort(x[rows], kind="stable")]
            self.series.append(Series(name, text.literal(label.strip()), rows, style))

    def _choose_styles(self, columns: list[str], along: str | None) -> tuple[Ints, list[str]]:
        """Colour the models. What else varies gets dashes, unless it is too much for them."""
        result, whole = self._result, self._result.whole
        if (coloured := result.color) is None:
            named = (*result.keys, *result.kind.labels)
            coloured = columns or [x for x in named if x not in (along, *result.panel)][:1]
            models = ["score"] * ("score" in columns)
            others = [name for name in columns if name not in models]
            for colours, rest in ((others, models), (models, others)):
                fits = whole.count(*colours) <= len(COLOURS) and whole.count(*rest) <= len(DASHES)
                coloured = colours if fits and models and others else coloured
        elif result.count(*columns, *coloured) > result.count(*columns):
            raise OptionError(f"`color` is {listed(coloured)}, which varies along a curve.")
        self._coloured, rest = coloured, [name for name in columns if name not in coloured]
        dashes = whole.codes(*rest)
        is_dashed = 0 < dashes.max() < len(DASHES)
        taken = len(
            {(x.get_color(), x.get_label()) for x in self.ax.lines if x.get_gid() == "estimate"}
        )
        self._palette = Palette(result, coloured, taken, len(COLOURS) if is_dashed else MOST_NAMED)
        return dashes[result.rows], Palette(result, rest).names if is_dashed else []

    def lines(self, x: Floats, y: Floats, **look: bool) -> None:
        for series in self.series:
            self.line(series, *(column[series.rows] for column in (x, y, *self._limits)), **look)

    def line(
        self,
        series: Series,
        *columns: Floats,
        steps: bool = False,
        marks: bool = False,
        joined: bool = True,
    ) -> None:
        """Draw x and y with their limits: as bars if the points are few and `marks`, or a band."""
        kept = thinning.of_line(*columns[:2])
        x, y, low, high = (column[kept] for column in columns)
        marked = len(x) == 1 or not joined or (marks and len(x) <= _MOST_MARKED)
        size = 4.5 if self.count <= _MOST_INTERVALS else 2.5
        style: dict[str, Any] = series.style | {"markersize": size}
        style |= {} if marked else {"marker": "", "drawstyle": "steps-post" if steps else "default"}
        style |= {} if joined else {"linestyle": ""}
        self.ax.plot(x, y, label=series.label, gid="estimate", **style)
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
                marker=series.style["marker"],
                markersize=2 if is_dense else 4,
                markeredgewidth=0,
                alpha=0.65,
                color=series.style["color"],
                rasterized=is_dense,
                label=series.label,
                gid="estimate",
            )

    def dodge(self) -> None:
        """Shift the points a little apart, so that error bars at one time all show.

        The lines stay, as on a slope a shift would look like a difference.
        """
        bars = [bar for bar in self.ax.collections if isinstance(bar, LineCollection)]
        if len(bars) != self.count:
            return
        lines = [line for line in self.ax.lines if line.get_gid() == "estimate"][-self.count :]
        for number, (line, bar) in enumerate(zip(lines, bars, strict=True)):
            inches = (0.03 if self._result.panel else 0.05) * (number - (self.count - 1) / 2)
            shift = transforms.ScaledTranslation(inches, 0, self.ax.figure.dpi_scale_trans)
            (points,) = self.ax.plot(*line.get_data(), color=line.get_color())
            points.update_from(line)
            points.set(linestyle="", label="_points", gid="points")
            line.set_markevery([])
            for artist in (points, bar):
                artist.set_transform(self.ax.transData + shift)

    def diagonal(self) -> None:
        self.ax.axline((0, 0), slope=1, **canvas.REFERENCE)
        self.ax.set_aspect("equal")

    def finish(self, x: str, y: str, size: canvas.Size, corner: str = "best") -> canvas.Size:
        for name, dash, marker in zip(self._dash_names, DASHES, MARKERS, strict=False):
            shape = marker if any(line.get_marker() == marker for line in self.ax.lines) else ""
            label = text.literal(name)
            self.ax.plot([], [], c="0.3", ls=dash, marker=shape, ms=4, label=label, gid="guide")
        self._palette.add_key(self.ax, corner)
        return canvas.titles(self.ax, x, y, size.among_panels() if self._result.panel else size)
