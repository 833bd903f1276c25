"""Judge fitted models, as scikit-learn's model selection asks."""

from survframe.scoring.scorers import Scorer, scorer

__all__ = ["Scorer", "scorer"]
