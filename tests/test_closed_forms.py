"""Filters, flows and additive noise, against their definitions."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import sgsim
from sgsim import estimators as e

FILTERS = [e.Ridge, e.GradientFlow, e.GradientDescent, e.SGD, e.NesterovFlow, e.MomentumSGD]


@pytest.mark.parametrize("cls", FILTERS)
def test_filters_start_as_st_and_end_at_one(cls, tall):
    estimator, s = cls().on(tall), np.array([1e-22])
    assert estimator.filter(s, np.array([1e4])) == pytest.approx(1e-18, rel=2e-5, abs=0)
    assert estimator.bias([0, np.inf]) == pytest.approx([1, 0], abs=1e-15)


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
