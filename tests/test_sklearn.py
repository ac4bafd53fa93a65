"""The regressor, by scikit-learn's own checks and beside its ridge."""

import attrs
import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import sgsim
from sgsim import analysis
from sgsim.estimators import SGD
from sgsim.sklearn import Regressor

X, y = load_diabetes(return_X_y=True, scaled=False)


def test_it_passes_scikit_learns_checks():
    results = check_estimator(Regressor(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_ridge_by_leave_one_out_is_scikit_learns_ridge_near_its_best_penalty():
    model = Regressor("ridge", "cv", folds=1000).fit(X[:100], y[:100])
    same = make_pipeline(StandardScaler(), Ridge(100 / model.time_)).fit(X[:100], y[:100])
    np.testing.assert_allclose(model.predict(X[100:]), same.predict(X[100:]))
    tuned = RidgeCV(np.geomspace(0.1, 100, 100)).fit(same[0].transform(X[:100]), y[:100])
    assert 100 / model.time_ == pytest.approx(tuned.alpha_, rel=0.2)


@pytest.mark.parametrize("rule", ["risk", "gcv", "discrepancy"])
def test_it_stops_a_real_run_where_the_rule_does(rule):
    model, design = Regressor(SGD(batch_size=4), rule).fit(X, y), sgsim.Design.from_data(X, y)
    results = sgsim.Study(design, [model.estimator]).run().sel(metric="in_sample")
    assert model.time_ == analysis.optimal_time(results, rule=rule).item()
    expected = design.predict(model.estimator.on(design).path(model.time_), X)
    np.testing.assert_allclose(model.predict(X), expected)


@pytest.mark.parametrize("rule", ["risk", "discrepancy"])
@pytest.mark.parametrize("pace", [0.02, 1, 50])
def test_a_simulated_estimator_is_run_only_near_its_stop(pace, rule):
    asked = []

    @attrs.frozen(kw_only=True)
    class Paced(sgsim.Estimator):
        name = "paced"

        def trajectory(self, times, y, rng):
            asked.append(times.max())
            s, V = np.linalg.eigh(self.design.X.T @ self.design.X / len(y))
            return (
                -np.expm1(-pace * np.outer(times, s)) / s * (y @ self.design.X @ V / len(y)) @ V.T
            )

    time = Regressor(Paced(runs=20), rule).fit(X, y).time_
    latest, design = max(asked), sgsim.Design.from_data(X, y)
    results = sgsim.Study(design, [Paced(runs=20)]).run().sel(metric="in_sample")
    assert time == analysis.optimal_time(results, rule=rule).item()
    assert latest < results.time.max()


@pytest.mark.filterwarnings("ignore::sgsim.UnstableStepWarning")
def test_a_rule_that_never_stops_takes_the_least_train_error():
    with pytest.warns(ConvergenceWarning, match="never stops sgd"):
        model = Regressor(SGD(step_size=5), "discrepancy").fit(X, y)
    np.testing.assert_allclose(model.predict(X), y.mean())


def test_a_grid_search_over_a_pipeline_reaches_a_plugins_parameters():
    @attrs.frozen(kw_only=True)
    class Capped(sgsim.SpectralEstimator):
        name = "capped"
        most: float = 1.0

        def filter(self, s, t):
            return np.minimum(s * t, self.most)

    pipeline = make_pipeline(PolynomialFeatures(1), Regressor(Capped()))
    search = GridSearchCV(pipeline, {"regressor__estimator__most": [0.1, 0.95]}, cv=2).fit(X, y)
    assert search.best_estimator_[-1].estimator == Capped(most=0.95)
    assert search.best_score_ > 0.45


def test_constant_features_give_the_mean():
    assert Regressor().fit(np.ones((3, 2)), [1, 2, 6]).predict([[5, 5]]) == 3


def test_a_run_that_would_be_too_long_stops_and_says_so(monkeypatch):
    monkeypatch.setattr("sgsim.sklearn._MOST_STEPS", 100)
    with pytest.warns(ConvergenceWarning, match="larger step_size"):
        assert Regressor(SGD(step_size=1e-3)).fit(X, y).time_ == pytest.approx(0.1, rel=0.01)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"rule": "holdout"}, "Unknown rule"),
        ({"estimator": "rigde"}, "Did you mean 'ridge'"),
        ({"estimator": "conjugate_gradient", "rule": "gcv"}, "no filter"),
        ({"estimator": "sgd", "estimator__stepsize": 1}, "Did you mean 'step_size'"),
    ],
)
def test_mistakes_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        Regressor().set_params(**parameters).fit(X, y)
