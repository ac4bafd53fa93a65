"""Gradient flow plus noise that ignores the coefficients: an Ornstein-Uhlenbeck process."""

from collections.abc import Sequence

import attrs
import numpy as np

import sgsim
from sgsim import Array


@attrs.frozen(eq=False)
class AdditiveNoise:
    """dβ = Xᵀ(y - Xβ)/n dt + Q^½ dW, where Q is `strength` times Σ̂, or times I if `isotropic`."""

    design: sgsim.Problem
    strength: float
    isotropic: bool

    # The step only scales the noise, so none is too large.
    max_step_size = np.inf
    is_stable = True

    def _variances(self, s: Array, durations: Array) -> Array:
        """Return the variance that each eigenvalue's direction gathers in each duration."""
        limits = self.strength / (2 * s) if self.isotropic else self.strength / 2
        return limits * sgsim.Clock().rise(2 * s, durations[:, None])

    def algorithmic_variance(self, times: Array, metric: sgsim.Metric) -> Array:
        inside = self.design.trace(lambda s: self._variances(s, times), metric)
        if self.isotropic and (growth := self.strength * metric.outside_trace):
            return inside + growth * times
        return inside

    conditional_variance = algorithmic_variance

    def paths(self, times: Array, responses: Array, rngs: Sequence[np.random.Generator]) -> Array:
        """Draw each transition exactly, however long it is."""
        design, s, gaps = self.design, self.design.eigenvalues, np.diff(times, prepend=0)
        paths = np.array([rng.standard_normal((len(times), len(s))) for rng in rngs])
        paths *= np.sqrt(self._variances(s, gaps))
        for index in range(1, len(times)):
            paths[:, index] += np.exp(-s * gaps[index]) * paths[:, index - 1]
        paths += sgsim.Clock().rise(s, times[:, None]) * design.best_fit(responses)[:, None]
        paths = design.from_basis(paths)
        if self.isotropic and design.rank < design.p:
            scales = np.sqrt(self.strength * gaps)
            for path, rng in zip(paths, rngs, strict=True):
                walk = np.cumsum(scales[:, None] * rng.standard_normal(path.shape), axis=0)
                path += walk - design.from_basis(design.to_basis(walk))
        return paths
