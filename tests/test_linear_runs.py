"""Sampled runs of linear methods, against their exact moments and their definitions."""

import itertools

import numpy as np
import pytest
import stepped
from methods import heavy_ball_class, oracle_for, random_design, random_rule
from support import assert_mean

import sgsim
from sgsim.averaging import EMA, Tail
from sgsim.estimators import SGD, AveragedSGD, MomentumSGD, ShuffledSGD
from sgsim.schedules import Cosine

RandomRule, random_coefficients = random_rule(np.random.default_rng(0), slots=3)


def nesterovs_momentum(k):
    return k / (k + 3)


@pytest.mark.parametrize("shape", ["tall", "wide"])
@pytest.mark.parametrize(
    ("estimator", "coefficients"),
    [
        (MomentumSGD(batch_size=2), stepped.heavy_ball(0.9)),
        (MomentumSGD(batch_size=2, nesterov=True, replace=False), stepped.nesterov(0.9)),
        (SGD(batch_size=5, average=Tail(0.5)), stepped.plain),
        (SGD(batch_size=1, average=EMA(0.8), probabilities="row_norms"), stepped.plain),
        (RandomRule(batch_size=2, weight_decay=0.5, schedule=Cosine(40, 5)), random_coefficients),
        (
            heavy_ball_class(nesterovs_momentum, "previous")(batch_size=4, step_size=2e-3),
            stepped.heavy_ball(nesterovs_momentum),
        ),
    ],
)
def test_runs_have_the_exact_mean_and_covariance(estimator, coefficients, shape):
    design = random_design(np.random.default_rng(1), shape)
    estimator, counts = estimator.on(design), [3, 40]
    mean, covariance = oracle_for(estimator, coefficients).moments(
        design.X, design.y[:, None], counts
    )
    runs = estimator.sample(steps=counts, runs=3000)
    gaps = runs - mean[..., 0]
    assert_mean(gaps, 0)
    assert_mean(gaps[..., None] * gaps[..., None, :], covariance)
    # The runs are enough to tell half of the variance from all of it.
    squares = np.sum(gaps**2, axis=-1)
    assert (squares.std(axis=0) / np.sqrt(len(runs)) < 0.05 * squares.mean(axis=0)).all()


@pytest.mark.parametrize(
    ("momentum", "nesterov", "decay"),
    list(itertools.product([0, 0.9, -0.4], [False, True], [0, 0.3])),
)
def test_a_full_batch_run_is_pytorchs_sgd(momentum, nesterov, decay, wide):
    theta, buffer, expected = np.zeros(wide.p), None, []
    for _ in range(30):
        grad = wide.X.T @ (wide.X @ theta - wide.y) / wide.n + decay * theta
        if momentum:
            buffer = grad if buffer is None else momentum * buffer + grad
            grad = grad + momentum * buffer if nesterov else buffer
        theta = theta - 0.05 * grad
        expected.append(theta)
    options = {"momentum": momentum, "nesterov": nesterov, "weight_decay": decay}
    estimator = MomentumSGD(step_size=0.05, batch_size=8, replace=False, **options).on(wide)
    np.testing.assert_allclose(estimator.path(steps=range(1, 31)), expected, atol=1e-12)
    errors = np.mean((np.array(expected) @ wide.X.T - wide.y) ** 2, axis=1)
    np.testing.assert_allclose(estimator.train_error(steps=range(1, 31)), errors)


@pytest.mark.parametrize("tenths", [1, 5, 7, 10])
@pytest.mark.parametrize("step", [1e-6, 0.04])
def test_a_tail_is_the_mean_of_the_same_runs_iterates(tenths, step, tall):
    options, counts = {"step_size": step, "batch_size": 30, "replace": False}, range(1, 31)
    iterates = SGD(**options).on(tall).path(steps=counts)
    expected = [iterates[(10 - tenths) * k // 10 : k].mean(axis=0) for k in counts]
    averaged = AveragedSGD(tail=tenths / 10, **options).on(tall)
    np.testing.assert_allclose(averaged.path(steps=counts), expected, rtol=1e-9)
    gains = averaged.filter(tall.spectrum.eigenvalues, step * np.array(counts)[:, None])
    np.testing.assert_allclose(gains * tall.least_squares @ tall.spectrum.V.T, expected, rtol=1e-9)


def test_row_norms_at_batch_1_is_randomized_kaczmarz():
    design = random_design(np.random.default_rng(2), "tall", 3)
    X, y, norms = design.X, design.y, np.sum(design.X**2, axis=1)
    estimator = SGD(batch_size=1, probabilities="row_norms", step_size=1 / norms.mean())
    before, after = estimator.on(design).sample(steps=[4, 5], runs=3000).swapaxes(0, 1)
    # Each step projects onto the solutions of one row, drawn in proportion to its squared norm.
    projections = before[:, None] + ((y - before @ X.T) / norms)[..., None] * X
    is_drawn = np.abs(projections - after[:, None]).max(axis=-1) < 1e-10
    assert (is_drawn.sum(axis=1) == 1).all()
    assert_mean(is_drawn, norms / norms.sum())


def test_shuffling_visits_each_row_once_an_epoch():
    design = sgsim.Design(np.eye(7), y=np.ones(7))
    estimator = ShuffledSGD(step_size=0.3, batch_size=3).on(design)
    # Six rows come in batches of three, and move by 0.3/3. The seventh comes alone.
    for run in estimator.sample(0.9, 20):
        np.testing.assert_allclose(np.sort(run), [0.1] * 6 + [0.3])
    assert estimator.epochs(np.array([0.9, 1.8])).tolist() == [1, 2]
    assert len(np.unique(estimator.sample(0.9, 200).argmax(axis=1))) == 7


def test_any_method_can_shuffle_and_each_epoch_has_a_new_order():
    design = sgsim.Design(np.eye(3), y=np.ones(3))
    estimator = MomentumSGD(momentum=0.5, step_size=0.1, batch_size=1, shuffle=True).on(design)
    ends = []
    for first, second in itertools.product(itertools.permutations(range(3)), repeat=2):
        beta = velocity = np.zeros(3)
        for row in first + second:
            velocity = 0.5 * velocity + design.X[row] * (beta[row] - 1)
            beta = beta - 0.1 * velocity
        ends.append(beta)
    is_order = np.abs(estimator.sample(epochs=2, runs=2000)[:, None] - ends).max(axis=-1) < 1e-12
    assert (is_order.sum(axis=1) == 1).all()
    assert_mean(is_order, 1 / 36)
    assert not estimator.is_exact
