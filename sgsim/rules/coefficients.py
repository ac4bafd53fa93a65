"""The numbers that define one step of a linear method."""

from typing import ClassVar

import attrs
import numpy as np

from sgsim.checks import Array


@attrs.frozen(eq=False)
class Coefficients:
    """z ← z + `change` z + `push` ĝ(`point`ᵀz), where ĝ is minus the gradient.

    z holds the few numbers that a method keeps for one coordinate, the estimate first. The leading
    axis of each array runs over steps. The change is held apart from the identity, since adding 1
    would round away the slowest directions' progress.

    Attributes
    ----------
    change : (steps, slots, slots) array
    push, point : (steps, slots) arrays
    """

    #: `growth` up to this is rounding error.
    NO_GROWTH: ClassVar[float] = 1e-13

    change: Array = attrs.field(converter=np.ascontiguousarray)
    push: Array = attrs.field(converter=np.ascontiguousarray)
    point: Array = attrs.field(converter=np.ascontiguousarray)

    def __getitem__(self, steps: slice) -> "Coefficients":
        return Coefficients(self.change[steps], self.push[steps], self.point[steps])

    @property
    def slots(self) -> int:
        return int(self.push.shape[1])

    @property
    def is_plain(self) -> bool:
        """Whether it only adds a multiple of the gradient at the estimate to the estimate."""
        return self.slots == 1 and not self.change.any() and bool((self.point == 1).all())

    def changes(self, s: Array) -> Array:
        """Return T - 1 for the mean along each eigenvalue: shape (steps, len(s), slots, slots)."""
        feedback = self.push[:, :, None] * self.point[:, None, :]
        return self.change[:, None] - s[:, None, None] * feedback[:, None]

    def decayed(self, weight_decay: float) -> "Coefficients":
        """Return the step whose gradient also holds `weight_decay` times its point."""
        return attrs.evolve(self, change=self.changes(np.array([weight_decay]))[:, 0])

    def transformed(self, into: Array, back: Array) -> "Coefficients":
        """Return the same step for the state `into` z, from which `back` recovers z."""
        return Coefficients(into @ self.change @ back, self.push @ into.T, self.point @ back)

    def growth(self, s: Array) -> Array:
        """Return the mean's fastest growth a step, |eigenvalue|² - 1, of shape (steps, len(s))."""
        changes = self.changes(s)
        if not np.isfinite(changes).all():
            return np.full(changes.shape[:2], np.inf)
        rates = np.linalg.eigvals(changes)
        growth: Array = (2 * rates.real + np.abs(rates) ** 2).max(axis=-1)
        return growth

    def flat(self) -> Array:
        """Return every number, with one row for each step."""
        return np.hstack([self.change.reshape(len(self.push), -1), self.push, self.point])
