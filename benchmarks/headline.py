"""The main calls beside every peer, with a check that the answers agree."""

import math
from functools import partial

import polars as pl

from benchmarks import data, peers
from benchmarks.cases import CASES
from benchmarks.chain import chain_and_work
from benchmarks.measure import apart, best_seconds, header, ms, peak_bytes, row, seconds, times

MILLION, THREADS = 1_000_000, 16
COLUMNS = ("time", "status", "score")


def check(peer, theirs, ours):
    if None not in (peer.tolerance, ours) and not math.isclose(
        theirs, ours, rel_tol=peer.tolerance
    ):
        raise SystemExit(f"{peer.name} gives {theirs}, and survframe {ours}.")


def answer_of(case, result):
    compared = case.answer and any(peer.tolerance for peer in case.peers)
    return float(result[case.answer[0]][case.answer[1]]) if compared else None


def race(label, frame, case, rivals, limit, by=None):
    """Time our calls now, and give a function that times the peers and prints the rows."""
    pandas = frame.to_pandas()
    ours, result = seconds(partial(case, frame, by=by))
    on_pandas, _ = seconds(partial(case, pandas, by=by))
    answer = result["concordance"].mean() if by else answer_of(case, result)
    cells = [label, ms(ours), ms(on_pandas)]
    return partial(_finish, cells, frame, rivals, limit, ours, answer)


def _finish(cells, frame, rivals, limit, ours, answer):
    for peer in rivals:
        timed = peer.time(frame, limit) if peer.exists() else None
        if timed:
            check(peer, timed[1], answer)
            row(*cells, peer.name, ms(timed[0]), times(timed[0] / ours))
        else:
            row(*cells, peer.name, f"over {limit} s" if peer.exists() else "not installed", "-")
        cells = [""] * 3


def against_peers(limit):
    frame, harrell = data.cohort(MILLION), CASES["concordance"]
    others = ("rank_test", "kaplan_meier", "cox, 6 terms", "auc, 10 horizons")
    days = data.whole_days(frame)
    large = data.outcomes(10 * MILLION, seed=1)
    races = [
        race("concordance", frame, harrell, peers.HARRELL, limit),
        race('weight="S/G"', frame, CASES['weight="S/G"'], peers.UNO, limit),
        race("whole days", days, harrell, peers.HARRELL[:2], limit),
        race("whole days, rounded scores", data.graded(frame), harrell, peers.HARRELL[:2], limit),
        race("10,000 uneven groups", frame, harrell, peers.GROUPED, limit, by="uneven"),
        race("228 rows", data.cohort(228), harrell, peers.HARRELL[:1], limit),
        race("10,000 rows", data.cohort(10_000), harrell, peers.HARRELL, limit),
        race("10,000,000 rows", large, harrell, peers.HARRELL[:1], 4 * limit),
        *(race(name, frame, CASES[name], CASES[name].peers, limit) for name in others),
        *(
            race(f"{name}, whole days", days, CASES[name], CASES[name].peers, limit)
            for name in ("rank_test", "kaplan_meier", "auc")
        ),
    ]
    header("Against the peers", "Call", "polars, ms", "pandas, ms", "Peer", "ms", "Ratio to polars")
    for finish in races:
        finish()


def against_ourselves():
    header("Against one concordance of random data", "Call", "Ratio of times")
    frame, harrell = data.cohort(MILLION), CASES["concordance"]
    calls = {
        name: partial(CASES[name], frame) for name in ("compare_concordance", "auc, whole curve")
    }
    calls |= {name: partial(harrell, hard) for name, hard in data.awkward(frame).items()}
    for name, call in calls.items():
        row(name, f"{seconds(call)[0] / seconds(partial(harrell, frame))[0]:.2f}")


def _large(rows, shape, weight):
    frame = pl.concat(data.outcomes(rows // 10, seed) for seed in range(10)).rechunk()
    frame = shape(frame) if shape else frame
    call = partial(frame.surv.concordance, *COLUMNS, weight=weight)
    frame[:300_000].surv.concordance(*COLUMNS, weight=weight)
    peak, took = peak_bytes(call), best_seconds(call)
    # The system can be slow to give fresh memory, which lengthens a chain at random.
    return peak, took, min(chain_and_work(call, THREADS) for _ in range(5))


def at_scale():
    chains = (f"CPU time with {THREADS} threads, ms", "Longest chain, ms", "Their ratio")
    header("One concordance at scale", "Rows", "Data", "ms", "Peak bytes a row", *chains)
    for rows, label, *how in (
        (10 * MILLION, "continuous", None, "n"),
        (10 * MILLION, "whole days", data.whole_days, "n"),
        (10 * MILLION, "whole days, rounded scores", data.graded, "n"),
        (10 * MILLION, 'continuous, weight="S/G"', None, "S/G"),
        (100 * MILLION, "continuous", None, "n"),
    ):
        peak, took, (chain, work) = apart(_large, rows, *how)
        row(
            f"{rows:,}",
            label,
            ms(took),
            round(peak / rows),
            ms(work),
            ms(chain),
            times(work / chain),
        )


def run(limit):
    against_ourselves()
    against_peers(limit)
    at_scale()
