"""The heat map over two swept parameters."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

import sgsim
from sgsim import plot
from sgsim.cli import app
from sgsim.estimators import SGD, SGF, GradientDescent, Ridge

pytestmark = pytest.mark.filterwarnings("ignore::sgsim.UnstableStepWarning")

STEPS, SIZES, TIMES = [0.01, 0.4, 3.0], [1, 16], np.geomspace(0.1, 30, 12)
SWEEP = {"step_size": STEPS[::-1], "batch_size": SIZES}
DESIGN = sgsim.Design.synthetic(30, 6)


def run(estimators, design=DESIGN, sweep=SWEEP):
    return sgsim.Study(design, estimators, times=TIMES, metrics=["estimation"], sweep=sweep).run()


def draw(results, **options):
    ax = plot.sweep(results, ax=Figure().add_subplot(), **options)
    ax.figure.draw_without_rendering()
    return ax


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


@pytest.fixture(scope="module")
def results():
    return run([Ridge(), GradientDescent(), SGD()])


def test_each_cell_shows_its_least_risk_or_is_hatched(results):
    ax = draw(results)
    assert (ticks(ax.xaxis), ticks(ax.yaxis)) == (["0.01", "0.4", "3"], ["1", "16"])
    shown, (region,) = ax.images[0].get_array(), ax.collections
    hatched = {tuple(path.vertices[:4].mean(axis=0)) for path in region.get_paths()}
    assert region.get_hatch()
    assert len(hatched) == 3
    for row, column in np.ndindex(shown.shape):
        sgd = SGD(step_size=STEPS[column], batch_size=SIZES[row]).on(DESIGN)
        assert ((column, row) in hatched) == shown.mask[row, column] == (not sgd.is_stable)
        if sgd.is_stable:
            assert shown[row, column] == pytest.approx(sgd.risk(TIMES).min())


def test_colours_go_where_the_values_differ(results):
    sgd = results[["risk"]].sel(estimator="sgd").copy(deep=True)
    sgd["risk"][:] = np.reshape([1, 1.01, 1.02, 1.03, 1.04, 1000], (3, 2, 1, 1))
    ax = draw(sgd)
    image = ax.images[0]
    assert np.diff(np.sort(image.norm(image.get_array()), axis=None)).min() > 20  # of 256
    assert {"0%", "+1%", "+4%"} < {text.get_text() for text in ax.texts}


def test_x_chooses_the_horizontal_parameter(results):
    ax = draw(results, x="batch_size")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("batch size", "step size")
    assert np.ma.allequal(ax.images[0].get_array(), draw(results).images[0].get_array().T)


def test_a_map_with_no_stable_cell_is_all_hatched(results):
    ax = draw(results.sel(step_size=[3.0], estimator="sgd"))
    assert not ax.images
    assert len(ax.collections[0].get_paths()) == 2


def test_designs_can_be_an_axis_and_their_labels_are_plain_text():
    designs = {"$a_{$": DESIGN, "[b]": sgsim.Design.synthetic(30, 4)}
    ax = draw(run([Ridge(), SGD()], designs, {"batch_size": SIZES}))
    assert ticks(ax.xaxis) == list(designs)


def test_nothing_is_chosen_or_averaged_silently(results):
    with pytest.raises(ValueError, match="choose among sgd, sgf"):
        draw(run([SGD(), SGF()]))
    with pytest.raises(ValueError, match=r"have 1 \(step_size\); sweep two"):
        draw(results.sel(batch_size=1), estimator="sgd")
    with pytest.raises(ValueError, match=r"have 3 .* choose with results\.sel"):
        draw(results.expand_dims(design=["a", "b"]))


def test_run_draws_the_map_only_for_two_swept_parameters(tmp_path):
    study, out = tmp_path / "study.toml", tmp_path / "out"
    text = 'metrics = ["estimation"]\n[design]\nn = 9\np = 2\n[estimators.sgd]\n[sweep]\n'
    text += "batch_size = [1]\n"
    for more, drawn in (("step_size = [0.01, 9.0]", True), ("", False)):
        study.write_text(text + more)
        result = CliRunner().invoke(app, ["run", str(study), "--out", str(out), "--overwrite"])
        assert result.exit_code == 0, result.output
        assert (out / "sweep.png").exists() == drawn
