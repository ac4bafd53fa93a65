"""Gradient descent."""

import attrs

import sgsim
from sgsim import Array, checks
from sgsim_estimators._final import final


@final
@attrs.frozen(kw_only=True)
class GradientDescent(sgsim.SpectralEstimator):
    """Full-batch gradient descent.

    β ← β + ε Xᵀ(y - Xβ)/n, for k = round(t/ε) steps. `step_size` is ε, by default
    `design.safe_step`.
    """

    name = "gradient_descent"
    step_size: float | None = checks.field(None, checks.positive)

    @property
    def step(self) -> float:
        return self.step_size or self.design.safe_step

    @property
    def max_step_size(self) -> float:
        return float(2 / self.design.spectrum.eigenvalues[0])

    def filter(self, s: Array, t: Array) -> Array:
        return sgsim.Clock(self.step).rise(s, t)

    def steps(self, times: Array) -> Array:
        return sgsim.Clock(self.step).steps(times)

    def epochs(self, times: Array) -> Array:
        return self.steps(times)
