"""One pass over a Gaussian population: against the stepped recursion, real runs and theory."""

import tracemalloc

import attrs
import numpy as np
import one_pass
import pandas as pd
import pytest
import scipy.linalg
import stepped

import sgsim
from sgsim import Population, Prior
from sgsim import estimators as e
from sgsim.averaging import EMA, Tail
from sgsim.schedules import Cosine, Linear

ROOT = np.random.default_rng(0).standard_normal((4, 3))
# Its rank is 3, so one direction is never learned.
DENSE = {"covariance": ROOT @ ROOT.T / 4, "noise_variance": 0.3, "start": [1, 0, 1, 0]}
SIGNAL = np.array([1.0, 2, -1, 0.5])

METHODS = {
    "plain": (e.SGD(batch_size=1), stepped.plain, {}),
    "full gradient": (e.GradientDescent(weight_decay=0.01), stepped.plain, {"decay": 0.01}),
    "ringing": (
        e.MomentumSGD(momentum=0.99, step_size=0.1, batch_size=200),
        stepped.heavy_ball(0.99),
        {},
    ),
    "ema": (
        e.SGD(batch_size=2, average=EMA(0.99), schedule=Linear(1200, hold=300)),
        stepped.plain,
        {"ema": 0.99, "factor": stepped.linear(1200, hold=300)},
    ),
    "everything": (
        e.MomentumSGD(
            batch_size=2,
            nesterov=True,
            weight_decay=1e-3,
            schedule=Cosine(1200, warmup=100),
            average=Tail(0.3),
        ),
        stepped.nesterov(0.9),
        {"tail": 0.3, "decay": 1e-3, "factor": stepped.cosine(1200, 100)},
    ),
}


@pytest.mark.parametrize("name", METHODS)
def test_risk_is_that_of_the_stepped_recursion(name):
    estimator, rule, options = METHODS[name]
    bound = estimator.on(Population.power_law(300, 1.5, source=0.5, noise_variance=0.01))
    index, counts = np.arange(1.0, 301), [0, 1, 7, 100, 700, 1200]
    s, squares = index**-1.5, index**-0.5 / np.sum(index**-0.5)
    q = 1 / estimator.batch_size if estimator.batched else 0
    true = one_pass.risk(stepped.Method(rule, bound.step, q, **options), s, squares, 0.01, counts)
    np.testing.assert_allclose(bound.risk(steps=counts, metric="prediction"), true @ s, rtol=1e-7)
    np.testing.assert_allclose(bound.risk(steps=counts), true.sum(axis=1), rtol=1e-7)
    np.testing.assert_array_equal(bound.variance(1), bound.algorithmic_variance(1))


def test_a_power_law_is_right_relative_to_itself_for_ten_decades():
    index, counts = np.arange(1.0, 401), [10**power for power in range(11)]
    sgd = e.SGD(batch_size=1).on(Population.power_law(400, 3.5, source=1.5, noise_variance=0))
    s, squares = index**-3.5, index**-1.5 / np.sum(index**-1.5)
    true = one_pass.plain_risk_by_squaring(s, squares, 0, sgd.step, 1, counts) @ s
    assert true[-1] < 1e-11 * true[0]
    np.testing.assert_allclose(sgd.risk(steps=counts, metric="prediction"), true, rtol=1e-6)


@pytest.mark.parametrize(
    ("average", "options"), [(None, {}), (Tail(0.5), {"tail": 0.5}), (EMA(0.99), {"ema": 0.99})]
)
def test_so_is_one_with_momentum_and_an_average(average, options):
    s, counts = np.geomspace(1, 1e-9, 10), [10**power for power in range(10)]
    squares = s**0.3
    population = Population(s, beta=np.sqrt(squares), noise_variance=0)
    bound = e.MomentumSGD(batch_size=2, average=average).on(population)
    method = stepped.Method(stepped.heavy_ball(0.9), bound.step, 1 / 2, **options)
    true = one_pass.risk_by_squaring(method, s, squares, counts) @ s
    assert true[-1] < 1e-10 * true[0]
    np.testing.assert_allclose(bound.risk(steps=counts, metric="prediction"), true, rtol=1e-6)


def test_the_recursion_is_that_of_a_plain_loop_on_fresh_rows():
    rng, runs, step, schedule = np.random.default_rng(1), 20_000, 0.02, stepped.cosine(30, 5)
    beta, velocity = np.tile(np.array(DENSE["start"], float), (runs, 1)), 0
    for k in range(30):
        X = rng.standard_normal((runs, 2, 3)) @ ROOT.T / 2
        y = X @ SIGNAL + np.sqrt(0.3) * rng.standard_normal((runs, 2))
        residual = np.einsum("rij,rj->ri", X, beta) - y
        velocity = 0.9 * velocity + np.einsum("ri,rij->rj", residual, X) / 2
        beta = beta - step * schedule(k) * velocity
    method = e.MomentumSGD(step_size=step, batch_size=2, schedule=Cosine(30, warmup=5))
    bound = method.on(Population(beta=SIGNAL, **DENSE))
    for metric, W in (("estimation", np.eye(4)), ("prediction", DENSE["covariance"])):
        errors = np.sum((beta - SIGNAL) @ W * (beta - SIGNAL), axis=1)
        assert abs(errors.mean() - bound.risk(np.inf, metric)) < 4 * errors.std() / np.sqrt(runs)


@pytest.mark.parametrize(
    "estimator",
    [
        e.SGD(batch_size=2),
        e.MomentumSGD(batch_size=2, schedule=Cosine(300), average=Tail(0.5)),
        e.SGF(batch_size=1),
        e.EulerSGF(batch_size=2),
        e.Langevin(batch_size=2),
        e.ConstantCovarianceSGF(batch_size=2),
    ],
    ids=lambda estimator: estimator.name,
)
def test_sample_paths_have_the_exact_moments(estimator):
    bound, times = estimator.on(Population(beta=SIGNAL, **DENSE)), [0.5, 4]
    paths = bound.sample(times, 1500)
    for quantity, centre in (("risk", SIGNAL), ("variance", paths.mean(axis=0))):
        squares = np.sum((paths - centre) ** 2, axis=-1)
        stderr = squares.std(axis=0) / np.sqrt(len(paths))
        assert (np.abs(squares.mean(axis=0) - getattr(bound, quantity)(times)) < 4 * stderr).all()


def test_a_run_does_not_depend_on_the_other_times_or_runs():
    sgd = e.MomentumSGD().on(Population.power_law(50, 1))
    together = sgd.sample(steps=[3, 500], runs=3)
    np.testing.assert_array_equal(together[0, 1], sgd.path(steps=500))


def test_the_flow_solves_its_differential_equation():
    s, squares, c = np.array([1, 0.3, 1e-3]), np.array([1.0, 4, 9]), 0.2
    generator = np.zeros((4, 4))
    generator[:3] = c * np.outer(s, [*s, 0.5])
    generator[:3, :3] += np.diag(c * s**2 - 2 * s)
    times = [1e-7, 0.5, 30, 1e5]
    true = [(scipy.linalg.expm(t * generator) @ [*squares, 1])[:3].sum() for t in times]
    flow = e.SGF(step_size=0.4, batch_size=2).on(Population(s, beta=[1, 2, 3], noise_variance=0.5))
    np.testing.assert_allclose(flow.risk([*times, np.inf]), [*true, true[-1]], rtol=1e-6)
    at_limit = flow.max_step_size / 2 * (np.outer(s, s) + np.diag(s**2)) - np.diag(2 * s)
    assert abs(np.linalg.eigvalsh(at_limit).max()) < 1e-10


@pytest.mark.parametrize("momentum", [0, 0.9, -0.5])
@pytest.mark.parametrize("batch_size", [1, 1000])
def test_the_limit_is_where_the_recursion_starts_to_grow(momentum, batch_size):
    s = np.arange(1.0, 81) ** -0.3
    limit = e.MomentumSGD(momentum=momentum, batch_size=batch_size).on(Population(s)).max_step_size

    def radius(step):
        push, seen = np.kron([step, 1], [step, 1]), np.outer(np.eye(len(s)), [1, 0, 0, 0])
        moves = [[[1 - step * a, step * momentum], [-a, momentum]] for a in s]
        noise = (np.outer(s, s) + np.diag(s**2)) / batch_size
        whole = scipy.linalg.block_diag(*(np.kron(T, T) for T in moves))
        whole += np.kron(noise, push[:, None]) @ seen.reshape(len(s), -1)
        return np.abs(np.linalg.eigvals(whole)).max()

    assert radius(limit * (1 - 1e-6)) < 1 < radius(limit * (1 + 1e-6))


@pytest.mark.parametrize(
    "estimator", [e.Ridge(), e.GradientFlow(), e.NesterovFlow(), e.PrincipalComponents()], ids=str
)
def test_a_filter_has_bias_alone_and_is_summed_over_every_eigenvalue(estimator):
    rng = np.random.default_rng(2)
    s, beta = rng.permutation(np.arange(1.0, 20_001) ** -2), rng.standard_normal(20_000)
    bound, times = estimator.on(Population(s, beta=beta)), np.geomspace(0.1, 1e8, 25)
    gains = estimator.filter(s, times[:, None])
    true = (1 - gains) ** 2 @ (s * beta**2)
    np.testing.assert_allclose(bound.risk(times, "prediction"), true, rtol=1e-7)
    np.testing.assert_allclose(bound.path(times), gains * beta, atol=1e-14)
    assert not bound.variance(times).any()


@pytest.mark.parametrize(("a", "b"), [(1.5, 2.0), (2.0, 2.4), (2.5, 4.5)])
def test_the_loss_falls_with_the_exponent_of_the_theory(a, b):
    population = Population.power_law(10**5, a, source=b - a, noise_variance=0)
    steps = np.round(10 ** (a * np.array([2.2, 2.8])))
    loss = e.SGD(batch_size=1).on(population).risk(steps=steps, metric="prediction")
    assert np.diff(np.log(loss)) / np.diff(np.log(steps)) == pytest.approx(-(b - 1) / a, rel=0.01)


def test_the_average_of_all_iterates_is_as_good_as_least_squares():
    population = Population.power_law(20, 1, noise_variance=2.0)
    averaged = e.SGD(step_size=1e-3, batch_size=4, average=Tail(1)).on(population)
    assert averaged.risk(steps=1e11, metric="prediction") == pytest.approx(2 * 20 / 4e11, rel=2e-3)


def test_sgd_on_many_rows_approaches_the_population():
    population, sgd = Population(beta=SIGNAL, **DENSE), e.SGD(step_size=0.05, batch_size=2)
    times, gaps = [0.5, 2, 10], []
    for n in (100, 200_000):
        on_rows = sgd.on(population.design(n)).risk(times, "prediction")
        gaps.append(np.abs(on_rows / sgd.on(population).risk(times, "prediction") - 1).max())
    assert gaps[1] < 0.02 < gaps[0]


def test_a_prior_is_the_average_of_its_signals():
    variances = np.array([4.0, 0, 1, 3])
    times = [0, 1, 50]
    bayes = e.SGD().on(Population(beta=Prior(2, variances), **DENSE)).risk(times)
    # These signals have the prior's mean and second moment, and risk is quadratic in the signal.
    signals = [sign * row for row in np.diag(np.sqrt(variances)) for sign in (1, -1)]
    fixed = [e.SGD().on(Population(beta=beta, **DENSE)).risk(times) for beta in signals]
    np.testing.assert_allclose(bayes, np.mean(fixed, axis=0), rtol=1e-7)


def test_a_flow_that_diverges_slowly_reaches_inf():
    flow = e.SGF(step_size=1e3).on(Population(np.ones(1000)))
    with pytest.warns(sgsim.UnstableStepWarning, match="on this population"):
        assert flow.risk([1e3, 1e6]).tolist() == [np.inf, np.inf]


def test_rounding_in_a_filter_is_not_chased_through_the_spectrum():
    population, asked = Population.power_law(100_000, 1), []

    def gains(s):
        asked.append(len(s))
        return 1 - 1e-9 + 1e-14 * np.sin(1e9 * s)[None]

    bias = population.filter_bias(gains, population.metric("estimation"))
    assert bias == pytest.approx(1e-18, rel=1e-4, abs=0)
    assert sum(asked) < 1000


def test_runs_that_would_draw_for_days_are_refused_or_cut_short():
    population = Population.power_law(100_000, 1)
    for batch_size, steps in ((32, 1e6), (10**4, 1)):
        with pytest.raises(ValueError, match=r"would draw .* past the limit"):
            e.SGD(batch_size=batch_size).on(population).path(steps=steps)
    sgd = e.SGD(batch_size=20).on(population)
    assert sgd.steps(sgd.reach("path", 1e9)) == 100


def test_memory_is_a_few_vectors():
    e.MomentumSGD().on(Population([1.0])).risk(1)  # compiling has its own memory
    tracemalloc.start()
    population = Population.power_law(400_000, 1.5, source=0.5)
    e.MomentumSGD().on(population).risk(steps=np.geomspace(1, 1e12, 200).round())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * 8 * population.p


def test_labels_put_a_signal_and_a_prior_in_the_order_of_the_covariance():
    covariance = pd.Series({"a": 1.0, "b": 0.1})
    labelled = pd.Series({"b": 3.0, "a": 1.0})
    assert Population(covariance, beta=labelled).beta.tolist() == [1, 3]
    assert Population(covariance, beta=Prior(1, labelled)).beta == Prior(1, [1, 3])


@attrs.frozen(kw_only=True)
class OwnLoop(sgsim.StochasticEstimator):
    name = "own_loop"

    def filter(self, s, t):
        return -np.expm1(-s * t)

    def trajectory(self, times, y, rng):
        return np.zeros((len(times), self.design.p))


@pytest.mark.parametrize(
    ("ask", "what"),
    [
        (lambda P: e.SGD().on(P).train_error(1), "train_error"),
        (lambda P: e.Ridge().on(P).test_error(1), "test_error"),
        (lambda P: e.SGD().on(P).risk(epochs=1), "epochs"),
        (lambda P: e.SGD().on(P).risk(1, "in_sample"), "in_sample"),
        (lambda P: e.ShuffledSGD().on(P), "shuffle"),
        (lambda P: e.SGD(probabilities="row_norms").on(P), "probabilities"),
        (lambda P: e.ConjugateGradient().on(P), "trajectory"),
        (lambda P: OwnLoop().on(P).risk(1), "trajectory"),
        (lambda P: OwnLoop().on(P).path(1), "trajectory"),
        (lambda P: P.X, "X"),
    ],
)
def test_what_needs_rows_says_so(ask, what):
    with pytest.raises(ValueError, match=rf"{what}.* needs .* rows.*population\.design"):
        ask(Population([1, 0.5]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"covariance": [[1, 0.5], [0, 1]]}, "covariance is not symmetric"),
        ({"covariance": [[1, 2], [2, 1]]}, "covariance is not positive semidefinite"),
        ({"covariance": [1, -1]}, "covariance has the negative variance -1"),
        ({"covariance": np.ones((2, 3))}, "covariance must be a p×p matrix"),
        ({"covariance": [0, 0]}, "covariance is all zero"),
        ({"covariance": [1, np.nan]}, "covariance must be finite"),
        ({"beta": [1, 2, 3]}, "beta has shape .* 2 features"),
        ({"beta": Prior(1, [1, 2, 3])}, "variances has shape .* 2 features"),
        ({"start": [1]}, "start has shape .* 2 features"),
        ({"noise_variance": -1}, "noise_variance must not be negative"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Population(**{"covariance": [1, 1]} | arguments)
