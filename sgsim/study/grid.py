"""A study's time grid."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.checks import Array
from sgsim.families import Estimator
from sgsim.problem import Design, Prior
from sgsim.study.cells import Cell

POINTS = 200
_SAMPLED_STEPS = 100_000


def given_times(times: ArrayLike) -> Array:
    """Return the distinct times, ascending."""
    checked = checks.times("times", times)
    if checked.ndim > 1 or not checked.size:
        raise ValueError(f"times must be a list of at least one time, not of shape {checked.shape}")
    return np.unique(checked)


def default_times(cells: Sequence[Cell]) -> Array:
    """Return log-spaced times from 0.01/L to 100/μ, or as far as sampling is cheap."""
    start = min(0.01 / cell.design.spectrum.eigenvalues[0] for cell in cells)
    stop = max(map(_settled, {cell.design for cell in cells}))
    for cell in cells:
        if cell.sampled:
            stop = _affordable(cell.estimator.on(cell.design), stop)
    return np.geomspace(min(start, stop / 100), stop, POINTS)


def _settled(design: Design) -> float:
    """Return 100/μ, or later if there is so little noise that ridge is best after that.

    Otherwise ridge's best on the grid would be far from its best, and flatter all the others.
    """
    stop, beta = 100 / float(design.spectrum.eigenvalues[-1]), design.beta
    strength = beta.strength if isinstance(beta, Prior) else float(beta @ beta)
    noise = design.p * design.noise_variance / design.n
    best = strength / noise if noise else 0.0
    return min(10 * best, 1e10 * stop) if best > stop else stop


def _affordable(estimator: Estimator, stop: float) -> float:
    """Return the latest time, up to `stop`, that a run reaches in `_SAMPLED_STEPS` steps."""
    steps = estimator.sampling_steps(np.array([stop]))[0]
    if np.isnan(steps) and estimator.stochastic:  # it may be a loop that does not say so
        return min(stop, _SAMPLED_STEPS * estimator.design.safe_step)
    if not steps > _SAMPLED_STEPS:
        return stop
    low, high = stop * 1e-60, stop
    for _ in range(5):
        times = np.geomspace(low, high, 65)
        first = max(int(np.argmax(estimator.sampling_steps(times) > _SAMPLED_STEPS)), 1)
        low, high = times[first - 1 : first + 1]
    return float(low)
