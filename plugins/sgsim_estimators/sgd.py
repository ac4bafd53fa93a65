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

    Examples
    --------
    >>> import sgsim
    >>> design = sgsim.Design.synthetic(n=50, p=5)
    >>> sgd = sgsim.estimators.SGD(step_size=0.05, batch_size=4).on(design)
    >>> sgd.risk(steps=[0, 100, 1e9]).round(3).tolist()
    [1.0, 0.14, 0.145]
    >>> round(sgd.max_step_size, 3)
    0.613
    """

    name = "sgd"

    def update(self, state: State, gradient: Gradient, step: Array, k: Array) -> State:
        (beta,) = state
        return (beta - step * gradient(beta),)
