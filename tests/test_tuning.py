"""`tune` against brute force, against real runs of SGD, and on the command line."""

import re
import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge as ScikitRidge
from sklearn.linear_model import SGDRegressor
from typer.testing import CliRunner

import sgsim
from sgsim import plot
from sgsim.cli import app
from sgsim.estimators import SGD, GradientFlow, Ridge
from sgsim.tuning import OutOfReachWarning, curves, tune


def table(n=250, p=6, seed=0, noise=1.0, outlier=1.0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) @ (np.eye(p) + 0.3 * rng.standard_normal((p, p)))
    X[1] *= outlier
    return X, X @ rng.standard_normal(p) + noise * rng.standard_normal(n)


def held_out(**options):
    return sgsim.Design.from_data(*table(**options), test_fraction=0.2)


def rows(tuned):
    return [tuned.sel(batch_size=size) for size in tuned.batch_size.values]


def bound(design, row):
    return SGD(step_size=float(row.step_size), batch_size=int(row.batch_size)).on(design)


def run_sgd(design, step, batch_size, steps, runs):
    """Plain SGD, sharing no code with the package."""
    rng, coef = np.random.default_rng(5), np.zeros((runs, design.p))
    for _ in range(steps):
        batch = rng.integers(design.n, size=(runs, batch_size))
        X = design.X[batch]
        residual = design.y[batch] - np.einsum("rmp,rp->rm", X, coef)
        coef += step / batch_size * np.einsum("rm,rmp->rp", residual, X)
    return coef


def errors_on_test_rows(design, coef):
    return np.mean((design.y_test - coef @ design.X_test.T) ** 2, axis=-1)


def within_standard_errors(samples, expected):
    return abs(samples.mean() - expected) < 4 * samples.std(ddof=1) / np.sqrt(len(samples))


@pytest.fixture(scope="module")
def design():
    return held_out()


@pytest.fixture(scope="module")
def tuned(design):
    return tune(design, tolerance=0.05)


def test_the_target_is_above_the_best_of_scikit_learns_ridge(design, tuned):
    alphas = np.geomspace(1e-4, 1e3, 600)
    ridge = ScikitRidge(alpha=alphas, fit_intercept=False)
    coef = ridge.fit(design.X, np.tile(design.y[:, None], len(alphas))).coef_
    assert float(tuned.ridge_error) == pytest.approx(errors_on_test_rows(design, coef).min(), 1e-5)
    assert float(tuned.target) == pytest.approx(1.05 * float(tuned.ridge_error))


def test_steps_is_the_first_whole_count_that_meets_the_target(design, tuned):
    for row in rows(tuned):
        errors = bound(design, row).test_error(np.arange(row.steps + 1) * float(row.step_size))
        assert errors[-1] <= row.target < errors[:-1].min()
        assert errors[-1] == pytest.approx(float(row.error))
        assert row.epochs == row.steps * row.batch_size / design.n


@pytest.mark.parametrize(
    ("options", "batch_size"),
    [({}, 1), ({"seed": 1}, 64), ({"n": 12, "p": 14, "noise": 3}, 4), ({"outlier": 30}, 2)],
)
def test_no_step_on_a_fine_grid_is_much_sooner(options, batch_size):
    design = held_out(**options)
    row = rows(tune(design, batch_sizes=[1, batch_size], tolerance=0.1))[-1]
    sooner = np.arange(np.floor(0.98 * float(row.steps)))
    for fraction in [*np.geomspace(0.01, 0.5, 25), *np.linspace(0.55, 0.99, 12)]:
        step = fraction * float(row.max_step_size)
        sgd = SGD(step_size=step, batch_size=batch_size).on(design)
        assert sgd.test_error(sooner * step).min() > row.target


@pytest.mark.parametrize("batch_size", [1, 8, 128])
def test_real_runs_reach_the_predicted_error(design, tuned, batch_size):
    row = tuned.sel(batch_size=batch_size)
    coef = run_sgd(design, float(row.step_size), batch_size, int(row.steps), runs=1000)
    assert within_standard_errors(errors_on_test_rows(design, coef), float(row.error))


@pytest.mark.parametrize("batch_size", [1, 8, 128])
def test_the_largest_stable_step_is_the_edge(design, tuned, batch_size):
    limit = float(tuned.max_step_size.sel(batch_size=batch_size))
    below = SGD(step_size=0.9 * limit, batch_size=batch_size).on(design)
    errors = errors_on_test_rows(design, run_sgd(design, below.step, batch_size, 400, runs=200))
    settled = float(below.test_error(np.inf))
    assert np.isfinite(settled)
    # So near the limit the error's own variance may be infinite. Markov's inequality still holds.
    assert errors.mean() < 10 * settled
    above = SGD(step_size=1.1 * limit, batch_size=batch_size).on(design)
    with pytest.warns(sgsim.UnstableStepWarning):
        risks = above.risk(above.step * np.array([100, 1000, 1e9]))
    assert 1e6 * risks[0] < risks[1] < risks[2] == np.inf


def test_the_learning_rates_match_the_other_libraries(design, tuned):
    row, x, y = tuned.sel(batch_size=1), design.X[:1], design.y[:1]
    step = float(row.step_size)
    ours = SGD(step_size=step, batch_size=1).on(sgsim.Design(x, y=y)).path(3 * step)
    scikit = SGDRegressor(penalty=None, learning_rate="constant", eta0=step, fit_intercept=False)
    by_mean_square = np.zeros(design.p)
    for _ in range(3):
        scikit.partial_fit(x, y)
        by_mean_square -= float(row.pytorch_lr) * 2 * (x @ by_mean_square - y) @ x
    np.testing.assert_allclose(scikit.coef_, ours)
    np.testing.assert_allclose(by_mean_square, ours)


@pytest.mark.parametrize("shape", [(250, 6), (30, 60)])
def test_the_manuals_scikit_learn_recipe_ends_at_the_promised_error(shape, monkeypatch):
    page = (Path(__file__).parent.parent / "docs/tuning.md").read_text(encoding="utf-8")
    recipe = re.search(r"(?s)### scikit-learn.*?```python\n(.*?)```", page)[1]
    recipe = recipe.replace("10_000", "100")  # so that these short runs are in pieces too
    design = held_out(n=shape[0], p=shape[1], noise=0.1)
    tuned = tune(design, batch_sizes=[1], tolerance=0.2)
    assert tuned.steps.item() > 100
    rng, errors = np.random.default_rng(0), []
    monkeypatch.setattr(np.random, "default_rng", lambda: rng)
    for _ in range(100):
        exec(recipe, names := {"design": design, "tuned": tuned})
        errors.append(np.mean((names["model"].predict(design.X_test) - design.y_test) ** 2))
    stderr = np.std(errors, ddof=1) / np.sqrt(len(errors))
    assert abs(np.mean(errors) - tuned.error.item()) < 4 * stderr < 0.2 * tuned.error.item()


def test_the_critical_batch_size_does_not_depend_on_the_sizes_asked_for():
    design = held_out(n=1500, p=4, noise=0.5)
    full = tune(design, tolerance=0.3)
    critical = int(full.critical_batch_size)
    assert 1 < critical < 1024
    steps = full.steps
    assert steps.sel(batch_size=critical) <= 2 * full.full_batch_steps <= 2 * steps.min()
    assert steps.sel(batch_size=critical // 2) > 2 * full.full_batch_steps
    for sizes in ([1], [3, 1000], [1024]):
        assert tune(design, batch_sizes=sizes, tolerance=0.3).critical_batch_size == critical


def test_a_whole_batch_without_replacement_is_gradient_descent(design):
    found = tune(design, batch_sizes=[design.n], replace=False)
    assert found.steps.item() == found.full_batch_steps
    assert found.max_step_size.item() == pytest.approx(2 / design.spectrum.eigenvalues[0])


@pytest.fixture(scope="module")
def ridge_wins():
    """Held-out rows that ridge fits far better than any point of SGD's path."""
    X, y = table()
    scales = np.geomspace(1, 0.03, 6)
    train, test = X[:200] * scales, X[200:]
    coef = Ridge().on(sgsim.Design(train, y=y[:200])).path(10.0)
    return sgsim.Design(train, y=y[:200], X_test=test, y_test=test @ coef + 0.3)


def test_a_target_out_of_reach_is_said_to_be(ridge_wins):
    with pytest.warns(OutOfReachWarning, match="out of reach.*Try a tolerance of") as caught:
        found = tune(ridge_wins, batch_sizes=[1, 16], tolerance=0.01)
    assert found[["steps", "step_size", "error"]].to_dataarray().isnull().all()
    assert found.critical_batch_size.isnull()
    assert (found.max_step_size > 0).all()
    assert "out of reach" in plot.tuning(found, ax=Figure().add_subplot()).texts[0].get_text()
    suggested = float(str(caught[0].message).split()[-1].rstrip("."))
    assert (tune(ridge_wins, batch_sizes=[1], tolerance=suggested).steps > 0).all()


def test_the_default_tolerance_widens_to_what_sgd_can_do(ridge_wins):
    with pytest.warns(OutOfReachWarning, match="out of reach.*widened"):
        found = tune(ridge_wins, batch_sizes=[16])
    flow = GradientFlow().on(ridge_wins).test_error(np.geomspace(0.1, 1e4, 2000)).min()
    assert flow < found.error.item() <= found.target < 1.012 * flow


def test_a_target_met_at_the_start_takes_no_step(design):
    found = tune(design, batch_sizes=[1, 4], tolerance=1e3)
    assert (found.steps == 0).all()
    assert (found.error == np.mean(design.y_test**2)).all()


def test_noiseless_data_have_a_target_that_can_be_met():
    found = tune(held_out(noise=0), batch_sizes=[4])
    assert 0 < found.error.item() <= found.target < 1e-9 * found.initial_error
    assert "fits exactly" in found.target.long_name


@pytest.mark.parametrize("metric", ["prediction", "in_sample"])
def test_without_test_rows_the_error_is_model_based(metric):
    design = sgsim.Design.synthetic(60, 5)
    if metric == "in_sample":
        design = sgsim.Design.from_data(*table())
    (row,) = rows(tune(design, batch_sizes=[8]))
    risk = bound(design, row).risk(float(row.steps * row.step_size), metric)
    assert float(row.error) == pytest.approx(risk + design.noise_variance)
    assert "model-based" in row.error.long_name


def test_a_narrow_dip_and_an_odd_count_are_found():
    counts = curves.step_counts(1e9, include=0)

    def dip(k):
        return np.log((k + 1) / 123_458) ** 2 + (k % 2 == 0)

    assert curves.first_count(dip, counts, 1e-12) == 123_457
    assert curves.first_count(dip, counts, -1e-12) == np.inf


def test_the_result_is_labelled_and_saved(tuned, tmp_path):
    assert tuned.batch_size.values.tolist() == [1, 2, 4, 8, 16, 32, 64, 128]
    for name in ("error", "ridge_error"):
        assert "minimised on the held-out rows" in tuned[name].long_name
    sgsim.save(tuned, tmp_path / "tuned.nc")
    xr.testing.assert_equal(sgsim.load(tmp_path / "tuned.nc"), tuned)
    line = plot.tuning(tuned, ax=Figure().add_subplot()).lines[0]
    np.testing.assert_array_equal(line.get_data(), [tuned.batch_size, tuned.steps])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_sizes": []}, "batch_sizes is empty"),
        ({"batch_sizes": [0]}, "batch_sizes must be a positive integer"),
        ({"batch_sizes": [1000], "replace": False}, "more than the design's 200 rows"),
        ({"tolerance": 0}, "tolerance must be positive"),
        ({"metric": "tset"}, "Did you mean 'test'"),
    ],
)
def test_mistakes_are_named(design, options, message):
    with pytest.raises(ValueError, match=message):
        tune(design, **options)


def test_the_command_prints_what_it_read_and_found(tmp_path):
    X, y = table(p=2)
    lines = [f"{a},{b},{'[red]$' if a > 0 else 'b'},{c}" for (a, b), c in zip(X, y, strict=True)]
    data, out = tmp_path / "data.csv", tmp_path / "out"
    data.write_text("\n".join(["a,b,[bold]site,y", *lines, ",1,b,2"]))

    def command(*options):
        with warnings.catch_warnings():
            warnings.simplefilter("always")
            arguments = ["tune", data, "--target", " Y", "--batch-size", 8, "--out", out, *options]
            arguments += ["--test-fraction", 0.2]
            return CliRunner().invoke(app, list(map(str, arguments)))

    result = command()
    assert result.exit_code == 0, result.output
    saved = sgsim.load(out / "tuning.nc")
    for text in (
        "n=200, p=4, rank 3",
        "Left out 1 of 251 rows",
        "'[bold]site'",
        "minimised on the held-out rows",
        "MSELoss",
        "SGDRegressor",
        f"Critical batch size: {saved.critical_batch_size.item():.0f}",
    ):
        assert text in result.output
    row = next(line.split() for line in result.output.splitlines() if line.split()[:1] == ["8"])
    assert 0.999 * saved.max_step_size < float(row[1]) <= saved.max_step_size
    assert [float(row[2]), float(row[4])] == [saved.step_size.item(), saved.steps.item()]
    assert (out / "tuning.png").stat().st_size > 0

    refused = command("--tolerance", 0.2)
    assert refused.exit_code == 2
    assert "--overwrite" in refused.output
    assert command("--tolerance", 0.2, "--overwrite").exit_code == 0
    assert sgsim.load(out / "tuning.nc").tolerance == 0.2
