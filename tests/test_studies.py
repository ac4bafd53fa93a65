"""The paper's studies run, bar the slow grid, and the runner reports failures."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

STUDIES = Path(__file__).parents[1] / "studies"


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Run a script in an empty folder, and return its variables."""
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    yield lambda name: runpy.run_path(str(STUDIES / f"{name}.py"))
    pyplot.close("all")


@pytest.mark.parametrize("name", ["paths", "contours", "one_feature", "risk", "distance"])
def test_a_study_prints_numbers_and_draws_the_pictures_in_the_docs(name, study, capsys):
    study(f"paper_{name}")
    printed = capsys.readouterr().out
    assert any(character.isdigit() for character in printed)
    assert not {"nan", "inf"} & set(printed.split())
    shown = (STUDIES.parent / "docs" / "figures").glob(f"paper_{name}*.png")
    assert {path.name for path in Path().iterdir()} == {path.name for path in shown} != set()


def test_stopped_sgf_is_within_a_percent_of_ridge_under_both_rules(study, capsys):
    study("paper_headline")
    lines = capsys.readouterr().out.splitlines()
    rows = [list(map(float, line.split())) for line in lines if line.startswith("  1.")]
    assert [len(row) for row in rows] == [10, 10, 10]
    assert all(1 < ratio < 1.01 for row in rows for ratio in row)
    assert "rule balance, metric estimation: it stops in 0 draws" in lines


def test_the_runner_runs_every_script_and_fails_if_one_does(tmp_path):
    runner = shutil.copy(STUDIES / "run_all.py", tmp_path)
    (tmp_path / "bad.py").write_text("raise ValueError('broken on purpose')")
    (tmp_path / "good.py").write_text("open('picture.png', 'w').close()")

    def run(*arguments):
        command = [sys.executable, runner, "--out", "new/folder", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    done = run()
    assert done.returncode == 1
    assert "broken on purpose" in done.stdout
    assert done.stdout.endswith("Failed: bad\n")
    assert (tmp_path / "new" / "folder" / "picture.png").exists()
    assert run("go").returncode == 0
    assert "no study starts with 'x'" in run("x").stderr
