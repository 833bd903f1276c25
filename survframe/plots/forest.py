"""Estimates with their intervals, one beneath another."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from matplotlib import ticker
from matplotlib.axes import Axes

from survframe.errors import DataError
from survframe.kernels.arrays import Floats, Ints
from survframe.plots import canvas, estimates, text
from survframe.plots.result import Result, encode, first_rows, occurrences

_MOST_NAMED = 120
_MOST_RANKED = 20_000
_MOST_COLOURS = 4


class Estimates(NamedTuple):
    value: Floats
    low: Floats
    high: Floats


def forest(result: Result, ax: Axes | None) -> Axes:
    is_ratio, count = result.kind.method == "cox", result.table.num_rows
    columns = result.numbers("hazard_ratio" if is_ratio else result.kind.estimate), *result.limits()
    found = Estimates(*(np.where(c > 0, c, np.nan) if is_ratio else c for c in columns))
    down, across = _arrange(result)
    is_named = count <= _MOST_NAMED
    most = _MOST_NAMED if "metric" in set(down) - set(result.keys) else _MOST_RANKED
    if count > most:
        raise DataError(
            f"The result has {count:,} estimates, and this picture holds {most:,}. Filter it, "
            "or pool its groups with `heterogeneity`."
        )
    series = result.codes(*across)
    colours = int(series.max()) + 1
    if is_named:
        row = _rows(result, down, series)
        labels = result.names(down, first_rows(row), terse=True)
        width = 5.6 + 0.075 * max(map(len, labels)) + 1.4 * ("i_squared" in result)
        ax = canvas.axes(
            ax, width, 1.1 + 0.2 * (colours > 1) + len(labels) * (0.08 + 0.15 * colours)
        )
        y = row + (series - (colours - 1) / 2) * 0.8 / colours
        ax.set_yticks(range(len(labels)), map(text.literal, labels))
        ax.tick_params(axis="y", length=0)
        ax.set_ylim(len(labels) - 0.4, -0.6)
        _write_numbers(ax, result, found, y)
        keys = [key for key in result.keys if key in down]
        y_title = ", ".join(key for key in keys if not any(f"{key} = " in n for n in labels[:1]))
    else:
        ax = canvas.axes(ax, 5.6, 4.2)
        y = _ranks(found.value, series)
        y_title = f"{count // colours:,} estimates by {', '.join(down) or 'row'}, ranked"
        if absent := np.isnan(found.value).sum():
            y_title += f"\n({absent:,} with no estimate left out)"
        ax.set_ylim(np.nanmax(y, initial=1) * 1.02, np.nanmax(y, initial=1) * -0.02)
    if is_ratio:
        ax.set_xscale("log")
    _mark_references(ax, estimates.references(result), y)
    _draw(ax, result, found, y, across, is_named)
    if is_ratio:
        _plain_log_ticks(ax)
    canvas.titles(ax, estimates.title(result), y_title)
    return ax


def _arrange(result: Result) -> tuple[list[str], list[str]]:
    """The columns that name a row, and the one, if any, that colours the marks within it."""
    labels = result.kind.labels
    outer: list[str] = [name for name in ("metric", "term") if name in labels]
    outer += ["time"] if "metric" in labels and "time" in labels else []
    outer += ["reference"] if "term" in labels and "reference" in labels else []
    every = outer + result.keys + [name for name in labels if name not in outer]
    varying = result.varying(every)
    choices: list[str] = [name for name in ("score", "method", "weight") if name in labels]
    choices += result.keys if outer else []
    across = [name for name in choices if name in varying and result.count(name) <= _MOST_COLOURS]
    across = across[:1] if len(varying) > 1 else []
    return [name for name in varying if name not in across] or every[:1], across


def _rows(result: Result, down: list[str], series: Ints) -> Ints:
    """The place of each estimate from the top. Those named alike do not share one."""
    name = result.codes(*down)
    repeat = occurrences(name * (series.max() + 1) + series)
    row = encode(pa.array(name * len(name) + repeat))
    blocks = ("metric", "term", "reference") if "term" in down else ("metric",)
    outer = result.codes(
        *(column for column in down if column in blocks and column not in result.keys)
    )
    if {"metric", "time"} <= set(down) - set(result.keys):
        outer = result.codes("metric", "time")
    order = np.argsort(outer[first_rows(row)], kind="stable")
    return np.argsort(order)[row]


def _ranks(value: Floats, series: Ints) -> Floats:
    order = np.argsort(-value, kind="stable")
    ranks = np.empty(len(value))
    ranks[order] = occurrences(series[order]) + 1
    return np.where(np.isnan(value), np.nan, ranks)


def _draw(
    ax: Axes, result: Result, found: Estimates, y: Floats, across: list[str], is_named: bool
) -> None:
    series, handles = result.codes(*across), []
    for number in range(series.max() + 1):
        colour, own = canvas.COLOURS[number], series == number
        value, low, high = (column[own] for column in found)
        shade, width = (colour, 1.4) if is_named else (canvas.faint(colour), 0.7)
        ax.hlines(y[own], low, high, colors=shade, linewidth=width, gid="interval")
        marker = "D" if "i_squared" in result and not across else canvas.MARKERS[number]
        size = 5 if is_named else 2
        handles += ax.plot(value, y[own], marker, color=colour, markersize=size, gid="estimate")
    # A median's upper limit is often never reached.
    if (is_open := ~np.isnan(found.low) & np.isnan(found.high)).any() and is_named:
        ax.update_datalim(np.column_stack([found.low, y])[is_open])
        ax.autoscale_view()
        edge = ax.set_xlim(ax.get_xlim())[1]
        for low, height, number in zip(
            found.low[is_open], y[is_open], series[is_open], strict=True
        ):
            style: dict[str, Any] = {
                "marker": ">",
                "markevery": [1],
                "markersize": 4,
                "linewidth": 1.4,
            }
            colour = canvas.COLOURS[number]
            ax.plot([low, edge], [height] * 2, color=colour, clip_on=False, gid="open", **style)
    if across:
        names = [text.literal(name) for name in result.names(across, first_rows(series))]
        for handle, name in zip(handles, names, strict=True):
            handle.set_label(name)
        above = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.1}
        canvas.legend(ax, handles, names, ncols=len(names), handletextpad=0.1, **above)


def _mark_references(ax: Axes, references: Floats, y: Floats) -> None:
    if (references == references[0]).all():
        ax.axvline(references[0], **canvas.REFERENCE)
    elif not np.isnan(references).all():
        x, row = np.unique(
            np.column_stack([references, y.round()])[~np.isnan(references)], axis=0
        ).T
        ax.vlines(x, row - 0.5, row + 0.5, **canvas.REFERENCE)


def _write_numbers(ax: Axes, result: Result, found: Estimates, y: Floats) -> None:
    power = int(np.floor(np.log10(np.nanmax(np.abs(found), initial=0) or 1)))
    digits = {"cox": 2, "median_survival": max(0, 2 - power)}.get(
        result.kind.method, min(max(3, 1 - power), 8)
    )

    def shown(number: float) -> str:
        if np.isnan(number):
            return "not reached" if result.kind.method == "median_survival" else "null"
        words = f"{number:.{digits}f}" if abs(number) < 1e6 else f"{number:.2g}"
        return words.replace("-", "\N{MINUS SIGN}")

    shares, p_values = result.numbers("i_squared"), result.numbers("p_value")
    for value, low, high, height, share, p in zip(*found, y, shares, p_values, strict=True):
        words = "no estimate" if np.isnan(value) and np.isnan(low) else shown(value)
        if not np.isnan(low):
            words += f" ({shown(low)} to {shown(high)})"
        if not np.isnan(share):
            words += f"; I² = {share:.0%}, " + ("p < 0.001" if p < 0.001 else f"p = {p:.3f}")
        ax.text(
            1.03,
            height,
            words,
            transform=ax.get_yaxis_transform(),
            va="center",
            fontsize="small",
            color="0.25",
            gid="numbers",
        )


def _plain_log_ticks(ax: Axes) -> None:
    low, high = ax.get_xlim()
    if high < 4 * low:
        ax.xaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    else:
        steps = (1, 2, 5) if high < 300 * low else (1,)
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=steps))
    ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_locator(ticker.NullLocator())
