"""Conjugate gradient on the normal equations."""

import attrs
import numpy as np

import sgsim
from sgsim import Array
from sgsim_estimators._final import final

# It stops once the distance to least squares is this share of it, which is rounding error.
_CONVERGED = 1e-14


@final
@attrs.frozen(kw_only=True)
class ConjugateGradient(sgsim.Estimator):
    """Conjugate gradient on the normal equations, as in exact arithmetic.

    Iterate k has t = Σ 1/(its Ritz values), and the path is linear between iterates. Those times
    depend on y, so `steps` and `epochs` are the ones for `design.y`.

    Examples
    --------
    >>> import sgsim
    >>> design = sgsim.Design([[2.0, 0], [0, 1]], y=[2.0, 3])
    >>> sgsim.estimators.ConjugateGradient().on(design).path(steps=2).round(6).tolist()
    [1.0, 3.0]
    """

    name = "conjugate_gradient"
    stochastic = False

    def trajectory(self, times: Array, y: Array, rng: np.random.Generator) -> Array:
        clock, iterates = self._iterate(y, times[-1])
        position = np.interp(times, clock, np.arange(len(clock)))
        below, weight = position.astype(int), position[:, None] % 1
        above = np.minimum(below + 1, len(clock) - 1)
        path: Array = (1 - weight) * iterates[below] + weight * iterates[above]
        return path @ self.design.spectrum.V.T

    def steps(self, times: Array) -> Array:
        clock, _ = self._iterate(self.design.response, np.max(times))
        return np.minimum(np.searchsorted(clock, times), len(clock) - 1.0)

    def epochs(self, times: Array) -> Array:
        return self.steps(times)

    def time_after(self, steps: Array) -> Array:
        clock, _ = self._iterate(self.design.response, np.inf)
        return np.interp(steps, np.arange(len(clock)), clock)

    def _iterate(self, y: Array, stop: float) -> tuple[Array, Array]:
        """Return the iterates' times and the iterates, in the basis V, until `stop` or the end."""
        s = self.design.spectrum.eigenvalues
        fit = self.design.spectrum.least_squares(y)
        direction = residual = s * fit
        clock, iterates, seen = [0.0], [np.zeros_like(s)], np.empty((len(s), len(s)))
        size, pace = float(residual @ residual), 1.0  # pace: the direction's polynomial at s = 0
        for k in range(len(s)):
            if clock[-1] >= stop or np.abs(residual / s).max() <= _CONVERGED * np.abs(fit).max():
                break
            length = size / float(direction @ (s * direction))
            iterates.append(iterates[-1] + length * direction)
            clock.append(clock[-1] + length * pace)
            # Without orthogonalising afresh, rounding would repeat Ritz values and move the clock.
            seen[k] = residual / np.sqrt(size)
            residual = residual - length * s * direction
            residual -= (seen[: k + 1] @ residual) @ seen[: k + 1]
            shrink = float(residual @ residual) / size
            size *= shrink
            direction, pace = residual + shrink * direction, 1 + shrink * pace
        return np.array(clock), np.array(iterates)
