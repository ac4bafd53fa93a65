"""How far in time an estimator gets in a given number of steps."""

from collections.abc import Callable

import numpy as np

from sgsim.checks import Array

#: The steps that a run may take on a grid that the user did not choose.
CHEAP_STEPS = 100_000
#: On a population, the random numbers that it may draw there: a few seconds' worth.
CHEAP_DRAWS = 200_000_000
# The latest time is sought down to this share of the last. Each round cuts the logarithm of the
# bracket into pieces and keeps one, which in the end leaves twelve digits.
_EARLIEST, _ROUNDS, _PIECES = 1e-60, 8, 64
# A count that so many doublings of the time do not reach is never reached.
_DOUBLINGS, _HALVINGS = 200, 100


def latest_time(steps: Callable[[Array], Array], most: float, until: float) -> float:
    """Return the latest time, up to `until`, at which `steps` is not above `most`."""
    if not steps(np.array([until]))[0] > most:
        return until
    low, high = until * _EARLIEST, until
    for _ in range(_ROUNDS):
        times = np.geomspace(low, high, _PIECES + 1)
        first = max(int(np.argmax(steps(times) > most)), 1)
        low, high = times[first - 1 : first + 1]
    return float(low)


def time_of(steps: Callable[[Array], Array], counts: Array, step: float) -> Array:
    """Return times at which `steps` is `counts`: kε if that fits, or if `steps` is not known."""
    times = np.array(counts * step).ravel()
    wanted = counts.ravel()
    is_open = np.isfinite(wanted) & (wanted > 0)
    ordered, places = np.unique(wanted[is_open], return_inverse=True)
    if len(ordered) and (np.abs(steps(ordered * step) - ordered) > 0).any():
        begin, end = (_first_time(steps, count, step) for count in (ordered, ordered + 1))
        times[is_open] = np.where(np.isinf(end), begin, (begin + end) / 2)[places]
    return times.reshape(counts.shape)


def _first_time(steps: Callable[[Array], Array], counts: Array, step: float) -> Array:
    """Return when `steps` first reaches each of the ascending `counts`; inf if it never does."""
    low, high = np.zeros_like(counts), counts * step
    for _ in range(_DOUBLINGS):
        if not (is_short := steps(high) < counts).any():
            break
        high = np.maximum.accumulate(np.where(is_short, 2 * high, high))
    never = is_short.copy()
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        order = np.argsort(middle)
        is_short[order] = steps(middle[order]) < counts[order]
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    return np.where(never, np.inf, high)
