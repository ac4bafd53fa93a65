"""Discovery, the example package and its tutorial, and the built-ins as ordinary plugins."""

import ast
import importlib
import os
import re
import runpy
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Lasso

import sgsim
from sgsim.families.definition import Definition

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "plugins" / "example"
TUTORIAL = (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8")
COMMAND = ("-c", "from sgsim.cli import app; app()")

PLUGIN = """
import attrs, sgsim
{before}
@attrs.frozen(kw_only=True)
class {cls}(sgsim.SpectralEstimator):
    name{annotation} = "{name}"

    def filter(self, s, t):
        return {gain}

@sgsim.hookimpl
def sgsim_estimators():
    return [{cls}]
"""


def plugin(cls, name, before="", annotation="", gain="s * t / (1 + s * t)"):
    return PLUGIN.format(cls=cls, name=name, before=before, annotation=annotation, gain=gain)


PLUGINS = {
    "sound": plugin("Sound", "sound"),
    "broken": "import a_module_that_is_missing",
    "exits": "raise SystemExit('[bold]no licence')",
    "hookless": "",
    "annotated": plugin("Annotated", "annotated", annotation=": str"),
    "first": plugin("First", "twin"),
    "second": plugin("Second", "twin"),
    "faulty": plugin("Faulty", "faulty", gain="s / (1 + s * t)"),
    "eager": plugin("Eager", "eager", before="sgsim.get_estimator('ridge')"),
}


def run(*arguments, python=sys.executable, status=0, cwd=None, **variables):
    done = subprocess.run(
        [python, *arguments],
        cwd=cwd,
        env=os.environ | {"PYTHONIOENCODING": "utf-8"} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert done.returncode == status, done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def among_plugins(tmp_path_factory):
    """Run Python where all of PLUGINS are installed, each with the entry point name `main`."""
    folder = tmp_path_factory.mktemp("plugins")
    for name, source in PLUGINS.items():
        (folder / f"{name}_plugin.py").write_text(source)
        (info := folder / f"{name}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[sgsim]\nmain = {name}_plugin\n")
    return lambda *arguments, **options: run(*arguments, PYTHONPATH=str(folder), **options)


def test_broken_plugins_and_a_clash_leave_the_others_working(among_plugins):
    code = (
        "import sgsim; "
        "risk = sgsim.Study(sgsim.Design.synthetic(9, 4), ['ridge', 'sound']).run().risk; "
        "print(float(abs(risk.diff('estimator')).max()))"
    )
    assert float(among_plugins("-c", code)) < 1e-12


def test_the_list_shows_each_error_and_both_sides_of_a_clash(among_plugins):
    listing = among_plugins(*COMMAND, "list")
    for line in [
        r"broken_plugin \(broken\) failed to load: ModuleNotFoundError.*a_module_that_is_missing",
        r"exits_plugin .* SystemExit: \[bold\]no licence",
        r"hookless_plugin .* no @sgsim.hookimpl",
        r"annotated_plugin .* not annotated",
        r"name clash: first_plugin",
        r"name clash: second_plugin",
        r"(?m)^ *sound\b",
        r"(?m)^ *sgd\b",
    ]:
        assert re.search(line, listing)


@pytest.mark.parametrize(
    ("name", "status", "parts"),
    [
        ("twin", 2, ["First from first_plugin (first)", "Second from second_plugin (second)"]),
        ("broken", 2, ["Unknown estimator", "a_module_that_is_missing"]),
        ("faulty", 1, ["Faulty fails", "`filter` does not start at zero"]),
    ],
)
def test_asking_for_a_bad_name_gives_the_cause(name, status, parts, among_plugins):
    output = among_plugins(*COMMAND, "check", name, status=status)
    assert all(part in output for part in parts)
    assert "Traceback" not in output


def test_a_plugin_may_look_up_a_name_while_it_is_imported(among_plugins):
    code = "import eager_plugin, sgsim; print(sgsim.get_estimator('eager').__name__)"
    assert among_plugins("-c", code) == "Eager\n"


def test_an_estimator_in_a_script_needs_no_registration(tmp_path):
    definition = plugin("Mine", "mine").partition("@sgsim.hookimpl")[0]
    (script := tmp_path / "script.py").write_text(
        f"{definition}"
        "sgsim.testing.check_estimator(Mine())\n"
        "risk = sgsim.Study(sgsim.Design.synthetic(9, 4), ['ridge', Mine()]).run().risk\n"
        "print(float(abs(risk.sel(estimator='mine') - risk.sel(estimator='ridge')).max()))\n"
    )
    assert float(run(script)) < 1e-12


def test_the_example_installs_and_works_by_name(tmp_path):
    # The new environment borrows this one's packages, so nothing is downloaded.
    venv.create(home := tmp_path / "environment", symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", vars={"base": home, "platbase": home})
    borrowed = [f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages()]
    Path(paths["purelib"], "borrowed.pth").write_text("".join(borrowed))

    def there(*arguments):
        return run(*arguments, python=Path(paths["scripts"], "python"), cwd=tmp_path)

    source = shutil.copytree(EXAMPLE, tmp_path / "source")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    there("-m", "pip", "install", "--ignore-installed", *offline, source)
    shutil.rmtree(source)

    assert "passes" in there(*COMMAND, "check", "clipped_sgd")
    (tmp_path / "study.toml").write_text(
        "times = [0.5, 2]\n[design]\nn = 9\np = 4\n[estimators.iterated_ridge]\norder = 1\n"
    )
    code = (
        "import sgsim, sgsim_example; print(sgsim_example.__file__); "
        "sgsim.save(sgsim.read_study('study.toml').run(), 'file.nc'); "
        "design = sgsim.Design.synthetic(9, 4); "
        "sgsim.save(sgsim.Study(design, ['iterated_ridge'], times=[0.5, 2]).run(), 'named.nc')"
    )
    assert Path(there("-c", code).strip()).resolve().is_relative_to(home.resolve())
    design = sgsim.Design.synthetic(9, 4)
    for file, order in (("file.nc", 1), ("named.nc", 2)):
        errors = sgsim.load(tmp_path / file)["train_error"].sel(estimator="iterated_ridge")
        expected = [np.mean(refitted_residual(design, order, t) ** 2) for t in (0.5, 2)]
        np.testing.assert_allclose(errors, expected)


def refitted_residual(design, order, t):
    X, residual = design.X, design.y
    for _ in range(order):
        penalised = X.T @ X + design.n * order / t * np.eye(design.p)
        residual = residual - X @ np.linalg.solve(penalised, X.T @ residual)
    return residual


def test_the_examples_loop_clips():
    cls = runpy.run_path(str(EXAMPLE / "sgsim_example.py"))["ClippedSGD"]
    # With one row there is no noise: it moves by step × clip until the error is down to clip.
    sgd = cls(step_size=0.25, clip=2).on(sgsim.Design([[1.0]], y=[5.0]))
    assert sgd.path(steps=[1, 6, 8]).ravel() == pytest.approx([0.5, 3, 5 - 2 * 0.75**2])


@pytest.mark.parametrize(("mix", "momentum"), [(0, 0), (1, 0.9)])
def test_the_examples_update_lies_between_sgd_and_heavy_ball(mix, momentum):
    cls = runpy.run_path(str(EXAMPLE / "sgsim_example.py"))["QuasiHyperbolic"]
    design, times = sgsim.Design.synthetic(9, 4), [0.1, 1, 100]
    ball = sgsim.estimators.MomentumSGD(step_size=0.05 * (1 - momentum), momentum=momentum)
    risk = cls(step_size=0.05, mix=mix).on(design).risk(times)
    np.testing.assert_allclose(risk, ball.on(design).risk(times), rtol=1e-6)


@pytest.mark.parametrize("file", ["sgsim_example.py", "pyproject.toml"])
def test_the_tutorial_shows_the_examples_whole_source(file):
    blocks = re.findall(rf"(?ms)^<!-- {file} -->\n```\w+\n(.*?)^```", TUTORIAL)
    assert "\n\n".join(blocks) == (EXAMPLE / file).read_text(encoding="utf-8")


def test_the_tutorials_lasso_is_the_lasso():
    (block,) = re.findall(r"(?ms)^```python\n(from sklearn.*?)^```", TUTORIAL)
    exec(block, names := runpy.run_path(str(EXAMPLE / "sgsim_example.py")))
    design = names["sparse"]
    for t in (0.1, 1, 10):
        fit = Lasso(1 / t, fit_intercept=False, tol=1e-12, max_iter=10**5).fit(design.X, design.y)
        np.testing.assert_allclose(names["Lasso"]().on(design).path(t), fit.coef_, atol=1e-8)
    ridge, lasso = names["results"].risk.sel(metric="estimation").min("time")
    assert lasso < ridge / 2


def test_the_tutorial_lists_every_method_that_an_author_may_write():
    table = TUTORIAL.partition("## What an author may write")[2].partition("\n## ")[0]
    members = {name for name in vars(Definition) if not name.startswith("_")}
    missing = {name for name in members if not re.search(rf"`{name}[`(]", table)}
    assert missing <= {
        "on",
        "design",
        "parameters",
        "has_filter",
        "filter_table",
    }  # which an author only calls


def taken_from_sgsim(tree):
    """Yield (owner, name) for each name that a module takes from sgsim or from its objects."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [prefix + alias.name for alias in node.names]
            yield from (tuple(name.split(".", 1)) for name in names if name.startswith("sgsim."))
        elif isinstance(node, ast.Attribute):
            owner = ast.unparse(node.value).rpartition(".")[2]
            if owner in ("sgsim", "checks", "progress", "design", "spectrum", "metric"):
                yield owner, node.attr
            elif re.match("_[a-z]", node.attr) and hasattr(sgsim.StochasticEstimator, node.attr):
                yield "estimator", node.attr


def test_the_built_ins_use_only_public_documented_names():
    files = (ROOT / "plugins" / "sgsim_estimators").rglob("*.py")
    used = {pair for file in files for pair in taken_from_sgsim(ast.parse(file.read_bytes()))}
    assert {("sgsim", "Moments"), ("sgsim", "sampling.diffuse"), ("spectrum", "V")} <= used
    for path in (name for owner, name in used if owner == "sgsim"):
        module, _, name = f"sgsim.{path}".rpartition(".")
        assert name in importlib.import_module(module).__all__
    tables = "\n".join(line for line in TUTORIAL.splitlines() if line.startswith("|"))
    assert not {name for _, name in used if not re.search(rf"[`.]{name}[`(]", tables)}
