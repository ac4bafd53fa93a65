"""Setting a method that takes whole steps against a curve in continuous time."""

import numpy as np
from numpy.typing import NDArray

from sgsim.checks import Array
from sgsim.plot.series import Series

# A curve is read between its points only if they are at most this far apart, in log time.
_WIDEST_GAP = 0.3
# The time that a step takes must be known to this share, to move a point to the end of its step.
_PACE_ACCURACY = 1e-3


def ends_of_steps(one: Series) -> tuple[NDArray[np.intp], Array, Array]:
    """Return the positions to draw, the times really reached there, and how far off those may be.

    At time t a method has taken the nearest whole number of steps. Set against a flow at t itself,
    that rounding makes a sawtooth. So each count of steps is drawn once, at its own time.
    """
    times = one["time"]
    every, exact = np.arange(len(times)), np.zeros_like(times)
    if one.grid != "time" or "steps" not in one.data or not _is_dense(times):
        return every, times, exact
    steps = one["steps"]
    if not (taken := steps > 0).any() or np.ptp(times[taken] / steps[taken]) < 1e-12 * times[0]:
        return every, times, exact
    # Each point confines the time that a step takes. Under a schedule there is no one such time.
    shortest = (times / (steps + 0.5))[taken].max()
    longest = (times / (steps - 0.5))[taken].min()
    if abs(longest / shortest - 1) > _PACE_ACCURACY:
        return every, times, times / np.maximum(2 * steps, 1)
    ends = steps * (shortest + longest) / 2
    nearest_first = np.argsort(np.abs(ends - times))
    kept = nearest_first[np.unique(steps[nearest_first], return_index=True)[1]]
    kept = kept[taken[kept]]
    return kept, ends[kept], exact[kept]


def is_blurred(
    times: Array, slack: Array, curve: Array, allowed: Array | float
) -> NDArray[np.bool_]:
    """Return the opening points, at which `curve` changes by more than `allowed` within `slack`."""
    if not slack.any():
        return np.zeros(len(times), dtype=bool)
    too_fast = np.abs(np.gradient(curve, times)) * slack > allowed
    last = int(np.flatnonzero(too_fast).max(initial=-1))
    return np.arange(len(times)) <= last


def _is_dense(times: Array) -> bool:
    return len(times) > 2 and bool(np.diff(np.log(times)).max() <= _WIDEST_GAP)


def read(known: Array, values: Array, times: Array) -> Array:
    """Return a smooth curve at `times`, by a parabola in log time about the nearest `known` one.

    It is NaN where that is too far away.
    """
    usable = np.flatnonzero((known > 0) & np.isfinite(known))
    known, first = np.unique(known[usable], return_index=True)
    values, x = values[usable][first], np.log(known)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        nearest = np.abs(x[:, None] - np.log(times)).argmin(axis=0)
        shift = np.log(times) - x[nearest]
        found = np.where(np.abs(shift) < 1e-12, values[nearest], np.nan)
        if len(x) < 3:
            return found
        slope = np.gradient(values, x, edge_order=2)
        bend = np.gradient(slope, x)
        between = values[nearest] + shift * slope[nearest] + shift**2 / 2 * bend[nearest]
    is_near = np.maximum(np.gradient(x)[nearest], 2 * np.abs(shift)) <= _WIDEST_GAP
    return np.where(np.isnan(found) & is_near, between, found)
