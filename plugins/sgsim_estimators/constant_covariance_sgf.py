"""Stochastic gradient flow with constant covariance."""

import attrs

from sgsim import Array
from sgsim_estimators._additive import AdditiveNoise
from sgsim_estimators._final import final


@final
@attrs.frozen(kw_only=True)
class ConstantCovarianceSGF(AdditiveNoise):
    """Stochastic gradient flow with noise that ignores the residuals.

    dβ = Xᵀ(y - Xβ)/n dt + ((ε/m) σ² Σ̂)^½ dW: equation (10) of Ali, Dobriban and Tibshirani (2020),
    where σ² is 1. The other parameters are those of `SGD`.

    Parameters
    ----------
    residual_variance : float
        σ², in the squared units of y. On real data, pass `design.noise_variance`.
    """

    name = "constant_covariance_sgf"

    @property
    def intensities(self) -> Array:
        return self.design.spectrum.eigenvalues
