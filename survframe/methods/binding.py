"""Find the columns that a call names, and give each a role and a slot."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, KeysView, Mapping, Sequence
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from survframe.errors import ColumnError, OptionError
from survframe.inputs.columns import Column
from survframe.inputs.curve import Curve, as_lists
from survframe.inputs.predictions import Layout
from survframe.methods.aliases import IntoColumn, IntoColumns, Risks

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
_LABELLED = ("score", "covariates", "risk")


class Found(NamedTuple):
    """A column of the frame. `source` is whatever its accessor needs to fetch it."""

    name: Hashable
    type: pa.DataType
    source: Any


class Binder(ABC):
    """An accessor says how to find one column. This finds those of a whole call."""

    @abstractmethod
    def _find(self, argument: str, column: IntoColumn) -> Sequence[Found]:
        """Resolve one name or expression."""

    def _is_list(self, columns: IntoColumns) -> bool:
        is_names = isinstance(columns, np.ndarray) and columns.dtype.kind == "U"
        return is_names or isinstance(columns, (list, tuple, KeysView))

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
            bound: dict[Column, Any] = {}
            layouts: list[Layout] = []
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
                raise _no_column(argument)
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
                raise _no_column(argument)
            given = Curve([*given.values()], [*given], kind="risk")
        values, times = given.values, tuple(given.times)
        columns = list(values) if self._is_list(values) else [values]
        if (lists := as_lists(values, times, self._row_labels())) is not None:
            name = given.name or ("reference" if role.startswith("reference") else "curve")
            found = [Found(name, lists.type, self._adopt(argument, lists))]
        else:
            found = [each for column in columns for each in self._find(argument, column)]
        if not found:
            raise _no_column(argument)
        is_named = lists is None and all(isinstance(column, str) for column in columns)
        places = range(len(earlier), len(earlier) + len(found))
        layout = Layout(places, times, given.kind, given.between, given.name, is_mapping)
        return self._bind(argument, role, found, is_named, earlier), layout

    def _row_labels(self) -> Any:
        """The frame's index, if it has one."""
        return None

    def _adopt(self, argument: str, lists: pa.Array) -> Any:
        """Make the source of a column out of values for each of the frame's rows."""
        raise ColumnError(
            f"The curve of `{argument}` is an array, but this frame's rows have no fixed order. "
            "Add the array to the frame as a column, and name that."
        )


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


def _no_column(argument: str) -> ColumnError:
    return ColumnError(f"`{argument}` selects no column. Name at least one.")


def _told_apart(name: Hashable, taken: set[Hashable]) -> Hashable:
    """Number an expression that has the name of an earlier column."""
    names = chain([name], (f"{name}_{number}" for number in count(2)))
    return next(name for name in names if name not in taken)
