"""A result as numbers to draw, and as sets of rows with a name each."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa

from survframe.errors import ColumnError
from survframe.kernels.arrays import Floats, Ints
from survframe.measures.kinds import Kind
from survframe.plots import text

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_UNITS = {"days": 86400.0, "hours": 3600.0, "minutes": 60.0, "seconds": 1.0}


class Result:
    def __init__(self, table: pa.Table, kind: Kind) -> None:
        self.table, self.kind = table, kind
        self.keys = [str(key) for key in kind.keys]
        self._codes: dict[str, Ints] = {}

    def __contains__(self, name: str) -> bool:
        return name in self.table.column_names

    def numbers(self, name: str) -> Floats:
        """A column, with NaN for what cannot be drawn. An absent one is all NaN."""
        if name not in self:
            return np.full(self.table.num_rows, np.nan)
        column, scale = self.table[name], 1.0
        if pa.types.is_duration(column.type):
            scale = _PER_SECOND[column.type.unit] * _UNITS[self._unit()]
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
        prefix = self.kind.prefix
        return self.numbers(f"{prefix}conf_low"), self.numbers(f"{prefix}conf_high")

    def _unit(self) -> str:
        column = self.table["median" if self.kind.method == "median_survival" else "time"]
        ticks = np.abs(column.drop_null().cast(pa.int64()).to_numpy()).max(initial=0)
        longest = ticks / _PER_SECOND[column.type.unit]
        return next((unit for unit, size in _UNITS.items() if longest >= 3 * size), "seconds")

    def titled(self, title: str, name: str = "time") -> str:
        """An axis title, with the unit if the column is a duration."""
        return f"{title} ({self._unit()})" if pa.types.is_duration(self.table[name].type) else title

    def codes(self, *names: str) -> Ints:
        """Number the distinct combinations of some columns, in order of appearance."""
        combined = np.zeros(self.table.num_rows, np.int64)
        for name in names:
            if name not in self._codes:
                self._codes[name] = encode(self.table[name].combine_chunks())
            codes = self._codes[name]
            combined = encode(pa.array(combined * (codes.max() + 1) + codes))
        return combined

    def count(self, name: str) -> int:
        return int(self.codes(name).max()) + 1 if name in self else 0

    def varying(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self.count(name) > 1]

    def values(self, name: str, rows: Sequence[int] | Ints) -> list[Any]:
        column = self.table[name]
        if pa.types.is_string_view(column.type):  # pyarrow cannot take from views.
            column = column.cast(pa.large_string())
        taken = column.take(rows).combine_chunks()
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
        table = self.table
        for name in self.varying({"score", "reference"} & set(self.kind.labels)):
            if self.count("time") < 2 or self.codes(name, "time").max() >= self.count(name):
                continue
            rows = first_rows(self.codes(name))
            model = occurrences(self.codes("time")[rows])
            columns = np.array(self.values(name, rows), str)
            titles = [_shared_name(list(columns[model == k])) for k in range(model.max() + 1)]
            named = pa.array(titles).take(model[self.codes(name)])
            table = table.set_column(table.column_names.index(name), name, named)
        return type(self)(table, self.kind)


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


def occurrences(codes: Ints) -> Ints:
    """How many earlier rows have the same code."""
    order = np.argsort(codes, kind="stable")
    counts = np.empty_like(order)
    counts[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return counts
