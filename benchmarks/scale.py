"""One cohort of continuous rows on workers too small to hold it.

    python -m benchmarks.scale dask 50_000_000 100_000_000

It writes each size to Parquet, runs the concordance and the AUC, or other `--calls`, on two
workers of 1.5 GB, and compares every number of the results with that of polars.
"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread

import numpy as np
import polars as pl
import psutil

import survframe

ROWS_OF_A_FILE = 1_000_000
CALLS = {
    "concordance": lambda surv: surv.concordance("time", "status", "score"),
    "auc": lambda surv: surv.auc("time", "status", "score", times=1.0),
    "rank_test": lambda surv: surv.rank_test("time", "status", "arm", weight="peto"),
    "calibration": lambda surv: surv.calibration("time", "status", "risk", times=1.0),
    "by": lambda surv: surv.concordance("time", "status", "score", by="site"),
}


def written(folder, rows):
    """The files that hold so many rows. Those that the folder lacks are written."""
    paths = [folder / f"{seed}.parquet" for seed in range(rows // ROWS_OF_A_FILE)]
    for seed, path in enumerate(paths):
        if not path.exists():
            random = np.random.default_rng(seed)
            score = random.normal(size=ROWS_OF_A_FILE)
            event, end = random.exponential(np.exp(-score)), random.exponential(2, len(score))
            columns = {"time": np.minimum(event, end), "status": event <= end, "score": score}
            columns["arm"] = score + random.normal(0, 10, len(score)) > 0
            columns["risk"] = -np.expm1(-np.exp(score))
            columns["site"] = random.integers(-90, 10, len(score)).clip(0)  # One is huge.
            pl.DataFrame(columns).write_parquet(path)
    return [*map(str, paths)]


@contextmanager
def dask():
    import dask.dataframe as dd  # noqa: PLC0415
    from distributed import LocalCluster  # noqa: PLC0415

    options = {"threads_per_worker": 1, "memory_limit": "1.5GB", "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", n_workers=2, **options) as cluster, cluster.get_client():
        yield lambda call, paths: pl.from_pandas(call(dd.read_parquet(paths).surv).compute())


@contextmanager
def spark():
    from pyspark.sql import SparkSession  # noqa: PLC0415

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "1500m",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
        read = session.read.parquet
        yield lambda call, paths: pl.from_arrow(call(survframe.surv(read(*paths))).toArrow())


ENGINES = {"dask": dask, "spark": spark}


@contextmanager
def peaks():
    """The most memory, in MB, that any one Python process, or Java, below this one holds."""
    most, done = {}, Event()

    def watch():
        while not done.wait(0.1):
            for child in psutil.Process().children(recursive=True):
                try:
                    kind = "java" if child.name() == "java" else "python"
                    most[kind] = max(most.get(kind, 0), child.memory_info().rss // 10**6)
                except psutil.NoSuchProcess:
                    continue

    (watcher := Thread(target=watch)).start()
    try:
        yield most
    finally:
        done.set()
        watcher.join()


def cpu_seconds():
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def check(engine, paths, names):
    with ENGINES[engine]() as run:
        for name in names:
            with peaks() as most:
                start, used, result = time.perf_counter(), cpu_seconds(), run(CALLS[name], paths)
                took = f"{time.perf_counter() - start:.0f} s, CPU {cpu_seconds() - used:.0f} s"
            print(f"{len(paths) * ROWS_OF_A_FILE:,} {name}: {took}, MB {most}", end="", flush=True)
            whole = CALLS[name](pl.scan_parquet(paths).surv).collect()
            expected, found = (x.select(pl.col(pl.Float64)).to_numpy() for x in (whole, result))
            print(f", gap {np.nanmax(abs(found - expected) / (abs(expected) + 1e-300)):.0e}")
            np.testing.assert_allclose(found, expected, rtol=1e-9)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=ENGINES)
    parser.add_argument("sizes", type=int, nargs="+", help="rows, in whole millions")
    parser.add_argument("--calls", nargs="+", choices=CALLS, default=["concordance", "auc"])
    parser.add_argument("--folder", help="where the Parquet files are kept between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        for rows in arguments.sizes:
            paths = written(Path(arguments.folder or temporary), rows)
            check(arguments.engine, paths, arguments.calls)


if __name__ == "__main__":
    main()
