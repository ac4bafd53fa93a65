"""Studies over steps and over epochs."""

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from typer.testing import CliRunner

import sgsim
from sgsim import Study, analysis, plot
from sgsim.cli import app
from sgsim.estimators import SGD, SGF, GradientDescent, MomentumSGD, Ridge, ShuffledSGD
from sgsim.schedules import Cosine, StepDecay

EPOCHS = np.array([1, 2, 5, 50])


@pytest.fixture(scope="module")
def by_epoch(tall):
    estimators = ["ridge", SGD(step_size=0.02), SGF(step_size=0.02), GradientDescent()]
    return Study(tall, estimators, epochs=EPOCHS, sweep={"batch_size": [1, 7]}, paths=1).run()


def test_steps_replace_time_which_becomes_a_variable(tall):
    steps = np.array([0, 10, 1000])
    estimators = [Ridge(), SGF(step_size=0.01), MomentumSGD(step_size=0.01, momentum=0.8)]
    results = Study(tall, estimators, steps=[1e3, 10, 0, 10]).run()
    assert results.risk.dims == ("estimator", "metric", "steps")
    assert results.time.dims == results.epochs.dims == ("estimator", "steps")
    np.testing.assert_allclose(results.time, np.outer([tall.safe_step, 0.01, 0.05], steps))
    np.testing.assert_allclose(results.epochs, [steps * 32 / 30] * 3)
    for estimator, time, risk in zip(estimators, results.time, results.risk[:, 0], strict=True):
        np.testing.assert_allclose(risk, estimator.on(tall).risk(time))


def test_each_cell_turns_epochs_into_its_own_steps(by_epoch, tall):
    steps = np.rint(np.outer([30 / 32, 30 / 7, 30 / 7, 1], EPOCHS))
    np.testing.assert_array_equal(by_epoch.steps.sel(batch_size=7), steps)
    sgd = by_epoch.sel(estimator="sgd", batch_size=1)
    bound = SGD(step_size=0.02, batch_size=1).on(tall)
    np.testing.assert_allclose(sgd.test_error, bound.test_error(0.6 * EPOCHS))
    np.testing.assert_allclose(sgd.path, bound.sample(0.6 * EPOCHS, 1))


def test_schedules_are_read_by_their_steps(tall):
    # After 60 halvings, time no longer tells steps apart, but an average still moves.
    halving = SGD(schedule=StepDecay(0.5, 1), average=sgsim.averaging.EMA(0.99))
    estimators = {"halving": halving, "cosine": SGD(schedule=Cosine(steps=60), batch_size=30)}
    results = Study(tall, estimators, steps=[100, 300]).run()
    np.testing.assert_allclose(results.risk[0, 0], halving.on(tall).risk(steps=[100, 300]))
    assert results.risk[0, 0, 1] < 0.99 * results.risk[0, 0, 0]
    assert results.epochs[1].values.tolist() == [60, 60]  # frozen


def test_analysis_answers_in_the_grids_unit(by_epoch):
    stop = analysis.optimal_time(by_epoch)
    assert (stop == by_epoch.risk.idxmin("epochs")).all()
    there = by_epoch.sel(epochs=stop).isel(estimator=[1, 2, 3])
    best = analysis.summary(by_epoch).isel(estimator=[1, 2, 3])
    for name in ("time", "steps", "epochs", "risk"):
        assert (best[f"best_{name}"] == there[name]).all()
    one = by_epoch.sel(estimator="sgd", batch_size=7, metric="estimation")
    assert analysis.steps_to_target(one, one.risk[2].item()) == 21


def test_a_short_run_does_not_cut_off_ridges_best(tall):
    results = Study(tall, ["ridge", "sgd"], steps=[1, 2, 3], metrics="estimation").run()
    bayes = np.trace(np.linalg.inv(tall.X.T @ tall.X + 5 * np.eye(5)))
    for part in results, results.sel(steps=[1, 2]):
        best = analysis.summary(part).squeeze()
        assert best.best_risk[0] == pytest.approx(bayes)
        assert best.ratio_to_ridge[1] == pytest.approx(part.risk[1, 0, -1].item() / bayes)
        assert best.at_grid_end.values.tolist() == [False, True]


@pytest.mark.parametrize(
    "draw", [plot.risk, plot.bias_variance, plot.ratio, plot.error, plot.paths]
)
def test_plots_follow_the_grid(draw, by_epoch):
    ax = draw(by_epoch, ax=Figure().add_subplot())
    assert "epochs" in ax.get_xlabel()
    np.testing.assert_array_equal(ax.get_lines()[0].get_xdata(), EPOCHS)


def test_the_unit_is_kept_by_the_cache_the_fingerprint_and_a_file(tall, tmp_path):
    studies = [
        Study(tall, [SGD(batch_size=3)], **{k: [1, 2]}) for k in ("times", "steps", "epochs")
    ]
    assert len({study.fingerprint for study in studies}) == 3
    for study in [*studies, *studies]:
        sgsim.save(study.run(cache=tmp_path / "cache"), tmp_path / "results.nc")
        xr.testing.assert_identical(sgsim.load(tmp_path / "results.nc"), study.run())


@pytest.mark.parametrize(
    ("line", "unit", "points"),
    [
        ("steps = { start = 1, stop = 4, count = 9 }", "steps", [1, 2, 3, 4]),
        ("epochs = [0.5, 2]", "epochs", [0.5, 2]),
    ],
)
def test_a_study_file_takes_the_same_keys(line, unit, points, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sgsim.cli.pictures.draw_study", lambda *_: [])
    (tmp_path / "s.toml").write_text(f'{line}\nestimators = ["sgd"]\n[design]\nn = 64\np = 3\n')
    assert unit in CliRunner().invoke(app, ["run", "s.toml"], catch_exceptions=False).stdout
    assert sgsim.load("sgsim-results/s/results.nc")[unit].values.tolist() == points


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"times": [1], "steps": [1]}, "not times and steps together"),
        ({"steps": [1.5]}, "steps.*whole"),
        ({"epochs": [-1]}, "epochs has the negative"),
        ({"epochs": []}, "epochs must be a list"),
        ({"steps": [1e12]}, "past the limit"),
    ],
)
def test_mistakes_are_refused_before_any_work(grid, message, tall):
    with pytest.raises(ValueError, match=message):
        Study(tall, [ShuffledSGD()], **grid)


def test_messages_do_not_call_a_count_of_steps_a_time(tall):
    sgd = ShuffledSGD(step_size=2, batch_size=1, runs=5).on(tall)
    with pytest.warns(sgsim.UnstableStepWarning, match=r"at steps=50\."):
        sgd.risk(steps=[1, 5, 20, 50])
    with pytest.warns(sgsim.UnstableStepWarning, match=r"at t=100\."):
        sgd.risk([2, 10, 40, 100])
    with pytest.raises(ValueError, match=r"to steps=2e\+09 would take"):
        ShuffledSGD().on(tall).path(steps=2e9)
