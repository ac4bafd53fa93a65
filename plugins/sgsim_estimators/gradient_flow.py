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

    Examples
    --------
    >>> import sgsim
    >>> design = sgsim.Design([[1.0], [-1.0]], y=[2.0, -2.0])  # least squares is 2
    >>> sgsim.estimators.GradientFlow().on(design).path(1).round(3).tolist()  # 2 (1 - 1/e)
    [1.264]
    """

    name = "gradient_flow"

    def filter(self, s: Array, t: Array) -> Array:
        return sgsim.Clock().rise(s, t)
