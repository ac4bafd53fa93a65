"""Langevin dynamics."""

from collections.abc import Sequence

import attrs
import numpy as np

from sgsim import Array, checks
from sgsim_estimators._additive import AdditiveNoise
from sgsim_estimators._final import final
from sgsim_estimators._flow import Flow


@final
@attrs.frozen(kw_only=True)
class Langevin(Flow):
    """Gradient flow with the same noise in every direction.

    dβ = Xᵀ(y - Xβ)/n dt + √(εσ²/m) dW. Nothing pulls it back outside the row space of X, so there
    its variance grows as εσ²t/m. The parameters are those of `ConstantCovarianceSGF`.

    Examples
    --------
    >>> import sgsim
    >>> design = sgsim.Design([[1.0, 0.0]])  # no row sees the second feature
    >>> langevin = sgsim.estimators.Langevin(step_size=0.1, batch_size=10).on(design)
    >>> langevin.algorithmic_variance([100, 200]).round(6).tolist()
    [1.005, 2.005]
    """

    name = "langevin"
    residual_variance: float = checks.field(1.0, checks.nonnegative)

    @property
    def moments(self) -> AdditiveNoise:
        strength = self.step * self.batch_factor * self.residual_variance
        return AdditiveNoise(self.design, strength, isotropic=True)

    def sampling_steps(self, times: Array) -> Array:
        return np.where(np.isinf(times), np.inf, 1.0)

    def trajectories(
        self, times: Array, responses: Array, rngs: Sequence[np.random.Generator]
    ) -> Array:
        return self.moments.paths(times, responses, rngs)
