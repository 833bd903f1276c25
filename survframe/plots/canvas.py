"""The look that all pictures share. It is set on each artist, never in rcParams."""

from collections.abc import Sequence
from typing import Any

from matplotlib import colors
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from survframe.plots.text import literal

# Okabe and Ito's colours, less the yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
REFERENCE: dict[str, Any] = {
    "color": "0.5",
    "linewidth": 0.8,
    "linestyle": "--",
    "zorder": 1,
    "gid": "reference",
}


def faint(colour: str) -> str:
    """An opaque tint: overlapping transparent lines would add up to the full colour."""
    red, green, blue = (0.7 + 0.3 * part for part in colors.to_rgb(colour))
    return colors.to_hex((red, green, blue))


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # noqa: PLC0415 - a caller with Axes may be avoiding it

        ax = pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def panels(count: int, width: float, height: float) -> Any:
    """An array of Axes of that size, side by side."""
    from matplotlib import pyplot  # noqa: PLC0415

    return pyplot.subplots(1, count, figsize=(count * width, height), layout="constrained")[1]


def titles(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(literal(x))
    ax.set_ylabel(literal(y))


def legend(ax: Axes, handles: Sequence[Artist], names: Sequence[str], **place: Any) -> None:
    """Add a legend, whose names are already `literal`."""
    box = ax.legend(handles, [""] * len(names), frameon=False, fontsize="small", **place)
    # Named afterwards, as some versions drop an entry that starts with an underscore.
    for entry, name in zip(box.get_texts(), names, strict=True):
        entry.set_text(name)
