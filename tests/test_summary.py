"""The summary's comparison with ridge, and what it says where there is none to make."""

import numpy as np
import pytest
from typer.testing import CliRunner

import sgsim
from sgsim import Design, Prior, Study, analysis
from sgsim.cli import app

RNG = np.random.default_rng(3)
X = RNG.standard_normal((24, 2))
LINE = 1 + X @ [2, -1]
NOISE = RNG.standard_normal(24)
THREE = ["ridge", "gradient_flow", "sgf"]


@pytest.fixture
def compare(tmp_path, monkeypatch):
    """Run `sgsim compare` on X and a target; return what it prints, and the summary."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sgsim.cli.pictures.draw_study", lambda *_: [])

    def run(y, name="d.csv"):
        np.savetxt(name, np.column_stack([X, y]), delimiter=",", header="a,b,y", comments="")
        done = CliRunner().invoke(app, ["compare", name, "--target", "y", "--overwrite"])
        assert done.exit_code == 0
        (file,) = tmp_path.glob("sgsim-results/*/results.nc")
        return done.stdout, analysis.summary(sgsim.load(file))

    return run


@pytest.mark.parametrize("strength", [1e-7, 1, 1e5])
def test_ridges_best_is_the_bayes_risk_wherever_that_lies(strength):
    design = Design.synthetic(30, 5, decay=1, beta=Prior(strength))
    best = analysis.summary(Study(design, THREE, metrics="estimation").run()).squeeze()
    posterior = np.linalg.inv(design.X.T @ design.X + 5 / strength * np.eye(5))
    assert best.best_risk[0] == pytest.approx(np.trace(posterior), rel=1e-9)
    assert best.best_time[0] == pytest.approx(30 * strength / 5, rel=1e-3)
    assert (best.ratio_to_ridge >= 1).all()
    assert best.ratio_to_ridge[1] < 1.22  # the bound on optimally stopped gradient flow
    assert not best.at_grid_end[0]


@pytest.mark.parametrize("beta", [Prior(1, [9, 1, 1, 1, 0.1]), np.arange(5) / 5])
def test_ridges_best_is_found_where_it_is_not_the_posterior_mean(beta):
    design = Design.synthetic(30, 5, decay=2, beta=beta)
    best = analysis.summary(Study(design, ["ridge"], metrics="estimation").run())
    dense = sgsim.get_estimator("ridge")().on(design).risk(np.geomspace(0.1, 1e4, 100_000))
    assert best.best_risk.item() == pytest.approx(dense.min(), rel=1e-7)


def test_a_best_at_zero_penalty_is_least_squares_and_ties_with_gradient_flow():
    fit = np.linalg.lstsq(X[:18], (LINE + NOISE)[:18], rcond=None)[0]
    design = Design(X[:18], y=(LINE + NOISE)[:18], X_test=X[18:], y_test=X[18:] @ (2 * fit))
    best = analysis.summary(Study(design, THREE).run())
    assert best.best_test_error[0] == pytest.approx(np.mean((X[18:] @ fit) ** 2), rel=1e-12)
    assert best.holdout_time[0] == np.inf
    assert best.test_ratio_to_ridge[1] == pytest.approx(1, rel=1e-12)


def test_given_or_selected_times_confine_ridges_best(tall):
    given = Study(tall, THREE, times=[0.01, 0.1]).run()
    selected = Study(tall, THREE).run().sel(time=slice(0, 0.1))
    for results in given, selected:
        best = analysis.summary(results)
        np.testing.assert_array_equal(best.best_risk, results.risk.isel(time=-1))
        assert best.at_grid_end.all()


def test_an_exact_fit_has_no_ratios(compare):
    shown, best = compare(LINE)
    assert "The fit is exact" in shown
    assert best.ratio_to_ridge.isnull().all()
    assert best.cv_ratio_to_ridge.isnull().all()


def test_without_signal_zero_coefficients_are_best(compare):
    best = analysis.summary(Study(Design(X, beta=[0, 0]), THREE).run())
    assert (best.remark == "no fit beats zero coefficients").all()
    assert best.ratio_to_ridge.isnull().all()
    assert not best.best_risk.any()
    assert not best.best_time.any()
    columns = np.column_stack([np.ones(24), X])
    unrelated = NOISE - columns @ np.linalg.lstsq(columns, NOISE, rcond=None)[0]
    assert "No fit beats zero coefficients" in compare(unrelated)[0]


def test_the_comparison_does_not_depend_on_the_targets_units(compare):
    best, scaled = compare(LINE + NOISE)[1], compare(1e-4 * (LINE + NOISE))[1]
    for name in ("ratio_to_ridge", "cv_ratio_to_ridge"):
        np.testing.assert_allclose(scaled[name], best[name], rtol=1e-6, equal_nan=False)


@pytest.mark.parametrize("name", ["...csv", "..csv"])
def test_a_name_of_dots_gets_a_folder_of_its_own(name, compare, tmp_path):
    compare(LINE + NOISE, name)
    assert [path.parent.name for path in tmp_path.rglob("results.nc")] == [name]
