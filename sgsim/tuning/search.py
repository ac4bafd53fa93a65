"""The step size at which plain SGD meets a goal in the fewest steps, from few exact solves.

SGD's error is that of gradient descent at the same step, which is cheap, plus a variance, which
takes a solve for each step size. At the fraction f of the largest stable step, the variance over f
rises with f, at worst about as 1/(1 - f)². So the solved steps give an optimistic model of all the
others: a chord between two that are close, and elsewhere the value at the next smaller one. The
search solves the step that this model likes best, until the model promises no gain. It looks at
the whole range each time, because the number of steps is not smooth in the step size, and may have
several dips.
"""

import itertools
from collections.abc import Iterator

import attrs
import numpy as np

from sgsim.checks import Array
from sgsim.families import IterativeEstimator, SpectralEstimator
from sgsim.moments import Clock
from sgsim.tuning import curves
from sgsim.tuning.goal import Goal
from sgsim.tuning.setting import GAIN, HIGHEST, LOWEST, Setting, place_of, step_at

# In places: the scan's stride, and then those of each zoom.
_STRIDES = (48, 12, 3, 1)
# A solved step this far above another says little about those between them.
_REACH = 96
# Below this step, over 1/L, gradient descent is as good as its flow.
_SMALL_STEP = 0.25


@attrs.frozen(kw_only=True)
class _Mean(SpectralEstimator):
    """SGD's mean. Hundreds are needed, and reading an update for each would dominate."""

    name = "mean"
    clock: Clock

    def filter(self, s: Array, t: Array) -> Array:
        return self.clock.rise(s, t)


@attrs.frozen(eq=False)
class _Candidate:
    """A step size, with the error of gradient descent on a grid of step counts."""

    step: float
    fraction: float
    counts: Array
    mean_error: Array

    @property
    def amplification(self) -> float:
        return (1 - self.fraction) ** -2


@attrs.frozen(eq=False)
class _Solved:
    """A bound estimator, with its variance over f at ascending times."""

    estimator: IterativeEstimator
    times: Array
    variance: Array


class Search:
    """Finds the best step for `estimator`. Each instance runs once."""

    def __init__(self, goal: Goal, estimator: IterativeEstimator) -> None:
        self._goal, self._estimator = goal, estimator
        self._limit = estimator.on(goal.error.problem).max_step_size
        self._candidates: dict[int, _Candidate] = {}
        self._solved: dict[int, _Solved] = {}

    def run(self, guess: float, scaled_steps: float = 0.0) -> Setting:
        """Return the best setting, starting from the fraction `guess` of the largest step.

        `scaled_steps` is what a smaller batch needs, shrunk in proportion to the batch noise. While
        every stable step is small, nothing beats that, so a step that matches it ends the search.
        """
        if self._goal.initial_error <= self._goal.target:
            return Setting(self._limit, steps=0, error=self._goal.initial_error)
        place = place_of(guess)
        while True:
            self._solve(place)
            scores = {solved: self._score(solved) for solved in self._solved}
            best = min(scores, key=scores.__getitem__)
            if self._is_small(self._limit) and (1 - GAIN) * scores[best][0] <= scaled_steps:
                return self._setting(best)
            place = self._most_promising(dict(scores))
            if self._score(place)[0] >= (1 - GAIN) * scores[best][0]:
                return self._setting(best)
            if (below := self._neighbours(place)[0]) is not None:
                place = min(place, below + _REACH)

    def _most_promising(self, scores: dict[int, tuple[float, float]]) -> int:
        """Scan down from the largest step, and then zoom in on the best."""
        for place in range(HIGHEST, LOWEST, -_STRIDES[0]):
            scores[place] = self._score(place)
            candidate = self._candidate(place)
            noiseless, _ = curves.crossing(
                candidate.counts, candidate.mean_error, self._goal.target
            )
            if self._is_small(candidate.step) and min(scores.values())[0] < noiseless < np.inf:
                break
        for wide, narrow in itertools.pairwise(_STRIDES):
            for place in _around(min(scores, key=scores.__getitem__), wide, narrow):
                scores[place] = self._score(place)
        return min(scores, key=scores.__getitem__)

    def _is_small(self, step: float) -> bool:
        """Whether gradient descent follows its flow, so that smaller steps only take longer."""
        return bool(step * self._goal.error.problem.eigenvalues[0] < _SMALL_STEP)

    def _score(self, place: int) -> tuple[float, float]:
        """Return the model's number of steps."""
        candidate = self._candidate(place)
        times, errors = candidate.counts * candidate.step, candidate.mean_error.copy()
        for at, weight in self._weights(place).items():
            solved = self._solved[at]
            errors += weight * candidate.fraction * np.interp(times, solved.times, solved.variance)
        return curves.crossing(candidate.counts, errors, self._goal.target)

    def _weights(self, place: int) -> dict[int, float]:
        """Return the solved steps that model the variance at `place`, with their shares."""
        below, above = self._neighbours(place)
        own = self._candidate(place).amplification
        if below is None:
            return {} if above is None else {above: own / self._candidate(above).amplification}
        if above is None or above - below > _REACH:
            return {below: 1.0}
        low, high = (self._candidate(at).amplification for at in (below, above))
        share = (own - low) / (high - low) if high > low else 0.0
        return {below: 1 - share, above: share}

    def _neighbours(self, place: int) -> tuple[int | None, int | None]:
        below = max((at for at in self._solved if at <= place), default=None)
        return below, min((at for at in self._solved if at > place), default=None)

    def _candidate(self, place: int) -> _Candidate:
        if place not in self._candidates:
            error = self._goal.error
            step = step_at(place, self._limit)
            dip = min(self._goal.flow_time, error.horizon)
            counts = curves.step_counts(error.horizon / step, include=dip / step)
            mean = error(_Mean(clock=Clock(step)).on(error.problem), counts * step)
            self._candidates[place] = _Candidate(step, step / self._limit, counts, mean)
        return self._candidates[place]

    def _solve(self, place: int) -> None:
        error, candidate = self._goal.error, self._candidate(place)
        estimator = attrs.evolve(self._estimator, step_size=candidate.step).on(error.problem)
        times, first = np.unique(candidate.counts * candidate.step, return_index=True)
        variance = np.maximum(error(estimator, times) - candidate.mean_error.ravel()[first], 0)
        self._solved[place] = _Solved(estimator, times, variance / candidate.fraction)

    def _setting(self, place: int) -> Setting:
        candidate, estimator = self._candidate(place), self._solved[place].estimator

        def error(counts: Array) -> Array:
            return self._goal.error(estimator, counts * candidate.step)

        steps = curves.first_count(error, candidate.counts, self._goal.target)
        if steps == np.inf:
            return Setting(self._limit)
        return Setting(self._limit, candidate.step, steps, float(error(np.array(steps))))


def _around(centre: int, reach: int, stride: int) -> Iterator[int]:
    places = range(centre - reach + stride, centre + reach, stride)
    return (place for place in places if LOWEST < place <= HIGHEST)
