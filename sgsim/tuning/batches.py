"""The best setting at each batch size, and the critical batch size."""

import bisect
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from sgsim import checks
from sgsim.estimators import SGD, GradientDescent
from sgsim.families import IterativeEstimator
from sgsim.problem import Design, Population
from sgsim.tuning.alternation import Alternation
from sgsim.tuning.goal import Goal
from sgsim.tuning.search import Search
from sgsim.tuning.setting import Setting

# A batch size is critical once it takes at most this many times the steps of the full gradient.
_CRITICAL_RATIO = 2
# On a population: the largest batch that is tried by default, and one that stands for all its rows.
_LARGEST_FRESH, _ENDLESS = 2**12, 2**60
# With any of these, SGD's mean is no longer gradient descent, on which `Search` rests.
_EXTRAS = ("weight_decay", "schedule", "average", "shuffle")


def batch_sizes_for(
    estimator: IterativeEstimator, problem: Design | Population, given: Iterable[int] | None
) -> list[int]:
    """Return the batch sizes to try, ascending."""
    if not estimator.batched:
        if given is not None:
            raise ValueError(f"{estimator.name} takes the full gradient, so it has no batch_sizes")
        return [_all_rows(problem)]
    if given is None:
        return _powers_of_two(_all_rows(problem) if problem.has_rows else _LARGEST_FRESH)
    listed = given if np.iterable(given) and not isinstance(given, str) else [given]
    sizes = sorted({checks.integer("each of batch_sizes", size) for size in listed})
    if not sizes:
        raise ValueError("batch_sizes is empty; give at least one")
    attrs.evolve(estimator, batch_size=sizes[-1]).on(problem)  # refuses one that is too large
    return sizes


def _all_rows(problem: Design | Population) -> int:
    return int(min(problem.training_rows, _ENDLESS))


def _powers_of_two(most: int) -> list[int]:
    return [2**power for power in range(most.bit_length())]


class BatchSizes:
    """The best setting of each batch size, found once. Each search starts where the last ended."""

    def __init__(self, goal: Goal, estimator: IterativeEstimator) -> None:
        self._goal, self._estimator, self._guess = goal, estimator, 0.5
        self._problem = goal.error.problem
        self._found: dict[int, Setting] = {}
        self._is_plain = (
            isinstance(estimator, SGD | GradientDescent)
            and not any(getattr(estimator, name) for name in _EXTRAS)
            and self._problem.has_rows
        )

    def at(self, size: int) -> IterativeEstimator:
        """Return the estimator with this batch size, bound to the problem."""
        if not self._estimator.batched:
            return self._estimator.on(self._problem)
        return attrs.evolve(self._estimator, batch_size=size).on(self._problem)

    def setting(self, size: int) -> Setting:
        if size not in self._found:
            self._found[size] = found = self._search(self.at(size), size)
            if found.steps > 0 and self._is_plain:
                self._guess = found.step_size / found.max_step_size
        return self._found[size]

    def _search(self, estimator: IterativeEstimator, size: int) -> Setting:
        smaller = [other for other in self._found if other < size]
        if not self._is_plain:
            search = Alternation(self._goal, estimator)
            if not smaller:
                return search.run()
            return search.run(self._found[max(smaller)], size / max(smaller))
        scaled = 0.0  # the steps, if the linear scaling rule held from the smallest batch
        if smaller and estimator.batched:
            share = estimator.batch_factor / self.at(min(smaller)).batch_factor
            scaled = share * self._found[min(smaller)].steps
        return Search(self._goal, estimator).run(self._guess, scaled)

    @cached_property
    def fewest_steps(self) -> float:
        """The steps of the full gradient. Noise only adds error, so no batch size needs fewer."""
        settings = list(self._found.values())
        if self._estimator.batched:
            settings.append(self._search(self._full_batch(), _ENDLESS))
        return float(np.fmin.reduce([one.steps for one in settings]))

    def _full_batch(self) -> IterativeEstimator:
        if self._is_plain:
            return GradientDescent()
        whole: dict[str, Any] = {"batch_size": _all_rows(self._problem), "replace": False}
        whole |= {"probabilities": None, "shuffle": False}
        own = self._estimator.parameters
        return attrs.evolve(self._estimator, **{key: whole[key] for key in whole if key in own})

    def critical_size(self) -> float:
        """Return the least power of two that nearly matches the full gradient, or else n."""
        if not self.fewest_steps > 0 or not self._estimator.batched:
            return np.nan

        def suffices(size: int) -> bool:
            return self.setting(size).steps <= _CRITICAL_RATIO * self.fewest_steps

        n = _all_rows(self._problem)
        too_small = max((size for size in self._found if not suffices(size)), default=0)
        enough = min((size for size in self._found if too_small < size <= n), default=n)
        sizes = [size for size in _powers_of_two(n) if too_small < size] + [n]
        last = min(bisect.bisect_left(sizes, enough), len(sizes) - 1)
        # Start from the size that would do if the steps went on falling in proportion.
        work = too_small * self._found[too_small].steps if too_small else 0
        likely = np.nan_to_num(work / (_CRITICAL_RATIO * self.fewest_steps))
        at = min(bisect.bisect_left(sizes, likely), last)
        while at < last and not suffices(sizes[at]):
            at += 1
        while at > 0 and suffices(sizes[at - 1]):
            at -= 1
        return sizes[at]
