"""The excess over gradient flow, the framing of minima, and whole figures."""

import warnings

import numpy as np
import pytest
from matplotlib.figure import Figure

from sgsim import Design, Prior, Study, plot
from sgsim.estimators import SGD, SGF, GradientFlow, MomentumSGD, Ridge
from sgsim.schedules import Cosine

DESIGN = Design.synthetic(60, 8, decay=1, beta=Prior(30))
ESTIMATORS = [Ridge(), GradientFlow(), SGD(batch_size=4), MomentumSGD(momentum=0.5), SGF()]
FLOW = GradientFlow().on(DESIGN)


@pytest.fixture(scope="module")
def results():
    return Study(DESIGN, ESTIMATORS, metrics=["estimation"]).run()


def lines(draw, results, **options):
    return draw(results, ax=Figure().add_subplot(), **options).get_lines()


def test_the_excess_is_over_the_flow_at_the_time_that_the_steps_have_reached(results):
    *curves, _zero = lines(plot.excess, results)
    for line, estimator in zip(curves, ESTIMATORS[2:], strict=True):
        times, drawn = line.get_data()
        expected = estimator.on(DESIGN).risk(times) - FLOW.risk(times)
        np.testing.assert_allclose(drawn, expected, atol=2e-3 * np.abs(expected).max())
        best = results.risk.sel(estimator=estimator.name).idxmin("time").item()
        assert times[line.get_markevery()] == pytest.approx(best, rel=0.01)
    sgd = ESTIMATORS[2].on(DESIGN)
    np.testing.assert_allclose(curves[0].get_xdata()[:3] / sgd.step, [1, 2, 3], rtol=1e-4)


def test_under_a_schedule_the_excess_leaves_out_what_rounding_blurs():
    sgd = SGD(batch_size=4, schedule=Cosine(steps=2000))
    found = Study(DESIGN, [GradientFlow(), sgd], metrics=["estimation"]).run()
    drawn = lines(plot.excess, found)[0].get_ydata()
    drawn = drawn[np.isfinite(drawn)]
    assert len(drawn) > 50
    assert np.abs(np.diff(drawn, 2)).max() < 0.2 * np.abs(drawn).max()


def test_along_steps_the_excess_is_still_at_equal_times():
    sgd, steps = SGD(step_size=0.003), [1, 10, 100, 1000]
    own = Study(DESIGN, [sgd], steps=steps).run()
    flow = Study(DESIGN, [GradientFlow()], times=np.geomspace(1e-3, 10, 300)).run()
    expected = sgd.on(DESIGN).risk(steps=steps) - FLOW.risk(0.003 * np.array(steps))
    np.testing.assert_allclose(lines(plot.excess, own, over=flow)[0].get_ydata(), expected, 0.01)
    with pytest.raises(ValueError, match="no estimator 'gradient_flow'; add it"):
        lines(plot.excess, own)


def test_the_ratio_has_no_sawtooth_and_says_what_it_compares(results):
    line = lines(plot.ratio, results)[2]
    times, drawn = line.get_data()
    expected = ESTIMATORS[2].on(DESIGN).risk(times) / Ridge().on(DESIGN).risk(times)
    np.testing.assert_allclose(drawn, expected, rtol=1e-4)
    assert len(np.unique(ESTIMATORS[2].on(DESIGN).steps(times))) == len(times)
    assert "at equal time" in line.axes.get_ylabel()


def test_the_least_test_error_is_not_flattened_by_the_start():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 6))
    design = Design.from_data(X, 3 * X[:, 0] + rng.standard_normal(80), test_fraction=0.25)
    found = Study(design, ["ridge", "gradient_flow"]).run()
    low, high = lines(plot.error, found)[0].axes.get_ylim()
    assert low < found.test_error.min() < high < found.test_error.max() / 3


def test_the_overview_has_a_title_the_excess_and_each_best(results):
    figure = plot.overview(results, figure=Figure())
    _, excess, bests = figure.axes
    assert "Risk" in figure.get_suptitle()
    assert "Excess" in excess.get_title("left")
    above = 100 * (results.risk.min("time") / results.ridge_best_risk[0] - 1).values.ravel()
    np.testing.assert_allclose([bar.get_width() for bar in bests.patches], [0, *above[1:]])


def test_bias_and_variance_get_a_panel_each_that_frames_the_crossing(results):
    panels = plot.bias_variance_panels(results, figure=Figure()).axes
    assert [ax.get_title() for ax in panels] == list(results.estimator.values)
    ((low, high),) = {ax.get_ylim() for ax in panels}
    sgd = results.sel(estimator="sgd").squeeze()
    crossing = sgd.bias[np.argmax(sgd.variance.values > sgd.bias.values)]
    assert 0.08 < (crossing - low) / (high - low) < 0.9


def test_a_large_sweep_is_thinned_and_says_how():
    sweep = {"batch_size": range(1, 21), "step_size": [0.02, 0.01]}
    swept = Study(DESIGN, ["gradient_flow", "sgd"], times=[1, 30], sweep=sweep).run()
    figure = plot.overview(swept, figure=Figure())
    assert len(figure.axes[0].get_lines()) == 12
    words = " ".join(text.get_text() for text in figure.texts).replace("\n", " ")
    assert "at step_size=0.01; 11 of 20 values of batch_size" in words


@pytest.mark.parametrize("label", ["W" * 300, "長い名前" * 30, r"шаг $\bad{$ " * 20])
def test_any_label_stays_text_inside_the_picture(label, results):
    named = results.isel(estimator=[1, 2]).assign_coords(estimator=["gradient_flow", label])
    overview = plot.overview(named, figure=Figure())
    ax = plot.risk(named, ax=Figure(figsize=(8.5, 4.5), layout="constrained").add_subplot())
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # as when the layout gives up
        warnings.filterwarnings("ignore", "Glyph")
        ax.figure.draw_without_rendering()
        assert ax.get_position().width > 0.2
        bars = overview.axes[2]
        (name,) = (text for text in bars.texts if "…" in text.get_text())
        assert name.get_window_extent().x1 < bars.bbox.x0 < bars.bbox.x1
