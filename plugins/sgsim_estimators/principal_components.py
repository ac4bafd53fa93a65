"""Principal components regression."""

import attrs

import sgsim
from sgsim import Array
from sgsim_estimators._final import final


@final
@attrs.frozen(kw_only=True)
class PrincipalComponents(sgsim.SpectralEstimator):
    """Least squares on the principal components whose eigenvalue is at least 1/t.

    Examples
    --------
    >>> import sgsim
    >>> design = sgsim.Design([[4.0, 0], [0, 1]], y=[4.0, 1])  # eigenvalues 8 and 0.5
    >>> sgsim.estimators.PrincipalComponents().on(design).degrees_of_freedom([0.1, 1, 10]).tolist()
    [0.0, 1.0, 2.0]
    """

    name = "principal_components"

    def filter(self, s: Array, t: Array) -> Array:
        return (s >= 1 / t).astype(float)
