"""SGD with momentum."""

import attrs

import sgsim
from sgsim import Array, Gradient, State, checks
from sgsim_estimators._final import final


@final
@attrs.frozen(kw_only=True)
class MomentumSGD(sgsim.IterativeEstimator):
    """SGD with momentum, as in `torch.optim.SGD`.

    v ← γv + batch gradient and β ← β - εv, for k = round((1 - γ) t/ε) steps. The other parameters
    are those of `sgsim.IterativeEstimator`.

    Parameters
    ----------
    momentum : float
        γ, above -1 and below 1.
    nesterov : bool
        Move by the batch gradient + γv, in place of v.

    Examples
    --------
    >>> import sgsim
    >>> design = sgsim.Design.synthetic(n=50, p=5)
    >>> heavy_ball = sgsim.estimators.MomentumSGD(momentum=0.9, step_size=0.01).on(design)
    >>> heavy_ball.steps([1.0]).tolist()  # a step covers ten times its size
    [10.0]
    >>> heavy_ball.risk(steps=[0, 100]).round(3).tolist()
    [1.0, 0.124]
    """

    name = "momentum_sgd"
    slots = 2
    momentum: float = checks.field(0.9, checks.momentum)
    nesterov: bool = checks.field(False, checks.flag)

    def update(self, state: State, gradient: Gradient, step: Array, k: Array) -> State:
        beta, velocity = state
        slope = gradient(beta)
        velocity = self.momentum * velocity + slope
        direction = slope + self.momentum * velocity if self.nesterov else velocity
        return beta - step * direction, velocity
