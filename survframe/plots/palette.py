"""Which colour each row of a result has, in all panels alike, and the key to them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import cm, colormaps, colors
from matplotlib.axes import Axes

from survframe.plots import canvas, text
from survframe.plots.result import Result, first_rows

# Okabe and Ito's colours, less the yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
DASHES = ("-", "--", ":", "-.")
MOST_NAMED = 2 * len(COLOURS)
_MOST_INSIDE, _LONGEST_INSIDE = 6, 32


class Palette:
    """`taken` colours are on the Axes already. Past `most`, a colour bar replaces the legend."""

    def __init__(
        self, result: Result, columns: Sequence[str], taken: int = 0, most: int = MOST_NAMED
    ) -> None:
        codes = result.whole.codes(*columns)
        unnamed = "all times" if list(columns) == ["time"] else ""
        self.names = [name or unnamed for name in result.whole.names(columns, first_rows(codes))]
        self.codes, self.count, self._taken = codes[result.rows], len(self.names), taken
        self.is_named = self.count <= most

    def style(self, code: int) -> dict[str, Any]:
        if not self.is_named:
            return {"color": colormaps["viridis"](0.9 * code / (self.count - 1)), "marker": "o"}
        lap, place = divmod(code + self._taken, len(COLOURS))
        second = {"linestyle": "--", "fillstyle": "none"} if lap % 2 else {}
        return {"color": COLOURS[place], "marker": MARKERS[place], **second}

    def add_key(self, ax: Axes, corner: str, bar_at: float = 1.03) -> None:
        """Name the colours and the guides: in a corner if they fit, or else beside the Axes."""
        gids = ("estimate", "guide") if self.is_named else ("guide",)
        entries: dict[tuple[str, str], Any] = {}
        for line in (line for gid in gids for line in ax.lines if line.get_gid() == gid):
            # Matplotlib makes up a name for a line that has none.
            name = "" if (label := str(line.get_label())).startswith("_child") else label
            entries.setdefault((name, str(line.get_color())), line)
        names = _told_apart([name for name, _ in entries])
        place: dict[str, Any] = {"loc": corner}
        longest = max(map(len, names), default=0)
        if corner == "above" or not self.is_named:
            place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.1}
            place |= {"ncols": max(1, 76 // (longest + 6)), "columnspacing": 1}
        elif len(names) > _MOST_INSIDE or longest > _LONGEST_INSIDE:
            place = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
        if len(names) > 1 or (names and self.count > 1) or "(no estimate)" in "".join(names):
            canvas.legend(ax.legend, [*entries.values()], names, **place)
        if not self.is_named:
            self._add_bar(ax, bar_at)

    def _add_bar(self, ax: Axes, left: float) -> None:
        shades = colors.ListedColormap([self.style(code)["color"] for code in range(self.count)])
        scale = cm.ScalarMappable(colors.Normalize(-0.5, self.count - 0.5), shades)
        bar = ax.figure.colorbar(scale, cax=ax.inset_axes((left, 0, 0.03, 1)))
        ticks = np.unique(np.linspace(0, self.count - 1, 10).round().astype(int)).tolist()
        bar.set_ticks(ticks, labels=[text.literal(self.names[x]) for x in ticks], fontsize="small")
        bar.ax.invert_yaxis()


def _told_apart(names: list[str]) -> list[str]:
    """Number the curves that separate pictures on one Axes have named alike, or not at all."""
    told = []
    for place, name in enumerate(names, 1):
        number = names[:place].count(name)
        numbered = f"{name} ({number})" if name else f"Curve {number}"
        told.append(numbered if names.count(name) > 1 else name or "All")
    return told


def faint(colour: Any) -> str:
    """An opaque tint: overlapping transparent lines would add up to the full colour."""
    red, green, blue = (0.7 + 0.3 * part for part in colors.to_rgb(colour))
    return colors.to_hex((red, green, blue))
