"""Every case at every size, in every shape of groups, through every interface."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import data
from benchmarks.cases import CASES
from benchmarks.headline import answer_of, check
from benchmarks.measure import apart, best_seconds, header, ms, peak_bytes, row, seconds, times

SHAPES = {"one group": None, "10,000 groups": "uneven", "one huge group": "lopsided"}
INTERFACES = ("polars", "parquet", "expression", "pandas")


class Inputs:
    """One cohort behind each interface."""

    def __init__(self, rows, folder, interfaces, days):
        self.frame = data.whole_days(data.cohort(rows)) if days else data.cohort(rows)
        self.path = Path(folder) / f"{rows}.parquet"
        self.pandas = self.frame.to_pandas() if "pandas" in interfaces else None
        if "parquet" in interfaces:
            self.frame.write_parquet(self.path)

    def time(self, case, interface="polars", by=None):
        call = len(self.frame) <= case.most_rows and self._call(case, interface, by)
        return seconds(call, warm=len(self.frame) < 10**7)[0] if call else None

    def _call(self, case, interface, by):
        if interface == "parquet":
            return lambda: case(pl.scan_parquet(self.path), by=by).collect()
        if interface != "expression":
            return partial(case, self.pandas if interface == "pandas" else self.frame, by=by)
        has_errors = {"cluster", "variance"} & case.options.keys()
        is_one = case.columns == ("score",) and isinstance(case.options.get("times", 0.0), float)
        if case.method not in ("concordance", "auc") or has_errors or not is_one:
            return None
        bare = getattr(pl.col("score").surv, case.method)("time", "status", **case.options)
        return partial(self.frame.group_by(by).agg if by else self.frame.select, bare)


def by_size(cases, inputs, interface, shape):
    header(f"Milliseconds: {interface}, {shape}", "Call", *(f"{rows:,} rows" for rows in inputs))
    for name, case in cases.items():
        took = [one.time(case, interface, SHAPES[shape]) for one in inputs.values()]
        if any(took):
            row(name, *map(ms, took))


def against_peers(cases, inputs, limit):
    """A peer that comes near the limit at one size is not tried at the next."""
    ours = {
        (name, rows): _time_and_answer(case, one.frame)
        for name, case in cases.items()
        for rows, one in inputs.items()
        if rows <= case.most_rows
    }
    sorting = {rows: _sorting(one.frame) for rows, one in inputs.items()}
    names = (f"{rows:,} rows" for rows in inputs)
    header("The fastest peer's time over ours; else, ours in sorts", "Call", *names, "Last peer")
    for name, case in cases.items():
        rivals, cells, fastest = [peer for peer in case.peers if peer.exists()], [], "none"
        for rows, one in inputs.items():
            if rows > case.most_rows:
                cells.append("-")
                continue
            took, answer = ours[name, rows]
            timed = {peer: peer.time(one.frame, limit) for peer in rivals}
            timed = {peer: outcome for peer, outcome in timed.items() if outcome}
            for peer, (_, theirs) in timed.items():
                check(peer, theirs, answer)
            if timed:
                best = min(timed, key=lambda peer, timed=timed: timed[peer][0])
                cells.append(times(timed[best][0] / took))
                fastest = best.name
            else:
                cells.append(f"{times(took / sorting[rows]).removesuffix('x')} sorts")
            rivals = [peer for peer in timed if timed[peer][0] < limit / 10]
        row(name, *cells, fastest)


def _time_and_answer(case, frame):
    took, result = seconds(partial(case, frame), warm=len(frame) < 10**7)
    return took, answer_of(case, result)


def _sorting(frame):
    columns = [frame[name].to_numpy() for name in ("time", "score")]
    return seconds(lambda: [np.argsort(column) for column in columns], warm=False)[0]


def _cost(name, rows):
    CASES[name](data.cohort(2000))
    call = partial(CASES[name], data.cohort(rows))
    return peak_bytes(call), best_seconds(call)


def growth(cases):
    header("From 1,000,000 to 10,000,000 rows", "Call", "Time", "Memory", "Peak bytes a row")
    for name, case in cases.items():
        if case.most_rows >= 10**7:
            small, large = (apart(_cost, name, rows) for rows in (10**6, 10**7))
            ratios = (f"{large[i] / small[i]:.1f}x" for i in (1, 0))
            row(name, *ratios, round(large[0] / 10**7))


def run(options):
    cases = {name: case for name, case in CASES.items() if any(x in name for x in options.only)}
    if options.table == "growth":
        return growth(cases)
    with tempfile.TemporaryDirectory() as folder:
        interfaces = options.interfaces if options.table == "times" else ()
        inputs = {rows: Inputs(rows, folder, interfaces, options.days) for rows in options.rows}
        if options.table == "peers":
            return against_peers(cases, inputs, options.limit)
        for interface in options.interfaces:
            for shape in options.shapes:
                by_size(cases, inputs, interface, shape)
    return None
