"""Telling when a few runs carry a simulated mean, so that it has no error bar.

At large stable steps the squared error is a product of random factors. Its own variance is then
infinite, and both the sample mean and its standard error are usually far too low.
"""

import numpy as np
from numpy.typing import NDArray

from sgsim.checks import Array

_SHARE_OF_RUNS, _MOST_KEPT = 0.15, 150
# A tail that falls as x^(-1/γ) has a variance only while γ is below 0.5. Hill's estimate runs low
# where many directions dilute the tail, and high where there is one, so the line moves with the
# rank. Both numbers were set against SGD's exact risk.
_HEAVY, _MORE_AT_RANK_ONE = 0.46, 0.06


class Tail:
    """The largest of the runs' squared errors at each time, gathered block by block."""

    def __init__(self, runs: int, times: int, rank: int) -> None:
        self._count = int(np.clip(round(_SHARE_OF_RUNS * runs), 1, _MOST_KEPT))
        self._largest = np.empty((0, 2, times))
        self._line = _HEAVY + _MORE_AT_RANK_ONE / rank

    def add(self, squared_errors: Array, sizes: Array | float = 1.0) -> None:
        """Take in samples of shape (runs, times), and the size of each run's problem.

        A large draw of β₀ gives a large error too, which is no fault of the algorithm. So a tail
        is heavy only if it is also heavy relative to `sizes`.
        """
        both = np.stack([squared_errors, squared_errors / sizes], axis=1)
        ordered = np.sort(np.concatenate([self._largest, both]), axis=0)
        self._largest = ordered[-self._count - 1 :].copy()

    @property
    def is_heavy(self) -> NDArray[np.bool_]:
        """Whether, at each time, Hill's estimate of γ says that the variance is infinite."""
        with np.errstate(all="ignore"):
            hill = np.log(self._largest[1:] / self._largest[0]).mean(axis=0)
        return np.asarray(hill.min(axis=0) >= self._line)
