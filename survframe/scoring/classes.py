"""Find the event among a model's classes."""

from typing import Any

import numpy as np

from survframe.errors import OptionError
from survframe.inputs.options import listed, several_or_none
from survframe.kernels.arrays import Array


def event_classes(classes: Any, event: Any, *, or_last: bool = False) -> Array:
    """Mark the classes that `event` names, or else the 1 of an indicator."""
    labels = np.asarray(classes).tolist()
    events = several_or_none("event", event) or ()
    named = np.array([label in events for label in labels])
    is_indicator = set(labels) <= {0, 1} or set(labels) == {-1, 1}
    # With event=0, a class of 0 may be that status, or may be "no event".
    if is_indicator and 0 not in events:
        return np.array([label == 1 for label in labels])
    if not is_indicator and named.any():
        return named
    if or_last and len(labels) == 2:
        return np.array([False, True])
    raise OptionError(
        f"The model's classes are {listed(labels)}, and it is not clear which is the event. Fit it "
        "with True for the event, or give `predict`, a function that returns the risk."
    )
