"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from matplotlib import pyplot
from typer.testing import CliRunner

import sgsim
from sgsim.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)
    pyplot.close("all")
    assert "sgsim" in namespace


def test_the_readmes_commands_on_a_table_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (block,) = blocks(ROOT / "README.md", "sh")
    (_, _, program), *commands = map(shlex.split, block.splitlines())
    exec(program, {})
    for _, *arguments in commands:
        assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    assert {file.name for file in tmp_path.glob("*/table/*.nc")} == {"results.nc", "tuning.nc"}


@pytest.mark.parametrize("page", ["command-line.md", "linear-methods.md", "populations.md"])
def test_the_example_study_file_runs(page, tmp_path):
    (tmp_path / "s.toml").write_text(blocks(ROOT / "docs" / page, "toml")[0])
    assert (sgsim.read_study(tmp_path / "s.toml").run().status == "ok").all()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
