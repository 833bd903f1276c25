"""The names that docstring examples take for granted."""

import polars as pl
import pytest

import survframe


@pytest.fixture(autouse=True)
def _example_names(doctest_namespace):
    doctest_namespace.update(pl=pl, survframe=survframe)
