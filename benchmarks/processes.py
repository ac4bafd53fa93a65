"""Whole processes: importing sgsim, and two workers beside one."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from unittest.mock import patch

import xarray as xr
from threadpoolctl import threadpool_limits

import sgsim
from benchmarks.timing import Row, seconds


def importing(module: str) -> None:
    subprocess.run([sys.executable, "-c", f"import {module}"], check=True)


def rows() -> Iterator[Row]:
    times = seconds(lambda: importing("sgsim"), lambda: importing("xarray"))
    yield Row("import sgsim", "import xarray", *times, is_cost=True)

    designs = {
        seed: sgsim.Design.synthetic(400, 800, correlation=0.5, seed=seed) for seed in range(16)
    }
    make = partial(sgsim.Study, designs, ["sgd"], sweep={"batch_size": [16, 32, 64, 128]})
    found: dict[int, xr.Dataset] = {}

    def run(workers: int) -> None:
        found[workers] = make().run(workers=workers)  # a study keeps the bases that it has built

    with threadpool_limits(1):
        times = seconds(lambda: run(2), lambda: run(1), rounds=1)
    xr.testing.assert_allclose(found[1], found[2], rtol=1e-9, atol=1e-15)
    yield Row("a sweep on each of 16 designs, on two workers", "one worker", *times)

    make = partial(sgsim.Study, sgsim.Design.synthetic(100, 500, correlation=0.5), ["shuffled_sgd"])
    # A lone process would share its runs among threads, so hold it to one, as each worker is.
    with threadpool_limits(1), patch.dict(os.environ, OMP_NUM_THREADS="1"):
        times = seconds(lambda: run(2), lambda: run(1), rounds=1)
    xr.testing.assert_allclose(found[1], found[2], rtol=1e-9, atol=1e-15)
    yield Row("one simulated cell on two workers", "one worker on one core", *times)
