"""The compiled inner loop of any linear rule."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sgsim.checks import Array
from sgsim.compiling import compiled


class Rows(NamedTuple):
    """What batches are drawn from, and how.

    The state is made of coefficients, with `rows` = X. If `is_dual` it is made of the α with
    β = Xᵀα, and `rows` = XXᵀ. Either may end in columns of zeros.
    `cumulative` and `weights` are empty if all rows are equally likely.
    No row comes twice within `distinct_steps`, the last of which takes the rows that are left.
    With `in_order`, rows are not drawn but used up from the first.
    """

    rows: Array
    is_dual: bool
    batch_size: int
    distinct_steps: int
    cumulative: Array
    weights: Array
    in_order: bool


class Stretch(NamedTuple):
    """Steps `start` to `stop`. The arrays of `Coefficients` have a row for each, or one for all."""

    start: int
    stop: int
    change: Array
    push: Array
    point: Array
    is_plain: bool


class Runs(NamedTuple):
    """Each run's response, state, generator and permutation, and its `reported` slot at `stops`."""

    responses: Array
    states: Array
    seeds: NDArray[np.uint64]
    orders: NDArray[np.int64]
    reported: int
    stops: NDArray[np.int64]
    saved: Array


@compiled
def _uniform(seed: np.uint64) -> tuple[np.uint64, float]:
    """Return the next state of the SplitMix64 generator, and a number from 0 to below 1."""
    seed += np.uint64(0x9E3779B97F4A7C15)
    bits = (seed ^ (seed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return seed, float(np.int64(bits >> np.uint64(12)) * 2.0**-52)


@compiled
def _apply(state: Array, gradient: Array, stretch: Stretch, row: int, before: Array) -> None:
    """z ← z + change z + push gradient."""
    slots, width = state.shape
    for i in range(slots):
        for j in range(width):
            before[i, j] = state[i, j]
    for i in range(slots):
        push = stretch.push[row, i]
        for j in range(width):
            state[i, j] += push * gradient[j]
        for other in range(slots):
            weight = stretch.change[row, i, other]
            if weight != 0:
                for j in range(width):
                    state[i, j] += weight * before[other, j]


@compiled
def advance(source: Rows, stretch: Stretch, runs: Runs) -> None:
    """Take each run through a stretch of steps, and save it at the stops on the way."""
    rows, batch_size, stops, saved = source.rows, source.batch_size, runs.stops, runs.saved
    cumulative, weights, is_plain = source.cumulative, source.weights, stretch.is_plain
    n, width = rows.shape
    varies, rate, last_size = len(stretch.push) > 1, 0.0, 0
    batch, errors = np.empty(batch_size, np.int64), np.empty(batch_size)
    before, scratch = np.empty_like(runs.states[0]), np.empty((2, width))
    for run in range(len(runs.states)):
        y, order, seed, state = (
            runs.responses[run],
            runs.orders[run],
            runs.seeds[run],
            runs.states[run],
        )
        # Plain SGD reads and moves the estimate itself. Other rules need a point and a gradient.
        point, moved = (state[0], state[0]) if is_plain else (scratch[0], scratch[1])
        slot = np.searchsorted(stops, stretch.start + 1)
        used = stretch.start % max(source.distinct_steps, 1) * batch_size
        for step in range(stretch.start, stretch.stop):
            size = batch_size
            if source.distinct_steps:
                size = min(size, n - used)
                for k in range(used, used + size):
                    seed, draw = _uniform(seed)
                    other = k + int(draw * (n - k))
                    order[k], order[other] = order[other], order[k]
                    batch[k - used] = order[k]
                used = used + size if source.distinct_steps > 1 and used + size < n else 0
            elif source.in_order:
                for k in range(size):
                    batch[k] = (step - stretch.start) * size + k
            elif len(cumulative):
                for k in range(size):
                    seed, draw = _uniform(seed)
                    batch[k] = np.searchsorted(cumulative, draw, side="right")
            else:
                for k in range(size):
                    seed, draw = _uniform(seed)
                    batch[k] = int(draw * n)

            row = step - stretch.start if varies else 0
            if varies or size != last_size:  # at batch size 1, dividing in every step would show
                rate, last_size = (stretch.push[row, 0] if is_plain else 1.0) / size, size
            if not is_plain:
                for j in range(width):
                    point[j], moved[j] = stretch.point[row, 0] * state[0, j], 0.0
                for i in range(1, len(state)):
                    weight = stretch.point[row, i]
                    if weight != 0:
                        for j in range(width):
                            point[j] += weight * state[i, j]

            # Four rows at a time share each load and store of the point.
            fours = size - size % 4
            for k in range(0, fours, 4):
                a, b, c, d = batch[k], batch[k + 1], batch[k + 2], batch[k + 3]
                fit_a = fit_b = fit_c = fit_d = 0.0
                for j in range(width):
                    fit_a += rows[a, j] * point[j]
                    fit_b += rows[b, j] * point[j]
                    fit_c += rows[c, j] * point[j]
                    fit_d += rows[d, j] * point[j]
                errors[k], errors[k + 1] = rate * (y[a] - fit_a), rate * (y[b] - fit_b)
                errors[k + 2], errors[k + 3] = rate * (y[c] - fit_c), rate * (y[d] - fit_d)
            for k in range(fours, size):
                a, fit_a = batch[k], 0.0
                for j in range(width):
                    fit_a += rows[a, j] * point[j]
                errors[k] = rate * (y[a] - fit_a)
            if len(weights):
                for k in range(size):
                    errors[k] *= weights[batch[k]]

            if source.is_dual:
                for k in range(size):
                    moved[batch[k]] += errors[k]
            else:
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
            if not is_plain:
                _apply(state, moved, stretch, row, before)

            while slot < len(stops) and stops[slot] == step + 1:
                for j in range(width):
                    saved[run, slot, j] = state[runs.reported, j]
                slot += 1
        runs.seeds[run] = seed
