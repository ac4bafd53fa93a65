"""Telling how far a simulated mean's standard error can be trusted.

At large stable steps the squared error is a product of random factors. Its own variance is then
infinite, and both the sample mean and its standard error are usually far too low. The numbers here
were set against SGD's exact risk; `benchmarks/error_bars.py` measures what they achieve.
"""

import numpy as np
from numpy.typing import NDArray

from sgsim.checks import Array
from sgsim.families.feedback import Feedback

# The tail is judged from this share of the runs, the largest, but from no more than so many.
_SHARE_OF_RUNS, _MOST_KEPT = 0.15, 150
# A tail that falls as x^(-1/γ) has a mean only while γ is below 1. These are the lines for Hill's
# estimate of γ, which runs high on gaps, since they have few directions.
_LINE_FOR_ERRORS, _LINE_FOR_GAPS = 0.7, 1.2
# Few runs cannot show a tail, but they do show its cause: noise that feeds on itself.
_WEIGHT_OF_FEEDBACK = 12
# Runs that converge spread out on a log scale, which is harmless once they are small. So the gaps'
# line rises with each decade by which their largest falls short of moving the mean by an error bar.
_RISE_PER_DECADE, _DECADES_THAT_MATTER = 0.04, 9
# A skewed sample's mean and standard error are low together, the more so if the runs are few,
# if one of them carries much of the spread, or if the noise feeds on itself.
_WIDENING_FOR_FEW_RUNS, _WIDENING_FOR_LARGEST_RUN, _WIDENING_FOR_FEEDBACK = 8, 5, 3


class Tails:
    """The tails of the runs' squared errors in one metric, and of gaps between runs.

    Gaps between runs on one response show a tail that the noise's own share of the error hides, as
    it does once most runs interpolate the data.
    """

    def __init__(
        self, runs: int, feedback: Feedback, errors: Array, gaps: Array, sizes: Array | float = 1.0
    ) -> None:
        """Start from some `runs`: squares of shape (some, times), and their problems' sizes."""
        self._runs, self._feedback = runs, feedback
        self._errors, self._gaps = _Largest(runs, errors, sizes), _Largest(runs, gaps, sizes)

    def merge(self, other: "Tails") -> None:
        """Take in the tails of further runs."""
        self._feedback += other._feedback
        self._errors.merge(other._errors)
        self._gaps.merge(other._gaps)

    def spoil(self, stderr: Array) -> NDArray[np.bool_]:
        """Return the times at which no multiple of `stderr` can be trusted."""
        with np.errstate(all="ignore"):
            decades = self._decades(self._gaps, stderr)
            doubt = _WEIGHT_OF_FEEDBACK * self._strength(decades)
            allowance = 1 + (1 - doubt) / np.sqrt(self._runs)
            in_errors = self._errors.hill >= _LINE_FOR_ERRORS * allowance
            in_errors &= self._decades(self._errors, stderr) < _DECADES_THAT_MATTER
            in_gaps = self._gaps.hill >= _LINE_FOR_GAPS * allowance + _RISE_PER_DECADE * decades
            in_gaps &= decades < _DECADES_THAT_MATTER
        return np.asarray((in_errors | in_gaps) & (stderr > 0))

    def widen(self, stderr: Array) -> Array:
        """Return `stderr`, enlarged so that 1.96 of it covers a skewed mean."""
        with np.errstate(all="ignore"):
            decades = self._decades(self._gaps, stderr)
            largest = (10**-decades) ** 4 * np.minimum(self._gaps.hill, 1)
            more = _WIDENING_FOR_LARGEST_RUN * np.nan_to_num(largest)
            more += _WIDENING_FOR_FEEDBACK * np.nan_to_num(self._strength(decades))
            return np.asarray(stderr * (1 + _WIDENING_FOR_FEW_RUNS / (self._runs - 1) + more))

    def _strength(self, decades: Array) -> Array:
        """Return a number that is near 1 only where feedback is strong and the gaps matter."""
        return self._feedback.share**4 * np.maximum(1 - decades / _DECADES_THAT_MATTER, 0)

    def _decades(self, largest: "_Largest", stderr: Array) -> Array:
        """Return by how many decades the largest run falls short of moving the mean by `stderr`."""
        return np.asarray(np.maximum(np.log10(self._runs * stderr / largest.top), 0))


class _Largest:
    """The largest of the runs' values at each time, gathered block by block."""

    def __init__(self, runs: int, values: Array, sizes: Array | float) -> None:
        self._count = int(np.clip(round(_SHARE_OF_RUNS * runs), 1, _MOST_KEPT))
        self._keep(np.stack([values, values / sizes], axis=1))

    def merge(self, other: "_Largest") -> None:
        self._keep(np.concatenate([self._kept, other._kept]))

    def _keep(self, candidates: Array) -> None:
        self._kept = np.sort(candidates, axis=0)[-self._count - 1 :].copy()

    @property
    def top(self) -> Array:
        return np.asarray(self._kept[-1, 0])

    @property
    def hill(self) -> Array:
        """Hill's estimate of γ.

        A large draw of β₀ gives a large error too, which is no fault of the algorithm. So a tail
        is heavy only if it is also heavy relative to the sizes.
        """
        return np.asarray(np.log(self._kept[1:] / self._kept[0]).mean(axis=0).min(axis=0))
