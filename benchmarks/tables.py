"""Reading a large text table, beside `pandas.read_csv` followed by `from_data`."""

import multiprocessing
import resource
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

import sgsim
from benchmarks.timing import Row, seconds

ROWS, COLUMNS = 1_000_000, 10


def write(path: Path, digits: int) -> None:
    values = np.random.default_rng(0).standard_normal((ROWS, COLUMNS))
    header = ",".join([*(f"x{j}" for j in range(COLUMNS - 1)), "y"])
    np.savetxt(path, values, f"%.{digits}g", ",", header=header, comments="")


def ours(path: Path) -> sgsim.Design:
    return sgsim.Design.from_csv(path, "y")


def through_pandas(path: Path) -> sgsim.Design:
    table = pd.read_csv(path).to_numpy()
    return sgsim.Design.from_data(table[:, :-1], table[:, -1])


def _peak(read: Callable[[Path], sgsim.Design], path: Path) -> int:
    read(path)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def memory_ratio(path: Path) -> float:
    """Return our largest resident size over that of pandas, each in a process of its own."""
    context = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        mine, theirs = pool.map(_peak, [ours, through_pandas], [path, path])
    return mine / theirs


def row(path: Path, digits: int) -> Row:
    write(path, digits)
    memory = memory_ratio(path)
    np.testing.assert_allclose(ours(path).X, through_pandas(path).X, rtol=0, atol=1e-12)
    times = seconds(lambda: ours(path), lambda: through_pandas(path), rounds=3)
    job = f"from_csv, {ROWS}×{COLUMNS}, {digits} digits, in {memory:.2f}× its memory"
    return Row(job, "pandas.read_csv, then from_data", *times, is_cost=True)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for digits in (6, 17):
            yield row(Path(folder, "table.csv"), digits)
