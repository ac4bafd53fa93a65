"""The recursion of a rule's covariance, on any `Coupling`."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from sgsim.checks import Array
from sgsim.moments.block import Block
from sgsim.moments.coupling import Coupling, squared
from sgsim.moments.floats import TINY
from sgsim.moments.march import Recursion, relative
from sgsim.moments.mean import Means
from sgsim.rules import Coefficients, Rule

if TYPE_CHECKING:
    from sgsim.moments.kernels import Elements

# A block's top coefficient may be this share of the variance.
_TOLERANCE, _ROUNDING = 2e-8, 1e-15
_WORK_A_STRETCH, _PAIRS_AT_ONCE = 1 << 30, 512
# Below this share of the first step's noise, what is left is rounding error.
_NO_NOISE = 1e-14


class Covariance(Recursion):
    """Its reading is Σ_b weight_ab X_ab, with shape (eigenvalues a, slots, slots, metrics)."""

    def __init__(self, rule: Rule, coupling: Coupling) -> None:
        slots = rule.first.slots
        self.eigenvalues = coupling.pairs.eigenvalues
        self._coupling = coupling
        self._means = Means(rule, self.eigenvalues, drive=1.0)
        self._tolerance = rule.tolerance(_TOLERANCE)
        self._state = np.zeros((slots**2, *coupling.signal.shape))
        self._reading = np.zeros((len(self.eigenvalues), slots, slots, len(coupling.weights)))
        self._largest = _variances(self._reading)
        # An average feeds nothing back, so its row, its column and its corner are solved last.
        is_total = (np.arange(slots) == slots - 1) & (rule.average is not None)
        self._own_slots = ~is_total
        order = np.add.outer(np.where(is_total, 2, 0), np.where(is_total, 1, 0)).ravel()
        self._groups = [np.flatnonzero(order == group) for group in np.unique(order)]
        # The checks are random, but the same in every solve.
        self._rng = np.random.default_rng(0)
        self._steps_taken = self._noise_so_far = 0.0
        start = self._features(coupling.signal[None], np.ones((1, len(self.eigenvalues))))
        self._first_noise = float(start[0] @ coupling.gather[0])
        # A run may blow up and then recover, so no variance above the signal's size is remembered.
        weighted = coupling.weights * coupling.signal * coupling.pairs.counts
        self._signal_sizes = np.abs(weighted.sum(axis=(1, 2)))

    @property
    def longest_stretch(self) -> int:  # type: ignore[override]
        # About the multiply-adds of one step.
        work = 2 * self._coupling.gather.size + 8 * self._state.size
        return min(max(_WORK_A_STRETCH // work, 1), self._means.longest_stretch)

    def reading(self) -> Array:
        return self._reading

    def step(self, steps: Coefficients, stops: list[int]) -> Array:
        from sgsim.moments.kernels import Probes, Steps, step_covariance

        coupling, arrays = self._coupling, Steps(steps.change, steps.push, steps.point)
        misses = self._means.step_and_record(steps, stops[-1:])[1]
        while True:
            state, elements = self._widened(), self._elements()
            flat = state.reshape(steps.slots, steps.slots, -1)
            sums = np.zeros((coupling.probes, coupling.gather.shape[1]))
            probes = Probes(self._mixes(stops[-1]), self._noise_floor, sums)
            noise, weighted = 0.0, []
            for begin, end in pairwise([0, *stops]):
                noise += step_covariance(flat, elements, misses, arrays, begin, end, probes)
                weighted.append(self._weigh(state))
            if not coupling.refine(sums):
                break
        readings = self._read(np.stack(weighted, axis=1))
        self._accept(state, readings, readings[-1], stops[-1], noise / stops[-1])
        return readings

    def cross(self, block: Block, steps: Coefficients) -> tuple[float, Array]:
        coupling, pairs, count = self._coupling, self._coupling.pairs, len(block.knots)
        mean_error, means = self._means.solve(block, steps)
        if mean_error > 1:
            return mean_error, np.empty(0)
        misses = 1 - np.einsum("ki,kia->ka", steps.point, means[1:, :, 0])
        response = np.empty((len(pairs), count, steps.slots**2, count + steps.slots**2))
        for part in pairs.parts(_PAIRS_AT_ONCE):
            changes = pairs.changes(steps, coupling.own, part)
            response[part] = block.respond(changes, squared(steps.push), self._groups)
        at_point = (squared(steps.point)[:, None] @ response)[:, :, 0]
        while True:
            inputs, features, noise = self._close_loop(at_point, misses)
            weighted = inputs @ coupling.weights.T
            at_knots = response.reshape(len(pairs), -1, inputs.shape[1]) @ weighted
            values = np.concatenate([self._reading[None], self._read(at_knots)])
            if (error := self._error(block, values)) > 1:
                return error, values
            sizes = np.abs(noise[:, None]) + self._noise_floor
            if not coupling.refine(self._mixes(count).T @ (features / sizes)):
                break
        final = np.einsum("k,bkij->bij", block.final[1:], response) @ inputs
        state = block.final[0] * self._widened() + final.transpose(1, 2, 0)
        self._means.accept(block, means)
        self._accept(state, values, np.tensordot(block.final, values, 1), block.length, noise.min())
        return max(error, mean_error), values

    def _close_loop(self, at_point: Array, misses: Array) -> tuple[Array, Array, Array]:
        """Find the noise levels at a block's knots, which both drive the pairs and come from them.

        `at_point` maps each pair's inputs to its pointᵀ X point. Return those inputs, of shape
        (pairs, inputs, columns), the features, and the first level.
        """
        coupling, pairs, count = self._coupling, self._coupling.pairs, len(misses)
        levels = len(coupling.feed)
        of_mean = coupling.signal * (misses[:, pairs.first] * misses[:, pairs.second])[:, None]
        inputs = np.concatenate([coupling.own * pairs.products * of_mean, self._widened()])
        inputs = np.ascontiguousarray(inputs.transpose(2, 0, 1))

        def features() -> Array:
            return self._features(of_mean + (at_point @ inputs).transpose(1, 2, 0), misses)

        loop = np.zeros((count**2, levels**2))
        for part in pairs.parts(_PAIRS_AT_ONCE):
            loop += at_point[part, :, :count].reshape(-1, count**2).T @ coupling.round_trips(part)
        loop = loop.reshape(count, count, levels, levels).swapaxes(1, 2).reshape(count * levels, -1)
        unfed = features() @ coupling.gather.T
        noise = np.linalg.solve(np.eye(len(loop)) - loop, unfed.ravel()).reshape(count, levels)
        inputs[:, :count] += np.tensordot(noise, coupling.feed, axes=1).transpose(2, 0, 1)
        return inputs, features(), np.asarray(noise[:, 0], dtype=float)

    def _error(self, block: Block, values: Array) -> float:
        """Return the roughness of the readings, over what their variances allow."""
        least = np.abs(_variances(values)).min(axis=0)
        remembered = np.minimum(self._largest, self._signal_sizes)
        sizes = np.maximum(least, self._coupling.floor * remembered)
        # Early in a very long warm-up, the estimate's variance is below a velocity's rounding.
        rounding = _ROUNDING * sizes[self._own_slots].max(axis=0)
        sizes = np.sqrt(np.maximum(sizes, sizes[0]))
        allowed = self._tolerance * sizes[:, None] * sizes + rounding
        return relative(block.roughness(values), allowed)

    def _accept(
        self, state: Array, readings: Array, last: Array, steps: float, noise: float
    ) -> None:
        self._state, self._reading = state, last
        self._largest = np.maximum(self._largest, _variances(readings).max(axis=0))
        self._steps_taken += steps
        self._noise_so_far += steps * max(noise, 0)

    @property
    def _noise_floor(self) -> float:
        """Once the noise has died down, its shape matters only beside what came before."""
        usual = min(self._noise_so_far / max(self._steps_taken, 1), self._first_noise)
        return usual + _NO_NOISE * self._first_noise + TINY

    def _mixes(self, count: int) -> Array:
        return self._rng.normal(0, count**-0.5, (count, self._coupling.probes))

    def _widened(self) -> Array:
        """Return a copy of the state, with zeros in the columns that the coupling has gained."""
        state = np.zeros((len(self._state), *self._coupling.signal.shape))
        state[:, : self._state.shape[1]] = self._state
        return state

    def _features(self, errors: Array, misses: Array) -> Array:
        return np.hstack([errors.reshape(len(misses), -1), misses, np.ones((len(misses), 1))])

    def _weigh(self, state: Array) -> Array:
        """Sum over the columns, with each metric's weights."""
        return state.transpose(2, 0, 1) @ self._coupling.weights.T

    def _read(self, weighted: Array) -> Array:
        """Turn what `_weigh` gives at several times, along the second axis, into readings."""
        pairs, (_, slots, _, metrics) = self._coupling.pairs, self._reading.shape
        shaped = weighted.reshape(len(pairs), -1, slots, slots, metrics)
        return np.moveaxis(pairs.by_eigenvalue(np.moveaxis(shaped, 1, -1)), -1, 0)

    def _elements(self) -> "Elements":
        from sgsim.moments.kernels import Elements

        coupling, pairs, s = self._coupling, self._coupling.pairs, self.eigenvalues
        first, second = (
            np.tile(side, len(coupling.signal)) for side in (pairs.first, pairs.second)
        )
        return Elements(
            first=first,
            second=second,
            first_eigenvalue=s[first],
            second_eigenvalue=s[second],
            signal=coupling.signal.ravel(),
            own=coupling.own * s[first] * s[second],
            gather=coupling.gather,
            feed=coupling.feed.reshape(len(coupling.feed), -1),
        )


def _variances(readings: Array) -> Array:
    """Return each slot's variance in each metric."""
    variances: Array = np.einsum("...aiim->...im", readings)
    return variances
