"""A study's grid of times, steps or epochs."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.checks import Array
from sgsim.problem import Problem

POINTS = 200
# The grid starts before the fastest direction has moved, and ends after the slowest has settled.
_FIRST, _LAST = 0.01, 100
# It goes this factor past ridge's best time, but is stretched for that by at most the second.
_PAST_BEST, _MOST_STRETCH = 10, 1e10


def given_grid(**grids: ArrayLike | None) -> tuple[str, Array | None]:
    """Return the unit and the distinct points of `times`, `steps` or `epochs`, if one is given."""
    given = {name: values for name, values in grids.items() if values is not None}
    if len(given) > 1:
        raise ValueError(f"Give one of times, steps and epochs, not {' and '.join(given)} together")
    if not given:
        return "time", None
    name, values = given.popitem()
    return "time" if name == "times" else name, given_times(values, name)


def given_times(times: ArrayLike, name: str = "times") -> Array:
    """Return the distinct times, or the steps or epochs that stand for them, ascending."""
    points = checks.steps(name, times) if name == "steps" else checks.times(name, times)
    if points.ndim > 1 or not points.size:
        one = "time" if name == "times" else "count"
        raise ValueError(f"{name} must be a list of at least one {one}, not shape {points.shape}")
    return np.unique(points)


def default_times(designs: Iterable[Problem]) -> Array:
    """Return log-spaced times that serve every design, whatever the estimators are."""
    starts, stops = zip(*map(_span, designs), strict=True)
    return np.geomspace(min(starts), max(stops), POINTS)


def _span(design: Problem) -> tuple[float, float]:
    """Return 0.01/L and 100/μ, but go past ridge's best if the signal or the noise is tiny.

    The other estimators are best near the same time, and their bests come from the grid.
    """
    eigenvalues = design.eigenvalues
    start, stop = _FIRST / float(eigenvalues[0]), _LAST / float(eigenvalues[-1])
    noise = design.p * design.noise_variance / design.training_rows
    best = design.signal.strength / noise if noise else 0.0
    if best > stop:
        return start, min(_PAST_BEST * best, _MOST_STRETCH * stop)
    if 0 < best < start:
        return max(best / _PAST_BEST, start / _MOST_STRETCH), stop
    return start, stop
