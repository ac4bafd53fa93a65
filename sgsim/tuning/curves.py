"""Where an error curve first meets a target.

These curves are sums of exponentials. So they are smooth in log time, though not monotone, and a
log grid shows every dip. A step past 1/L makes some terms alternate in sign, so even and odd step
counts are two separate smooth curves.
"""

import numpy as np

from sgsim.checks import Array
from sgsim.minimum import ZOOM_POINTS, Curve

_POINTS_PER_DECADE = 40


def log_grid(start: float, stop: float) -> Array:
    """Return points from `start` to `stop`, close enough to show every dip."""
    return np.geomspace(start, stop, int(_POINTS_PER_DECADE * np.log10(stop / start)) + 2)


def step_counts(last: float, include: float) -> Array:
    """Return a row of even counts and a row of odd ones, from 0 to `last` on a log grid."""
    pairs = np.unique(np.floor(np.append(log_grid(1, max(last / 2, 2)), [0, include / 2])))
    return np.array([np.append(0, 2 * pairs + 2), np.append(0, 2 * pairs + 1)])


def first_count(error: Curve, counts: Array, target: float) -> float:
    """Return the least whole number of steps at which `error` is at most `target`, or inf."""
    return min(_first_in_row(error, row, target) for row in counts)


def _first_in_row(error: Curve, counts: Array, target: float) -> float:
    excess = error(counts) - target
    met = np.flatnonzero(excess <= 0)
    end = int(met[0]) if len(met) else len(counts)
    # A dip may reach the target between grid points, but by less than its sides rise.
    before, middle, after = excess[:-2], excess[1:-1], excess[2:]
    dips = (middle < before) & (middle <= after) & (2 * middle < np.maximum(before, after))
    brackets = [counts[[i, i + 2]] for i in np.flatnonzero(dips[: max(end - 1, 0)])]
    if 0 < end < len(counts):
        brackets.append(counts[[end - 1, end]])
    for low, high in brackets:
        finer = np.unique(high - 2 * np.floor(np.linspace(0, (high - low) / 2, ZOOM_POINTS)))
        is_new = np.setdiff1d(finer, counts).size
        if is_new and (found := _first_in_row(error, finer, target)) < np.inf:
            return found
    return float(counts[end]) if len(met) else np.inf


def crossing(counts: Array, errors: Array, target: float) -> tuple[float, float]:
    """Estimate `first_count` from the grid alone, for errors that start above the target.

    The second value is the count before it was rounded up, which tells equal counts apart.
    """
    found = [(np.inf, np.inf)]
    for row, values in zip(counts, errors, strict=True):
        if at := int(np.argmax(values <= target)):
            spare = (target - values[at]) / (values[at - 1] - values[at]) * (row[at] - row[at - 1])
            found.append((row[at] - 2 * (spare // 2), row[at] - spare))
    return min(found)
