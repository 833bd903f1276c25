"""The words on a picture."""

import math
import textwrap
from datetime import datetime, time, timedelta

from matplotlib import rcParams

from survframe.inference.metrics import METRICS

_LONGEST = 60


def literal(words: str) -> str:
    """Keep matplotlib from reading a pair of dollar signs as mathematics."""
    return words.replace("$", r"\$") if rcParams["text.parse_math"] else words


def wrapped(words: str, inches: float) -> str:
    """A `literal` title, in lines that fit a side of this length."""
    return literal(textwrap.fill(words, int(13.5 * inches), break_on_hyphens=False))


def is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def shown(value: object) -> str:
    if is_missing(value):
        return "null"
    if isinstance(value, timedelta):
        for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)):
            if abs(count := value.total_seconds() / size) >= 1 or size == 1:
                return f"{count:g} {unit}{'' if count == 1 else 's'}"
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    words = f"{value:.10g}" if isinstance(value, float) else str(value)
    # The end is kept, as long names often differ only there.
    return words if len(words) <= _LONGEST else f"{words[: _LONGEST - 21]}…{words[-20:]}"


def horizon(value: object) -> str:
    words = f"{value:.6g}" if isinstance(value, float) else shown(value)
    return words if isinstance(value, timedelta) else f"time {words}"


def key(name: str, value: object, terse: bool) -> str:
    return (
        shown(value) if terse and isinstance(value, str) and value else f"{name} = {shown(value)}"
    )


def label(name: str, value: object) -> str:
    if is_missing(value):
        return ""
    if name == "time":
        return horizon(value)
    if name == "metric":
        return METRICS[str(value)].title if value in METRICS else shown(value)
    if name == "top" and isinstance(value, float):
        return f"top {100 * value:g}%"
    words = {"weight": "weight ", "reference": "against ", "threshold": "threshold ", "bin": "bin "}
    return words.get(name, "") + shown(value)
