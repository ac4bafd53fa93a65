"""Computing cells here, in worker processes or on an executor, with a progress bar."""

import math
import os
import signal
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

from sgsim import progress
from sgsim.problem import Population
from sgsim.study.cells import Cell, Outcome, Request, compute, failure
from sgsim.study.dispatch import LOST, Attempt, Keep
from sgsim.study.pieces import split

# Cells travel together up to this cost, which is about what an interruption can lose.
_BATCH_SECONDS, _SHARED_SOLVES = 0.5, 12
_THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")
# In a worker: the study's populations, by their ids in the parent.
_POPULATIONS: dict[int, Population] = {}


class _Plan(NamedTuple):
    """How finely to divide the work, so that the workers end at about the same time."""

    batches: int
    long_tasks: int
    pieces_at_once: int


def run_cells(
    cells: Sequence[Cell], request: Request, keep: Keep, workers: int, executor: Executor | None
) -> None:
    """Compute `cells`, and hand each outcome to `keep`."""
    with _progress_bar(sum(cell.cost for cell in cells)) as show:
        left, done = dict.fromkeys(cells), 0.0

        def finish(cell: Cell, outcome: Outcome) -> None:
            nonlocal done
            keep(cell, outcome)
            del left[cell]
            show(done := done + cell.cost)

        with progress.watched(lambda ahead: show(done + ahead)):
            if executor is not None:
                _on_executor(left, request, finish, executor)
            elif workers > 1:
                _in_processes(left, request, finish, workers)
        for cell in list(left):
            with progress.watched(lambda part: show(done + part * cell.cost)):  # noqa: B023
                outcome = compute(cell, request)
            finish(cell, outcome)


def _batches(cells: Sequence[Cell], at_least: int) -> list[list[Cell]]:
    """Group small cells that share a design, and put long ones first so that none ends alone."""
    most = min(_BATCH_SECONDS, sum(cell.cost for cell in cells) / at_least)
    groups: dict[object, list[Cell]] = defaultdict(list)
    for cell in cells:
        groups[cell.shared or cell.design].append(cell)
    batches: list[list[Cell]] = []
    for group in groups.values():
        # Each batch builds a shared basis anew, so it must be long beside that.
        longest = max(most, _SHARED_SOLVES * group[0].solve_cost) if group[0].shared else most
        cost = math.inf
        for cell in group:
            cost += cell.cost
            if cost > longest:
                batches.append([])
                cost = cell.cost
            batches[-1].append(cell)
    return sorted(batches, key=lambda batch: -max(sum(cell.cost for cell in batch), most))


def _share_out(
    executor: Executor, cells: list[Cell], request: Request, keep: Keep, plan: _Plan
) -> None:
    """Compute the cells, and fail only those at fault. A broken pool leaves cells undone."""
    by_cell = split(cells, plan.long_tasks)
    batches = _batches([cell for cell in cells if cell not in by_cell], plan.batches)
    pieces = chain.from_iterable(by_cell.values())
    errors = Attempt(executor, request, keep).run(batches, pieces, plan.pieces_at_once)
    # A cell that kills its worker takes with it the rest of its batch and, on Dask, other batches
    # that wait for that worker. So the suspects go again, strictly one at a time.
    for cell, error in errors.items():
        if not isinstance(error, BrokenExecutor):
            again = Attempt(executor, request, keep).run([[cell]]).get(cell)
            if again is not None and not isinstance(again, BrokenExecutor):
                keep(cell, failure(again))


def _on_executor(left: dict[Cell, None], request: Request, keep: Keep, executor: Executor) -> None:
    with _Cancelling(executor) as cancelling:
        # An executor does not say how many workers it has.
        plan = _Plan(batches=32, long_tasks=32, pieces_at_once=32)
        _share_out(cancelling, list(left), request, keep, plan)
    if left:
        raise ConnectionError(LOST)


class _Cancelling(Executor):
    """A user's executor. Leaving it cancels what we have submitted, and leaves it running."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._futures: set[Future[Any]] = set()

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        self._futures.add(future := self._executor.submit(fn, *args, **kwargs))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for future in self._futures:
            future.cancel()


def _in_processes(left: dict[Cell, None], request: Request, keep: Keep, workers: int) -> None:
    """Compute cells until `keep` has emptied `left`. A worker that dies costs at most its cell."""
    plan = _Plan(batches=16 * workers, long_tasks=4 * workers, pieces_at_once=2 * workers)
    while before := len(left):
        pieces = split(list(left), plan.long_tasks)
        tasks = sum(len(pieces[cell]) if cell in pieces else 1 for cell in left)
        with _pool(min(workers, tasks), left) as pool:
            _share_out(pool, list(left), request, keep, plan)
        if len(left) == before:  # the next cell may be what kills the pool, so try it alone
            suspect = _batches(list(left), 1)[0][0]
            with _pool(1, [suspect]) as pool:
                for cell, error in Attempt(pool, request, keep).run([[suspect]]).items():
                    keep(cell, failure(error))


@contextmanager
def _pool(workers: int, cells: Iterable[Cell]) -> Iterator[Executor]:
    """Yield fresh processes that share the cores. Kept ones could hold a plugin's old code."""
    import loky

    # Sending a large population costs as much as a cell, so each worker gets it only once.
    populations = {id(c.design): c.design for c in cells if isinstance(c.design, Population)}
    threads = str(max(loky.cpu_count() // workers, 1))
    pool = loky.ProcessPoolExecutor(
        workers,
        env={f"{library}_NUM_THREADS": threads for library in _THREAD_VARIABLES},
        job_reducers={Population: lambda population: (_population, (id(population),))},
        initializer=_begin,
        initargs=(os.getpid(), populations),
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _begin(parent: int, populations: dict[int, Population]) -> None:
    _POPULATIONS.update(populations)
    _follow(parent)


def _population(key: int) -> Population:
    return _POPULATIONS[key]


def _follow(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and end when the parent does, however it dies."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere a process keeps its parent's number
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _progress_bar(total: float) -> Iterator[Callable[[float], object]]:
    """Yield a function that shows how much of `total` is done, in a terminal or a notebook."""
    if not ("ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())):
        yield lambda done: None
        return
    with progress.bar(total) as show:
        yield show
