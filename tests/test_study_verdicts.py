"""What a study makes of simulated cells: where they stop, and what it says of them."""

import attrs
import numpy as np
import pytest
from matplotlib.figure import Figure

import sgsim
from sgsim import Design, Study, analysis, plot
from sgsim.cli.report import show_summary
from sgsim.estimators import SGD, ShuffledSGD


@attrs.frozen(kw_only=True)
class Slow(sgsim.StochasticEstimator):
    """Gradient flow with a little noise, which claims to take steps of 1e-5."""

    name = "slow"
    step_size: float = 1e-5

    def filter(self, s, t):
        return -np.expm1(-s * t)

    def trajectory(self, times, y, rng):
        assert times[-1] <= 1
        return 1e-3 * rng.standard_normal((len(times), self.design.p))


@attrs.frozen(kw_only=True)
class Growing(sgsim.SpectralEstimator):
    name = "growing"
    rate: object = np.sqrt

    def filter(self, s, t):
        return np.expm1(self.rate(s * t))


def test_a_simulated_estimator_stops_early_and_changes_nothing_else(capsys):
    design = Design.synthetic(100, 20, decay=3, noise_variance=1e-4)
    alone = Study(design, ["ridge", "sgd"]).run()
    results = Study(design, ["ridge", "sgd", Slow(runs=100)]).run()
    assert (
        results[list(alone)]
        .drop_vars("message")
        .isel(estimator=[0, 1])
        .equals(alone.drop_vars("message"))
    )
    slow, best = results.sel(estimator="slow"), analysis.summary(results).sel(metric="estimation")
    assert best.ratio_to_ridge[1] == pytest.approx(1.03, abs=0.005)
    for name in ("risk", "risk_stderr", "variance", "train_error"):
        assert (slow[name].notnull() == (slow.time <= 1)).all()
    assert slow.bias.notnull().all()  # which is exact
    assert slow.status == "ok"
    assert "too many steps" in slow.message.item()
    assert best.at_grid_end[2]
    assert "stopped" in best.remark[2].item()
    show_summary(results)
    assert "slow: Times from" in capsys.readouterr().out


def test_paths_stop_early_too_but_not_exact_curves(tall):
    results = Study(tall, [SGD(step_size=1e-6, batch_size=1)], paths=1).run()
    assert results.risk.notnull().all()
    assert (results.path.notnull() == (results.steps <= 100_000)).all()
    last = results.dropna("time").isel(time=-1)
    ends = {note.xy for note in plot.paths(results, ax=Figure().add_subplot()).texts}
    assert ends == {(last.time.item(), value) for value in last.path.values.ravel()}


def test_without_a_limit_the_curves_decide_the_status():
    design = Design.synthetic(100, 20)
    estimators = {
        "growing": Growing(),
        "stable": ShuffledSGD(step_size=1.027, batch_size=50, runs=10),
        "too large": ShuffledSGD(step_size=1.5, batch_size=50, runs=10),
    }
    with pytest.warns(sgsim.UnstableStepWarning, match="growing diverges") as caught:
        results = Study(design, estimators).run()
    assert len(caught) == 1
    assert results.status.values.tolist() == ["unstable", "ok", "unstable"]


def test_a_mean_that_a_few_runs_carry_is_not_shown_as_an_estimate(capsys):
    design = Design.synthetic(100, 20, decay=2)
    step = 0.99 * SGD(batch_size=1).on(design).max_step_size

    @attrs.frozen(kw_only=True)
    class Simulated(sgsim.Estimator):
        name = "simulated"
        trajectory = None

        def trajectories(self, *arguments):
            return SGD(step_size=step, batch_size=1).on(design).trajectories(*arguments)

    study = Study(design, ["ridge", Simulated()], times=[0.01, 500 * step], metrics="in_sample")
    results = study.run()
    cell = results.isel(estimator=1, metric=0)
    assert np.isinf(cell.risk_stderr).values.tolist() == [False, True]
    assert "heavy tail" in cell.message.item()
    for draw in (plot.risk, plot.ratio):
        line = draw(results, metric="in_sample", ax=Figure().add_subplot()).get_lines()[1]
        assert np.isnan(line.get_ydata()).tolist() == [False, True]
        assert "no estimate" in line.get_label()
    late = results.isel(time=[1])
    best = analysis.summary(late).isel(estimator=1, metric=0)
    assert np.isnan([best.best_risk, best.ratio_to_ridge]).all()
    assert best.best_risk_stderr == np.inf
    assert analysis.optimal_time(late)[1].isnull()
    show_summary(late)
    shown = capsys.readouterr().out
    assert "few runs carry" in shown
    assert f"{cell.risk[1].item():#.6g}" not in shown


def test_functions_as_parameters_count_in_the_fingerprint(tall):
    def power(exponent):
        return Study(tall, [Growing(rate=lambda x: x**exponent)]).fingerprint

    assert power(1) == power(1) != power(2)
