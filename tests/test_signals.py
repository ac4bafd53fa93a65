"""Uneven priors, and starts other than 0, on designs."""

import numpy as np
import oracle
import pytest
import stepped

import sgsim
from sgsim import Design, Prior
from sgsim import estimators as e


def problem(n, p):
    rng = np.random.default_rng(n)
    X = rng.standard_normal((n, p)) * np.arange(1, p + 1) ** -0.7
    return X, rng.uniform(size=p) ** 4, rng.standard_normal(p), np.cov(rng.random((p, 2 * p)))


@pytest.mark.parametrize(("n", "p"), [(20, 6), (6, 10), (50, 32)])
@pytest.mark.parametrize("momentum", [0, 0.9])
def test_risk_under_an_uneven_prior_and_a_start(n, p, momentum):
    X, variances, start, covariance = problem(n, p)
    design = Design(X, beta=Prior(3, variances), start=start, covariance=covariance)
    bound = (e.MomentumSGD(batch_size=2) if momentum else e.SGD(batch_size=2)).on(design)
    method = stepped.Method(stepped.heavy_ball(momentum), bound.step, 0.5)
    signal = np.column_stack([np.diag(np.sqrt(3 * variances / variances.sum())), -start])
    weights = {"estimation": np.eye(p), "in_sample": X.T @ X / n, "prediction": covariance}
    counts = [0, 3, 40, 400]
    true = stepped.risk_parts(method.moments, X, signal, np.eye(n), weights, counts)
    for (quantity, metric), curve in true.items():
        ours = getattr(bound, quantity)(steps=counts, metric=metric)
        assert (np.abs(ours - curve) <= 1e-6 * np.maximum.accumulate(curve)).all()


def test_the_flow_under_an_uneven_prior():
    X, variances, _, covariance = problem(12, 5)
    flow = e.SGF(batch_size=1).on(Design(X, beta=Prior(3, variances), covariance=covariance))
    second, times = np.diag(3 * variances / variances.sum()), np.geomspace(0.01, 1e3, 6)
    true = oracle.risk_parts(X, second, 1, {"W": covariance}, times, flow.step, 1, False)["W"]
    for quantity, curve in true.items():
        ours = getattr(flow, quantity)(times, "prediction")
        assert (np.abs(ours - curve) <= 1e-6 * np.maximum.accumulate(curve)).all()


def test_gradient_flow_can_beat_ridge_under_an_uneven_prior():
    index = np.arange(1, 41)
    design = Design.synthetic(200, 40, decay=1, beta=Prior(1, index**-3.0))
    times = np.geomspace(0.1, 100, 100)
    flow, ridge = (cls().on(design).risk(times).min() for cls in (e.GradientFlow, e.Ridge))
    assert flow < 0.9 * ridge


def test_signals_are_drawn_from_the_uneven_prior():
    design, rng = Design(np.eye(3), beta=Prior(6, [1, 0, 2])), np.random.default_rng(0)
    squares = np.array([design.draw(rng)[0] for _ in range(4000)]) ** 2
    assert (np.abs(squares.mean(axis=0) - [2, 0, 4]) <= 4 * squares.std(axis=0) / 63).all()


def test_the_noise_is_fitted_under_the_uneven_prior_that_was_given():
    X, variances, y, _ = problem(9, 9)
    fitted = Design(X, y=y, beta=Prior(3, variances)).noise_variance
    gram = (X * 3 * variances / variances.sum()) @ X.T

    def deviance(noise):
        whole = gram + noise * np.eye(9)
        return np.linalg.slogdet(whole)[1] + y @ np.linalg.solve(whole, y)

    assert deviance(fitted) < min(deviance(0.999 * fitted), deviance(1.001 * fitted))


@pytest.mark.parametrize("name", sorted(sgsim.estimators.__all__))
@pytest.mark.parametrize("is_fitted", [False, True])
def test_a_start_shifts_the_problem(name, is_fitted):
    X, beta, start, _ = problem(16, 5)
    y = X @ beta + np.random.default_rng(1).standard_normal(16)

    def bound(shift, **start):
        left = y - X @ shift
        signal = None if is_fitted else beta - shift
        rows = {"y": left[:12], "X_test": X[12:], "y_test": left[12:]}
        return getattr(e, name)(runs=8).on(Design(X[:12], beta=signal, **rows, **start))

    started, shifted, times = bound(0 * start, start=start), bound(start), [0, 0.3, 2]
    np.testing.assert_allclose(started.path(times), shifted.path(times) + start, atol=1e-9)
    for quantity in ("bias", "risk", "train_error", "test_error"):
        ours, theirs = getattr(started, quantity)(times), getattr(shifted, quantity)(times)
        np.testing.assert_allclose(ours, theirs, rtol=1e-5)


def test_a_start_and_a_prior_change_the_fingerprint():
    settings = [{}, {"start": [1, 0]}, {"beta": Prior(1, [1, 2])}, {"beta": Prior(1, [2, 1])}]
    assert len({Design(np.eye(2), **setting).fingerprint for setting in settings}) == 4


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Prior(1, [1, -2]), "variances has the negative value -2"),
        (lambda: Prior(1, [0, 0]), "variances .* not all zero"),
        (lambda: Prior(1, [1, np.inf]), "variances must be finite"),
        (lambda: Design(np.eye(2), beta=Prior(1, [1, 2, 3])), "variances has shape"),
        (lambda: Design.synthetic(5, 2, start=[1, 2, 3]), "start has shape"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.filterwarnings("error")
def test_a_distant_start_is_not_taken_for_divergence():
    design = Design.synthetic(30, 3, start=[1e5, 0, 0])
    curve = e.SGD(schedule=[1.0] * 50).on(design).train_error(steps=[0, 10, 50])
    assert curve[0] > curve[-1] > 1e6 * np.mean(design.y**2)
