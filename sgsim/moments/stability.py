"""The largest step at which second moments stay bounded."""

from collections.abc import Callable

import numpy as np

from sgsim.checks import Array
from sgsim.moments.modes import AccuracyError
from sgsim.moments.packing import Packing

_MOST_ITERATIONS = 2000


def largest_stable_step(packing: Packing, batch_factor: float, *, discrete: bool) -> float:
    """Return the ε at which 𝒦 = d ∘ (·) - ε𝒢 stops being positive, where d_ab = s_a + s_b.

    With 𝒜(M) = Aᵀ diag(diag(A M Aᵀ)) A/n, 𝒢 is q [𝒜 - S(·)S], and for steps also S(·)S.
    """
    s = packing.eigenvalues
    if batch_factor == 0:
        return float(2 / s[0]) if discrete else np.inf
    scale = packing.elementwise(s[:, None] + s) ** -0.5
    diagonal = (discrete - batch_factor) * packing.elementwise(np.outer(s, s)) * scale**2

    def apply(vector: Array) -> Array:
        scaled = (scale * vector)[None]
        forms = sum(packing.row_forms(band, scaled[:, band.entries]) for band in packing.bands)
        gram = packing.weighted_grams(np.asarray(batch_factor / packing.n * forms))[0]
        product: Array = diagonal * vector + scale * gram
        return product

    # The top eigenvector is a positive matrix, so it overlaps this start.
    rounding = 1e-13 * batch_factor * s[0]
    top = _top_eigenvalue(apply, packing.pack(np.diag(np.sqrt(s))), rounding)
    return 1 / top if top > rounding else np.inf


def _top_eigenvalue(apply: Callable[[Array], Array], start: Array, rounding: float) -> float:
    """Lanczos, in NumPy: ARPACK would keep twenty vectors, and wake SciPy's own BLAS threads."""
    previous, vector = np.zeros_like(start), start / np.linalg.norm(start)
    diagonal: list[float] = []
    lengths = [0.0]
    for count in range(1, _MOST_ITERATIONS):
        product = apply(vector) - lengths[-1] * previous
        diagonal.append(float(product @ vector))
        product -= diagonal[-1] * vector
        length = float(np.linalg.norm(product))
        if count < 30 or count % 10 == 0 or length <= rounding:
            values, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(lengths[1:], -1))
            if length * abs(vectors[-1, -1]) <= 1e-9 * values[-1] + rounding:
                return float(values[-1])
        lengths.append(length)
        previous, vector = vector, product / length
    raise AccuracyError("The largest stable step did not converge; rescale X")
