import math
import pickle

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV, KFold, cross_validate

import survframe

FRAME = survframe.datasets.simulate(300)
X = FRAME.select("score").to_numpy()
OUTCOMES = FRAME.select("time", "status")
STRUCTURED = np.array(OUTCOMES.select("status", "time").rows(), [("dead", bool), ("days", float)])


class Scaled(BaseEstimator):
    def __init__(self, slope=1.0):
        self.slope = slope

    def fit(self, features, y):
        return self

    def predict(self, features):
        return 1 - np.exp(-0.5 * np.exp(self.slope * features[:, 0]))


class WithCurves(Scaled):
    def predict_survival_function(self, features):
        return [lambda time, x=x: np.exp(-time * np.exp(x)) for x in features[:, 0]]


@pytest.mark.parametrize("y", [OUTCOMES, OUTCOMES.to_pandas(), STRUCTURED])
def test_each_fold_gets_the_value_of_the_method(y):
    scoring = {"uno": survframe.scorer("uno", tau=2), "auc": survframe.scorer("auc", times=1)}
    scores = cross_validate(Scaled(), X, y, cv=KFold(3), scoring=scoring)
    folds = FRAME.with_columns(fold=np.arange(300) // 100).surv
    uno = folds.concordance("time", "status", "score", weight="uno", tau=2, by="fold")
    assert list(scores["test_uno"]) == pytest.approx(uno["concordance"].to_list())
    auc = folds.auc("time", "status", "score", times=1, by="fold")
    assert list(scores["test_auc"]) == pytest.approx(auc["auc"].to_list())


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        ("harrell", {}),
        ("brier", {"times": 0.5}),
        ("ipa", {"times": [0.5]}),
        ("integrated_auc", {"tau": 1}),
    ],
)
def test_greater_is_better_in_a_search(metric, options):
    scorer = pickle.loads(pickle.dumps(survframe.scorer(metric, **options)))
    search = GridSearchCV(Scaled(), {"slope": [-1.0, 0.0, 1.0]}, scoring=scorer, cv=3)
    assert search.fit(X, STRUCTURED).best_params_ == {"slope": 1.0}


def test_the_brier_score_reads_survival_curves():
    scorer = survframe.scorer("brier", times=0.5)
    assert scorer(WithCurves(slope=-1), X, STRUCTURED) == pytest.approx(
        scorer(Scaled(), X, STRUCTURED)
    )


def test_columns_of_other_names():
    y = OUTCOMES.rename({"time": "days", "status": "state"}).with_columns(w=2)
    scorer = survframe.scorer(time="days", status="state", case_weight="w")
    assert scorer(Scaled(), X, y) == survframe.scorer()(Scaled(), X, OUTCOMES)


def test_a_fold_without_a_result_warns_and_is_nan():
    with pytest.warns(UserWarning, match="no events"):
        assert np.isnan(survframe.scorer()(Scaled(), X, OUTCOMES.with_columns(status=0)))


@pytest.mark.parametrize(
    ("metric", "options", "message"),
    [
        ("accuracy", {}, "`metric`"),
        ("auc", {}, "needs `times`"),
        ("auc", {"times": [1, 2]}, "one number"),
        ("concordance", {"weight": "zz"}, "`weight`"),
        ("integrated_auc", {}, "`tau`"),
        ("uno", {"weight": "n"}, "`weight` cannot"),
        ("concordance", {"by": "site"}, "`by` cannot"),
    ],
)
def test_bad_options_raise_before_any_fit(metric, options, message):
    with pytest.raises(survframe.OptionError, match=message):
        survframe.scorer(metric, **options)


def test_a_frame_is_read_by_name_and_never_by_guess():
    y = OUTCOMES.to_pandas().rename(columns={"status": "event"}).assign(other=[1, "a"] * 150)
    assert survframe.scorer()(Scaled(), X, y) == survframe.scorer()(
        Scaled(), X, OUTCOMES.to_arrow()
    )
    with pytest.raises(survframe.ColumnError, match="`status`"):
        survframe.scorer()(Scaled(), X, y[["time"]].assign(censored=y["event"] == 0))


def test_a_horizon_past_the_models_curves_warns_and_is_nan():
    class Short(Scaled):
        def predict_survival_function(self, features):
            return [lambda time: math.sqrt(0.1 - time)] * len(features)

    with pytest.warns(UserWarning, match="no usable rows"):
        assert np.isnan(survframe.scorer("brier", times=1)(Short(), X, STRUCTURED))


def test_a_plain_array_is_refused():
    with pytest.raises(survframe.ColumnError, match="structured array"):
        survframe.scorer()(Scaled(), X, OUTCOMES.to_numpy())
