"""Imports run one way, and only the accessors know a frame library."""

import ast
import dataclasses
import inspect
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

import survframe
from survframe.estimators.time_weights import TIME_WEIGHTS
from survframe.measures import auc, rank_test
from survframe.methods import aliases
from survframe.methods.base import Methods
from survframe.methods.binding import ROLES
from survframe.scoring import scorers
from tests.calls import EVERY, call, cohort

PACKAGE = Path(survframe.__file__).parent
LAYERS = [
    "kernels",
    "inputs",
    "inference",
    "estimators",
    "measures",
    "execution",
    "plots",
    "methods",
    "accessors",
]
FRAME_LIBRARIES = {"polars", "pandas", "dask", "pyspark", "duckdb"}


def imports(layer):
    for path in (PACKAGE / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_a_layer_imports_nothing_above_it(layer):
    above = tuple(f"survframe.{name}" for name in LAYERS[LAYERS.index(layer) + 1 :])
    names = set(imports(layer))
    assert names
    assert not {name for name in names if name.startswith(above)}
    assert not {name.partition(".")[0] for name in names} & FRAME_LIBRARIES


def test_few_files_outside_the_kernels_schedule_threads():
    scheduling = {
        path.relative_to(PACKAGE).as_posix()
        for path in PACKAGE.rglob("*.py")
        if re.search(r"kernels\.threads|ThreadPool|import Thread", path.read_text(encoding="utf-8"))
        and path.parent.name != "kernels"
    }
    assert scheduling == {
        "inputs/reader.py",
        "inputs/cohort.py",
        "inference/resampling.py",
        "execution/query.py",
    }


def test_extras_are_not_imported_until_they_are_used():
    extras = {"matplotlib", "dask", "pyspark", "duckdb", "sklearn"}
    code = f"import survframe, sys; print({extras} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_literal_types_list_what_is_accepted():
    assert set(get_args(aliases.TimeWeight)) == set(TIME_WEIGHTS)
    assert set(get_args(aliases.TestWeight)) == {*TIME_WEIGHTS, *rank_test._FAMILIES}
    assert set(get_args(aliases.AucMethod)) == set(auc.METHODS)
    assert set(get_args(scorers.Metric)) == set(scorers.METHODS)


@pytest.mark.parametrize("method", EVERY)
def test_every_option_of_a_method_reaches_a_field(method, monkeypatch):
    monkeypatch.setattr(Methods, "_run", lambda _, kind, __: kind)
    fields = {field.name for field in dataclasses.fields(call(cohort(20).surv, method))}
    shared = {"self", "event", "censored", "competing", "higher", *ROLES}
    assert set(inspect.signature(getattr(survframe.Surv, method)).parameters) <= fields | shared


def test_the_signature_of_plot_can_be_read_though_matplotlib_is_not_imported():
    assert "ax" in inspect.signature(survframe.Surv.plot).parameters
