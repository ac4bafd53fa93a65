import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import sgsim
from sgsim import Study, plot
from sgsim.estimators import SGD, ShuffledSGD

PLOTS = [plot.risk, plot.bias_variance, plot.ratio, plot.paths, plot.error]
LABEL = r"_cost [$\bad{$]"


def drawn(draw, results, **options):
    ax = Figure().add_subplot()
    assert draw(results, ax=ax, **options) is ax
    ax.figure.savefig(io.BytesIO(), dpi=30)
    return ax


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.fixture(scope="module")
def results(tall):
    frame = pd.DataFrame(tall.X, columns=[LABEL, *"bcde"])
    design = sgsim.Design.from_data(frame, tall.y, test_fraction=0.2)
    estimators = {"ridge": "ridge", LABEL: "sgd", "sgf": "sgf"}
    return Study(design, estimators, times=[0, *np.geomspace(0.01, 10, 30)], paths=2).run()


@pytest.mark.parametrize("draw", PLOTS)
def test_axes_are_labelled_and_settings_left_alone(draw, results):
    before = dict(matplotlib.rcParams)
    ax = drawn(draw, results)
    assert dict(matplotlib.rcParams) == before
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "linear" if draw is plot.paths else "log")
    assert "time" in ax.get_xlabel()
    assert ax.get_ylabel()
    assert legend(ax)[:3] == ["ridge", LABEL, "sgf"]


def test_curves_show_the_data_and_differ_in_more_than_colour(results):
    lines = drawn(plot.risk, results, metric="in_sample").get_lines()
    expected = results.risk.sel(metric="in_sample")[:, 1:]
    np.testing.assert_array_equal([line.get_ydata() for line in lines], expected)
    assert [line.get_markevery() for line in lines] == expected.argmin("time").values[
        :, None
    ].tolist()
    for look in ("color", "marker", "linewidth"):
        assert len({getattr(line, f"get_{look}")() for line in lines}) == 3


@pytest.mark.parametrize("draw", [plot.risk, plot.bias_variance, plot.paths, plot.error])
def test_a_selected_estimator_is_drawn(draw, results):
    assert legend(drawn(draw, results.sel(estimator="sgf")))[0] == "sgf"


def test_a_sweep_gives_a_curve_for_each_value_or_asks_for_a_choice(tall):
    swept = Study(tall, ["ridge", "sgd"], times=[1, 2], sweep={"batch_size": range(1, 26)}).run()
    names = legend(drawn(plot.risk, swept.sel(batch_size=[1, 8])))
    assert names == ["ridge", "sgd, batch_size=1", "sgd, batch_size=8"]
    with pytest.raises(ValueError, match=r"results\.sel\(batch_size="):
        drawn(plot.risk, swept)


@pytest.mark.parametrize("draw", PLOTS)
def test_a_diverging_curve_leaves_the_others_readable(draw, tall):
    with pytest.warns(sgsim.UnstableStepWarning):
        results = Study(tall, ["ridge", SGD(step_size=2)], paths=1).run()
    ax = drawn(draw, results)
    assert ax.get_ylim()[1] < 1e3
    assert "sgd (unstable)" in legend(ax)


@pytest.mark.parametrize(
    ("draw", "bands"), [(plot.risk, 1), (plot.ratio, 1), (plot.bias_variance, 3), (plot.error, 2)]
)
def test_bands_mark_what_is_not_exact(draw, bands, tall):
    results = Study(tall, ["ridge", ShuffledSGD(runs=8, batch_size=4)], times=[0.1, 1]).run()
    assert len(drawn(draw, results).collections) == bands


def test_bad_input_is_named(results):
    with pytest.raises(ValueError, match="Valid: in_sample"):
        plot.risk(results.sel(metric="in_sample"))
    with pytest.raises(ValueError, match="paths=1"):
        plot.paths(results.drop_vars("path"))
