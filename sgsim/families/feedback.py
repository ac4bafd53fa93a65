"""How strongly an algorithm's noise feeds on itself, as its runs show.

Batch noise grows with the residuals, and adds to them. Near the limit of stability nearly all of
the residual is such noise, first on the longest rows, whose steps overshoot most. Unlike the heavy
tail that this causes, it shows in every run.
"""

from collections.abc import Sequence

import attrs
import numpy as np

from sgsim.checks import Array
from sgsim.problem import Design

_LONG_ROWS = 4
# A row that can be fitted exactly has only noise left at any step, so the others must have some.
_MOST_TIMES_ALL_ROWS = 5


@attrs.frozen(eq=False)
class Feedback:
    """The algorithm's own noise and the whole squared residual, summed over runs, at each time.

    Each has a row for all of the data, and one for its longest rows.
    """

    noise: Array
    loss: Array

    def __add__(self, other: "Feedback") -> "Feedback":
        return Feedback(self.noise + other.noise, self.loss + other.loss)

    @property
    def share(self) -> Array:
        """For SGD, about 0.1 at 0.05 of the limit, 0.45 at 0.3, 0.8 at 0.7, and 1 at the limit."""
        with np.errstate(all="ignore"):
            of_all, of_long = np.nan_to_num(self.noise / self.loss)
            return np.asarray(np.minimum(of_long, _MOST_TIMES_ALL_ROWS * of_all).clip(max=1))


class Gauge:
    """Reads the feedback in runs on one problem."""

    def __init__(self, design: Design, times: int) -> None:
        self._design = design
        #: The name of the metric that is the loss's curvature.
        self.metric = "in_sample" if design.has_rows else "prediction"
        self.silence = Feedback(np.zeros((2, times)), np.zeros((2, times)))
        if design.has_rows:
            self._long = np.argsort(np.vecdot(design.X, design.X), kind="stable")[-_LONG_ROWS:]

    def read(self, responses: Array, fits: Sequence[Array], images: Sequence[Array]) -> Feedback:
        """Take two fits to `responses`, of shape (runs, times, p), and their images in `metric`."""
        design, curvature = self._design, self._design.metric(self.metric)
        best = design.from_basis(design.best_fit(responses))
        noise = curvature.square(images[0] - images[1]).sum(axis=0) / 2
        loss = curvature.square(images[0] - curvature.image(design.start + best[:, None])).sum(
            axis=0
        )
        if not design.has_rows:
            loss += len(responses) * design.noise_variance
            return Feedback(np.array([noise, noise]), np.array([loss, loss]))
        loss += np.sum((responses - best @ design.X.T) ** 2) / design.n
        rows = design.X[self._long].T
        first, second = (fit @ rows - design.start @ rows for fit in fits)
        long_noise = np.sum((first - second) ** 2, axis=(0, 2)) / 2
        long_loss = np.sum((responses[:, None, self._long] - first) ** 2, axis=(0, 2))
        return Feedback(np.array([noise, long_noise]), np.array([loss, long_loss]))
