"""Ridge regression."""

import attrs

import sgsim
from sgsim import Array
from sgsim_estimators._final import final


@final
@attrs.frozen(kw_only=True)
class Ridge(sgsim.SpectralEstimator):
    """Ridge regression with λ = 1/t.

    It minimises ‖y - Xβ‖²/(2n) + λ‖β‖²/2, so scikit-learn's `alpha` is n/t.

    Examples
    --------
    >>> import sgsim
    >>> design = sgsim.Design([[1.0], [-1.0]], y=[2.0, -2.0])  # least squares is 2
    >>> sgsim.estimators.Ridge().on(design).path([0, 1, 3]).round(6).tolist()
    [[0.0], [1.0], [1.5]]
    """

    name = "ridge"

    def filter(self, s: Array, t: Array) -> Array:
        return s / (s + 1 / t)
