"""The eigenvectors of a population's covariance, with no p×p matrix if that is diagonal."""

import abc

import attrs
import numpy as np
from numpy.typing import NDArray

from sgsim.checks import Array, LimitError, frozen
from sgsim.problem.metric import Dense, Form
from sgsim.problem.spectrum import EPSILON


def _check_eigenvalues(s: Array) -> Array:
    if not len(s):
        raise ValueError("covariance is all zero, so there is nothing to fit")
    if not (s[-1] > 1e-100 and 1e-60 < s[0] < 1e60):
        raise LimitError(
            f"covariance has eigenvalues from {s[-1]:.1e} to {s[0]:.1e}. The largest must lie from "
            "1e-60 to 1e60, and none between 0 and 1e-100; rescale it, or set those to 0"
        )
    return frozen(s)


@attrs.frozen(eq=False)
class Eigenbasis(abc.ABC):
    """The r nonzero `eigenvalues`, descending, and their directions among the p features."""

    eigenvalues: Array = attrs.field(converter=_check_eigenvalues)

    @staticmethod
    def of(covariance: Form) -> "Eigenbasis":
        if isinstance(covariance, Dense):
            s, V = np.linalg.eigh(covariance.matrix)
            # A negative eigenvalue shows how far rounding has moved the zeros.
            kept = np.flatnonzero(s > max(EPSILON * len(s) * s[-1], -2 * s[0]))[::-1]
            return _Rotated(s[kept], np.ascontiguousarray(V[:, kept]))
        variances = covariance.entries()
        rank = int(np.count_nonzero(variances))
        # A spectrum usually comes in order, and then a slice spares every copy.
        is_sorted = (variances[:-1] >= variances[1:]).all()
        order = slice(rank) if is_sorted else np.argsort(-variances, kind="stable")[:rank]
        return _Sorted(variances[order], order, len(variances))

    @abc.abstractmethod
    def coordinates(self, vectors: Array) -> Array:
        """Map (..., p) to (..., r)."""

    @abc.abstractmethod
    def vectors(self, coordinates: Array) -> Array:
        """Map (..., r) to (..., p)."""

    @abc.abstractmethod
    def variances(self, of_features: Array) -> Array:
        """Return the coordinates' variances, for independent entries with these."""

    def outside(self, mean: Array, variances: Array) -> float:
        """Return the mean squared norm of the part of such a vector that the basis misses."""
        missed = mean - self.vectors(self.coordinates(mean))
        return float(missed @ missed + max(variances.sum() - self.variances(variances).sum(), 0))


@attrs.frozen(eq=False)
class _Sorted(Eigenbasis):
    order: NDArray[np.intp] | slice
    p: int

    def coordinates(self, vectors: Array) -> Array:
        return vectors[..., self.order]

    def vectors(self, coordinates: Array) -> Array:
        vectors = np.zeros((*coordinates.shape[:-1], self.p))
        vectors[..., self.order] = coordinates
        return vectors

    def variances(self, of_features: Array) -> Array:
        return self.coordinates(of_features)


@attrs.frozen(eq=False)
class _Rotated(Eigenbasis):
    V: Array

    def coordinates(self, vectors: Array) -> Array:
        return vectors @ self.V

    def vectors(self, coordinates: Array) -> Array:
        return coordinates @ self.V.T

    def variances(self, of_features: Array) -> Array:
        return of_features @ self.V**2
