"""Sharing blocks of runs among threads."""

import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context

from sgsim import progress


def share_runs(work: Callable[[slice], Iterator[float]], runs: int, per_block: int) -> None:
    """Do `work` on blocks of at most `per_block` runs.

    `work` often yields the fraction of its block that is done, which lets Ctrl-C stop it.
    """
    threads = _threads()
    # Equal blocks, as many for each thread, so that no thread ends alone.
    rounds = math.ceil(runs / (per_block * threads))
    size = math.ceil(runs / (rounds * threads))
    blocks = [slice(first, first + size) for first in range(0, runs, size)]
    done, cancelled = [0.0] * len(blocks), False

    def do(index: int) -> None:
        for fraction in work(blocks[index]):
            done[index] = fraction
            if cancelled:
                return

    pool = ThreadPoolExecutor(threads)
    try:
        # The context carries NumPy's error handling into the thread.
        futures = [pool.submit(copy_context().run, do, index) for index in range(len(blocks))]
        while wait(futures, timeout=0.2).not_done:
            progress.report(sum(done) / len(blocks))
        for future in futures:
            future.result()
    finally:
        cancelled = True
        pool.shutdown(cancel_futures=True)


def _threads() -> int:
    """Return the cores to use. Worker processes are told their share in OMP_NUM_THREADS."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdigit():
        return max(int(share), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
