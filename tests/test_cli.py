import re

import numpy as np
import pytest
from typer.testing import CliRunner

import sgsim
from sgsim.cli import app
from sgsim.estimators import SGD

STUDY = 'estimators = ["sgd"]\nmetrics = ["estimation"]\ntimes = [1, 2]\n[design]\nn = 6\np = 3\n'


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.toml").write_text(STUDY)
    monkeypatch.setattr("matplotlib.figure.Figure.draw", lambda *_: None)  # it is slow
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_run_does_the_papers_comparison(command, tmp_path):
    done = command("run", "--out", "o")
    assert (done.exit_code, done.stderr) == (0, "")
    results = sgsim.load("o/results.nc")
    assert dict(results.sizes) == {"estimator": 6, "metric": 3, "time": 200}
    assert results.steps.max() == round(2**15 / 2.2548e-4)
    sgd = SGD(step_size=2.2548e-4, batch_size=20).on(
        sgsim.Design.synthetic(100, 500, correlation=0.5)
    )
    assert f"{sgd.risk(results.time).min():.6f}" in done.stdout
    assert {file.name for file in tmp_path.glob("o/*.png")} == {"overview.png", "bias_variance.png"}
    assert done.stdout.count("÷ ridge") == 1
    assert "Time is 1/λ" in done.stdout
    least = results.risk.sel(metric="estimation").min("time")
    ridge, flow = (100 * float(least[3] / least[other] - 1) for other in (0, 1))
    assert done.stdout.endswith(
        f"after 712 steps, sgd has {ridge:.2g}% more estimation risk than the best ridge, "
        f"and {flow:.2g}% more than gradient flow.\n"
    )


def test_compare_holds_out_rows_if_told_and_shows_names_as_written(command, tmp_path):
    rows = np.random.default_rng(0).standard_normal((40, 3)) @ np.triu(np.ones((3, 3)))
    np.savetxt("d.csv", rows, delimiter=";", header="a;b;[bold]$y$", comments="")
    with open("d.csv", "a") as file:
        file.write("1;;2\n")
    done = command("compare", "d.csv", "--target", "[bold]$y$", "--test-fraction", "0.2")
    assert done.exit_code == 0
    assert "target [bold]$y$" in done.stdout
    assert "n=32, p=2, rank 2, 8 test rows" in done.stdout
    assert done.stdout.index("test error") < done.stdout.index("model-based risk")
    assert done.stderr.startswith("warning: ")
    assert "test_error" in sgsim.load("sgsim-results/d/results.nc")
    assert (tmp_path / "sgsim-results/d/overview.png").exists()


def test_a_study_resumes_and_another_overwrites_only_when_told(command, tmp_path, monkeypatch):
    assert command("run", "s.toml").exit_code == 0
    first = sgsim.load("sgsim-results/s/results.nc")
    with monkeypatch.context() as patch:
        patch.delattr("sgsim.study.running.compute")
        assert command("run", "s.toml").exit_code == 0
    (tmp_path / "s.toml").write_text(STUDY + "seed = 1\n")
    refused = command("run", "s.toml")
    assert refused.exit_code == 2
    assert "different study" in refused.stderr
    assert sgsim.load("sgsim-results/s/results.nc").identical(first)
    assert command("run", "s.toml", "--overwrite", "--workers", "2").exit_code == 0
    assert not sgsim.load("sgsim-results/s/results.nc").equals(first)


def test_run_on_a_dask_scheduler(command):
    from distributed import LocalCluster

    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        assert command("run", "s.toml", "--scheduler", cluster.scheduler_address).exit_code == 0
    expected = sgsim.read_study("s.toml").run().risk
    np.testing.assert_allclose(sgsim.load("sgsim-results/s/results.nc").risk, expected, rtol=1e-9)


def test_a_failed_cell_gives_status_1_and_is_saved(command, monkeypatch):
    monkeypatch.delattr("sgsim.moments.solver.find_modes")
    done = command("run", "s.toml")
    assert done.exit_code == 1
    assert "sgd (failed)" in done.stdout
    assert sgsim.load("sgsim-results/s/results.nc").status == "failed"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "none.toml"], "none.toml: No such file"),
        (["run", "."], "Is a directory"),
        (["run", "s.toml", "--out", "s.toml"], "must name a folder"),
        (["run", "s.toml", "--workers", "0"], "workers must be a positive integer"),
        (["compare", "none.csv", "--target", "y"], "none.csv: No such file"),
        (["compare", "none.csv", "--target", "y", "--batch-size", "0"], "batch_size must be"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(command, arguments, message):
    done = command(*arguments)
    assert done.exit_code == 2
    assert message in done.stderr
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("text", "rows", "ending"),
    [
        (
            "[design]\nn = 30\np = 3\n[sweep]\nbatch_size = [1, 8]",
            3,
            r"sgd \(at batch_size=8\) has [\d.]+% more estimation risk than the best ridge",
        ),
        (
            "[design.a]\nn = 30\np = 3\n[design.b]\nn = 9\np = 3",
            4,
            r"sgd has 1\.\d+ to 1\.\d+ times the best ridge's estimation risk, over the 2 designs",
        ),
    ],
)
def test_each_cell_has_one_row_and_the_last_line_concludes(command, tmp_path, text, rows, ending):
    (tmp_path / "s.toml").write_text(f'estimators = ["ridge", "sgd"]\n{text}')
    shown = command("run", "s.toml").stdout
    assert len(re.findall(r" (ridge|sgd) +\d", shown)) == rows
    assert re.search(ending + r"\.\n$", shown)


def test_list_shows_the_names_and_parameters(command):
    shown = command("list").stdout
    assert "constant_covariance_sgf" in shown
    assert "step_size=None, batch_size=32, replace=True" in shown


def test_a_users_own_pictures_and_additions_are_kept(command, tmp_path):
    (tmp_path / "paths.png").write_text("mine")
    assert "paths.png exists" in command("run", "s.toml", "--out", ".").stderr
    assert (tmp_path / "paths.png").read_text() == "mine"
    command("run", "s.toml", "--out", "o")
    mine = [tmp_path / "o" / name for name in ("overview.png", "sweep.png", "error.png")]
    for file in mine:
        file.write_text("mine")
    assert command("run", "s.toml", "--out", "o").stderr.count("did not draw") == 1
    assert [file.read_text() for file in mine] == ["mine"] * 3
    command("run", "s.toml", "--out", "o", "--overwrite")
    assert [file.read_bytes() == b"mine" for file in mine] == [False, True, True]
    sgsim.save(sgsim.load("o/results.nc").assign(mine=1), "o/results.nc")
    assert "has been changed" in command("run", "s.toml", "--out", "o").stderr
    assert "mine" in sgsim.load("o/results.nc")


@pytest.mark.parametrize("arguments", [["check"], ["compare"], ["tune", "s.toml"]], ids=" ".join)
def test_a_missing_argument_is_asked_for(command, arguments):
    done = command(*arguments)
    assert done.exit_code == 2
    assert "Missing" in done.stderr
