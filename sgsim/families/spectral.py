"""Estimators whose mean, given y, is least squares with each direction shrunk by a filter."""

import abc
from collections.abc import Sequence
from typing import ClassVar

import attrs
import numpy as np

from sgsim.checks import Array
from sgsim.families.base import Estimator
from sgsim.families.definition import CLOSED_FORMS


@attrs.frozen(kw_only=True)
class SpectralEstimator(Estimator):
    """β̂(t) = V (g(s, t) ∘ b). Subclasses write `filter`, and everything else is exact.

    Examples
    --------
    >>> import sgsim
    >>> class Ramp(sgsim.SpectralEstimator):
    ...     name = "ramp"
    ...
    ...     def filter(self, s, t):
    ...         return (s * t).clip(max=1)
    >>> design = sgsim.Design([[1.0], [-1.0]], beta=[1], noise_variance=1)
    >>> Ramp().on(design).risk([0, 0.5, 1]).round(6).tolist()
    [1.0, 0.375, 0.5]
    """

    stochastic: ClassVar[bool] = False

    @abc.abstractmethod
    def filter(self, s: Array, t: Array) -> Array:
        """Return g(s, t), elementwise on eigenvalues and times that broadcast."""

    @property
    def has_filter(self) -> bool:
        return True

    @property
    def needs_rows(self) -> bool:
        return self._overrides(SpectralEstimator, "trajectory", "trajectories")

    def trajectory(self, times: Array, y: Array, rng: np.random.Generator) -> Array:
        return self._filtered(times, y)

    def trajectories(
        self, times: Array, responses: Array, rngs: Sequence[np.random.Generator]
    ) -> Array:
        if len(rngs) > 1:
            return super().trajectories(times, responses, rngs)
        # Copying a wide path into a stack would cost half as much as computing it.
        return np.asarray(self.trajectory(times, responses[0].copy(), rngs[0]))[None]

    def simulates(self, quantity: str, times: Array, metric: str = "estimation") -> bool:
        # Finding out would cost as much as the value, and only a subclass's own forms can decline.
        has_own = self._overrides(Estimator, *CLOSED_FORMS)
        return (self.stochastic or has_own) and super().simulates(quantity, times, metric)

    def sampling_steps(self, times: Array) -> Array:
        return np.zeros_like(times)

    def check_sampling(self, times: Array, runs: int) -> None:
        """A filter costs the same at any time, inf included."""


@attrs.frozen(kw_only=True)
class StochasticEstimator(Estimator):
    """A random process whose mean is a filter. Subclasses write `filter` and `trajectory`.

    Bias and noise variance are exact; `exact_algorithmic_variance` makes the rest exact too.

    Examples
    --------
    >>> import sgsim
    >>> class NoisyRidge(sgsim.StochasticEstimator):
    ...     name = "noisy_ridge"
    ...
    ...     def filter(self, s, t):
    ...         return s / (s + 1 / t)
    ...
    ...     def trajectory(self, times, y, rng):
    ...         design = self.design
    ...         noisy_fit = design.best_fit(y) + rng.standard_normal(design.rank)
    ...         return design.from_basis(self.filter_table(design.eigenvalues, times) * noisy_fit)
    >>> noisy = NoisyRidge().on(sgsim.Design([[1.0], [-1.0]], beta=[1]))
    >>> noisy.bias([1]).round(6).tolist(), bool(noisy.risk_stderr(1) > 0)
    ([0.25], True)
    """

    @abc.abstractmethod
    def filter(self, s: Array, t: Array) -> Array:
        """Return g(s, t), with E(β̂(t) | y) = V (g(s, t) ∘ b), on arrays that broadcast."""

    @property
    def has_filter(self) -> bool:
        return True
