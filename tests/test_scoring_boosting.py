"""Early stopping in the real XGBoost and LightGBM. These need the `models` extra."""

import pickle

import numpy as np
import polars as pl
import pytest

import survframe
from survframe import lightgbm_metric, xgboost_metric

xgboost = pytest.importorskip("xgboost")
lightgbm = pytest.importorskip("lightgbm")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(600, 5))
DEATH = RANDOM.exponential(np.exp(-X[:, :3].sum(axis=1)))
TIME = np.minimum(DEATH, RANDOM.exponential(3, 600)).astype(np.float32)
DEAD = DEATH.astype(np.float32) == TIME
SIGNED, EARLY = np.where(DEAD, TIME, -TIME), DEAD & (TIME <= 1)
WEIGHTS = RANDOM.integers(1, 5, 600).astype(float)
Y = pl.DataFrame({"time": TIME, "status": DEAD})
TRAIN, VALID = slice(300), slice(300, None)
XGBOOST = {"max_depth": 2, "nthread": 1}
LIGHTGBM = {"metric": "None", "verbose": -1, "n_jobs": 1, "early_stopping_rounds": 5}
BOUNDS = {"label_lower_bound": TIME, "label_upper_bound": np.where(DEAD, TIME, np.inf)}


def judged(predictions, method="concordance", **options):
    rows = Y.with_columns(w=WEIGHTS)[VALID].with_columns(x=predictions).surv
    return getattr(rows, method)("time", "status", "x", **options)[method].item()


def matrix(rows, **fields):
    return xgboost.DMatrix(X[rows], **{name: values[rows] for name, values in fields.items()})


def train(objective, metric, **fields):
    sets, log = [(matrix(TRAIN, **fields), "train"), (matrix(VALID, **fields), "valid")], {}
    options = {"evals_result": log, "early_stopping_rounds": 5, "verbose_eval": False}
    parameters = XGBOOST | {"objective": objective}
    booster = xgboost.train(parameters, sets[0][0], 99, evals=sets, custom_metric=metric, **options)
    return booster, log["valid"][metric.__name__]


@pytest.mark.parametrize(
    ("objective", "fields", "outcome", "higher"),
    [
        ("survival:cox", {"label": SIGNED}, None, "risk"),
        ("survival:cox", {"label": SIGNED}, (Y[TRAIN], Y[VALID]), "risk"),
        ("survival:aft", BOUNDS, None, "survival"),
        ("survival:aft", BOUNDS | {"label": TIME}, None, "survival"),
        ("binary:logistic", {"label": EARLY}, (Y[TRAIN], Y[VALID]), "risk"),
        ("binary:logistic", {"label": ~EARLY}, [SIGNED[VALID], SIGNED[TRAIN]], "survival"),
        ("reg:squarederror", {"label": np.log(TIME)}, (Y[TRAIN], Y[VALID]), "survival"),
    ],
)
def test_xgboost_stops_at_the_best_round(objective, fields, outcome, higher):
    metric = xgboost_metric("concordance", outcome=outcome)
    booster, log = train(objective, metric, weight=WEIGHTS, **fields)
    rounds = (booster[: k + 1].inplace_predict(X[VALID]) for k in range(len(log)))
    scores = np.array([judged(one, higher=higher, case_weight="w") for one in rounds])
    assert log == pytest.approx(1 - scores, abs=1e-6)
    assert 0 < booster.best_iteration == scores.argmax() == len(log) - 6
    assert scores.max() > 0.7


@pytest.mark.parametrize("name", ["auc", "brier"])
def test_xgboost_in_scikit_learn(name):
    metric = xgboost_metric(name, times=1, outcome=Y[VALID])
    model = xgboost.XGBClassifier(eval_metric=metric, early_stopping_rounds=5, **XGBOOST)
    valid = {"eval_set": [(X[VALID], EARLY[VALID])], "sample_weight_eval_set": [WEIGHTS[VALID]]}
    model = pickle.loads(pickle.dumps(model.fit(X[TRAIN], EARLY[TRAIN], verbose=False, **valid)))
    log = model.evals_result()["validation_0"]["1-auc" if name == "auc" else name]
    best = judged(model.predict_proba(X[VALID])[:, 1], name, times=1, case_weight="w")
    assert 0 < model.best_iteration == np.argmin(log)
    assert min(log) == pytest.approx(1 - best if name == "auc" else best, abs=1e-6)


def test_xgboost_cross_validation():
    options = {"custom_metric": xgboost_metric("uno", tau=2), "early_stopping_rounds": 3}
    rows = matrix(slice(None), **BOUNDS)
    log = xgboost.cv(XGBOOST | {"objective": "survival:aft"}, rows, 50, **options)
    assert log["test-1-uno-mean"].iloc[-1] == log["test-1-uno-mean"].min() < 0.3


def cox_gradients(margins, rows):
    signed, hazards = rows.get_label(), np.exp(margins)
    at_risk = np.abs(signed)[:, None] >= signed[signed > 0]
    expected = hazards * (at_risk / (hazards @ at_risk)).sum(axis=1)
    return expected - (signed > 0), expected + 1e-6


@pytest.mark.parametrize(
    ("objective", "labels", "outcome", "higher"),
    [
        (cox_gradients, SIGNED, None, "risk"),
        ("binary", EARLY, Y[VALID], "risk"),
        ("regression", np.log(TIME), Y[VALID], "survival"),
    ],
)
def test_lightgbm_stops_at_the_best_round(objective, labels, outcome, higher):
    rows, log = lightgbm.Dataset(X[TRAIN], labels[TRAIN]), {}
    booster = lightgbm.train(
        LIGHTGBM | {"objective": objective},
        rows,
        valid_sets=[rows.create_valid(X[VALID], labels[VALID], WEIGHTS[VALID])],
        feval=lightgbm_metric(outcome=outcome),
        callbacks=[lightgbm.record_evaluation(log)],
    )
    scores = log["valid_0"]["concordance"]
    assert 1 < booster.best_iteration == np.argmax(scores) + 1
    best = judged(booster.predict(X[VALID]), higher=higher, case_weight="w")
    assert 0.7 < max(scores) == pytest.approx(best)


@pytest.mark.parametrize(("name", "best"), [("auc", max), ("brier", min)])
def test_lightgbm_in_scikit_learn(name, best):
    valid = {"eval_X": X[VALID], "eval_y": EARLY[VALID], "eval_sample_weight": [WEIGHTS[VALID]]}
    metric = lightgbm_metric(name, times=1, outcome=Y[VALID])
    model = lightgbm.LGBMClassifier(**LIGHTGBM)
    model.fit(X[TRAIN], EARLY[TRAIN], eval_metric=metric, **valid)
    expected = judged(model.booster_.predict(X[VALID]), name, times=1, case_weight="w")
    assert best(model.evals_result_["valid_0"][name]) == pytest.approx(expected)
    assert model.best_iteration_ > 1


@pytest.mark.parametrize(
    ("objective", "fields", "options", "message"),
    [
        ("reg:squarederror", {"label": TIME}, {}, "higher='survival'"),
        ("survival:aft", BOUNDS | {"label": SIGNED}, {}, "higher='survival'"),
        ("survival:aft", BOUNDS | {"label_upper_bound": TIME + 1}, {}, "right censoring"),
        ("binary:logistic", {"label": EARLY}, {}, "`outcome`"),
        ("binary:logistic", {"label": EARLY}, {"outcome": Y[VALID]}, "not those of `outcome`"),
        ("binary:logistic", {"label": EARLY}, {"outcome": Y}, "0 outcomes"),
        ("survival:cox", {"label": SIGNED}, {"name": "brier", "times": 1}, "probability"),
        ("survival:aft", BOUNDS, {"name": "brier", "times": 1}, "probability"),
    ],
)
def test_what_is_unclear_is_refused(objective, fields, options, message):
    with pytest.raises(survframe.SurvframeError, match=message):
        train(objective, xgboost_metric(**options), **fields)


def test_higher_settles_it():
    _, log = train("survival:aft", xgboost_metric(higher="survival"), label=SIGNED, **BOUNDS)
    assert log == train("survival:aft", xgboost_metric(), **BOUNDS)[1]
