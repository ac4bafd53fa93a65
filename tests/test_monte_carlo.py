"""Estimators that have only a trajectory, against the exact ones that they copy."""

import tracemalloc

import attrs
import numpy as np
import pytest

import sgsim
from sgsim.estimators import SGD, Ridge

TIMES = np.array([0.1, 0.3, 0.75])
RISKS = ["bias", "variance", "algorithmic_variance", "risk"]
CALLS = []


@attrs.frozen(kw_only=True)
class PlainRidge(sgsim.Estimator):
    name = "plain_ridge"

    def trajectory(self, times, y, rng):
        CALLS.append(1)
        X, n, p = self.design.X, self.design.n, self.design.p
        t = times[:, None, None]
        return np.linalg.solve(t * X.T @ X + n * np.eye(p), t * (X.T @ y)[:, None])[..., 0]


@attrs.frozen(kw_only=True)
class PlainSGD(sgsim.Estimator):
    name = "plain_sgd"
    step_size: float = 0.05  # a third of the limit on `wide`, so that error bars are finite

    def trajectory(self, times, y, rng):
        X, counts = self.design.X, np.rint(times / self.step_size).astype(int)
        iterates = [np.zeros(self.design.p)]
        for rows in rng.integers(len(X), size=(counts[-1], 3)):
            beta = iterates[-1]
            iterates.append(beta + self.step_size / 3 * (y[rows] - X[rows] @ beta) @ X[rows])
        return np.array(iterates)[counts]


@attrs.frozen(kw_only=True)
class FilteredSGD(PlainSGD, sgsim.StochasticEstimator):
    name = "filtered_sgd"

    def filter(self, s, t):
        return 1 - (1 - self.step_size * s) ** np.rint(t / self.step_size)


@pytest.fixture(scope="module")
def centred(tall):
    return sgsim.Design.from_data(tall.X[:9], tall.y[:9])


@pytest.mark.parametrize("shape", ["tall", "wide", "centred"])
@pytest.mark.parametrize("cls", [PlainRidge, PlainSGD, FilteredSGD])
def test_simulation_reproduces_the_exact_values(cls, shape, request):
    design = request.getfixturevalue(shape)
    copy = cls(runs=1000).on(design)
    exact = (Ridge() if cls is PlainRidge else SGD(step_size=0.05, batch_size=3)).on(design)
    asked = [(name, [metric]) for name in RISKS for metric in design.metrics]
    asked += [("train_error", [])] + [("test_error", [])] * (shape == "tall")
    for name, metric in asked:
        expected = getattr(exact, name)(TIMES, *metric)
        error = copy.stderr(name, TIMES, *metric)
        assert (np.abs(getattr(copy, name)(TIMES, *metric) - expected) <= 4.5 * error + 1e-12).all()
    assert (copy.risk_stderr(TIMES) > 0).all()
    assert (copy.risk_stderr(TIMES) < 0.05 * exact.risk(TIMES)).all()
    assert not exact.risk_stderr(TIMES).any()
    assert copy.stderr("bias", TIMES).any() == (cls is not FilteredSGD)
    np.testing.assert_allclose(copy.risk(TIMES), copy.bias(TIMES) + copy.variance(TIMES))


@pytest.mark.parametrize("cls", [PlainRidge, FilteredSGD])
def test_intervals_cover_the_exact_risk_about_95_percent_of_the_time(cls, wide):
    exact = (
        (Ridge() if cls is PlainRidge else SGD(step_size=0.05, batch_size=3)).on(wide).risk(0.15)
    )
    copies = [cls(seed=seed, runs=100).on(wide) for seed in range(200)]
    covered = [abs(copy.risk(0.15) - exact) < 1.96 * copy.risk_stderr(0.15) for copy in copies]
    assert np.mean(covered) == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / 200))


def test_one_set_of_runs_serves_every_metric_and_method(tall, monkeypatch):
    copy = PlainRidge(runs=10).on(tall)
    monkeypatch.delattr(np.linalg, "svd")
    CALLS.clear()
    for name in [*RISKS, "risk_stderr"]:
        for metric in tall.metrics:
            getattr(copy, name)(TIMES[::-1], metric)
    assert len(CALLS) == 30


def test_memory_does_not_grow_with_the_runs():
    """It does up to about a thousand, while the sample of the tail fills."""
    design, times, peaks = sgsim.Design.synthetic(10, 40), np.linspace(0, 0.02, 20), []
    PlainSGD(runs=2).on(design).risk(times)  # so that imports do not count
    for runs in (1100, 2200):
        tracemalloc.start()
        PlainSGD(runs=runs).on(design).risk(times)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_a_plain_loop_that_overflows_gives_inf(tall):
    estimator = PlainSGD(step_size=1e3, runs=4).on(tall)
    assert estimator.risk([0, 3e5])[1] == estimator.train_error(3e5) == np.inf


def test_faults_in_a_trajectory_are_named(tall):
    @attrs.frozen(kw_only=True)
    class Faulty(sgsim.Estimator):
        name = "faulty"
        width: int

        def trajectory(self, times, y, rng):
            y[:] = 0
            return np.full((len(times), self.width), np.nan)

    with pytest.raises(ValueError, match=r"shape \(1, 4\), not .* \(1, 5\)"):
        Faulty(width=4).on(tall).risk(1)
    with pytest.raises(ValueError, match="faulty has no value at t=1"):
        Faulty(width=5).on(tall).risk(1)
    with pytest.raises(ValueError, match="cannot be simulated to t=inf"):
        PlainSGD().on(tall).risk(np.inf)
    assert tall.y.any()


@pytest.mark.parametrize("by_time", [False, True])
def test_a_closed_form_for_some_metrics_or_times_leaves_errors_on_the_rest(by_time, tall):
    @attrs.frozen(kw_only=True)
    class Partial(FilteredSGD):
        def exact_algorithmic_variance(self, times, metric):
            known = times[-1] < TIMES[-1] if by_time else metric.name == "in_sample"
            return np.zeros_like(times) if known else None

        exact_conditional_variance = exact_algorithmic_variance

    results = sgsim.Study(tall, [Partial(runs=8)], times=TIMES).run()
    assert (results.risk_stderr.sel(metric="estimation") > 0).all()
    assert (results.test_error_stderr > 0).all()
    assert (results.risk_stderr.sel(metric="in_sample") > 0).all() == by_time


def test_a_filter_that_overflows_gives_inf(wide):
    assert FilteredSGD(step_size=3).on(wide).bias(3e4) == np.inf


def test_a_loop_that_does_not_count_its_steps_is_presumed_to_take_safe_ones():
    design = sgsim.Design.synthetic(30, 30)
    assert PlainRidge().on(design).reach("risk", 1e9) == pytest.approx(1e5 * design.safe_step)


@pytest.mark.filterwarnings("ignore:filtered_sgd has no closed form")
def test_distance_to_ridge_is_inf_for_a_filter_that_overflows(wide):
    assert sgsim.bounds.distance_to_ridge(FilteredSGD(step_size=3, runs=2).on(wide), 3e4) == np.inf
