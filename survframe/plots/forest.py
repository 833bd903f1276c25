"""Estimates with their intervals, one beneath another."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from matplotlib import ticker
from matplotlib.axes import Axes

from survframe.errors import DataError, OptionError
from survframe.kernels.arrays import Floats, Ints, Mask
from survframe.plots import canvas, estimates, text
from survframe.plots.palette import COLOURS, Palette, faint
from survframe.plots.result import Result, encode, first_rows, occurrences, rows_of

_MOST_NAMED = 120
_MOST_IN_PANELS = 2_000
_MOST_RANKED = 20_000
_MOST_COLOURS = 4
_GROUP, _POOLED, _PREDICTION = range(3)


class Marks(NamedTuple):
    """`role` tells a group from a pooled estimate and from its prediction interval."""

    value: Floats
    low: Floats
    high: Floats
    role: Ints


def forest(result: Result, ax: Axes) -> canvas.Size:
    if any(line.get_gid() == "estimate" for line in ax.lines):
        raise OptionError(
            "`ax` holds a picture already, whose marks a forest plot would give the wrong names. "
            "Stack the results, with a column in front to tell them apart, and draw them once."
        )
    down, across = _arrange(result)
    is_own = np.isnan(result.numbers("n_groups")) | (result.kind.method == "heterogeneity")
    count = int(is_own.sum())
    most = _MOST_NAMED if "metric" in set(down) - set(result.keys) else _MOST_RANKED
    for found, limit in ((count, most), (len(result) - count, _MOST_NAMED)):
        if found > limit:
            raise DataError(
                f"The result has {found:,} estimates, and this picture holds {limit:,}. Filter "
                "it, or pool its groups with `heterogeneity`."
            )
    is_ranked = count > _MOST_NAMED or result.table.num_rows > _MOST_IN_PANELS
    result, marks = _marks(result, is_ranked)
    palette = Palette(result, across)
    if is_ratio := estimates.is_ratio(result):
        ax.set_xscale("log")
        canvas.plain_log_ticks(ax.xaxis)
    else:
        ax.xaxis.set_major_locator(
            ticker.MaxNLocator(4 if result.panel else 6, steps=[1, 2, 5, 10])
        )
    is_named = (marks.role != _GROUP) | (not is_ranked)
    y, height, y_title = np.zeros(len(result)), 0.0, ""
    if is_ranked:
        y[~is_named] = _ranks(marks.value[~is_named], palette.codes[~is_named])
        y_title = (
            f"{count // result.count(*across):,} estimates by {', '.join(down) or 'row'}, ranked"
        )
        if absent := np.isnan(y).sum():
            y_title += f" ({absent:,} with no estimate left out)"
        height = 3.6
    # Named rows are a step apart, beneath any that are ranked.
    last = np.nanmax(y, initial=0)
    step, first, names = max(1, last / 14), last * 1.1, list[str]()
    if is_named.any():
        named = replace(result, rows=result.rows[is_named])
        row, lane, names = _rows(named, down, palette.codes[is_named], marks.role[is_named])
        lanes = len(np.unique(lane))
        y[is_named] = first + step * (row + (lane - (lanes - 1) / 2) * 0.8 / lanes)
        height += (len(names) + 0.6) * (0.08 + 0.15 * lanes)
        ax.set_yticks(first + step * np.arange(len(names)), map(text.literal, names))
        ax.tick_params(axis="y", length=0)
        _write_numbers(ax, named, Marks._make(x[is_named] for x in marks), y[is_named])
        unsaid = (key for key in result.keys if key in down and f"{key} = " not in names[0])
        y_title = y_title or ", ".join(unsaid) * (not result.panel)
    ax.set_ylim(first + step * (len(names) - 0.4), -0.6 * step)
    _mark_references(ax, estimates.references(result), y)
    if is_ratio:
        marks = Marks._make([*(np.where(x > 0, x, np.nan) for x in marks[:3]), marks.role])
    elif result.kind.method == "d_calibration":
        ax.set_xlim(-0.03, 1.03)
    _draw(ax, marks, y, palette, is_named, step * 0.3 / (lanes if names else 1))
    if set(across) - set(down):
        palette.add_key(ax, "above", bar_at=1.75 if result.panel else 1.45)
    size = canvas.Size(2.2 if result.panel else 3.8, height)
    canvas.titles(ax, estimates.title(result), y_title, canvas.Size(size.width, max(height, 3)))
    return size


def _arrange(result: Result) -> tuple[list[str], list[str]]:
    """The columns that name a row, and those that colour the marks within it."""
    labels, keys = result.kind.labels, result.keys
    outer: list[str] = [name for name in ("metric", "term") if name in labels]
    outer += ["time"] if "metric" in labels and "time" in labels else []
    outer += ["reference"] if "term" in labels and "reference" in labels else []
    every = outer + keys + [name for name in labels if name not in outer]
    varying = result.varying(every)
    if (across := result.color) is None:
        most = dict.fromkeys(("apparent", "score"), len(COLOURS))
        most |= dict.fromkeys(("method", "weight"), _MOST_COLOURS)
        most = {name: count for name, count in most.items() if name in labels}
        # The groups of a fit are compared term by term, unless they are being pooled.
        if {"metric", "term"} & set(outer) & set(varying) and "n_groups" not in result:
            most |= dict.fromkeys(keys, _MOST_COLOURS)
        across = [x for x in most if x in varying and result.whole.count(x) <= most[x]][:1]
    alone = [name for name in every if name not in (*result.panel, "metric", "time")]
    down = [name for name in varying if name not in across] or varying or alone[:1]
    return down, list(across)


def _marks(result: Result, is_ranked: bool) -> tuple[Result, Marks]:
    """A pooled estimate is followed by a row for its prediction interval."""
    is_pooled = ~np.isnan(result.numbers("n_groups"))
    if result.kind.method == "heterogeneity":
        is_pooled = np.full(len(result), not is_ranked)
    repeats = 1 + (is_pooled & ("prediction_low" in result))
    rows = np.repeat(np.arange(len(result)), repeats)
    role, result = is_pooled[rows] + occurrences(rows), replace(result, rows=result.rows[rows])
    own = result.numbers(result.kind.estimate), *result.limits()
    new = np.full(len(rows), np.nan), *map(result.numbers, ("prediction_low", "prediction_high"))
    value, low, high = (np.where(role == _PREDICTION, *pair) for pair in zip(new, own, strict=True))
    return result, Marks(value, low, high, role)


def _rows(
    result: Result, down: list[str], colour: Ints, role: Ints
) -> tuple[Ints, Ints, list[str]]:
    """Each mark's row from the top and its lane within it, and the names of the rows."""
    is_added = (role != _GROUP) & (result.kind.method != "heterogeneity")
    kept = [name for name in down if name not in result.keys or name in (result.color or ())]
    name = np.where(is_added, len(result) + result.codes(*kept), result.codes(*down)) * 3 + role
    # Marks that are named alike do not share a row.
    repeat = occurrences(name * (colour.max() + 1) + colour)
    row = encode(pa.array(name * len(name) + repeat))
    blocks = ("metric", "term", "reference") if "term" in down else ("metric", "time")
    is_blocked = bool({"metric", "term"} & set(result.kind.labels))
    block = result.codes(*(x for x in down if is_blocked and x in blocks and x not in result.keys))
    order = np.argsort(block[first_rows(row)], kind="stable")
    row, first = np.argsort(order)[row], first_rows(row)[order]
    unnamed = "all times" if "time" in down else ""
    names = [name or unnamed for name in result.names(down, first, terse=True)]
    for place, words in enumerate(result.names(kept, first, terse=True)):
        if role[first[place]] == _PREDICTION:
            names[place] = "Prediction interval"
        elif is_added[first[place]]:
            names[place] = f"Pooled, {words}" if words else "Pooled"
    lane = np.unique(colour, return_inverse=True)[1] * (len(names) < len(row))
    return row, lane, names


def _ranks(value: Floats, colour: Ints) -> Floats:
    order = np.argsort(-value, kind="stable")
    ranks = np.empty(len(value))
    ranks[order] = occurrences(colour[order]) + 1
    return np.where(np.isnan(value), np.nan, ranks)


def _draw(ax: Axes, marks: Marks, y: Floats, palette: Palette, is_named: Mask, half: float) -> None:
    (value, low, high, role), is_large = marks, is_named.all()
    for code, rows in enumerate(rows_of(palette.codes)):
        if not len(rows):
            continue
        style: dict[str, Any] = palette.style(code) | {"linestyle": ""}
        colour, label = style["color"], text.literal(palette.names[code])
        is_diamond = (role[rows] == _POOLED) & ~np.isnan(low + high)[rows]
        own, new = rows[(role[rows] != _PREDICTION) & ~is_diamond], rows[role[rows] == _PREDICTION]
        shade, width = (colour, 1.4) if is_large else (faint(colour), 0.7)
        ax.hlines(y[own], low[own], high[own], colors=shade, linewidth=width, gid="interval")
        size = 5 if is_large else 2
        ax.plot(value[own], y[own], markersize=size, label=label, gid="estimate", **style)
        for i in rows[is_diamond]:
            corners = [low[i], value[i], high[i], value[i]], y[i] + half * np.array([0, 1, 0, -1])
            ax.fill(*corners, color=colour, linewidth=0.5, gid="pooled")
        if len(new):
            ax.hlines(y[new], low[new], high[new], colour, lw=4, alpha=0.45, gid="prediction")
    # A median's upper limit is often never reached.
    if len(rows := np.flatnonzero(~np.isnan(low) & np.isnan(high) & is_named)):
        ax.update_datalim(np.column_stack([low, y])[rows])
        ax.autoscale_view()
        edge = ax.set_xlim(ax.get_xlim())[1]
        for i in rows:
            colour = palette.style(palette.codes[i])["color"]
            arrow = [low[i], edge], [y[i]] * 2, "->"
            ax.plot(*arrow, c=colour, markevery=[1], ms=4, lw=1.4, clip_on=False, gid="open")


def _mark_references(ax: Axes, references: Floats, y: Floats) -> None:
    if (references == references[0]).all():
        ax.axvline(references[0], **canvas.REFERENCE)
    elif not np.isnan(references).all():
        x, row = np.unique(
            np.column_stack([references, y.round()])[~np.isnan(references)], axis=0
        ).T
        ax.vlines(x, row - 0.5, row + 0.5, **canvas.REFERENCE)


def _write_numbers(ax: Axes, result: Result, marks: Marks, y: Floats) -> None:
    method = result.kind.method
    power = int(np.floor(np.log10(np.nanmax(np.abs(marks[:3]), initial=0) or 1)))
    digits = 2 if estimates.is_ratio(result) else min(max(3, 1 - power), 8)
    digits = {"median_survival": max(0, 2 - power), "d_calibration": 3}.get(method, digits)

    def shown(number: float) -> str:
        if np.isnan(number):
            return "not reached" if method == "median_survival" else "null"
        words = f"{number:.{digits}f}" if abs(number) < 1e6 else f"{number:.2g}"
        return words.replace("-", "\N{MINUS SIGN}")

    shares, p_values = result.numbers("i_squared"), result.numbers("p_value")
    for value, low, high, role, height, share, p in zip(*marks, y, shares, p_values, strict=True):
        limits = f"{shown(low)} to {shown(high)}"
        test = "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
        if np.isnan(low):
            words = test if method == "d_calibration" else shown(value)
            words = "no estimate" if np.isnan(value) else words
        else:
            words = limits if role == _PREDICTION else f"{shown(value)} ({limits})"
        if role == _POOLED and not np.isnan(share):
            words += f"; I² = {share:.0%}, {test}"
        place: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "va": "center"}
        ax.text(1.03, height, words, fontsize="small", color="0.25", gid="numbers", **place)
