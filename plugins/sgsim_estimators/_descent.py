"""Runs of SGD and its variants, through the compiled kernel."""

from collections.abc import Iterator, Sequence

import numpy as np

from sgsim import Array, checks, one_blas_thread
from sgsim_estimators._families import Batched
from sgsim_estimators._runs import share_runs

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
    seeds = np.array([rng.bit_generator.random_raw() for rng in rngs], dtype=np.uint64)
    width = n if carry_fit else rank
    saved = np.zeros((runs, len(stops), width))
    steps_per_call = max(int(_WORK_PER_CALL / (batch_size * (width + 16))), 1)
    epoch = -(-n // batch_size) if shuffled else 1

    def run(block: slice) -> Iterator[float]:
        y = np.array(responses[block], dtype=float, order="C")
        states = np.zeros((len(y), 3, width))
        orders = np.tile(np.arange(0 if replace else n), (len(y), 1))
        for start in range(0, total, steps_per_call):
            stop = min(start + steps_per_call, total)
            advance(
                rows, y, carry_fit, float(step), batch_size, epoch, float(momentum), summed,
                start, stop, stops, states, seeds[block], orders, saved[block],
            )  # fmt: skip
            yield stop / total

    # After a product BLAS's threads spin for a while, on the cores that the kernel needs.
    with one_blas_thread(max(n * carry_fit, runs * len(stops)) * spectrum.V.size < 1e9):
        rows = checks.frozen(A @ A.T) if carry_fit else A
        share_runs(run, runs, max(steps_per_call // max(total, n), 1))
        flat = saved.reshape(-1, width)
        paths = (spectrum.least_squares(flat) if carry_fit else flat) @ spectrum.V.T
    paths[~np.isfinite(flat).all(axis=1)] = np.inf
    return paths.reshape(runs, len(stops), -1)
