"""SGD with a fresh permutation of the rows in each epoch."""

import attrs

import sgsim
from sgsim import Array, Gradient, State, checks
from sgsim_estimators._final import final


@final
@attrs.frozen(kw_only=True)
class ShuffledSGD(sgsim.IterativeEstimator):
    """SGD that reshuffles the rows in each epoch, as PyTorch's DataLoader does.

    An epoch's last batch holds the rows that are left, and each step uses its batch's mean
    gradient. Its mean is not a spectral filter, so all is simulated.

    Examples
    --------
    >>> import sgsim
    >>> design = sgsim.Design.synthetic(n=50, p=5)
    >>> shuffled = sgsim.estimators.ShuffledSGD(batch_size=10).on(design)
    >>> shuffled.sample(epochs=[1, 2, 3], runs=4).shape
    (4, 3, 5)
    >>> shuffled.is_exact
    False
    """

    name = "shuffled_sgd"
    shuffle: bool = checks.field(True, checks.flag)

    def update(self, state: State, gradient: Gradient, step: Array, k: Array) -> State:
        (beta,) = state
        return (beta - step * gradient(beta),)
