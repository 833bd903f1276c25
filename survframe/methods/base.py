"""What every method shares: naming columns, and handing a statistic to a frame library."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, KeysView, Mapping, Sequence
from datetime import timedelta
from itertools import chain, count
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from survframe.errors import ColumnError, OptionError
from survframe.execution.query import Query
from survframe.inputs.columns import Column
from survframe.inputs.curve import Curve, as_lists
from survframe.inputs.predictions import Layout
from survframe.inputs.roles import ColumnRoles
from survframe.inputs.status import Coding
from survframe.inputs.time import Time
from survframe.measures.base import COUNT, RowStatistic, Statistic

FrameT = TypeVar("FrameT")
NameT = TypeVar("NameT", bound=str)

IntoColumn = Any
"""A column's name, or an expression of the frame's own library."""

IntoColumns = IntoColumn | Sequence[IntoColumn]
Risks = IntoColumns | Curve | Mapping[Any, IntoColumn]
"""A column of risks, a curve or `{horizon: column}`, or a list of these."""

Status = Any
"""One value of the status column, or several."""

Times = Time | Iterable[Time]
Whole = int | np.integer[Any]
Number = float | np.floating[Any] | np.integer[Any]
Numbers = Number | Iterable[Number]
Flag = bool | np.bool_
OneOrMore: TypeAlias = NameT | Sequence[NameT]

TimeWeight = Literal["n", "SG", "harrell", "S", "n/G", "S/G", "n/G2", "uno", "I"]
TestWeight = Literal[
    TimeWeight, "logrank", "gehan", "peto", "prentice", "tarone-ware", "fleming-harrington"
]
AucMethod = Literal["ipcw", "vl1", "vl2", "cd1", "cd2", "hlp", "hlp_km"]
Higher = Literal["risk", "survival"]
Censoring = Literal["km", "cox"] | list[IntoColumn] | tuple[IntoColumn, ...]
"""How censoring is modelled: by Kaplan-Meier, or by Cox given the score or these columns."""


_MODELS = ("score", "reference", "risk", "reference_risk")
_SEVERAL = (
    "censoring",
    "by",
    "label",
    "key",
    "strata",
    "cluster",
    "covariates",
    "score",
    "risk",
    "reference_risk",
)
ROLES = (
    "time",
    "status",
    "start",
    *_MODELS,
    "covariates",
    "between",
    "by",
    "strata",
    "cluster",
    "case_weight",
    "frequency",
    "train",
    "folds",
)
_NO_OPTIONS = {"self", *ROLES}
_PLAIN = {type(None), bool, int, float, str, timedelta}
_LABELLED = ("score", "covariates", "risk")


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

    def _bind_all(
        self, given: Mapping[str, IntoColumns]
    ) -> tuple[dict[str, tuple[Column, ...]], dict[str, Any], dict[str, tuple[Layout, ...]]]:
        """Find the columns of each role, the source of each slot, and the layout of each model."""
        columns: dict[str, tuple[Column, ...]] = {}
        sources: dict[str, Any] = {}
        models: dict[str, tuple[Layout, ...]] = {}
        for argument, value in given.items():
            # Where only risks are judged, the reference is risks too.
            role = (
                "reference_risk" if argument == "reference" and "score" not in given else argument
            )
            bound, layouts = dict[Column, Any](), list[Layout]()
            listed: Sequence[Any] = value if self._is_list(value) else [value]
            for one in listed:
                if role in _MODELS and isinstance(one, Curve | Mapping):
                    own, layout = self._bind_curve(argument, role, one, bound)
                    layouts.append(layout)
                elif isinstance(one, Curve):
                    raise OptionError(
                        f"`{argument}` cannot be a curve, which stands only for a score or a risk."
                    )
                else:
                    own = self._bind(
                        argument, role, self._find(argument, one), isinstance(one, str), bound
                    )
                    layouts += [
                        Layout(range(i, i + 1)) for i in range(len(bound), len(bound) + len(own))
                    ]
                bound |= own
            if not bound and role not in ("by", "label", "strata"):
                raise ColumnError(f"`{argument}` selects no column. Name at least one.")
            if len(layouts) > 1 and role not in _SEVERAL:
                raise ColumnError(f"`{argument}` selects {len(layouts)} columns. Name one.")
            columns[role] = tuple(bound)
            sources |= {column.slot: source for column, source in bound.items()}
            models |= {role: tuple(layouts)} if role in _MODELS else {}
        return columns, sources, models

    def _bind(
        self,
        argument: str,
        role: str,
        found: Iterable[Found],
        is_named: bool,
        earlier: Collection[Column],
    ) -> dict[Column, Any]:
        bound: dict[Column, Any] = {}
        taken = {column.name for column in earlier} if role in _LABELLED and not is_named else None
        for name, kind, source in found:
            if taken is not None:
                taken.add(name := _told_apart(name, taken))
            number = len(earlier) + len(bound)
            bound[Column(argument, name, f"{role}_{number}" if number else role, kind)] = source
        return bound

    def _bind_curve(
        self,
        argument: str,
        role: str,
        given: Curve | Mapping[Any, Any],
        earlier: Collection[Column],
    ) -> tuple[dict[Column, Any], Layout]:
        is_mapping = isinstance(given, Mapping)
        if isinstance(given, Mapping):
            if not given:
                raise ColumnError(f"`{argument}` selects no column. Name at least one.")
            given = Curve([*given.values()], [*given], kind="risk")
        values, times = given.values, tuple(given.times)
        columns = list(values) if self._is_list(values) else [values]
        if (lists := as_lists(values, times, self._row_labels())) is not None:
            name = "reference" if role.startswith("reference") else "curve"
            found = [Found(name, lists.type, self._adopt(argument, lists))]
        else:
            found = [each for column in columns for each in self._find(argument, column)]
        if not found:
            raise ColumnError(f"`{argument}` selects no column. Name at least one.")
        is_named = lists is None and all(isinstance(column, str) for column in columns)
        places = range(len(earlier), len(earlier) + len(found))
        layout = Layout(places, times, given.kind, given.between, given.name, is_mapping)
        return self._bind(argument, role, found, is_named, earlier), layout

    def _row_labels(self) -> Any:
        """The frame's index, if it has one."""

    def _adopt(self, argument: str, lists: pa.Array) -> Any:
        """Make the source of a column out of values for each of the frame's rows."""
        raise ColumnError(
            f"The curve of `{argument}` is an array, but this frame's rows have no fixed order. "
            "Add the array to the frame as a column, and name that."
        )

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


def columns_among(arguments: Mapping[str, Any]) -> dict[str, IntoColumns]:
    """The arguments that name columns, or that should."""
    optional = "reference" if "reference_risk" in arguments else None
    required = {"score", "reference", "covariates", "between"} - {optional}
    given = {
        role: arguments[role]
        for role in ROLES
        if role in arguments and (arguments[role] is not None or role in required)
    }
    if not isinstance(censoring := arguments.get("censoring", ""), str):
        given["censoring"] = censoring
    return given


def names_horizons(*models: Risks) -> bool:
    each = (
        one for given in models for one in (given if isinstance(given, list | tuple) else [given])
    )
    return any(isinstance(one, Mapping | Curve) for one in each)


def check_rows(argument: str, lists: pa.Array, rows: int) -> None:
    if len(lists) != rows:
        raise ColumnError(
            f"The curve of `{argument}` has {len(lists):,} rows, but the frame has {rows:,}."
        )


def _told_apart(name: Hashable, taken: set[Hashable]) -> Hashable:
    """Number an expression that has the name of an earlier column."""
    names = chain([name], (f"{name}_{number}" for number in count(2)))
    return next(name for name in names if name not in taken)
