"""The exact curves of linear methods, against the dense oracle."""

import itertools

import numpy as np
import pytest
import stepped
from methods import (
    SHAPES,
    assert_exact,
    heavy_ball_class,
    method_class,
    near_limit,
    random_design,
    random_rule,
)
from support import assert_curve

import sgsim
from sgsim.averaging import EMA, Tail
from sgsim.estimators import SGD, GradientDescent, MomentumSGD
from sgsim.moments import march, noise
from sgsim.schedules import Cosine, Linear, Power, StepDecay

pytestmark = pytest.mark.filterwarnings("ignore::sgsim.UnstableStepWarning")

COUNTS = [0, 1, 2, 5, 17, 100, 333, 640]
LONG = [0, 1, 2, 30, 300, 10**3 + 1, 10**4 + 1, 10**5, 10**6 + 1, 10**7, 10**8 + 1]
SCHEDULES = [
    None,
    Cosine(640, warmup=30),
    Linear(640, warmup=7, hold=300),
    StepDecay(0.5, 350),
    Power(0.5, 100),
    np.linspace(1, 0.1, 640),
]
AVERAGES = [None, Tail(0.3), EMA(0.98)]
DRAWS = [{}, {"replace": False}, {"probabilities": "row_norms"}]


@pytest.fixture
def small():
    return random_design(np.random.default_rng(0), "tall", 3)


@pytest.fixture
def blocks(monkeypatch):
    """The lengths of the blocks that were crossed. Without any, a test shows single steps alone."""
    lengths, attempt = [], march._try_block

    def watched(recursion, rule, block):
        error, values = attempt(recursion, rule, block)
        if error <= 1:
            lengths.append(block.length)
        return error, values

    monkeypatch.setattr(march, "_try_block", watched)
    return lengths


@pytest.mark.parametrize("seed", range(54))
def test_random_rules_with_every_combination_of_options(seed):
    rng = np.random.default_rng(seed)
    schedule, average, draw = list(itertools.product(SCHEDULES, AVERAGES, DRAWS))[seed]
    design = random_design(rng, SHAPES[seed % len(SHAPES)], 3)
    cls, coefficients = random_rule(rng, slots=1 + seed % 4)
    if "probabilities" in draw and seed % 2:
        draw = {"probabilities": rng.uniform(0.1, 1, design.n)}
    options = {"schedule": schedule, "average": average, "weight_decay": rng.choice([0, 0.1])}
    estimator = near_limit(cls(batch_size=2 - (design.n < 3), **options, **draw), design, 0.2)
    assert_exact(estimator, coefficients, COUNTS)


@pytest.mark.parametrize(
    ("estimator", "coefficients"),
    [
        (MomentumSGD(momentum=0.5, batch_size=8, average=Tail(0.5)), stepped.heavy_ball(0.5)),
        (SGD(probabilities="row_norms", weight_decay=0.1, schedule=Cosine(600)), stepped.plain),
    ],
)
def test_at_high_rank_a_few_eigenvalues_stand_for_all(estimator, coefficients, monkeypatch, blocks):
    monkeypatch.setattr(noise, "DirectCoupling", None)
    design = random_design(np.random.default_rng(1), "dominant", 48)
    assert_exact(estimator.on(design), coefficients, [0, 1, 9, 100, 600])
    assert design.rank == 48
    assert blocks


@pytest.mark.parametrize("fraction", [0.9999, 1.0001])
def test_at_high_rank_near_the_limit_both_solvers_agree(fraction, monkeypatch):
    monkeypatch.setattr(noise, "DirectCoupling", None)
    design = random_design(np.random.default_rng(2), "dominant", 48)
    # EMA(0) is the last iterate, but is not left to plain SGD's solver.
    plain, general = (
        near_limit(SGD(batch_size=1, average=a), design, fraction) for a in (None, EMA(0))
    )
    counts = np.rint(np.geomspace(1, 1e7, 15))
    assert_curve(*(one.algorithmic_variance(steps=counts) for one in (general, plain)))


@pytest.mark.parametrize("form", ["velocity", "previous"])
@pytest.mark.parametrize(
    ("momentum", "fraction", "average", "condition"),
    [
        (0.99, 0.5, None, 1e13),
        (0.99, 0.9999, Tail(0.01), 1e13),
        (0.9, 0.99, EMA(0.9999), 1e7),
        (-0.5, 0.9999, Tail(1), 1e7),
    ],
)
def test_momentum_over_1e8_steps_in_either_form(momentum, fraction, average, condition, form):
    design = random_design(np.random.default_rng(3), "tall", 2, condition)
    estimator = heavy_ball_class(momentum, form)(batch_size=1, average=average)
    estimator = near_limit(estimator, design, fraction)
    assert_exact(estimator, stepped.heavy_ball(momentum), LONG, squaring=True)


@pytest.mark.parametrize("fraction", [1.0001, 1.05])
def test_growth_past_the_limit(fraction):
    design = random_design(np.random.default_rng(4), "heavy_rows", 2)
    estimator = near_limit(MomentumSGD(momentum=0.99, batch_size=2), design, fraction)
    counts = [count for count in LONG if count * (fraction - 1) < 1e4]
    assert_exact(estimator, stepped.heavy_ball(0.99), counts, squaring=True)
    assert estimator.risk(steps=[1e12, np.inf]).tolist() == [np.inf, np.inf]


@pytest.mark.parametrize("batch_size", [10**4, 10**6])
def test_polyaks_parameters_which_give_double_roots(batch_size):
    design = random_design(np.random.default_rng(5), "tall", 2, 1e3)
    high, low = np.sqrt(design.spectrum.eigenvalues)
    momentum, step = ((high - low) / (high + low)) ** 2, 4 / (high + low) ** 2
    estimator = MomentumSGD(momentum=momentum, step_size=step, batch_size=batch_size).on(design)
    assert_exact(estimator, stepped.heavy_ball(momentum), COUNTS)


@pytest.mark.parametrize("average", [None, Tail(0.5), EMA(0.99)])
def test_any_number_of_steps_at_a_condition_of_1e8(average):
    design = random_design(np.random.default_rng(6), "tall", 2, 2e7)
    estimator = MomentumSGD(batch_size=1, average=average).on(design)
    assert_exact(estimator, stepped.heavy_ball(0.9), [*LONG, 10**10, 10**12], squaring=True)
    settled, *later = estimator.risk(steps=[1e14, 1e30, 1e300, np.inf])
    assert later == pytest.approx([settled] * 3, rel=1e-6)


@pytest.mark.parametrize(
    ("momentum", "last"),
    [(lambda k: k / (k + 3), 3000), (lambda k: k % 5000 / (k % 5000 + 3), 5700)],
    ids=["nesterov", "restart"],
)
def test_coefficients_that_depend_on_k(momentum, last, small, blocks):
    estimator = heavy_ball_class(momentum, "previous")(step_size=1e-6, batch_size=2).on(small)
    assert_exact(estimator, stepped.heavy_ball(momentum), [0, 1, 100, 2000, last - 699, last])
    assert blocks


def test_a_spike_of_one_step_is_not_stepped_over(small, blocks):
    factors = np.where(np.arange(2000) == 1301, 40.0, 1.0)
    estimator = SGD(step_size=1e-3, batch_size=1, schedule=factors).on(small)
    assert_exact(estimator, stepped.plain, [0, 1, 1000, 1500, 2000])
    assert blocks


def test_the_built_ins_are_their_definitions(small):
    options = {"weight_decay": 0.3, "schedule": Cosine(100, warmup=10), "average": Tail(0.7)}
    counts = [0, 1, 3, 10, 50, 100]
    assert_exact(GradientDescent(**options).on(small), stepped.plain, counts)
    assert_exact(MomentumSGD(nesterov=True, **options).on(small), stepped.nesterov(0.9), counts)


def test_a_run_that_blows_up_and_recovers_is_right_at_its_end(small):
    estimator = near_limit(SGD(batch_size=2, schedule=Cosine(3000)), small, 1.08)
    assert estimator.algorithmic_variance(steps=500) > 1e12
    assert_exact(estimator, stepped.plain, [0, 1, 3000])


@pytest.mark.parametrize("probabilities", [None, "row_norms"])
def test_light_rows_that_have_directions_to_themselves(probabilities):
    rng = np.random.default_rng(7)
    X = rng.standard_normal((43, 5))
    X[:3, :2], X[:3, 2:], X[3:, :2] = 1e3 * X[:3, :2], 0, 0
    y = X @ np.ones(5) + rng.standard_normal(43)
    design = sgsim.Design(X[:40], y=y[:40], X_test=X[40:], y_test=y[40:], beta=np.ones(5))
    estimator = SGD(batch_size=1, probabilities=probabilities, average=EMA(0.5))
    assert_exact(near_limit(estimator, design, 0.01), stepped.plain, COUNTS[:6])


def test_a_decay_in_the_update_keeps_its_digits_as_the_step_vanishes(small):
    def decoupled(state, gradient, step, k):
        return ((1 - 0.5 * step) * state[0] - step * gradient(state[0]),)

    options, counts = {"schedule": Power(0.5), "step_size": 0.01}, [10, 1e8, 1e16, 1e40, np.inf]
    mine, built_in = method_class(decoupled)(**options), SGD(weight_decay=0.5, **options)
    assert_curve(mine.on(small).risk(steps=counts), built_in.on(small).risk(steps=counts))


def test_sgd_in_a_form_whose_state_scales_with_the_step(small):
    def dual(state, gradient, step, k):
        total = state[1] + gradient(state[0])
        return -step * total, total

    times = [0.1, 1, 10, 1e4]
    assert_curve(method_class(dual, 2)().on(small).risk(times), SGD().on(small).risk(times))


def test_a_test_row_that_sees_none_of_an_outlier_keeps_its_digits():
    rng, counts = np.random.default_rng(0), [1, 2, 3, 10, 100]
    X, y, row = rng.standard_normal((40, 20)), rng.standard_normal(40), rng.standard_normal((1, 20))
    y[0], X[0, :10], row[:, 10:] = 1000, 0, 0
    bound = MomentumSGD(batch_size=1).on(sgsim.Design(X, y=y, X_test=row, y_test=[0]))
    method = stepped.Method(stepped.heavy_ball(0.9), bound.step, 1)
    (true,) = stepped.errors(method.moments, X, y, [(row, np.zeros(1))], counts)
    gaps = np.abs(bound.test_error(steps=counts) - true)
    assert (gaps <= 1e-6 * np.maximum.accumulate(true)).all()
