"""Rewrite the table in designs.md of which method takes which design, from the signatures."""

import inspect
import re
from collections import defaultdict
from pathlib import Path
from typing import Literal

import survframe

PAGE = Path(__file__).with_suffix(".md")
DESIGNS = ("competing", "start", "case_weight", "cluster", "strata", "censoring")


def takes(method, design):
    parameter = inspect.signature(method).parameters.get(design)
    return parameter is not None and parameter.annotation != Literal[parameter.default]


def table():
    alike = defaultdict(list)
    for name, method in inspect.getmembers(survframe.Surv, inspect.isfunction):
        if "status" in inspect.signature(method).parameters:
            alike[tuple(takes(method, design) for design in DESIGNS)].append(f"`{name}`")
    rows = [["Methods", *(f"`{x}`" for x in DESIGNS)], ["---", *[":-:"] * len(DESIGNS)]]
    for taken in sorted(alike, key=lambda taken: (sum(taken), taken), reverse=True):
        rows.append([", ".join(alike[taken]), *("✓" * each for each in taken)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def page():
    return re.sub(r"\| Methods .*\n(\|.*\n)+", table(), PAGE.read_text("utf-8"), count=1)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
