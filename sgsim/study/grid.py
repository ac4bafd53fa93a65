"""A study's grid of times, steps or epochs."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.checks import Array
from sgsim.problem import Problem

POINTS = 200
_MOST_STRETCH = 1e10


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
    start, stop = 0.01 / float(eigenvalues[0]), 100 / float(eigenvalues[-1])
    noise = design.p * design.noise_variance / design.training_rows
    best = design.signal.strength / noise if noise else 0.0
    if best > stop:
        return start, min(10 * best, _MOST_STRETCH * stop)
    if 0 < best < start:
        return max(best / 10, start / _MOST_STRETCH), stop
    return start, stop
