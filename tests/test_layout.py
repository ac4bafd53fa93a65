"""Imports run one way, and no package reaches into another's private names."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FILES = [*ROOT.glob("sgsim/**/*.py"), *ROOT.glob("plugins/sgsim_estimators/*.py")]
# Each may import those before it. `sgsim` stands for the names that the package itself offers,
# and `helpers` for its small modules that are not named here, such as `checks`.
LAYERS = [
    "helpers", "tables", "problem", "rules", "averaging", "schedules", "moments", "sampling",
    "families", "registry", "study", "analysis", "plot", "testing", "sgsim", "sgsim_estimators",
    "estimators", "bounds", "tuning", "sklearn", "cli", "__main__",
]  # fmt: skip
HELPERS = {file.stem for file in ROOT.glob("sgsim/*.py")} - {*LAYERS, "__init__"}


def layer_of(dotted):
    package, inner, *_ = [*dotted.split("."), ""]
    if package == "sgsim" and inner in HELPERS:
        return "helpers"
    return inner if package == "sgsim" and inner in LAYERS else package


@pytest.fixture(scope="module")
def nodes():
    """Return (layer, place, node) for all the syntax in the source."""
    found = []
    for file in FILES:
        name = ".".join(file.relative_to(ROOT).with_suffix("").parts).removeprefix("plugins.")
        layer = layer_of(name)
        assert layer != "sgsim" or name == "sgsim.__init__", f"give {name} a place in LAYERS"
        found += [(layer, name, node) for node in ast.walk(ast.parse(file.read_text("utf-8")))]
    return found


def imported(node):
    """Return the dotted names of ours that a statement imports."""
    names = []
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        names = [f"{node.module}.{alias.name}" for alias in node.names]
    return [name for name in names if name.startswith("sgsim")]


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def test_imports_run_one_way(nodes):
    backward = [
        f"{place} imports {name}"
        for layer, place, node in nodes
        for name in imported(node)
        if LAYERS.index(layer_of(name)) > LAYERS.index(layer)
    ]
    assert backward == []


def test_private_names_stay_in_their_package(nodes):
    own = {layer: {"_replace", "_asdict", "_fields", "_exit"} for layer in LAYERS}  # Python's own
    for layer, _, node in nodes:
        if isinstance(node, ast.FunctionDef):
            own[layer].add(node.name)
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            own[layer].add(ast.unparse(node).split(".")[-1])

    trespasses = []
    for layer, place, node in nodes:
        if (
            isinstance(node, ast.Attribute)
            and is_private(node.attr)
            and node.attr not in own[layer]
        ):
            trespasses.append(f"{place} reads {node.attr}")
        for name in imported(node):
            if layer_of(name) != layer and any(map(is_private, name.split("."))):
                trespasses.append(f"{place} imports {name}")
    assert trespasses == []
