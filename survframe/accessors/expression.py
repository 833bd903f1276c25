"""The accessor of polars' expressions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from survframe.accessors.polars import PolarsSurv
from survframe.errors import ColumnError
from survframe.inputs.options import several
from survframe.inputs.time import Time
from survframe.measures.auc import Auc
from survframe.measures.base import Statistic
from survframe.measures.concordance import Concordance
from survframe.methods.aliases import (
    AucMethod,
    Censoring,
    Flag,
    Higher,
    IntoColumn,
    IntoColumns,
    Number,
    Status,
    Times,
    TimeWeight,
)
from survframe.methods.binding import columns_among


class ExprSurv:
    """Survival statistics of a score, as aggregations."""

    def __init__(self, expression: pl.Expr) -> None:
        self._score = expression

    def concordance(
        self,
        time: IntoColumn,
        status: IntoColumn,
        *,
        weight: TimeWeight = "n",
        tau: Time | None = None,
        strata: IntoColumn = None,
        start: IntoColumn = None,
        case_weight: IntoColumn = None,
        frequency: IntoColumn = None,
        censoring: Censoring = "km",
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        higher: Higher = "risk",
    ) -> pl.Expr:
        """The bare concordance of this score. The options are those of the frame method.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> concordance = pl.col("age").surv.concordance("time", "status")
        >>> lung().group_by("sex").agg(pl.len(), concordance).sort("sex")
        shape: (2, 3)
        ┌─────┬─────┬──────────┐
        │ sex ┆ len ┆ age      │
        │ --- ┆ --- ┆ ---      │
        │ i64 ┆ u32 ┆ f64      │
        ╞═════╪═════╪══════════╡
        │ 1   ┆ 138 ┆ 0.554167 │
        │ 2   ┆ 90  ┆ 0.518773 │
        └─────┴─────┴──────────┘
        """
        return self._aggregate(Concordance, locals())

    def auc(
        self,
        time: IntoColumn,
        status: IntoColumn,
        *,
        times: Times | None = None,
        method: AucMethod = "ipcw",
        risk_model: Literal["nne", "cox", "aalen"] | None = None,
        risk: IntoColumn = None,
        span: Number | None = None,
        as_published: Flag = False,
        controls: Literal["non_cases", "event_free"] = "non_cases",
        controls_after: Time | None = None,
        censoring: Censoring = "km",
        case_weight: IntoColumn = None,
        frequency: IntoColumn = None,
        start: IntoColumn = None,
        strata: IntoColumns = None,
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        higher: Higher = "risk",
    ) -> pl.Expr:
        """The bare AUC of this score at one horizon. The options are those of the frame method.

        Examples
        --------
        >>> from survframe.datasets import lung
        >>> auc = pl.col("age").surv.auc("time", "status", times=365)
        >>> lung().group_by("sex").agg(auc).sort("sex")
        shape: (2, 2)
        ┌─────┬──────────┐
        │ sex ┆ age      │
        │ --- ┆ ---      │
        │ i64 ┆ f64      │
        ╞═════╪══════════╡
        │ 1   ┆ 0.567744 │
        │ 2   ┆ 0.480403 │
        └─────┴──────────┘
        """
        return self._aggregate(Auc, locals())

    def _aggregate(self, kind: type[Statistic], arguments: Mapping[str, Any]) -> pl.Expr:
        roles = columns_among(arguments)
        options = {name: arguments[name] for name in arguments.keys() - {"self", *roles}}
        if options.get("times") is not None:  # An iterator would serve only the first of the runs.
            options["times"] = several("times", options["times"])
        given = {
            role: [_expression(role, column) for column in _listed(columns)]
            for role, columns in {"score": self._score, **roles}.items()
            if columns is not None
        }
        slots = {role: [f"{role}.{n}" for n in range(len(given[role]))] for role in given}
        fields, names = [], {}
        for role, columns in given.items():
            for column, slot in zip(columns, slots[role], strict=True):
                fields.append(column.alias(slot))
                names[slot] = column.meta.output_name(raise_if_undetermined=False) or role
        function = _AllGroups(kind, options, slots, names)
        function.check_options()
        # polars hands an elementwise function all the imploded groups at once. Without `first`,
        # version 1 would call it again for every row.
        estimate = (
            pl.struct(fields)
            .implode()
            .map_batches(function, return_dtype=pl.Float64, is_elementwise=True)
        )
        return estimate.first().alias(names["score.0"])


def _listed(columns: Any) -> list[Any]:
    return list(columns) if isinstance(columns, list | tuple) else [columns]


def _expression(role: str, column: IntoColumn) -> pl.Expr:
    if isinstance(column, str):
        return pl.selectors.by_name(column).as_expr()
    if not isinstance(column, pl.Expr) or column.meta.has_multiple_outputs():
        raise ColumnError(f"`{role}` must be one column here: its name, or an expression.")
    return column


@dataclass(frozen=True)
class _AllGroups:
    """Compute a statistic for each list of rows in a series."""

    kind: type[Statistic]
    options: Mapping[str, Any]
    slots: Mapping[str, list[str]]
    names: Mapping[str, str]

    def __call__(self, groups: pl.Series) -> pl.Series:
        sizes = groups.list.len().fill_null(0).to_numpy()
        filled = np.flatnonzero(sizes)
        rows = (groups if sizes.all() else groups.gather(filled)).explode(empty_as_null=False)
        frame = rows.struct.unnest().with_columns(by=pl.Series(filled.repeat(sizes[filled])))
        result = self._run(frame)
        estimates = pl.repeat(None, len(groups), dtype=pl.Float64, eager=True)
        # A group whose frequencies are all 0 has no row.
        return estimates.scatter(result["by"], result.to_series(1))

    def _run(self, frame: Any) -> Any:
        arguments = {"time": None, "status": None, **self.options, **self.slots}
        return _NamedAsGiven(frame, self.names)._run(
            self.kind, arguments | {"by": "by", "bare": True}
        )

    def check_options(self) -> None:
        """Raise now for what is wrong whatever the dtypes turn out to be."""
        schema = {"by": pl.Int64} | dict.fromkeys(self.names, pl.Null)
        self._run(pl.LazyFrame(schema=schema))


class _NamedAsGiven(PolarsSurv[Any]):
    """Let messages name the user's columns, not our slots."""

    def __init__(self, frame: Any, names: Mapping[str, str]) -> None:
        super().__init__(frame)
        self._given = names

    def _find(self, argument: str, column: IntoColumn) -> list[Any]:
        found = super()._find(argument, column)
        return [one._replace(name=self._given.get(column, column)) for one in found]
