"""The thin SVD of X, which every estimator shares."""

from functools import cached_property

import attrs
import numpy as np
from numpy.typing import NDArray

from sgsim.alignment import padded
from sgsim.checks import Array, LimitError, frozen
from sgsim.problem.directions import Directions
from sgsim.threads import SMALL_PRODUCT, one_blas_thread

EPSILON = float(np.finfo(np.float64).eps)
# Going through XᵀX pays from this many rows for each column, and from this many multiply-adds.
_TALL, _LEAST_WORK = 1.5, 1e5
# Its eigenvalues' least ratio for one pass and for two, and the least that is safe from underflow.
_ONE_PASS, _TWO_PASSES, _LEAST_SQUARE = 1e-3, 1e-12, 1e-200
# From this many columns for each row, leaving V as a product adds at most a tenth to each use.
_VERY_WIDE = 10
# Shorter rows would grow too much by padding, and more numbers than this would not stay in cache.
_LEAST_PADDED_RANK, _MOST_PADDED = 12, 2_000_000


@attrs.frozen(eq=False, repr=False)
class Spectrum:
    """X = √n U diag(√s) Vᵀ, cut to the rank r.

    Attributes
    ----------
    eigenvalues : (r,) array
        s, the nonzero eigenvalues of XᵀX/n, descending.
    U : (n, r) array
    V : (p, r) array

    Examples
    --------
    >>> import sgsim
    >>> sgsim.Design([[2.0, 0, 0], [0, 1, 0]]).spectrum
    Spectrum(rank=2, eigenvalues from 2 to 0.5)
    """

    eigenvalues: Array = attrs.field(converter=frozen)
    U: Array = attrs.field(converter=frozen)
    #: V, for products with it.
    directions: Directions

    @property
    def V(self) -> Array:
        return self.directions.matrix

    @cached_property
    def rows(self) -> Array:
        """A = XV, the rows of X in the basis V, of shape (n, r)."""
        return frozen(np.ascontiguousarray(self.U * self._singular_values))

    @cached_property
    def padded_rows(self) -> Array:
        """`rows` for the sampler, followed by columns of zeros where that makes it quicker."""
        pays = self.U.shape[1] >= _LEAST_PADDED_RANK and self.U.size <= _MOST_PADDED
        return padded(self.rows) if pays else self.rows

    @cached_property
    def row_products(self) -> Array:
        """XXᵀ for the sampler, followed by columns of zeros."""
        with one_blas_thread(len(self.U) * self.U.size < SMALL_PRODUCT):
            return padded(self.rows @ self.rows.T)

    @cached_property
    def feedback(self) -> float:
        """K = maxᵢ xᵢᵀΣ̂xᵢ. Batch noise of strength c breeds variance at a rate of at most cK."""
        return float(np.einsum("ia,ia,a->i", self.rows, self.rows, self.eigenvalues).max())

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
        return fit + self.least_squares(y - self.directions.from_basis(fit) @ X.T)

    def __repr__(self) -> str:
        s = self.eigenvalues
        return f"Spectrum(rank={len(s)}, eigenvalues from {s[0]:.4g} to {s[-1]:.4g})"


def check_size(name: str, size: float) -> None:
    """Refuse data whose eighth powers, which the solver meets, float64 cannot hold."""
    if not 1e-30 < size < 1e30:
        raise LimitError(
            f"{name} has values of size {size:.1e}, outside the limits of 1e-30 to 1e30; "
            f"rescale {name}"
        )


def decompose(X: Array, offset: Array | None, rounding: Array) -> Spectrum:
    """Return the spectrum of X, from whose rows `offset` was subtracted if X is centred.

    `rounding` is the size of the error in each column's values, where that is beyond float64's.
    """
    n = len(X)
    U, singular_values, V = _svd(X)
    check_size("X", singular_values[0] / np.sqrt(n))
    keep = _significant(singular_values, V, n, offset, rounding)
    if not keep.any():
        raise ValueError("X does not vary beyond rounding error, so there is nothing to fit")
    if not keep.all():
        singular_values, U, V = singular_values[keep], U[:, keep], Directions(V.matrix[:, keep])
    if V.mixing is None or X.shape[1] < _VERY_WIDE * n:
        with one_blas_thread(X.size * len(singular_values) < SMALL_PRODUCT):
            V = Directions(V.matrix)
    return Spectrum(singular_values**2 / n, np.ascontiguousarray(U), V)


def rank_at_equal_sizes(X: Array, offset: Array | None, rounding: Array) -> int:
    """Return the rank that X would have if its columns were scaled to one size."""
    sizes = np.abs(X).max(axis=0)
    sizes[sizes == 0] = 1
    _, singular_values, V = _svd(X / sizes)
    offset = None if offset is None else offset / sizes
    return int(_significant(singular_values, V, len(X), offset, rounding / sizes).sum())


def _significant(
    singular_values: Array, V: Directions, n: int, offset: Array | None, rounding: Array
) -> NDArray[np.bool_]:
    """Return which singular values stand above rounding error."""
    p = V.shape[0]
    keep: NDArray[np.bool_] = singular_values > EPSILON * max(n, p) * singular_values[0]
    if offset is not None:
        # Centring leaves rounding error of the size of the uncentred values, and uses up a row.
        keep &= singular_values > EPSILON * np.sqrt(n) * (np.abs(offset) @ np.abs(V.matrix))
        keep[n - 1 :] = False
    if rounding.any():
        # Independent errors of size e in an n×p matrix have singular values up to e(√n + √p).
        keep &= singular_values > (np.sqrt(n) + np.sqrt(p)) * np.sqrt(rounding**2 @ V.matrix**2)
    return keep


def _svd(X: Array) -> tuple[Array, Array, Directions]:
    n, p = X.shape
    with one_blas_thread(n * p * min(n, p) < SMALL_PRODUCT):
        left, singular_values, right = _tall_svd(X if n >= p else X.T)
        if n >= p:
            return left.matrix, singular_values, Directions(right)
        return right, singular_values, left


def _tall_svd(X: Array) -> tuple[Directions, Array, Array]:
    """Return U, σ and V, with X = U diag(σ) Vᵀ, for X with at least as many rows as columns.

    XᵀX is several times quicker to decompose, but squares the condition number. Where that costs
    three digits at most it is used as it is. Up to twelve, it makes columns that are nearly
    orthonormal, and a second pass on those is as accurate as LAPACK's SVD.
    """
    n, p = X.shape
    if n >= _TALL * p and n * p * p > _LEAST_WORK:
        with np.errstate(over="ignore", invalid="ignore"):
            gram = X.T @ X
        squares, V = np.linalg.eigh(np.where(np.isfinite(gram), gram, 0))
        if squares[0] > max(_TWO_PASSES * squares[-1], _LEAST_SQUARE):
            values, V = np.sqrt(squares[::-1]), V[:, ::-1]
            if squares[0] > _ONE_PASS * squares[-1]:
                return Directions(X, V / values), values, V
            U = X @ (V / values)
            factor = np.linalg.cholesky(U.T @ U, upper=True)
            left, values, right = np.linalg.svd(factor * values)
            return Directions(U @ np.linalg.solve(factor, left)), values, V @ right.T
    U, values, right = np.linalg.svd(X, full_matrices=False)
    return Directions(U), values, right.T
