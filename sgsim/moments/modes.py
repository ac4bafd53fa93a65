"""The few modes of 𝒦 that carry a whole curve: e^(-u𝒦) W ≈ Σ_j ⟨w_j, W⟩ e^(-θ_j u) w_j."""

from functools import cache
from typing import Any

import attrs
import numpy as np

from sgsim.checks import Array
from sgsim.moments.basis import Basis
from sgsim.moments.clock import Clock

_CELLS_PER_DECADE = 1.0
_MOST_ROUNDS = 200
_GOLDEN = (np.sqrt(5) - 1) / 2


class AccuracyError(ValueError):
    """The exact solver cannot answer to its stated accuracy in float64."""


@attrs.frozen(eq=False)
class Modes:
    """Ritz pairs of 𝒦: `rates` θ, and the w_j as the columns of `vectors`, in `basis`.

    `shift` is 0 at a stable step, and else a little more than the fastest growth rate.
    """

    basis: Basis
    rates: Array
    vectors: Array
    shift: float


def find_modes(basis: Basis, clock: Clock, slowest: float | None) -> Modes:
    """Grow `basis` until it serves all times. `slowest` is below every θ, or None if unstable.

    The error at all times is an integral of the error in (z + 𝒦)⁻¹W along the edge of stability:
    the imaginary axis for a flow, and the circle |1 + εz| = 1 for steps. So that is where it is
    checked, in cells of log frequency, each until a shift that it has not yet seen adds nothing.
    """
    shift = 0.0 if slowest is not None else _shift(basis)
    while True:
        radius = 1 + clock.step * shift
        top = basis.rates.max() + shift
        fastest = top / max(1 - clock.step * top / (2 * radius), 1e-9)
        low, high = np.log10((slowest or shift / 20) / radius / 3), np.log10(3 * fastest / radius)
        count = int(np.ceil(_CELLS_PER_DECADE * (high - low)))
        pending = list(range(count))[::-1]
        for turn in range(1, _MOST_ROUNDS):
            failed = []
            for cell in pending:
                frequency = 10 ** (low + (cell + turn * _GOLDEN % 1) * (high - low) / count)
                z = shift + radius * 1j * frequency / (1 - 0.5j * clock.step * frequency)
                if basis.improve(complex(z)):
                    failed.append(cell)
            pending = failed
            if slowest is None and (needed := _shift(basis)) > 1.02 * shift:
                shift = needed
                break
            if not pending:
                return Modes(basis, *_eigenpairs(basis.operator, shift), shift)
        else:
            raise AccuracyError(
                "The exact covariance did not converge; use a smaller step_size, or rescale X"
            )


def _shift(basis: Basis) -> float:
    """Return a rate a little past the fastest growth that the basis has shown so far."""
    least = min([basis.rates.min(), *np.linalg.eigvalsh(basis.operator)[:1]])
    return float(max(-1.1 * least, 1e-7 * basis.packing.eigenvalues[0]))


def _eigenpairs(operator: Array, shift: float) -> tuple[Array, Array]:
    rates, vectors = np.linalg.eigh(operator)
    if not len(rates) or rates[0] + shift > 1e-6 * rates[-1]:
        return rates, vectors
    # eigh is accurate only relative to the largest rate. Jacobi's method on the Cholesky factor
    # of a graded matrix gets each rate to its own precision.
    from scipy.linalg.lapack import dgejsv

    try:
        factor = np.linalg.cholesky(operator + shift * np.eye(len(rates)), upper=True)
    except np.linalg.LinAlgError:
        raise AccuracyError(
            "Rounding error swamps the slowest mode of the covariance; use a smaller step_size"
        ) from None
    with _thread_pools().limit(limits=1):  # SciPy's BLAS threads would fight with NumPy's
        _, _, vectors, *_, info = dgejsv(factor, joba=0, jobu=0, jobv=0, jobr=0, jobp=0)
    if info:
        raise AccuracyError("The modes of the covariance did not converge; rescale X")
    return np.sum((factor @ vectors) ** 2, axis=0) - shift, vectors


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
