"""Time survframe beside its peers, and print Markdown tables."""

import argparse

from benchmarks import headline, measure, survey

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    tables = ("headline", "peers", "times", "growth")
    parser.add_argument("table", nargs="?", default="headline", choices=tables)
    parser.add_argument("--only", nargs="+", default=[""], help="cases whose name has this")
    parser.add_argument("--rows", nargs="+", type=int, default=[200, 10**4, 10**6, 10**7])
    parser.add_argument("--shapes", nargs="+", choices=survey.SHAPES, default=survey.SHAPES)
    interfaces = {"choices": survey.INTERFACES, "default": survey.INTERFACES}
    parser.add_argument("--interfaces", nargs="+", **interfaces)
    parser.add_argument("--days", action="store_true", help="put the times on whole days")
    parser.add_argument("--limit", type=int, default=20, help="seconds allowed to a peer")
    parser.add_argument("--budget", type=float, default=1.0, help="seconds of repeats a call")
    options = parser.parse_args()
    measure.BUDGET_SECONDS = options.budget
    if options.table == "headline":
        headline.run(options.limit)
    else:
        survey.run(options)
