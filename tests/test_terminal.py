"""The terminal: its encoding, which on Windows may not be UTF-8, the version and the bar."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import sgsim
from sgsim.cli import app

STUDY = 'estimators = ["sgd"]\nmetrics = ["estimation"]\ntimes = [1]\n[design]\nn = 6\np = 3\n'


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (["list"], r"\u03bb"),
        (["run", "s.toml", "--out", "λé"], r"\u03bbé"),
        (["compare", "d.csv", "--target", "λé"], r"target \u03bbé"),
        (["tune", "d.csv", "--target", "λé", "--batch-size", "8"], r"target \u03bbé"),
        (["check", "ridge"], "passes"),
    ],
    ids=lambda value: value[0],
)
def test_what_windows_1252_lacks_is_escaped(arguments, shown, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sgsim.cli.pictures.save", lambda *_: True)  # it is slow
    (tmp_path / "s.toml").write_text(STUDY)
    rows = np.random.default_rng(0).standard_normal((40, 3)) @ np.triu(np.ones((3, 3)))
    np.savetxt("d.csv", rows, delimiter=",", header="a,b,λé", comments="", encoding="utf-8")
    done = CliRunner(charset="cp1252").invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == 0
    assert shown in done.stdout


@pytest.mark.parametrize("name", typer.main.get_command(app).commands)
def test_each_commands_help_fits_windows_1252(name):
    done = CliRunner(charset="cp1252").invoke(app, [name, "--help"], catch_exceptions=False)
    assert "Usage:" in done.stdout


def test_the_package_runs_as_a_module_and_tells_its_version():
    done = subprocess.run([sys.executable, "-m", "sgsim", "--version"], capture_output=True)
    assert (done.returncode, done.stdout.split()) == (0, [b"sgsim", sgsim.__version__.encode()])


def test_the_bar_waits_then_tells_the_time_left_and_clears_its_line(monkeypatch, capsys):
    clock = SimpleNamespace(monotonic=iter([0, 1, 30]).__next__)
    monkeypatch.setattr("sgsim.progress.time", clock)
    with sgsim.progress.bar(8) as show:
        show(1)
        assert not capsys.readouterr().err
        show(2)
    _, drawn, cleared, _ = capsys.readouterr().err.split("\r")
    assert drawn.startswith(" 25%, 0:00:30 gone, 0:01:30 left")
    assert cleared.isspace()
