"""Estimates along an axis of dates, horizons or any other key."""

import re
from datetime import date

import numpy as np
import pyarrow as pa
from matplotlib import dates, ticker
from matplotlib.axes import Axes

from survframe.inference.metrics import METRICS
from survframe.kernels.arrays import Floats
from survframe.plots import canvas, estimates, text
from survframe.plots.chart import Chart, series_columns
from survframe.plots.forest import forest
from survframe.plots.result import Result, first_rows

_MOST_BY_DEFAULT = 50
_MOST_TICKS = 12
_PERIOD = re.compile(r"(19|20)\d\d(-\d\d(-\d\d.*)?|-?Q\d|-?W\d\d)")


def default_axis(result: Result) -> list[str]:
    """The key of dates or the horizons, whichever are more. Nothing means a forest plot."""
    kind = result.kind
    if result.varying({"metric", "term"} & set(kind.labels)):
        return []
    choices = [
        key
        for key in result.varying(result.keys)
        if _is_dated(result, key)
        and key not in (result.color or ())
        and result.count(*series_columns(result, key)) <= _MOST_BY_DEFAULT
    ]
    is_plain = kind.metric in METRICS and kind.method != "heterogeneity"
    if is_plain and "time" in kind.labels and "time" not in (*result.panel, *(result.color or ())):
        # Differences are read one by one, so it takes more horizons to make a curve of them.
        choices += ["time"] * (result.count("time") >= (7 if kind.is_difference else 2))
    return sorted(choices, key=result.count, reverse=True)[:1]


def _is_dated(result: Result, name: str) -> bool:
    """Dates, or periods such as 2024-01 and 2024Q1, which may be text."""
    values = (x for x in result.values(name, first_rows(result.codes(name))) if x is not None)
    return all(isinstance(x, date) or _PERIOD.fullmatch(str(x)) for x in values)


def trend(result: Result, ax: Axes, along: str) -> canvas.Size:
    if result.count(along) == 1 and text.is_missing(result.values(along, [0])[0]):
        return forest(result, ax)  # Harrell's C, in a report along the horizons.
    size = canvas.SQUARE if along == "share" else canvas.WIDE
    x, is_ordered = _places(result, ax, along)
    chart, value = Chart(result, ax, along, x), result.numbers(result.kind.estimate)
    if estimates.is_ratio(result):
        ax.set_yscale("log", nonpositive="mask")
        canvas.plain_log_ticks(ax.yaxis)
    jumps = np.abs(np.diff(value[chart.series[0].rows]))
    # Unsmoothed, the incident AUC is the rank of one event, and a line would be a scribble.
    if estimates.is_incident(result) and len(jumps) > 25 and np.mean(jumps > 0.1) > 0.25:
        chart.clouds(x, value)
    else:
        chart.lines(x, value, marks=True, joined=is_ordered)
        if along != "share":
            chart.dodge()
    if along in result.keys:  # A last month without an estimate must show as a gap.
        ax.update_datalim(np.column_stack([x, np.ones_like(x)]), updatey=False)
    references = estimates.references(result)
    if along == "share" and result.constant("metric") == "sensitivity":
        ax.axline((0, 0), slope=1, **canvas.REFERENCE)
    elif (references == references[0]).all():
        ax.axhline(references[0], **canvas.REFERENCE)
    own = {"time": "Time", "share": "Share selected", "top": "Top share", "threshold": "Threshold"}
    title = result.titled(along if along in result.keys else own.get(along, along), along)
    if absent := (np.isnan(x) & ~np.isnan(value)).sum():
        title += f" ({absent:,} at null left out)"
    return chart.finish(
        title, estimates.title(result), size, "above" if along in result.keys else "best"
    )


def _places(result: Result, ax: Axes, name: str) -> tuple[Floats, bool]:
    """Mark the axis. Give each row's place on it, and whether the places have an order."""
    kind, whole = result.table[name].type, result.whole
    most = _MOST_TICKS // 2 if result.panel else _MOST_TICKS
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_duration)
    if any(check(kind) for check in checks):
        if pa.types.is_integer(kind):
            ax.xaxis.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 5], integer=True))
            ax.ticklabel_format(axis="x", useOffset=False)
        return result.numbers(name), True
    codes = whole.codes(name)
    values = whole.values(name, first_rows(codes))
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        zone = next(getattr(x, "tzinfo", None) for x in values if x is not None)
        locator = dates.AutoDateLocator(zone, minticks=2, maxticks=most)  # type: ignore[no-untyped-call]
        formatter = dates.ConciseDateFormatter(locator, zone)  # type: ignore[no-untyped-call]
        ax.xaxis.set(major_locator=locator, major_formatter=formatter)
        days = [np.nan if x is None else dates.date2num(x) for x in values]  # type: ignore[no-untyped-call]
        return np.array(days)[codes[result.rows]], True
    is_dated = _is_dated(whole, name)
    names = np.array(
        [text.shown(x) if name in result.keys else text.label(name, x) for x in values]
    )
    order = np.argsort(names) if is_dated else np.arange(len(names))
    step = -(-len(names) // (most if is_dated else 2 * most))
    is_long = sum(len(x) + 2 for x in names[order][::step]) > 4.5 * most
    ax.set_xticks(range(0, len(names), step), map(text.literal, names[order][::step]))
    for label in ax.get_xticklabels() if is_long else ():
        label.set(rotation=40, ha="right", rotation_mode="anchor")
    ax.set_xlim(-0.5, len(names) - 0.5)
    return np.argsort(order)[codes[result.rows]].astype(float), is_dated
