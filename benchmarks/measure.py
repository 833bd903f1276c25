"""Time a call, find its peak memory, and print a table."""

import multiprocessing
import statistics
import time
import timeit
from pathlib import Path

BUDGET_SECONDS = 1.0


def seconds(call, *, warm=True):
    """The median time of as many runs as fit in the budget, and the last result."""
    if warm:
        call()
    times, end = [], time.perf_counter() + BUDGET_SECONDS
    while not times or time.perf_counter() < end:
        began = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - began)
    return statistics.median(times), result


def best_seconds(call):
    """The best of up to five runs, as a virtual machine can be slow to give fresh memory."""
    times = []
    while len(times) < 5 and sum(times) < 15:
        times.append(timeit.timeit(call, number=1))
    return min(times)


def apart(function, *arguments, limit=None, method="spawn"):
    """Call a function in another process. Gives None if it fails or passes the limit in seconds.

    A fork slows this process's own memory afterwards, so take your own times first.
    """
    context = multiprocessing.get_context(method)
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_send, args=(sender, function, arguments))
    process.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(limit) else None
    except EOFError:
        return None
    finally:
        process.kill()
        process.join()


def _send(sender, function, arguments):
    sender.send(function(*arguments))


def peak_bytes(call):
    """How far a call raises resident memory. It needs Linux, and a fresh process to be true."""

    def read(field):
        return 1024 * int(Path("/proc/self/status").read_text().split(field)[1].split()[0])

    Path("/proc/self/clear_refs").write_text("5")
    before = read("VmRSS:")
    call()
    return read("VmHWM:") - before


def ms(value):
    if value is None:
        return "-"
    value *= 1000
    return f"{value:,.{0 if value >= 20 else 1 if value >= 2 else 2}f}"


def times(ratio):
    return f"{ratio:,.{0 if ratio >= 20 else 1 if ratio >= 0.95 else 2}f}x"


def header(title, *names):
    print(f"\n{title}\n")
    row(*names)
    row("---", *["--:"] * (len(names) - 1))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
