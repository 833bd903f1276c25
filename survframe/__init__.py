"""How well does a score predict who has the event first? Importing this registers `.surv`."""

from survframe import datasets
from survframe.accessors import register as _register
from survframe.accessors import surv
from survframe.errors import ColumnError, DataError, OptionError, SurvframeError
from survframe.inputs.curve import Curve
from survframe.kernels.compile import warm_up
from survframe.methods import Surv
from survframe.scoring import Scorer, lightgbm_metric, scorer, xgboost_metric

__version__ = "0.1.0"
__all__ = [
    "ColumnError",
    "Curve",
    "DataError",
    "OptionError",
    "Scorer",
    "Surv",
    "SurvframeError",
    "datasets",
    "lightgbm_metric",
    "scorer",
    "surv",
    "warm_up",
    "xgboost_metric",
]

_register()
