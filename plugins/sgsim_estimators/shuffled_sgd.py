"""SGD with a fresh permutation of the rows in each epoch."""

from collections.abc import Sequence
from functools import cached_property

import attrs
import numpy as np

import sgsim
from sgsim import Array
from sgsim_estimators._descent import descend
from sgsim_estimators._families import Batched, batch_factor
from sgsim_estimators._final import final


@final
@attrs.frozen(kw_only=True)
class ShuffledSGD(Batched):
    """SGD that reshuffles the rows in each epoch, as PyTorch and scikit-learn do.

    It takes k = round(t/ε) steps. An epoch's last batch holds the rows that are left, and each
    step uses its batch's mean gradient. Its mean is not a spectral filter, so all is simulated.
    """

    name = "shuffled_sgd"

    @property
    def _batch_sizes(self) -> list[int]:
        full, rest = divmod(self.design.n, self.batch_size)
        return [self.batch_size] * full + [rest] * bool(rest)

    def steps(self, times: Array) -> Array:
        return sgsim.Clock(self.step).steps(times)

    def epochs(self, times: Array) -> Array:
        return self.steps(times) / len(self._batch_sizes)

    @cached_property
    def max_step_size(self) -> float:
        """The limit for independent batches with the same noise. Its own has no closed form."""
        noise = np.mean([batch_factor(self.design.n, size, False) for size in self._batch_sizes])
        return sgsim.largest_stable_step(self.design, float(noise))

    @property
    def is_stable(self) -> bool:
        return self.step < 4 * self.design.safe_step or super().is_stable

    def trajectories(
        self, times: Array, responses: Array, rngs: Sequence[np.random.Generator]
    ) -> Array:
        return descend(self, self.steps(times), responses, rngs, replace=False, shuffled=True)
