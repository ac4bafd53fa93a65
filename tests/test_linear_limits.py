"""The largest stable step of linear methods, their default step, and where they end."""

import numpy as np
import pytest
import stepped
from methods import heavy_ball_class, near_limit, oracle_for, random_design, random_rule

import sgsim
from sgsim import progress
from sgsim.averaging import EMA, Tail
from sgsim.checks import LimitError
from sgsim.estimators import SGD, MomentumSGD, Ridge
from sgsim.moments import largest_stable_step
from sgsim.moments.lanczos import perron_eigenvalue
from sgsim.schedules import Cosine, Linear, Power, StepDecay

ReadsK = heavy_ball_class(lambda k: k / (k + 3))


def assert_limit(estimator, coefficients):
    """The dense map of second moments turns unstable within 1e-6 of `max_step_size`."""
    oracle, radii = oracle_for(estimator, coefficients), []
    for fraction in (0.5, 1 - 1e-6, 1 + 1e-6):
        oracle.step = fraction * estimator.max_step_size
        radii.append(stepped.spectral_radius(oracle, estimator.design.X))
    assert max(radii[:2]) < 1 < radii[2]


@pytest.mark.parametrize("seed", range(32))
def test_the_limit_of_a_random_rule(seed):
    rng = np.random.default_rng(seed)
    design = random_design(rng, rng.choice(["tall", "centred", "dominant", "heavy_rows"]), 3)
    cls, coefficients = random_rule(rng, slots=1 + seed % 4)
    estimator = cls(
        batch_size=rng.choice([1, 2, 100]),
        weight_decay=rng.choice([0, 1]),
        probabilities=[None, "row_norms"][rng.integers(2)],
    )
    assert_limit(estimator.on(design), coefficients)


@pytest.mark.parametrize("nesterov", [False, True])
@pytest.mark.parametrize("batch_size", [1, 200])
@pytest.mark.parametrize("momentum", [-0.9, 0, 0.5, 0.99, 0.999])
def test_the_limit_of_momentum(momentum, batch_size, nesterov):
    design = random_design(np.random.default_rng(0), "tall", 3)
    estimator = MomentumSGD(momentum=momentum, batch_size=batch_size, nesterov=nesterov).on(design)
    assert_limit(estimator, (stepped.nesterov if nesterov else stepped.heavy_ball)(momentum))
    assert estimator.is_stable


@pytest.mark.parametrize("batch_size", [1, 32, 128])
@pytest.mark.parametrize("momentum", [0.9, 0.99])
def test_the_limit_of_momentum_at_rank_40(momentum, batch_size):
    """Heavy ball's steady covariance has a closed form, which gives a dense map of order r²."""
    design = sgsim.Design.synthetic(200, 40)
    limit = MomentumSGD(momentum=momentum, batch_size=batch_size).on(design).max_step_size
    assert limit == pytest.approx(largest_stable_step(design, 1 / batch_size, momentum=momentum))
    s, V = np.linalg.eigh(design.X.T @ design.X / 200)
    A, g, lag = design.X @ V, momentum, 1 + momentum - limit * s
    spread = (1 - g * g) ** 2 - (1 + g * g) * np.outer(lag, lag) + g * np.add.outer(lag**2, lag**2)
    gain = limit**2 * (1 - g * g) / spread / batch_size
    # A pair's own term -SMS is solved for, which leaves a map of the rows' squared residuals.
    pairs = (A[:, :, None] * A[:, None, :]).reshape(200, -1)
    renewal = (pairs * (gain / (1 + gain * np.outer(s, s))).ravel()) @ pairs.T / 200
    assert np.linalg.eigvalsh(renewal)[-1] == pytest.approx(1, abs=1e-7)


def test_feedback_with_a_negative_gain_between_two_directions():
    rows = np.random.default_rng(0).standard_normal((7, 3))
    gain = np.array([[2.0, -1, 0.5], [-1, 3, 0.2], [0.5, 0.2, 1]])
    pairs = np.array([np.kron(row, row) for row in rows])
    dense = pairs.T @ pairs
    found = perron_eigenvalue(gain, lambda M: (dense @ M.ravel()).reshape(3, 3), np.eye(3), 0)
    assert found == pytest.approx(np.linalg.eigvals(gain.reshape(-1, 1) * dense).real.max())


def test_a_momentum_that_can_never_be_stable_is_refused(tall):
    with pytest.raises(ValueError, match="momentum must be above -1 and below 1"):
        largest_stable_step(tall, 1, momentum=1.5)


def test_the_limit_ignores_schedules_and_averages_and_is_unknown_with_k(tall):
    dressed = MomentumSGD(schedule=Cosine(10), average=EMA(0.9)).on(tall)
    assert dressed.max_step_size == MomentumSGD().on(tall).max_step_size
    assert np.isnan(ReadsK().on(tall).max_step_size)


def test_the_default_step_is_the_safe_one_over_the_gain(tall):
    for momentum in (0.9, -0.3):
        estimator = MomentumSGD(momentum=momentum).on(tall)
        assert estimator.gain == pytest.approx(1 / (1 - momentum))
        assert estimator.step == pytest.approx(tall.safe_step * (1 - momentum))
    assert ReadsK().on(tall).gain == 1


@pytest.mark.parametrize(
    ("estimator", "coefficients"),
    [
        (SGD(weight_decay=1e4), stepped.plain),
        (SGD(batch_size=1, probabilities=[1e-6] + [1] * 29), stepped.plain),
        (MomentumSGD(momentum=-0.99, batch_size=1), stepped.heavy_ball(-0.99)),
    ],
)
def test_the_default_step_is_less_where_that_would_diverge(estimator, coefficients, tall):
    estimator = estimator.on(tall)
    oracle = oracle_for(estimator, coefficients)
    assert stepped.spectral_radius(oracle, tall.X) < 1
    oracle.step = tall.safe_step / estimator.gain
    assert stepped.spectral_radius(oracle, tall.X) > 1


@pytest.mark.parametrize(
    "options",
    [
        {"average": Tail(0.5)},
        {"schedule": Power(0.5), "average": Tail(0.5)},
        {"schedule": Cosine(warmup=0.1), "average": EMA(0.9)},
        {"schedule": Linear(hold=0.5)},
    ],
    ids=str,
)
def test_without_noise_in_the_limit_weight_decay_ends_at_ridge(options):
    design = random_design(np.random.default_rng(0), "tall", 2)
    estimator = MomentumSGD(weight_decay=0.25, **options).on(design)
    ridge = Ridge().on(design).risk(4)
    assert estimator.risk(steps=[1e30, np.inf]) == pytest.approx([ridge] * 2, rel=1e-7)


@pytest.mark.parametrize("average", [None, Tail(0.5), EMA(0.9)])
@pytest.mark.parametrize("schedule", [StepDecay(0.1, 1), StepDecay(0.5, 3), Power(9, 30)])
def test_steps_with_a_finite_sum_end_where_the_velocity_runs_out(schedule, average):
    design = random_design(np.random.default_rng(0), "tall", 2)
    cls = heavy_ball_class(0.98, "previous")
    # That form keeps each step's own size in its velocity.
    oracle = oracle_for(
        cls(schedule=schedule).on(design),
        lambda step, k: ([[1, 0.98], [0, 0.98]], [step, step], [1, 0]),
    )
    (end,) = stepped.errors(oracle.moments, design.X, design.y, [(design.X, design.y)], [1200])
    estimator = cls(schedule=schedule, average=average).on(design)
    assert estimator.train_error(steps=[1e30, np.inf]) == pytest.approx([end[0]] * 2, rel=1e-7)


@pytest.mark.parametrize(
    ("estimator", "steps", "error", "message"),
    [
        (ReadsK(), 1e8, LimitError, r"reads k.*limit of 1e\+07"),
        (ReadsK(), np.inf, ValueError, "limit at t=inf is not known"),
        (ReadsK(schedule=StepDecay(0.5, 2)), np.inf, ValueError, "limit at t=inf is not known"),
        (SGD(schedule=StepDecay(1 - 1e-9, 2)), 1e9, LimitError, "schedule that jumps"),
        (SGD(schedule=Power(1.001)), np.inf, LimitError, "out of reach"),
        (SGD(schedule=Power(2), average=Tail(0.5)), 1e300, LimitError, r"limited to 1e\+100"),
    ],
)
def test_what_is_out_of_reach_is_refused_before_any_step(estimator, steps, error, message, tall):
    reports = []
    with progress.watched(reports.append), pytest.raises(error, match=message):
        estimator.on(tall).risk(steps=steps)
    assert not reports


def test_progress_is_reported_while_stepping(tall):
    factors, reports = np.random.default_rng(0).uniform(size=30_000), []
    with progress.watched(reports.append):
        SGD(schedule=factors).on(tall).algorithmic_variance(steps=30_000)
    assert reports == sorted(reports)
    assert reports[-1] == 1
    assert np.diff(reports, prepend=0).max() < 0.3


def test_with_a_schedule_or_k_the_curve_decides_the_status(tall):
    step = near_limit(SGD(), tall, 1.5).step
    estimators = {
        "recovers": SGD(step_size=step, schedule=StepDecay(0.5, 2)),
        "too_slowly": SGD(step_size=step, schedule=Power(0.01)),
        "small": ReadsK(step_size=1e-6),
        "large": ReadsK(step_size=step),
    }
    with pytest.warns(sgsim.UnstableStepWarning):
        results = sgsim.Study(tall, estimators, steps=[1, 10, 50, 100, 200]).run()
    assert results.status.values.ravel().tolist() == ["ok", "unstable", "ok", "unstable"]


def test_a_row_that_is_nearly_always_drawn_is_refused():
    X = np.random.default_rng(0).standard_normal((6, 3)) * [[1e6], [1], [1], [1], [1], [1]]
    sgd = sgsim.estimators.SGD(probabilities="row_norms").on(sgsim.Design(X))
    with pytest.raises(sgsim.AccuracyError, match="all rows but row 0"):
        sgd.risk(steps=10)


def test_a_step_that_overflows_at_once_is_refused():
    with pytest.raises(ValueError, match=r"step_size=1e\+300 is over .* times the safe step"):
        sgsim.estimators.SGD(step_size=1e300).on(sgsim.Design(np.eye(2)))
