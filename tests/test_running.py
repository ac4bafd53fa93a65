"""Workers, executors, the cache and interruptions. Scripts stand for users' own programs."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor

import attrs
import pytest
import xarray as xr

import sgsim
from sgsim import Study

PLUGIN = """
import os, signal, sys, time, attrs, sgsim

if __name__ == "__main__":  # a shell starts background jobs, and so their children, deaf to Ctrl-C
    signal.signal(signal.SIGINT, signal.default_int_handler)

@attrs.frozen(kw_only=True)
class Noisy(sgsim.Estimator):
    name = "noisy"
    scale: float = 1.0

    def trajectory(self, times, y, rng):
        return 1.0 * self.scale * times[:, None] * (y @ self.design.X + rng.normal(size=4))

    def epochs(self, times):
        with open("computed", "a") as log:
            print(self.scale, file=log)
        if os.path.exists(f"die at {self.scale}"):
            if self.scale != 5:
                os.remove(f"die at {self.scale}")
            os.kill(os.getpid(), signal.SIGKILL)
        if os.path.exists(f"hang at {self.scale}"):
            time.sleep(100)
        return times

designs = {n: sgsim.Design.synthetic(n, 4) for n in [6]}
sweep = {"scale": [1, 2, 3, 4, 5, 6]}
study = sgsim.Study(designs, [Noisy(runs=5), "sgd", "sgf"], times=[0.1, 1], sweep=sweep, paths=2)
"""
CLUSTER = """
from distributed import Client, LocalCluster
if __name__ == "__main__":
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **settings) as local, Client(local) as client:
        sgsim.save(study.run(executor=client.get_executor(pure=False)), "r.nc")
"""


@attrs.define(slots=False)
class Script:
    folder: os.PathLike

    def write(self, arguments="", plugin=PLUGIN, ending=None):
        ending = ending or f"sgsim.save(study.run({arguments}), 'r.nc')"
        (self.folder / "script.py").write_text(plugin + ending)

    def start(self):
        (self.folder / "computed").write_text("")
        command = [sys.executable, "script.py"]
        return subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, text=True)

    def run(self, *arguments, **options):
        self.write(*arguments, **options)
        process = self.start()
        self.errors = process.communicate(timeout=120)[1]
        return sgsim.load(self.folder / "r.nc") if process.returncode == 0 else None

    @property
    def computed(self):
        return sorted(map(int, (self.folder / "computed").read_text().split()))


@pytest.fixture
def script(tmp_path):
    return Script(tmp_path)


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    script = Script(tmp_path_factory.mktemp("serial"))
    results = script.run()
    assert (results.status == "ok").all()
    assert script.errors == ""
    return results


def assert_same(results, expected):
    xr.testing.assert_allclose(results, expected, rtol=1e-9, atol=1e-14)
    assert results.attrs == expected.attrs


def test_two_workers_give_the_same_even_if_one_is_killed(script, serial):
    (script.folder / "die at 3").touch()
    assert_same(script.run("workers=2"), serial)
    assert not (script.folder / "die at 3").exists()


def test_dask_gives_the_same_even_if_a_worker_is_killed(script, serial):
    (script.folder / "die at 3").touch()
    assert_same(script.run(ending=CLUSTER), serial)
    assert not (script.folder / "die at 3").exists()


def test_a_cell_that_always_kills_its_worker_fails_alone(script):
    (script.folder / "die at 5").touch()
    failed = script.run("workers=2").status == "failed"
    assert failed.sum() == failed.sel(scale=5, estimator="noisy") == 1


def test_on_dask_a_cell_that_always_kills_its_worker_fails_alone(script):
    (script.folder / "die at 5").touch()
    # With so many cheap cells, the killer has others in its batch. Dask would allow it four deaths.
    plugin = PLUGIN.replace("[1, 2, 3, 4, 5, 6]", "range(200)").replace(
        "sgsim.Estimator", "sgsim.SpectralEstimator"
    )
    plugin = plugin.replace(
        "def trajectory", "def filter(self, s, t): return s * t\n    def unused"
    )
    plugin += "import dask; dask.config.set({'distributed.scheduler.allowed-failures': 0})"
    failed = script.run(plugin=plugin, ending=CLUSTER).status == "failed"
    assert failed.sum() == failed.sel(scale=5, estimator="noisy") == 1


def test_a_broken_pool_fails_no_cell(tall):
    class Broken(Executor):
        def submit(self, *_):
            future = Future()
            future.set_exception(BrokenExecutor())
            return future

    with pytest.raises(ConnectionError, match="run again to carry on"):
        Study(tall, ["ridge"]).run(executor=Broken())


def test_a_killed_study_resumes_and_damage_or_an_edit_is_recomputed(script, serial):
    (script.folder / "die at 4").touch()
    assert script.run("cache='c'") is None
    assert_same(script.run("cache='c'"), serial)
    assert script.computed == [4, 5, 6]

    for file in (script.folder / "c").glob("*.npz"):
        file.write_bytes(file.read_bytes()[:-40])
    assert_same(script.run("cache='c'"), serial)
    assert script.computed == [1, 2, 3, 4, 5, 6]

    edited = script.run("cache='c'", plugin=PLUGIN.replace("1.0 * self", "2.0 * self"))
    xr.testing.assert_allclose(
        edited.path.sel(estimator="noisy"),
        2 * serial.path.sel(estimator="noisy"),
        rtol=1e-9,
        atol=1e-14,
    )


def test_a_script_edited_while_it_runs_is_not_cached(script):
    ending = "open('script.py', 'a').write('#'); study.run(cache='c'); study.run(cache='c')"
    script.write(ending=f"time.sleep(0.05); {ending}")
    script.start().communicate()
    assert len(script.computed) == 12


def test_two_runs_share_one_cache(script, serial):
    script.write("cache='c'")
    for process in [script.start(), script.start()]:
        assert (process.communicate()[1], process.returncode) == ("", 0)
    assert_same(script.run("cache='c'"), serial)
    assert script.computed == []


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_stops_a_long_cell_and_keeps_the_finished_ones(script, serial, workers):
    (script.folder / "hang at 6").touch()
    script.write(f"cache='c', workers={workers}")
    process = script.start()
    while len(list(script.folder.glob("c/*.npz"))) < 7 and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    errors = process.communicate(timeout=60)[1]
    assert "KeyboardInterrupt" in errors
    assert "InvalidStateError" not in errors
    (script.folder / "hang at 6").unlink()
    assert_same(script.run(f"cache='c', workers={workers}"), serial)
    assert script.computed == [6]


def test_classes_from_one_factory_do_not_share_cells(tall, tmp_path):
    def factory(shrink):
        @attrs.frozen(kw_only=True)
        class Shrunk(sgsim.SpectralEstimator):
            name = "shrunk"

            def filter(self, s, t):
                return shrink * (s * t > 0)

        return Shrunk()

    risks = [Study(tall, [factory(x)], times=1).run(cache=tmp_path).risk for x in (0.5, 1.0)]
    assert (risks[0] != risks[1]).all()


def test_any_executor_serves(tall):
    study = Study(tall, ["ridge", "sgd"], times=[0.1, 1], sweep={"batch_size": range(1, 40)})
    with ThreadPoolExecutor(2) as threads:
        assert_same(study.run(executor=threads), study.run())
        with pytest.raises(ValueError, match="workers or executor"):
            study.run(workers=2, executor=threads)


def test_progress_is_reported_inside_a_long_cell(tall):
    seen = []
    with sgsim.progress.watched(seen.append):
        sgsim.estimators.ShuffledSGD(runs=128).on(tall).risk(0.1)
    assert seen == sorted(seen)
    assert len(set(seen)) >= 12
    assert seen[-1] == 1


def test_workers_end_with_a_killed_parent(script):
    (script.folder / "hang at 6").touch()
    script.write("cache='c', workers=2")
    process = script.start()
    while len(list(script.folder.glob("c/*.npz"))) < 7 and process.poll() is None:
        time.sleep(0.05)
    process.kill()
    process.communicate(timeout=60)  # the pipe closes once every process that holds it has ended
    assert process.returncode == -signal.SIGKILL


def test_a_lost_executor_is_an_error_and_not_a_failed_cell(tall):
    class Lost(Executor):
        def submit(self, *_):
            future = Future()
            future.cancel()
            return future

    with pytest.raises(ConnectionError, match="run again to carry on"):
        Study(tall, ["ridge"]).run(executor=Lost())
