"""What the stochastic flows share."""

import abc
from collections.abc import Sequence
from typing import cast

import attrs
import numpy as np

import sgsim
from sgsim import Array, checks
from sgsim.moments import PopulationMoments
from sgsim.rules import DEFAULT_BATCH_SIZE, Batches
from sgsim_estimators._additive import AdditiveNoise


@attrs.frozen(kw_only=True)
class Flow(sgsim.StochasticEstimator):
    """Gradient flow plus the noise of batches of m rows at a step ε.

    Subclasses write `moments` and `trajectories`. The parameters mean what they do for `SGD`.
    """

    step_size: float | None = checks.field(None, checks.positive)
    batch_size: int = checks.field(DEFAULT_BATCH_SIZE, checks.integer)
    replace: bool = checks.field(True, checks.flag)

    @property
    def step(self) -> float:
        return cast(float, super().step)  # never None, since a flow has a step_size

    @property
    def needs_rows(self) -> bool:
        return False

    @property
    def batches(self) -> Batches:
        return Batches.independent(self.design, self.batch_size, replace=self.replace)

    @property
    def batch_factor(self) -> float:
        """q, the covariance of the batch gradient over that of one row's."""
        return self.batches.factor

    @property
    @abc.abstractmethod
    def moments(self) -> sgsim.Moments | PopulationMoments | AdditiveNoise:
        """Its exact variance and stability."""

    @property
    def max_step_size(self) -> float:
        return self.moments.max_step_size

    @property
    def is_stable(self) -> bool:
        return self.moments.is_stable

    def exact_algorithmic_variance(self, times: Array, metric: sgsim.Metric) -> Array:
        return self.moments.algorithmic_variance(times, metric)

    def exact_conditional_variance(self, times: Array, metric: sgsim.Metric) -> Array:
        return self.moments.conditional_variance(times, metric)

    def check_design(self) -> None:
        _ = self.batch_factor

    def filter(self, s: Array, t: Array) -> Array:
        return sgsim.Clock().rise(s, t)

    def trajectory(self, times: Array, y: Array, rng: np.random.Generator) -> Array:
        path: Array = self.trajectories(times, y[None], [rng])[0]
        return path

    @abc.abstractmethod
    def trajectories(
        self, times: Array, responses: Array, rngs: Sequence[np.random.Generator]
    ) -> Array: ...
