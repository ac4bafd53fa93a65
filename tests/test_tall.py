"""The solver for many rows of few features, against dense moments that share no code with it."""

import numpy as np
import oracle
import pytest

import sgsim
from sgsim.estimators import SGD, SGF
from sgsim.moments import tall


@pytest.fixture(scope="module")
def design():
    rng = np.random.default_rng(0)
    X = rng.standard_t(4, (1100, 4)) * [1, 0.3, 0.1, 1e-3]
    y = X @ [1, -2, 5, 100] + rng.standard_normal(1100) * (0.2 + np.abs(X[:, 0]))
    beta = np.array([1.0, 2, 3, 4])
    return sgsim.Design(X[:1050], y=y[:1050], X_test=X[1050:], y_test=y[1050:], beta=beta)


@pytest.mark.parametrize("cls", [SGD, SGF])
def test_errors_and_variance_match_the_oracle(design, cls, monkeypatch):
    monkeypatch.delattr("sgsim.moments.solver.find_modes")
    step = 0.8 * cls(batch_size=3).on(design).max_step_size
    estimator, times = cls(step_size=step, batch_size=3).on(design), np.geomspace(0.5, 1e7, 8)
    setting = times, step, 1 / 3, cls is SGD
    (expected,) = oracle.errors(design.X, design.y, [(design.X_test, design.y_test)], *setting)
    np.testing.assert_allclose(estimator.test_error(times), expected, rtol=1e-6)
    signal, weights = np.outer(design.beta, design.beta), {"estimation": np.eye(4)}
    parts = oracle.risk_parts(design.X, signal, design.noise_variance, weights, *setting)
    expected = parts["estimation"]["algorithmic_variance"]
    np.testing.assert_allclose(estimator.algorithmic_variance(times), expected, rtol=1e-6)


@pytest.mark.parametrize("cls", [SGD, SGF])
def test_the_limit_is_that_of_the_general_solver(design, cls, monkeypatch):
    limit = cls(batch_size=3).on(design).max_step_size
    monkeypatch.setattr(tall, "_MOST_RANK", 0)
    assert limit == pytest.approx(cls(batch_size=3).on(design).max_step_size, rel=1e-8)
