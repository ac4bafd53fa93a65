"""A study's time grid."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.checks import Array
from sgsim.problem import Design, Prior
from sgsim.study.cells import Cell

POINTS = 200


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
            stop = cell.estimator.on(cell.design).reach("path", stop)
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
