"""Stochastic gradient flow with constant covariance."""

from collections.abc import Sequence

import attrs
import numpy as np

from sgsim import Array, checks
from sgsim_estimators._additive import AdditiveNoise
from sgsim_estimators._final import final
from sgsim_estimators._flow import Flow


@final
@attrs.frozen(kw_only=True)
class ConstantCovarianceSGF(Flow):
    """Stochastic gradient flow with noise that ignores the residuals.

    dβ = Xᵀ(y - Xβ)/n dt + ((ε/m) σ² Σ̂)^½ dW: equation (10) of Ali, Dobriban and Tibshirani (2020),
    where σ² is 1. `step_size`, `batch_size` and `replace` are as for `SGD`.

    Parameters
    ----------
    residual_variance : float
        σ², in the squared units of y. On real data, pass `design.noise_variance`.

    Examples
    --------
    >>> import sgsim
    >>> design = sgsim.Design.synthetic(n=50, p=5)
    >>> flow = sgsim.estimators.ConstantCovarianceSGF(step_size=0.1, batch_size=10).on(design)
    >>> flow.algorithmic_variance([100]).round(6).tolist()  # ε/2m in each of 5 directions
    [0.025]
    """

    name = "constant_covariance_sgf"
    residual_variance: float = checks.field(1.0, checks.nonnegative)

    @property
    def moments(self) -> AdditiveNoise:
        strength = self.step * self.batch_factor * self.residual_variance
        return AdditiveNoise(self.design, strength, isotropic=False)

    def sampling_steps(self, times: Array) -> Array:
        return np.where(np.isinf(times), np.inf, 1.0)

    def trajectories(
        self, times: Array, responses: Array, rngs: Sequence[np.random.Generator]
    ) -> Array:
        return self.moments.paths(times, responses, rngs)
