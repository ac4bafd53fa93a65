"""Studies on populations: the Dataset, its analysis, workers, files and the command line."""

import tracemalloc

import attrs
import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from typer.testing import CliRunner

import sgsim
from sgsim import Design, Population, Prior, Study, analysis, plot
from sgsim.cli import app
from sgsim.estimators import SGD, GradientFlow, Ridge
from sgsim.study import running

SMALL = Population.power_law(30, 1.5, source=0.5, noise_variance=0.01)
STEPS = [0, 10, 1000]


@pytest.fixture(scope="module")
def results():
    return Study(SMALL, ["ridge", "sgd"], steps=STEPS, sweep={"batch_size": [1, 8]}, paths=2).run()


def test_a_study_holds_the_estimators_own_numbers_and_nothing_about_rows(results):
    cell, sgd = results.sel(estimator="sgd", batch_size=8), SGD(batch_size=8).on(SMALL)
    risk = sgd.risk(steps=STEPS, metric="prediction")
    np.testing.assert_array_equal(cell.risk.sel(metric="prediction"), risk)
    np.testing.assert_array_equal(cell.path, sgd.sample(steps=STEPS, runs=2))
    assert (results.status == "ok").all()
    assert not {"train_error", "epochs", "gcv_error", "ridge_best_risk"} & set(results.variables)


def test_the_defaults_run_until_every_curve_has_settled():
    found = Study(SMALL).run()
    names = ["gradient_descent", "sgd", "momentum_sgd", "averaged_sgd"]
    assert found.estimator.values.tolist() == names
    risk = found.risk.sel(estimator="sgd", metric="estimation").values
    np.testing.assert_allclose(risk[[0, -1]], SGD().on(SMALL).risk([0, np.inf]), rtol=1e-6)


def test_no_ratio_to_ridge_is_given_even_after_saving_or_averaging(results, tmp_path):
    sgsim.save(results, tmp_path / "results.nc")
    loaded = sgsim.load(tmp_path / "results.nc")
    xr.testing.assert_identical(loaded, results)
    for some in (loaded, results[["risk"]].mean("batch_size")):
        best = analysis.summary(some)
        assert "ratio_to_ridge" not in best
        np.testing.assert_array_equal(best.best_risk, some.risk.min("steps"))
        with pytest.raises(ValueError, match="ratio to it means nothing"):
            plot.ratio(some, ax=Figure().add_subplot())
    assert (analysis.risk_ratio(results, to="sgd").sel(estimator="sgd") == 1).all()


def test_a_design_keeps_its_ratio_and_train_error_beside_a_population():
    alone = Study(SMALL.design(40), ["ridge", "sgd"], steps=STEPS).run()
    both = Study({"rows": SMALL.design(40), "fresh": SMALL}, ["ridge", "sgd"], steps=STEPS).run()
    assert both.n.values.tolist() == [40, np.inf]
    ratios = analysis.summary(both).ratio_to_ridge
    expected = analysis.summary(alone).ratio_to_ridge.sel(metric=both.metric)
    np.testing.assert_allclose(ratios.sel(design="rows"), expected)
    np.testing.assert_allclose(both.train_error.sel(design="rows"), alone.train_error)
    for values in (ratios, analysis.risk_ratio(both), both.train_error):
        assert values.sel(design="fresh").isnull().all()


@attrs.frozen(kw_only=True)
class OwnPaths(sgsim.SpectralEstimator):
    name = "own_paths"

    def filter(self, s, t):
        return -np.expm1(-s * t)

    def trajectory(self, times, y, rng):
        return np.zeros((len(times), self.design.X.shape[1]))


@pytest.mark.parametrize(
    "arguments",
    [
        {"epochs": [1]},
        {"folds": 3},
        {"metrics": ["in_sample"]},
        {"estimators": ["conjugate_gradient"]},
        {"estimators": ["sgd"], "sweep": {"shuffle": [False, True]}},
        {"estimators": [OwnPaths()], "paths": 1},
    ],
    ids=str,
)
def test_what_needs_rows_is_refused_before_any_work(arguments):
    with pytest.raises(ValueError, match=r"population\.design"):
        Study(SMALL, **arguments)


def test_analysis_that_needs_rows_says_so(results):
    for rule in ("holdout", "cv", "gcv", "discrepancy"):
        with pytest.raises(ValueError, match=r"population\.design"):
            analysis.optimal_time(results, rule=rule)
    with pytest.raises(ValueError, match=r"population\.design"):
        plot.error(results)


def test_cells_keep_nothing_as_long_as_the_population(tmp_path):
    population = Population.power_law(200_000, 1.5)
    Study(population, ["sgd"], steps=[10]).run()
    tracemalloc.start()
    study = Study(population, ["sgd"], steps=[10], sweep={"batch_size": [1, 2, 3]})
    sgsim.save(study.run(cache=tmp_path), tmp_path / "results.nc")
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 8 * population.p
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < population.p


def test_workers_get_a_population_once_and_give_the_same_results(monkeypatch):
    problems = {"a": SMALL, "b": Population([1, 0.1], start=[1, 0])}
    study = Study(problems, ["sgd", "ridge"], steps=STEPS, sweep={"batch_size": [1, 2, 4, 8]})
    expected, sent = study.run(), []

    def state(population):
        sent.append(population)
        return vars(population)

    monkeypatch.setattr(Population, "__getstate__", state, raising=False)
    xr.testing.assert_identical(study.run(workers=2), expected)
    assert len(sent) == 2 * len(problems)


def test_the_cache_tells_populations_apart(tmp_path, monkeypatch):
    changes = [{}, {"start": [0, 1]}, {"beta": Prior(1, [1, 3])}, {"noise_variance": 2}]
    studies = [Study(Population([1, 0.1], **one), ["sgd"], steps=[50]) for one in changes]
    risks = [study.run(cache=tmp_path).risk.values.tobytes() for study in studies]
    assert len(set(risks)) == len(changes)
    monkeypatch.setattr(running, "compute", None)
    assert risks == [study.run(cache=tmp_path).risk.values.tobytes() for study in studies]


@pytest.fixture
def study_file(tmp_path):
    def write(text):
        (tmp_path / "s.toml").write_text(f'steps = {STEPS}\nestimators = ["ridge", "sgd"]\n{text}')
        return tmp_path / "s.toml"

    return write


LAW = "p = 30\ndecay = 1.5\nsource = 0.5\nnoise_variance = 0.01\n"
UNEVEN = "beta = { strength = 2, variances = [3, 1] }\nstart = [1, 0]\n"
SIGNAL = {"beta": Prior(2, [3, 1]), "start": [1, 0]}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (f"[population]\n{LAW}", SMALL),
        (f"[population]\ncovariance = [2, 1]\n{UNEVEN}", Population([2, 1], **SIGNAL)),
        ("[population.a]\ncovariance = [[2, 1], [1, 2]]", {"a": Population([[2, 1], [1, 2]])}),
        (
            f"[design]\nn = 5\np = 2\n{UNEVEN}[population]\n{LAW}",
            {"design": Design.synthetic(5, 2, **SIGNAL), "population": SMALL},
        ),
    ],
)
def test_a_file_is_the_study_that_python_gives(study_file, text, problem):
    expected = Study(problem, ["ridge", "sgd"], steps=STEPS).run()
    xr.testing.assert_identical(sgsim.read_study(study_file(text)).run(), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[population]\np = 3", "give 'p' and 'decay'"),
        ("[population]\np = 3\ndecai = 1", "Did you mean 'decay'"),
        ("[population]\ncovariance = [1]\ndecay = 1", "'decay' applies only to a power law"),
        (f"[population]\n{LAW}beta = [1]", "'beta' applies only with 'covariance'"),
        ("[population]\ncovariance = [1]\nvariances = [1]", "beta = { variances"),
        ("[population.a]\ncovariance = [1]\nstart = [1, 2]", r"\[population.a\]: start has shape"),
        (f"[design.a]\nn = 3\np = 2\n[population.a]\n{LAW}", "both have the label 'a'"),
    ],
)
def test_mistakes_in_a_file_are_named(study_file, text, message):
    with pytest.raises(ValueError, match=message):
        sgsim.read_study(study_file(text))


def test_the_command_prints_and_draws_only_what_a_population_has(study_file, tmp_path):
    file = study_file(f'metrics = ["prediction"]\n[population]\n{LAW}')
    done = CliRunner().invoke(app, ["run", str(file), "--out", str(tmp_path / "out")])
    assert done.exit_code == 0
    assert f"{SGD().on(SMALL).risk(steps=1000, metric='prediction'):#.6g}" in done.output
    assert "÷ ridge" not in done.output
    pictures = {file.name for file in (tmp_path / "out").glob("*.png")}
    assert pictures == {"overview.png", "bias_variance.png"}


def test_a_plot_shows_ten_decades():
    population = Population.power_law(1000, 3, source=2, noise_variance=0)
    found = Study(population, ["sgd"], steps=10.0 ** np.arange(9)).run()
    risk = found.risk.sel(metric="prediction").values.ravel()
    low, _ = plot.risk(found, metric="prediction", ax=Figure().add_subplot()).get_ylim()
    assert low < risk[-1] < 1e-9 * risk[0]


def test_the_summary_lets_ridge_lose_under_an_uneven_prior():
    # The signal lies in the steep direction, which gradient flow fits sooner than ridge does.
    design = Design(np.diag([3.0, 1]), beta=Prior(1, [1, 0]), noise_variance=1)
    best = analysis.summary(Study(design, [Ridge(), GradientFlow()]).run()).sel(metric="estimation")
    times = np.geomspace(1e-2, 1e2, 100_000)
    assert best.best_risk[0] == pytest.approx(Ridge().on(design).risk(times).min(), rel=1e-8)
    assert best.ratio_to_ridge[1] < 0.9


def test_the_summary_says_when_nothing_beats_the_start():
    design = Design.synthetic(20, 2, beta=[1, 2], start=[1, 2])
    best = analysis.summary(Study(design, ["ridge", "sgd"]).run())
    assert (best.best_risk == 0).all()
    assert (best.remark == "no fit beats the start").all()
