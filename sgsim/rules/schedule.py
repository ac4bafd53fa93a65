"""What every schedule offers, and the two that need no formula."""

import abc
from functools import cached_property

import attrs
import numpy as np

from sgsim import checks
from sgsim.checks import Array
from sgsim.rules.named import short_list

#: The most steps that exact moments take, or look at, one by one.
MOST_SINGLE_STEPS = 1e7
#: No run has more steps than this, but for the one without end.
MOST_COUNTED = 1e300


@attrs.frozen
class Schedule(abc.ABC):
    """Factors that multiply a method's step. Counts of steps are whole floats, and may be inf."""

    @abc.abstractmethod
    def factors(self, k: Array) -> Array:
        """Return the factor of the step that follows `k` others."""

    @abc.abstractmethod
    def total(self, counts: Array) -> Array:
        """Return the sum of the factors of a run of `counts` steps."""

    @property
    def end(self) -> float:
        """The number of steps after which a run is frozen; inf if it goes on."""
        return np.inf

    @property
    def settled(self) -> float:
        """A count after which all further steps add up to nothing; inf if they never do."""
        return self.end

    @property
    def varies_forever(self) -> bool:
        """Whether its factors change, and still matter after as many steps as can be counted."""
        return not self.is_constant and self.settled >= MOST_COUNTED

    @property
    def eventual(self) -> float:
        """A constant factor under which a run without end has the same mean in the limit."""
        return 1.0

    @property
    def reach(self) -> float:
        """The longest run whose moments take no more than `MOST_SINGLE_STEPS` single steps."""
        return np.inf if self.has_formula else MOST_SINGLE_STEPS

    @property
    def is_constant(self) -> bool:
        """Whether every factor is 1, without end."""
        return False

    @property
    def has_formula(self) -> bool:
        """Whether the factors are known to be smooth in k between kinks."""
        return True

    def next_kink(self, k: float) -> float:
        """Return the first step after `k` at which another formula takes over."""
        return np.inf

    def runs(self, counts: Array) -> list[tuple["Schedule", slice]]:
        """Split ascending `counts` among the runs that they are read from: usually one."""
        return [(self, slice(0, len(counts)))]

    def nearest(self, totals: Array) -> Array:
        """Return the count whose `total` is nearest to each of `totals`."""
        # Positive floats are ordered as their bits are, so 63 halvings search them all.
        low = np.zeros(totals.shape, dtype=np.int64)
        high = np.full(totals.shape, min(self.end, MOST_COUNTED)).view(np.int64)
        for _ in range(63):
            middle = np.asarray(low + (high - low) // 2)
            is_short = self.total(np.floor(middle.view(float))) < totals
            low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
        above = np.floor(high.view(float))
        below = np.maximum(above - 1, 0)
        counts = np.where(totals - self.total(below) < self.total(above) - totals, below, above)
        return np.where(
            totals >= self.total(np.array(min(self.end, MOST_COUNTED))), self.end, counts
        )


@attrs.frozen
class Constant(Schedule):
    """No schedule."""

    def factors(self, k: Array) -> Array:
        return np.ones_like(k)

    def total(self, counts: Array) -> Array:
        return counts

    @property
    def is_constant(self) -> bool:
        return True

    def nearest(self, totals: Array) -> Array:
        return np.rint(totals)


@attrs.frozen(repr=False)
class Factors(Schedule):
    """A factor for each step. The run stops at their end."""

    values: tuple[float, ...]

    @classmethod
    def check(cls, name: str, value: object) -> "Factors":
        values = checks.finite(f"each factor of {name}", value)  # type: ignore[arg-type]
        if values.ndim != 1 or not values.size:
            raise ValueError(
                f"{name} needs a list of at least one factor, not shape {values.shape}"
            )
        if (values < 0).any():
            at = int(np.argmax(values < 0))
            raise ValueError(f"{name} has the negative factor {values[at]:g} at index {at}")
        return cls(tuple(values.tolist()))

    @cached_property
    def _array(self) -> Array:
        return np.array(self.values)

    @cached_property
    def _totals(self) -> Array:
        return np.append(0, np.cumsum(self._array))

    def factors(self, k: Array) -> Array:
        return self._array[k.astype(np.intp)]

    def total(self, counts: Array) -> Array:
        return self._totals[np.minimum(counts, self.end).astype(np.intp)]

    @property
    def end(self) -> float:
        return float(len(self.values))

    @property
    def has_formula(self) -> bool:
        return False

    def __repr__(self) -> str:
        return short_list(self.values, "factors")
