"""The built-ins beyond the paper's, against their definitions."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from support import assert_mean

import sgsim
from sgsim import estimators as e

FILTERS = [e.Ridge, e.GradientFlow, e.GradientDescent, e.SGD, e.NesterovFlow, e.MomentumSGD]


def descent(design, step, count, momentum=0.0):
    beta = velocity = np.zeros(design.p)
    iterates = [beta]
    for _ in range(count):
        velocity = momentum * velocity + design.X.T @ (design.y - design.X @ beta) / design.n
        beta = beta + step * velocity
        iterates.append(beta)
    return np.array(iterates)


@pytest.mark.parametrize("cls", FILTERS)
def test_filters_start_as_st_and_end_at_one(cls, tall):
    estimator, s = cls().on(tall), np.array([1e-22])
    assert estimator.filter(s, np.array([1e4])) == pytest.approx(1e-18, rel=2e-5, abs=0)
    assert estimator.bias([0, np.inf]) == pytest.approx([1, 0], abs=1e-15)


@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_momentum_at_full_batch_is_the_heavy_ball(shape, request):
    design = request.getfixturevalue(shape)
    estimator = e.MomentumSGD(step_size=0.3, momentum=0.6, batch_size=design.n, replace=False)
    times, expected = 0.75 * np.arange(41), descent(design, 0.3, 40, momentum=0.6)
    np.testing.assert_allclose(estimator.on(design).path(times), expected, atol=1e-12)
    spectrum = design.spectrum
    gains = estimator.on(design).filter(spectrum.eigenvalues, times[:, None])
    np.testing.assert_allclose(gains * design.least_squares @ spectrum.V.T, expected, atol=1e-12)


@pytest.mark.parametrize(("momentum", "batch_size"), [(0, 1), (0.5, 2), (0.9, 1), (0.99, 200)])
def test_momentums_limit_is_where_its_dense_second_moment_map_turns(momentum, batch_size, tall):
    X, p = tall.X, tall.p
    limit = e.MomentumSGD(momentum=momentum, batch_size=batch_size).on(tall).max_step_size

    def radius(step):
        def one_step(H):
            keep = momentum * np.eye(p)
            return np.block([[np.eye(p) - step * H, keep], [-step * H, keep]])

        mean = one_step(X.T @ X / len(X))
        gaps = [one_step(np.outer(x, x)) - mean for x in X]
        noise = np.mean([np.kron(gap, gap) for gap in gaps], axis=0) / batch_size
        return np.abs(np.linalg.eigvals(np.kron(mean, mean) + noise)).max()

    assert radius(limit * (1 - 1e-6)) < 1 < radius(limit * (1 + 1e-6))


@pytest.mark.parametrize("tenths", [1, 5, 7, 10])
@pytest.mark.parametrize("step", [1e-6, 0.4])
def test_averaging_at_full_batch_averages_the_tail(tenths, step, tall):
    estimator = e.AveragedSGD(step_size=step, tail=tenths / 10, batch_size=30, replace=False).on(
        tall
    )
    iterates, times = descent(tall, step, 30), step * np.arange(1, 31)
    expected = [iterates[(10 - tenths) * k // 10 + 1 : k + 1].mean(axis=0) for k in range(1, 31)]
    np.testing.assert_allclose(estimator.path(times), expected, rtol=1e-9)
    gains = estimator.filter(tall.spectrum.eigenvalues, times[:, None])
    np.testing.assert_allclose(gains * tall.least_squares @ tall.spectrum.V.T, expected, rtol=1e-9)
    assert estimator.bias([0, np.inf]) == pytest.approx([1, 0], abs=1e-15)


@pytest.mark.parametrize("cls", [e.MomentumSGD, e.AveragedSGD])
def test_the_mean_of_noisy_runs_is_the_filter(cls, tall):
    estimator, times = cls(batch_size=2).on(tall), np.array([0.3, 3])
    gains = estimator.filter(tall.spectrum.eigenvalues, times[:, None])
    assert_mean(estimator.sample(times, 2000), gains * tall.least_squares @ tall.spectrum.V.T)


def test_shuffling_visits_each_row_once_an_epoch():
    design = sgsim.Design(np.eye(7), y=np.ones(7))
    estimator = e.ShuffledSGD(step_size=0.3, batch_size=3).on(design)
    # Six rows come in batches of three, and move by 0.3/3. The seventh comes alone.
    for run in estimator.sample(0.9, 20):
        np.testing.assert_allclose(np.sort(run), [0.1] * 6 + [0.3])
    assert estimator.epochs(np.array([0.9, 1.8])).tolist() == [1, 2]
    assert len(np.unique(estimator.sample(0.9, 200).argmax(axis=1))) == 7


def test_nesterovs_flow_solves_its_equation(tall):
    def derivative(tau, state):
        gradient = tall.X.T @ (tall.y - tall.X @ state[:5]) / tall.n
        return np.append(state[5:], gradient - 3 / tau * state[5:])

    times = np.array([2e-4, 1e-2, 1, 10])
    taus = np.sqrt(8 * times)
    found = solve_ivp(
        derivative, (1e-9, taus[-1]), np.zeros(10), t_eval=taus, rtol=1e-11, atol=1e-15
    )
    np.testing.assert_allclose(e.NesterovFlow().on(tall).path(times), found.y[:5].T, rtol=1e-7)


def test_principal_components_regresses_on_the_top_ones(tall):
    values, vectors = np.linalg.eigh(tall.X.T @ tall.X / tall.n)
    top = vectors[:, -2:]
    expected = top @ np.linalg.lstsq(tall.X @ top, tall.y)[0]
    np.testing.assert_allclose(e.PrincipalComponents().on(tall).path(1.001 / values[-2]), expected)


def test_additive_noise_has_its_closed_forms(wide):
    s, settings = wide.spectrum.eigenvalues, {"step_size": 0.2, "batch_size": 4}
    rise = 1 - np.exp(-2 * 1.5 * s)
    constant, langevin = (
        e.ConstantCovarianceSGF(**settings).on(wide),
        e.Langevin(**settings).on(wide),
    )
    assert constant.algorithmic_variance(1.5) == pytest.approx(0.025 * rise.sum())
    assert langevin.algorithmic_variance(1.5) == pytest.approx(0.05 * (sum(rise / s) / 2 + 4 * 1.5))
    assert langevin.algorithmic_variance(np.inf) == np.inf
    assert langevin.algorithmic_variance(np.inf, "in_sample") == pytest.approx(0.025 * 8)


@pytest.mark.parametrize("cls", [e.ConstantCovarianceSGF, e.Langevin])
def test_additive_noise_scales_with_the_residual_variance(cls, wide):
    unit, scaled = cls().on(wide), cls(residual_variance=9).on(wide)
    mean = e.GradientFlow().on(wide).path(2)
    assert scaled.algorithmic_variance(2) == pytest.approx(9 * unit.algorithmic_variance(2))
    np.testing.assert_allclose(scaled.path(2) - mean, 3 * (unit.path(2) - mean))


@pytest.mark.parametrize("seed", range(5))
def test_langevin_settles_if_the_test_rows_lie_in_the_row_space(seed):
    X = sgsim.Design.synthetic(12, 4).X[:, [0, 1, 2, 3, 0]]
    design = sgsim.Design.from_data(X, np.arange(12), test_fraction=0.25, seed=seed)
    late, limit = e.Langevin().on(design).test_error([1e6, np.inf])
    assert limit == pytest.approx(late)
