"""Abstract classes that several built-ins share."""

import abc
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import attrs
import numpy as np

import sgsim
from sgsim import Array, checks


def batch_factor(n: int, batch_size: int, replace: bool) -> float:
    """Return q, the covariance of the batch gradient over that of one row's."""
    return 1 / batch_size if replace else (n - batch_size) / (batch_size * max(n - 1, 1))


@attrs.frozen(kw_only=True)
class Batched(sgsim.Estimator):
    """An estimator with a step size ε and a batch size m. Subclasses write `trajectories`."""

    step_size: float | None = checks.field(None, checks.positive)
    batch_size: int = checks.field(32, checks.integer)

    @property
    def step(self) -> float:
        return self.step_size or self.design.safe_step

    def trajectory(self, times: Array, y: Array, rng: np.random.Generator) -> Array:
        path: Array = self.trajectories(times, y[None], [rng])[0]
        return path

    @abc.abstractmethod
    def trajectories(
        self, times: Array, responses: Array, rngs: Sequence[np.random.Generator]
    ) -> Array: ...


@attrs.frozen(kw_only=True)
class MiniBatch(Batched, sgsim.StochasticEstimator):
    """A process with the noise of independent batches, whose mean is a filter."""

    #: Whether it moves in steps of ε, or flows.
    discrete: ClassVar[bool]

    replace: bool = checks.field(True, checks.flag)

    def check_design(self) -> None:
        if not self.replace and self.batch_size > self.design.n:
            raise ValueError(
                f"batch_size={self.batch_size} is more than the design's {self.design.n} rows; "
                "use a smaller batch_size, or replace=True"
            )

    @property
    def batch_factor(self) -> float:
        """q, the covariance of the batch gradient over that of one row's."""
        return batch_factor(self.design.n, self.batch_size, self.replace)

    def filter(self, s: Array, t: Array) -> Array:
        return sgsim.Clock(self.step if self.discrete else 0).rise(s, t)

    def steps(self, times: Array) -> Array:
        return sgsim.Clock(self.step).steps(times) if self.discrete else super().steps(times)

    def epochs(self, times: Array) -> Array:
        return self.steps(times) * self.batch_size / self.design.n


@attrs.frozen(kw_only=True)
class ResidualNoise(MiniBatch):
    """A process whose noise has the batch gradient's covariance at the current coefficients."""

    @cached_property
    def _moments(self) -> sgsim.Moments:
        return sgsim.Moments(self.design, self.step, self.batch_factor, discrete=self.discrete)

    @property
    def max_step_size(self) -> float:
        return self._moments.max_step_size

    @property
    def is_stable(self) -> bool:
        return self._moments.is_stable


@attrs.frozen(kw_only=True)
class ExactMiniBatch(ResidualNoise):
    """Such a process, when it returns its last iterate: then the solver gives its variance."""

    def exact_algorithmic_variance(self, times: Array, metric: sgsim.Metric) -> Array:
        return self._moments.algorithmic_variance(times, metric)

    def exact_conditional_variance(self, times: Array, metric: sgsim.Metric) -> Array:
        return self._moments.conditional_variance(times, metric)
