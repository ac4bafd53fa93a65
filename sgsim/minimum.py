"""Where a smooth error curve is least."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from sgsim.checks import Array

Curve: TypeAlias = Callable[[Array], Array]

#: Values this close to the least count as equal to it, so that rounding does not pick the time.
TIE = 1e-12
#: Below this share of the initial error a fit counts as exact: what is left is mostly rounding.
EXACT_FIT = 1e-10
ZOOM_POINTS = 33


def least(error: Curve, times: Array) -> tuple[float, float]:
    """Return the time and the value of the least error: at 0, at inf, or within the log grid."""
    times = np.concatenate([[0], times, [np.inf]])
    values = error(times)
    for end in (0, -1):
        if values[end] <= values.min() * (1 + TIE):
            return float(times[end]), float(values[end])
    for _ in range(3):
        best = int(values.argmin())
        around = times[max(best - 1, 0) : best + 2]
        if np.isinf(around[-1]):
            break
        times = np.unique(np.append(np.linspace(around[0], around[-1], ZOOM_POINTS), times[best]))
        values = error(times)
    return float(times[values.argmin()]), float(values.min())
