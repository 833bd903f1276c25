import math
import pickle

import numpy as np
import polars as pl
import pytest
import sklearn
from sklearn.base import BaseEstimator
from sklearn.ensemble import VotingClassifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import survframe

FRAME = survframe.datasets.simulate(300)
X = FRAME.select("score").to_numpy()
OUTCOMES = FRAME.select("time", "status")
STRUCTURED = np.array(OUTCOMES.select("status", "time").rows(), [("dead", bool), ("days", float)])
TIME, DEAD = STRUCTURED["days"], STRUCTURED["dead"]
SIGNED = np.where(DEAD, TIME, -TIME)
WEIGHTS = np.random.default_rng(0).exponential(size=300)
C = FRAME.surv.concordance("time", "status", "score")["concordance"].item()


class Scaled(BaseEstimator):
    def __init__(self, slope=1.0):
        self.slope = slope

    def fit(self, features, y, sample_weight=None):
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
        ("concordance", {"predict": 3}, "`predict`"),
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


@pytest.mark.parametrize(
    "y", [SIGNED, list(SIGNED), pl.Series(SIGNED), {"event": DEAD, "duration": TIME}]
)
def test_other_forms_of_y(y):
    assert survframe.scorer()(Scaled(), X, y) == pytest.approx(C)


def test_classes_are_not_taken_for_signed_times():
    with pytest.raises(survframe.DataError, match="classes, not times"):
        survframe.scorer()(Scaled(), X, DEAD.astype(int))
    with pytest.raises(survframe.DataError, match="classes, not times"):
        survframe.scorer()(LogisticRegression().fit(X, DEAD + 1), X, DEAD + 1)
    with pytest.raises(survframe.OptionError, match="`event` cannot"):
        survframe.scorer(event=0)(Scaled(), X, SIGNED)


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()])
def test_a_classifier_is_never_judged_by_its_labels(model):
    model = make_pipeline(StandardScaler(), model)
    assert survframe.scorer()(model.fit(X, DEAD), X, OUTCOMES) == pytest.approx(C)
    labels = np.where(DEAD, "dead", "well")  # The event is the first class.
    y = {"time": TIME, "status": labels}
    assert survframe.scorer(event="dead")(model.fit(X, labels), X, y) == pytest.approx(C)
    with pytest.raises(survframe.OptionError, match="which is the event"):
        survframe.scorer()(model, X, OUTCOMES)
    assert survframe.scorer(higher="survival")(model, X, OUTCOMES) == pytest.approx(C)


def test_the_brier_score_of_a_classifier_needs_probabilities():
    model, scorer = LogisticRegression().fit(X, DEAD), survframe.scorer("brier", times=1)
    rows = FRAME.with_columns(risk=model.predict_proba(X)[:, 1])
    expected = rows.surv.brier("time", "status", "risk", times=1)["brier"].item()
    assert scorer(model, X, OUTCOMES) == pytest.approx(-expected)
    with pytest.raises(survframe.OptionError, match="not the probability"):
        scorer(LinearSVC().fit(X, DEAD), X, OUTCOMES)
    with pytest.raises(survframe.OptionError, match="has no predict_proba"):
        scorer(VotingClassifier([("one", model)]).fit(X, DEAD), X, OUTCOMES)


def test_a_plain_regressor_has_no_direction_of_its_own():
    of_time = LinearRegression().fit(X, TIME)
    with pytest.raises(survframe.OptionError, match="higher='survival'"):
        survframe.scorer()(of_time, X, SIGNED)
    assert survframe.scorer(higher="survival")(of_time, X, SIGNED) == pytest.approx(C)
    assert survframe.scorer()(LinearRegression().fit(X, DEAD), X, OUTCOMES) == pytest.approx(C)


def test_predict_is_a_function_or_the_name_of_a_method():
    class Other(Scaled):
        def safety(self, features):
            return -features[:, 0]

    model = make_pipeline(StandardScaler(), Other()).fit(X, SIGNED)
    assert survframe.scorer(predict="safety", higher="survival")(model, X, SIGNED) == C
    assert survframe.scorer(predict=lambda _, rows: rows[:, 0])(None, X, SIGNED) == C
    with pytest.raises(survframe.OptionError, match="has no danger"):
        survframe.scorer(predict="danger")(model, X, SIGNED)


def weighted_folds():
    rows = FRAME.with_columns(fold=np.arange(300) // 100, w=WEIGHTS)
    result = rows.surv.concordance("time", "status", "score", case_weight="w", by="fold")
    return result["concordance"].to_list()


def test_sample_weight_is_the_case_weight():
    scorer = survframe.scorer()
    assert isinstance(scorer, survframe.Scorer)
    first = Scaled(), X[:100], SIGNED[:100]
    assert scorer(*first, sample_weight=WEIGHTS[:100]) == pytest.approx(weighted_folds()[0])
    drop = permutation_importance(*first, scoring=scorer, sample_weight=WEIGHTS[:100], n_repeats=1)
    assert drop.importances_mean[0] > 0
    with pytest.raises(survframe.ColumnError, match="`sample_weight` has the shape"):
        scorer(*first, sample_weight=WEIGHTS)
    with pytest.raises(survframe.OptionError, match="`case_weight` cannot"):
        survframe.scorer(case_weight="w")(*first, sample_weight=WEIGHTS[:100])


def test_a_search_passes_its_weights_to_a_dict_of_scorers():
    pytest.importorskip("sklearn", minversion="1.7")
    scoring = {"c": survframe.scorer()}
    search = GridSearchCV(Scaled(), {"slope": [1]}, scoring=scoring, refit="c", cv=KFold(3))
    search.fit(X, SIGNED, sample_weight=WEIGHTS)
    assert search.best_score_ == pytest.approx(np.mean(weighted_folds()))


def test_metadata_routing():
    with pytest.raises(survframe.OptionError, match="enable_metadata_routing"):
        survframe.scorer().set_score_request(sample_weight=True)
    with sklearn.config_context(enable_metadata_routing=True):
        scoring = {
            "weighted": survframe.scorer().set_score_request(sample_weight="w"),
            "plain": survframe.scorer().set_score_request(sample_weight=False),
        }
        scoring = pickle.loads(pickle.dumps(scoring))
        scores = cross_validate(Scaled(), X, SIGNED, scoring=scoring, cv=3, params={"w": WEIGHTS})
        assert list(scores["test_weighted"]) == pytest.approx(weighted_folds())
        assert scores["test_plain"][0] == survframe.scorer()(Scaled(), X[:100], SIGNED[:100])
        model = Scaled().set_fit_request(sample_weight=True)
        with pytest.raises(ValueError, match="not explicitly set"):
            cross_validate(
                model, X, SIGNED, scoring=survframe.scorer(), params={"sample_weight": WEIGHTS}
            )


GRID = np.linspace(0, 2, 41)
OVER_TIME = [
    ("antolini", "concordance", {}),
    ("integrated_brier", "integrated_brier", {"tau": 1}),
    ("integrated_brier", "integrated_brier", {"times": [1, 0.25, 0.5]}),
]


def exponential(_, features):
    return survframe.Curve(np.exp(-GRID * np.exp(features[:, :1])), GRID)


@pytest.mark.parametrize(("metric", "method", "options"), OVER_TIME)
def test_curves_come_from_the_model_or_from_predict(metric, method, options):
    rows, sign = FRAME.with_columns(w=WEIGHTS).surv, 1 if metric == "antolini" else -1
    result = getattr(rows, method)("time", "status", exponential(0, X), case_weight="w", **options)
    expected = sign * result[method].item()
    own = type("Own", (), {"curves": exponential})()
    for model, predict in ((None, exponential), (own, "curves")):
        scorer = survframe.scorer(metric, predict=predict, **options)
        assert scorer(model, X, SIGNED, WEIGHTS) == pytest.approx(expected)
    scorer = survframe.scorer(metric, **options)
    assert scorer(WithCurves(slope=-1), X, SIGNED, WEIGHTS) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("metric", ["auc", "brier"])
def test_predict_may_give_a_curve_at_a_horizon(metric):
    scorer = survframe.scorer(metric, times=0.5, predict=exponential)
    expected = survframe.scorer(metric, times=0.5)(Scaled(), X, SIGNED)
    assert scorer(None, X, SIGNED) == pytest.approx(expected)


def test_a_classifier_has_an_order_but_no_curve():
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, DEAD)
    assert survframe.scorer("antolini")(model, X, OUTCOMES) == pytest.approx(C)
    with pytest.raises(survframe.OptionError, match="LogisticRegression gives no curve"):
        survframe.scorer("integrated_brier", tau=1)(model, X, OUTCOMES)
    with pytest.raises(survframe.OptionError, match="either `tau`"):
        survframe.scorer("integrated_brier")


@pytest.mark.parametrize(("metric", "method", "options"), OVER_TIME)
def test_weights_are_routed_to_scorers_of_curves(metric, method, options):
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = survframe.scorer(metric, **options).set_score_request(sample_weight="w")
        scores = cross_validate(
            WithCurves(), X, SIGNED, scoring=scorer, cv=3, params={"w": WEIGHTS}
        )
    first = WithCurves(), X[:100], SIGNED[:100]
    assert scores["test_score"][0] == scorer(*first, WEIGHTS[:100]) != scorer(*first)
