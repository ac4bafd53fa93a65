"""Exact risks and errors against the dense oracle."""

import warnings

import numpy as np
import oracle
import pytest
from support import assert_curve, correlated

import sgsim
from sgsim.estimators import SGD, SGF, GradientDescent, GradientFlow

pytestmark = pytest.mark.filterwarnings("ignore::sgsim.UnstableStepWarning")

SHAPES = {
    "tall": lambda rng: correlated(rng, 40, 8),
    "wide": lambda rng: correlated(rng, 7, 12),
    "square": lambda rng: correlated(rng, 9, 9),
    "rank_deficient": lambda rng: correlated(rng, 20, 5) @ rng.standard_normal((5, 9)),
    "orthogonal": lambda rng: 4 * np.linalg.qr(rng.standard_normal((16, 8)))[0],
    "one_column": lambda rng: rng.standard_normal((9, 1)),
    "one_hot": lambda rng: np.eye(6)[np.arange(15) % 6] * np.logspace(0, -2, 6),
    "heavy_tails": lambda rng: rng.standard_t(1.5, (25, 10)),
}


def compare(X, cls, fraction, *, batch_size=2, replace=True, bayes=True, noise=0.5, stop=None):
    """Check every quantity and metric at `fraction` of the limit. Return the last step count."""
    rng = np.random.default_rng(3)
    n, p = X.shape
    beta, X_test, y_test = rng.standard_normal(p), correlated(rng, 11, p), rng.standard_normal(11)
    y, covariance = X @ beta + rng.standard_normal(n), np.cov(correlated(rng, 50, p).T, ddof=0)
    design = sgsim.Design(
        X,
        beta=sgsim.Prior(2) if bayes else beta,
        noise_variance=noise,
        covariance=covariance.reshape(p, p),
        y=y,
        X_test=X_test,
        y_test=y_test,
    )
    settings = {"batch_size": batch_size, "replace": replace}
    step = fraction * cls(**settings).on(design).max_step_size
    estimator = cls(step_size=step, **settings).on(design)
    s = design.spectrum.eigenvalues
    times = np.geomspace(0.01 / s[0], stop or (1e4 / s[-1] if fraction < 1 else 50 * step), 50)
    process = times, step, oracle.batch_factor(n, batch_size, replace), cls is SGD
    B = 2 * np.eye(p) / p if bayes else np.outer(beta, beta)
    weights = {
        "estimation": np.eye(p),
        "in_sample": X.T @ X / n,
        "prediction": covariance.reshape(p, p),
    }
    for metric, parts in oracle.risk_parts(X, B, noise, weights, *process).items():
        for name, expected in parts.items():
            assert_curve(getattr(estimator, name)(times, metric), expected)
        assert_curve(estimator.risk(times, metric), parts["bias"] + parts["variance"])
    train, test = oracle.errors(X, y, [(X, y), (X_test, y_test)], *process)
    assert_curve(estimator.train_error(times), train)
    assert_curve(estimator.test_error(times), test)
    return times[-1] / step


@pytest.mark.parametrize("cls", [SGD, SGF])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("fraction", "settings"),
    [
        (1e-4, {}),
        (0.1, {"bayes": False, "noise": 0}),
        (0.6, {"bayes": False, "batch_size": 5, "replace": False}),
        (0.999, {"batch_size": 1}),
        (1.01, {"bayes": False}),
        (2.5, {"replace": False}),
    ],
)
def test_every_shape_and_step(shape, cls, fraction, settings):
    compare(SHAPES[shape](np.random.default_rng(1)), cls, fraction, **settings)


@pytest.mark.parametrize(
    ("n", "p", "cls", "fraction", "bayes"),
    [
        (80, 30, SGD, 0.999, False),
        (31, 33, SGD, 0.999, True),
        (80, 30, SGF, 0.999, True),
        (60, 30, SGD, 1e-4, True),
        (60, 30, SGD, 1.2, False),
    ],
)
def test_designs_too_large_for_the_basis_to_fill(n, p, cls, fraction, bayes):
    X = correlated(np.random.default_rng(2), n, p)
    compare(X, cls, fraction, batch_size=32, bayes=bayes)


@pytest.mark.parametrize("condition", [1e12, 1e18])
@pytest.mark.parametrize(
    ("cls", "fraction", "batch_size", "bayes"),
    [(SGD, 0.5, 1, True), (SGD, 0.999, 32, False), (SGF, 0.5, 2, False)],
)
def test_ill_conditioned(condition, cls, fraction, batch_size, bayes):
    X = correlated(np.random.default_rng(4), 50, 16, 0.2) * np.geomspace(1, condition**-0.5, 16)
    assert np.linalg.cond(X) ** 2 > condition / 2
    assert compare(X, cls, fraction, batch_size=batch_size, bayes=bayes) > 1e12


def test_ill_conditioned_at_rank_30():
    X = correlated(np.random.default_rng(5), 70, 30, 0.2) * np.geomspace(1, 1e-9, 30)
    compare(X, SGD, 0.7, batch_size=2)


@pytest.mark.parametrize("shape", ["tall", "square"])
def test_after_1e12_steps(shape):
    assert compare(SHAPES[shape](np.random.default_rng(6)), SGD, 1e-9, stop=1e6) > 1e12


def test_products_go_panel_by_panel_at_high_rank():
    """Past the dense oracle's reach, the plain recursion checks the first steps."""
    rng = np.random.default_rng(8)
    X, y = correlated(rng, 400, 150, 0.1), rng.standard_normal(400)
    sgd = SGD(step_size=0.02, batch_size=4).on(sgsim.Design(X, y=y))
    S, mean, C, expected = X.T @ X / 400, np.zeros(150), np.zeros((150, 150)), []
    for _ in range(120):
        residual, T = y - X @ mean, np.eye(150) - 0.02 * S
        gradient, squares = X.T @ residual / 400, residual**2 + np.sum(X @ C * X, axis=1)
        noise = X.T * squares @ X / 400 - np.outer(gradient, gradient) - S @ C @ S
        mean, C = mean + 0.02 * gradient, T @ C @ T + 0.02**2 / 4 * noise
        expected.append(np.mean((y - X @ mean) ** 2) + np.vdot(S, C))
    assert_curve(sgd.train_error(0.02 * np.arange(1, 121)), np.array(expected))


@pytest.mark.parametrize(("n", "p"), [(20, 6), (6, 9)])
def test_centring_takes_one_dimension_from_the_noise(n, p):
    rng = np.random.default_rng(9)
    design = sgsim.Design.from_data(
        rng.standard_normal((n, p)) + 5,
        rng.standard_normal(n),
        beta=sgsim.Prior(),
        noise_variance=2,
    )
    times, W = np.geomspace(0.01, 1e3, 20), {"estimation": np.eye(p)}
    expected = oracle.risk_parts(
        design.X, np.eye(p) / p, 2, W, times, 0.05, 0.5, True, centred=True
    )
    sgd = SGD(step_size=0.05, batch_size=2).on(design)
    assert_curve(sgd.algorithmic_variance(times), expected["estimation"]["algorithmic_variance"])


TINY = sgsim.Design([[1, 0], [0, 2], [1, 1]], beta=[1, -1], noise_variance=0.25)


@pytest.mark.parametrize(
    ("estimator", "t", "expected"),
    [
        (GradientDescent(step_size=0.3), 0.9, (0.514098, 0.06481675, 0)),
        (SGD(step_size=0.3, batch_size=2), 0.9, (0.514098, 0.17488075, 0.110064)),
        (SGD(step_size=0.3, batch_size=2), 30, (0, 0.2093203, 0.0148759)),
        (GradientFlow(), 0.9, (0.5800387, 0.0533409, 0)),
        (SGF(step_size=0.3, batch_size=2), 0.9, (0.5800387, 0.1238458, 0.0705049)),
        (SGF(step_size=0.3, batch_size=2), 30, (0, 0.2065451, 0.0121006)),
    ],
)
def test_reference_values(estimator, t, expected):
    bound = estimator.on(TINY)
    found = bound.bias(t), bound.variance(t), bound.algorithmic_variance(t)
    assert found == pytest.approx(expected, abs=5e-8)


def test_reference_limit():
    assert SGD(batch_size=2).on(TINY).max_step_size == pytest.approx(0.781507659, abs=5e-10)


@pytest.mark.parametrize("cls", [SGD, SGF])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("batch_size", "replace"), [(1, True), (5, False), (500, True)])
def test_the_limit_is_where_the_dense_map_turns_unstable(cls, shape, batch_size, replace):
    X = SHAPES[shape](np.random.default_rng(1))
    limit = cls(batch_size=batch_size, replace=replace).on(sgsim.Design(X)).max_step_size
    rows = X @ np.linalg.svd(X)[2][: np.linalg.matrix_rank(X)].T
    (n, r), q = rows.shape, oracle.batch_factor(len(X), batch_size, replace)

    def growth(step):
        dense = oracle.Oracle(rows, step, q, cls is SGD, np.eye(r), np.zeros(n))
        size = r * (r + 1) // 2
        return np.linalg.eigvals(dense.generator[:size, :size]).real.max()

    assert growth(limit * (1 - 1e-7)) < 0 < growth(limit * (1 + 1e-7))


def test_without_batch_noise_sgd_is_gradient_descent(tall):
    sgd, descent = SGD(batch_size=30, replace=False).on(tall), GradientDescent().on(tall)
    np.testing.assert_array_equal(sgd.risk([0.5, 9]), descent.risk([0.5, 9]))
    assert sgd.max_step_size == descent.max_step_size == 2 / tall.spectrum.eigenvalues[0]
    assert SGF(batch_size=30, replace=False).on(tall).max_step_size == np.inf
    assert SGF().on(sgsim.Design([[1], [-1], [1]])).max_step_size == np.inf


@pytest.mark.parametrize("cls", [SGD, SGF])
def test_limits_in_time(cls, tall, wide):
    assert cls().on(tall).variance(np.inf) == pytest.approx(cls().on(tall).variance(1e5), rel=1e-12)
    assert cls().on(wide).algorithmic_variance([0, np.inf]).tolist() == [0, 0]
    assert cls().on(wide).train_error(np.inf) == 0


@pytest.mark.parametrize("cls", [GradientDescent, SGD, SGF])
@pytest.mark.parametrize("fraction", [1.1, 30])
def test_past_the_limit_risk_grows_to_inf_with_one_warning(cls, fraction, tall):
    limit = cls().on(tall).max_step_size
    estimator = cls(step_size=fraction * limit).on(tall)
    unit = 2 / fraction if cls is SGF else fraction * limit
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        risk = estimator.risk([0, 20 * unit, 40 * unit, 1e9, np.inf])
    assert [w.category for w in caught] == [sgsim.UnstableStepWarning]
    assert f"{limit:.6g}" in str(caught[0].message)
    assert risk[0] < risk[1] < risk[2] < risk[3] == risk[4] == np.inf
    assert estimator.train_error(1e9) == estimator.test_error(1e9) == np.inf


@pytest.mark.parametrize("fraction", [1 - 1e-9, 1, 1 + 1e-9])
def test_at_the_limit_it_answers_until_rounding_decides(fraction):
    X = SHAPES["tall"](np.random.default_rng(1))
    compare(X, SGD, fraction, stop=1e6)
    with pytest.raises(sgsim.AccuracyError, match="rounding error decides the variance"):
        compare(X, SGD, fraction, stop=1e12)


@pytest.mark.parametrize("fraction", [0.99, 0.99999, 1.00001])
@pytest.mark.parametrize("gap", [1e-4, 1e-5])
def test_near_the_limit_even_a_tiny_direction_moves_the_slowest_rate(fraction, gap):
    X = np.random.default_rng(0).standard_normal((5, 2)) * [1, gap]
    compare(X, SGD, fraction, batch_size=1, stop=30 / abs(1 - fraction))


def test_growth_that_only_rounding_error_feeds_is_refused():
    """The rows that diverge have nothing to fit, so in exact arithmetic they stay at rest."""
    rng = np.random.default_rng(0)
    X = np.zeros((16, 8))
    X[:8, :4], X[8:, 4:] = rng.standard_normal((8, 4)), 0.5 * rng.standard_normal((8, 4))
    y = np.append(np.zeros(8), rng.standard_normal(8))
    order = rng.permutation(16)
    design = sgsim.Design(X[order][:, rng.permutation(8)], y=y[order])
    step = 1.1 * SGD(batch_size=1).on(design).max_step_size
    sgd = SGD(step_size=step, batch_size=1).on(design)
    assert sgd.train_error(3 * step) < np.mean(y**2)
    with pytest.raises(sgsim.AccuracyError, match="rounding error decides"):
        sgd.train_error(3000 * step)


def test_other_times_and_methods_do_not_solve_again(tall, monkeypatch):
    sgd = SGD().on(tall)
    risk = sgd.risk([1, 2], "in_sample")
    monkeypatch.delattr("sgsim.moments.solver.find_modes")
    assert sgd.bias(2, "in_sample") + sgd.variance(2, "in_sample") == pytest.approx(risk[1])
    assert sgd.train_error(7) > sgd.stderr("train_error", 7) == 0


@pytest.mark.parametrize("scale", [1e-29, 1e29])
def test_the_answer_scales_with_x_up_to_the_limits(scale):
    X = correlated(np.random.default_rng(0), 40, 25) * np.geomspace(1, 1e-9, 25)
    times, scaled = np.geomspace(1, 1e20, 30), sgsim.Design(X * scale, noise_variance=scale**2)
    for metric, unit in [("estimation", 1), ("in_sample", scale**2)]:
        found = SGD().on(scaled).algorithmic_variance(times / scale**2, metric) / unit
        assert_curve(found, SGD().on(sgsim.Design(X)).algorithmic_variance(times, metric))


def test_equal_eigenvalues_at_the_step_where_no_direction_decays():
    X, times = 2 * np.eye(4), np.array([2.0, 4, 40])
    expected = oracle.risk_parts(X, np.eye(4) / 4, 1, {"w": np.eye(4)}, times, 2, 1 / 32, True)
    assert_curve(SGD(step_size=2).on(sgsim.Design(X)).variance(times), expected["w"]["variance"])
