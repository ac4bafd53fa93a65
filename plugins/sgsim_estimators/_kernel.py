"""The compiled inner loop of SGD, all in one file, since numba's cache watches only one."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from sgsim import Array

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _compile(function: _Function) -> _Function:
    # Sums may be reordered, but inf and NaN keep their meaning for runs that diverge.
    options: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract"}}
    try:
        return cast(_Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder is writable
        return cast(_Function, numba.njit(**options)(function))


@_compile
def _draw(seed: np.uint64, count: int) -> tuple[np.uint64, int]:
    """Return the next state of the SplitMix64 generator, and an integer below `count`."""
    seed += np.uint64(0x9E3779B97F4A7C15)
    bits = (seed ^ (seed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return seed, int(np.int64(bits >> np.uint64(12)) * 2.0**-52 * count)


@_compile
def advance(
    rows: Array,
    responses: Array,
    carry_fit: bool,
    step_size: float,
    batch_size: int,
    epoch: int,
    momentum: float,
    summed: bool,
    start: int,
    stop: int,
    stops: NDArray[np.int64],
    states: Array,
    seeds: NDArray[np.uint64],
    orders: NDArray[np.int64],
    saved: Array,
) -> None:
    """Take each run from step `start` to `stop`, and save it at the `stops` on the way.

    A run's `states` are its position, its velocity and the sum of its positions. The position is
    β with `rows` = X, or with `carry_fit` it is Xβ with `rows` = XXᵀ. `orders` holds a permutation
    of the rows for each run, or nothing if batches are drawn with replacement. No row comes twice
    within `epoch` steps, the last of which takes the rows that are left.
    """
    n, width = rows.shape
    batch, errors = np.empty(batch_size, np.int64), np.empty(batch_size)
    for run in range(len(states)):
        y, order, seed = responses[run], orders[run], seeds[run]
        position, total = states[run, 0], states[run, 2]
        moved = states[run, 1] if momentum else position
        slot, used = np.searchsorted(stops, start + 1), start % epoch * batch_size
        for step in range(start + 1, stop + 1):
            size = batch_size
            if len(order):
                size = min(size, n - used)
                for k in range(used, used + size):
                    seed, other = _draw(seed, n - k)
                    order[k], order[k + other] = order[k + other], order[k]
                    batch[k - used] = order[k]
                used = used + size if epoch > 1 and used + size < n else 0
            else:
                for k in range(size):
                    seed, batch[k] = _draw(seed, n)

            # Four rows at a time share each load and store of the position.
            rate, fours = step_size / size, size - size % 4
            for k in range(0, 0 if carry_fit else fours, 4):
                a, b, c, d = batch[k], batch[k + 1], batch[k + 2], batch[k + 3]
                fit_a = fit_b = fit_c = fit_d = 0.0
                for j in range(width):
                    fit_a += rows[a, j] * position[j]
                    fit_b += rows[b, j] * position[j]
                    fit_c += rows[c, j] * position[j]
                    fit_d += rows[d, j] * position[j]
                errors[k], errors[k + 1] = rate * (y[a] - fit_a), rate * (y[b] - fit_b)
                errors[k + 2], errors[k + 3] = rate * (y[c] - fit_c), rate * (y[d] - fit_d)
            for k in range(0 if carry_fit else fours, size):
                a = batch[k]
                fit_a = position[a] if carry_fit else 0.0
                for j in range(0 if carry_fit else width):
                    fit_a += rows[a, j] * position[j]
                errors[k] = rate * (y[a] - fit_a)

            for j in range(width if momentum else 0):
                moved[j] *= momentum
            for k in range(0, fours, 4):
                a, b, c, d = batch[k], batch[k + 1], batch[k + 2], batch[k + 3]
                ea, eb, ec, ed = errors[k], errors[k + 1], errors[k + 2], errors[k + 3]
                for j in range(width):
                    moved[j] += (
                        ea * rows[a, j] + eb * rows[b, j] + ec * rows[c, j] + ed * rows[d, j]
                    )
            for k in range(fours, size):
                a, ea = batch[k], errors[k]
                for j in range(width):
                    moved[j] += ea * rows[a, j]
            for j in range(width if momentum else 0):
                position[j] += moved[j]
            for j in range(width if summed else 0):
                total[j] += position[j]

            while slot < len(stops) and stops[slot] == step:
                for j in range(width):
                    saved[run, slot, j] = total[j] if summed else position[j]
                slot += 1
        seeds[run] = seed
