"""The picture of each kind of result. Only this package imports matplotlib."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa
from matplotlib.axes import Axes

from survframe.errors import DataError, OptionError
from survframe.inference.metrics import METRICS
from survframe.measures.kinds import Kind
from survframe.plots import curves
from survframe.plots.forest import forest
from survframe.plots.kaplan_meier import kaplan_meier
from survframe.plots.result import Result

_CURVES: dict[str, Callable[[Result, Axes | None], Axes]] = {
    "aalen": curves.aalen,
    "calibration": curves.calibration,
    "calibration_curve": curves.calibration,
    "cumulative_incidence": kaplan_meier,
    "kaplan_meier": kaplan_meier,
    "net_benefit": curves.net_benefit,
    "predictiveness": curves.predictiveness,
    "ranks": curves.ranks,
    "roc": curves.roc,
    "time_weights": curves.time_weights,
}


def draw(table: pa.Table, kind: Kind, ax: Axes | None) -> Axes | Any:
    if ax is not None and not isinstance(ax, Axes):
        raise OptionError(f"`ax` is a {type(ax).__name__}. Give one matplotlib Axes, or None.")
    if not table.num_rows:
        raise DataError("The result has no rows, so there is nothing to draw.")
    if kind.method == "heterogeneity" and "pooled_from" in table.column_names:
        source, *others = set(table["pooled_from"].to_pylist())
        kind = kind if others else kind.pooled_from(source)
    result = Result(table, kind)
    if kind.method in _CURVES:
        return _CURVES[kind.method](result, ax)
    if kind.prefix:
        has_curve = "share" in result and result.varying({"top", "threshold"} & set(kind.labels))
        return curves.classification(result, ax) if has_curve else forest(result, ax)
    if kind.metric in METRICS and kind.source is None:
        result = result.with_models() if METRICS[kind.metric].of_risks else result
        # Differences are read one by one, so it takes more horizons to make a curve of them.
        if "time" in kind.labels and result.count("time") >= (
            7 if kind.estimate == "difference" else 2
        ):
            return curves.over_time(result, ax)
    return forest(result, ax)
