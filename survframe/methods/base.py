"""What every method shares: naming columns, and handing a statistic to a frame library."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, KeysView, Mapping, Sequence
from itertools import chain, count
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from survframe.errors import ColumnError, OptionError
from survframe.inputs.columns import Column
from survframe.inputs.design import Design
from survframe.inputs.status import Coding
from survframe.inputs.time import Time
from survframe.statistics.base import Addition, Statistic
from survframe.statistics.query import Query

FrameT = TypeVar("FrameT")

IntoColumn = Any
"""A column's name, or an expression of the frame's own library."""

IntoColumns = IntoColumn | Sequence[IntoColumn]
Risks = IntoColumns | Mapping[Any, IntoColumn]
"""A column of risks or `{horizon: column}`, or a list of these."""

Status = Any
"""One value of the status column, or several."""

Times = Time | Iterable[Time]
Names = str | Sequence[str]
Higher = Literal["risk", "survival"]
Censoring = Literal["km", "cox"]

_SEVERAL = ("score", "by", "label", "strata", "cluster", "covariates", "risk", "reference_risk")
_LABELLED = ("score", "covariates", "risk")
_REQUIRED = ("score", "reference", "reference_risk", "covariates", "between")


class Found(NamedTuple):
    """A column of the frame. `source` is whatever its accessor needs to fetch it."""

    name: Hashable
    type: pa.DataType
    source: Any


class Methods(ABC, Generic[FrameT]):
    """An accessor says how to find a column and how to run a query; the methods do the rest."""

    def __init__(self, frame: FrameT) -> None:
        self._frame = frame

    @abstractmethod
    def _names(self) -> Sequence[Hashable]:
        """The names of the frame's columns."""

    @abstractmethod
    def _find(self, argument: str, column: IntoColumn) -> Sequence[Found]:
        """Resolve one name or expression."""

    @abstractmethod
    def _execute(self, query: Query, sources: Mapping[str, Any]) -> FrameT:
        """Run a query on the source of each slot."""

    @abstractmethod
    def _to_arrow(self) -> pa.Table:
        """Compute the frame, which is a result, and bring it here."""

    def _is_list(self, columns: IntoColumns) -> bool:
        is_names = isinstance(columns, np.ndarray) and columns.dtype.kind == "U"
        return is_names or isinstance(columns, list | tuple | KeysView)

    def _run(
        self,
        statistic: Statistic | Addition,
        time: IntoColumn,
        status: IntoColumn,
        *,
        event: Status = None,
        censored: Status = None,
        competing: Status = None,
        higher: str = "risk",
        binary: bool = False,
        **roles: IntoColumns,
    ) -> FrameT:
        if time is None and (status is None or not binary):
            raise OptionError("`time` is None, but this call needs a time. Name its column.")
        rows_are_subjects = roles.get("cluster") is False or roles.get("cluster") is np.False_
        if rows_are_subjects:
            del roles["cluster"]
        columns, sources = self._bind_all({"time": time, "status": status, **roles})
        coding = Coding.parse(event, censored, competing)
        query = Query.of(statistic, Design(columns, coding, higher, rows_are_subjects))
        if isinstance(statistic, Addition):
            self._check_new_names(statistic, query)
        return self._execute(query, sources)

    def _bind_all(
        self, roles: Mapping[str, IntoColumns]
    ) -> tuple[dict[str, tuple[Column, ...]], dict[str, Any]]:
        """Find the columns of each role, and the source of each slot."""
        columns, sources = {}, {}
        for role, given in roles.items():
            if given is not None or role in _REQUIRED:
                bound = self._bind(role, given)
                columns[role] = tuple(bound)
                sources.update({column.slot: source for column, source in bound.items()})
        return columns, sources

    def _bind(self, role: str, given: IntoColumns) -> dict[Column, Any]:
        argument = "reference" if role == "reference_risk" else role
        listed = given if self._is_list(given) else [given]
        found: list[Found] = []
        for one in listed:
            columns = self._find(argument, one)
            is_labelled = role in _LABELLED and not isinstance(one, str)
            found += [_told_apart(column, found) for column in columns] if is_labelled else columns
        if not found and role not in ("by", "label", "strata"):
            raise ColumnError(f"`{argument}` selects no column. Name at least one.")
        if len(found) > 1 and role not in _SEVERAL:
            raise ColumnError(f"`{argument}` selects {len(found)} columns. Name one.")
        return {
            Column(argument, name, f"{role}_{number}" if number else role, kind): source
            for number, (name, kind, source) in enumerate(found)
        }

    def _check_new_names(self, statistic: Addition, query: Query) -> None:
        if statistic.name is None:
            for name in query.schema.keys() & set(self._names()):
                raise ColumnError(
                    f"The frame already has a column {name!r}. Give `name`: another, to keep "
                    "both, or the same, to replace it."
                )
        elif not isinstance(statistic.name, str) or not statistic.name:
            raise OptionError(f"`name` is {statistic.name!r:.60}. Give some text.")


def _told_apart(column: Found, earlier: list[Found]) -> Found:
    """Number an expression that has the name of an earlier column."""
    taken = {other.name for other in earlier}
    names = chain([column.name], (f"{column.name}_{number}" for number in count(2)))
    return column._replace(name=next(name for name in names if name not in taken))
