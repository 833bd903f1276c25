"""The types of the methods' arguments."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from survframe.inputs.curve import Curve
from survframe.inputs.time import Time

IntoColumn = Any
"""A column's name, or an expression of the frame's own library."""

IntoColumns = IntoColumn | Sequence[IntoColumn]
Risks = IntoColumns | Curve | Mapping[Any, IntoColumn]
"""A column of risks, a curve or `{horizon: column}`, or a list of these."""

Status = Any
"""One value of the status column, or several."""

Times = Time | Iterable[Time]
Whole = int | np.integer[Any]
Number = float | np.floating[Any] | np.integer[Any]
Numbers = Number | Iterable[Number]
Flag = bool | np.bool_
type OneOrMore[NameT: str] = NameT | Sequence[NameT]

TimeWeight = Literal["n", "SG", "harrell", "S", "n/G", "S/G", "n/G2", "uno", "I"]
TestWeight = Literal[
    TimeWeight, "logrank", "gehan", "peto", "prentice", "tarone-ware", "fleming-harrington"
]
AucMethod = Literal["ipcw", "vl1", "vl2", "cd1", "cd2", "hlp", "hlp_km"]
Higher = Literal["risk", "survival"]
Censoring = Literal["km", "cox"] | list[IntoColumn] | tuple[IntoColumn, ...]
"""How censoring is modelled: by Kaplan-Meier, or by Cox given the score or these columns."""
