"""SGD with heavy-ball momentum."""

from collections.abc import Sequence
from functools import cached_property

import attrs
import numpy as np

import sgsim
from sgsim import Array, checks
from sgsim_estimators._descent import descend
from sgsim_estimators._families import MiniBatch
from sgsim_estimators._final import final


@final
@attrs.frozen(kw_only=True)
class MomentumSGD(MiniBatch):
    """SGD with heavy-ball momentum, as in `torch.optim.SGD`.

    v ← γv + batch gradient and β ← β + εv, for k = round((1 - γ) t/ε) steps. `momentum` is γ, and
    the default step is (1 - γ) `design.safe_step`. The other parameters are those of `SGD`.
    """

    name = "momentum_sgd"
    discrete = True
    momentum: float = checks.field(0.9, checks.fraction, excluding=1)

    @property
    def step(self) -> float:
        return self.step_size or (1 - self.momentum) * self.design.safe_step

    def steps(self, times: Array) -> Array:
        return sgsim.Clock(self.step / (1 - self.momentum)).steps(times)

    @cached_property
    def max_step_size(self) -> float:
        return sgsim.largest_stable_step(self.design, self.batch_factor, momentum=self.momentum)

    @property
    def is_stable(self) -> bool:
        return self.step < 4 * (1 - self.momentum) * self.design.safe_step or super().is_stable

    def filter(self, s: Array, t: Array) -> Array:
        # One step changes (1 - g, εv) by the matrix [[a, b], [c, d]]. Powers come from squaring
        # that change, E ← 2E + E², which keeps g accurate where it is tiny.
        a, b, c, d = np.broadcast_arrays(
            -self.step * s, -self.momentum, self.step * s, self.momentum - 1
        )
        counts = self.steps(t)
        left = np.where(np.isinf(counts), 0, counts)
        gain = velocity = np.zeros(np.broadcast(s, t).shape)
        while left.any():
            odd, error = left % 2 == 1, 1 - gain
            gain, velocity = (
                np.where(odd, gain - a * error - b * velocity, gain),
                np.where(odd, velocity + c * error + d * velocity, velocity),
            )
            a, b, c, d = a * (2 + a) + b * c, b * (2 + a + d), c * (2 + a + d), d * (2 + d) + b * c
            left = left // 2
        limit = np.where(self.step * s < 2 * (1 + self.momentum), 1, np.inf)
        return np.where(np.isinf(counts), limit, gain)

    def trajectories(
        self, times: Array, responses: Array, rngs: Sequence[np.random.Generator]
    ) -> Array:
        counts = self.steps(times)
        return descend(self, counts, responses, rngs, replace=self.replace, momentum=self.momentum)
