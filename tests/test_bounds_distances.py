"""The distance to ridge, and Lemma 3's distance between the two diffusions."""

import attrs
import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose

import sgsim
from sgsim import bounds
from sgsim.estimators import SGD, SGF, GradientDescent, GradientFlow, Ridge

X = np.array([[1.0, 0], [0, 2], [1, 1]])
SMALL = sgsim.Design(X, beta=[1, -1], noise_variance=0.25)


@pytest.mark.parametrize("metric", ["estimation", "in_sample", "prediction"])
@pytest.mark.parametrize(("n", "p", "prior"), [(9, 3, False), (3, 5, False), (3, 5, True)])
@pytest.mark.parametrize("kind", [SGD, SGF])
def test_distance_to_ridge_matches_dense_matrices(kind, n, p, prior, metric):
    rng = np.random.default_rng(0)
    X, beta, covariance = rng.normal(size=(n, p)), rng.normal(size=p), rng.uniform(1, 3, p)
    design = sgsim.Design(X, beta=sgsim.Prior(2) if prior else beta, covariance=covariance)
    B, S = 2 / p * np.eye(p) if prior else np.outer(beta, beta), X.T @ X / n
    W = {"estimation": np.eye(p), "in_sample": S, "prediction": np.diag(covariance)}[metric]
    times, discrete, inverse = [3.0, 0.1, 40.0], kind is SGD, np.linalg.pinv(X)
    ridge = np.array([np.linalg.solve(S + np.eye(p) / t, S) for t in times])
    gap = oracle.shrinkage(X, times, 0.05, discrete) - ridge
    expected = np.einsum("ab,tab->t", W, gap @ (B + inverse @ inverse.T) @ gap.mT)
    parts = oracle.risk_parts(X, B, 1.0, {metric: W}, times, 0.05, 1 / 2, discrete)[metric]
    found = bounds.distance_to_ridge(kind(step_size=0.05, batch_size=2).on(design), times, metric)
    assert_allclose(found, expected + parts["algorithmic_variance"], rtol=1e-6)


def test_distance_to_ridge_matches_every_sequence_of_batches():
    design = sgsim.Design(X, beta=[1, -1], noise_variance=0)
    ends = oracle.enumerate_sgd(X, design.y, 0.3, 2, True, 3)
    ridge = np.linalg.solve(X.T @ X / 3 + np.eye(2) / 0.9, X.T @ design.y / 3)
    found = bounds.distance_to_ridge(SGD(step_size=0.3, batch_size=2).on(design), 0.9)
    assert found.shape == ()
    assert found == pytest.approx(np.mean(np.sum((ends - ridge) ** 2, axis=1)))


def test_distance_to_ridge_at_the_ends_and_in_theorem_4():
    times = [0, 0.3, 5, np.inf]
    assert not bounds.distance_to_ridge(Ridge().on(SMALL), times).any()
    exact = bounds.evaluate(SMALL, times, step_size=0.3, batch_size=2).exact
    for estimator in GradientFlow(), SGF(step_size=0.3, batch_size=2):
        found = bounds.distance_to_ridge(estimator.on(SMALL), times)
        assert_allclose(found, exact.sel(bound=f"{estimator.name}_distance_to_ridge"), rtol=1e-10)
    assert_allclose(found[[0, -1]], [0, 0.0121006], rtol=1e-5)


def test_distance_to_ridge_of_a_diverging_estimator_is_inf():
    with pytest.warns(sgsim.UnstableStepWarning) as caught:
        found = bounds.distance_to_ridge(GradientDescent(step_size=5).on(SMALL), [10, 1e5, np.inf])
    assert len(caught) == 1
    assert np.isinf(found).tolist() == [False, True, True]


@attrs.frozen(kw_only=True)
class Halved(sgsim.SpectralEstimator):
    name = "halved"

    def filter(self, s, t):
        return s * t / (1 + s * t) / 2


@attrs.frozen(kw_only=True)
class Still(sgsim.Estimator):
    name = "still"

    def trajectory(self, times, y, rng):
        return np.zeros((len(times), self.design.p))


def test_distance_to_ridge_takes_any_filter_and_refuses_the_rest():
    design = sgsim.Design([[1.0], [1.0]], beta=[3], noise_variance=2)  # s = 1, and E b² = 10
    assert bounds.distance_to_ridge(Halved().on(design), 1) == pytest.approx(10 / 16)
    with pytest.raises(ValueError, match="no value at t=inf"):
        bounds.distance_to_ridge(Halved().on(design), [1, np.inf])
    with pytest.raises(ValueError, match="Still has no filter"):
        bounds.distance_to_ridge(Still().on(design), 1)
    with pytest.raises(ValueError, match=r"call \.on\(design\)"):
        bounds.distance_to_ridge(SGD(), 1)


@attrs.frozen(kw_only=True)
class Jittered(sgsim.StochasticEstimator):
    name = "jittered"

    def filter(self, s, t):
        return Ridge().filter(s, t)

    def trajectory(self, times, y, rng):
        return Ridge().on(self.design).trajectory(times, y, rng) + rng.normal(size=self.design.p)


def test_distance_to_ridge_says_when_a_part_is_simulated():
    with pytest.warns(UserWarning, match="Monte Carlo estimate from 400 runs"):
        found = bounds.distance_to_ridge(Jittered(runs=400).on(SMALL), 1)
    assert abs(found - 2) < 4 * 2 / np.sqrt(400)  # a χ² with two degrees of freedom


def coupled_euler(design, noise, stop, steps, runs):
    """Step both processes with one Brownian motion. Return their gaps, and the bound's integral."""
    X, y, n, h = design.X, design.y, design.n, stop / steps
    rng = np.random.default_rng(0)

    def root(M):  # the symmetric square root of 2×2 matrices
        d = np.sqrt(np.maximum(np.linalg.det(M), 0))[..., None, None]
        return (M + d * np.eye(2)) / np.sqrt(M[..., :1, :1] + M[..., 1:, 1:] + 2 * d)

    varying, constant, integral = np.zeros((runs, 2)), np.zeros((runs, 2)), np.zeros(runs)
    for _ in range(steps):
        residuals, dW = y - varying @ X.T, np.sqrt(noise * h) * rng.standard_normal((runs, 2))
        grad = residuals @ X / n
        Q = np.einsum("ki,ia,ib->kab", residuals**2, X, X) / n - grad[:, None] * grad[..., None]
        integral += h * (np.abs(residuals**2 - 1) @ (X**2).sum(1) / n + (grad**2).sum(1))
        varying = varying + h * grad + np.einsum("kab,kb->ka", root(Q), dW)
        constant = constant + h * (y - constant @ X.T) @ X / n + dW @ root(X.T @ X / n)
    return varying - constant, noise * integral


def test_lemma_3_matches_two_paths_driven_by_one_brownian_motion():
    runs, S = 3000, X.T @ X / 3
    gaps, integrals = coupled_euler(SMALL, 0.3 / 2, 1.5, 500, runs)
    for metric, W in ("estimation", np.eye(2)), ("in_sample", S):
        found = bounds.distance_to_constant_covariance(
            SMALL, 1.5, step_size=0.3, batch_size=2, metric=metric, runs=500
        ).squeeze()
        squares = np.einsum("ka,ab,kb->k", gaps, W, gaps)
        for name, samples in ("exact", squares), ("value", np.linalg.norm(W, 2) * integrals):
            error = np.hypot(found[f"{name}_stderr"], samples.std() / np.sqrt(runs))
            assert abs(found[name] - samples.mean()) < 4 * error
            assert error < 0.04 * samples.mean()


def test_lemma_3_where_sgf_never_moves_is_the_ornstein_uhlenbeck_variance():
    design, t = sgsim.Design(X, y=np.zeros(3)), np.array([0, 1e-3, 1, 50])
    found = bounds.distance_to_constant_covariance(design, t, step_size=0.2, batch_size=2, runs=2)
    rises = -np.expm1(-2 * t[:, None] * np.linalg.eigvalsh(X.T @ X / 3))
    assert_allclose(found.exact, 0.1 / 2 * rises.sum(axis=1), rtol=1e-12)
    assert_allclose(found.value, 0.1 * t * 7 / 3, rtol=1e-12)


def test_lemma_3s_standard_errors_match_the_scatter_between_seeds():
    found = [
        bounds.distance_to_constant_covariance(
            SMALL, 0.5, step_size=0.3, batch_size=2, runs=20, seed=seed
        ).squeeze()
        for seed in range(30)
    ]
    for name in ("value", "exact"):
        claimed = np.sqrt(np.mean([one[f"{name}_stderr"] ** 2 for one in found]))
        scatter = np.std([one[name] for one in found], ddof=1)
        assert abs(np.log(scatter / claimed)) < 4 / np.sqrt(2 * 29)


@pytest.mark.parametrize(("n", "p", "rank"), [(12, 3, 3), (3, 6, 3), (7, 4, 2)])
@pytest.mark.parametrize("metric", ["estimation", "in_sample"])
def test_lemma_3_holds(n, p, rank, metric):
    rng = np.random.default_rng(n)
    design = sgsim.Design(rng.normal(size=(n, rank)) @ rng.normal(size=(rank, p)))
    times = np.geomspace(1e-3, 30, 6) / design.spectrum.eigenvalues[0]
    found = bounds.distance_to_constant_covariance(
        design, times, step_size=None, batch_size=1, metric=metric, runs=20
    )
    assert (found.exact > 0).all()
    assert (found.value >= found.exact).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"times": np.inf}, "finite times"),
        ({"step_size": 50}, "needs a stable step.*the limit"),
        ({"runs": 1}, "runs must be"),
        ({"design": sgsim.Design(np.eye(51))}, "limited to rank 50"),
    ],
)
def test_lemma_3_refuses_what_it_cannot_simulate(change, message):
    arguments = {"design": SMALL, "times": 1, "step_size": 0.1, "batch_size": 2}
    with pytest.raises(ValueError, match=message):
        bounds.distance_to_constant_covariance(**arguments | change)
