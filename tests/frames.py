"""Run a method on any kind of frame, and get a polars frame back."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
from polars.testing import assert_frame_equal

import survframe


def to_duckdb(frame):
    """Through Arrow, an Enum would arrive as plain text."""
    items = []
    for place, (name, dtype) in enumerate(frame.schema.items(), 1):
        is_enum = dtype == pl.Enum
        cast = f"::ENUM({', '.join(map(repr, dtype.categories))})" if is_enum else ""
        items.append(duckdb.SQLExpression(f"#{place}{cast}").alias(name))
    return duckdb.from_arrow(frame.to_arrow()).select(*items)


def to_pandas(frame):
    converted = frame.to_pandas()
    enums = [name for name, dtype in frame.schema.items() if dtype == pl.Enum]
    return converted.assign(**{name: converted[name].cat.as_ordered() for name in enums})


KINDS = {
    "polars": lambda frame: frame,
    "lazy": pl.DataFrame.lazy,
    "pandas": to_pandas,
    "pandas-nullable": lambda frame: to_pandas(frame).convert_dtypes(),
    "pandas-arrow": lambda frame: frame.to_arrow().to_pandas(types_mapper=pd.ArrowDtype),
    "pyarrow": pl.DataFrame.to_arrow,
    "duckdb": to_duckdb,
}


def to_polars(frame):
    if isinstance(frame, pl.LazyFrame):
        collected = frame.collect()
        assert collected.schema == frame.collect_schema()
        return collected
    if isinstance(frame, duckdb.DuckDBPyRelation):
        return pl.from_arrow(survframe.surv(frame)._to_arrow())
    if isinstance(frame, pd.DataFrame):
        return pl.from_pandas(frame)
    return pl.from_arrow(frame) if isinstance(frame, pa.Table) else frame


class Caller:
    """`Caller(kind)(frame).auc(...)` converts a polars frame, calls, and converts back."""

    def __init__(self, kind, frame=None):
        self.kind, self.frame = kind, frame

    def __call__(self, frame):
        return Caller(self.kind, KINDS[self.kind](frame))

    def __getattr__(self, method):
        if method.startswith("_"):
            raise AttributeError(method)

        def call(*columns, **options):
            result = getattr(survframe.surv(self.frame), method)(*columns, **options)
            assert type(result) is type(self.frame)
            return to_polars(result)

        return call


def assert_same(left, right, tolerance=1e-9):
    assert_frame_equal(left, right, rel_tol=tolerance, abs_tol=tolerance / 100, check_dtypes=False)
