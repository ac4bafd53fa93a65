"""How a problem's gradient noise ties the directions together.

The covariance of the state is a small matrix X for each pair of eigenvalues, and

    X ← T_a X T_bᵀ + push pushᵀ (Σ_j feed_j level_j + own E),
    E = pointᵀ X point + signal m_a m_b.

Here m = 1 - pointᵀz is the share of least squares that the mean still misses, so E is the second
moment of the error at the gradient's point. The pairs meet only in a few noise levels, which are
linear in the *features*: every E, every m, and 1. A pair may hold several such X, its *columns*,
and one X is an *element*.
"""

import abc
from functools import cached_property
from typing import TYPE_CHECKING

import attrs
import numpy as np
from numpy.typing import NDArray

from sgsim.checks import Array
from sgsim.rules import Coefficients

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@attrs.frozen(eq=False)
class Pairs:
    """Pairs of `eigenvalues`, by their positions. Of (a, b) and (b, a) only one is held."""

    eigenvalues: Array
    first: NDArray[np.intp]
    second: NDArray[np.intp]

    @classmethod
    def all(cls, s: Array) -> "Pairs":
        return cls(s, *np.triu_indices(len(s)))

    @classmethod
    def diagonal(cls, s: Array) -> "Pairs":
        return cls(s, np.arange(len(s)), np.arange(len(s)))

    def __len__(self) -> int:
        return len(self.first)

    def parts(self, size: int) -> list[slice]:
        """Cut the pairs into runs of `size`, which bounds the memory of work on them."""
        return [slice(first, first + size) for first in range(0, len(self), size)]

    @cached_property
    def products(self) -> Array:
        return self.eigenvalues[self.first] * self.eigenvalues[self.second]

    @cached_property
    def counts(self) -> Array:
        """How many entries of a symmetric matrix each pair stands for."""
        return np.where(self.first == self.second, 1.0, 2.0)

    def matrices(self, entries: Array) -> Array:
        """Return the symmetric matrices whose `entries` lie along the last axis."""
        full = np.zeros((*entries.shape[:-1], len(self.eigenvalues), len(self.eigenvalues)))
        full[..., self.first, self.second] = full[..., self.second, self.first] = entries
        return full

    def changes(self, steps: Coefficients, own: float, part: slice = slice(None)) -> Array:
        """Return J, with X ← X + J X for the flattened X of each pair in `part`, `own` included.

        The shape is (pairs, steps, slots², slots²). J is formed without adding and removing 1.
        """
        change, feedback = steps.change, steps.push[:, :, None] * steps.point[:, None, :]
        identity = np.broadcast_to(np.eye(steps.slots), change.shape)
        moved = identity + change
        terms = [
            _kron(change, moved) + _kron(identity, change),
            -_kron(feedback, moved),
            -_kron(moved, feedback),
            (1 + own) * _kron(feedback, feedback),
        ]
        a, b = self.eigenvalues[self.first[part]], self.eigenvalues[self.second[part]]
        return np.tensordot(np.column_stack([np.ones_like(a), a, b, a * b]), terms, axes=1)

    def by_eigenvalue(self, elements: Array) -> Array:
        """Return Σ_b X_ab for each a, given X with shape (pairs, slots, slots, ...)."""
        flat = [side.reshape(len(self), -1) for side in (elements, elements.swapaxes(1, 2))]
        sums: Array = self._incidence[0] @ flat[0] + self._incidence[1] @ flat[1]
        return sums.reshape(-1, *elements.shape[1:])

    @cached_property
    def _incidence(self) -> "list[csr_array]":
        from scipy.sparse import csr_array

        shape, each = (len(self.eigenvalues), len(self)), np.arange(len(self))
        return [
            csr_array((self.counts / 2, (side, each)), shape) for side in (self.first, self.second)
        ]


def _kron(left: Array, right: Array) -> Array:
    product = left[:, :, None, :, None] * right[:, None, :, None, :]
    return product.reshape(len(left), left.shape[1] ** 2, -1)


def squared(vectors: Array) -> Array:
    """Return each row's outer product with itself, flattened as X is."""
    return (vectors[:, :, None] * vectors[:, None, :]).reshape(len(vectors), -1)


class Coupling(abc.ABC):
    """The numbers of the recursion above. `refine` may add levels, and columns at the end.

    Attributes
    ----------
    own : float
        Times s_a s_b, it is the share of a pair's E that returns to that pair.
    signal : (columns, pairs) array
    gather : (levels, features) array
        The first level is the mean squared residual, and so the size of all.
    feed : (levels, columns, pairs) array
    weights : (metrics, columns, pairs) array
        A metric's variance is the sum of these times the estimate's entry of X, over all (a, b).
    """

    pairs: Pairs
    own: float
    signal: Array
    gather: Array
    feed: Array
    weights: Array

    #: Errors are relative to the variance itself, until that is this share of its largest so far.
    floor: float
    #: The number of random sums of features that `refine` wants.
    probes: int

    def round_trips(self, part: slice) -> Array:
        """Return how much of level j returns as level i through each pair, flattened as (i, j)."""
        gather = self.gather[:, : self.signal.size].reshape(self.feed.shape)
        trips = gather[..., part].transpose(2, 0, 1).copy() @ self.feed[..., part].T.copy()
        return trips.reshape(len(trips), -1)

    @abc.abstractmethod
    def refine(self, sums: Array) -> bool:
        """Check the levels on features of typical size 1, and return whether they had to change."""
