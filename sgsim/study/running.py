"""Computing cells here, in worker processes or on an executor, with a progress bar."""

import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import contextmanager

from sgsim import progress
from sgsim.study.cells import Cell, Outcome, Request, compute, failure

#: Takes each cell and its outcome, as soon as it is finished.
Keep = Callable[[Cell, Outcome], None]

# Cells travel together up to this cost, which is about what an interruption can lose.
_BATCH_SECONDS = 0.5
_THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")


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

        if executor is not None:
            _submit(executor, _batches(cells, 32), request, finish)
        elif workers > 1:
            _in_processes(left, request, finish, workers)
        else:
            for cell in cells:
                with progress.watched(lambda part: show(done + part * cell.cost)):  # noqa: B023
                    outcome = compute(cell, request)
                finish(cell, outcome)


def _batches(cells: Sequence[Cell], at_least: int) -> list[list[Cell]]:
    """Group small cells that share a design, and put long ones first so that none ends alone."""
    most = min(_BATCH_SECONDS, sum(cell.cost for cell in cells) / at_least)
    batches: list[list[Cell]] = []
    cost = 0.0
    for cell in cells:
        cost += cell.cost
        if not batches or cost > most or cell.design is not batches[-1][0].design:
            batches.append([])
            cost = cell.cost
        batches[-1].append(cell)
    return sorted(batches, key=lambda batch: -max(batch[0].cost, most))


def _compute_all(cells: list[Cell], request: Request) -> list[Outcome]:
    return [compute(cell, request) for cell in cells]


def _submit(
    executor: Executor, batches: list[list[Cell]], request: Request, keep: Keep, retry: bool = False
) -> None:
    """Run the batches. With `retry`, cells that a broken pool lost are left out, and not failed."""
    futures = {}
    try:
        for batch in batches:
            futures[executor.submit(_compute_all, batch, request)] = batch
        for future in as_completed(futures):
            batch = futures.pop(future)
            try:
                outcomes = future.result()
            except Exception as error:
                if retry and isinstance(error, BrokenExecutor):
                    continue
                outcomes = [failure(error)] * len(batch)
            for cell, outcome in zip(batch, outcomes, strict=True):
                keep(cell, outcome)
    except BrokenExecutor:
        if not retry:
            raise
    finally:
        for future in futures:
            future.cancel()


def _in_processes(left: dict[Cell, None], request: Request, keep: Keep, workers: int) -> None:
    """Compute cells until `keep` has emptied `left`. A worker that dies costs at most its cell."""
    while before := len(left):
        with _pool(min(workers, before)) as pool:
            _submit(pool, _batches(list(left), 16 * workers), request, keep, retry=True)
        if len(left) == before:  # the next cell may be what kills the pool, so try it alone
            with _pool(1) as pool:
                _submit(pool, _batches(list(left), before)[:1], request, keep)


@contextmanager
def _pool(workers: int) -> Iterator[Executor]:
    """Yield fresh processes that share the cores. Kept ones could hold a plugin's old code."""
    import loky

    threads = str(max(loky.cpu_count() // workers, 1))
    pool = loky.ProcessPoolExecutor(
        workers,
        timeout=10,  # workers leave by themselves if this process is killed
        env={f"{library}_NUM_THREADS": threads for library in _THREAD_VARIABLES},
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def _progress_bar(total: float) -> Iterator[Callable[[float], object]]:
    """Yield a function that shows how much of `total` is done, in a terminal or a notebook."""
    if not ("ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())):
        yield lambda done: None
        return
    from tqdm import tqdm

    look = "{percentage:3.0f}% {bar} {elapsed} gone, {remaining} left"
    with tqdm(total=total, bar_format=look, delay=0.5, leave=False, miniters=0, smoothing=0) as bar:
        yield lambda done: bar.update(min(done, total) - bar.n)
