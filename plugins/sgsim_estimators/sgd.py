"""Mini-batch stochastic gradient descent."""

import attrs

import sgsim
from sgsim import Array, Gradient, State
from sgsim_estimators._final import final


@final
@attrs.frozen(kw_only=True)
class SGD(sgsim.IterativeEstimator):
    """Mini-batch stochastic gradient descent.

    β ← β + (ε/m) Σ_{i in batch} (yᵢ - xᵢᵀβ) xᵢ, for k = round(t/ε) steps: equation (2) of Ali,
    Dobriban and Tibshirani (2020). Its parameters are those of `sgsim.IterativeEstimator`.
    """

    name = "sgd"

    def update(self, state: State, gradient: Gradient, step: Array, k: Array) -> State:
        (beta,) = state
        return (beta - step * gradient(beta),)
