"""The public methods: one signature and one docstring each, for every kind of frame."""

from survframe.methods.accuracy import AccuracyMethods
from survframe.methods.calibration import CalibrationMethods
from survframe.methods.concordance import ConcordanceMethods
from survframe.methods.curves import CurveMethods
from survframe.methods.discrimination import DiscriminationMethods
from survframe.methods.models import ModelMethods
from survframe.methods.over_time import OverTimeMethods
from survframe.methods.results import ResultMethods


class Surv[FrameT](
    ConcordanceMethods[FrameT],
    CurveMethods[FrameT],
    ModelMethods[FrameT],
    DiscriminationMethods[FrameT],
    CalibrationMethods[FrameT],
    AccuracyMethods[FrameT],
    OverTimeMethods[FrameT],
    ResultMethods[FrameT],
):
    """The accessor `frame.surv`. Each method returns a frame of the same kind.

    A column is a name or an expression of the frame's library. These arguments mean the same
    wherever they appear.

    Parameters
    ----------
    time
        Follow-up, as a number or a duration. None means a plain binary outcome.
    status
        Boolean or 0/1, or anything with `event`. None means that nothing is censored.
    score
        What is judged: a column, or a `survframe.Curve`. A list, or a polars selector, gives rows
        for each.
    by
        One or more keys. Each group equals a separate call on its rows.
    event, censored, competing
        The status values that are the event, censorings and competing events. Text is matched
        trimmed and in any case.
    higher
        "risk" if a higher score means an earlier event, "survival" if a later one.
    weight
        The weight of time: "n" (Harrell), "S", "S/G" (Uno) or "I". A list gives rows for each.
    case_weight
        Sampling weights. Their scale does not matter.
    frequency
        Repeat counts. The result is that of the repeated rows.
    strata
        Compare within strata only, and pool them.
    cluster
        Rows of one subject or centre, for the standard error. False says that there are none.
    start
        The time of entry: a row is at risk on (start, time].
    censoring
        "km" takes censoring as alike for all. "cox" lets it depend on the score, and a list of
        columns on those, by a Cox model. Errors then need `n_boot`.
    tau, times
        Horizons, inclusive. With a duration for `time`, they are timedeltas.
    conf_level
        The level of the intervals.
    n_boot, seed
        Bootstrap errors, for estimates that lack an analytic one.
    """
