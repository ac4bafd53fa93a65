"""The sampler of SGF and Euler SGF: its second moments without sampling error, and its noise."""

import numpy as np
import pytest
from support import assert_mean

import sgsim
from sgsim.estimators import SGD, SGF, EulerSGF
from sgsim.sampling import noise, normals


def unit_normals(self, rngs, kicks, centre):
    """The products of these sum to the covariance of real normals."""
    units = np.eye(kicks)
    return np.tile(units - centre * units.mean(axis=1, keepdims=True), (len(rngs), 1, 1))


class Balanced:
    """The real noise, but with kicks whose moments over the runs are exactly the expected ones.

    Kicks have mean 0, are uncorrelated with the step's earlier states, and have a covariance that
    depends only on the states' first two moments. So the runs keep those moments exactly.
    """

    def __init__(self, design, responses):
        real = noise.gradient_noise(design, responses)
        self.fits, self.width, self.scale = real.fits, real.width, real.scale
        self.probe = noise.gradient_noise(design, responses.repeat(real.width, axis=0))
        self.units = np.vstack(real.draw(slice(None), responses, real.width))
        self.earlier = np.zeros_like(real.fits)

    def draw(self, runs, rngs, kicks):
        return np.empty((len(rngs), kicks, self.width))

    def kick(self, runs, states, draws):
        kicks = self.probe.kick(slice(None), states.repeat(self.width, axis=0), self.units)
        variances, axes = np.linalg.eigh(kicks.T @ kicks)
        taken = np.column_stack([np.ones(len(states)), states, self.earlier])
        free = np.linalg.qr(taken, mode="complete").Q[:, taken.shape[1] :]
        self.earlier = states.copy()
        return free * np.sqrt(variances.clip(0)) @ axes.T


@pytest.fixture
def assert_variance(monkeypatch):
    """Heavy tails hide 2% from any quick simulation, so run the sampler on balanced noise."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # all runs in one block
    monkeypatch.setattr(noise.Noise, "_normals", unit_normals)
    monkeypatch.setattr("sgsim.sampling.diffusion.gradient_noise", Balanced)

    def check(estimator, times, rtol):
        design = estimator.design
        runs = estimator.sample(times, 3 * design.rank + 1)
        gaps = runs - runs.mean(axis=0)
        for metric in map(design.metric, design.metrics):
            exact = estimator.exact_conditional_variance(times, metric)
            np.testing.assert_allclose(metric.inner(gaps, gaps).mean(axis=0), exact, rtol=rtol)

    return check


@pytest.mark.parametrize(
    ("n", "p", "correlation"), [(30, 5, 0), (40, 7, 0.6), (10, 15, 0.3), (9, 1, 0)]
)
@pytest.mark.parametrize(
    ("fraction", "batch_size"), [(0.5, 1), (0.1, 1), (0.5, 32), (0.01, 32), (0.02, 1), (1e-4, 1)]
)
def test_sgf_runs_are_within_two_percent(n, p, correlation, fraction, batch_size, assert_variance):
    design = sgsim.Design.synthetic(n, p, correlation=correlation)
    step = fraction * SGD(batch_size=batch_size).on(design).max_step_size
    s = design.eigenvalues
    times = np.geomspace(0.1 / s[0], (5 if p > n else 30) / s[-1], 6)
    assert_variance(SGF(step_size=step, batch_size=batch_size).on(design), times, rtol=0.02)


@pytest.mark.parametrize("tall_rows", [1, np.inf])
@pytest.mark.parametrize("noise_variance", [0, 1])
@pytest.mark.parametrize("distribution", ["student_t", "bernoulli"])
def test_both_forms_of_noise_give_euler_its_exact_variance(
    tall_rows, noise_variance, distribution, assert_variance, monkeypatch
):
    monkeypatch.setattr(noise, "_TALL_ROWS", tall_rows)
    monkeypatch.setattr(noise, "_PRODUCTS_AT_ONCE", 100)
    design = sgsim.Design.synthetic(
        40, 3, decay=2, distribution=distribution, noise_variance=noise_variance
    )
    euler = EulerSGF(batch_size=1).on(design)
    assert_variance(euler, euler.step * np.array([1.0, 4, 30]), rtol=1e-5)


@pytest.mark.parametrize("noise_variance", [0, 1])
def test_a_tall_designs_run_depends_on_its_own_seed_and_response_alone(noise_variance):
    design = sgsim.Design.synthetic(10_000, 3, noise_variance=noise_variance)
    euler = EulerSGF().on(design)
    times, responses = euler.step * np.array([2.0, 50]), np.array([design.y, design.y**2])

    def runs(numbers, times):
        rngs = [np.random.default_rng(number) for number in numbers]
        return euler.trajectories(times, responses[numbers], rngs)

    together = runs([0, 1], times)
    for number in (0, 1):
        np.testing.assert_allclose(runs([number], times[1:])[0], together[number, 1:], rtol=1e-9)
    gaps = np.diff(euler.sample(times, 200).reshape(100, 2, 2, 3), axis=1)[:, 0]
    exact = euler.exact_conditional_variance(times, design.metric("estimation"))
    assert_mean(np.sum(gaps**2, axis=-1) / 2, exact)


@pytest.mark.parametrize("centre", [False, True])
def test_compiled_normals_are_numpys(centre):
    drawn, expected = np.empty((7, 900)), np.random.default_rng(1).standard_normal((7, 900))
    normals.fill(np.random.default_rng(1), drawn, centre)
    means = expected.mean(axis=1, keepdims=True) if centre else 0
    np.testing.assert_allclose(drawn, expected - means, atol=1e-14)
