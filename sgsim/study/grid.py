"""A study's time grid."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.checks import Array
from sgsim.families import Estimator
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
    stop = max(100 / cell.design.spectrum.eigenvalues[-1] for cell in cells)
    for cell in cells:
        if cell.sampled:
            stop = _affordable(cell.estimator.on(cell.design), stop)
    return np.geomspace(min(start, stop / 100), stop, POINTS)


def _affordable(estimator: Estimator, stop: float) -> float:
    """Return the latest time, up to `stop`, that a run reaches in `_SAMPLED_STEPS` steps."""
    if not estimator.sampling_steps(np.array([stop]))[0] > _SAMPLED_STEPS:
        return stop
    low, high = stop * 1e-60, stop
    for _ in range(5):
        times = np.geomspace(low, high, 65)
        first = max(int(np.argmax(estimator.sampling_steps(times) > _SAMPLED_STEPS)), 1)
        low, high = times[first - 1 : first + 1]
    return float(low)
