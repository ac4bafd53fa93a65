"""Runs of SGD: sets up the compiled kernel, and shares the runs among threads."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sgsim import Array, Spectrum

# Multiply-adds in one call of the kernel, which Ctrl-C cannot interrupt: about a tenth of a second.
_WORK_PER_CALL = 2e8


def descend(
    spectrum: Spectrum,
    y: Array,
    counts: Array,
    rngs: Sequence[np.random.Generator],
    step: float,
    batch_size: int,
    replace: bool,
) -> Array:
    """Return each run's coefficients after each of the ascending `counts` of steps."""
    from sgsim_estimators._kernel import advance

    s, A = spectrum.eigenvalues, spectrum.rows
    n, rank = A.shape
    stops = counts.astype(np.int64)
    total, runs = int(stops[-1]), len(rngs)
    # Carrying the fitted values Xβ costs n a row where β costs 2r, but recovering β from them
    # loses digits on an ill-conditioned design.
    carry_fit = n < 1.5 * rank and s[0] < 1e8 * s[-1]
    rows = A @ A.T if carry_fit else A.copy()
    width, response = rows.shape[1], np.array(y, dtype=float)
    seeds = np.array([rng.bit_generator.random_raw() for rng in rngs], dtype=np.uint64)
    saved = np.zeros((runs, len(stops), width))
    steps_per_call = max(int(_WORK_PER_CALL / (batch_size * (width + 16))), 1)
    runs_per_call = max(steps_per_call // max(total, n), 1)

    cancelled = False

    def run(first: int) -> None:
        block = slice(first, first + runs_per_call)
        states = np.zeros((len(saved[block]), width))
        orders = np.tile(np.arange(0 if replace else n), (len(states), 1))
        for start in range(0, total, steps_per_call):
            if cancelled:
                return
            stop = min(start + steps_per_call, total)
            advance(
                rows, response, carry_fit, step / batch_size, batch_size, start, stop, stops,
                states, seeds[block], orders, saved[block],
            )  # fmt: skip

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        try:
            list(pool.map(run, range(0, runs, runs_per_call)))
        finally:
            cancelled = True
    flat = saved.reshape(-1, width)
    coefficients = spectrum.least_squares(flat) if carry_fit else flat
    return (coefficients @ spectrum.V.T).reshape(runs, len(stops), -1)
