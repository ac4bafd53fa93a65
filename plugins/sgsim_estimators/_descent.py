"""Runs of SGD and its variants: sets up the compiled kernel, and shares the runs among threads."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from sgsim import Array, progress
from sgsim_estimators._families import Batched

# Multiply-adds in one call of the kernel, which Ctrl-C cannot interrupt: a twentieth of a second.
_WORK_PER_CALL = 2e8


def descend(
    estimator: Batched,
    counts: Array,
    responses: Array,
    rngs: Sequence[np.random.Generator],
    *,
    replace: bool,
    shuffled: bool = False,
    momentum: float = 0.0,
    summed: bool = False,
) -> Array:
    """Return each run's coefficients after each of the ascending `counts` of steps.

    If `shuffled`, no row comes twice in an epoch. If `summed`, return the sum of its iterates.
    """
    from sgsim_estimators._kernel import advance

    spectrum, step, batch_size = estimator.design.spectrum, estimator.step, estimator.batch_size
    s, A = spectrum.eigenvalues, spectrum.rows
    n, rank = A.shape
    stops = counts.astype(np.int64)
    total, runs = int(stops[-1]), len(rngs)
    # Carrying the fitted values Xβ costs n a row where β costs 2r, but it needs XXᵀ, and
    # recovering β from them loses digits on an ill-conditioned design.
    carry_fit = bool(
        n < 1.5 * rank and s[0] < 1e8 * s[-1] and runs * total * batch_size > n * n / 8
    )
    rows = A @ A.T if carry_fit else A
    rows.flags.writeable = False  # one signature, so that the kernel compiles once
    width = rows.shape[1]
    seeds = np.array([rng.bit_generator.random_raw() for rng in rngs], dtype=np.uint64)
    saved = np.zeros((runs, len(stops), width))
    steps_per_call = max(int(_WORK_PER_CALL / (batch_size * (width + 16))), 1)
    threads = _threads()
    runs_per_call = min(max(steps_per_call // max(total, n), 1), -(-runs // threads))
    epoch = -(-n // batch_size) if shuffled else 1
    done = np.zeros(runs)
    cancelled = False

    def run(first: int) -> None:
        block = slice(first, first + runs_per_call)
        y = np.array(responses[block], dtype=float, order="C")
        states = np.zeros((len(y), 3, width))
        orders = np.tile(np.arange(0 if replace else n), (len(y), 1))
        for start in range(0, total, steps_per_call):
            if cancelled:
                return
            stop = min(start + steps_per_call, total)
            advance(
                rows, y, carry_fit, float(step), batch_size, epoch, float(momentum), summed,
                start, stop, stops, states, seeds[block], orders, saved[block],
            )  # fmt: skip
            done[block] = stop / total

    with ThreadPoolExecutor(threads) as pool:
        try:
            futures = [pool.submit(run, first) for first in range(0, runs, runs_per_call)]
            while wait(futures, timeout=0.2).not_done:
                progress.report(float(done.mean()))
            for future in futures:
                future.result()
        finally:
            cancelled = True
    flat = saved.reshape(-1, width)
    paths = (spectrum.least_squares(flat) if carry_fit else flat) @ spectrum.V.T
    paths[~np.isfinite(flat).all(axis=1)] = np.inf
    return paths.reshape(runs, len(stops), -1)


def _threads() -> int:
    """Return the cores to use. Worker processes are told their share in OMP_NUM_THREADS."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdigit():
        return max(int(share), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
