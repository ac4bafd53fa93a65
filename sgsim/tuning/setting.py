"""The step sizes that a search may try, and what it finds."""

import attrs
import numpy as np

# With f the fraction of the largest stable step, the steps lie on a lattice in log(f/(1 - f)),
# which resolves both tiny f and f near 1.
_SPACING = 1 / 128
HIGHEST, LOWEST = 588, -3840  # f = 0.99 and 1e-13
# Past both of those, but short of 0 and 1, whose odds have no logarithm.
_OFF_THE_ENDS = 1e-15
#: A smaller saving than this share of the steps is not worth another solve.
GAIN = 0.01


@attrs.frozen
class Setting:
    """The best step size, its number of steps and its error; NaN if no step size will do."""

    max_step_size: float
    step_size: float = np.nan
    steps: float = np.nan
    error: float = np.nan


def step_at(place: int, limit: float) -> float:
    """Return the step at a place. With four digits, the printed step is the one that was solved."""
    return float(f"{limit / (1 + np.exp(-place * _SPACING)):.4g}")


def place_of(fraction: float) -> int:
    """Return the place that is nearest to this fraction of the limit."""
    inside = np.clip(fraction, _OFF_THE_ENDS, 1 - _OFF_THE_ENDS)
    odds = inside / (1 - inside)
    return int(np.clip(round(np.log(odds) / _SPACING), LOWEST, HIGHEST))
