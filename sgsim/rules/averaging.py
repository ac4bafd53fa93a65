"""Averages of a method's iterates, to report in place of the last one."""

import abc
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from sgsim import checks
from sgsim.checks import Array
from sgsim.rules.coefficients import Coefficients
from sgsim.rules.named import from_table


@attrs.frozen
class Average(abc.ABC):
    """A running total a ← (1 - leak) a + weight β, from 0, and the part of it to report.

    After k steps the report is (a after k steps - a after `starts(k)`) / `divisors(k)`.
    """

    @property
    @abc.abstractmethod
    def leak(self) -> float: ...

    @property
    @abc.abstractmethod
    def weight(self) -> float: ...

    @property
    @abc.abstractmethod
    def share(self) -> float:
        """The share of the running total that is reported."""

    @abc.abstractmethod
    def starts(self, counts: Array) -> Array: ...

    @abc.abstractmethod
    def divisors(self, counts: Array) -> Array: ...

    def extend(self, step: Coefficients) -> Coefficients:
        """Return `step` with the running total as a last slot."""
        count, slots = step.push.shape
        change = np.zeros((count, slots + 1, slots + 1))
        change[:, :-1, :-1] = step.change
        change[:, -1, :-1] = self.weight * (step.change[:, 0] + np.eye(slots)[0])
        change[:, -1, -1] = -self.leak
        push = np.hstack([step.push, self.weight * step.push[:, :1]])
        return Coefficients(change, push, np.hstack([step.point, np.zeros((count, 1))]))


@attrs.frozen
class Tail(Average):
    """The mean of iterates j + 1 to k, where j = ⌊(1 - fraction) k⌋. `Tail(1)` is that of all.

    Examples
    --------
    >>> from sgsim.averaging import Tail
    >>> from sgsim.estimators import SGD
    >>> SGD(average=Tail(0.5)).average
    Tail(fraction=0.5)
    """

    fraction: float = checks.field(0.5, checks.fraction, excluding=0)

    @property
    def leak(self) -> float:
        return 0.0

    @property
    def weight(self) -> float:
        return 1.0

    @property
    def share(self) -> float:
        return self.fraction

    def starts(self, counts: Array) -> Array:
        return np.maximum(counts - self.divisors(counts), 0)

    def divisors(self, counts: Array) -> Array:
        # The slack keeps 0.7 × 10 from rounding up to 8.
        return np.maximum(np.ceil(self.fraction * counts * (1 - 1e-15)), 1)


@attrs.frozen
class EMA(Average):
    """a ← decay a + (1 - decay) β after each step, from a = 0.

    Examples
    --------
    >>> from sgsim.averaging import EMA
    >>> from sgsim.estimators import SGD
    >>> SGD(average=EMA(0.99)).average
    EMA(decay=0.99)
    """

    decay: float = checks.field(attrs.NOTHING, checks.fraction, excluding=1)

    @property
    def leak(self) -> float:
        return 1 - self.decay

    @property
    def weight(self) -> float:
        return 1 - self.decay

    @property
    def share(self) -> float:
        return 1.0

    def starts(self, counts: Array) -> Array:
        return np.zeros_like(counts)

    def divisors(self, counts: Array) -> Array:
        return np.ones_like(counts)


def check_average(name: str, value: Any) -> Average:
    """Return an average, given one or its table in a study file."""
    if isinstance(value, Mapping):
        return from_table(name, value, {"tail": Tail, "ema": EMA})
    if not isinstance(value, Average):
        raise ValueError(
            f"{name} must be sgsim.averaging.Tail(fraction) or EMA(decay), or in a study file "
            f'a table such as {{ name = "ema", decay = 0.99 }}, not {value!r}'
        )
    return value
