"""The largest stable step of plain SGD and of stochastic gradient flow, as one eigenvalue."""

from weakref import WeakKeyDictionary

import numpy as np

from sgsim import checks
from sgsim.checks import Array
from sgsim.moments.floats import SUM_ROUNDING
from sgsim.moments.lanczos import top_eigenvalue
from sgsim.moments.limit import find_limit
from sgsim.moments.noise import RowNoise
from sgsim.moments.packing import Packing
from sgsim.moments.projection import Setting
from sgsim.moments.tall import Tall
from sgsim.problem import Design
from sgsim.rules import Batches, Coefficients
from sgsim.threads import SMALL_PRODUCT, one_blas_thread

# A margin that is surely this large is not worth the cost of the exact limit.
_AMPLE = 0.1
# A sweep over steps asks for each limit many times.
_KNOWN: "WeakKeyDictionary[Design, dict[tuple[float, bool], float]]" = WeakKeyDictionary()


def largest_stable_step(
    design: Design, batch_factor: float, *, discrete: bool = True, momentum: float = 0.0
) -> float:
    """Return the step below which second moments stay bounded; inf if there is no limit.

    That is for SGD with heavy-ball `momentum` γ, or if not `discrete` for stochastic gradient flow.
    Without momentum it is the ε at which (s_a + s_b) ∘ (·) - ε𝒢 stops being positive. 𝒢 is the
    batch noise, q [Aᵀ diag(diag(A (·) Aᵀ)) A/n - S(·)S], plus S(·)S, the overshoot of a step.
    """
    batch_factor = checks.nonnegative("batch_factor", batch_factor)
    if checks.momentum("momentum", momentum):
        if not discrete:
            raise ValueError("momentum needs discrete=True: stochastic gradient flow has none")
        return _with_momentum(design, batch_factor, momentum)
    known = _KNOWN.setdefault(design, {})
    if (batch_factor, discrete) not in known:
        known[batch_factor, discrete] = _plain_limit(design, batch_factor, discrete)
    return known[batch_factor, discrete]


def margin(design: Design, setting: Setting) -> float:
    """Return 1 - ε/limit, or a lower bound on it if that is cheaper and not near 0."""
    # The noise's first term is at most q maxᵢ‖xᵢ‖² (s_a + s_b)/2, and s_a s_b at most L times that.
    q, largest = setting.batch_factor, design.eigenvalues[0]
    overshoot = max(1 - q, 0) * largest if setting.discrete else 0.0
    least = 1 - setting.step * (q * design.largest_curvature + overshoot) / 2
    if least >= _AMPLE:
        return float(least)
    return 1 - setting.step / largest_stable_step(design, q, discrete=setting.discrete)


def _plain_limit(design: Design, batch_factor: float, discrete: bool) -> float:
    s = design.spectrum.eigenvalues
    if batch_factor == 0:
        return float(2 / s[0]) if discrete else np.inf
    rounding = SUM_ROUNDING * batch_factor * s[0]
    if tall := Tall.of(design):
        return tall.largest_stable_step(batch_factor, discrete, rounding)
    packing = Packing(design.spectrum)
    scale = packing.elementwise(s[:, None] + s) ** -0.5
    diagonal = (discrete - batch_factor) * packing.elementwise(np.outer(s, s)) * scale**2

    def apply(vector: Array) -> Array:
        scaled = (scale * vector)[None]
        forms = sum(packing.row_forms(band, scaled[:, band.entries]) for band in packing.bands)
        gram = packing.weighted_grams(np.asarray(batch_factor / packing.n * forms))[0]
        product: Array = diagonal * vector + scale * gram
        return product

    # The top eigenvector is a positive matrix, so it overlaps this start.
    with one_blas_thread(design.n * design.rank**2 < SMALL_PRODUCT):
        top = top_eigenvalue(apply, packing.pack(np.diag(np.sqrt(s))), rounding)
    return 1 / top if top > rounding else np.inf


def _with_momentum(design: Design, batch_factor: float, momentum: float) -> float:
    def heavy_ball(step: float) -> Coefficients:
        change = np.array([[[0, momentum], [0, momentum - 1]]])
        return Coefficients(change, np.array([[step, step]]), np.array([[1.0, 0]]))

    noise = RowNoise(design, Batches(1, batch_factor, design.n))
    return find_limit(heavy_ball, noise, design.safe_step)
