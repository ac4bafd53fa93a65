"""Principal components regression."""

import attrs

import sgsim
from sgsim import Array
from sgsim_estimators._final import final


@final
@attrs.frozen(kw_only=True)
class PrincipalComponents(sgsim.SpectralEstimator):
    """Least squares on the principal components whose eigenvalue is at least 1/t."""

    name = "principal_components"

    def filter(self, s: Array, t: Array) -> Array:
        return (s >= 1 / t).astype(float)
