"""Threads, forks and the cache of compiled kernels."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

import survframe

PACKAGE = Path(survframe.__file__).parent
COLUMNS = ("time", "status", "score")
ONE_KERNEL = """
import numpy as np
from survframe.kernels.segments import Segments
print(Segments(np.array([0, 3])).sum(np.ones(3)).item())
"""


def start(code, folder, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    return subprocess.Popen(
        [sys.executable, "-c", code],
        cwd=folder,
        env=inherited | environment,
        stdout=subprocess.PIPE,
        text=True,
    )


def last_line(process):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    return output.splitlines()[-1]


@pytest.fixture
def copy(tmp_path):
    """A folder with a copy of the package that has compiled nothing."""
    shutil.copytree(PACKAGE, tmp_path / "survframe", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def test_many_threads_call_at_once():
    frame = survframe.datasets.simulate(70_000)
    expected = frame.surv.concordance(*COLUMNS, by="group")
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: frame.surv.concordance(*COLUMNS, by="group"), range(16)))
    results += pl.collect_all([frame.lazy().surv.concordance(*COLUMNS, by="group") for _ in "abcd"])
    assert all(result.equals(expected) for result in results)


def test_a_bad_number_of_threads_is_named(monkeypatch):
    monkeypatch.setenv("SURVFRAME_THREADS", "all")
    with pytest.raises(survframe.OptionError, match="SURVFRAME_THREADS is 'all'"):
        survframe.datasets.simulate(70_000).surv.concordance(*COLUMNS)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_forked_child_can_use_threads():
    code = """
import multiprocessing, survframe
frame = survframe.datasets.simulate(70_000).to_pandas()
def count(_):
    return frame.surv.concordance("time", "status", "score")["concordant"].item()
first = count(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(count, range(2)) == [first, first])
"""
    assert last_line(start(code, PACKAGE.parent)) == "True"


def test_processes_fill_one_cache_together_and_an_edit_renews_it(copy):
    processes = [start(ONE_KERNEL, copy) for _ in range(3)]
    assert [*map(last_line, processes)] == ["3.0"] * 3
    cached = {path: path.stat().st_mtime_ns for path in copy.rglob("*.nbc")}
    assert cached
    assert last_line(start(ONE_KERNEL, copy)) == "3.0"
    assert cached == {path: path.stat().st_mtime_ns for path in copy.rglob("*.nbc")}

    # The helper is in another file than the kernels that call it.
    helper = copy / "survframe" / "kernels" / "compile.py"
    helper.write_text(helper.read_text().replace("len(values) else 1.0", "len(values) else 2.0"))
    assert last_line(start(ONE_KERNEL, copy)) == "6.0"


def test_an_install_with_nowhere_to_write(copy):
    # A file in place of each folder stops even root from writing there.
    for blocked in (copy / "survframe" / "kernels" / "__pycache__", copy / "home"):
        blocked.touch()
    home = str(copy / "home")
    assert last_line(start(ONE_KERNEL, copy, HOME=home, XDG_CACHE_HOME=home)) == "3.0"


def test_a_damaged_cache_is_rebuilt(tmp_path):
    def run():
        return last_line(start(ONE_KERNEL, PACKAGE.parent, NUMBA_CACHE_DIR=str(tmp_path)))

    assert run() == "3.0"
    for pattern in ("*.nbc", "*.nbi"):
        (path,) = tmp_path.rglob(pattern)
        path.write_bytes(b"")
        assert run() == "3.0"
        assert path.stat().st_size


@pytest.mark.skipif(os.name != "posix", reason="no limit on the size of files")
def test_a_full_disk_only_costs_the_cache(tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    assert (
        last_line(start(limit + ONE_KERNEL, PACKAGE.parent, NUMBA_CACHE_DIR=str(tmp_path))) == "3.0"
    )


def test_the_thread_limit_that_joblib_sets_is_kept():
    code = "from survframe.kernels.threads import available; print(available(10**7))"
    process = start(code, PACKAGE.parent, NUMBA_NUM_THREADS="1", SURVFRAME_THREADS="")
    assert last_line(process) == "1"


def test_a_call_works_after_the_main_thread_has_ended():
    code = """
import threading, survframe
frame = survframe.datasets.simulate(70_000).to_pandas()
def count():
    threading.main_thread().join()
    print(frame.surv.concordance("time", "status", "score")["n"].item())
threading.Thread(target=count).start()
"""
    assert last_line(start(code, PACKAGE.parent, SURVFRAME_THREADS="2")) == "70000"


@pytest.mark.skipif(os.name != "posix", reason="no alarm")
def test_an_interrupt_stops_every_thread_inside_a_kernel():
    # Left alone, each thread would draw for far longer than `last_line` waits.
    code = """
import signal, threading, survframe
survframe.inference.resampling.MOST_DRAWS = 1e30
frame = survframe.datasets.simulate(50).with_columns(count=10**10)
options = {"times": 1, "method": "cd1", "n_boot": 9000}
frame.surv.auc("time", "status", "score", **options | {"n_boot": 2})
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.alarm(1)
try:
    frame.surv.auc("time", "status", "score", frequency="count", **options)
except KeyboardInterrupt:
    print("stopped")
"""
    assert last_line(start(code, PACKAGE.parent, SURVFRAME_THREADS="2")) == "stopped"
