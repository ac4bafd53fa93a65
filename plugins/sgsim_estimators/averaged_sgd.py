"""Tail-averaged SGD."""

from collections.abc import Sequence

import attrs
import numpy as np

import sgsim
from sgsim import Array, checks
from sgsim_estimators._descent import descend
from sgsim_estimators._families import ResidualNoise
from sgsim_estimators._final import final


@final
@attrs.frozen(kw_only=True)
class AveragedSGD(ResidualNoise):
    """The mean of SGD's latest iterates.

    After k = round(t/ε) steps it averages iterates j + 1 to k, where j = ⌊(1 - tail) k⌋. The other
    parameters are those of `SGD`.
    """

    name = "averaged_sgd"
    discrete = True
    tail: float = checks.field(0.5, checks.fraction, excluding=0)

    def _window(self, counts: Array) -> Array:
        """Return k - j. The slack keeps 0.7 × 10 from rounding up to 8."""
        return np.ceil(self.tail * counts * (1 - 1e-15))

    def filter(self, s: Array, t: Array) -> Array:
        clock, x, counts = sgsim.Clock(1), self.step * s, self.steps(t)
        window = self._window(counts)
        first = np.where(np.isinf(counts), counts, counts - window + 1)
        # The mean of 1 - (1 - x)^i over i < window; where that cancels, its series.
        series = (window - 1) * x / 2 * (1 - (window - 2) * x / 3 * (1 - (window - 3) * x / 4))
        within = np.where(window * x < 1e-3, series, 1 - clock.rise(x, window) / (window * x))
        return np.where(counts == 0, 0, clock.rise(x, first) + clock.decay(x, first) * within)

    def trajectories(
        self, times: Array, responses: Array, rngs: Sequence[np.random.Generator]
    ) -> Array:
        counts = self.steps(times)
        window = self._window(counts)
        stops, places = np.unique([counts - window, counts], return_inverse=True)
        before, after = places.reshape(2, -1)
        sums = descend(self, stops, responses, rngs, replace=self.replace, summed=True)
        means = sums.take(after, axis=1)
        means -= sums.take(before, axis=1)
        means /= np.maximum(window, 1)[:, None]
        return means
