"""Gradient flow plus noise that ignores the coefficients: an Ornstein-Uhlenbeck process."""

import abc
from collections.abc import Sequence

import attrs
import numpy as np

import sgsim
from sgsim import Array, checks
from sgsim_estimators._families import MiniBatch


@attrs.frozen(kw_only=True)
class AdditiveNoise(MiniBatch):
    """dβ = Xᵀ(y - Xβ)/n dt + Q^½ dW, where Q = c V diag(`intensities`) Vᵀ and c = εqσ²."""

    discrete = False
    residual_variance: float = checks.field(1.0, checks.nonnegative)

    @property
    @abc.abstractmethod
    def intensities(self) -> Array | float: ...

    @property
    def noise_strength(self) -> float:
        """c, where σ² is `residual_variance`."""
        return self.step * self.batch_factor * self.residual_variance

    @property
    def max_step_size(self) -> float:
        """The step only scales the noise, so none is too large."""
        return np.inf

    def _variances(self, durations: Array) -> Array:
        """Return the variance that each direction of V gathers in each duration."""
        rates = 2 * self.design.spectrum.eigenvalues
        limits = self.noise_strength * self.intensities / rates
        return limits * sgsim.Clock().rise(rates, durations[:, None])

    def exact_algorithmic_variance(self, times: Array, metric: sgsim.Metric) -> Array:
        return self._variances(times) @ np.diag(metric.weight)

    def exact_conditional_variance(self, times: Array, metric: sgsim.Metric) -> Array:
        return self.exact_algorithmic_variance(times, metric)

    def sampling_steps(self, times: Array) -> Array:
        return np.ones_like(times)

    def trajectories(
        self, times: Array, responses: Array, rngs: Sequence[np.random.Generator]
    ) -> Array:
        """Draw each transition exactly, however long it is."""
        spectrum, gaps = self.design.spectrum, np.diff(times, prepend=0)
        s = spectrum.eigenvalues
        paths = np.array([rng.standard_normal((len(times), len(s))) for rng in rngs])
        paths *= np.sqrt(self._variances(gaps))
        for index in range(1, len(times)):
            paths[:, index] += np.exp(-s * gaps[index]) * paths[:, index - 1]
        paths += self.filter(s, times[:, None]) * spectrum.least_squares(responses)[:, None]
        return paths @ spectrum.V.T
