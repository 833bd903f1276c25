"""The picture of each kind of result. Only this package imports matplotlib."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes

from survframe.errors import DataError, OptionError
from survframe.execution.query import Query
from survframe.inputs.options import listed, refuse, several
from survframe.measures.kinds import Kind
from survframe.plots import canvas, curves, estimates, trend
from survframe.plots.forest import forest
from survframe.plots.kaplan_meier import kaplan_meier
from survframe.plots.result import Result

Picture = Callable[[Result, Axes], canvas.Size]

_CURVES: dict[str, Picture] = {
    "aalen": curves.aalen,
    "calibration": curves.calibration,
    "calibration_curve": curves.calibration,
    "d_calibration": curves.d_calibration,
    "net_benefit": curves.net_benefit,
    "predictiveness": curves.predictiveness,
    "ranks": curves.ranks,
    "roc": curves.roc,
    "time_weights": curves.time_weights,
}
_MOST_PANELS = 60


class Choices(NamedTuple):
    """The columns that were asked for. None leaves the choice open."""

    x: list[str] | None
    color: list[str] | None
    panel: list[str] | None

    @classmethod
    def of(cls, kind: Kind, *given: object) -> Self:
        known = [*kind.keys, *kind.labels, *(["metric"] if kind.estimates else [])]
        chosen: list[list[str] | None] = []
        for argument, value in zip(cls._fields, given, strict=True):
            names = [] if value is None or value is False else several(argument, value)
            has_cuts = argument == "x" and kind.method == "classification"
            own = known + ["share", "threshold"] * has_cuts
            if not {*map(str, names)} <= {*own} or (argument == "x" and len(names) > 1):
                raise OptionError(
                    f"`{argument}` is {value!r:.60}. Name a key or a label of the result: it has "
                    f"{listed(dict.fromkeys(own)) or 'none'}."
                )
            chosen.append(None if value is None else [*map(str, names)])
        x, color, panel = chosen
        for name in set(x or ()) & {*(color or ()), *(panel or ())}:
            raise OptionError(f"{name!r} is `x`, so it cannot also be in `color` or `panel`.")
        return cls(x, color, panel)


def draw(table: pa.Table, kind: Kind, ax: Any, choices: Choices, pooling: Query | None) -> Any:
    if not table.num_rows:
        raise DataError("The result has no rows, so there is nothing to draw.")
    given = canvas.given_axes(ax)
    is_one = isinstance(ax, Axes) or choices.panel == []
    result, x = estimates.long_form(table, kind, pooling), choices.x
    if pooling:
        refuse("with `pooled`, which draws a forest plot", x=x or None)
        x = []
    elif kind.method == "classification" and x is None and estimates.has_cuts(result):
        result, x = estimates.gains_and_lift(result, is_one), ["share"]
    panel = choices.panel or []
    if "metric" in result.kind.labels and "metric" not in panel + (x or []) and not is_one:
        # Metrics that were asked for as colours share their axes.
        is_alone = choices.color == ["metric"] or result.count("metric") == 1
        panel = panel if is_alone else ["metric", *panel]
    result = replace(result, panel=panel, color=choices.color)
    if (count := result.count(*panel)) > _MOST_PANELS:
        raise DataError(
            f"The result has {count:,} panels by {listed(panel)}, and a picture holds "
            f"{_MOST_PANELS}. Filter it, or give a key as `x` or `color`."
        )
    if given and len(given) != count:
        raise OptionError(
            f"`ax` holds {len(given)} Axes, but the picture has {count} panels. Give one for each."
        )
    picture, parts = _picture(result, x), result.parts(panel)
    with canvas.sheet(given, count, 2 if pooling else 3) as sheet:
        sizes = [picture(part, own) for part, own in zip(parts, sheet.axes, strict=True)]
        # The title of an axis names the metric.
        named = [name for name in panel if name != "metric" or name in result.keys]
        sheet.finish([part.names(named, np.zeros(1, np.int64))[0] for part in parts], sizes)
    return sheet.axes[0] if ax is sheet.axes[0] or not (panel or given) else np.array(sheet.axes)


def _picture(result: Result, x: list[str] | None) -> Picture:
    method = result.kind.method
    if method in ("kaplan_meier", "cumulative_incidence") and x in (None, ["time"]):
        return kaplan_meier
    if method in _CURVES and (method != "d_calibration" or "bin" in result.kind.labels):
        refuse(f"with the curves of `{method}`, which have their own axes", x=x or None)
        return _CURVES[method]
    along = trend.default_axis(result) if x is None else x
    return partial(trend.trend, along=along[0]) if along else forest
