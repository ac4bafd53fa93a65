"""The top eigenvalue of a linear map on matrices."""

from collections.abc import Callable

import numpy as np

from sgsim.checks import Array
from sgsim.moments.modes import AccuracyError

_MOST_ITERATIONS = 4000
# The residual, over the eigenvalue, at which Lanczos and ARPACK stop.
_LANCZOS_TOLERANCE, _ARPACK_TOLERANCE = 1e-9, 1e-12
_NOT_CONVERGED = "The largest stable step did not converge; rescale X"


def top_eigenvalue(apply: Callable[[Array], Array], start: Array, rounding: float) -> float:
    """Return the top eigenvalue of the symmetric map `apply`.

    This is Lanczos, in NumPy: ARPACK would keep twenty vectors, and wake SciPy's own BLAS threads.
    """
    product, length, vector = start, float(np.linalg.norm(start)), np.zeros_like(start)
    diagonal: list[float] = []
    lengths: list[float] = []
    for count in range(1, _MOST_ITERATIONS):
        previous, vector = vector, product / length
        product = apply(vector) - length * previous
        diagonal.append(float(np.vdot(product, vector)))
        product -= diagonal[-1] * vector
        length = float(np.linalg.norm(product))
        # A check costs count³, so they are spaced about a tenth of the count apart.
        if count % (1 + count // 10) == 0 or length <= rounding:
            values, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(lengths, -1))
            if length * abs(vectors[-1, -1]) <= _LANCZOS_TOLERANCE * abs(values[-1]) + rounding:
                return float(values[-1])
        lengths.append(length)
    raise AccuracyError(_NOT_CONVERGED)


def perron_eigenvalue(
    gain: Array, apply: Callable[[Array], Array], start: Array, rounding: float
) -> float:
    """Return the top eigenvalue of M ↦ gain ∘ apply(M), for a symmetric map `apply`.

    The whole map must keep matrices positive. Its top eigenvalue is then real, and has a positive
    eigenvector, which overlaps any positive diagonal `start`.
    """
    if (gain > 0).all():
        root = np.sqrt(gain)  # sharing the gain between both sides makes the map symmetric
        return top_eigenvalue(lambda M: root * apply(root * M), start / root, rounding)

    # Two directions can ring out of phase, which gives their pair a negative gain.
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

    # Slow directions have a huge gain, so the matrix is scaled to keep its entries comparable.
    scale = np.outer(np.diag(gain), np.diag(gain)) ** 0.25

    def product(entries: Array) -> Array:
        M = scale * entries.reshape(gain.shape)
        return np.ravel(gain / scale * apply((M + M.T) / 2))

    operator = LinearOperator((gain.size, gain.size), product, dtype=float)
    try:
        values = eigs(operator, 1, which="LR", v0=np.ravel(start / scale), tol=_ARPACK_TOLERANCE)[0]
    except ArpackError as error:
        raise AccuracyError(_NOT_CONVERGED) from error
    return float(values[0].real)
