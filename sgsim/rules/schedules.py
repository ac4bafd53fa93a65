"""Schedules with a formula. Each gives the factor of the step that follows k others."""

import abc
import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from sgsim import checks
from sgsim.checks import Array, LimitError
from sgsim.rules.named import from_table
from sgsim.rules.schedule import MOST_COUNTED, MOST_SINGLE_STEPS, Factors, Schedule

# Steps that add up to less than this share of the first are left out of a run to t = inf.
_NEGLIGIBLE = 1e-18
# If no run is that long, the longest stands in, provided that its sum is right to so many digits.
_LEAST_DIGITS = 9
# Stands for a factor that tends to 0, in asking whether late steps are stable.
_VANISHING = 1e-12
# `Power` adds this many factors one by one, and the rest by Euler and Maclaurin's formula.
_SUMMED = 512
# After each jump of the step size, about this many steps are taken one by one.
_AFTER_A_JUMP = 1000


def _length(name: str, value: Any) -> float:
    """Return a whole number of steps, or a fraction of the run."""
    length = checks.nonnegative(name, value)
    if length > 1 and not length.is_integer():
        raise ValueError(f"{name} must be a whole number of steps, or below 1, not {value}")
    return int(length) if length.is_integer() else length


def _in_steps(length: float, steps: Array) -> Array:
    return np.rint(length * steps) if length < 1 else np.full_like(steps, length)


@attrs.frozen
class _Annealed(Schedule):
    """A warm-up, perhaps a hold at 1, and a fall that reaches 0 at k = `steps`."""

    steps: int | None = checks.field(None, checks.integer)
    warmup: float = checks.field(0, _length)

    @abc.abstractmethod
    def _fall(self, left: Array) -> Array:
        """Return the factor when the fraction `left` of the fall is still to come."""

    @abc.abstractmethod
    def _fall_total(self, count: Array, length: Array) -> Array:
        """Return the sum of the first `count` factors of a fall of `length` steps."""

    def _phases(self, steps: Array) -> tuple[Array, Array]:
        """Return the steps at which the warm-up ends and the fall begins."""
        warmup = _in_steps(self.warmup, steps)
        return warmup, warmup

    def factors(self, k: Array) -> Array:
        steps = np.array(
            min(self.end, MOST_COUNTED)
        )  # with no `steps`, the fall is too slow to see
        warmup, falls = self._phases(steps)
        left = np.minimum((steps - k) / np.maximum(steps - falls, 1), 1)
        return np.where(k < warmup, (k + 1) / np.maximum(warmup, 1), self._fall(left))

    def total(self, counts: Array) -> Array:
        endless = np.isinf(counts) & (self.steps is None)
        counts = np.minimum(np.where(endless, 0, counts), self.end)
        steps = counts if self.steps is None else np.array(self.end)
        warmup, falls = self._phases(steps)
        warm = np.minimum(counts, warmup)
        total = warm / np.maximum(warmup, 1) * (warm + 1) / 2 + np.minimum(counts, falls) - warm
        total += self._fall_total(np.maximum(counts - falls, 0), np.maximum(steps - falls, 1))
        return np.where(endless, np.inf, total)

    @property
    def end(self) -> float:
        return float(self.steps or np.inf)

    def next_kink(self, k: float) -> float:
        return min([float(at) for at in self._phases(np.array(self.end)) if at > k] + [self.end])

    def runs(self, counts: Array) -> list[tuple[Schedule, slice]]:
        if self.steps is not None:
            return super().runs(counts)
        return [
            (attrs.evolve(self, steps=max(count, 1)), slice(at, at + 1))
            for at, count in enumerate(counts)
        ]


@attrs.frozen
class Cosine(_Annealed):
    """(k + 1)/warmup while k < warmup; then (1 + cos πx)/2, as x goes from 0 to 1 at k = steps.

    Parameters
    ----------
    steps : int, optional
        The run's length. Without it, each point that is asked for ends a run of its own.
    warmup : int or float
        A number of steps, or below 1 a fraction of the run, rounded to whole steps.

    Examples
    --------
    >>> import numpy as np
    >>> from sgsim.schedules import Cosine
    >>> Cosine(steps=4, warmup=2).factors(np.arange(4.0)).round(3).tolist()
    [0.5, 1.0, 1.0, 0.5]
    """

    def _fall(self, left: Array) -> Array:
        return np.sin(np.pi / 2 * left) ** 2  # 1 + cos would cancel near the end

    def _fall_total(self, count: Array, length: Array) -> Array:
        half = np.pi / 2 / length
        cosines = np.sin(count * half) * np.cos((count - 1) * half) / np.sin(half)
        total: Array = (count + cosines) / 2
        return total


@attrs.frozen
class Linear(_Annealed):
    """The warm-up of `Cosine`; 1 for `hold` more steps; then straight down, to 0 at k = steps.

    `hold`, like `warmup`, is a number of steps, or below 1 a fraction of the run.

    Examples
    --------
    >>> import numpy as np
    >>> from sgsim.schedules import Linear
    >>> Linear(steps=5, hold=1).factors(np.arange(5.0)).tolist()
    [1.0, 1.0, 0.75, 0.5, 0.25]
    """

    hold: float = checks.field(0, _length)

    def _phases(self, steps: Array) -> tuple[Array, Array]:
        warmup = _in_steps(self.warmup, steps)
        return warmup, warmup + _in_steps(self.hold, steps)

    def _fall(self, left: Array) -> Array:
        return left

    def _fall_total(self, count: Array, length: Array) -> Array:
        return count * (1 - (count - 1) / (2 * length))


@attrs.frozen
class StepDecay(Schedule):
    """factor^⌊k/every⌋, for a factor above 0 and at most 1.

    Examples
    --------
    >>> import numpy as np
    >>> from sgsim.schedules import StepDecay
    >>> StepDecay(0.5, every=2).factors(np.arange(5.0)).tolist()
    [1.0, 1.0, 0.5, 0.5, 0.25]
    """

    factor: float = checks.field(attrs.NOTHING, checks.fraction, excluding=0)
    every: int = checks.field(attrs.NOTHING, checks.integer)

    def factors(self, k: Array) -> Array:
        return self.factor ** np.floor(k / self.every)

    def total(self, counts: Array) -> Array:
        if self.is_constant:
            return counts
        stages, rest = np.divmod(np.minimum(counts, self.settled), self.every)
        finished = -np.expm1(stages * math.log(self.factor)) / (1 - self.factor)
        total: Array = self.every * finished + rest * self.factor**stages
        return total

    @property
    def settled(self) -> float:
        if self.is_constant:
            return np.inf
        return float(self.every * math.ceil(math.log(_NEGLIGIBLE, self.factor)))

    @property
    def reach(self) -> float:
        most = MOST_SINGLE_STEPS * max(self.every / _AFTER_A_JUMP, 1)
        return most if self.every > 1 and most < self.settled < np.inf else np.inf

    @property
    def is_constant(self) -> bool:
        return self.factor == 1

    def next_kink(self, k: float) -> float:
        if self.is_constant or self.every == 1 or k >= self.settled:
            return np.inf
        return (k // self.every + 1) * self.every


@attrs.frozen
class Power(Schedule):
    """(1 + k/delay)^(-exponent).

    Examples
    --------
    >>> import numpy as np
    >>> from sgsim.schedules import Power
    >>> Power(1, delay=2).factors(np.array([0.0, 2, 6])).tolist()
    [1.0, 0.5, 0.25]
    """

    exponent: float = checks.field(attrs.NOTHING, checks.nonnegative)
    delay: float = checks.field(1, checks.positive)

    def factors(self, k: Array) -> Array:
        return (1 + k / self.delay) ** -self.exponent

    @cached_property
    def _first_totals(self) -> Array:
        return np.append(0, np.cumsum(self.factors(np.arange(float(_SUMMED)))))

    def total(self, counts: Array) -> Array:
        from scipy.special import exprel

        def correction(k: Array) -> Array:
            return self.factors(k) * (-1 / 2 - self.exponent / (12 * (k + self.delay)))

        start, stop = np.array(float(_SUMMED)), np.clip(counts, _SUMMED, MOST_COUNTED)
        span = np.log1p((stop - start) / (start + self.delay))
        integral = self.factors(start) * (start + self.delay) * span
        integral *= exprel((1 - self.exponent) * span)
        first = self._first_totals[np.minimum(counts, _SUMMED).astype(np.intp)]
        total = first + (integral + correction(stop) - correction(start))
        return np.where(np.isinf(counts) & (self.exponent <= 1), np.inf, total)

    @property
    def settled(self) -> float:
        if self.exponent <= 1:
            return np.inf
        decades = math.log10(self.delay) - math.log10(_NEGLIGIBLE) / (self.exponent - 1)
        most_decades = math.log10(MOST_COUNTED)
        if (self.exponent - 1) * (most_decades - math.log10(self.delay)) < _LEAST_DIGITS:
            raise LimitError(
                f"The steps of {self} have a finite sum, but do not reach it within 1e300 steps, "
                "so the limit at t=inf is out of reach; ask for finite times"
            )
        return float(math.ceil(10 ** min(decades, most_decades)))

    @property
    def eventual(self) -> float:
        return 1.0 if self.is_constant else _VANISHING

    @property
    def is_constant(self) -> bool:
        return self.exponent == 0


def check_schedule(name: str, value: Any) -> Schedule:
    """Return a schedule, given one, a sequence of factors, or its table in a study file."""
    if isinstance(value, Schedule):
        return value
    if isinstance(value, Mapping):
        classes: dict[str, type[Schedule]] = {
            "cosine": Cosine,
            "linear": Linear,
            "step_decay": StepDecay,
            "power": Power,
        }
        return from_table(name, value, classes)
    if isinstance(value, str) or not np.iterable(value):
        raise ValueError(
            f"{name} must be one of sgsim.schedules, such as Cosine(steps=1000), a sequence of "
            f'factors, or in a study file {{ name = "cosine", steps = 1000 }}, not {value!r}'
        )
    return Factors.check(name, value)
