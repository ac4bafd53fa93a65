"""Gradient descent."""

import attrs

import sgsim
from sgsim import Array, Gradient, State
from sgsim_estimators._final import final


@final
@attrs.frozen(kw_only=True)
class GradientDescent(sgsim.IterativeEstimator):
    """Full-batch gradient descent.

    β ← β + ε Xᵀ(y - Xβ)/n, for k = round(t/ε) steps. It takes `step_size`, `weight_decay`,
    `schedule` and `average`, as `sgsim.IterativeEstimator` describes them.
    """

    name = "gradient_descent"
    batched = False

    def update(self, state: State, gradient: Gradient, step: Array, k: Array) -> State:
        (beta,) = state
        return (beta - step * gradient(beta),)
