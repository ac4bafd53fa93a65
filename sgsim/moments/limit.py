"""The largest stable step of any constant rule."""

from collections.abc import Callable

from sgsim.moments.floats import TINY
from sgsim.moments.noise import Noise
from sgsim.rules import Coefficients

# The limit is sought within this many doublings of a guess; past them it is 0 or inf.
_DOUBLINGS = 60
# At the mean's own limit the feedback has a pole, so the search stops this far short of it.
_SHORT = 1 - 1e-9
# The limit's relative accuracy.
_TOLERANCE = 1e-11


def is_surely_stable(step: Coefficients, noise: Noise) -> bool:
    """Return True if a cheap bound shows that `step`, repeated, keeps second moments bounded."""
    return _mean_is_stable(step, noise) and noise.most_feedback(step) < 1


def find_limit(step_of: Callable[[float], Coefficients], noise: Noise, guess: float) -> float:
    """Return the step size at which `step_of(size)` stops being stable."""
    from scipy.optimize import brentq

    def slack(size: float) -> float:
        """It is positive where the noise is stable, and nearly linear in the size."""
        return size * (1 / max(noise.feedback(step_of(size)), TINY) - 1)

    for low in (guess / 2**halvings for halvings in range(_DOUBLINGS)):
        if is_surely_stable(step_of(low), noise):
            break
    else:  # the bound is no help if the noise does not shrink with the step
        if not _mean_is_stable(step_of(low), noise) or slack(low) <= 0:
            return 0.0
    high = _limit_of_mean(step_of, noise, low)
    top = min(_SHORT * high, low * 2**_DOUBLINGS)
    if top <= low or noise.most_feedback(step_of(top)) < 1 or slack(top) > 0:
        return high
    return float(brentq(slack, low, top, xtol=TINY, rtol=_TOLERANCE))


def _limit_of_mean(step_of: Callable[[float], Coefficients], noise: Noise, low: float) -> float:
    for _ in range(_DOUBLINGS):
        if not _mean_is_stable(step_of(2 * low), noise):
            break
        low *= 2
    else:
        return float("inf")
    high = 2 * low
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if _mean_is_stable(step_of(middle), noise) else (low, middle)
    return high


def _mean_is_stable(step: Coefficients, noise: Noise) -> bool:
    return bool(step.growth(noise.eigenvalues).max() <= step.NO_GROWTH)
