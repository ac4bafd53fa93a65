"""Gradient flow."""

import attrs

import sgsim
from sgsim import Array
from sgsim_estimators._final import final


@final
@attrs.frozen(kw_only=True)
class GradientFlow(sgsim.SpectralEstimator):
    """Gradient descent with infinitely small steps.

    dβ/dt = Xᵀ(y - Xβ)/n.
    """

    name = "gradient_flow"

    def filter(self, s: Array, t: Array) -> Array:
        return sgsim.Clock().rise(s, t)
