"""Langevin dynamics."""

from collections.abc import Sequence

import attrs
import numpy as np

import sgsim
from sgsim import Array
from sgsim_estimators._additive import AdditiveNoise
from sgsim_estimators._final import final


@final
@attrs.frozen(kw_only=True)
class Langevin(AdditiveNoise):
    """Gradient flow with the same noise in every direction.

    dβ = Xᵀ(y - Xβ)/n dt + √(εσ²/m) dW. Nothing pulls it back outside the row space of X, so there
    its variance grows as εσ²t/m. The parameters are those of `ConstantCovarianceSGF`.
    """

    name = "langevin"

    @property
    def intensities(self) -> float:
        return 1.0

    def exact_algorithmic_variance(self, times: Array, metric: sgsim.Metric) -> Array:
        inside = super().exact_algorithmic_variance(times, metric)
        growth = self.noise_strength * metric.outside_trace
        return inside + growth * times if growth else inside

    def trajectories(
        self, times: Array, responses: Array, rngs: Sequence[np.random.Generator]
    ) -> Array:
        paths, V = super().trajectories(times, responses, rngs), self.design.spectrum.V
        if self.design.rank < self.design.p:
            scales = np.sqrt(self.noise_strength * np.diff(times, prepend=0))
            for path, rng in zip(paths, rngs, strict=True):
                walk = np.cumsum(scales[:, None] * rng.standard_normal(path.shape), axis=0)
                path += walk - (walk @ V) @ V.T
        return paths
