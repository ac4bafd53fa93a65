"""The oracle against every batch sequence of a tiny problem, and against an ODE solver."""

import itertools

import numpy as np
import oracle
import pytest
from scipy.integrate import solve_ivp

X = np.array([[1.0, 0], [0, 2], [1, 1]])
Y, BETA = np.array([0.5, -1, 2]), np.array([1.0, -1])


@pytest.mark.parametrize("replace", [True, False])
def test_errors_match_enumeration(replace):
    test = np.array([[1.0, 3], [-2, 1]]), np.array([1.0, 0])
    ends = oracle.enumerate_sgd(X, Y, 0.3, 2, replace, steps=3)
    expected = [np.mean((y - ends @ rows.T) ** 2) for rows, y in [(X, Y), test]]
    q = oracle.batch_factor(3, 2, replace)
    found = oracle.errors(X, Y, [(X, Y), test], [0.9], 0.3, q, True)
    np.testing.assert_allclose(np.ravel(found), expected, rtol=1e-12)


@pytest.mark.parametrize("replace", [True, False])
@pytest.mark.parametrize("X", [X, X.T], ids=["tall", "wide"])
def test_risk_matches_enumeration(X, replace):
    # Risks are quadratic in the noise, so noise of ±σ has the Gaussian's expectations.
    (n, p), batch = X.shape, len(X) - 1
    beta, W = np.linspace(1, -2, p), np.eye(p) + 0.3
    noises = 0.5 * np.array(list(itertools.product([-1, 1], repeat=n)))
    ends = np.array([oracle.enumerate_sgd(X, X @ beta + e, 0.3, batch, replace, 3) for e in noises])

    def size(gaps):
        return np.mean(np.sum(gaps @ W * gaps, axis=-1))

    q = oracle.batch_factor(n, batch, replace)
    found = oracle.risk_parts(X, np.outer(beta, beta), 0.25, {"w": W}, [0.9], 0.3, q, True)["w"]
    mean = ends.mean(axis=(0, 1))
    assert found["bias"] == pytest.approx([size(mean - beta)], rel=1e-12)
    assert found["variance"] == pytest.approx([size(ends - mean)], rel=1e-12)
    within = size(ends - ends.mean(axis=1, keepdims=True))
    assert found["algorithmic_variance"] == pytest.approx([within], rel=1e-12)


def test_flow_matches_the_moment_equations():
    S, c = X.T @ X / 3, 0.15

    def derivative(_, state):
        mean, C = state[:2], state[2:].reshape(2, 2)
        residual = Y - X @ mean
        gradient, squares = X.T @ residual / 3, residual**2 + np.diag(X @ C @ X.T)
        Q = c * (X.T * squares @ X / 3 - np.outer(gradient, gradient) - S @ C @ S)
        return np.append(gradient, Q - S @ C - C @ S)

    end = solve_ivp(derivative, (0, 2), np.zeros(6), rtol=1e-11, atol=1e-13).y[:, -1]
    expected = np.mean((Y - X @ end[:2]) ** 2) + np.vdot(S, end[2:])
    assert oracle.errors(X, Y, [(X, Y)], [2], 0.3, 0.5, False)[0] == pytest.approx([expected], 1e-9)
