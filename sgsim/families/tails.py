"""Telling when a few runs carry a simulated mean, so that it has no error bar.

At large stable steps the squared error is a product of random factors. Its own variance is then
infinite, and both the sample mean and its standard error are usually far too low.
"""

import numpy as np
from numpy.typing import NDArray

from sgsim.checks import Array

_SHARE_OF_RUNS, _MOST_KEPT = 0.15, 150
# A tail that falls as x^(-1/γ) has a variance only while γ is below 0.5. Hill's estimate runs low
# where many directions dilute the tail, and high where there is one, so a line is a + b/rank.
# The gap between two runs on one response has few directions, and so a higher line. These numbers
# were set against SGD's exact risk.
_LINE_FOR_ERRORS, _LINE_FOR_GAPS = (0.46, 0.06), (0.76, 0.25)
# Runs that converge spread out on a log scale, which is harmless once they are small. So the gaps'
# line rises with each decade by which their largest falls short of moving the mean by an error bar.
_RISE_PER_DECADE, _DECADES_THAT_MATTER = 0.04, 9


class Tail:
    """The largest of the runs' squared errors at each time, gathered block by block.

    With `of_gaps` they are squared gaps between runs on one response. These show a tail that the
    noise's own share of the error hides, as it does once most runs interpolate the data.
    """

    def __init__(self, runs: int, times: int, rank: int, *, of_gaps: bool = False) -> None:
        self._runs, self._rise = runs, _RISE_PER_DECADE if of_gaps else 0.0
        self._count = int(np.clip(round(_SHARE_OF_RUNS * runs), 1, _MOST_KEPT))
        self._largest = np.empty((0, 2, times))
        line, more_at_rank_one = _LINE_FOR_GAPS if of_gaps else _LINE_FOR_ERRORS
        self._line = line + more_at_rank_one / rank

    def add(self, squared_errors: Array, sizes: Array | float = 1.0) -> None:
        """Take in samples of shape (runs, times), and the size of each run's problem.

        A large draw of β₀ gives a large error too, which is no fault of the algorithm. So a tail
        is heavy only if it is also heavy relative to `sizes`.
        """
        both = np.stack([squared_errors, squared_errors / sizes], axis=1)
        ordered = np.sort(np.concatenate([self._largest, both]), axis=0)
        self._largest = ordered[-self._count - 1 :].copy()

    def spoils(self, stderr: Array) -> NDArray[np.bool_]:
        """Return the times at which Hill's estimate of γ says that `stderr` cannot be trusted."""
        with np.errstate(all="ignore"):
            hill = np.log(self._largest[1:] / self._largest[0]).mean(axis=0).min(axis=0)
            decades = np.maximum(np.log10(self._runs * stderr / self._largest[-1, 0]), 0)
            is_heavy = hill >= self._line + self._rise * decades
        return np.asarray(is_heavy & (stderr > 0) & (decades < _DECADES_THAT_MATTER))
