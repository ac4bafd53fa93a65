"""The largest step at which second moments stay bounded."""

from collections.abc import Callable

import numpy as np

from sgsim.checks import Array
from sgsim.moments.modes import AccuracyError
from sgsim.moments.packing import Packing
from sgsim.problem import Design
from sgsim.threads import SMALL_PRODUCT, one_blas_thread

_MOST_ITERATIONS = 4000


def largest_stable_step(
    design: Design, batch_factor: float, *, discrete: bool = True, momentum: float = 0.0
) -> float:
    """Return the step below which second moments stay bounded; inf if there is no limit.

    That is for SGD with heavy-ball `momentum` γ, or if not `discrete` for stochastic gradient flow.
    It is the ε at which (1 - γ)(s_a + s_b) ∘ (·) - ε𝒢 stops being positive. 𝒢 is the batch noise,
    q [Aᵀ diag(diag(A (·) Aᵀ)) A/n - S(·)S], plus the elementwise overshoot of a step.
    """
    s = design.spectrum.eigenvalues
    if batch_factor == 0:
        return float(2 * (1 + momentum) / s[0]) if discrete else np.inf
    packing = Packing(design.spectrum)
    scale = packing.elementwise(s[:, None] + s) ** -0.5
    products = packing.elementwise(np.outer(s, s))
    # From the stationary covariance of two second-order recursions that share their noise.
    overshoot = (1 - momentum) ** 2 * products - momentum * packing.elementwise(s[:, None] - s) ** 2
    diagonal = (discrete * overshoot / (1 - momentum**2) - batch_factor * products) * scale**2

    def apply(vector: Array) -> Array:
        scaled = (scale * vector)[None]
        forms = sum(packing.row_forms(band, scaled[:, band.entries]) for band in packing.bands)
        gram = packing.weighted_grams(np.asarray(batch_factor / packing.n * forms))[0]
        product: Array = diagonal * vector + scale * gram
        return product

    # The top eigenvector is a positive matrix, so it overlaps this start.
    rounding = 1e-13 * batch_factor * s[0]
    with one_blas_thread(design.n * design.rank**2 < SMALL_PRODUCT):
        top = _top_eigenvalue(apply, packing.pack(np.diag(np.sqrt(s))), rounding)
    return (1 - momentum) / top if top > rounding else np.inf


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
        if count % (1 + count // 10) == 0 or length <= rounding:
            values, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(lengths[1:], -1))
            if length * abs(vectors[-1, -1]) <= 1e-9 * values[-1] + rounding:
                return float(values[-1])
        lengths.append(length)
        previous, vector = vector, product / length
    raise AccuracyError("The largest stable step did not converge; rescale X")
