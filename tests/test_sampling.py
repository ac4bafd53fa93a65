"""Sample paths against the exact moments."""

import numpy as np
import oracle
import pytest
from scipy.stats import chisquare
from support import assert_mean

import sgsim
from sgsim import estimators as e

TIMES = np.array([0.1, 0.6, 2.5])
EXACT = [e.SGD, e.SGF, e.ConstantCovarianceSGF, e.EulerSGF, e.Langevin]
STEPPED = [e.SGD, e.EulerSGF, e.MomentumSGD, e.AveragedSGD, e.ShuffledSGD]


def mean_path(estimator, times):
    descent = e.GradientDescent(step_size=estimator.step_size)
    return (
        (descent if isinstance(estimator, e.SGD | e.EulerSGF) else e.GradientFlow())
        .on(estimator.design)
        .path(times)
    )


@pytest.mark.parametrize("cls", EXACT)
@pytest.mark.parametrize("shape", ["tall", "wide"])
@pytest.mark.parametrize("replace", [True, False])
def test_samples_have_the_exact_moments(cls, shape, replace, request):
    design = request.getfixturevalue(shape)
    estimator = cls(step_size=0.04, batch_size=5, replace=replace).on(design)
    paths, mean = estimator.sample(TIMES, 3000), mean_path(estimator, TIMES)
    assert_mean(paths, mean)
    for metric in map(design.metric, design.metrics):
        spread = np.sum(metric.apply(paths - mean) * (paths - mean), axis=-1)
        assert_mean(spread, estimator.exact_conditional_variance(TIMES, metric))
    assert_mean(np.mean((design.y - paths @ design.X.T) ** 2, -1), estimator.train_error(TIMES))


@pytest.mark.parametrize("cls", [e.SGD, e.EulerSGF, e.SGF])
def test_the_whole_covariance_matches_the_oracle(cls, tall):
    """For Euler SGF this is the paper's Lemma 1: it has SGD's mean and covariance."""
    estimator = cls(step_size=0.05, batch_size=2).on(tall)
    b = np.linalg.lstsq(tall.X, tall.y)[0]
    residual = tall.y - tall.X @ b
    dense = oracle.Oracle(
        tall.X, 0.05, 0.5, cls is not e.SGF, np.outer(b, b), residual**2, b, residual
    )
    gaps = (
        estimator.sample(TIMES, 6000) - oracle.shrinkage(tall.X, TIMES, 0.05, cls is not e.SGF) @ b
    )
    assert_mean(gaps, 0)
    assert_mean(gaps[..., None] * gaps[..., None, :], dense.covariances(TIMES))


def test_sgf_samples_keep_the_exact_variance_under_strong_noise(tall):
    limit = e.SGD(batch_size=1).on(tall).max_step_size
    sgf = e.SGF(step_size=limit / 2, batch_size=1).on(tall)
    times = np.linspace(20, 50, 31)
    gaps = sgf.sample(times, 1000) - mean_path(sgf, times)
    exact = sgf.exact_conditional_variance(times, tall.metric("estimation"))
    assert_mean(np.mean(np.sum(gaps**2, axis=-1) / exact, axis=1), 1, sigmas=3)


def test_sgf_gets_correlations_right_after_long_steps():
    """Directions of very different speeds share noise, and the sampler's steps resolve neither."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((20, 2)) * [1, 0.2]
    y = 5 * rng.standard_normal(20) * (X[:, 0] * X[:, 1] > 0)
    sgf = e.SGF(step_size=1e-4).on(sgsim.Design(X, y=y))
    b = np.linalg.lstsq(X, y)[0]
    dense = oracle.Oracle(X, 1e-4, 1 / 32, False, np.outer(b, b), (y - X @ b) ** 2, b, y - X @ b)
    gaps = sgf.sample(1e4, 8000) - b
    assert_mean(gaps[:, None] * gaps[..., None], dense.covariances([1e4])[0])


@pytest.mark.parametrize("replace", [True, False])
@pytest.mark.parametrize("X", [[[1, 0], [0, 2], [1, 1]], [[1, 0, 1], [0, 2, 1], [1, 1, 3]]])
def test_sgd_runs_are_real_batch_sequences_equally_often(X, replace):
    design = sgsim.Design(X, y=[0.5, -1, 2])
    ends = oracle.enumerate_sgd(design.X, design.y, 0.1, 2, replace, steps=2)
    distinct, ways = np.unique(ends.round(10), axis=0, return_counts=True)
    runs = e.SGD(step_size=0.1, batch_size=2, replace=replace).on(design).sample(0.2, 4000)
    distances = np.linalg.norm(runs[:, None] - distinct, axis=-1)
    assert distances.min(axis=1).max() < 1e-9
    counts = np.bincount(distances.argmin(axis=1), minlength=len(distinct))
    assert chisquare(counts, 4000 * ways / ways.sum()).pvalue > 1e-4


@pytest.mark.parametrize("cls", dict.fromkeys(EXACT + STEPPED))
def test_a_run_depends_on_its_seeds_and_number_alone(cls, wide):
    estimator = cls(batch_size=3).on(wide)
    many = estimator.sample(TIMES, 40)
    np.testing.assert_allclose(estimator.sample(TIMES, 3), many[:3], atol=1e-12)
    np.testing.assert_allclose(cls(batch_size=3).on(wide).path(TIMES), many[0], atol=1e-12)
    assert not np.allclose(many[0], many[1])
    assert not np.allclose(cls(batch_size=3, seed=1).on(wide).path(TIMES), many[0])


def test_a_run_is_the_same_whether_carried_as_coefficients_or_as_weights_of_rows(monkeypatch):
    """The design is square and ill-conditioned, which is where the weights grow most."""
    design = sgsim.Design.synthetic(41, 41, decay=4)
    assert design.eigenvalues[0] > 1e8 * design.eigenvalues[-1]
    for estimator in (e.SGD(batch_size=6), e.MomentumSGD(weight_decay=1e-6, shuffle=True)):
        dual = estimator.on(design).sample(steps=[3, 20_000], runs=2)
        with monkeypatch.context() as patch:
            patch.setattr("sgsim.sampling.descent._MOST_GROWTH", 0)
            primal = estimator.on(design).sample(steps=[3, 20_000], runs=2)
        assert 0 < np.abs(dual - primal).max() < 1e-10 * np.abs(primal).max()


def test_a_full_batch_run_on_padded_rows_is_gradient_descent():
    design = sgsim.Design.synthetic(40, 13)
    assert design.spectrum.padded_rows.shape == (40, 16)
    path = e.SGD(batch_size=40, replace=False).on(design).path(TIMES)
    np.testing.assert_allclose(path, e.GradientDescent().on(design).path(TIMES), atol=1e-13)


@pytest.mark.parametrize("cls", STEPPED)
def test_a_stepped_run_is_the_same_at_whichever_times(cls, tall, monkeypatch):
    estimator = cls(batch_size=4).on(tall)
    dense = estimator.path(np.linspace(0, 3, 31))
    monkeypatch.setattr("sgsim.sampling.descent._WORK_PER_CALL", 1000)
    np.testing.assert_allclose(estimator.path([3, 1]), dense[[30, 10]], atol=1e-12)


@pytest.mark.parametrize("cls", [e.SGD, e.EulerSGF, e.AveragedSGD, e.MomentumSGD])
def test_a_diverging_run_ends_in_inf_not_nan(cls, tall):
    with pytest.warns(sgsim.UnstableStepWarning):
        path = cls(step_size=5, batch_size=1).on(tall).path([0, 1e5])
    assert not path[0].any()
    assert np.isinf(path[1]).all()


@pytest.mark.parametrize("cls", [e.SGD, e.SGF, e.EulerSGF])
def test_endless_simulations_are_refused(cls, tall):
    with pytest.raises(ValueError, match="cannot be simulated to t=inf"):
        cls().on(tall).path([1, np.inf])
    with pytest.raises(ValueError, match="past the limit of 1e"):
        cls(batch_size=1).on(tall).path(1e12)
    with pytest.raises(ValueError, match="reduce runs"):
        cls().on(tall).sample(1, 10**10)
