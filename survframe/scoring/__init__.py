"""Judge fitted models, as scikit-learn's model selection and boosting's early stopping ask."""

from survframe.scoring.boosting import lightgbm_metric, xgboost_metric
from survframe.scoring.scorers import Scorer, scorer

__all__ = ["Scorer", "lightgbm_metric", "scorer", "xgboost_metric"]
