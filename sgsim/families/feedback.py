"""How strongly an algorithm's noise feeds on itself, as its runs show.

Batch noise grows with the residuals, and adds to them. Near the limit of stability nearly all of
the residual is such noise, first on the longest rows, whose steps overshoot most. Unlike the heavy
tail that this causes, it shows in every run.
"""

import numpy as np

from sgsim.checks import Array
from sgsim.problem import Design

_LONG_ROWS = 4
# A row that can be fitted exactly has only noise left at any step, so the others must have some.
_MOST_TIMES_ALL_ROWS = 5


class Feedback:
    """The share of the squared residual that is the algorithm's own noise, at each time."""

    def __init__(self, design: Design, times: int) -> None:
        self._design = design
        self._curvature = design.metric("in_sample" if design.has_rows else "prediction")
        # Each has a row for all of the data, and one for its longest rows.
        self._noise, self._loss = np.zeros((2, times)), np.zeros((2, times))
        if design.has_rows:
            self._long = np.argsort(np.vecdot(design.X, design.X), kind="stable")[-_LONG_ROWS:]

    def add(self, paths: Array, gaps: Array, responses: Array) -> None:
        """Take in fits to `responses`, and their gaps to second fits, of shape (runs, times, p)."""
        design, moves = self._design, paths - self._design.start
        best = design.from_basis(design.best_fit(responses))
        excess = moves - best[:, None]
        noise = self._curvature.inner(gaps, gaps).sum(axis=0) / 2
        loss = self._curvature.inner(excess, excess).sum(axis=0)
        if not design.has_rows:
            self._noise += noise
            self._loss += loss + len(paths) * design.noise_variance
            return
        floor = np.sum((responses - best @ design.X.T) ** 2) / design.n
        rows = design.X[self._long].T
        residuals = responses[:, None, self._long] - moves @ rows
        self._noise += [noise, np.sum((gaps @ rows) ** 2, axis=(0, 2)) / 2]
        self._loss += [loss + floor, np.sum(residuals**2, axis=(0, 2))]

    @property
    def share(self) -> Array:
        """For SGD, about 0.1 at 0.05 of the limit, 0.45 at 0.3, 0.8 at 0.7, and 1 at the limit."""
        with np.errstate(all="ignore"):
            of_all, of_long = np.nan_to_num(self._noise / self._loss)
            return np.asarray(np.minimum(of_long, _MOST_TIMES_ALL_ROWS * of_all).clip(max=1))
