"""Checks against other libraries and published figures."""

import numpy as np
import pytest
from scipy.sparse.linalg import cg
from sklearn import linear_model
from support import assert_mean

import sgsim
from sgsim import estimators as e


@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_ridge_matches_scikit_learn(shape, request):
    design = request.getfixturevalue(shape)
    for t in (0.01, 1, 300):
        model = linear_model.Ridge(alpha=design.n / t, fit_intercept=False).fit(design.X, design.y)
        np.testing.assert_allclose(e.Ridge().on(design).path(t), model.coef_, rtol=1e-9)


@pytest.mark.filterwarnings("ignore:No initial_value")
def test_gradient_descent_matches_early_stopping_py():
    from EarlyStopping import Landweber

    beta = np.linspace(-1, 2, 12)
    design = sgsim.Design.synthetic(40, 12, correlation=0.3, beta=beta, noise_variance=0.49)
    peer = Landweber(
        design.X.copy(),
        design.y.copy(),
        learning_rate=0.1 / 40,
        true_signal=beta,
        true_noise_level=0.7,
    )
    peer.iterate(60)
    descent, times = e.GradientDescent(step_size=0.1).on(design), 0.1 * np.arange(61)
    np.testing.assert_allclose(descent.path(6), peer.get_estimate(60), rtol=1e-9)
    np.testing.assert_allclose(descent.bias(times), peer.strong_bias2, rtol=1e-9)
    np.testing.assert_allclose(descent.variance(times), peer.strong_variance, rtol=1e-9)
    np.testing.assert_allclose(40 * descent.risk(times, "in_sample"), peer.weak_risk, rtol=1e-9)


@pytest.mark.filterwarnings("ignore:No initial_value")
def test_the_discrepancy_rule_stops_where_early_stopping_py_does():
    from EarlyStopping import Landweber

    design = sgsim.Design.synthetic(40, 25, noise_variance=0.1)
    peer = Landweber(design.X.copy(), design.y.copy(), learning_rate=0.05 / 40)
    results = sgsim.Study(design, [e.GradientDescent(step_size=0.05)], steps=range(500)).run()
    stop = sgsim.analysis.optimal_time(results, rule="discrepancy")
    assert stop == peer.get_discrepancy_stop(40 * 0.1, 500) > 10


def test_the_figures_of_ali_kolter_and_tibshirani_2019():
    design, times = sgsim.Design.synthetic(500, 1000), np.geomspace(1e-3, 1e3, 2000)
    flow, ridge = e.GradientFlow().on(design).risk(times), e.Ridge().on(design).risk(times)
    assert (flow / ridge).max() == pytest.approx(1.2164, abs=2e-3)
    assert flow.min() / ridge.min() == pytest.approx(1.0036, abs=2e-3)


@pytest.mark.parametrize("seed", range(12))
def test_tuned_flows_stay_within_their_published_ratios_to_ridge(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(2, 40, size=2)
    prior, times = sgsim.Prior(10 ** rng.uniform(-1, 2)), np.geomspace(1e-4, 1e6, 5000)
    design = sgsim.Design.synthetic(n, p, decay=rng.uniform(0, 3), beta=prior, seed=seed)
    best = e.Ridge().on(design).risk(n * prior.strength / p)
    assert best <= e.Ridge().on(design).risk(times).min()
    assert 1 <= e.GradientFlow().on(design).risk(times).min() / best <= 1.0786
    assert 1 <= e.NesterovFlow().on(design).risk(times).min() / best <= 1.5991


def test_shuffled_sgd_matches_scikit_learn_in_distribution(tall):
    settings = {"penalty": None, "fit_intercept": False, "learning_rate": "constant", "tol": None}
    theirs = np.array(
        [
            linear_model.SGDRegressor(eta0=0.03, max_iter=3, random_state=seed, **settings)
            .fit(tall.X, tall.y)
            .coef_
            for seed in range(1500)
        ]
    )
    ours = e.ShuffledSGD(step_size=0.03, batch_size=1).on(tall).sample(0.03 * 90, 1500)
    assert_mean(ours - theirs, 0)
    centre = theirs.mean(axis=0)
    assert_mean((ours - centre) ** 2 - (theirs - centre) ** 2, 0)


@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_conjugate_gradient_passes_through_scipys_iterates(shape, request):
    design, iterates = request.getfixturevalue(shape), []
    S, gradient = design.X.T @ design.X / design.n, design.X.T @ design.y / design.n
    cg(S, gradient, rtol=0, maxiter=4, callback=lambda x: iterates.append(x.copy()))
    times = []
    for k in range(1, 5):
        Q = np.linalg.qr(np.array([np.linalg.matrix_power(S, j) @ gradient for j in range(k)]).T)[0]
        times.append(np.sum(1 / np.linalg.eigvalsh(Q.T @ S @ Q)))
    estimator = e.ConjugateGradient().on(design)
    np.testing.assert_allclose(estimator.path(times), iterates, rtol=1e-7)
    np.testing.assert_allclose(estimator.path(np.mean(times[:2])), np.mean(iterates[:2], axis=0))
    np.testing.assert_allclose(estimator.path(1e9), np.linalg.pinv(design.X) @ design.y)
    assert estimator.steps(np.array(times) * 0.999).tolist() == [1, 2, 3, 4]
