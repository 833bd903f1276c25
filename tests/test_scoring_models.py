"""The scorer on other libraries' fitted models. These need the `models` extra."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import BaggingRegressor, VotingRegressor
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import survframe
from survframe.scoring.curves import risk_curves

hazardous = pytest.importorskip("hazardous")
lifelines = pytest.importorskip("lifelines")
xgboost = pytest.importorskip("xgboost")
ensemble, linear, meta, metrics, svm = (
    pytest.importorskip(f"sksurv.{name}")
    for name in ("ensemble", "linear_model", "meta", "metrics", "svm")
)
FrozenEstimator = pytest.importorskip("sklearn.frozen").FrozenEstimator

FRAME = survframe.datasets.simulate(200).with_columns(pl.col("time") * 10 + 1)
HORIZON = 10
RANDOM = np.random.default_rng(1)
X = np.column_stack([FRAME["score"] * 3 + 1, RANDOM.normal(size=200)])
Y = np.array(FRAME.select("status", "time").rows(), [("dead", bool), ("days", float)])
SIGNED = np.where(Y["dead"], Y["days"], -Y["days"])
C, BRIER = survframe.scorer(), survframe.scorer("brier", times=HORIZON)


def concordance(risk):
    rows = FRAME.with_columns(risk=np.asarray(risk))
    return pytest.approx(rows.surv.concordance("time", "status", "risk")["concordance"].item())


def brier(risk):
    rows = FRAME.with_columns(risk=np.asarray(risk))
    return pytest.approx(-rows.surv.brier("time", "status", "risk", times=HORIZON)["brier"].item())


def nested(model, y):
    steps = Pipeline([("no", "passthrough"), ("model", model)])
    inner = GridSearchCV(steps, {}, scoring=C, cv=KFold(2))
    return FrozenEstimator(make_pipeline(StandardScaler(), inner).fit(X, y))


@pytest.mark.parametrize(
    "model",
    [
        linear.CoxPHSurvivalAnalysis(),
        linear.CoxnetSurvivalAnalysis(),
        linear.IPCRidge(),
        svm.FastSurvivalSVM(random_state=0),
        svm.FastSurvivalSVM(rank_ratio=0.0, fit_intercept=True, random_state=0),
        svm.NaiveSurvivalSVM(random_state=0),
        ensemble.RandomSurvivalForest(5, random_state=0),
        ensemble.GradientBoostingSurvivalAnalysis(loss="ipcwls", n_estimators=5, random_state=0),
        ensemble.ComponentwiseGradientBoostingSurvivalAnalysis(n_estimators=5),
    ],
    ids=lambda model: type(model).__name__,
)
def test_scikit_survival_agrees_with_its_own_score(model):
    assert C(model.fit(X, Y), X, Y) == pytest.approx(model.score(X, Y))
    scaled = StandardScaler().fit_transform(X)
    assert C(nested(model, Y), X, Y) == pytest.approx(clone(model).fit(scaled, Y).score(scaled, Y))


@pytest.mark.parametrize(
    "model",
    [
        RFE(linear.IPCRidge(), n_features_to_select=1),
        metrics.as_concordance_index_ipcw_scorer(linear.IPCRidge()),
        meta.Stacking(linear.IPCRidge(), [("cox", linear.CoxPHSurvivalAnalysis())]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_other_wrappers_of_a_model_of_times(model):
    times = model.fit(X, Y).predict(X)
    assert C(model, X, Y) == concordance(-times)
    assert survframe.scorer(higher="risk")(model, X, Y) == concordance(times)
    with pytest.raises(survframe.OptionError, match="not the probability"):
        BRIER(model, X, Y)


class Wrapper(BaseEstimator):
    def __init__(self, model, change):
        self.model, self.change = model, change

    def fit(self, features, y):
        self.fitted_ = clone(self.model).fit(features, y)
        return self

    def predict(self, features):
        return self.change(self.fitted_.predict(features))


def test_a_users_class_may_pass_times_on_or_negate_them():
    class Negated(linear.IPCRidge):
        def predict(self, features):
            return -super().predict(features)

    model = make_pipeline(StandardScaler(), linear.IPCRidge())
    for change in (np.log, np.negative):
        assert C(Wrapper(model, change).fit(X, Y), X, Y) == model.fit(X, Y).score(X, Y)
    assert C(Negated().fit(X, Y), X, Y) == linear.IPCRidge().fit(X, Y).score(X, Y)
    with pytest.raises(survframe.OptionError, match="holds a model of times"):
        C(Wrapper(model, np.flip).fit(X, Y), X, Y)


def test_step_functions_are_read_through_wrappers():
    model = linear.CoxPHSurvivalAnalysis().fit(X, Y)
    expected = brier([1 - curve(HORIZON) for curve in model.predict_survival_function(X)])
    assert BRIER(nested(clone(model), Y), X, Y) == expected
    grid, risks = risk_curves(model, X)
    assert grid == pytest.approx(model.unique_times_)
    assert risks == pytest.approx(1 - model.predict_survival_function(X, return_array=True))
    _, ends = risk_curves(model, X, [grid[0] / 2, grid[-1], grid[-1] + 1])
    np.testing.assert_array_equal(ends[0], [0, risks[0, -1], np.nan])


@pytest.mark.filterwarnings("ignore:::lifelines", "ignore:::autograd")
@pytest.mark.parametrize(
    "fitter",
    [
        lifelines.CoxPHFitter(),
        lifelines.CoxPHFitter(strata="site"),
        lifelines.CoxPHFitter(baseline_estimation_method="spline", n_baseline_knots=2),
        lifelines.WeibullAFTFitter(),
        lifelines.AalenAdditiveFitter(coef_penalizer=1.0),
    ],
    ids=["cox", "strata", "spline", "weibull", "aalen"],
)
def test_lifelines(fitter):
    rows = pd.DataFrame({"x": X[:, 0], "site": np.arange(200) % 2}, index=np.arange(200)[::-1])
    fitter.fit(rows.assign(time=Y["days"], status=Y["dead"]), "time", "status")
    expected = concordance(-fitter.predict_expectation(rows).loc[rows.index])
    assert C(fitter, rows, Y) == expected
    assert survframe.scorer(predict="predict_expectation")(fitter, rows, Y) == expected
    survival = (
        fitter.predict_survival_function(rows, times=[HORIZON])
        .loc[:HORIZON]
        .iloc[-1]
        .loc[rows.index]
    )
    repeated_labels = rows.set_axis([0] * 200)
    assert BRIER(fitter, repeated_labels, Y) == brier((1 - survival).clip(0))
    grid, risks = risk_curves(fitter, rows)
    assert risks.shape == (200, len(grid))


@pytest.mark.parametrize("causes", [1, 2])
def test_hazardous(causes):
    y = pd.DataFrame({"event": Y["dead"] * (1 + np.arange(200) % causes), "duration": Y["days"]})
    boost = hazardous.SurvivalBoost(n_iter=3, n_time_grid_steps=5, show_progressbar=False)
    model = make_pipeline(StandardScaler(), boost).fit(X, y)
    coding = {"event": 2, "competing": 1} if causes == 2 else {}
    scaled = model[0].transform(X)
    risk = boost.predict_cumulative_incidence(scaled, times=[HORIZON])[:, causes, 0]
    rows = pl.from_pandas(y.assign(risk=risk)).surv
    for metric, sign in (("auc", 1), ("brier", -1)):
        expected = getattr(rows, metric)("duration", "event", "risk", times=HORIZON, **coding)[
            metric
        ]
        scorer = survframe.scorer(metric, times=HORIZON, **coding)
        assert scorer(model, X, y) == pytest.approx(sign * expected.item())
    any_event = 1 - boost.predict_survival_function(scaled)
    assert C(model, X, Y) == concordance(np.trapezoid(any_event, boost.time_grid_))


def aft(distribution="normal"):
    upper = np.where(Y["dead"], Y["days"], np.inf)
    rows = xgboost.DMatrix(X, label_lower_bound=Y["days"], label_upper_bound=upper)
    options = {"aft_loss_distribution": distribution, "aft_loss_distribution_scale": 1.5}
    return xgboost.train({"objective": "survival:aft", "nthread": 1, **options}, rows, 5)


@pytest.mark.parametrize(
    ("name", "errors"),
    [("normal", stats.norm), ("logistic", stats.logistic), ("extreme", stats.gumbel_l)],
)
def test_xgboost_aft(name, errors):
    booster, loaded = aft(name), xgboost.XGBRegressor()
    loaded.load_model(booster.save_raw())
    times = booster.inplace_predict(X)
    for model, rows in ((booster, X), (booster, xgboost.DMatrix(X)), (loaded, X)):
        assert C(model, rows, SIGNED) == concordance(-times)
        assert BRIER(model, rows, SIGNED) == brier(errors.cdf(np.log(HORIZON), np.log(times), 1.5))


def test_xgboost_cox():
    cox = xgboost.XGBRegressor(objective="survival:cox", n_estimators=3, n_jobs=1)
    for model in (nested(cox, SIGNED), BaggingRegressor(cox, 2).fit(X, SIGNED)):
        assert C(model, X, SIGNED) == concordance(model.predict(X))
        with pytest.raises(survframe.OptionError, match="not the probability"):
            BRIER(model, X, SIGNED)


def test_an_ensemble_of_both_directions_is_refused():
    cox, times = xgboost.XGBRegressor(objective="survival:cox"), xgboost.XGBRegressor()
    times.load_model(aft().save_raw())
    vote = VotingRegressor([("cox", cox), ("aft", FrozenEstimator(times))]).fit(X, SIGNED)
    with pytest.raises(survframe.OptionError, match="mixes"):
        C(vote, X, SIGNED)


ANTOLINI, INTEGRATED = (
    survframe.scorer("antolini"),
    survframe.scorer("integrated_brier", tau=HORIZON),
)


def assert_judged_as(curve, model, features, y, tolerance=1e-9):
    rows = FRAME.surv
    antolini = rows.concordance("time", "status", curve)["concordance"].item()
    loss = rows.integrated_brier("time", "status", curve, tau=HORIZON)["integrated_brier"].item()
    assert ANTOLINI(model, features, y) == pytest.approx(antolini, abs=tolerance)
    assert INTEGRATED(model, features, y) == pytest.approx(-loss, abs=tolerance)


@pytest.mark.parametrize(
    "model",
    [
        linear.CoxPHSurvivalAnalysis(),
        ensemble.RandomSurvivalForest(5, random_state=0),
        ensemble.GradientBoostingSurvivalAnalysis(n_estimators=5, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_curves_of_scikit_survival(model):
    wrapped, scaled = nested(clone(model), Y), StandardScaler().fit_transform(X)
    survival = model.fit(scaled, Y).predict_survival_function(scaled, return_array=True)
    assert_judged_as(
        survframe.Curve(survival, model.unique_times_, between="step"), wrapped, X, SIGNED
    )
    times = np.linspace(2, HORIZON, 9)
    at_times = [curve(times) for curve in model.predict_survival_function(scaled)]
    theirs = metrics.integrated_brier_score(Y, Y, at_times, times)
    assert survframe.scorer("integrated_brier", times=times)(wrapped, X, Y) == pytest.approx(
        -theirs
    )


def test_a_search_by_the_integrated_brier_score():
    cox = linear.CoxPHSurvivalAnalysis()
    search = GridSearchCV(cox, {"alpha": [1e6, 0.1]}, scoring=INTEGRATED, cv=KFold(2))
    assert search.fit(X, Y).best_params_ == {"alpha": 0.1}
    assert ANTOLINI(search, X, Y) == pytest.approx(C(search, X, Y))
    early = Y["days"] < HORIZON / 2
    with pytest.warns(UserWarning, match="undefined"):
        assert np.isnan(INTEGRATED(cox.fit(X[early], Y[early]), X, Y))


@pytest.mark.filterwarnings("ignore:::lifelines", "ignore:::autograd")
@pytest.mark.parametrize(
    ("fitter", "between"),
    [
        (lifelines.CoxPHFitter(strata="site"), "step"),
        (lifelines.CoxPHFitter(baseline_estimation_method="spline", n_baseline_knots=2), "linear"),
        (lifelines.WeibullAFTFitter(), "linear"),
    ],
    ids=["strata", "spline", "weibull"],
)
def test_the_curves_of_lifelines(fitter, between):
    rows = pd.DataFrame({"x": X[:, 0], "site": np.arange(200) % 2}, index=np.arange(200)[::-1])
    fitter.fit(rows.assign(time=Y["days"], status=Y["dead"]), "time", "status")
    table = fitter.predict_survival_function(rows)[rows.index]
    assert_judged_as(
        survframe.Curve(table.T.to_numpy(), table.index, between=between), fitter, rows, Y
    )


def test_the_curves_of_hazardous():
    y = pd.DataFrame({"event": Y["dead"].astype(int), "duration": Y["days"]})
    boost = hazardous.SurvivalBoost(n_iter=3, n_time_grid_steps=20, show_progressbar=False)
    model = make_pipeline(StandardScaler(), boost).fit(X, y)
    survival = boost.predict_survival_function(model[0].transform(X))
    assert_judged_as(survframe.Curve(survival, boost.time_grid_), model, X, y, 1e-4)


def test_the_curves_of_xgboost():
    booster, grid = aft(), np.linspace(0.01, HORIZON, 2000)
    survival = stats.norm.sf(np.log(grid), np.log(booster.inplace_predict(X))[:, None], 1.5)
    assert_judged_as(survframe.Curve(survival, grid), booster, X, SIGNED, 1e-5)
    cox = xgboost.XGBRegressor(objective="survival:cox", n_estimators=3).fit(X, SIGNED)
    assert ANTOLINI(cox, X, SIGNED) == C(cox, X, SIGNED)


def test_a_curve_takes_the_predictions_of_both_libraries():
    def antolini(values, times):
        result = FRAME.surv.concordance("time", "status", survframe.Curve(values, times))
        return result["concordance"].item()

    cox = linear.CoxPHSurvivalAnalysis().fit(X, Y)
    steps, expected = cox.predict_survival_function(X), concordance(cox.predict(X))
    early = cox.unique_times_[:150]
    assert antolini(steps, early) == antolini(list(steps), early) == expected
    rows = FRAME.to_pandas().assign(score=X[:, 0], noise=X[:, 1])
    cox = lifelines.CoxPHFitter().fit(rows, "time", "status")
    table = cox.predict_survival_function(rows)
    assert table.shape == (200, 200)
    assert antolini(table, table.index) == concordance(cox.predict_partial_hazard(rows))
    rows["noise"] = np.sign(rows["noise"])
    cox = lifelines.CoxPHFitter().fit(rows, "time", "status", strata="noise")
    table = cox.predict_survival_function(rows)
    with pytest.raises(survframe.DataError, match="another order"):
        antolini(table, table.index)
