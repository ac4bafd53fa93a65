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
def _draw(seeds: NDArray[np.uint64], run: int, count: int) -> int:
    """Return an integer below `count`, by the SplitMix64 generator."""
    seeds[run] += np.uint64(0x9E3779B97F4A7C15)
    bits = seeds[run]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return int(np.int64(bits >> np.uint64(12)) * 2.0**-52 * count)


@_compile
def advance(
    rows: Array,
    y: Array,
    carry_fit: bool,
    rate: float,
    batch_size: int,
    start: int,
    stop: int,
    stops: NDArray[np.int64],
    states: Array,
    seeds: NDArray[np.uint64],
    orders: NDArray[np.int64],
    saved: Array,
) -> None:
    """Take each run from step `start` to `stop`, and save its state at the `stops` on the way.

    A state is β with `rows` = X, or with `carry_fit` it is Xβ with `rows` = XXᵀ. `orders` holds
    a permutation of the rows for each run, or nothing if batches are drawn with replacement.
    """
    n, width = rows.shape
    batch, errors = np.empty(batch_size, np.int64), np.empty(batch_size)
    for run in range(len(states)):
        state, order = states[run], orders[run]
        slot = np.searchsorted(stops, start + 1)
        for step in range(start + 1, stop + 1):
            for k in range(batch_size):
                if len(order):
                    other = k + _draw(seeds, run, n - k)
                    order[k], order[other] = order[other], order[k]
                    batch[k] = order[k]
                else:
                    batch[k] = _draw(seeds, run, n)
            for k in range(batch_size):
                i = batch[k]
                fit = 0.0
                if carry_fit:
                    fit = state[i]
                else:
                    for j in range(width):
                        fit += rows[i, j] * state[j]
                errors[k] = rate * (y[i] - fit)
            for k in range(batch_size):
                i, error = batch[k], errors[k]
                for j in range(width):
                    state[j] += error * rows[i, j]
            while slot < len(stops) and stops[slot] == step:
                for j in range(width):
                    saved[run, slot, j] = state[j]
                slot += 1
