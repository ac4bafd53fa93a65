"""SGD with a fresh permutation of the rows in each epoch."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

import sgsim
from sgsim import Array
from sgsim_estimators._descent import descend
from sgsim_estimators._families import Batched
from sgsim_estimators._final import final


@final
@attrs.frozen(kw_only=True)
class ShuffledSGD(Batched):
    """SGD that reshuffles the rows in each epoch, as PyTorch's DataLoader does.

    It takes k = round(t/ε) steps. An epoch's last batch holds the rows that are left, and each
    step uses its batch's mean gradient. Its mean is not a spectral filter, so all is simulated.
    """

    name = "shuffled_sgd"

    def steps(self, times: Array) -> Array:
        return sgsim.Clock(self.step).steps(times)

    def epochs(self, times: Array) -> Array:
        return self.steps(times) / math.ceil(self.design.n / self.batch_size)

    @property
    def max_step_size(self) -> float:
        """NaN: its limit has no closed form, and is not that of independent batches."""
        return np.nan

    def trajectories(
        self, times: Array, responses: Array, rngs: Sequence[np.random.Generator]
    ) -> Array:
        return descend(self, self.steps(times), responses, rngs, replace=False, shuffled=True)
