"""Least squares in the data's own units, held-out rows, and the fitted prior."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from sklearn.datasets import load_diabetes

import sgsim
from sgsim.estimators import GradientFlow, Ridge


def least_squares(design, estimator=None):
    coef, intercept = design.original_units((estimator or Ridge()).on(design).path(np.inf))
    return np.append(intercept, coef)


def exact_least_squares(X, y):
    """Solve the normal equations, with an intercept, in rational arithmetic."""
    rows = np.vectorize(Fraction)(np.column_stack([np.ones(len(y)), X, y]))
    system = rows[:, :-1].T @ rows
    for i in range(len(system)):
        pivot = system[i] / system[i, i]
        system -= np.outer(system[:, i], pivot)
        system[i] = pivot
    return system[:, -1].astype(float)


@pytest.mark.parametrize("estimator", [Ridge(), GradientFlow()])
def test_diabetes_in_its_own_units(estimator):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    found = least_squares(sgsim.Design.from_data(X, y), estimator)
    np.testing.assert_allclose(found, exact_least_squares(X, y), rtol=1e-11)


def test_an_exact_quintic_has_nine_digits_in_any_row_order():
    rng = np.random.default_rng(0)
    for _ in range(50):
        X = rng.permutation(21)[:, None] ** np.arange(1.0, 6)
        found = least_squares(sgsim.Design.from_data(X, 1 + X.sum(axis=1)))
        np.testing.assert_allclose(found, 1, rtol=1e-9)


def test_collinear_series_with_large_offsets_have_nine_digits():
    rng = np.random.default_rng(1)
    trend = np.arange(16.0)[:, None]
    X = [1950, 3e5, 1e5, 100] + trend * [1, 2e4, 1e3, 2] + rng.normal(0, [0, 300, 20, 0.1], (16, 4))
    y = X @ [1800, -0.04, 0.3, 15] + rng.normal(0, 5, 16)
    found = least_squares(sgsim.Design.from_data(X, y))
    np.testing.assert_allclose(found, exact_least_squares(X, y), rtol=1e-9)


def test_a_polynomial_of_degree_ten_keeps_its_rank_and_six_digits():
    rng = np.random.default_rng(2)
    x = rng.uniform(-9, -3, 80)
    X, y = x[:, None] ** np.arange(1, 11), np.tanh(2 * (x + 6)) + rng.normal(0, 0.01, 80)
    design = sgsim.Design.from_data(X, y)
    assert design.rank == 10
    np.testing.assert_allclose(least_squares(design), exact_least_squares(X, y), rtol=1e-6)


def test_wide_data_give_the_minimum_norm_fit():
    rng = np.random.default_rng(3)
    X, y = 50 + rng.standard_normal((20, 60)).cumsum(axis=1), rng.standard_normal(20)
    design = sgsim.Design.from_data(X, y, standardize=False)
    expected = np.linalg.pinv(X - X.mean(axis=0), rcond=1e-10) @ (y - y.mean())
    assert design.rank == 19
    np.testing.assert_allclose(least_squares(design)[1:], expected, atol=1e-11)


def test_a_constant_column_is_idle_and_a_tiny_one_is_not():
    rng = np.random.default_rng(4)
    x, z = rng.standard_normal((2, 30))
    design = sgsim.Design.from_data(np.column_stack([x, np.full(30, 0.1), 1e-20 * z]), 1 + x + z)
    assert design.rank == 2
    np.testing.assert_allclose(least_squares(design), [1, 1, 0, 1e20], rtol=1e-12, atol=1e-12)


def test_held_out_rows_affect_neither_scaling_nor_the_prior():
    rng = np.random.default_rng(5)
    X = rng.normal(3, 2, (60, 4))
    y = X @ rng.standard_normal(4) + rng.standard_normal(60)
    first = sgsim.Design.from_data(X, y, test_fraction=0.25)
    _, mean = first.original_units(np.zeros(4))
    test = np.isclose(y[:, None], first.y_test + mean, rtol=1e-12).any(axis=1)
    assert test.sum() == 15
    alone = sgsim.Design.from_data(X[~test], y[~test])
    X[test], y[test] = 1e6 * X[test], -1e6
    spoilt = sgsim.Design.from_data(X, y, test_fraction=0.25)
    assert not np.allclose(spoilt.X_test, first.X_test)
    for other in (alone, spoilt):
        np.testing.assert_array_equal(other.X, first.X)
        np.testing.assert_array_equal(other.y, first.y)
        np.testing.assert_array_equal(least_squares(other), least_squares(first))
        assert (other.beta, other.noise_variance) == (first.beta, first.noise_variance)


def from_prior(n, p, strength, noise, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    y = 3 + X @ rng.normal(0, np.sqrt(strength / p), p) + rng.normal(0, np.sqrt(noise), n)
    return sgsim.Design.from_data(X, y)


def test_the_median_fitted_prior_is_near_the_truth():
    designs = [from_prior(500, 100, 2.0, 0.5, seed) for seed in range(40)]
    medians = np.median([(d.beta.strength, d.noise_variance) for d in designs], axis=0)
    np.testing.assert_allclose(medians, [2.0, 0.5], rtol=0.1)


@pytest.mark.parametrize(("n", "p"), [(40, 10), (60, 90)])
def test_the_fitted_prior_maximises_the_dense_likelihood(n, p):
    design = from_prior(n, p, 1.0, 1.0, seed=1)
    contrasts = np.linalg.svd(np.ones((1, n)))[2][1:]
    X, y = contrasts @ design.X, contrasts @ design.y

    def deviance(logs):
        strength, noise = np.exp(logs)
        return -multivariate_normal.logpdf(y, cov=strength / p * X @ X.T + noise * np.eye(n - 1))

    best = minimize(deviance, [0, 0], method="Nelder-Mead", options={"xatol": 1e-6})
    found = design.beta.strength, design.noise_variance
    np.testing.assert_allclose(found, np.exp(best.x), rtol=1e-4)
