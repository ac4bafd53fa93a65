"""Steps, epochs and time, with and without a schedule."""

import attrs
import numpy as np
import pytest
import stepped
from methods import expected_curves, factor_of, heavy_ball_class, oracle_for, worst_error

import sgsim
from sgsim import estimators as e
from sgsim.averaging import EMA, Tail
from sgsim.schedules import Cosine, Linear, Power, StepDecay

SCHEDULES = [
    Cosine(900, warmup=40),
    Linear(900, warmup=7, hold=300),
    StepDecay(0.7, 130),
    Power(0.5, 3),
    Power(1),
    np.linspace(2, 0.1, 900),
]


@pytest.mark.parametrize("schedule", SCHEDULES, ids=lambda schedule: type(schedule).__name__)
def test_time_is_the_gain_times_the_sum_of_the_steps(schedule, tall):
    estimator = e.MomentumSGD(momentum=0.75, step_size=0.01, schedule=schedule).on(tall)
    counts, factor = np.arange(901.0), factor_of(estimator.schedule)
    times = 0.04 * np.cumsum([0] + [factor(k) for k in range(900)])
    np.testing.assert_allclose(estimator.time_after(counts), times, rtol=1e-11)
    for share, nearest in ((0.45, counts[:-1]), (0.55, counts[1:])):
        np.testing.assert_array_equal(estimator.steps(times[:-1] + share * np.diff(times)), nearest)


@pytest.mark.parametrize("average", [None, Tail(0.5), EMA(0.9)])
@pytest.mark.parametrize("schedule", [Cosine(20), Linear(20), [1.0] * 20])
def test_after_its_last_step_a_run_is_frozen(schedule, average, tall):
    estimator, counts = e.MomentumSGD(schedule=schedule, average=average).on(tall), [20, 21, 1e9]
    for values in (
        estimator.risk(steps=[*counts, np.inf]),
        estimator.path(steps=[*counts, np.inf]),
        estimator.time_after(counts),
        estimator.train_error([estimator.time_after(20), 1e9, np.inf]),
    ):
        assert (values == values[0]).all()
    assert estimator.risk(steps=19) != estimator.risk(steps=20)


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [
        (Cosine(), stepped.cosine),
        (Cosine(warmup=10), lambda count: stepped.cosine(count, 10)),
        (Linear(warmup=0.25, hold=0.5), lambda count: stepped.linear(count, count / 4, count / 2)),
    ],
)
def test_without_a_length_each_point_ends_a_run_of_its_own(schedule, factors, tall):
    estimator, counts = e.MomentumSGD(schedule=schedule, average=Tail(0.5)).on(tall), [4, 40, 600]
    oracle = oracle_for(estimator, stepped.heavy_ball(0.9))

    def ends(X, L, counts):
        for count in counts:
            oracle.factor = factors(count)
            yield oracle.moments(X, L, [count])

    expected = expected_curves(tall, lambda *a: map(np.vstack, zip(*ends(*a), strict=True)), counts)
    assert worst_error(estimator, expected, counts)[0] < 1e-6


@pytest.mark.parametrize("name", e.__all__)
def test_every_built_in_takes_steps_and_epochs(name, tall):
    estimator = getattr(e, name)(runs=4).on(tall)
    step = estimator.step or tall.safe_step
    times = np.array([2, 4]) * step * getattr(estimator, "gain", 1)
    if name == "ConjugateGradient":
        times = estimator.time_after([2, 4])
        assert estimator.steps(times).tolist() == [2, 4]
    np.testing.assert_allclose(estimator.train_error(steps=[2, 4.0]), estimator.train_error(times))
    # These 30 rows make about one default batch.
    np.testing.assert_array_equal(estimator.path(epochs=[2, 4]), estimator.path(steps=[2, 4]))


def test_epochs_round_to_the_nearest_step(tall):
    for estimator, counts in [
        (heavy_ball_class(0.5)(batch_size=4), [8, 15, 1]),
        (e.SGD(batch_size=4, shuffle=True), [8, 16, 1]),
        (e.GradientDescent(), [1, 2, 0]),
    ]:
        bound = estimator.on(tall)
        np.testing.assert_array_equal(bound.path(epochs=[1.02, 2, 0.1]), bound.path(steps=counts))


def test_a_plugin_with_its_own_clock_takes_steps(tall):
    @attrs.frozen(kw_only=True)
    class Counter(sgsim.Estimator):
        name = "counter"

        def steps(self, times):
            return np.floor(np.sqrt(times))

        def trajectory(self, times, y, rng):
            return np.outer(self.steps(times), np.ones(self.design.p))

    assert Counter().on(tall).path(steps=[7, 0, 100])[:, 0].tolist() == [7, 0, 100]


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ({"t": 1, "steps": 1}, "not t and steps together"),
        ({"steps": 1, "epochs": 1}, "not steps and epochs together"),
        ({"steps": 1.5}, "steps must be whole numbers"),
        ({}, "steps or epochs in its place"),
    ],
)
def test_one_axis_must_be_given(axes, message, tall):
    with pytest.raises(ValueError, match=message):
        e.SGD().on(tall).risk(**axes)
