"""The flow of Nesterov's accelerated gradient method."""

import attrs
import numpy as np

import sgsim
from sgsim import Array
from sgsim_estimators._final import final

# For st below this the closed form cancels, and four terms of its series do not.
_SERIES_BELOW = 1e-3


@final
@attrs.frozen(kw_only=True)
class NesterovFlow(sgsim.SpectralEstimator):
    """Nesterov's accelerated method with infinitely small steps.

    β″ + (3/τ) β′ = Xᵀ(y - Xβ)/n, at τ = √(8t), so that its filter starts as st does.

    Examples
    --------
    >>> import sgsim
    >>> design = sgsim.Design([[1.0], [-1.0]], y=[2.0, -2.0])  # least squares is 2
    >>> sgsim.estimators.NesterovFlow().on(design).path(3).round(2).tolist()  # it overshoots
    [2.26]
    """

    name = "nesterov_flow"

    def filter(self, s: Array, t: Array) -> Array:
        from scipy.special import j1

        z = np.minimum(s * t, 1e100)  # J₁(x)/x has long vanished there, but is NaN at inf
        x = np.sqrt(8 * z)
        series = z * (1 - z / 3 * (1 - z / 6 * (1 - z / 10)))
        return np.where(z < _SERIES_BELOW, series, 1 - 2 * j1(x) / x)
