"""Mini-batch stochastic gradient descent."""

from collections.abc import Sequence

import attrs
import numpy as np

from sgsim import Array
from sgsim_estimators._descent import descend
from sgsim_estimators._families import ExactMiniBatch
from sgsim_estimators._final import final


@final
@attrs.frozen(kw_only=True)
class SGD(ExactMiniBatch):
    """Mini-batch stochastic gradient descent.

    β ← β + (ε/m) Σ_{i in batch} (yᵢ - xᵢᵀβ) xᵢ, for k = round(t/ε) steps: equation (2) of Ali,
    Dobriban and Tibshirani (2020). Batches are independent of one another.

    Parameters
    ----------
    step_size : float, optional
        ε, by default `design.safe_step`.
    batch_size : int
        m.
    replace : bool
        Whether one batch may hold a row twice.
    """

    name = "sgd"
    discrete = True

    def trajectories(
        self, times: Array, responses: Array, rngs: Sequence[np.random.Generator]
    ) -> Array:
        return descend(self, self.steps(times), responses, rngs, replace=self.replace)
