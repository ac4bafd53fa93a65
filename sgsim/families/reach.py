"""How far in time an estimator gets in a given number of steps."""

from collections.abc import Callable

import numpy as np

from sgsim.checks import Array

#: The steps that a run may take on a grid that the user did not choose.
CHEAP_STEPS = 100_000


def latest_time(steps: Callable[[Array], Array], most: float, until: float) -> float:
    """Return the latest time, up to `until`, at which `steps` is not above `most`."""
    if not steps(np.array([until]))[0] > most:
        return until
    low, high = until * 1e-60, until
    for _ in range(8):  # each round divides the bracket by 64
        times = np.geomspace(low, high, 65)
        first = max(int(np.argmax(steps(times) > most)), 1)
        low, high = times[first - 1 : first + 1]
    return float(low)
