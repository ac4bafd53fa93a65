"""Abstract classes that several built-ins share."""

import abc
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import attrs
import numpy as np

import sgsim
from sgsim import Array, checks


@attrs.frozen(kw_only=True)
class MiniBatch(sgsim.StochasticEstimator):
    """A process with the noise of batches of m rows. Subclasses write `trajectories`."""

    #: Whether it moves in steps of ε, or flows.
    discrete: ClassVar[bool]

    step_size: float | None = checks.field(None, checks.positive)
    batch_size: int = checks.field(32, checks.integer)
    replace: bool = checks.field(True, checks.flag)

    def check_design(self) -> None:
        if not self.replace and self.batch_size > self.design.n:
            raise ValueError(
                f"batch_size={self.batch_size} is more than the design's {self.design.n} rows; "
                "use a smaller batch_size, or replace=True"
            )

    @property
    def step(self) -> float:
        return self.step_size or self.design.safe_step

    @property
    def batch_factor(self) -> float:
        """q, the covariance of the batch gradient over that of one row's."""
        n, m = self.design.n, self.batch_size
        return 1 / m if self.replace else (n - m) / (m * max(n - 1, 1))

    def filter(self, s: Array, t: Array) -> Array:
        return sgsim.Clock(self.step if self.discrete else 0).rise(s, t)

    def steps(self, times: Array) -> Array:
        return sgsim.Clock(self.step).steps(times) if self.discrete else super().steps(times)

    def epochs(self, times: Array) -> Array:
        return self.steps(times) * self.batch_size / self.design.n

    def trajectory(self, times: Array, y: Array, rng: np.random.Generator) -> Array:
        path: Array = self.trajectories(times, y, [rng])[0]
        return path

    @abc.abstractmethod
    def trajectories(
        self, times: Array, y: Array, rngs: Sequence[np.random.Generator]
    ) -> Array: ...


@attrs.frozen(kw_only=True)
class ExactMiniBatch(MiniBatch):
    """A process whose noise has the batch gradient's covariance at the current coefficients."""

    @cached_property
    def _moments(self) -> sgsim.Moments:
        return sgsim.Moments(self.design, self.step, self.batch_factor, discrete=self.discrete)

    def exact_algorithmic_variance(self, times: Array, metric: sgsim.Metric) -> Array:
        return self._moments.algorithmic_variance(times, metric)

    def exact_conditional_variance(self, times: Array, metric: sgsim.Metric) -> Array:
        return self._moments.conditional_variance(times, metric)

    @property
    def max_step_size(self) -> float:
        return self._moments.max_step_size

    @property
    def is_stable(self) -> bool:
        return self._moments.is_stable
