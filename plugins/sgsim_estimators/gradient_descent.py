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

    Examples
    --------
    >>> import sgsim
    >>> design = sgsim.Design([[1.0], [-1.0]], y=[2.0, -2.0])  # least squares is 2
    >>> descent = sgsim.estimators.GradientDescent(step_size=0.5).on(design)
    >>> descent.path(steps=[1, 2]).round(6).tolist()
    [[1.0], [1.5]]
    """

    name = "gradient_descent"
    batched = False

    def update(self, state: State, gradient: Gradient, step: Array, k: Array) -> State:
        (beta,) = state
        return (beta - step * gradient(beta),)
