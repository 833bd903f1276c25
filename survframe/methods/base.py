"""What every method shares: checking a call, and handing it to a frame library."""

import functools
from abc import abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from survframe.errors import ColumnError, OptionError
from survframe.execution.query import Query
from survframe.inputs.columns import Column
from survframe.inputs.predictions import Layout
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.status import Coding
from survframe.measures.base import COUNT, RowStatistic, Statistic
from survframe.methods.binding import ROLES, Binder, columns_among

_NO_OPTIONS = {"self", *ROLES}
_PLAIN = {type(None), bool, int, float, str, timedelta}


class Methods[FrameT](Binder):
    """An accessor says how to find a column and how to run a query; the methods do the rest."""

    def __init__(self, frame: FrameT) -> None:
        self._frame = frame

    @abstractmethod
    def _names(self) -> Sequence[Hashable]:
        """The names of the frame's columns."""

    @abstractmethod
    def _execute(self, query: Query, sources: Mapping[str, Any]) -> FrameT:
        """Run a query on the source of each slot."""

    @abstractmethod
    def _to_arrow(self) -> pa.Table:
        """Compute the frame, which is a result, and bring it here."""

    def _run(
        self, kind: type[Statistic] | type[RowStatistic], arguments: Mapping[str, Any]
    ) -> FrameT:
        """Run a method, given its arguments: columns by their roles, and options by their names."""
        if arguments["time"] is None and (arguments["status"] is None or not kind.takes_binary):
            raise OptionError("`time` is None, but this call needs a time. Name its column.")
        given = columns_among(arguments)
        if rows_are_subjects := given.get("cluster") is False or given.get("cluster") is np.False_:
            del given["cluster"]
        columns, sources, models = self._bind_all(given)
        options = {name: arguments[name] for name in arguments if name not in _NO_OPTIONS}
        has_curves = any(layout.times for own in models.values() for layout in own)
        is_plain = not has_curves and set(map(type, options.values())) <= _PLAIN
        plan = _query if is_plain else _query.__wrapped__
        query = plan(
            kind, (*columns.items(),), (*models.items(),), bool(rows_are_subjects), **options
        )
        if isinstance(query.statistic, RowStatistic):
            self._check_new_names(query.statistic, query)
        return self._execute(query, sources)

    def _check_new_names(self, statistic: RowStatistic, query: Query) -> None:
        if query.schema.get("fold") == COUNT and "fold" in self._names():
            raise ColumnError(
                "The frame already has a column 'fold', which a number of `folds` would add. "
                "Give folds='fold' to use it, or else drop or rename it."
            )
        if statistic.name is None:
            for name in query.schema.keys() & set(self._names()):
                raise ColumnError(
                    f"The frame already has a column {name!r}. Give `name`: another, to keep "
                    "both, or the same, to replace it."
                )
        elif not isinstance(statistic.name, str) or not statistic.name:
            raise OptionError(f"`name` is {statistic.name!r:.60}. Give some text.")


@functools.lru_cache(maxsize=128, typed=True)
def _query(
    kind: type[Statistic] | type[RowStatistic],
    columns: Iterable[tuple[str, tuple[Column, ...]]],
    models: Iterable[tuple[str, tuple[Layout, ...]]],
    rows_are_subjects: bool,
    /,
    **options: Any,
) -> Query:
    """Check a call. That is a tenth of its time on a small frame, so plain calls are kept."""
    coding = Coding.parse(*map(options.get, ("event", "censored", "competing")))
    higher = options.get("higher", "risk")
    roles = ColumnRoles(dict(columns), coding, higher, rows_are_subjects, dict(models))
    return Query.of(kind.of(roles, options), roles)
