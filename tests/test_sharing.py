"""A sweep's cells share one basis."""

from contextlib import nullcontext

import numpy as np
import oracle
import pytest
import xarray as xr

import sgsim
from sgsim import Design, Study, progress
from sgsim.estimators import SGD
from sgsim.moments import solver

TIMES = np.geomspace(1e-2, 1e3, 8)


@pytest.fixture(scope="module")
def design():
    return Design.synthetic(45, 20, correlation=0.3, beta=np.linspace(-1, 1, 20))


def sweep(design, estimators=("sgd",), **options):
    limit = SGD(batch_size=1).on(design).max_step_size
    values = {"step_size": limit * np.array([1e-3, 0.1, 0.4, 0.7, 0.98]), "batch_size": [1, 3, 40]}
    return Study(design, estimators, times=TIMES, sweep=values, **options)


@pytest.fixture
def bases(monkeypatch):
    made, basis = [], solver.Basis
    monkeypatch.setattr(solver, "Basis", lambda *given: made.append(basis(*given)) or made[-1])
    return made


def test_one_basis_a_metric_gives_every_cell_its_own_answer(design, bases):
    results = sweep(design, ["sgd", "sgf"], metrics=["estimation", "in_sample"]).run()
    assert len(bases) == 2
    assert len(bases[0].target) < 20 * 21 / 2
    X, second = design.X, np.outer(design.beta, design.beta)
    for name, step, batch in [("sgd", 4, 0), ("sgd", 2, 1), ("sgf", 1, 0)]:
        cell = results.sel(estimator=name).isel(step_size=step, batch_size=batch)
        setting = TIMES, float(cell.step_size), 1 / int(cell.batch_size), name == "sgd"
        true = oracle.risk_parts(X, second, 1, {"W": np.eye(20)}, *setting)["W"]
        pairs = [
            (cell.algorithmic_variance.sel(metric="estimation"), true["algorithmic_variance"]),
            (cell.train_error, oracle.errors(X, design.y, [(X, design.y)], *setting)[0]),
        ]
        for ours, theirs in pairs:
            assert (np.abs(ours - theirs) <= 1e-7 * np.maximum.accumulate(theirs)).all()


def test_a_resumed_study_has_the_same_numbers(design, tmp_path):
    whole = sweep(design).run(cache=tmp_path)
    for path in sorted(tmp_path.rglob("*.npz"))[::5]:
        path.unlink()
    xr.testing.assert_equal(sweep(design).run(cache=tmp_path), whole)


def test_a_step_past_the_limit_is_solved_alone(design, bases):
    limit = SGD(batch_size=1).on(design).max_step_size
    steps = {"step_size": [limit / 10, limit / 2, 1.1 * limit]}
    study = Study(design, [SGD(batch_size=1)], times=[1], sweep=steps, metrics=["in_sample"])
    with pytest.warns(sgsim.UnstableStepWarning):
        results = study.run()
    assert len(bases) == 3  # one that is shared, and two that check each other
    assert results.status.values.ravel().tolist() == ["ok", "ok", "unstable"]


def test_isotropic_prediction_risk_needs_no_solve_of_its_own(bases):
    sgd = SGD().on(Design.synthetic(30, 20))
    np.testing.assert_allclose(sgd.risk(TIMES, "prediction"), sgd.risk(TIMES), rtol=1e-12)
    assert len(bases) == 1


def test_progress_moves_within_one_solve(design):
    fractions = []
    with progress.watched(fractions.append):
        SGD(batch_size=1).on(design).algorithmic_variance(1)
    assert fractions == sorted(fractions)
    assert len({fraction for fraction in fractions if 0 < fraction < 1}) >= 2


def test_a_search_grows_one_basis_and_reports_the_error_of_a_solve_alone(design, bases):
    tuned = sgsim.tuning.tune(design, batch_sizes=[1, 4], tolerance=0.5)
    assert len(bases) == 1
    for size in (1, 4):
        advice = tuned.sel(batch_size=size)
        alone = SGD(step_size=float(advice.step_size), batch_size=size).on(design)
        error = alone.risk(steps=float(advice.steps), metric="prediction") + 1
        assert float(advice.error) == pytest.approx(error, rel=1e-7)


@pytest.mark.filterwarnings("ignore::sgsim.UnstableStepWarning")
@pytest.mark.parametrize(
    "options",
    [{}, {"step_size": 1.0}, {"schedule": np.random.default_rng(0).uniform(0.5, 1, 500)}],
    ids=["plain", "unstable", "stepped"],
)
def test_a_cells_bar_moves_forward_in_small_steps(design, options, monkeypatch):
    shown = [0.0]
    monkeypatch.setattr("sgsim.study.running._progress_bar", lambda _: nullcontext(shown.append))
    Study(design, [SGD(batch_size=1, **options)], steps=[500], metrics=["estimation"]).run()
    moves = np.diff(shown) / shown[-1]
    assert moves.min() > -1e-12
    assert moves.max() < 0.5
    assert (moves > 0.02).sum() >= 5


@pytest.mark.parametrize("fractions", [[0.01], [1e-4, 0.01, 0.3]], ids=["alone", "shared"])
@pytest.mark.parametrize("count", [1, 40])
def test_test_rows_that_see_none_of_an_outlier_keep_their_digits(fractions, count):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((40, 20)), rng.standard_normal(40)
    rows, zeros = rng.standard_normal((count, 20)), np.zeros(count)
    y[0], X[0, :10], rows[:, 10:] = 1000, 0, 0
    design = Design(X, y=y, X_test=rows, y_test=zeros)
    sizes = SGD(batch_size=1).on(design).max_step_size * np.array(fractions)
    steps = np.array([1, 2, 3, 10, 100])
    options = {"steps": steps, "sweep": {"step_size": sizes}, "metrics": ["estimation"]}
    errors = Study(design, [SGD(batch_size=1)], **options).run().test_error.sel(estimator="sgd")
    for size, ours in zip(sizes, errors.values, strict=True):
        true = oracle.errors(X, y, [(rows, zeros)], size * steps, size, 1, True)[0]
        assert (np.abs(ours - true) <= 1e-6 * np.maximum.accumulate(true)).all()
