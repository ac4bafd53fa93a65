"""The cache gives a cell back only if all that decides it is the same."""

import importlib
import math
import site
import sys

import pytest

import sgsim

PLUGIN = """
import os, sys, threading, attrs, numpy as np, sgsim
{top}

@attrs.frozen(kw_only=True)
class Scaled(sgsim.SpectralEstimator):
    name = "scaled"
    option: object = None
    {member}

    def filter(self, s, t):
        open("computed", "w").close()
        {statement}
        return np.ones_like(s * t) * ({gain})

estimator = Scaled(option={option})
"""
HELPER = """
import attrs, numba, deeper_helper
GAIN = {gain}
def gain(): return {gain}
def indirect(): return deeper_helper.gain()
compiled = numba.njit(gain)

@attrs.frozen
class Schedule:
    factors: object
    def gain(self): return {gain} * self.factors[0]
"""


@pytest.fixture
def run(tall, tmp_path, monkeypatch):
    """Return a function that imports a plugin afresh, and runs it with the cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("sgsim.study.sources._STARTED", math.inf)  # as in a later process

    def forget():
        for name in ("my_plugin", "my_helper", "deeper_helper"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    def run(files, **parts):
        defaults = {"top": "", "member": "", "statement": "", "option": "None"}
        for name, text in {"my_plugin": PLUGIN.format(**defaults | parts), **files}.items():
            file = tmp_path / f"{name}.py"
            if not file.exists() or file.read_text() != text:
                file.write_text(text)
        (tmp_path / "computed").unlink(missing_ok=True)
        forget()
        estimator = importlib.import_module("my_plugin").estimator
        study = sgsim.Study(tall, [estimator], times=[1], paths=1)
        (tmp_path / "computed").unlink(missing_ok=True)  # planning tries the filter
        path = study.run(cache="cells").path.values.ravel()
        gain = path @ tall.spectrum.V[:, 0] / tall.least_squares[0]
        return round(gain, 9), "computed" if (tmp_path / "computed").exists() else "cached"

    yield run
    forget()


def helpers(gain):
    return {"my_helper": HELPER.format(gain=gain), "deeper_helper": f"def gain(): return {gain}"}


@pytest.mark.parametrize(
    "parts",
    [
        {"top": "import my_helper", "gain": "my_helper.gain()"},
        {"top": "from my_helper import GAIN", "gain": "GAIN"},
        {"top": "from my_helper import compiled", "gain": "compiled.py_func()"},
        {"top": "import my_helper", "gain": "getattr(my_helper, 'GAIN')"},
        {"statement": "from my_helper import gain", "gain": "gain()"},
        {"top": "import my_helper", "option": "my_helper.gain", "gain": "self.option()"},
        {
            "top": "import my_helper",
            "option": "my_helper.Schedule(np.ones(3))",
            "gain": "self.option.gain()",
        },
    ],
    ids=lambda parts: parts["gain"],
)
def test_an_edit_to_an_imported_module_is_seen(run, parts):
    assert run(helpers(2), **parts) == (2, "computed")
    assert run(helpers(2), **parts) == (2, "cached")
    assert run(helpers(3), **parts) == (3, "computed")


def test_an_edit_two_imports_away_is_seen(run):
    parts = {"top": "from my_helper import indirect", "gain": "indirect()"}
    assert run(helpers(2), **parts) == (2, "computed")
    assert run({"deeper_helper": "def gain(): return 3"}, **parts) == (3, "computed")


def test_a_change_to_an_installed_library_is_seen(run, tmp_path, monkeypatch):
    folders = [*site.getsitepackages(), str(tmp_path)]
    monkeypatch.setattr(site, "getsitepackages", lambda: folders)
    parts = {"top": "import my_helper", "gain": "my_helper.gain()"}
    assert run(helpers(2), **parts) == (2, "computed")
    assert run(helpers(2), **parts) == (2, "cached")
    assert run(helpers(30), **parts) == (30, "computed")


@pytest.mark.parametrize(
    "parts",
    [
        {"top": "GAIN = float(sys.argv[1])", "gain": "GAIN"},
        {"top": "GAIN = float(sys.argv[1])\ndef gain(): return GAIN", "gain": "gain()"},
        {"top": "import argparse; args = argparse.Namespace(x=sys.argv[1])", "gain": "int(args.x)"},
        {"top": "import my_helper; my_helper.GAIN = int(sys.argv[1])", "gain": "my_helper.GAIN"},
        {"member": "factor = float(sys.argv[1])", "gain": "self.factor"},
        {"member": "def get(self, x=float(sys.argv[1])): return x", "gain": "self.get()"},
        {"gain": "float(sys.argv[1])"},
        {"gain": "float(os.environ['GAIN'])"},
        {"gain": "float(os.getenv('GAIN'))"},
        {"statement": "import os", "gain": "int(os.environ['GAIN'])"},
        {"option": "np.full(5000, float(sys.argv[1]))", "gain": "self.option[0]"},
    ],
    ids=lambda parts: parts["gain"],
)
def test_a_value_set_at_run_time_is_seen(run, monkeypatch, parts):
    for gain, how in [(2, "computed"), (3, "computed"), (2, "cached")]:
        monkeypatch.setattr(sys, "argv", ["script.py", str(gain)])
        monkeypatch.setenv("GAIN", str(gain))
        assert run(helpers(1), **parts) == (gain, how)


@pytest.mark.parametrize(
    "gain",
    ["np.loadtxt('gain.py')", "float(open('gain.py').read())", "float(next(open('gain.py')))"],
)
def test_a_cell_that_reads_a_file_is_always_computed(run, gain):
    assert run({"gain": "2"}, gain=gain) == (2, "computed")
    assert run({"gain": "3"}, gain=gain) == (3, "computed")


def test_a_frozen_parameter_counts_by_its_value(run, monkeypatch):
    option = "my_helper.Schedule((1.0,) * 9999 + (float(sys.argv[1]),))"
    parts = {"top": "import my_helper", "option": option, "gain": "self.option.factors[-1]"}
    for gain, how in [(2, "computed"), (3, "computed"), (2, "cached")]:
        monkeypatch.setattr(sys, "argv", ["script.py", str(gain)])
        assert run(helpers(1), **parts) == (gain, how)


def test_a_cell_that_reads_something_opaque_is_always_computed(run):
    parts = {"top": "LOCK = threading.Lock()", "gain": "2 + LOCK.locked()"}
    assert [run({}, **parts) for _ in range(2)] == [(2, "computed")] * 2


def test_a_library_and_an_unused_opaque_global_do_not_stop_caching(run):
    top = "LOCK = threading.Lock(); from sklearn.linear_model import Lasso; import scipy.special"
    parts = {"top": top, "gain": "Lasso(2).alpha * scipy.special.gamma(1)"}
    assert [run({}, **parts) for _ in range(2)] == [(2, "computed"), (2, "cached")]
