"""Single steps of a rule's mean and covariance, compiled. Inner loops run over many directions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sgsim.checks import Array
from sgsim.compiling import compiled


class Steps(NamedTuple):
    """The arrays of `Coefficients`. If they have one row, it serves every step."""

    change: Array
    push: Array
    point: Array


class Elements(NamedTuple):
    """A `Coupling`, with one entry for each of its elements."""

    first: NDArray[np.intp]
    second: NDArray[np.intp]
    first_eigenvalue: Array
    second_eigenvalue: Array
    signal: Array
    own: Array
    gather: Array
    feed: Array


class Probes(NamedTuple):
    """`sums` gathers each step's features, times its `mixes`, over its noise level plus `floor`."""

    mixes: Array
    floor: float
    sums: Array


@compiled
def _move(source: Array, target: Array, s: Array, steps: Steps, row: int, seen: Array) -> None:
    """Set target[j, i] to (T source)[i, j], where T = 1 + change - s push pointᵀ."""
    slots, columns, count = source.shape
    for j in range(columns):
        seen[:] = 0
        for i in range(slots):
            weight = steps.point[row, i]
            if weight != 0:
                for e in range(count):
                    seen[e] += weight * s[e] * source[i, j, e]
        for i in range(slots):
            push = steps.push[row, i]
            for e in range(count):
                target[j, i, e] = source[i, j, e] - push * seen[e]
            for other in range(slots):
                weight = steps.change[row, i, other]
                if weight != 0:
                    for e in range(count):
                        target[j, i, e] += weight * source[other, j, e]


@compiled
def step_means(
    state: Array, s: Array, drive: float, steps: Steps, begin: int, end: int, misses: Array
) -> None:
    """Move `state`, of shape (slots, columns, len(s)), and record 1 - pointᵀz before each step."""
    slots, columns, count = state.shape
    moved, scratch = np.empty((columns, slots, count)), np.empty(count)
    for k in range(begin, end):
        row = k if len(steps.push) > 1 else 0
        _move(state, moved, s, steps, row, scratch)
        for e in range(count):
            misses[k, e] = 1
        for i in range(slots):
            point, push = steps.point[row, i], drive * steps.push[row, i]
            for e in range(count):
                misses[k, e] -= point * state[i, 0, e]
            for j in range(columns):
                for e in range(count):
                    state[i, j, e] = moved[j, i, e] + push * s[e]


@compiled
def step_covariance(
    state: Array,
    elements: Elements,
    misses: Array,
    steps: Steps,
    begin: int,
    end: int,
    probes: Probes,
) -> float:
    """Move `state`, of shape (slots, slots, elements), and return the sum of the noise levels."""
    slots, _, count = state.shape
    gather, feed, sums = elements.gather, elements.feed, probes.sums
    features, levels = np.ones(gather.shape[1]), np.empty(len(gather))
    half, forcing, scratch = np.empty_like(state), np.empty(count), np.empty(count)
    total = 0.0
    for k in range(begin, end):
        row = k if len(steps.push) > 1 else 0
        for e in range(count):
            both = misses[k, elements.first[e]] * misses[k, elements.second[e]]
            features[e] = elements.signal[e] * both
        for i in range(slots):
            for j in range(slots):
                weight = steps.point[row, i] * steps.point[row, j]
                if weight != 0:
                    for e in range(count):
                        features[e] += weight * state[i, j, e]
        for node in range(misses.shape[1]):
            features[count + node] = misses[k, node]

        for e in range(count):
            forcing[e] = elements.own[e] * features[e]
        for shape in range(len(gather)):
            level = 0.0
            for e in range(len(features)):
                level += gather[shape, e] * features[e]
            for e in range(count):
                forcing[e] += level * feed[shape, e]
            levels[shape] = level
        total += levels[0]
        for probe in range(len(sums)):
            weight = probes.mixes[k, probe] / (abs(levels[0]) + probes.floor)
            for e in range(len(features)):
                sums[probe, e] += weight * features[e]

        # Each move transposes, so two of them make T_a X T_bᵀ.
        _move(state, half, elements.first_eigenvalue, steps, row, scratch)
        _move(half, state, elements.second_eigenvalue, steps, row, scratch)
        for i in range(slots):
            for j in range(slots):
                weight = steps.push[row, i] * steps.push[row, j]
                for e in range(count):
                    state[i, j, e] += weight * forcing[e]
    return total
