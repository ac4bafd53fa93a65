"""The step size at which any iterative method meets a goal in the fewest steps.

It assumes nothing about the shape of the error, and alternates two moves: find the step size with
the least error after the present count of steps, and then the first count at which that step size
meets the target. When the count stops falling, no step size meets the target sooner. No solve goes
past the present count, so this also suits schedules, and methods that are simulated.
"""

from functools import cache

import attrs
import numpy as np

from sgsim.checks import Array
from sgsim.estimators import SGD
from sgsim.families import IterativeEstimator
from sgsim.moments.floats import TINY
from sgsim.tuning.goal import Goal
from sgsim.tuning.setting import GAIN, HIGHEST, LOWEST, Setting, place_of, step_at

# Until the target is met the count grows by this factor, and at most to `_MOST_STEPS`.
_GROWTH, _MOST_STEPS = 4, 1e15
# The target is out of reach when so many growths in a row each close less than this of the gap.
_STALLS, _LEAST_PROGRESS = 3, 0.02
# Within so few steps the error may swing from one count or step size to the next, so all are tried.
_FEW = 64
# They are tried this many places apart, and this many to either side.
_SCAN, _EACH_SIDE = 32, 8
# Past that, a step size is judged at this many counts.
_SAMPLES = 16
# Swings die within this many steps for each unit of the method's gain; no more are looked at.
_SWINGS, _MOST_SWINGS = 300, 5000
# In places: the walk's first and last stride, and its retreat from a step that diverges.
_FIRST_STRIDE, _LAST_STRIDE, _RETREAT = 32, 8, 128
# With no guess, the first count is twice the least possible, but within these.
_FIRST_COUNTS = (8, 1000)
# A guess at the count is raised by this factor, so that it is likely to be enough.
_SPARE = 1.3
# A method with no known limit may take up to this many times the limit of plain SGD.
_WITHOUT_LIMIT = 100
_UNKNOWN = Setting(np.nan)


class Alternation:
    """Finds the best step for `estimator`. Each instance runs once."""

    def __init__(self, goal: Goal, estimator: IterativeEstimator) -> None:
        self._goal, self._problem = goal, goal.error.problem
        self._default = estimator.on(self._problem)
        self._limit = self._top = self._usual = self._default.max_step_size
        if not np.isfinite(self._limit):
            plain = SGD(batch_size=estimator.batch_size).on(self._problem)
            self._usual = plain.max_step_size / self._default.gain
            self._top = _WITHOUT_LIMIT * self._usual
        self._own_runs = _ends_where_asked(estimator)
        self._at, self._lowest = cache(self._bind), cache(self._least_error)
        self._early: dict[int, Array] = {}

    def run(self, smaller: Setting = _UNKNOWN, ratio: float = 1.0) -> Setting:
        """Return the best setting, given any that is best for a batch `ratio` times smaller."""
        goal = self._goal
        if goal.initial_error <= goal.target:
            return Setting(self._limit, steps=0, error=goal.initial_error)
        guess = smaller.step_size * ratio, smaller.steps / ratio
        if not self._top or (found := self._reach(*guess)) is None:
            return Setting(self._limit)
        place, count = self._descend(*found)
        if smaller.steps < count:  # less noise needs no more steps, so this is the wrong dip
            other = self._best_place(place_of(smaller.step_size / self._top), smaller.steps, 1)
            if self._lowest(other, smaller.steps) <= goal.target:
                place, count = self._descend(other, smaller.steps)
        swings = min(_SWINGS * max(self._default.gain, 1), _MOST_SWINGS)
        count = self._first_count(place, count, int(swings))
        error = float(self._errors(place, np.array([count]))[0])
        return Setting(self._limit, self._at(place).step, count, error)

    def _descend(self, place: int, count: float) -> tuple[int, float]:
        """Alternate the two moves, from a place that meets the target within `count`."""
        count = self._first_count(place, count, _FEW)
        while count > 1:
            fewer = min(count - 1, np.floor((1 - GAIN) * count))
            # A few steps are so sensitive to their size that every place counts.
            finest = 1 if fewer <= _FEW else _LAST_STRIDE
            better = self._best_place(place, fewer, finest)
            if self._lowest(better, fewer) > self._goal.target:
                break
            place, count = better, self._first_count(better, fewer, _FEW)
        return place, count

    def _reach(self, step_size: float, steps: float) -> tuple[int, float] | None:
        """Return a place and a count within which it meets the target, if any do."""
        goal, default = self._goal, self._default
        reader = default.counted(np.zeros(1))[0]
        most = float(np.floor(reader.steps(np.array(reader.reach("risk", _MOST_STEPS)))))
        quickest = goal.flow_arrival / (default.gain * self._usual)
        is_guessed = step_size < self._usual / 2 and steps > quickest
        if is_guessed:
            count, places = _SPARE * steps, [place_of(step_size / self._top)]
        else:
            count, places = np.clip(2 * quickest, *_FIRST_COUNTS), []
        count, gap, stalls = min(np.ceil(count), most), np.inf, 0
        while True:
            # A plateau can hide the best step from a local search, but the flow shows its time.
            time = float(default.time_after(np.array(count))) / default.step
            like_the_flow = goal.flow_arrival / max(time, TINY)
            guess = place_of(min(like_the_flow, self._usual / 2) / self._top)
            place = min((self._lowest(at, count), at) for at in (*places, guess))[1]
            place = self._best_place(place, count, 1 if count == most <= _FEW else _FIRST_STRIDE)
            before, gap = gap, self._lowest(place, count) - goal.target
            if gap <= 0:
                return place, count
            is_stalled = count > quickest and not gap < (1 - _LEAST_PROGRESS) * before
            stalls = stalls + 1 if is_stalled else 0
            if stalls == _STALLS or count == most:
                return None
            places, count = [place], min(_GROWTH * count, most)

    def _best_place(self, place: int, count: float, finest: int) -> int:
        """Walk downhill from `place`, in strides that grow until they overshoot, then shrink."""

        def error(at: int) -> float:
            return self._lowest(at, count)

        if count <= _FEW and self._default.is_exact:
            # From a multiple of `_SCAN`, so that each scan meets the last.
            top = min((place // _SCAN + _EACH_SIDE) * _SCAN, HIGHEST)
            bottom = max(place - _EACH_SIDE * _SCAN, LOWEST)
            place = min([place, *range(top, bottom, -_SCAN)], key=error)
        while error(place) == np.inf and place - _RETREAT > LOWEST:
            place -= _RETREAT
        stride, way, growth = _FIRST_STRIDE, 1, 2
        while stride >= finest:
            for sign in (way, -way):
                other = min(max(place + sign * stride, LOWEST), HIGHEST)
                if error(other) < error(place):
                    place, way, stride = other, sign, stride * growth
                    break
            else:
                stride, growth = stride // 2, 1
        return place

    def _least_error(self, place: int, count: float) -> float:
        counts = self._looked_at(count)
        if self._own_runs or count > _FEW:
            return float(self._errors(place, counts).min())
        # These are all the counts from 1, so one solve serves every lower count too.
        if len(self._early.get(place, ())) < len(counts):
            self._early[place] = self._errors(place, counts)
        return float(self._early[place][: len(counts)].min())

    def _looked_at(self, count: float) -> Array:
        """Return the counts that judge a step size. More than the last, since errors may swing."""
        if self._own_runs:
            return np.array([count])
        if count <= _FEW:
            return np.arange(1, count + 1)
        return np.rint(np.linspace(count / 2, count, _SAMPLES))

    def _first_count(self, place: int, count: float, dense: int) -> float:
        """Return the first count at which `place` meets the target, as it does within `count`."""
        if self._own_runs:  # each count costs a solve, so bisect
            counts, points = np.array([count // 2, count]), 3
        else:
            early = np.append(np.arange(min(count, dense)), np.geomspace(1, count, _FEW))
            counts, points = np.append(early, self._looked_at(count)), _FEW
        low, high = 0.0, count
        while high - low > 1:
            counts = np.unique(np.rint(counts))
            counts = counts[(low < counts) & (counts < high)]
            met = np.append(self._errors(place, counts) <= self._goal.target, True)
            bounds, first = np.concatenate([[low], counts, [high]]), met.argmax()
            low, high = bounds[first], bounds[first + 1]
            counts = np.linspace(low, high, points)
        return float(high)

    def _errors(self, place: int, counts: Array) -> Array:
        return self._goal.error(*self._at(place).counted(counts))

    def _bind(self, place: int) -> IterativeEstimator:
        return attrs.evolve(self._default, step_size=step_at(place, self._top)).on(self._problem)


def _ends_where_asked(estimator: IterativeEstimator) -> bool:
    """Whether its schedule makes each count the end of a run of its own."""
    return estimator.schedule is not None and len(estimator.schedule.runs(np.array([1.0, 2]))) > 1
