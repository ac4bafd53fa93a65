"""Stochastic gradient flow with constant covariance."""

from collections.abc import Sequence

import attrs
import numpy as np

import sgsim
from sgsim import Array
from sgsim_estimators._families import MiniBatch
from sgsim_estimators._final import final


@final
@attrs.frozen(kw_only=True)
class ConstantCovarianceSGF(MiniBatch):
    """Stochastic gradient flow with noise that ignores the residuals.

    dβ = Xᵀ(y - Xβ)/n dt + ((ε/m) Σ̂)^½ dW, an Ornstein-Uhlenbeck process: equation (10) of Ali,
    Dobriban and Tibshirani (2020). As there, it presumes residuals of unit variance. The
    parameters are those of `SGD`.
    """

    name = "constant_covariance_sgf"
    discrete = False

    def _variances(self, durations: Array) -> Array:
        """Return the variance that each direction of V gathers in each duration."""
        rise = sgsim.Clock().rise(2 * self.design.spectrum.eigenvalues, durations[:, None])
        return self.step * self.batch_factor / 2 * rise

    def exact_algorithmic_variance(self, times: Array, metric: sgsim.Metric) -> Array:
        return self._variances(times) @ np.diag(metric.weight)

    def exact_conditional_variance(self, times: Array, metric: sgsim.Metric) -> Array:
        return self.exact_algorithmic_variance(times, metric)

    def trajectories(self, times: Array, y: Array, rngs: Sequence[np.random.Generator]) -> Array:
        spectrum, gaps = self.design.spectrum, np.diff(times, prepend=0)
        s = spectrum.eigenvalues
        paths = np.array([rng.standard_normal((len(times), len(s))) for rng in rngs])
        paths *= np.sqrt(self._variances(gaps))
        for index in range(1, len(times)):
            paths[:, index] += np.exp(-s * gaps[index]) * paths[:, index - 1]
        paths += self.filter(s, times[:, None]) * spectrum.least_squares(y)
        return paths @ spectrum.V.T
