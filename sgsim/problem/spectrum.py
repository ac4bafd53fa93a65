"""The thin SVD of X, which every estimator shares."""

from functools import cached_property

import attrs
import numpy as np

from sgsim.checks import Array, frozen

EPSILON = float(np.finfo(np.float64).eps)
# Squares of eigenvalues, and of their reciprocals, must stay within float64.
_EIGENVALUE_RANGE = 1e100


@attrs.frozen(eq=False, repr=False)
class Spectrum:
    """X = √n U diag(√s) Vᵀ, cut to the rank r.

    Attributes
    ----------
    eigenvalues : (r,) array
        s, the nonzero eigenvalues of XᵀX/n, descending.
    U : (n, r) array
    V : (p, r) array
    """

    eigenvalues: Array = attrs.field(converter=frozen)
    U: Array = attrs.field(converter=frozen)
    V: Array = attrs.field(converter=frozen)

    @cached_property
    def rows(self) -> Array:
        """A = XV, the rows of X in the basis V, of shape (n, r)."""
        return frozen(np.ascontiguousarray(self.U * self._singular_values))

    @property
    def _singular_values(self) -> Array:
        return np.sqrt(len(self.U) * self.eigenvalues)

    def least_squares(self, y: Array) -> Array:
        """Return b, the minimum-norm least squares fit to `y`, in the basis V."""
        return (y @ self.U) / self._singular_values

    def refined_least_squares(self, X: Array, y: Array) -> Array:
        """Return `least_squares(y)` after one step of iterative refinement.

        The residual comes from X itself, so the step removes the SVD's own rounding error.
        """
        fit = self.least_squares(y)
        return fit + self.least_squares(y - (fit @ self.V.T) @ X.T)

    def __repr__(self) -> str:
        s = self.eigenvalues
        return f"Spectrum(rank={len(s)}, eigenvalues from {s[0]:.4g} to {s[-1]:.4g})"


def decompose(X: Array, offset: Array | None = None) -> Spectrum:
    """Return the spectrum of X, from whose rows `offset` was subtracted if X is centred."""
    n, p = X.shape
    if n >= p:
        U, singular_values, Vt = np.linalg.svd(X, full_matrices=False)
        V = Vt.T
    else:  # LAPACK is faster on tall matrices.
        V, singular_values, Ut = np.linalg.svd(X.T, full_matrices=False)
        U = Ut.T
    largest = singular_values[0] / np.sqrt(n)
    if not _EIGENVALUE_RANGE**-0.5 < largest < _EIGENVALUE_RANGE**0.5:
        raise ValueError(
            f"X has values of size {largest:.1e}, whose powers float64 cannot hold; rescale X"
        )
    keep = singular_values > EPSILON * max(n, p) * singular_values[0]
    if offset is not None:
        # Centring leaves rounding error of the size of the uncentred values, and uses up a row.
        keep &= singular_values > EPSILON * np.sqrt(n) * (np.abs(offset) @ np.abs(V))
        keep[n - 1 :] = False
    if not keep.any():
        raise ValueError("X does not vary beyond rounding error, so there is nothing to fit")
    return Spectrum(singular_values[keep] ** 2 / n, U.compress(keep, 1), V.compress(keep, 1))
