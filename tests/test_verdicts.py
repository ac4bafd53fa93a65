"""What is said of runs: whether they support an error bar, and whether they diverge."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import attrs
import numpy as np
import pytest

import sgsim
from sgsim.estimators import SGD, Ridge, ShuffledSGD
from sgsim.families.divergence import diverges

DECAYING = sgsim.Design.synthetic(100, 20, decay=2)
ONE_FEATURE = sgsim.Design.synthetic(50, 1)
QUIET = sgsim.Design.synthetic(100, 20, decay=2, noise_variance=1e-4)


@attrs.frozen(kw_only=True)
class SimulatedSGD(sgsim.Estimator):
    """SGD at batch size 1 that states no closed form and no limit."""

    name = "simulated_sgd"
    step_size: float

    def trajectory(self, times, y, rng):
        return self.trajectories(times, y[None], [rng])[0]

    def trajectories(self, times, responses, rngs):
        sgd = SGD(step_size=self.step_size, batch_size=1).on(self.design)
        return sgd.trajectories(times, responses, rngs)


def trials(design, fraction, steps, count, runs=200):
    """Return whether each trial's interval for the risk is finite, and whether it misses."""
    step = fraction * SGD(batch_size=1).on(design).max_step_size
    t = step * np.array(steps)
    exact = SGD(step_size=step, batch_size=1).on(design).risk(t, "in_sample")
    copies = [
        SimulatedSGD(step_size=step, seed=seed, runs=runs).on(design) for seed in range(count)
    ]
    errors = np.array([copy.risk_stderr(t, "in_sample") for copy in copies])
    gaps = np.array([copy.risk(t, "in_sample") - exact for copy in copies])
    return np.isfinite(errors), np.abs(gaps) > 1.96 * errors


@pytest.mark.parametrize("fraction", [0.9, 0.99])
def test_finite_intervals_seldom_miss_at_large_stable_steps(fraction):
    _, missed = trials(DECAYING, fraction, [50, 500], 10)
    assert missed.mean() <= 0.15


def test_a_tail_is_seen_after_most_runs_have_converged():
    wide = sgsim.Design.synthetic(20, 50, correlation=0.5)
    assert trials(wide, 0.99, [512, 1024], 8)[1].mean() <= 0.15
    assert trials(wide, 0.3, [512, 4096], 4)[0].all()


@pytest.mark.parametrize("design", [DECAYING, ONE_FEATURE, QUIET])
def test_intervals_are_finite_at_moderate_steps(design):
    finite, missed = trials(design, 0.3, [0, 1, 10, 200], 15)
    assert finite.mean(axis=0).min() >= 0.85
    assert missed.mean() <= 0.15


@pytest.mark.parametrize("fraction", [0.8, 0.99])
@pytest.mark.parametrize("design", [ONE_FEATURE, QUIET])
def test_finite_intervals_of_few_runs_seldom_miss(design, fraction):
    _, missed = trials(design, fraction, [30, 300], 50, runs=20)
    assert missed.mean(axis=0).max() <= 0.15


def test_one_long_row_that_sets_the_limit_takes_the_intervals_away():
    design = sgsim.Design.synthetic(80, 10, distribution="student_t", seed=5)
    assert trials(design, 0.99, [300], 15)[1].mean() <= 0.15


def test_the_intervals_of_very_few_runs_are_widened_enough():
    assert trials(DECAYING, 0.05, [30, 300], 60, runs=4)[1].mean() <= 0.06


def test_few_runs_at_a_small_step_keep_their_intervals():
    finite, missed = trials(DECAYING, 0.05, [1, 30, 300], 50, runs=10)
    assert finite.mean(axis=0).min() >= 0.8
    assert missed.mean() <= 0.1


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_error_bars_do_not_depend_on_the_units_of_the_features(scale):
    def bars(scale):
        design = sgsim.Design(scale * DECAYING.X, beta=sgsim.Prior(scale**-2))
        copy = SimulatedSGD(step_size=0.5 * SGD(batch_size=1).on(design).max_step_size, runs=50)
        return copy.on(design).risk_stderr(copy.step_size * np.array([3, 30, 300]), "in_sample")

    assert np.isfinite(bars(1)).any()
    np.testing.assert_allclose(bars(scale), bars(1), rtol=1e-6)


def test_train_error_has_no_error_bar_near_the_limit_either():
    limit = SGD(batch_size=1).on(DECAYING).max_step_size
    for fraction, expected in (0.3, False), (0.99, True):
        copy = SimulatedSGD(step_size=fraction * limit).on(DECAYING)
        assert np.isinf(copy.stderr("train_error", [0, 500 * copy.step])).tolist() == [0, expected]


def test_shuffling_is_judged_by_its_runs():
    design = sgsim.Design.synthetic(100, 20)
    stable = ShuffledSGD(step_size=1.027, batch_size=50, runs=20).on(design)
    assert stable.risk([10, 1000]).max() < 10  # and the suite makes the warning an error
    with pytest.warns(sgsim.UnstableStepWarning, match="shuffled_sgd diverges") as caught:
        assert attrs.evolve(stable, step_size=1.5).on(design).risk(100) > 1e6
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("fraction", [0.5, 0.99, 0.999, 1.02, 2])
def test_an_exact_curve_gives_the_verdict_of_the_exact_limit(fraction, recwarn):
    step = fraction * SGD(batch_size=1).on(DECAYING).max_step_size
    sgd, times = SGD(step_size=step, batch_size=1).on(DECAYING), np.geomspace(1, 1e5, 40)
    assert diverges(times, sgd.train_error(times), np.mean(DECAYING.y**2)) == (fraction > 1)


def test_growth_that_is_not_yet_huge_counts_and_missing_times_do_not():
    times = np.arange(10.0)
    assert diverges(times, np.where(times < 9, 2.0**times, np.nan), scale=1)
    assert not diverges(times[-1:], np.array([1e3]), scale=1)  # one time shows no growth
    assert not diverges(times, np.minimum(10.0**times, 1e3), scale=1)


def test_threads_may_share_a_bound_estimator(tall):
    ridge, interval = Ridge().on(tall), sys.getswitchinterval()
    expected = ridge.risk(np.arange(7))

    def ask(first):
        for turn in range(first, first + 20_000):
            assert ridge._memory.keep("test", turn % 7, lambda t=turn: t % 7, 2) == turn % 7
        return ridge.risk(np.arange(7))

    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            np.testing.assert_array_equal(list(pool.map(ask, range(4))), [expected] * 4)
    finally:
        sys.setswitchinterval(interval)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(ridge)).risk(np.arange(7)), expected)
