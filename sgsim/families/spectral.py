"""Estimators whose mean, given y, is least squares with each direction shrunk by a filter."""

import abc
from collections.abc import Sequence
from typing import ClassVar

import attrs
import numpy as np

from sgsim.checks import Array
from sgsim.families.base import Estimator
from sgsim.problem import Metric, Prior


@attrs.frozen(kw_only=True)
class _Filtered(Estimator):
    """E(β̂(t) | y) = V (g(s, t) ∘ b), where b is least squares in the basis V."""

    @abc.abstractmethod
    def filter(self, s: Array, t: Array) -> Array:
        """Return g(s, t), elementwise on eigenvalues and times that broadcast."""

    def _gains(self, times: Array) -> Array:
        """Return the filter, of shape (times, r)."""

        def evaluate() -> Array:
            s = self.design.spectrum.eigenvalues
            with np.errstate(all="ignore"):  # t may be 0 or inf; a NaN is reported to the caller
                gains = np.asarray(self.filter(s[None, :], times[:, None]), dtype=float)
            return np.broadcast_to(gains, (len(times), len(s)))

        return self._kept("gains", times, evaluate, most=2)

    def exact_bias(self, times: Array, metric: Metric) -> Array | None:
        design, V = self.design, self.design.spectrum.V
        left = 1 - self._gains(times)
        bias: Array
        if isinstance(design.beta, Prior):
            per_direction = design.beta.strength / design.p
            bias = per_direction * (left**2 @ np.diag(metric.weight) + metric.outside_trace)
        else:
            inside = design.beta @ V
            missed = left * inside
            bias = np.einsum("ta,ta->t", missed @ metric.weight, missed)
            if design.rank < design.p and metric.name != "in_sample":
                outside = design.beta - V @ inside
                weighted = metric.apply(outside)
                bias += 2 * missed @ (weighted @ V) + weighted @ outside
        return np.maximum(bias, 0)

    def exact_noise_variance(self, times: Array, metric: Metric) -> Array | None:
        design = self.design
        if design.noise_variance == 0:
            return np.zeros_like(times)
        shares = np.diag(metric.weight) / design.spectrum.eigenvalues
        variance: Array = design.noise_variance / design.n * (self._gains(times) ** 2 @ shares)
        return variance

    def _mean(self, times: Array) -> Array | None:
        return (self._gains(times) * self.design.least_squares) @ self.design.spectrum.V.T

    def _mean_overflows(self, times: Array) -> bool:
        return bool(np.isinf(self._gains(times)).any())

    def _error_of_mean(self, times: Array, which: str) -> Array | None:
        """Work in the basis V, since a path has p numbers a time, and p may be far above r."""
        design = self.design
        fits = self._gains(times) * design.least_squares
        return design.squared_error(fits, test=which == "test_error", in_basis=True)


@attrs.frozen(kw_only=True)
class SpectralEstimator(_Filtered):
    """β̂(t) = V (g(s, t) ∘ b). Subclasses write `filter`, and everything else is exact."""

    stochastic: ClassVar[bool] = False

    def trajectory(self, times: Array, y: Array, rng: np.random.Generator) -> Array:
        spectrum = self.design.spectrum
        fit = spectrum.refined_least_squares(self.design.X, y)
        return (self._gains(times) * fit) @ spectrum.V.T

    def trajectories(
        self, times: Array, responses: Array, rngs: Sequence[np.random.Generator]
    ) -> Array:
        if len(rngs) > 1:
            return super().trajectories(times, responses, rngs)
        # Copying a wide path into a stack would cost half as much as computing it.
        return np.asarray(self.trajectory(times, responses[0].copy(), rngs[0]))[None]

    def sampling_steps(self, times: Array) -> Array:
        return np.zeros_like(times)

    def check_sampling(self, times: Array, runs: int) -> None:
        """A filter costs the same at any time, inf included."""


@attrs.frozen(kw_only=True)
class StochasticEstimator(_Filtered):
    """A random process whose mean is a filter. Subclasses write `filter` and `trajectory`.

    Bias and noise variance are exact; `exact_algorithmic_variance` makes the rest exact too.
    """
