"""The few modes of 𝒦 that carry a whole curve: e^(-u𝒦) W ≈ Σ_j ⟨w_j, W⟩ e^(-θ_j u) w_j."""

import numpy as np

from sgsim import progress
from sgsim.checks import Array
from sgsim.moments.basis import Basis
from sgsim.moments.clock import Clock
from sgsim.threads import one_blas_thread

TOLERANCE = 1e-7
# Near the limit one slow mode gathers all the variance, and magnifies the basis's errors. So the
# tolerance is at most this share of the margin, down to what rounding error allows.
_OF_MARGIN, _FINEST_TOLERANCE = 1e-5, 1e-10
# Frequencies run this factor past the slowest and the fastest rate. A shift turns the fastest
# growth into the slowest rate, which is then at least a twentieth of the shift.
_PAST_THE_RATES, _SLOWEST_IN_SHIFTS = 3, 20
# A shift is this multiple of the growth seen so far, plus rounding error as a share of L. It is
# renewed, and all decades are checked again, once it is more than 2% too small.
_PAST_THE_GROWTH, _ROUNDING, _RENEWAL = 1.1, 1e-12, 1.02
# A step that overshoots fully has an infinite frequency, which this keeps finite.
_LEAST_DAMPING = 1e-9
# eigh is used as it is while the slowest rate is at least this share of the fastest.
_MILDLY_GRADED = 1e-6
# Within this fraction of the limit, the sign of the slowest rate may be lost in rounding error.
BORDERLINE = 1e-6
_MOST_ROUNDS = 200
# Steps of the golden ratio spread the turns' frequencies evenly over a decade.
_GOLDEN = (np.sqrt(5) - 1) / 2


class AccuracyError(ValueError):
    """The exact solver cannot answer to its stated accuracy in float64.

    Examples
    --------
    >>> import sgsim
    >>> design = sgsim.Design.synthetic(n=50, p=5)
    >>> limit = sgsim.estimators.SGD().on(design).max_step_size
    >>> borderline = sgsim.estimators.SGD(step_size=limit * (1 - 1e-9)).on(design)
    >>> borderline.risk(1e12)
    Traceback (most recent call last):
    sgsim.moments.modes.AccuracyError: ... rounding error decides the variance after ...
    """


def find_modes(basis: Basis, clock: Clock, margin: float, variant: float = 0) -> float:
    """Grow `basis` until it holds the modes that serve all times. `margin` is at most 1 - ε/limit.

    Return the shift: 0 at a stable step, and else a little more than the fastest growth rate.

    The error at all times is an integral of the error in (z + 𝒦)⁻¹W along the edge of stability:
    the imaginary axis for a flow, and the circle |1 + εz| = 1 for steps. So that is where it is
    checked, in each decade of frequency, until a shift that it has not yet seen adds nothing.
    Another `variant` takes other shifts, and so makes other errors.
    """
    tolerance = float(np.clip(_OF_MARGIN * margin, _FINEST_TOLERANCE, TOLERANCE))
    tolerance = max(basis.fineness * tolerance, _FINEST_TOLERANCE)
    # 𝒦 is at least (1 - ε/limit)(s_a + s_b).
    slowest = 2 * margin * basis.packing.eigenvalues[-1]
    shift = 0.0 if margin >= BORDERLINE else _shift(basis)
    decades: list[int] | None = None
    done = 0.0
    for turn in range(1, _MOST_ROUNDS):
        radius, top = 1 + clock.step * shift, basis.rates.max() + shift
        fastest = top / max(1 - clock.step * top / (2 * radius), _LEAST_DAMPING)
        if shift:
            slowest = shift / _SLOWEST_IN_SHIFTS
        low = np.log10(slowest / radius / _PAST_THE_RATES)
        high = np.log10(_PAST_THE_RATES * fastest / radius)
        count = int(np.ceil(high - low))
        failed: dict[int, float] = {}
        if decades is None:
            decades = list(reversed(range(count)))
        for decade in decades:
            progress.report(done)
            place = decade + (turn * _GOLDEN + variant / 3) % 1
            frequency = 10 ** (low + place * (high - low) / count)
            z = shift + radius * 1j * frequency / (1 - 0.5j * clock.step * frequency)
            if excess := basis.improve(complex(z), tolerance):
                failed[decade] = excess
            if shift and (needed := _shift(basis)) > _RENEWAL * shift:
                shift, decades = needed, None
                break
        else:
            if not (decades := list(failed)):
                return shift
            # The work is about even in the digits that the decades have yet to gain.
            digits_left = np.log(np.maximum(list(failed.values()), 1)).sum()
            done = max(done, 1 + digits_left / (count * np.log(tolerance)))
    raise AccuracyError("The exact covariance did not converge; use a smaller step_size")


def _shift(basis: Basis) -> float:
    """Return a rate a little past the fastest growth that the basis has shown so far."""
    least = min([basis.rates.min(), *np.linalg.eigvalsh(basis.operator)[:1]])
    return float(_PAST_THE_GROWTH * max(-least, 0) + _ROUNDING * basis.packing.eigenvalues[0])


def eigenpairs(operator: Array, shift: float, margin: float) -> tuple[Array, Array]:
    """Return the rates of a graded `operator`, each to its own precision, and its modes."""
    rates, vectors = np.linalg.eigh(operator)
    if not len(rates) or (margin > 0 and rates[0] > _MILDLY_GRADED * rates[-1]):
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
    with one_blas_thread():  # SciPy's BLAS threads would fight with NumPy's
        _, _, vectors, *_, info = dgejsv(factor, joba=0, jobu=0, jobv=0, jobr=0, jobp=0)
    if info:
        raise AccuracyError("The modes of the covariance did not converge; rescale X")
    return np.sum((factor @ vectors) ** 2, axis=0) - shift, vectors
