"""Tail-averaged SGD."""

import attrs

import sgsim
from sgsim import Array, Gradient, State, checks
from sgsim.averaging import Tail
from sgsim_estimators._final import final


@final
@attrs.frozen(kw_only=True)
class AveragedSGD(sgsim.IterativeEstimator):
    """The mean of SGD's latest iterates: `SGD(average=Tail(tail))`.

    After k = round(t/ε) steps it averages iterates j + 1 to k, where j = ⌊(1 - tail) k⌋.

    Examples
    --------
    >>> import sgsim
    >>> design = sgsim.Design.synthetic(n=50, p=5)
    >>> averaged = sgsim.estimators.AveragedSGD(tail=0.5, step_size=0.05, batch_size=4).on(design)
    >>> averaged.algorithmic_variance(steps=[1000, 10_000]).round(5).tolist()
    [0.00247, 0.00026]
    """

    name = "averaged_sgd"
    tail: float = checks.field(0.5, checks.fraction, excluding=0)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.average is not None:
            raise ValueError("AveragedSGD has its own average, set by tail; use SGD(average=...)")

    @property
    def averaging(self) -> Tail:
        return Tail(self.tail)

    def update(self, state: State, gradient: Gradient, step: Array, k: Array) -> State:
        (beta,) = state
        return (beta - step * gradient(beta),)
