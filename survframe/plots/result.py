"""A result as numbers to draw, and as sets of rows with a name each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from survframe.errors import ColumnError
from survframe.kernels.arrays import Floats, Ints
from survframe.measures.kinds import Kind
from survframe.plots import text

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_UNITS = {"days": 86400.0, "hours": 3600.0, "minutes": 60.0, "seconds": 1.0}


@dataclass(frozen=True)
class Result:
    """The `rows` of a table that one panel shows. Units and colours are those of the whole.

    `panel` are the columns that chose the rows, and `color` those asked for as colours.
    """

    table: pa.Table
    kind: Kind
    rows: Ints
    panel: Sequence[str] = ()
    color: Sequence[str] | None = None
    _codes: dict[str, Ints] = field(default_factory=dict)

    @classmethod
    def of(cls, table: pa.Table, kind: Kind) -> Self:
        # pyarrow cannot take from views.
        views = [x for x in table.schema if pa.types.is_string_view(x.type)]
        wide = {x.name: table[x.name].cast(pa.large_string()) for x in views}
        return cls(with_columns(table, wide), kind, np.arange(table.num_rows))

    @property
    def keys(self) -> list[str]:
        return [str(key) for key in self.kind.keys]

    @property
    def whole(self) -> Self:
        return replace(self, rows=np.arange(self.table.num_rows))

    def parts(self, names: Sequence[str]) -> list[Self]:
        return [replace(self, rows=self.rows[rows]) for rows in rows_of(self.codes(*names))]

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return name in self.table.column_names

    def numbers(self, name: str) -> Floats:
        """A column, with NaN for what cannot be drawn. An absent one is all NaN."""
        if name not in self:
            return np.full(len(self), np.nan)
        column, scale = self.table[name].take(self.rows), 1.0
        if pa.types.is_duration(column.type):
            scale = _PER_SECOND[column.type.unit] * _UNITS[self._unit(name)]
            column = column.cast(pa.int64())
        try:
            values = column.cast(pa.float64(), safe=False).to_numpy() / scale
        except pa.ArrowException as error:
            raise ColumnError(
                f"The column {name!r} has the type {column.type}, and cannot be drawn. Plot the "
                f"result of `{self.kind.method}` with its own dtypes."
            ) from error
        return np.where(np.isfinite(values), values, np.nan)

    def limits(self) -> tuple[Floats, Floats]:
        return self.numbers("conf_low"), self.numbers("conf_high")

    def _unit(self, name: str) -> str:
        column = self.table["median" if name in ("conf_low", "conf_high") else name]
        ticks = np.abs(column.drop_null().cast(pa.int64()).to_numpy()).max(initial=0)
        longest = ticks / _PER_SECOND[column.type.unit]
        return next((unit for unit, size in _UNITS.items() if longest >= 3 * size), "seconds")

    def titled(self, title: str, name: str = "time") -> str:
        """An axis title, with the unit if the column is a duration."""
        is_duration = pa.types.is_duration(self.table[name].type)
        return f"{title} ({self._unit(name)})" if is_duration else title

    def codes(self, *names: str) -> Ints:
        """Number the distinct combinations of some columns, in order of appearance."""
        combined = np.zeros(len(self), np.int64)
        for name in names:
            if name not in self._codes:
                self._codes[name] = encode(self.table[name].combine_chunks())
            codes = self._codes[name][self.rows]
            combined = encode(pa.array(combined * (codes.max() + 1) + codes))
        return combined

    def count(self, *names: str) -> int:
        return int(self.codes(*names).max()) + 1

    def varying(self, names: Iterable[str]) -> list[str]:
        """Those that tell rows apart within some panel."""
        whole = self.whole
        return [x for x in names if whole.count(*self.panel, x) > whole.count(*self.panel)]

    def values(self, name: str, rows: Sequence[int] | Ints) -> list[Any]:
        taken = self.table[name].take(self.rows[rows]).combine_chunks()
        if pa.types.is_dictionary(taken.type):
            taken = taken.dictionary_decode()
        # Periods and intervals are only their storage to Arrow.
        is_foreign = isinstance(taken.type, pa.BaseExtensionType)
        values = taken.to_pandas() if is_foreign else taken.to_pylist()
        return [v if ok else None for v, ok in zip(values, taken.is_valid().tolist(), strict=True)]

    def constant(self, name: str) -> Any:
        """The value of a label that all rows share, or None."""
        is_shared = name in self.kind.labels and self.count(name) == 1
        return self.values(name, [0])[0] if is_shared else None

    def by_horizon(self, title: str, word: str = "by") -> str:
        horizon = self.constant("time")
        return title if text.is_missing(horizon) else f"{title} {word} {text.horizon(horizon)}"

    def names(self, columns: Sequence[str], rows: Ints, *, terse: bool = False) -> list[str]:
        """Say which group, score and so on each of these rows belongs to."""
        parts = [
            [
                text.key(name, value, terse) if name in self.keys else text.label(name, value)
                for value in self.values(name, rows)
            ]
            for name in columns
        ]
        return [", ".join(filter(None, (part[i] for part in parts))) for i in range(len(rows))]

    def with_models(self) -> Self:
        """Give one name to the columns of `{horizon: column}`, so that they make one curve."""
        named = {}
        if "time" not in self.kind.labels or self.count("time") < 2:
            return self
        for name in self.varying({"score", "reference"} & set(self.kind.labels)):
            if self.count(name, "time") == self.count(name):
                rows = first_rows(self.codes(name))
                model = occurrences(self.codes("time")[rows])
                columns = np.array(self.values(name, rows), str)
                titles = [_shared_name(list(columns[own])) for own in rows_of(model)]
                named[name] = pa.array(titles).take(model[self.codes(name)])
        return self.of(with_columns(self.table, named), self.kind)


def with_columns(table: pa.Table, columns: dict[str, Any]) -> pa.Table:
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


def _shared_name(columns: list[str]) -> str:
    stems = {column.rpartition("_")[0] for column in columns}
    return stems.pop() if len(stems) == 1 and all(stems) else "/".join(columns)


def encode(array: pa.Array) -> Ints:
    if pa.types.is_dictionary(array.type):
        array = array.indices
    elif isinstance(array.type, pa.BaseExtensionType):
        array = array.storage
    if pa.types.is_nested(array.type) or pa.types.is_string_view(array.type):
        array = pa.array(map(repr, array.to_pylist()), pa.large_string())
    if array.null_count == len(array):
        return np.zeros(len(array), np.int64)
    return np.asarray(array.dictionary_encode(null_encoding="encode").indices, np.int64)


def first_rows(codes: Ints) -> Ints:
    first = np.full(codes.max() + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first


def rows_of(codes: Ints) -> list[Ints]:
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def occurrences(codes: Ints) -> Ints:
    """How many earlier rows have the same code."""
    order = np.argsort(codes, kind="stable")
    counts = np.empty_like(order)
    counts[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return counts
