"""Leave-one-out error of a filter, in time that grows only in proportion to the rows.

Each fold has its own scaling, so the usual formula with leverages does not hold. But the rows are
Q F, with orthonormal Q and a small F. Leaving out the row qᵀF leaves the Gram matrix
Fᵀ(I - c qqᵀ)F, where c is n/(n - 1) if the others are centred anew, and else 1. Its factor
(I - γ qqᵀ)F is as small as F, and stands in for the fold's rows.
"""

import numpy as np
from numpy.typing import NDArray

from sgsim import progress
from sgsim.checks import Array
from sgsim.families import Estimator
from sgsim.problem.folds import Folds

# A row nearer than this to full leverage may take a direction with it, which the factor would blur.
_LEAST_SLACK = 1e-4
_NUMBERS_AT_ONCE = 1 << 20


def filtered_errors(unbound: Estimator, folds: Folds, times: Array, out: Array) -> NDArray[np.intp]:
    """Write the errors of the folds that this method serves in `out`, and return the others."""
    design = folds.design
    weight = design.n / (design.n - 1) if design.centred else 1.0
    slack = 1 - weight * np.vecdot(design.spectrum.U, design.spectrum.U)
    served = np.flatnonzero(slack > _LEAST_SLACK)
    size = max(_NUMBERS_AT_ONCE // (design.rank * max(design.p, len(times))), 1)
    for start in progress.track(range(0, len(served), size)):
        rows = served[start : start + size]
        s, shares = _fits(folds, rows, weight, slack[rows])
        with np.errstate(all="ignore"):
            gains = unbound.filter(s.reshape(1, -1), times[:, None])  # type: ignore[attr-defined]
        gains = np.broadcast_to(gains, (len(times), s.size)).reshape(len(times), *s.shape)
        out[rows] = (weight * design.response[rows] - np.vecdot(gains, shares)).T ** 2
    return np.flatnonzero(slack <= _LEAST_SLACK)


def _fits(folds: Folds, rows: NDArray[np.intp], weight: float, slack: Array) -> tuple[Array, Array]:
    """Return each fold's eigenvalues, and each direction's part of its least squares prediction."""
    design, spectrum = folds.design, folds.design.spectrum
    q, others = spectrum.U[rows], design.n - 1
    whole = (spectrum.V * np.sqrt(design.n * spectrum.eigenvalues)).T
    gamma = weight / (1 + np.sqrt(slack))
    factors = whole - gamma[:, None, None] * q[:, :, None] * design.X[rows, None, :]
    # The same rows' inner products with y are Fᵀ(Qᵀy - c q yᵢ). Undo the factor's I - γ qqᵀ.
    responses = design.response @ spectrum.U - weight * q * design.response[rows, None]
    responses += q * (gamma / np.sqrt(slack) * np.vecdot(q, responses))[:, None]
    left_out = weight * design.X[rows]
    if folds.is_scaled:
        scales = np.sqrt(np.einsum("iaj,iaj->ij", factors, factors) / others)
        scales[:, ~design.X.any(axis=0)] = 1
        factors, left_out = factors / scales[:, None], left_out / scales
    left, values, right = np.linalg.svd(factors, full_matrices=False)
    fits = np.einsum("iab,ia->ib", left, responses) / values
    return values**2 / others, fits * np.vecdot(right, left_out[:, None])
