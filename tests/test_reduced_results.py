"""Analysis and plots of results that the user has averaged, or cut down."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from sgsim import Design, Study, UnstableStepWarning, analysis, plot
from sgsim.estimators import SGD

REDUCTIONS = {
    "mean": lambda r: r.mean("design"),
    "median of groups": lambda r: r.groupby("n").median(),
    "quantiles": lambda r: r[["risk", "bias", "test_error"]].quantile([0.1, 0.9], "design"),
    "few variables": lambda r: r[["risk", "variance", "train_error"]],
    "no text": lambda r: r.drop_vars(["status", "message", "parameters", "steps", "risk_stderr"]),
    "dropped labels": lambda r: r.sel(estimator="sgd", metric="estimation", drop=True),
    "mean of estimators": lambda r: r.mean(["estimator", "metric"]),
    "a dimension of the user's": lambda r: r.assign(mine=("other", [1, 2, 3])),
}


@pytest.fixture(scope="module")
def results():
    rng, designs = np.random.default_rng(1), {}
    for seed in range(3):
        X = rng.standard_normal((30, 6))
        y = X.sum(axis=1) / 3 + rng.standard_normal(30)
        designs[seed] = Design(X[:20], y=y[:20], X_test=X[20:], y_test=y[20:])
    return Study(designs, {"λ": "ridge", "sgd": "sgd"}, sweep={"batch_size": [1, 4]}).run()


@pytest.mark.parametrize("reduce", REDUCTIONS.values(), ids=REDUCTIONS)
def test_what_is_left_is_summarised_and_drawn(reduce, results):
    reduced = reduce(results)
    least = reduced.risk.min("time")
    np.testing.assert_allclose(analysis.summary(reduced).best_risk, least, rtol=1e-3)
    assert (analysis.optimal_time(reduced) == reduced.risk.idxmin("time")).all()
    for draw in (plot.bias_variance, plot.error, plot.risk):
        curve = draw(reduced, ax=Figure().add_subplot()).get_lines()[0].get_ydata()
        assert np.isfinite(curve).any()
    assert np.isin(curve, reduced.risk).all()


def test_a_mean_over_designs_is_compared_with_the_best_of_ridges_mean_curve(results):
    mean = results.mean("design")
    best = analysis.summary(mean)
    for name, ratio in ("risk", "ratio_to_ridge"), ("test_error", "test_ratio_to_ridge"):
        least = mean[name].min("time")
        np.testing.assert_allclose(best[ratio], least / least.sel(estimator="λ"))
    curve = plot.ratio(mean, ax=Figure().add_subplot()).get_lines()[1].get_ydata()
    expected = mean.risk[0, 1, 0] / mean.risk[0, 0, 0]
    np.testing.assert_allclose(curve[100:], expected[100:])  # the first steps are left out


def test_a_mean_with_a_diverging_draw_leaves_the_others_readable(tall, wide):
    with pytest.warns(UnstableStepWarning):
        results = Study({1: tall, 2: wide}, ["ridge", SGD(step_size=0.5)]).run()
    assert plot.risk(results.mean("design"), ax=Figure().add_subplot()).get_ylim()[1] < 1e3


def test_a_heat_map_marks_a_best_that_has_no_error_bar(results):
    sgd = results.sel(estimator="sgd").copy(deep=True)
    sgd["risk_stderr"][1, 0] = np.inf
    ax = plot.sweep(sgd, ax=Figure().add_subplot())
    assert np.argwhere(ax.images[0].get_array().mask.T).tolist() == [[1, 0]]
    assert ax.collections[0].get_label() == "no estimate"


def test_a_heat_map_needs_only_the_risk(results):
    risk = results[["risk"]].sel(estimator="sgd", drop=True)
    image = plot.sweep(risk, ax=Figure().add_subplot()).images[0].get_array()
    np.testing.assert_array_equal(image.T, risk.risk.sel(metric="estimation").min("time"))


def test_what_is_gone_is_named(results):
    assert "best_risk" not in analysis.summary(results[["test_error"]])
    with pytest.raises(ValueError, match="have no risk; keep it"):
        analysis.summary(results[["bias"]])
    with pytest.raises(ValueError, match="name no estimators"):
        plot.ratio(results.mean("estimator"))
    with pytest.raises(ValueError, match="have no steps"):
        analysis.steps_to_target(results[["risk"]], 1)
