"""The top eigenvalue of a symmetric map."""

from collections.abc import Callable

import numpy as np

from sgsim.checks import Array
from sgsim.moments.modes import AccuracyError

_MOST_ITERATIONS = 4000


def top_eigenvalue(
    apply: Callable[[Array], Array],
    start: Array,
    rounding: float,
    inner: Callable[[Array], Array] = np.asarray,
) -> float:
    """Return the top eigenvalue of x ↦ apply(inner(x)). Both are symmetric, and `inner` positive.

    This is Lanczos, in NumPy: ARPACK would keep twenty vectors, and wake SciPy's own BLAS threads.
    """
    product, image = start, inner(start)
    length = float(np.sqrt(np.vdot(product, image)))
    vector = np.zeros_like(start)
    diagonal: list[float] = []
    lengths: list[float] = []
    for count in range(1, _MOST_ITERATIONS):
        previous, vector, image = vector, product / length, image / length
        product = apply(image) - length * previous
        diagonal.append(float(np.vdot(product, image)))
        product -= diagonal[-1] * vector
        image = inner(product)
        length = max(float(np.vdot(product, image)), 0) ** 0.5
        if count % (1 + count // 10) == 0 or length <= rounding:
            values, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(lengths, -1))
            if length * abs(vectors[-1, -1]) <= 1e-9 * values[-1] + rounding:
                return float(values[-1])
        lengths.append(length)
    raise AccuracyError("The largest stable step did not converge; rescale X")
