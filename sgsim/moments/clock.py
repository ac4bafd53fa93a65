"""Exponential decay in continuous time or in steps, accurate at every scale."""

import attrs
import numpy as np
from numpy.typing import ArrayLike

from sgsim.checks import Array


@attrs.frozen
class Clock:
    """Time as a flow sees it (`step=0`), or in k = round(t/ε) steps of size `step`.

    Every method is elementwise on arrays that broadcast, and t may be inf.

    Examples
    --------
    >>> import numpy as np
    >>> import sgsim
    >>> sgsim.Clock(step=0.5).decay(1.0, np.array([0.5, 1.0])).round(6).tolist()  # (1 - εs)ᵏ
    [0.5, 0.25]
    """

    step: float = 0.0

    def steps(self, t: ArrayLike) -> Array:
        """Return k = round(t/ε)."""
        with np.errstate(over="ignore"):
            count: Array = np.rint(np.asarray(t, dtype=float) / self.step)
        return count

    def elapsed(self, t: Array) -> Array:
        """Return t, or kε."""
        return self.step * self.steps(t) if self.step else t

    def decay(self, rate: ArrayLike, t: ArrayLike) -> Array:
        """Return e^(-rate t), or (1 - ε rate)^k."""
        logarithm, negative = self._power(rate, t)
        with np.errstate(over="ignore"):
            size = np.exp(logarithm)
        return np.where(negative, -size, size)

    def rise(self, rate: ArrayLike, t: ArrayLike) -> Array:
        """Return 1 - decay, with full precision also where it is tiny."""
        logarithm, negative = self._power(rate, t)
        with np.errstate(over="ignore"):
            excess = np.expm1(logarithm)
        return np.where(negative, 2 + excess, 0.0 - excess)

    def pair_rate(self, a: Array, b: Array) -> Array:
        """Return D = a + b - εab, the rate at which the product of two decays decays."""
        return a + b - self.step * a * b

    def convolve(self, a: Array, b: Array, t: Array) -> Array:
        """Return κ = (decay(a) - decay(b))/(b - a), with full precision also where a ≈ b.

        It is what a mode of rate a has gathered by time t from a source that decays at rate b.
        """
        with np.errstate(all="ignore"):
            # Factor out the slower decay, so that the other factor stays bounded.
            a_is_slower = (b - a) * (2 - self.step * (a + b)) >= 0
            slow, fast = np.where(a_is_slower, a, b), np.where(a_is_slower, b, a)
            gap = np.where(fast == slow, 0.0, (fast - slow) / (1 - self.step * slow))
            elapsed = self.elapsed(t)
            gathered = np.where(gap == 0, elapsed, self.rise(gap, t) / gap)
            left = self.decay(slow, np.maximum(elapsed - self.step, 0))
            return np.where(left == 0, 0.0, left * gathered)

    def _power(self, rate: ArrayLike, t: ArrayLike) -> tuple[Array, ArrayLike]:
        """Return log |decay|, and where the decay is negative."""
        rate = np.asarray(rate, dtype=float)
        negative: ArrayLike = False
        with np.errstate(all="ignore"):
            if self.step:
                x, count = self.step * rate, self.steps(t)
                each = np.log1p(np.where(x > 1, x - 2, -x))
                if (x > 1).any():
                    negative = (x > 1) & (count % 2 == 1)
            else:
                each, count = -rate, np.asarray(t, dtype=float)
            logarithm = np.asarray(each * count)
        logarithm[np.isnan(logarithm)] = 0  # no time, or no decay, times inf
        return logarithm, negative
