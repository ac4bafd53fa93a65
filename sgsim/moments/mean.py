"""A rule's mean along each eigenvalue: its filter."""

from itertools import pairwise

import numpy as np

from sgsim import progress
from sgsim.checks import Array
from sgsim.moments.block import Block
from sgsim.moments.clock import Clock
from sgsim.moments.march import Recursion, march, relative
from sgsim.rules import Coefficients, Rule

# A block's top coefficient may be this share of the largest value so far.
_TOLERANCE, _ROUNDING = 1e-8, 1e-14
_NUMBERS_A_STRETCH = 1 << 22


class Means(Recursion):
    """z ← T z + drive s push, for each eigenvalue s and each column of z.

    With `drive=1` and from 0, z is the mean when least squares is 1. With `drive=0` and from the
    identity, it is the product of the steps' T.
    """

    def __init__(self, rule: Rule, s: Array, *, drive: float) -> None:
        slots = rule.first.slots
        start = np.zeros((slots, 1)) if drive else np.eye(slots)
        self.eigenvalues = np.array(s)
        self.state = np.repeat(start[..., None], len(s), axis=2)
        self.longest_stretch = max(_NUMBERS_A_STRETCH // self.state.size, 1)
        self._drive = drive
        self._tolerance = rule.tolerance(_TOLERANCE)
        self._largest = np.abs(self.state)
        # A running total dwarfs the other slots. Solving it last keeps its rounding out of them.
        self._groups = np.split(np.arange(slots), [slots - 1] if rule.average else [])

    def reading(self) -> Array:
        return self.state

    def step(self, steps: Coefficients, stops: list[int]) -> Array:
        return self.step_and_record(steps, stops)[0]

    def step_and_record(self, steps: Coefficients, stops: list[int]) -> tuple[Array, Array]:
        """Also return 1 - pointᵀz before each step."""
        from sgsim.moments.kernels import Steps, step_means

        arrays = Steps(steps.change, steps.push, steps.point)
        misses = np.empty((stops[-1], len(self.eigenvalues)))
        states = np.empty((len(stops), *self.state.shape))
        for index, (begin, end) in enumerate(pairwise([0, *stops])):
            step_means(self.state, self.eigenvalues, self._drive, arrays, begin, end, misses)
            states[index] = self.state
        self._largest = np.maximum(self._largest, np.abs(self.state))
        return states, misses

    def cross(self, block: Block, steps: Coefficients) -> tuple[float, Array]:
        error, values = self.solve(block, steps)
        if error <= 1:
            self.accept(block, values)
        return error, values

    def solve(self, block: Block, steps: Coefficients) -> tuple[float, Array]:
        """Return what `cross` does, but stay at the block's start."""
        s, columns = self.eigenvalues, self.state.shape[1]
        response = block.respond(steps.changes(s).swapaxes(0, 1), steps.push, self._groups)
        drive = np.broadcast_to(self._drive * s[:, None, None], (len(s), len(steps.push), columns))
        inputs = np.concatenate([drive, self.state.transpose(2, 0, 1)], axis=1)
        at_knots = (response @ inputs[:, None]).transpose(1, 2, 3, 0)
        values = np.concatenate([self.state[None], at_knots])
        # A run may blow up and then recover, so a peak above least squares is not remembered.
        sizes = np.minimum(self._largest, np.maximum(np.abs(values).min(axis=0), 1))
        # A velocity matters only in so far as it moves the estimate.
        scales = self._tolerance * np.maximum(sizes, sizes[0])
        # Early in a very long warm-up, the estimate is smaller than a velocity's rounding error.
        scales += _ROUNDING * sizes[self._groups[0]].max(axis=0)
        return relative(block.roughness(values), scales), values

    def accept(self, block: Block, values: Array) -> None:
        self.state = np.ascontiguousarray(np.tensordot(block.final, values, axes=1))
        self._largest = np.maximum(self._largest, np.abs(values).max(axis=0))


def gains(rule: Rule, s: Array, counts: Array) -> Array:
    """Return the filter after each of the ascending `counts`, of shape (counts, len(s))."""
    if rule.is_plain:
        return Clock(1).rise(rule.first.push[0, 0] * s, counts[:, None])
    values = np.empty((len(counts), len(s)))
    is_finite = np.isfinite(counts)
    with np.errstate(all="ignore"):
        for run, own in progress.track_shares(rule.runs(counts[is_finite])):
            values[own] = _run_gains(run, s, counts[own])
        if not is_finite.all():
            values[~is_finite] = _limit_gains(rule, s)
    return np.where(np.isnan(values), np.inf, values)


def _run_gains(rule: Rule, s: Array, counts: Array) -> Array:
    starts, divisors = rule.windows(counts)
    if rule.is_constant:
        state = _double(rule.first, s, np.zeros((rule.first.slots, len(counts), len(s))), starts, 1)
        if rule.average:
            state[-1] = 0  # the total starts afresh, so that nothing need be subtracted
        total = _double(rule.first, s, state, counts - starts, 1)[rule.reported]
        return np.asarray(total / divisors[:, None])
    stops, places = np.unique([starts, counts], return_inverse=True)
    states = march(Means(rule, s, drive=1.0), rule, stops)[:, :, 0]
    before, after = states[places.reshape(2, -1)]
    averaged: Array = (after - before)[:, rule.reported] / divisors[:, None]
    is_last = rule.is_last_iterate(counts)
    averaged[is_last] = after[is_last, 0]
    return averaged


def _limit_gains(rule: Rule, s: Array) -> Array:
    """Return the filter at t = inf, which an average shares with the iterates."""
    if settled := rule.settled():
        return _run_gains(settled[0], s, settled[1])
    step = rule.eventual().first
    is_stable = step.growth(s)[0] <= step.NO_GROWTH
    values = np.full(len(s), np.inf)
    drive = s[is_stable, None, None] * step.push[0, :, None]
    values[is_stable] = np.linalg.solve(-step.changes(s[is_stable])[0], drive)[:, 0, 0]
    return values


def _double(step: Coefficients, s: Array, state: Array, counts: Array, drive: float) -> Array:
    """Move each `state[:, i]`, of shape (slots, len(s)), by `counts[i]` equal steps.

    Powers come from squaring the change, E ← 2E + E², which keeps slow directions accurate.
    """
    change = step.changes(s)[0].transpose(1, 2, 0).copy()
    pull = drive * step.push[0, :, None] * s
    left = counts.copy()
    while left.any():
        odd = np.flatnonzero(left % 2)
        moving = state[:, odd]
        state[:, odd] = moving + np.einsum("ija,jta->ita", change, moving) + pull[:, None]
        pull = 2 * pull + np.einsum("ija,ja->ia", change, pull)
        change = 2 * change + np.einsum("ija,jla->ila", change, change)
        left //= 2
    return state


def window_sums(rule: Rule, s: Array, starts: Array, stops: Array) -> Array:
    """Return what a unit in each slot at `starts` has added to the running total by `stops`.

    The shape is (windows, len(s), slots), and the total's own slot holds 0.
    """
    slots = rule.first.slots
    if rule.is_constant:
        units = np.tile(np.eye(slots)[..., None], (1, len(starts), len(s)))
        totals = _double(rule.first, s, units, np.repeat(stops - starts, slots), 0)[-1]
        sums: Array = totals.reshape(len(starts), slots, len(s)).transpose(0, 2, 1)
    else:
        products = np.tile(np.eye(slots), (len(starts), len(s), 1, 1))
        for begin, end in pairwise(np.unique([starts, stops])):
            if (open_windows := (starts <= begin) & (end <= stops)).any():
                with progress.watched(None):
                    product = march(Means(rule, s, drive=0.0), rule, np.array([end]), begin)[0]
                products[open_windows] = product.transpose(2, 0, 1) @ products[open_windows]
        sums = products[:, :, -1]
    sums[..., -1] = 0
    return sums
